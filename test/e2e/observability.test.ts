import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { failure, startCloudflare } from '../fakes/cloudflare.ts';
import type { Json } from '../lab/api.ts';
import type { Poddns } from '../lab/poddns.ts';
import { runProcess, tempDir } from '../lab/process.ts';
import { addressesOf, eventually, HOSTNAME, useCluster, type Scene } from '../support/scene.ts';

const { scenario } = useCluster();

const statusOf = async ({ url }: Poddns, path: string) => (await fetch(url + path)).status;
const reaches = (poddns: Poddns, name: string, value: number, labels = {}) =>
  eventually(async () => expect({ [name]: await poddns.metric(name, labels) }).toEqual({ [name]: value }));
const eventsOf = async (scene: Scene, type: string): Promise<Json[]> =>
  (await scene.cluster.api.get(`${scene.path('events')}?fieldSelector=source=poddns,type=${type}`)).items;

/** For tests that cannot wait as long as poddns does. */
function preloading(script: string) {
  const path = join(tempDir(), 'preload.cjs');
  writeFileSync(path, script);
  return { nodeArgs: ['--require', path] };
}

scenario('/readyz waits for the zone to be read, and /healthz does not', async (scene) => {
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  scene.wire.onRequest = () => released;
  const poddns = await scene.start([], { waitUntilReady: false });
  await eventually(async () => expect(await statusOf(poddns, '/healthz')).toBe(200));
  expect(await statusOf(poddns, '/readyz')).toBe(503);
  expect(await statusOf(poddns, '/other')).toBe(404);
  release();
  await poddns.ready();
});

scenario('/healthz fails when a loop has not come round for minutes, and recovers when it does', async (scene) => {
  const skipTime = `const now = performance.now.bind(performance);
    process.on('SIGUSR2', () => (performance.now = () => now() + 6 * 60_000));`;
  const proxy = await scene.proxyApi();
  const poddns = await scene.start([], preloading(skipTime));
  proxy.silence();
  poddns.signal('SIGUSR2');
  await eventually(async () => expect(await statusOf(poddns, '/healthz')).toBe(503));
  proxy.cut();
  await eventually(async () => expect(await statusOf(poddns, '/healthz')).toBe(200));
});

scenario('with the provider down, the probes stay green and the metrics and one log line tell', async (scene) => {
  await scene.deploy('db');
  const poddns = await scene.start();
  await scene.answers('db-0.db', await scene.move('db-0'));
  await scene.bind.stop();
  const moved = await scene.move('db-0');
  await reaches(poddns, 'poddns_backlog', 2);
  await eventually(async () =>
    expect(await poddns.metric('poddns_provider_calls_total', { outcome: 'unavailable' })).toBeGreaterThan(4),
  );
  expect([await statusOf(poddns, '/healthz'), await statusOf(poddns, '/readyz')]).toEqual([200, 200]);
  const errors = poddns.output().match(/ error .*/g) ?? [];
  expect(errors).toContainEqual(expect.stringContaining('did not answer'));
  expect(errors).toEqual([...new Set(errors)]);
  await scene.bind.restart();
  await scene.answers('db-0.db', moved);
  await reaches(poddns, 'poddns_backlog', 0);
});

scenario('the metrics count what happened, and name no pod or Service', async (scene) => {
  const startedAt = Date.now() / 1000;
  await scene.writeByHand('held', { one: '10.9.0.1' });
  await scene.run('sync');
  await scene.annotate('held', { [HOSTNAME]: null });
  await scene.bind.nsupdate('add taken.example.com 60 A 192.0.2.2');
  await scene.writeByHand('taken', { one: '10.9.0.2' });
  await scene.deploy('kafka');
  const proxy = await scene.proxyApi();
  const poddns = await scene.start();
  await reaches(poddns, 'poddns_changes_total', 5, { action: 'create' });
  await reaches(poddns, 'poddns_records_owned', 7, { zone: 'example.com' });
  await reaches(poddns, 'poddns_conflicts', 1);
  await reaches(poddns, 'poddns_held_deletions', 2);
  const notices = poddns.output().match(/ notice /g)!.length;
  await reaches(poddns, 'poddns_notices', notices);
  await reaches(poddns, 'poddns_notices_total', notices);
  await reaches(poddns, 'poddns_leader', 1);

  const [calls, changes] = [
    await poddns.metric('poddns_provider_calls_total', { outcome: 'ok' }),
    await poddns.metric('poddns_change_latency_seconds_count'),
  ];
  await scene.move('kafka-0');
  await reaches(poddns, 'poddns_changes_total', 2, { action: 'update' });
  await reaches(poddns, 'poddns_change_latency_seconds_count', changes + 2);
  await reaches(poddns, 'poddns_provider_calls_total', calls + 1, { outcome: 'ok' });
  for (const name of ['poddns_last_resync_timestamp_seconds', 'process_start_time_seconds']) {
    expect(await poddns.metric(name)).toBeGreaterThan(startedAt);
    expect(await poddns.metric(name)).toBeLessThan(Date.now() / 1000);
  }
  expect(await poddns.metric('poddns_watch_errors_total')).toBe(0);
  proxy.cut();
  for (const name of [
    'poddns_watch_errors_total',
    'poddns_change_latency_seconds_sum',
    'process_cpu_seconds_total',
    'process_resident_memory_bytes',
  ])
    await eventually(async () => expect(await poddns.metric(name)).toBeGreaterThan(0));

  const text = await poddns.metrics();
  expect(text).not.toMatch(/kafka|scene-/);
  expect(await runProcess('promtool', ['check', 'metrics'], { input: text })).toEqual({
    code: 0,
    stdout: '',
    stderr: '',
  });
});

