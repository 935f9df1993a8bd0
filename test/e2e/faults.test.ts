import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bundlePath, cleanEnvironment, observePoddns } from '../lab/poddns.ts';
import { freePort, startProcess, tempDir } from '../lab/process.ts';
import { addressesOf, eventually, useCluster, type Scene } from '../support/scene.ts';

// Without its cache, the API server watches these two in etcd, and so feels a compaction.
const { scenario, alone } = useCluster({
  apiServerArgs: ['--watch-cache-sizes=services#0,endpointslices.discovery.k8s.io#0'],
});

async function published(scene: Scene, flags: string[] = []) {
  const addresses = addressesOf(await scene.deploy('db'));
  const poddns = await scene.start(flags);
  await scene.answers('db', addresses);
  return poddns;
}

const expectNothingLeftToDo = async (scene: Scene) =>
  expect(await scene.run('diff')).toMatchObject({ code: 0, stderr: '' });

scenario('a watch that goes silent is replaced', async (scene) => {
  const proxy = await scene.proxyApi();
  const poddns = await published(scene);
  proxy.silence();
  await scene.answers('db-0.db', await scene.move('db-0'));
  expect(poddns.output()).not.toMatch(/ (delete|park) /);
});

scenario('a connection to the name server that goes silent is replaced', async (scene) => {
  const poddns = await published(scene);
  await scene.answers('db-0.db', await scene.move('db-0'));
  scene.wire.silence();
  await scene.answers('db-0.db', await scene.move('db-0'));
  expect(poddns.output()).toContain('no reply came in time');
});

scenario('a leader whose connections go silent renews its Lease over a new one', async (scene) => {
  const proxy = await scene.proxyApi();
  const poddns = await published(scene, ['--leader-elect']);
  const renewTime = async () => (await scene.cluster.api.get(scene.path('leases', 'poddns-test'))).spec.renewTime;
  proxy.silence();
  await poddns.logged('no reply came in time');
  const before = await renewTime();
  await eventually(async () => expect(await renewTime()).not.toBe(before));
  await scene.answers('db-0.db', await scene.move('db-0'));
});

scenario('an exec plugin that never answers is given up', async (scene) => {
  const config = JSON.parse(readFileSync(scene.kubeconfig, 'utf8'));
  // It reads its input, which ends with poddns.
  config.users[0].user = { exec: { command: 'cat' } };
  const kubeconfig = join(tempDir(), 'config');
  writeFileSync(kubeconfig, JSON.stringify(config));
  const stderr = expect.stringMatching(/^error: Cannot get credentials.*did not finish in time.*\n$/);
  expect(await scene.run('diff', [], { kubeconfig })).toMatchObject({ code: 2, stderr });
});

scenario('a write whose reply is lost is not applied twice', async (scene) => {
  await published(scene);
  const serial = await scene.bind.serial();
  const held = scene.wire.holdUpdate();
  const moved = await scene.move('db-0');
  (await held)();
  scene.wire.silence();
  await scene.answers('db-0.db', moved);
  scene.wire.cut();
  scene.wire.mend();
  await scene.answers('db-1.db', await scene.move('db-1'));
  expect(await scene.bind.serial()).toBe(serial + 2);
  await expectNothingLeftToDo(scene);
});

scenario('kill -9 in mid-sync leaves no record without its marker, and a restart finishes the job', async (scene) => {
  for (const service of [0, 1, 2]) {
    const pods = Array.from({ length: 400 }, (_, pod) => [`pod-${pod}`, `10.${service}.${pod >> 8}.${pod & 255}`]);
    await scene.writeByHand(`db${service}`, Object.fromEntries(pods), { 'poddns/publish': 'pods' });
  }
  const namesOf = async (type: string) =>
    (await scene.records()).filter((line) => line.includes(` IN ${type} `)).map((line) => line.split(' ')[0]);
  const held = scene.wire.holdUpdate(1);
  const poddns = await scene.start([], { waitUntilReady: false });
  const release = await held;
  await poddns.stop('SIGKILL');
  const names = await namesOf('A');
  expect(names.length).toBeGreaterThan(0);
  expect(names.length).toBeLessThan(1200);
  expect(await namesOf('TXT')).toEqual(names.map((name) => `a-${name}`));

  // The dead process's last request lands after its successor has read the zone.
  const heldAgain = scene.wire.holdUpdate();
  const successor = await scene.start();
  const releaseSuccessor = await heldAgain;
  release();
  await eventually(async () => expect((await namesOf('A')).length).toBeGreaterThan(names.length));
  releaseSuccessor();
  await eventually(async () => expect(await namesOf('A')).toHaveLength(1200));
  expect(successor.output()).not.toMatch(/ (notice|delete) /);
  await expectNothingLeftToDo(scene);
});

