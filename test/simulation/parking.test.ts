import { PROVIDER_KINDS } from '../model/dns-service.ts';
import { claim, DB, HOSTNAME, MINUTE, PARKED, POD_0, POD_1, Scene, SRV } from '../model/scene.ts';

async function stopAll(scene) {
  for (const { name } of scene.cluster.podsOf(DB)) scene.cluster.deletePod(DB, name);
  await scene.writes();
}

test('addresses are parked and SRV keeps its last values, for ten minutes', async () => {
  const scene = new Scene();
  scene.cluster.startPod(DB, 'db-1', { ipv6: 'fd00::1' });
  await scene.run();
  await stopAll(scene);
  await scene.writes(9.9 * MINUTE);
  expect([POD_0, POD_1, HOSTNAME].map((name) => scene.answer(name))).toEqual([PARKED, PARKED, PARKED]);
  expect(scene.values(SRV, 'SRV')).not.toHaveLength(0);
  await scene.writes(0.1 * MINUTE);
  expect(scene.zone.sets.size).toBe(0);
});

test.each([
  [0, 5],
  [60, 60],
])(
  "a parked name is a CNAME to a name below it, and where the provider's least TTL is %d, its TTL is %d",
  async (minTtl, ttl) => {
    const scene = await Scene.running({}, { minTtl });
    await stopAll(scene);
    expect(scene.zone.at(POD_0)).toMatchObject([{ type: 'CNAME', ttl, values: [`_poddns-parked.${POD_0}.`] }]);
  },
);

test('parking and coming back take one request each, with no read', async () => {
  const scene = await Scene.running();
  scene.cluster.deletePod(DB, 'db-1');
  expect((await scene.pass(5000)).map(({ operation }) => operation)).toEqual(['write']);
  scene.move('db-1', '10.2.0.1');
  expect((await scene.pass(5000)).map(({ operation }) => operation)).toEqual(['write']);
  expect(scene.answer(POD_1)).toEqual(['10.2.0.1']);
});

test.each(PROVIDER_KINDS)(
  'on a %s provider, a name is parked and comes back with no marker left over',
  async (kind) => {
    const scene = await Scene.running({}, { kind });
    const before = [...scene.zone.sets.keys()].sort();
    scene.cluster.deletePod(DB, 'db-1');
    await scene.writes();
    expect([scene.answer(POD_1), scene.values(`a-${POD_1}`, 'TXT')]).toEqual([PARKED, undefined]);
    scene.move('db-1', '10.2.0.1');
    await scene.writes();
    expect([...scene.zone.sets.keys()].sort()).toEqual(before);
  },
);

test('a name that loses one address family loses only that set', async () => {
  const scene = new Scene();
  scene.cluster.startPod(DB, 'db-1', { ip: '10.1.0.1', ipv6: 'fd00::1' });
  await scene.run();
  scene.move('db-1', '10.1.0.1');
  await scene.writes();
  expect([scene.answer(POD_1), scene.answer(HOSTNAME)]).toEqual([['10.1.0.1'], ['10.1.0.0', '10.1.0.1']]);
});

test.each([
  ['other records at the name', POD_1, (scene) => scene.zone.put(POD_1, 'MX', ['10 mail.example.net.'])],
  ['a wildcard below the name', POD_1, (scene) => scene.zone.put(`*.${POD_1}`, 'A', ['192.0.2.1'])],
  ["the Service's own TXT", HOSTNAME, (scene) => scene.cluster.annotate(DB, { txt: 'hello' })],
  ['an apex', 'example.com', (scene) => scene.cluster.annotate(DB, { hostname: 'example.com' })],
])('with %s, a CNAME cannot stand, and the address is deleted', async (_, name, prepare) => {
  const scene = new Scene();
  prepare(scene);
  await scene.run();
  expect(scene.answer(name)).toContain('10.1.0.1');
  await stopAll(scene);
  expect([scene.answer(name), scene.notices]).toEqual([[], '']);
});

test('a deadline further off than the linger is cut to it', async () => {
  const scene = await Scene.running({ linger: '24h' });
  await stopAll(scene);
  await scene.run({ linger: '2m' }, 1.9 * MINUTE);
  expect(scene.answer(POD_0)).toEqual(PARKED);
  await scene.writes(0.2 * MINUTE);
  expect(scene.zone.sets.size).toBe(0);
});

test.each([
  ['30s', 0.5 * MINUTE],
  ['1h', 60 * MINUTE],
])('poddns/linger: %s takes the place of --linger', async (linger, ms) => {
  const scene = new Scene();
  scene.cluster.annotate(DB, { linger });
  await scene.run();
  await stopAll(scene);
  await scene.writes(ms - 5000);
  expect(scene.answer(POD_0)).toEqual(PARKED);
  await scene.writes(6000);
  expect(scene.zone.sets.size).toBe(0);
});

