import { readdirSync, readFileSync } from 'node:fs';
import { runPoddns } from '../lab/poddns.ts';
import { app, asYaml, statefulSet } from '../support/manifests.ts';
import { zoneFolder } from '../support/zone-folder.ts';

const golden = (name) => readFileSync(`test/golden/${name}`, 'utf8');

describe('a plan with every kind of line', () => {
  const zone = zoneFolder();
  const pods = [
    { name: 'kafka-0', ip: '10.0.0.1' },
    { name: 'kafka-1', ip: '10.0.4.2' },
    { name: 'kafka-10', ip: '10.0.0.11' },
    { name: 'kafka-5', ip: '10.0.0.6', ready: false },
    { name: 'kafka-6', ip: '10.0.0.7', ready: false },
  ];
  const next = [
    ...app({ pods, annotations: { txt: '<b>|`@all` "hi" \\ \x1b[31m' } }),
    ...app({ name: 'held', pods: 1, annotations: { hostname: null } }),
    ...app({ name: 'typo', pods: 1, annotations: { publish: '<b>|@all' } }),
  ];
  const diff = (...flags) => zone.run('diff', next, '--linger=0', ...flags);

  beforeAll(async () => {
    await zone.run('sync', [
      ...app({ pods: 3 }),
      ...app({ name: 'redis', pods: 1, annotations: { publish: 'service' } }),
      ...app({ name: 'held', pods: 1, annotations: { publish: 'service' } }),
    ]);
    zone.append('kafka-5.kafka A 192.0.2.5');
    zone.append('kafka-6.kafka 30 A 10.0.0.7');
    zone.append(
      'a-kafka-6.kafka TXT "heritage=external-dns,external-dns/owner=test,external-dns/resource=service/data/kafka"',
    );
  });

  test.each([
    ['text', 'diff.txt'],
    ['markdown', 'diff.md'],
    ['json', 'diff.json'],
  ])('prints as %s, exits 1 and writes nothing', async (format, file) => {
    const before = zone.text();
    expect(await diff('-o', format)).toMatchObject({ code: 1, stdout: golden(file) });
    expect(zone.text()).toBe(before);
  });

  test('has markers and colour only when asked', async () => {
    expect((await diff('--show-markers')).stdout).toMatch(/a-kafka-10\.kafka\.example\.com +TXT +create "heritage=/);
    expect((await diff('--color=always')).stdout).toContain('\x1b[32m+ ');
  });

  test('puts notices on stderr, where --strict makes them an error', async () => {
    const { code, stderr } = await diff('--strict', '--log-format=json', '--log-level=warn');
    expect(code).toBe(2);
    expect(
      stderr
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line).notice),
    ).toEqual(['held', 'conflict', 'annotation']);
  });
});

test('diff creates nothing, sync applies, and then there is nothing to do', async () => {
  const zone = zoneFolder();
  expect((await zone.run('diff', app())).code).toBe(1);
  expect((await zone.run('sync', app(), '--dry-run')).code).toBe(0);
  expect(readdirSync(zone.folder)).toEqual([]);
  expect(JSON.parse((await zone.run('sync', app(), '-o', 'json')).stdout)).toMatchObject({ applied: 4, failed: [] });
  const written = zone.text();
  expect(await zone.run('diff', app())).toMatchObject({ code: 0, stdout: 'No changes.\n', stderr: '' });
  expect((await zone.run('sync', app())).code).toBe(0);
  expect(zone.text()).toBe(written);
});

test("sync -f cannot touch a live cluster's records, which diff -f previews as ours", async () => {
  const zone = zoneFolder();
  await zone.run('sync', app(), '--cluster-id=live');
  const written = zone.text();
  const moved = app({
    pods: [
      { name: 'kafka-0', ip: '10.0.0.9' },
      { name: 'kafka-1', ip: '10.0.0.2' },
    ],
  });
  expect((await zone.run('sync', moved, '--prune')).stderr).toContain('--migrate-from-txt-owner=poddns-test');
  expect(zone.text()).toBe(written);
  expect((await zone.run('diff', moved)).stdout).toContain('10.0.0.1 -> 10.0.0.9');
  expect((await zone.run('diff', app())).code).toBe(0);
});

