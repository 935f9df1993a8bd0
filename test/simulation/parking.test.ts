import { claim, DB, HOSTNAME, POD_0, POD_1, Scene, SRV } from '../model/scene.ts';

const PARKED = ['203.0.113.123'];
const MINUTE = 60_000;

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
  expect([scene.values(POD_0), scene.values(HOSTNAME), scene.values(POD_1, 'AAAA')]).toEqual([
    PARKED,
    PARKED,
    ['100::'],
  ]);
  expect(scene.values(SRV, 'SRV')).not.toHaveLength(0);
  await scene.writes(0.1 * MINUTE);
  expect(scene.zone.sets.size).toBe(0);
});

test('a pod that comes back takes its name out of parking for good', async () => {
  const scene = await Scene.running();
  await stopAll(scene);
  scene.move('db-0', '10.2.0.0');
  await scene.writes(20 * MINUTE);
  expect([scene.values(POD_0), scene.values(`a-${POD_0}`, 'TXT')]).toEqual([['10.2.0.0'], [claim()]]);
});

test('a restart keeps the deadline, even with another --linger', async () => {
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
  expect(scene.values(POD_0, type)).toEqual([value]);
  await scene.writes(10 * MINUTE);
  expect(scene.zone.sets.size).toBe(0);
});

test("a dead pod's own address is not kept as if it were the proxy's", async () => {
  const scene = await Scene.running();
  scene.replica.kill();
  scene.cluster.deletePod(DB, 'db-1');
  scene.cluster.annotate(DB, { target: '198.51.100.251' });
  await scene.run();
  expect(scene.values(POD_1)).toEqual(PARKED);
});

test("a dead pod's address is deleted where the parking address is refused", async () => {
  const scene = await Scene.running();
  scene.dns.refuses = ({ values }) => values.includes(PARKED[0]);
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

describe('with set identifiers', () => {
  const answers = (scene) => scene.zone.at(HOSTNAME).flatMap(({ values }) => values);

  test('of one set for each address, a single one is parked, until a pod is back', async () => {
    const scene = new Scene({ setIdentifiers: true });
    scene.cluster.annotate(DB, { 'aws-multi-value-answer': 'true' });
    await scene.run();
    scene.move('db-0', '10.2.0.0');
    expect(await scene.writes()).toHaveLength(1);
    expect(answers(scene).sort()).toEqual(['10.1.0.1', '10.2.0.0']);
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