describe('a deleted Service', () => {
  test.each([
    ['10m', MINUTE],
    ['20s', 20_000],
  ])('with --linger=%s has its names parked for %d ms', async (linger, ms) => {
    const scene = await Scene.running({ linger });
    scene.cluster.deleteService(DB);
    await scene.writes(ms - 2000);
    expect([scene.answer(POD_0), scene.answer(HOSTNAME)]).toEqual([PARKED, PARKED]);
    await scene.writes(4000);
    expect(scene.zone.sets.size).toBe(0);
  });

  test('that comes back at once has left no name absent, and has lost none to another namespace', async () => {
    const scene = await Scene.running();
    scene.cluster.deploy('late/db', 3, { hostname: HOSTNAME });
    await scene.writes();
    const answers = new Set();
    scene.dns.onEdits = () => [POD_0, HOSTNAME].forEach((name) => answers.add(scene.answer(name).join()));
    scene.cluster.deleteService(DB);
    await scene.writes(20_000);
    scene.cluster.annotate(DB, { hostname: HOSTNAME });
    await scene.writes(10 * MINUTE);
    expect([...answers].sort()).toEqual(['10.1.0.0', '10.1.0.0,10.1.0.1', ...PARKED]);
    expect(scene.answer(`db-2.${HOSTNAME}`)).toEqual([]);
  });

  test('keeps no target while it is parked', async () => {
    const scene = new Scene();
    scene.cluster.annotate(DB, { target: '198.51.100.251' });
    await scene.run();
    scene.cluster.deleteService(DB);
    await scene.writes();
    expect([scene.answer(POD_0), scene.answer(HOSTNAME)]).toEqual([PARKED, PARKED]);
  });
});

test("a balancer's address stays at a gone pod's name only while the balancer has it", async () => {
  const scene = new Scene();
  scene.cluster.setBalancer(DB, ['198.51.100.1']);
  await scene.run();
  await stopAll(scene);
  expect(scene.answer(POD_0)).toEqual(['198.51.100.1']);
  scene.cluster.setBalancer(DB, []);
  await scene.writes();
  expect([scene.answer(POD_0), scene.answer(HOSTNAME)]).toEqual([PARKED, PARKED]);
});

test('a parking request does not delete an address whose marker has changed hands', async () => {
  const scene = await Scene.running();
  scene.cluster.deploy('late/db', 2, { hostname: HOSTNAME });
  await scene.writes();
  scene.zone.put(`a-${POD_0}`, 'TXT', [claim(DB, 'other', '')]);
  scene.cluster.deletePod(DB, 'db-0');
  scene.cluster.annotate(DB, { controller: 'another' });
  await scene.writes(MINUTE);
  expect(scene.answer(POD_0)).toEqual(['10.1.0.0']);
});

test('a pod that comes back takes its name out of parking for good', async () => {
  const scene = await Scene.running();
  await stopAll(scene);
  scene.move('db-0', '10.2.0.0');
  await scene.writes(20 * MINUTE);
  expect([scene.values(POD_0), scene.values(`a-${POD_0}`, 'TXT')]).toEqual([['10.2.0.0'], [claim()]]);
});

test('a restart keeps the deadline, even with a longer --linger', async () => {
  const scene = await Scene.running({ linger: '2m' });
  await stopAll(scene);
  expect(await scene.run({ linger: '1h' }, 1.9 * MINUTE)).toEqual([]);
  await scene.writes(0.1 * MINUTE);
  expect(scene.zone.sets.size).toBe(0);
});

test('--linger=0 deletes at once', async () => {
  const scene = await Scene.running({ linger: '0' });
  await stopAll(scene);
  expect(scene.zone.sets.size).toBe(0);
});

test('a name that cannot come back is deleted at once', async () => {
  const scene = new Scene();
  scene.move('db-7f9c-x2x4z', '10.2.0.0');
  await scene.run();
  expect(scene.values(`db-7f9c-x2x4z.${HOSTNAME}`)).toEqual(['10.2.0.0']);
  await stopAll(scene);
  expect(scene.values(`db-7f9c-x2x4z.${HOSTNAME}`)).toBeUndefined();
});

test('parked names go at once when their Service stops asking for them', async () => {
  const scene = await Scene.running();
  await stopAll(scene);
  scene.cluster.annotate(DB, { hostname: 'new.example.com' });
  await scene.writes();
  expect(scene.zone.sets.size).toBe(0);
});

