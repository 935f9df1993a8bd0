import { measureAzure } from '../bench/azure.ts';
import { AzureWorld, writesIn } from '../fakes/azure-world.ts';

// All times here are simulated.

const ALONE = { 'leader-elect': 'false' };

test.each([
  ['public', 500],
  ['private', 160],
] as const)('a first sync of a %s zone keeps to the rate, and lets moves pass', async (kind, pods) => {
  const figures = await measureAzure(kind, pods, 12);
  expect(figures).toMatchObject({ throttled: 0, restartWrites: 0, moveWrites: 2, moveListings: 0 });
  expect(figures.movesDuringSync).toBeGreaterThan(8);
  expect(figures.slowestMoveDuringSyncMs).toBeLessThan(1000);
  expect(figures.syncMs).toBeLessThan((figures.sets / (kind === 'public' ? 200 : 60)) * 60_000 * 1.1);
});

test('each zone has rates of its own', async () => {
  const world = new AzureWorld({ kind: 'private', zones: ['example.com', 'example.org'] });
  world.cluster.deploy('data/one', 40, { hostname: 'one.example.com' });
  world.cluster.deploy('data/two', 40, { hostname: 'two.example.org' });
  world.start(ALONE);
  await world.pass(59_000);
  expect(world.azure.zones.map((zone) => zone.all().length)).toEqual([56, 56]);
  expect(world.azure.throttled).toBe(0);
});

test('--azure-rate-percent lets two clusters fill one zone with nothing throttled', async () => {
  const world = new AzureWorld({ kind: 'private' });
  for (const name of ['one', 'two']) {
    world.cluster.deploy(`${name}/db`, 30, { hostname: `${name}.example.com` });
    world.start({ ...ALONE, namespace: name, 'txt-owner-id': name, 'azure-rate-percent': '50' });
  }
  await world.pass(200_000);
  expect([world.zone.all().length, world.azure.throttled]).toEqual([128, 0]);
});

test('a change of type during a first sync leaves the name empty for one round trip', async () => {
  const world = new AzureWorld({ kind: 'private' });
  world.cluster.deploy('data/db', 200, { hostname: 'db.example.com', publish: 'pods' });
  world.start(ALONE);
  await world.pass(50_000);
  const published = world.cluster
    .podsOf('data/db')
    .filter(({ name }) => world.zone.find(`${name}.db.example.com`, 'A'));
  const pods = published.slice(0, 10);
  for (const pod of pods) world.cluster.putPod({ ...pod, target: 'lb.example.net' });
  const writes = writesIn(await world.pass(120_000));
  const timeOf = (set: string) => writes.find((it) => it.set === set)!.at;
  expect(pods.map(({ name }) => timeOf(`CNAME/${name}.db`) - timeOf(`A/${name}.db`))).toEqual(Array(10).fill(100));
  expect(world.azure.throttled).toBe(0);
});

test('a Service of more than 20 pods keeps the same 20 values, and loses a dead address at once', async () => {
  const world = new AzureWorld({ kind: 'public' });
  const held = () => world.zone.values('db.example.com', 'A')!;
  world.cluster.deploy('data/db', 30, { hostname: 'db.example.com' });
  const first = world.start(ALONE);
  await world.pass(30_000);
  const before = held();
  first.kill();
  world.start(ALONE);
  expect([before.length, writesIn(await world.pass(30_000))]).toEqual([20, []]);

  const dead = world.cluster.podsOf('data/db').find(({ ip }) => before.includes(ip))!;
  world.cluster.deletePod('data/db', dead.name);
  await world.pass(1000);
  expect([held().length, before.filter((ip) => !held().includes(ip))]).toEqual([20, [dead.ip]]);
});

test('the token is renewed ahead of time, and a failed renewal costs no move', async () => {
  const world = new AzureWorld({ kind: 'public' });
  world.cluster.deploy('data/db', 1, { hostname: 'db.example.com' });
  world.start(ALONE);
  await world.pass(52 * 60_000 - 1);
  const signInsAtFirst = world.azure.tokens.size;
  await world.pass(50 * 60_000);
  world.faultFor = ({ operation }) => (operation === 'SignIn' ? 'silent' : undefined);
  const { ip } = world.cluster.startPod('data/db', 'db-0');
  await world.pass(1000);
  expect(world.zone.values('db-0.db.example.com', 'A')).toEqual([ip]);
  expect(signInsAtFirst).toBe(2);
  expect(world.served.filter(({ status }) => status === 401)).toEqual([]);
});
