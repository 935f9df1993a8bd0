import { DB, HOSTNAME, MINUTE, PARKED, POD_0, POD_1, Scene, SRV } from '../model/scene.ts';

const BOTH = ['10.1.0.0', '10.1.0.1'];

/** Replaces db-1, and gives its old address to a pod of another Service. */
function reuseAddress(scene, stranger = 'other/web') {
  scene.move('db-1', '10.2.0.1');
  scene.cluster.startPod(stranger, 'web-0', { ip: '10.1.0.1' });
  return scene.writes();
}

test.each([
  { tll: '60' },
  { ttl: 'soon' },
  { 'max-values': '0' },
  { 'srv-ports': 'pgg' },
  { txt: 'heritage=external-dns' },
])('with %j, names go on following their pods', async (typo) => {
  const scene = await Scene.running();
  scene.cluster.annotate(DB, typo);
  await reuseAddress(scene);
  expect([scene.answer(POD_1), scene.answer(HOSTNAME)]).toEqual([['10.2.0.1'], ['10.1.0.0', '10.2.0.1']]);
  expect(scene.values(SRV, 'SRV')).toHaveLength(2);
  expect(scene.notices).toContain(Object.keys(typo)[0]);
});

describe.each([
  ['a bad endpoints-type', { 'endpoints-type': 'HostPI' }, {}],
  ['a bad pod-name', { 'pod-name': '{nope}.{hostname}' }, {}],
  ['a misspelled hostname key', { hostname: undefined, hostnme: HOSTNAME }, {}],
  ['a bad hostname', { hostname: 'db..example.com' }, {}],
  ['no annotation', { hostname: undefined }, {}],
  ['another controller', { controller: 'another' }, {}],
  ['a filter against it', {}, { 'label-filter': 'tier=web' }],
])('a Service with %s', (_, change, flags) => {
  async function inDoubt(annotations = {}) {
    const scene = new Scene();
    scene.cluster.annotate(DB, annotations);
    await scene.run();
    scene.replica.kill();
    scene.cluster.annotate(DB, change);
    expect(await scene.run(flags, 20 * MINUTE)).toEqual([]);
    return scene;
  }

  test('keeps what is true, drops an address that is not, and publishes nothing new', async () => {
    const scene = await inDoubt();
    scene.move('db-2', '10.1.0.2');
    await reuseAddress(scene);
    const answers = [POD_0, POD_1, `db-2.${HOSTNAME}`, HOSTNAME].map((name) => scene.answer(name));
    expect(answers).toEqual([['10.1.0.0'], PARKED, [], ['10.1.0.0']]);
    expect(scene.values(SRV, 'SRV')).toEqual([`0 50 5432 ${POD_0}.`]);
    expect(await scene.run(flags)).toEqual([]);
  });

  test("does not keep a pod's name for a sibling that got its address", async () => {
    const scene = await inDoubt();
    scene.cluster.deletePod(DB, 'db-1');
    scene.move('db-2', '10.1.0.1');
    await scene.writes();
    expect(scene.answer(POD_1)).toEqual(PARKED);
  });

  test("keeps a node's address only while the node has it", async () => {
    const scene = await inDoubt('endpoints-type' in change ? {} : { 'endpoints-type': 'NodeExternalIP' });
    const isOnNode = scene.answer(POD_0)[0] === scene.cluster.nodes.get('node-1');
    scene.cluster.putNode('node-1');
    await scene.writes();
    expect([isOnNode, scene.answer(POD_0)]).toEqual(
      'endpoints-type' in change ? [false, ['10.1.0.0']] : [true, PARKED],
    );
  });

  test('keeps a target only while it has it', async () => {
    const scene = await inDoubt({ target: '198.51.100.251' });
    scene.cluster.annotate(DB, { target: undefined });
    await scene.writes();
    expect([scene.answer(POD_0), scene.answer(HOSTNAME)]).toEqual([PARKED, PARKED]);
  });
});