test.each([
  ['A', '198.51.100.251', '198.51.100.251'],
  ['CNAME', 'lb.example.net', 'lb.example.net.'],
])("a proxy's %s keeps its last value", async (type, target, value) => {
  const scene = new Scene();
  scene.cluster.annotate(DB, { target });
  await scene.run();
  await stopAll(scene);
  expect(scene.answer(POD_0)).toEqual([value]);
  await scene.writes(10 * MINUTE);
  expect(scene.records()).toEqual([`${HOSTNAME} ${type}`]);
});

test("a dead pod's own address is not kept as if it were the proxy's", async () => {
  const scene = await Scene.running();
  scene.replica.kill();
  scene.cluster.deletePod(DB, 'db-1');
  scene.cluster.annotate(DB, { target: '198.51.100.251' });
  await scene.run();
  expect(scene.answer(POD_1)).toEqual(PARKED);
});

test("a dead pod's address is deleted where the parking CNAME is refused", async () => {
  const scene = await Scene.running();
  scene.dns.refuses = ({ type }) => type === 'CNAME';
  scene.cluster.deletePod(DB, 'db-1');
  await scene.writes(MINUTE);
  expect(scene.records()).toEqual([`${SRV} SRV`, `${POD_0} A`, `${HOSTNAME} A`]);
});

test('an old address is deleted where its replacement of the other family is refused', async () => {
  const scene = await Scene.running();
  scene.dns.refuses = ({ name, type }) => name === POD_1 && type === 'AAAA';
  scene.cluster.startPod(DB, 'db-1', { target: '2001:db8::7' });
  await scene.writes(MINUTE);
  expect(scene.values(POD_1)).toBeUndefined();
});

test("a dead pod's address is deleted where new TXT at its name is refused", async () => {
  const scene = await Scene.running();
  scene.dns.refuses = ({ name }) => name === HOSTNAME;
  scene.cluster.annotate(DB, { txt: 'hello' });
  await stopAll(scene);
  await scene.writes(MINUTE);
  expect(scene.answer(HOSTNAME)).toEqual([]);
});

test('a parked shared name is replaced by another owner that has a pod', async () => {
  const scene = new Scene();
  scene.cluster.annotate(DB, { shared: 'true', publish: 'service' });
  await scene.run();
  await stopAll(scene);
  expect(scene.answer(HOSTNAME)).toEqual(PARKED);
  scene.replica.kill();
  scene.move('db-0', '10.2.0.0');
  await scene.run({ 'txt-owner-id': 'second' });
  expect([...scene.zone.sets.keys()].sort()).toEqual([`a-${HOSTNAME} TXT`, `${HOSTNAME} A`]);
});

describe('with set identifiers', () => {
  const answers = (scene) => scene.answer(HOSTNAME);

  test('one set for each address gives way to one parked name, until a pod is back', async () => {
    const scene = new Scene({ setIdentifiers: true });
    scene.cluster.annotate(DB, { 'aws-multi-value-answer': 'true' });
    await scene.run();
    scene.move('db-0', '10.2.0.0');
    expect(await scene.writes()).toHaveLength(1);
    expect(answers(scene)).toEqual(['10.1.0.1', '10.2.0.0']);
    await stopAll(scene);
    expect(answers(scene)).toEqual(PARKED);
    scene.move('db-1', '10.2.0.1');
    await scene.writes();
    expect(answers(scene)).toEqual(['10.2.0.1']);
  });

  test("a set beside another owner's is deleted, since a parked one would draw their traffic", async () => {
    const scene = new Scene({ setIdentifiers: true });
    const theirs = { name: HOSTNAME, type: 'A', setIdentifier: 'west', ttl: 30, values: ['192.0.2.1'] };
    scene.zone.set(theirs, theirs);
    scene.cluster.annotate(DB, { 'set-identifier': 'east', 'aws-weight': '1' });
    await scene.run();
    expect(answers(scene)).toHaveLength(3);
    await stopAll(scene);
    expect(answers(scene)).toEqual(['192.0.2.1']);
  });
});

test("a name parked at a balancer's address loses it, even if the provider refuses what should replace it", async () => {
  const scene = new Scene();
  scene.cluster.annotate(DB, { expose: 'LoadBalancer' });
  await scene.run({ 'allow-expose': 'LoadBalancer' }, 10_000);
  const balancer = scene.answer(POD_1);
  scene.cluster.deletePod(DB, 'db-1');
  await scene.writes();
  expect(scene.answer(POD_1)).toEqual(balancer);

  scene.replica.kill();
  scene.dns.refuses = ({ name }) => name === POD_1;
  scene.cluster.annotate(DB, { expose: undefined });
  scene.move('db-1', '10.2.0.1');
  await scene.run({ 'allow-expose': 'LoadBalancer' }, MINUTE);
  expect(scene.answer(POD_1)).toEqual([]);
});
