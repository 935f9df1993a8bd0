import type { Poddns } from '../lab/poddns.ts';
import { addressesOf, eventually, useCluster, type Scene } from '../support/scene.ts';

const { scenario } = useCluster();

const LEADS = 'is now the leader';
const SHORT = '6s';
const electing = (duration: string) => ['--leader-elect', `--leader-elect-lease-duration=${duration}`];
const leaseOf = async (scene: Scene) => (await scene.cluster.api.get(scene.path('leases', 'poddns-test'))).spec;
const stopping = (poddns: Poddns) => (poddns.signal('SIGTERM'), poddns.logged('Stopping.'));

/** A leader that has published `db` over `scene.wire`, and a standby with a wire of its own. */
async function startPair(scene: Scene, flags: string[], kubeconfig = scene.kubeconfig) {
  const addresses = addressesOf(await scene.deploy('db'));
  const leader = await scene.start(flags, { kubeconfig, env: { HOSTNAME: 'first' } });
  await scene.answers('db', addresses);
  const [standbyWire, viaIt] = await scene.proxyDns();
  const standby = await scene.start([...flags, viaIt], { env: { HOSTNAME: 'second' } });
  return { leader, standby, standbyWire };
}

scenario('only the leader writes, and a clean stop hands over to a warm standby', async (scene) => {
  // This lease cannot expire within the test.
  const { leader, standby, standbyWire } = await startPair(scene, electing('1h'));
  await scene.answers('db-0.db', await scene.move('db-0'));
  expect([await leader.metric('poddns_leader'), await standby.metric('poddns_leader')]).toEqual([1, 0]);
  expect(await standby.metric('poddns_backlog')).toBe(0);
  expect(await leaseOf(scene)).toMatchObject({ holderIdentity: expect.stringMatching(/^first_/), leaseTransitions: 0 });
  const lists = () => scene.apiRequests().filter(({ verb }) => verb === 'list').length;
  const listsBefore = lists();

  expect(await leader.stop()).toMatchObject({ code: 0 });
  await standby.logged(LEADS);
  await scene.answers('db-0.db', await scene.move('db-0'));
  expect(standbyWire.requests.filter((it) => it === 'update')).toHaveLength(1);
  expect(await standby.metric('poddns_provider_calls_total', { outcome: 'stale' })).toBe(0);
  expect(lists()).toBe(listsBefore);
  expect(await leaseOf(scene)).toMatchObject({
    holderIdentity: expect.stringMatching(/^second_/),
    leaseTransitions: 1,
  });
});

scenario('a standby takes over from a leader that was killed, and catches up', async (scene) => {
  const { leader, standby } = await startPair(scene, electing(SHORT));
  await leader.stop('SIGKILL');
  await scene.answers('db-0.db', await scene.move('db-0'));
  expect(standby.output()).toContain(LEADS);
});

scenario('a leader that was paused sends nothing when it wakes', async (scene) => {
  const { leader, standby } = await startPair(scene, electing(SHORT));
  leader.signal('SIGSTOP');
  scene.wire.requests.length = 0;
  await scene.answers('db-0.db', await scene.move('db-0'));
  const latest = await scene.move('db-0');
  await scene.answers('db-0.db', latest);
  leader.signal('SIGCONT');
  await leader.logged('no longer the leader');
  await scene.answers('db-1.db', await scene.move('db-1'));
  expect(scene.wire.requests).not.toContain('update');
  await scene.answers('db-0.db', latest);

  await standby.stop();
  await scene.answers('db-0.db', await scene.move('db-0'));
});

for (const fault of ['silence', 'cut'] as const) {
  scenario(`a standby whose watches met a ${fault} catches up before it writes`, async (scene) => {
    const { kubeconfig } = scene;
    const proxy = await scene.proxyApi();
    const { leader, standby, standbyWire } = await startPair(scene, electing(SHORT), kubeconfig);
    proxy[fault]();
    await scene.answers('db-0.db', await scene.move('db-0'));
    await leader.stop();
    // By now its watches wait longer between tries than its election does.
    if (fault === 'cut')
      await eventually(async () =>
        expect(await standby.metric('poddns_watch_errors_total', { resource: 'endpointslices' })).toBeGreaterThan(6),
      );
    proxy.mend();
    await standby.logged(LEADS);
    await scene.answers('db-1.db', await scene.move('db-1'));
    expect(standby.output()).not.toContain('update db-0');
    expect(standbyWire.requests.filter((it) => it === 'update')).toHaveLength(1);
  });
}

scenario('a leader that is cut off from the cluster stops writing', async (scene) => {
  const proxy = await scene.proxyApi();
  await scene.writeByHand('db', { one: '10.9.0.1' });
  const leader = await scene.start([...electing('3s'), '--interval=200ms']);
  await scene.answers('one.db', '10.9.0.1');
  proxy.cut();
  await eventually(async () => expect(await leader.metric('poddns_leader')).toBe(0));
  await scene.bind.nsupdate('delete one.db.example.com A');
  scene.wire.requests.length = 0;
  await eventually(() => expect(scene.wire.requests.length).toBeGreaterThan(5));
  expect(scene.wire.requests).not.toContain('update');
  proxy.mend();
  await scene.answers('one.db', '10.9.0.1');
});