scenario('it outlives BIND being killed, and catches up', async (scene) => {
  await published(scene);
  await scene.bind.stop('SIGKILL');
  const moved = await scene.move('db-0');
  await scene.writeByHand('new', { one: '10.9.0.1' });
  await scene.bind.restart();
  await scene.answers('db-0.db', moved);
  await scene.answers('one.new', '10.9.0.1');
  await scene.bind.restart();
  await scene.answers('db-1.db', await scene.move('db-1'));
  await expectNothingLeftToDo(scene);
});

scenario('a full disk leaves the zone file whole, and the change is written when there is room', async (scene) => {
  const [first] = addressesOf(await scene.deploy('db'));
  const dir = tempDir('disk');
  const address = `127.0.0.1:${await freePort()}`;
  const run = [process.execPath, bundlePath, 'run', ...scene.scope, `--metrics-address=${address}`];
  const flags = ['--txt-owner-id=test', '--provider=zonefile', `--zonefile-dir=${dir}`, '--domain-filter=example.com'];
  const onSmallDisk = ['sh', '-c', 'mount -t tmpfs -o size=64k tmpfs "$0" && exec "$@"', dir];
  const env = { ...(await cleanEnvironment()), KUBECONFIG: scene.kubeconfig };
  const daemon = startProcess('unshare', ['--mount', '--map-root-user', ...onSmallDisk, ...run, ...flags], { env });
  scene.started.push(observePoddns(daemon, address));
  const [poddns] = scene.started;
  await poddns.logged(`A ${first}`);

  const disk = join(`/proc/${poddns.pid}/root`, dir);
  const zone = () => readFileSync(join(disk, 'example.com.zone'), 'utf8');
  const before = zone();
  expect(() => writeFileSync(join(disk, 'filler'), Buffer.alloc(100_000))).toThrow('ENOSPC');
  const moved = await scene.move('db-0');
  await poddns.logged(/error Cannot .*ENOSPC/);
  expect(zone()).toBe(before);
  rmSync(join(disk, 'filler'));
  await poddns.logged(`-> ${moved}`);
  expect(zone()).toContain(moved);
  expect(readdirSync(disk)).toEqual(['example.com.zone']);
});

alone('after etcd is compacted past its watches, it lists again and finds what it missed', async (scene) => {
  const proxy = await scene.proxyApi();
  await scene.writeByHand('gone', { one: '10.9.0.1' });
  const poddns = await published(scene);
  proxy.cut();
  await scene.cluster.api.delete(scene.path('services', 'gone'));
  const [, other] = addressesOf(await scene.kubelet.waitForPods(scene.namespace, 'app=db', 2));
  const moved = await scene.move('db-0');
  await scene.inSlices('db', [moved, other]);
  const revision = (await scene.annotate('db', { note: 'the last write' })).metadata.resourceVersion;
  const body = JSON.stringify({ revision, physical: true });
  expect((await fetch(`${scene.cluster.etcdUrl}/v3/kv/compaction`, { method: 'POST', body })).status).toBe(200);

  proxy.mend();
  await scene.answers('db-0.db', moved);
  await scene.parked('one.gone');
  const lists = scene.apiRequests().filter(({ verb, resource }) => verb === 'list' && resource === 'services');
  expect(lists).toHaveLength(2);
  expect(poddns.output()).not.toMatch(/(delete|park) \S*db\./);
});

alone('it outlives a restart of the API server, writes nothing for it, and catches up', async (scene) => {
  await scene.writeByHand('manual', { one: '10.9.0.1' });
  const poddns = await published(scene, ['--leader-elect', '--interval=200ms']);
  const serial = await scene.bind.serial();
  await scene.cluster.stopApiServer();
  await poddns.logged('Cannot reach the cluster');
  expect((await fetch(`${poddns.url}/healthz`)).status).toBe(200);
  await scene.cluster.startApiServer();

  // The cluster's own controllers take far longer to come back than poddns.
  const change = [{ op: 'replace', path: '/endpoints/0/addresses/0', value: '10.9.0.2' }];
  await scene.cluster.api.patch(scene.path('endpointslices', 'manual'), change, 'json');
  await scene.answers('one.manual', '10.9.0.2');
  await scene.annotate('db-0', { 'poddns/target': '192.0.2.9' }, 'pods');
  await scene.answers('db-0.db', '192.0.2.9');
  expect(await scene.bind.serial()).toBe(serial + 2);
});
