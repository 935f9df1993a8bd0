import { answers, bind, cluster, hasNames, scene, slicesHold } from '../support/expose-lab.ts';
import { eventually } from '../support/scene.ts';

// A pod whose name comes back finds its balancer and its node port again.

const identityOf = async (it, name) => {
  const { metadata, spec } = await it.get('services', name);
  return [metadata.uid, spec.ports[0].nodePort];
};
const deadlineOf = async (it, name) =>
  (await it.get('services', name)).metadata.annotations['expose.poddns/keep-until'];

test("an operator's pod keeps its Service for the linger, also through a restart of poddns", async () => {
  const it = await scene('operator', 'LoadBalancer');
  await it.deployService({ 'poddns/expose': 'LoadBalancer' });
  const pods = [it.addPod('db-0'), it.addPod('primary', { hostname: 'primary' }), it.addPod('job-x7k2p')];
  const addresses = await Promise.all(pods);
  const poddns = await it.run('--linger=10m');
  await slicesHold(it, addresses);
  await it.giveAddress('services', 'db-db-0', { ip: '198.51.100.50' });
  await answers(`db-0.${it.hostname}`, ['198.51.100.50']);
  const identity = await identityOf(it, 'db-db-0');

  await Promise.all(['db-0', 'primary', 'job-x7k2p'].map((name) => it.removePod(name)));
  await slicesHold(it, []);
  await hasNames(it, ['db-db-0', 'db-primary']);
  for (const name of await it.names()) await eventually(async () => expect(await deadlineOf(it, name)).toBeDefined());
  const versions = await it.versions();
  await poddns.stop('SIGKILL');
  expect(await it.command('sync', '--linger=1h')).toMatchObject({ code: 0 });
  expect(await it.versions()).toEqual(versions);
  expect(await bind.query(`db-0.${it.hostname}`)).toEqual(['198.51.100.50']);

  await it.run('--linger=10m');
  await slicesHold(it, [await it.addPod('db-0')]);
  expect(await identityOf(it, 'db-db-0')).toEqual(identity);
  await eventually(async () => expect(await deadlineOf(it, 'db-db-0')).toBeUndefined());

  // A shorter linger cuts the stored deadline, which then passes with no further event.
  await it.annotate({ 'poddns/linger': '2s' });
  await hasNames(it, ['db-db-0']);
});

test('a scaled-down pod lingers too, but gives way to a pod that needs its place', async () => {
  const it = await scene('scaled', 'NodePort');
  await it.deploy({ 'poddns/expose': 'NodePort' });
  await it.run('--linger=10m', '--expose-max-pods=2');
  await hasNames(it, ['db-db-0', 'db-db-1']);
  await it.scale(1);
  await eventually(async () => expect(await deadlineOf(it, 'db-db-1')).toBeDefined());
  await it.addPod('other-0');
  await hasNames(it, ['db-db-0', 'db-other-0']);
});

test('node ports are pinned to a base plus the ordinal, and a taken one costs only its pod', async () => {
  const it = await scene('pinned', 'NodePort,LoadBalancer');
  const take = (name, nodePort) =>
    cluster.api.post(it.path('services'), {
      metadata: { name },
      spec: { type: 'NodePort', ports: [{ port: 1, nodePort }] },
    });
  // Kubernetes hands out the lowest 86 node ports last, so no other test has these.
  await take('theirs', 30011);
  await it.deploy({ 'poddns/expose': 'NodePort', 'poddns/expose-node-ports': 'main=30010' }, { replicas: 3 });
  const srvHas = (ports) =>
    answers(
      `_main._tcp.${it.hostname}`,
      Object.entries(ports).map(([ordinal, port]) => `0 50 ${port} db-${ordinal}.${it.hostname}.`),
      'SRV',
    );
  const poddns = await it.run();
  await poddns.logged(/cannot write Service pinned\/db-db-1.*30011.*already allocated/);
  await srvHas({ 0: 30010, 2: 30012 });
  await cluster.api.delete(it.path('services', 'theirs'));
  await srvHas({ 0: 30010, 1: 30011, 2: 30012 });

  // A port that is refused must not hold up narrower source ranges.
  await it.annotate({ 'poddns/expose': 'LoadBalancer' });
  await eventually(async () => expect((await it.get('services', 'db-db-0')).spec.type).toBe('LoadBalancer'));
  await take('theirs', 30020);
  await it.annotate({ 'poddns/expose-node-ports': 'main=30020', 'poddns/expose-source-ranges': '10.0.0.0/8' });
  await eventually(async () => {
    const specs = (await it.ours('services')).map(
      ({ spec }) => `${spec.ports[0].nodePort} ${spec.loadBalancerSourceRanges}`,
    );
    expect(specs).toEqual(['30010 10.0.0.0/8', '30021 10.0.0.0/8', '30022 10.0.0.0/8']);
  });

  await it.addPod('nameless');
  await poddns.logged(/Kubernetes chooses the node ports of nameless/);
});