test('a Service whose typo is mended catches up', async () => {
  const scene = await Scene.running();
  scene.cluster.annotate(DB, { 'endpoints-type': 'HostPI' });
  await reuseAddress(scene);
  scene.cluster.annotate(DB, { 'endpoints-type': undefined });
  await scene.writes();
  expect([scene.answer(POD_1), scene.notices]).toEqual([['10.2.0.1'], '']);
});

test('a bad pod-name keeps the names that the old template gave under an internal hostname', async () => {
  const scene = new Scene();
  scene.cluster.annotate(DB, { 'internal-hostname': 'in.example.com', 'pod-name': 'n{ordinal}.{hostname}' });
  await scene.run();
  scene.cluster.annotate(DB, { 'pod-name': 'n{ordnial}.{hostname}' });
  expect([await scene.writes(), scene.answer('n0.in.example.com')]).toEqual([[], ['10.1.0.0']]);
});

test('a bad target on one pod keeps its true address, and its siblings go on', async () => {
  const scene = await Scene.running();
  scene.cluster.putPod({ ...scene.cluster.pod(DB, 'db-0'), target: '1.2.3' });
  await reuseAddress(scene);
  expect([POD_0, POD_1, HOSTNAME].map((name) => scene.answer(name))).toEqual([
    ['10.1.0.0'],
    ['10.2.0.1'],
    ['10.1.0.0', '10.2.0.1'],
  ]);
  scene.cluster.startPod(DB, 'db-0', { target: '1.2.3' });
  await scene.writes();
  expect([scene.answer(POD_0), scene.answer(HOSTNAME)]).toEqual([PARKED, ['10.2.0.1']]);
});

describe('an endpoint whose Pod is missing', () => {
  test('loses its address within seconds', async () => {
    const scene = await Scene.running();
    scene.cluster.dangle(scene.cluster.pod(DB, 'db-1'));
    await scene.writes();
    expect([scene.answer(POD_1), scene.answer(HOSTNAME)]).toEqual([PARKED, ['10.1.0.0']]);
    expect(scene.notices).toContain('its Pod no longer exists');
  });

  test('never makes its siblings wait', async () => {
    const scene = await Scene.running();
    scene.cluster.dangle(scene.cluster.startPod(DB, 'db-2'));
    scene.move('db-1', '10.2.0.1');
    await scene.writes(100);
    expect(scene.answer(HOSTNAME)).toEqual(['10.1.0.0', '10.2.0.1']);
  });
});

test.each([
  ['pods', {}],
  ['nodes', { 'endpoints-type': 'NodeExternalIP' }],
])('while the watch of %s is silent, a direct request brings what is new', async (resource, annotations) => {
  const scene = new Scene();
  scene.cluster.annotate(DB, annotations);
  await scene.run();
  for (const watcher of scene.cluster.api.watchers) watcher.isSilent = watcher.resource === resource;
  scene.cluster.putNode('node-4');
  const { ip } = scene.cluster.startPod(DB, 'db-1', { node: 'node-4' });
  await scene.writes();
  expect(scene.answer(POD_1)).toEqual([resource === 'pods' ? ip : scene.cluster.nodes.get('node-4')]);
});

describe('beside a Service with a bad pod-name in its namespace', () => {
  const TEAM = 'data/team';
  async function besideTypo(hostname) {
    const scene = new Scene();
    scene.cluster.annotate(TEAM, { hostname, 'pod-name': '{nope}.{hostname}' });
    await scene.run();
    return scene;
  }

  test.each(['example.com', HOSTNAME])('at %s, a healthy Service goes on', async (hostname) => {
    const scene = await besideTypo(hostname);
    expect(scene.answer(HOSTNAME)).toEqual(BOTH);
    scene.move('db-1', '10.2.0.1');
    await scene.writes();
    expect(scene.answer(POD_1)).toEqual(['10.2.0.1']);
  });

  test.each(['example.com', HOSTNAME, 'team.example.com'])(
    "at %s, a dead pod's name is not kept for that Service's pod",
    async (hostname) => {
      const scene = await besideTypo(hostname);
      scene.cluster.startPod(TEAM, 'web-0', { ip: '10.1.0.1' });
      scene.cluster.deletePod(DB, 'db-1');
      await scene.writes();
      expect(scene.answer(POD_1)).toEqual(PARKED);
    },
  );
});