scenario('time spent throttled is counted (Cloudflare stand-in)', async (scene) => {
  const cloudflare = await startCloudflare();
  try {
    cloudflare.fail('Batch', failure(429, 971, 'Slow down', { 'retry-after': '2' }));
    await scene.writeByHand('db', { one: '10.9.0.1' });
    const poddns = await scene.start(cloudflare.flags, { env: cloudflare.env });
    await poddns.logged('create one.db');
    expect(await poddns.metric('poddns_provider_calls_total', { outcome: 'throttled' })).toBe(1);
    expect(await poddns.metric('poddns_throttled_seconds_total')).toBeGreaterThan(0);
  } finally {
    await cloudflare.stop();
  }
});

scenario('a notice that still holds is posted again before its Event expires', async (scene) => {
  const shortenLongTimers = `const real = setTimeout;
    setTimeout = (task, ms, ...rest) => real(task, ms > 30 * 60_000 && ms < 60 * 60_000 ? 300 : ms, ...rest);`;
  await scene.writeByHand('db', { one: '10.9.0.1' }, { 'poddns/ttl': 'soon' });
  const poddns = await scene.start([], preloading(shortenLongTimers));
  await eventually(async () => expect((await eventsOf(scene, 'Warning')).length).toBeGreaterThan(2));
  expect(poddns.output().match(/ notice /g)).toHaveLength(1);
});

scenario('kubectl describe service says what was published, and why a name is missing', async (scene) => {
  await scene.bind.nsupdate('add two.db.example.com 60 A 192.0.2.2');
  await scene.writeByHand('db', { one: '10.9.0.1', two: '10.9.0.2' });
  await scene.start(['--leader-elect']);
  await eventually(async () => expect((await eventsOf(scene, 'Normal')).length).toBeGreaterThan(0));
  await eventually(async () => expect(await eventsOf(scene, 'Warning')).toHaveLength(1));
  const description = await scene.cluster.kubectl(['describe', 'service', 'db', '--namespace', scene.namespace]);
  expect(description).toMatch(/Normal +Published .* poddns .*create one\.db\.example\.com A 10\.9\.0\.1/);
  expect(description).toMatch(/Warning +RecordConflict .* poddns +two\.db\.example\.com A is skipped/);
});

scenario("a busy Service's Events are limited, and do not crowd out a warning", async (scene) => {
  await scene.deploy('db', { replicas: 1 });
  const startedAt = Date.now();
  await scene.start();
  for (let moves = 0; moves < 12; moves++) await scene.answers('db-0.db', await scene.move('db-0'));
  await scene.annotate('db-0', { 'poddns/target': 'not a target!' }, 'pods');
  await eventually(async () => expect(await eventsOf(scene, 'Warning')).not.toEqual([]));
  await eventually(async () => expect((await eventsOf(scene, 'Normal')).length).toBeGreaterThanOrEqual(5));
  const { length } = await eventsOf(scene, 'Normal');
  expect(length).toBeLessThanOrEqual(5 + (Date.now() - startedAt) / 60_000);
});

scenario('text logs have one line for each change, a notice once, and no secret', async (scene) => {
  const [first] = addressesOf(await scene.deploy('db', { annotations: { 'poddns/ttl': 'so\non\u001b[2J' } }));
  const poddns = await scene.start(['--log-level=debug', '--interval=100ms']);
  await scene.answers('db-0.db', first);
  const moved = await scene.move('db-0');
  await poddns.logged(/update db\.example[^]*(Read the zone[^]*){2}/);
  const { stdout, stderr } = await poddns.stop();
  const lines = stderr.trimEnd().split('\n');
  for (const line of lines) expect(line).toMatch(/^\d{4}-[\d-]+T[\d:.]+Z (debug|info|notice) [ -~]+$/);
  expect(
    lines
      .filter((line) => line.includes(' update '))
      .map((line) => line.slice(25))
      .sort(),
  ).toEqual([
    `info ${scene.namespace}/db: update db-0.db.example.com A ${first} -> ${moved}`,
    `info ${scene.namespace}/db: update db.example.com A ${first} -> ${moved} (1 unchanged)`,
  ]);
  expect(lines.filter((line) => line.includes(' notice '))).toEqual([expect.stringContaining('ttl')]);
  expect(stdout).toBe('');
  expect(stderr).not.toContain(scene.bind.key.secret);
  expect(stderr).not.toContain(JSON.parse(readFileSync(scene.kubeconfig, 'utf8')).users[0].user.token);
});

scenario('JSON logs carry old and new values as fields', async (scene) => {
  const [first] = addressesOf(await scene.deploy('db'));
  const poddns = await scene.start(['--log-format=json']);
  await scene.answers('db-0.db', first);
  const moved = await scene.move('db-0');
  await scene.answers('db-0.db', moved);
  const lines = (await poddns.stop()).stderr
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ name }) => name === 'db-0.db.example.com')).toMatchObject([
    { action: 'create', after: { values: [first] } },
    {
      time: expect.stringMatching(/Z$/),
      level: 'info',
      action: 'update',
      zone: 'example.com',
      service: `${scene.namespace}/db`,
      type: 'A',
      before: { ttl: 30, values: [first] },
      after: { ttl: 30, values: [moved] },
    },
  ]);
});