describe('with nothing to write', () => {
  const zone = zoneFolder();
  const named = (hostname, more = {}) =>
    app({ name: 'web', pods: 1, annotations: { hostname, publish: 'service' }, ...more });
  const takingOver = (annotations) => app({ name: 'old', pods: 1, annotations });

  beforeAll(async () => {
    await zone.run('sync', app());
    zone.append('www A 192.0.2.1');
    zone.append('old A 10.0.0.1');
    zone.append('a-old TXT "heritage=external-dns,external-dns/owner=test,external-dns/resource=service/data/old"');
  });

  test.each([
    ['a conflict', named('www.example.com'), [], 'no owner'],
    ['a held record', app({ annotations: { hostname: null } }), [], '--prune'],
    ['a filtered Service', app(), ['-l', 'tier=db'], 'a filter leaves it out'],
    ['a mistyped value', app({ annotations: { 'endpoints-type': 'HostPI' } }), [], 'HostPI'],
    ['a mistyped setting', app({ annotations: { ttl: 'soon' } }), [], 'soon'],
    [
      'a mistyped key',
      app({ name: 'web', annotations: { hostname: null, hostnme: 'web.example.com' } }),
      [],
      'hostnme',
    ],
    ["another namespace's name", [...app(), ...named('kafka.example.com', { namespace: 'zzz' })], [], 'namespace data'],
    ['a refused name', named('web.example.com'), ['--namespace-domains=data=data.example.com'], '--namespace-domains'],
    ['a Service over the limit', app({ name: 'web', pods: 50 }), ['--max-records=40'], '--max-records'],
    ['a change that the policy forbids', app({ annotations: { ttl: '60' } }), ['--policy=create-only'], 'create-only'],
    ['a record of external-dns that we do not publish', takingOver({ publish: 'srv' }), [], 'still holds it'],
    ['a record that external-dns still holds', takingOver({ publish: 'all' }), [], 'still holds it'],
  ])('%s is a difference in every format', async (_, objects, flags, words) => {
    for (const format of ['text', 'markdown', 'json']) {
      const { code, stdout } = await zone.run('diff', objects, '-o', format, ...flags);
      expect({ code, stdout }).toEqual({ code: 1, stdout: expect.stringContaining(words) });
      expect(stdout).not.toContain('No changes');
      if (format !== 'json') continue;
      const { inSync, changes, skipped, problems } = JSON.parse(stdout);
      expect({ inSync, changes }).toEqual({ inSync: false, changes: [] });
      expect(JSON.stringify([skipped, problems])).toContain(words);
    }
  });

  test('a Service that is not in the input is none, even under --strict, unless it is pruned', async () => {
    const other = app({ name: 'plain', annotations: { hostname: null } });
    expect(await zone.run('diff', other, '--strict')).toMatchObject({
      code: 0,
      stdout: 'No changes.\n',
      stderr: expect.stringMatching(/data\/kafka.*--prune/),
    });
    expect(await zone.run('diff', other, '--prune')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('4 to delete'),
    });
  });

  test('a set that is cut to max-values is none', async () => {
    const own = zoneFolder();
    const objects = app({ pods: 3, annotations: { 'max-values': '2' } });
    await own.run('sync', objects);
    expect(await own.run('diff', objects)).toMatchObject({ code: 0, stderr: expect.stringContaining('stable subset') });
  });
});

