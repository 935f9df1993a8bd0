import { quotas, requestLimits } from '../../providers/route53/limits.ts';
import { ProviderError } from '../../src/base/errors.ts';
import { DB, HOSTNAME, POD_0, POD_1, Scene, SRV } from '../model/scene.ts';

const MINUTE = 60_000;

/** A controller on Route 53's quotas, whose requests are denied whole if they touch a set that `denies` matches. */
function sceneThatDenies(denies: (key: { name: string; type: string }) => boolean, services = 0) {
  const scene = new Scene({ quotas: quotas(), requestLimits: requestLimits(1000) });
  for (let index = 0; index < services; index++)
    scene.cluster.deploy(`bulk/s${index}`, 10, { hostname: `s${index}.example.com` });
  const policy = { denies, denials: 0 };
  const deny = async () => {
    policy.denials++;
    throw new ProviderError('denied', 'IAM denies it.', { mayConcernOneRecord: true });
  };
  scene.replica = scene.start({
    provider: (real) => ({
      ...real,
      apply: (zone, changes, caller) =>
        changes.some(({ key }) => policy.denies(key)) ? caller.write('write', deny) : real.apply(zone, changes, caller),
    }),
  });
  return { scene, policy };
}

test('a denied type costs only its own sets, and delays neither a move nor a new Service', async () => {
  const { scene, policy } = sceneThatDenies(({ type }) => type === 'SRV', 100);
  await scene.pass(MINUTE);
  expect(scene.records()).toHaveLength(3 + 100 * 11);
  await scene.pass(30 * MINUTE);
  expect(scene.notices.match(/SRV is skipped: IAM denies it/g)).toHaveLength(101);

  const before = policy.denials;
  for (let step = 0; step < 60; step++) {
    scene.move('db-0', `10.2.0.${step}`);
    expect(await scene.writes(100)).toHaveLength(1);
    expect(scene.values(POD_0)).toEqual([`10.2.0.${step}`]);
    await scene.pass(10_000);
  }
  expect(policy.denials - before).toBeLessThan(250);
  scene.cluster.deploy('late/web', 2, { hostname: 'web.example.com' });
  await scene.pass(500);
  expect(scene.values('web.example.com')).toHaveLength(2);

  policy.denies = () => false;
  await scene.pass(6 * MINUTE);
  expect([scene.values(SRV, 'SRV')?.length, scene.notices]).toEqual([2, '']);
});

test('when everything is denied the requests slow down, and all is written once it is allowed', async () => {
  const { scene, policy } = sceneThatDenies(() => true, 100);
  await scene.pass(MINUTE);
  expect(policy.denials).toBeLessThan(130);
  expect(scene.notices).toContain('IAM denies it');
  const before = policy.denials;
  await scene.pass(10 * MINUTE);
  expect(policy.denials - before).toBeLessThan(350);

  policy.denies = () => false;
  await scene.pass(6 * MINUTE);
  expect([scene.records().length, scene.notices]).toEqual([4 + 100 * 12, '']);
});

test('a move that was denied for an hour lands soon after it is allowed', async () => {
  const { scene, policy } = sceneThatDenies(() => false);
  await scene.pass(2000);
  policy.denies = () => true;
  scene.move('db-0', '10.2.0.0');
  await scene.pass(60 * MINUTE);
  policy.denies = () => false;
  await scene.pass(16_000);
  expect([scene.values(POD_0), scene.values(HOSTNAME)]).toEqual([['10.2.0.0'], ['10.1.0.1', '10.2.0.0']]);
});

test('where CNAMEs are denied, the addresses of many dead pods go within a second', async () => {
  const { scene, policy } = sceneThatDenies(({ type }) => type === 'CNAME');
  scene.cluster.deploy(DB, 40, {});
  await scene.pass(MINUTE);
  for (let ordinal = 1; ordinal < 40; ordinal++) scene.cluster.deletePod(DB, `db-${ordinal}`);
  await scene.pass(1000);
  expect(scene.records()).toEqual([`${SRV} SRV`, `${POD_0} A`, `${HOSTNAME} A`]);
  expect(policy.denials).toBeLessThan(10);
});

test('a first sync sends each SRV set with its targets, rather than all of them at the end', async () => {
  const scene = new Scene({ requestLimits: { changes: 100 } });
  for (let index = 0; index < 20; index++)
    scene.cluster.deploy(`bulk/s${index}`, 10, { hostname: `s${index}.example.com` });
  const writes = await scene.run();
  const srvCounts = writes.map(({ changes }) => changes.filter(({ key }) => key.type === 'SRV').length);
  expect(scene.records()).toHaveLength(4 + 20 * 12);
  expect(Math.max(...srvCounts)).toBeLessThan(10);
});

test('a record that is missing behind its marker does not wait behind bulk work', async () => {
  const scene = await Scene.running({}, { quotas: quotas(), requestLimits: requestLimits(1000) });
  scene.replica.kill();
  scene.zone.put(POD_1, 'A', []);
  scene.dns.faultFor = (operation) => (operation === 'write' ? 'throttled' : undefined);
  await scene.run();
  expect(scene.replica.engine.zones[0].queue.tasksAt(POD_1)).toMatchObject([{ priority: 'move' }]);
});
