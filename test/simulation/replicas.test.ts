import { Changes, EXPOSE_KINDS } from '../model/changes.ts';
import { DnsService } from '../model/dns-service.ts';
import { BAD_TARGET, TYPOS } from '../model/oracle.ts';
import { Referee } from '../model/referee.ts';
import { DB, HOSTNAME, POD_0, POD_1, Scene } from '../model/scene.ts';
import { World } from '../model/world.ts';

// Replicas that each fill zones of their own, as with the embedded name server.

const OWN_ZONES = { isPerReplica: true, zones: [{ name: 'example.com' }, { name: '10.in-addr.arpa' }] };
const FLAGS = {
  'create-ptr': 'true',
  'allow-expose': EXPOSE_KINDS,
  'resolve-domains': 'example.net',
  'leader-elect': 'true',
};

function startReplica(world: World): DnsService {
  const dns = new DnsService(world.timeline, world.dice, OWN_ZONES);
  world.start({ flags: FLAGS }, world.cluster, dns);
  return dns;
}

/** Markers are left out: that of a set which several Services add to names whichever was there first. */
function recordsIn({ zones }: DnsService): string[] {
  return zones
    .flatMap((zone) => [...zone.sets.values()])
    .filter(({ values }) => !values.join().includes('heritage='))
    .map(({ name, ttl, type, values }) => `${name} ${ttl} ${type} ${values}`)
    .sort();
}

/** A running replica keeps a name through a bad value, and a new one cannot know that name. */
function correctBadValues({ cluster }: World): void {
  for (const [service, { annotations }] of cluster.services) {
    for (const [key, value] of TYPOS) if (annotations[key] === value) cluster.annotate(service, { [key]: undefined });
    for (const pod of cluster.podsOf(service))
      if (pod.target === BAD_TARGET) cluster.putPod({ ...pod, target: undefined });
  }
}

const seeds = Array.from({ length: 60 }, (_, index) => index + 1);

test.each(seeds)('an old and a new replica agree after history %i', async (seed) => {
  const world = new World({}, seed);
  const { dice, cluster } = world;
  const changes = new Changes(world, new Referee(world, '', []), true);
  changes.populate();
  const old = startReplica(world);
  const share = () => {
    const service = changes.healthyService();
    if (service) cluster.annotate(service, { shared: dice.pick(['true', 'true', undefined]) });
  };
  const steps = [() => changes.changePod(), () => changes.changeService(), () => changes.changeRest(), share];
  for (let left = dice.between(10, 40); left > 0; left--) {
    dice.pick(steps)();
    await world.pass(dice.pick([0, 100, 3000]));
  }
  correctBadValues(world);
  const fresh = startReplica(world);
  await world.pass(25_000);
  expect(recordsIn(old)).toEqual(recordsIn(fresh));
  expect(recordsIn(old).join()).toContain('steady.example.com');
});

test('an older Service that asks later displaces the names below its hostname', async () => {
  const scene = await Scene.running({}, OWN_ZONES);
  scene.cluster.deploy('other/below', 1, { hostname: 'in.mq.example.com' });
  await scene.pass(2000);
  expect(scene.answer('below-0.in.mq.example.com')).toHaveLength(1);
  scene.cluster.annotate(DB, { hostname: 'mq.example.com' });
  await scene.pass(2000);
  expect(scene.answer('below-0.in.mq.example.com')).toEqual([]);
});

test("an older Service's route takes a pod's name from another namespace", async () => {
  const scene = await Scene.running(FLAGS, OWN_ZONES);
  scene.cluster.annotate(DB, { expose: 'Ingress', shared: 'true' });
  scene.cluster.startPod('other/db', 'db-2', { ip: '10.2.0.2' });
  scene.cluster.annotate('other/db', { hostname: HOSTNAME, shared: 'true' });
  await scene.pass(5000);
  expect(scene.answer(`db-2.${HOSTNAME}`)).toEqual(['10.2.0.2']);
  scene.move('db-2', '10.1.0.2');
  await scene.pass(5000);
  expect(scene.answer(`db-2.${HOSTNAME}`)).toEqual(scene.answer(POD_0));
});

test('a shared name has both families, though one Service in it does not share', async () => {
  const scene = await Scene.running({}, OWN_ZONES);
  scene.cluster.annotate(DB, { shared: 'true' });
  scene.cluster.deploy('data/plain', 1, { hostname: HOSTNAME });
  await scene.pass(2000);
  scene.cluster.startPod('other/db', 'db-2', { ip: '10.2.0.2', ipv6: 'fd00::2' });
  scene.cluster.annotate('other/db', { hostname: HOSTNAME, shared: 'true' });
  await scene.pass(2000);
  expect(scene.answer(HOSTNAME)).toEqual(expect.arrayContaining(['10.1.0.0', '10.2.0.2', 'fd00::2']));
});

test('a pod that is away loses its name whatever the linger, and keeps its balancer', async () => {
  const scene = await Scene.running(FLAGS, OWN_ZONES);
  scene.cluster.annotate(DB, { expose: 'LoadBalancer', linger: '1h' });
  await scene.pass(5000);
  const balancer = scene.answer(POD_1);
  expect(balancer).toEqual([expect.stringMatching(/^192\.0\.2\./)]);
  scene.cluster.deletePod(DB, 'db-1');
  await scene.pass(5000);
  expect(scene.answer(POD_1)).toEqual([]);
  scene.move('db-1', '10.1.0.9');
  await scene.pass(5000);
  expect(scene.answer(POD_1)).toEqual(balancer);
});