describe('manifests with workloads but no pods', () => {
  const chart = (replicas, spec = {}) => [app(spec)[0], statefulSet('kafka', replicas)];
  const changes = async (zone, objects) =>
    JSON.parse((await zone.run('diff', objects, '-o', 'json')).stdout).changes.map(
      (it) => `${it.action} ${it.name.replace('.example.com', '')}${it.predicted ? '?' : ''}`,
    );

  test('diff shows the names that will appear, with no address', async () => {
    const { code, stdout } = await zoneFolder().run('diff', chart(2));
    expect(code).toBe(1);
    expect(stdout).toMatch(/\+ kafka-1\.kafka\.example\.com +A +\(not yet known\)/);
    expect(stdout).toContain('0 50 9092 kafka-1.kafka.example.com.');
  });

  test('diff shows only what scaling and renaming change, and sync acts on none of it', async () => {
    const zone = zoneFolder();
    await zone.run('sync', app());
    const written = zone.text();
    expect(await changes(zone, chart(2))).toEqual([]);
    expect(await changes(zone, chart(3))).toEqual([
      'update kafka?',
      'update _kafka._tcp.kafka?',
      'create kafka-2.kafka?',
    ]);
    expect(await changes(zone, chart(1))).toEqual([
      'update kafka?',
      'update _kafka._tcp.kafka?',
      'park kafka-1.kafka?',
    ]);
    expect(await changes(zone, chart(1, { annotations: { hostname: 'mq.example.com', publish: 'service' } }))).toEqual([
      'delete kafka?',
      'delete _kafka._tcp.kafka?',
      'delete kafka-0.kafka?',
      'delete kafka-1.kafka?',
      'create mq?',
    ]);
    for (const replicas of [0, 3])
      expect((await zone.run('sync', chart(replicas), '--prune')).stderr).toContain('EndpointSlice');
    expect(zone.text()).toBe(written);
  });

  test("a Deployment's pod names are not guessed at", async () => {
    const zone = zoneFolder();
    const deployment = [app()[0], { ...statefulSet('kafka', 1), kind: 'Deployment' }];
    expect(await changes(zone, deployment)).toEqual(['create kafka?', 'create _kafka._tcp.kafka?']);
    await zone.run('sync', app({ pods: [{ name: 'kafka-7c9d-x2k4m', ip: '10.0.0.1', hostname: null }] }));
    expect(await changes(zone, deployment)).toEqual([]);
  });

  test('a name that is already parked is no change', async () => {
    const zone = zoneFolder();
    await zone.run('sync', app({ pods: 3 }));
    expect((await zone.run('sync', app())).stdout).toMatch(/~ kafka-2\S+ +A +10\.0\.0\.3 -> no address +parked until/);
    expect(zone.text()).toContain('CNAME _poddns-parked.kafka-2.kafka.example.com.');
    expect(await zone.run('diff', chart(2))).toMatchObject({ code: 0, stdout: 'No changes.\n' });
    expect((await zone.run('diff', app({ pods: 3 }))).stdout).toMatch(/CNAME +\(parked\) +no longer parked/);
  });

  test('reverse names are not called gone', async () => {
    const zone = zoneFolder();
    const flags = ['--create-ptr', '--domain-filter=10.in-addr.arpa'];
    expect((await zone.run('sync', app(), ...flags)).stdout).toContain('1.0.0.10.in-addr.arpa');
    expect(await zone.run('diff', chart(2), ...flags)).toMatchObject({ code: 0, stdout: 'No changes.\n' });
  });

  test('a Service whose pods are not in the input is not called unchanged', async () => {
    expect(await zoneFolder().run('diff', chart(2).slice(0, 1))).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('no EndpointSlice'),
      stderr: expect.stringContaining('--live'),
    });
  });

  test('a marker of an earlier release gains the source of its addresses, and its record is left alone', async () => {
    const zone = zoneFolder();
    const objects = app({ pods: 0, annotations: { target: '192.0.2.7' } });
    await zone.run('sync', app({ name: 'redis' }));
    zone.append('kafka 30 A 192.0.2.7');
    zone.append(
      'a-kafka 300 TXT "heritage=external-dns,external-dns/cluster=files,external-dns/owner=poddns-test,external-dns/resource=service/data/kafka"',
    );
    expect(await changes(zone, objects)).toEqual(['marker kafka']);
    await zone.run('sync', objects);
    expect(zone.text()).toContain('external-dns/addresses=target');
    expect(await changes(zone, objects)).toEqual([]);
  });

  test('records previews the names with no provider', async () => {
    const records = async (objects, ...flags) =>
      (await runPoddns(['records', '-f', '-', ...flags], { input: asYaml(objects) })).stdout;
    expect(await records(chart(2))).toMatch(/^kafka-1\.kafka\.example\.com +A +30 +\(not yet known\) +data\/kafka$/m);
    expect((await records(chart(1), '-o', 'zone')).trim().split('\n')).toEqual([
      '; kafka.example.com. 30 IN A (not yet known)',
      '_kafka._tcp.kafka.example.com. 30 IN SRV 0 50 9092 kafka-0.kafka.example.com.',
      '; kafka-0.kafka.example.com. 30 IN A (not yet known)',
    ]);
    expect(JSON.parse(await records(chart(1), '-o', 'json')).records[0]).toMatchObject({ values: [], predicted: true });
    expect(await records(chart(0))).not.toContain('Annotate');
    expect(await records(chart(1, { annotations: { hostname: null } }))).toContain('Annotate');
  });
});

describe('purge', () => {
  test('asks first, and deletes only what the owner holds', async () => {
    const zone = zoneFolder();
    await zone.run('sync', app());
    zone.append('www A 192.0.2.1');
    const written = zone.text();
    for (const input of ['', 'n\n', 'yes\n'])
      expect(await runPoddns(['purge', ...zone.flags], { input })).toMatchObject({
        code: 2,
        stdout: expect.stringContaining('4 to delete'),
      });
    expect(zone.text()).toBe(written);
    expect((await runPoddns(['purge', ...zone.flags], { input: 'files\n' })).code).toBe(0);
    expect(zone.text()).not.toContain('kafka');
    expect(zone.text()).toContain('www A 192.0.2.1');
  });

  test('will not guess between two clusters with one owner id', async () => {
    const zone = zoneFolder();
    await zone.run('sync', app(), '--cluster-id=one');
    await zone.run('sync', app({ name: 'redis' }), '--cluster-id=two');
    expect(await runPoddns(['purge', '--yes', ...zone.flags])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--cluster-id'),
    });
    await runPoddns(['purge', '--yes', '--cluster-id=two', ...zone.flags]);
    expect(zone.text()).toContain('kafka');
    expect(zone.text()).not.toContain('redis');
  });
});