test('a restart keeps the true values that a held Service has in a set which another Service wants', async () => {
  const scene = await Scene.running();
  scene.cluster.startPod('data/more', 'more-0', { ip: '10.3.0.0' });
  scene.cluster.annotate('data/more', { hostname: HOSTNAME });
  await scene.writes();
  scene.cluster.annotate(DB, { controller: 'another' });
  expect([...(await scene.writes()), ...(await scene.run())]).toEqual([]);
  expect(scene.answer(HOSTNAME)).toEqual([...BOTH, '10.3.0.0']);
});

describe('--max-records', () => {
  const LIMIT = { 'max-records': '40' };
  const podsOf = (scene, name) => scene.records().filter((it) => it.startsWith(`${name}-`)).length;
  const deploy = (scene, name, pods) =>
    scene.cluster.deploy(`data/${name}`, pods, { hostname: `${name}.example.com`, publish: 'pods' });

  test('refuses a Service that is far too large, and the others go on', async () => {
    const scene = await Scene.running(LIMIT);
    deploy(scene, 'huge', 30);
    await reuseAddress(scene);
    expect([podsOf(scene, 'huge'), scene.answer(POD_1)]).toEqual([0, ['10.2.0.1']]);
    expect(scene.notices).toMatch(/data\/huge: .*one Service may have 10.*--max-records/);
  });

  test('lets a Service that has grown past its part keep its pods, and they still move', async () => {
    const scene = await Scene.running(LIMIT);
    for (let ordinal = 2; ordinal < 30; ordinal++) scene.cluster.startPod(DB, `db-${ordinal}`);
    await scene.writes();
    await reuseAddress(scene);
    expect([scene.answer(POD_0), scene.answer(POD_1)]).toEqual([['10.1.0.0'], ['10.2.0.1']]);
    expect(podsOf(scene, 'db')).toBeLessThanOrEqual(10);
    expect(await scene.run(LIMIT)).toEqual([]);
  });

  test('refuses the newest when all together are too many, after a restart too, until there is room', async () => {
    const scene = await Scene.running(LIMIT);
    const names = ['w', 'v', 'u', 't', 's'];
    for (const name of names) {
      deploy(scene, name, 9);
      await scene.writes();
    }
    const counts = () => names.map((name) => podsOf(scene, name));
    expect(counts()).toEqual([9, 9, 9, 9, 0]);
    expect(scene.notices).toMatch(/data\/s: .*all Services together may have 40/);
    expect(await scene.run(LIMIT)).toEqual([]);
    scene.cluster.deleteService('data/w');
    await scene.writes(2 * MINUTE);
    expect(counts()).toEqual([0, 9, 9, 9, 9]);
  });

  test.each([10, 11, 15, 19, 21])(
    'ends alike for a Service of %d pods, whether it grew or was found at a start',
    async (pods) => {
      const scene = await Scene.running(LIMIT);
      deploy(scene, 'big', 0);
      for (let ordinal = pods - 1; ordinal >= 0; ordinal--) {
        scene.cluster.startPod('data/big', `big-${ordinal}`);
        await scene.writes(200);
      }
      expect(podsOf(scene, 'big')).toBe(10);
      await scene.run(LIMIT);
      expect(scene.answer(`big-${pods - 1}.big.example.com`)).toEqual([
        scene.cluster.pod('data/big', `big-${pods - 1}`).ip,
      ]);
    },
  );
});

test('an address has one PTR, even if a Service in doubt gives its pod another name', async () => {
  const zones = [{ name: 'example.com' }, { name: '10.in-addr.arpa' }];
  const scene = await Scene.running({ 'create-ptr': 'true' }, { zones });
  scene.cluster.annotate(DB, { controller: 'another' });
  scene.cluster.startPod('data/twin', 'twin-0', { ip: '10.1.0.0' });
  scene.cluster.annotate('data/twin', { hostname: 'twin.example.com' });
  await scene.writes();
  expect(scene.values('0.0.1.10.in-addr.arpa', 'PTR', scene.dns.zones[1])).toEqual(['twin-0.twin.example.com.']);
});
