import { DB, HOSTNAME, POD_0, POD_1, Scene, SRV } from '../model/scene.ts';

const reverse = (address) => `${address.split('.').reverse().join('.')}.in-addr.arpa`;

describe('a reverse name', () => {
  const running = () =>
    Scene.running({ 'create-ptr': 'true' }, { zones: [{ name: 'example.com' }, { name: '10.in-addr.arpa' }] });
  const pointer = (scene, address) => scene.values(reverse(address), 'PTR', scene.dns.zones[1]);

  test('has a marker, moves with its pod, and is never parked', async () => {
    const scene = await running();
    expect(pointer(scene, '10.1.0.0')).toEqual([`${POD_0}.`]);
    scene.move('db-0', '10.2.0.0');
    scene.cluster.deletePod(DB, 'db-1');
    await scene.writes();
    expect([...scene.dns.zones[1].sets.keys()].sort()).toEqual([
      `${reverse('10.2.0.0')} PTR`,
      `ptr-${reverse('10.2.0.0')} TXT`,
    ]);
    expect([scene.notices, await scene.run({ 'create-ptr': 'true' })]).toEqual(['', []]);
  });

  test.each([DB, 'other/web'])('follows a reused address to a pod of %s in one request', async (service) => {
    const scene = await running();
    scene.cluster.deploy('other/web', 1, { hostname: 'web.example.com' });
    await scene.writes();
    const [name, hostname] = service === DB ? ['db-1', HOSTNAME] : ['web-0', 'web.example.com'];
    scene.replica.kill();
    scene.cluster.deletePod(DB, 'db-0');
    scene.cluster.startPod(service, name, { ip: '10.1.0.0' });
    const writes = await scene.run({ 'create-ptr': 'true' });
    expect(writes.filter(({ changes }) => changes.some(({ key }) => key.name === reverse('10.1.0.0')))).toHaveLength(1);
    expect(pointer(scene, '10.1.0.0')).toEqual([`${name}.${hostname}.`]);
  });

  test('stays while its Service is in doubt, but only for as long as the pod has the address', async () => {
    const scene = await running();
    scene.cluster.annotate(DB, { 'endpoints-type': 'HostPI' });
    await scene.writes();
    scene.move('db-0', '10.2.0.0');
    await scene.writes();
    expect([pointer(scene, '10.1.0.0'), pointer(scene, '10.1.0.1')]).toEqual([undefined, [`${POD_1}.`]]);
  });

  test('needs no zone, and nothing is said without one', async () => {
    expect((await Scene.running({ 'create-ptr': 'true' })).notices).toBe('');
  });
});

test("a pod's own SRV set costs a move nothing, and outlasts a restart of the pod", async () => {
  const scene = new Scene();
  scene.cluster.annotate(DB, { publish: 'pods,pod-srv' });
  await scene.run();
  scene.move('db-0', '10.2.0.0');
  expect((await scene.writes()).map(({ changes }) => changes.length)).toEqual([2]);
  scene.cluster.deletePod(DB, 'db-0');
  await scene.writes();
  expect(scene.values(`_pg._tcp.${POD_0}`, 'SRV')).toEqual([`0 50 5432 ${POD_0}.`]);
  await scene.writes(10 * 60_000);
  expect(scene.records()).toEqual([`_pg._tcp.${POD_1} SRV`, `${POD_1} A`]);
});

test('one name has the outside addresses in the public zone, and the inside ones in the private zone', async () => {
  const zones = ['private', 'public'].map((visibility) => ({ name: 'example.com', id: visibility, visibility }));
  const scene = new Scene({ zones });
  scene.cluster.annotate(DB, {
    'internal-hostname': HOSTNAME,
    'internal-endpoints-type': 'PodIP',
    'endpoints-type': 'NodeExternalIP',
  });
  await scene.run();
  const answers = (zone) => [scene.values(POD_0, 'A', zone), scene.values(SRV, 'SRV', zone)[0]];
  expect(scene.dns.zones.map(answers)).toEqual([
    [['10.1.0.0'], `0 50 5432 ${POD_0}.`],
    [[scene.cluster.nodes.get('node-1')], `0 50 15432 ${POD_0}.`],
  ]);
  expect([scene.notices, await scene.run()]).toEqual(['', []]);
});

test.each([
  ['public', 'example.com'],
  ['private', 'corp.test'],
])("the installation for %s zones says nothing about the other's names", async (visibility, name) => {
  const scene = new Scene({ zones: [{ name }] });
  scene.cluster.annotate(DB, { 'internal-hostname': 'db.corp.test' });
  await scene.run({ 'zone-visibility': visibility });
  expect([scene.records().length, scene.notices]).toEqual([4, '']);
});

test('the installation for public zones keeps an internal hostname out of them', async () => {
  const scene = new Scene();
  scene.cluster.annotate(DB, { 'internal-hostname': 'db.corp.example.com' });
  await scene.run({ 'zone-visibility': 'public' });
  expect([scene.records(), scene.notices]).toEqual([[`${SRV} SRV`, `${POD_0} A`, `${POD_1} A`, `${HOSTNAME} A`], '']);
});
