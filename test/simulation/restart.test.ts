import { claim, DB, HOSTNAME, MINUTE, POD_0, Scene } from '../model/scene.ts';

const EXPOSE = { 'allow-expose': ['Ingress'] };
const SPLIT = {
  zones: [
    { name: 'example.com', id: 'private', visibility: 'private' },
    { name: 'example.com', id: 'public', visibility: 'public' },
  ],
};

describe('a restart writes nothing while the exposing objects are still being read', () => {
  function exposed(annotations, dns = {}) {
    const scene = new Scene(dns);
    scene.cluster.annotate(DB, annotations);
    scene.cluster.api.lagMs.ingresses = 500;
    return scene;
  }

  test('for a name that an exposed Service shares with another', async () => {
    const scene = exposed({ expose: 'Ingress' });
    scene.cluster.deploy('data/spare', 1, { hostname: HOSTNAME });
    await scene.run(EXPOSE, 10_000);
    expect(scene.answer(HOSTNAME)).toHaveLength(2);
    expect(await scene.run(EXPOSE, 10_000)).toEqual([]);
  });

  test('for a pod that has a target, and so needs only its port', async () => {
    const scene = exposed({ expose: 'Ingress', target: '192.0.2.1' });
    await scene.run(EXPOSE, 10_000);
    expect(scene.values(`_pg._tcp.${HOSTNAME}`, 'SRV')).toHaveLength(2);
    expect(await scene.run(EXPOSE, 10_000)).toEqual([]);
  });

  test("for a host that is somebody else's in a zone that is read late", async () => {
    const scene = exposed({ expose: 'Ingress' }, { ...SPLIT, pageSize: 12, latencyMs: 400 });
    const [, outer] = scene.dns.zones;
    outer.put(POD_0, 'A', ['192.0.2.9']);
    for (let index = 0; index < 100; index++) outer.put(`www-${index}.example.com`, 'A', ['192.0.2.9']);
    await scene.run(EXPOSE, 30_000);
    expect(scene.notices).toContain(`nothing is routed for ${POD_0}`);
    expect(await scene.run(EXPOSE, 30_000)).toEqual([]);
  });
});

test("a restart adds nothing beside the sets of another namespace's held Service", async () => {
  const scene = new Scene({ setIdentifiers: true });
  scene.cluster.annotate(DB, { 'set-identifier': 'west' });
  await scene.run();
  scene.replica.kill();
  scene.cluster.annotate(DB, { controller: 'another' });
  scene.cluster.deploy('web/db', 1, { hostname: HOSTNAME, 'set-identifier': 'east' });
  expect(await scene.run()).toEqual([]);
  expect(scene.notices).toContain(`it belongs to ${DB} in another namespace`);
});

describe("a restart writes nothing at a pod's name in two Services, while one of them is still being read", () => {
  async function restartWithTwin(annotations, ownPod) {
    const scene = new Scene(SPLIT);
    scene.cluster.putPod({ ...scene.cluster.pod(DB, 'db-0'), ...ownPod });
    scene.cluster.startPod('data/twin', 'db-0');
    scene.cluster.annotate('data/twin', { hostname: HOSTNAME, ...annotations });
    await scene.run(EXPOSE, 20 * MINUTE);
    scene.cluster.api.lagMs.nodes = 2000;
    return { outside: scene.answer(POD_0, scene.dns.zones[1]), writes: await scene.run(EXPOSE, 10_000) };
  }

  test('if the public zone holds only the address of that one', async () => {
    const outcome = await restartWithTwin({ 'endpoints-type': 'NodeExternalIP' });
    expect(outcome).toEqual({ outside: ['198.51.100.1'], writes: [] });
  });

  test("if the other's pod is left out for not being ready", async () => {
    const outcome = await restartWithTwin(
      { 'endpoints-type': 'NodeInternalIP,PodIP' },
      { ready: false, target: '192.0.2.1' },
    );
    expect(outcome).toEqual({ outside: [], writes: [] });
  });
});

test("a Service's TXT does not replace external-dns's CNAME before its pods have been read", async () => {
  const scene = new Scene();
  scene.cluster.annotate(DB, { txt: 'team=one' });
  scene.zone.put(HOSTNAME, 'CNAME', ['lb-1.example.net.']);
  scene.zone.put(`cname-${HOSTNAME}`, 'TXT', [claim(DB, 'main', '')]);
  scene.cluster.api.lagMs.pods = 2000;
  const answers = [];
  scene.dns.onEdits = () => answers.push(scene.answer(HOSTNAME));
  await scene.run({}, 10_000);
  expect(answers).not.toContainEqual([]);
  expect(answers.at(-1)).toEqual(['10.1.0.0', '10.1.0.1']);
});

test("a restart keeps a second Service's value in a pod's own SRV set", async () => {
  const publish = 'pods,service,pod-srv';
  const scene = new Scene();
  scene.cluster.annotate(DB, { publish });
  scene.cluster.startPod('data/twin', 'db-0');
  scene.cluster.annotate('data/twin', { hostname: HOSTNAME, publish, 'endpoints-type': 'NodeExternalIP' });
  await scene.run();
  expect(scene.values(`_pg._tcp.${POD_0}`, 'SRV')).toHaveLength(2);
  scene.cluster.api.lagMs.nodes = 2000;
  expect(await scene.run({}, 10_000)).toEqual([]);
});

test("a nested hostname's templated names end alike, with or without a restart, once its last marker goes", async () => {
  const flags = { interval: '24h' };
  const scene = new Scene();
  scene.cluster.annotate(DB, { hostname: 'mq.example.com' });
  scene.cluster.deploy('web/in', 1, { hostname: `in.${HOSTNAME}`, 'pod-name': '{pod}.web.example.com' });
  await scene.run(flags);
  scene.cluster.annotate(DB, { hostname: HOSTNAME });
  await scene.writes();
  expect(scene.answer('in-0.web.example.com')).toHaveLength(1);
  scene.cluster.putPod({ ...scene.cluster.pod('web/in', 'in-0'), ready: false });
  await scene.writes(30 * MINUTE);
  expect(await scene.run(flags)).toEqual([]);
});

test('a PTR goes once the zone of its new target has been read, if that target cannot be published', async () => {
  const scene = new Scene({ zones: [{ name: 'example.com' }, { name: '10.in-addr.arpa' }], pageSize: 12 });
  const flags = { 'create-ptr': 'true', 'namespace-domains': `data=${HOSTNAME}` };
  const pointer = () => scene.values('0.0.1.10.in-addr.arpa', 'PTR', scene.dns.zones[1]);
  for (let index = 0; index < 200; index++) scene.zone.put(`www-${index}.example.com`, 'A', ['192.0.2.9']);
  await scene.run(flags);
  expect(pointer()).toEqual([`${POD_0}.`]);
  scene.replica.kill();
  scene.cluster.annotate(DB, { hostname: 'mq.example.com' });
  await scene.run(flags);
  expect(pointer()).toBeUndefined();
});
