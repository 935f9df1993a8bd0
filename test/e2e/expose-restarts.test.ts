import { answers, bind, cluster, hasNames, isParked, kubelet, scene, slicesHold } from '../support/expose-lab.ts';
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
  expect((await it.command('explain', 'operator/db', '--linger=10m')).stdout).toMatch(
    /db-db-0 at 198.51.100.50 .*its pod is away, kept until 2/,
  );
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
  await poddns.logged(
    /cannot write Service pinned\/db-db-1: the node port 30011 is taken by the Service pinned\/theirs/,
  );
  await srvHas({ 0: 30010, 2: 30012 });
  expect(await it.command('diff')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/! Service pinned\/db-db-1 .*30011 is taken/),
  });
  expect((await it.command('explain', 'pinned/db')).stdout).toMatch(
    /db-db-0 \(node port 30010\)[^]*db-db-1: skipped.*30011 is taken/,
  );
  expect(await it.records()).toMatchObject({
    stdout: expect.stringContaining('0 50 30012 db-2.'),
    stderr: expect.stringContaining('30011 is taken'),
  });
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

test('a port taken in a namespace that is not read is a notice too, and sync still narrows source ranges', async () => {
  const [it, elsewhere] = [await scene('unseen', 'LoadBalancer'), await scene('elsewhere', '')];
  const spec = { type: 'NodePort', ports: [{ port: 1, nodePort: 30030 }] };
  await cluster.api.post(elsewhere.path('services'), { metadata: { name: 'theirs' }, spec });
  await it.deploy({ 'poddns/expose': 'LoadBalancer', 'poddns/expose-node-ports': '30040' }, { replicas: 1 });
  expect((await it.command('diff')).stdout).toMatch(/\+ Service unseen\/db-db-0 +node port 30040/);
  await it.command('sync');
  await it.annotate({ 'poddns/expose-node-ports': '30030', 'poddns/expose-source-ranges': '10.0.0.0/8' });
  expect((await it.command('sync')).stderr).toMatch(/cannot write Service unseen\/db-db-0.*30030.*already allocated/);
  expect((await it.get('services', 'db-db-0')).spec).toMatchObject({
    ports: [{ nodePort: 30040 }],
    loadBalancerSourceRanges: ['10.0.0.0/8'],
  });
});

test('one sync moves the base onto ports that the pods themselves give up', async () => {
  const it = await scene('shifted', 'NodePort');
  await it.deploy({ 'poddns/expose': 'NodePort', 'poddns/expose-node-ports': '30050' }, { replicas: 3 });
  await it.command('sync');
  await it.annotate({ 'poddns/expose-node-ports': '30051' });
  expect(await it.command('sync')).toMatchObject({ code: 0, stderr: '' });
  expect((await it.ours('services')).map(({ spec }) => spec.ports[0].nodePort)).toEqual([30051, 30052, 30053]);
});

test("a pod with a StatefulSet's label but no StatefulSet keeps its node port, and is told it again", async () => {
  const it = await scene('labelled', 'NodePort');
  await it.deployService({ 'poddns/expose': 'NodePort', 'poddns/annotate-pods': 'true' });
  const name = `db-0.${it.hostname}`;
  const start = async () => {
    await it.addPod('db-0', {}, { 'statefulset.kubernetes.io/pod-name': 'db-0' });
    await hasNames(it, ['db-db-0']);
    return identityOf(it, 'db-db-0');
  };
  const isTold = (port) =>
    eventually(async () => {
      const { metadata, spec } = await it.get('pods', 'db-0');
      expect(metadata.annotations).toMatchObject({
        'status.poddns/name': name,
        'status.poddns/address': kubelet.nodes.find((node) => node.name === spec.nodeName).externalIP,
        'status.poddns/port-main': String(port),
      });
    });
  const flags = ['--linger=10m', '--allow-annotate-pods'];
  await it.run(...flags);
  const [uid, port] = await start();
  await isTold(port);
  expect((await it.command('explain', name, ...flags)).stdout).toContain(`status.poddns/port-main: ${port}\n`);

  await it.removePod('db-0');
  await isParked(name);
  await eventually(async () => expect(await deadlineOf(it, 'db-db-0')).toBeDefined());
  expect(await start()).toEqual([uid, port]);
  await isTold(port);
});