scenario("an old leader's late move cannot overwrite the new leader's", async (scene) => {
  const { leader } = await startPair(scene, electing(SHORT));
  const held = scene.wire.holdUpdate();
  await scene.move('db-0');
  const release = await held;
  leader.signal('SIGSTOP');
  const latest = await scene.move('db-0');
  await scene.answers('db-0.db', latest);
  const serial = await scene.bind.serial();
  release();
  await eventually(() => expect(scene.bind.log()).toContain('prerequisite not satisfied'));
  expect(await scene.bind.serial()).toBe(serial);
});

scenario("the second re-read parks what an old leader's late request created", async (scene) => {
  const { leader, standby } = await startPair(scene, [...electing('8s'), '--log-level=debug']);
  const held = scene.wire.holdUpdate();
  await scene.writeByHand('late', { one: '10.9.0.1' });
  const release = await held;
  await leader.stop('SIGKILL');
  await scene.cluster.api.delete(scene.path('services', 'late'));
  await standby.logged(/is now the leader[^]*Read the zone/);
  release();
  await standby.logged('park one.late.example.com');
  await scene.parked('one.late');
});

scenario('two shards share a zone, each with its own owner id and Lease', async (scene) => {
  for (const name of ['east', 'west']) await scene.deploy(name, { annotations: { shard: name } });
  const shard = (name: string) =>
    scene.start(['--leader-elect', '--interval=300ms', `--txt-owner-id=${name}`, `--annotation-filter=shard=${name}`]);
  const [east, west] = await Promise.all([shard('east'), shard('west')]);
  for (const name of ['east', 'west']) await scene.answers(`${name}-0.${name}`, await scene.move(`${name}-0`));
  expect(east.output()).not.toMatch(/west|notice/);
  expect(west.output()).not.toMatch(/east|notice/);

  await scene.annotate('east', { shard: 'west' });
  await east.logged('--prune');
  await west.logged('owned by "poddns-east"');
  await east.stop();
  await scene.run('sync', [
    '--txt-owner-id=west',
    '--annotation-filter=shard=west',
    '--migrate-from-txt-owner=poddns-east',
  ]);
  await scene.answers('east-0.east', await scene.move('east-0'));
  expect((await scene.records()).join()).not.toContain('poddns-east');
});

scenario('SIGTERM lets the request in flight finish, and keeps the Lease until it has', async (scene) => {
  await scene.deploy('db');
  const poddns = await scene.start(['--leader-elect']);
  await scene.answers('db-0.db', await scene.move('db-0'));
  const held = scene.wire.holdUpdate();
  const moved = await scene.move('db-0');
  const release = await held;
  await stopping(poddns);
  const { renewTime } = await leaseOf(scene);
  await eventually(async () => expect((await leaseOf(scene)).renewTime).not.toBe(renewTime));
  release();
  expect(await poddns.exited).toMatchObject({ code: 0, stderr: expect.stringMatching(`Stopping[^]* -> ${moved}`) });
  expect((await leaseOf(scene)).holderIdentity).toBe('');
});

scenario('SIGTERM ends it while it waits for a silent cluster or name server', async (scene) => {
  const api = await scene.proxyApi();
  for (const proxy of [scene.wire, api]) {
    const asked = new Promise<void>((resolve) => (proxy.onRequest = () => (resolve(), proxy.silence())));
    const poddns = await scene.start(['--leader-elect'], { waitUntilReady: false });
    await asked;
    expect(await poddns.stop()).toMatchObject({ code: 0, stderr: expect.not.stringContaining('error') });
  }
});

scenario('--dry-run logs each plan once, and writes no record, Lease or Event', async (scene) => {
  await scene.deploy('db', { annotations: { 'poddns/ttl': 'soon' } });
  const poddns = await scene.start(['--dry-run', '--leader-elect', '--interval=100ms']);
  const moved = await scene.move('db-0');
  await poddns.logged(`dry run: would create db-0.db.example.com A ${moved}`);
  await eventually(() => expect(scene.wire.requests.length).toBeGreaterThan(6));
  const { code, stderr } = await poddns.stop('SIGINT');
  expect([code, stderr.match(/would create db-1\./g)?.length]).toEqual([0, 1]);
  expect(scene.wire.requests).not.toContain('update');
  expect(scene.apiRequests().filter(({ verb }) => !['get', 'list', 'watch'].includes(verb))).toEqual([]);
});

scenario('--dry-run logs the objects that it would create, and creates none', async (scene) => {
  await scene.deploy('db', { replicas: 1, annotations: { 'poddns/expose': 'LoadBalancer' } });
  const poddns = await scene.start(['--dry-run', '--allow-expose=LoadBalancer'], {
    kubeconfig: scene.cluster.kubeconfig,
  });
  await poddns.logged(`dry run: would create Service ${scene.namespace}/`);
  await poddns.stop();
  expect((await scene.cluster.api.get(scene.path('services'))).items).toHaveLength(1);
});

scenario('--once applies the plan and ends', async (scene) => {
  await scene.writeByHand('db', { one: '10.9.0.1' });
  expect(await scene.run('run', ['--once', '--dry-run'])).toMatchObject({ code: 0 });
  expect(await scene.records()).toEqual([]);
  expect(await scene.run('run', ['--once'])).toMatchObject({ code: 0, stdout: expect.stringContaining('Applied 2') });
  expect(await scene.bind.query('one.db.example.com')).toEqual(['10.9.0.1']);
});
