import { installGatewayApi } from '../lab/gateway-api.ts';
import { answers, bind, cluster, hasNames, isParked, kubelet, scene, slicesHold } from '../support/expose-lab.ts';
import { eventually } from '../support/scene.ts';

// A Service with a bad value, or one that is held, keeps its objects but nothing in them that is known to be wrong.

const rangesBecome = (it, ranges) =>
  eventually(async () => expect((await it.get('services', 'db-db-0')).spec.loadBalancerSourceRanges).toEqual(ranges));

test.each([
  ['typo', { 'poddns/pod-name': '{nonsense}' }, [], { 'poddns/pod-name': null }],
  ['held', { owner: 'them' }, ['--annotation-filter=owner!=them', '--interval=300ms'], { owner: null }],
])('%s: nothing is opened, and whatever closes takes effect', async (namespace, doubt, flags, mended) => {
  const it = await scene(namespace, 'LoadBalancer');
  await it.deployService({ 'poddns/expose': 'LoadBalancer' });
  const [first, second] = [await it.addPod('db-0'), await it.addPod('db-1')];
  const poddns = await it.run('--linger=10m', ...flags);
  await slicesHold(it, [first, second]);
  await it.giveAddress('services', 'db-db-0', { ip: '198.51.100.10' });
  await answers(`db-0.${it.hostname}`, ['198.51.100.10']);
  const { metadata, spec } = await it.get('services', 'db-db-0');

  await it.annotate(doubt);
  await poddns.logged(/nonsense|a filter leaves it out/);
  const third = await it.addPod('db-2');
  await it.removePod('db-1');
  await slicesHold(it, [first]);
  await it.annotate({ 'poddns/expose-source-ranges': '10.0.0.0/8' });
  await rangesBecome(it, ['10.0.0.0/8']);
  await it.annotate({ 'poddns/expose-source-ranges': '10.1.0.0/16, 192.0.2.0/24' });
  await rangesBecome(it, ['10.1.0.0/16']);
  expect(await it.names()).toEqual(['db-db-0', 'db-db-1']);
  expect(await bind.query(`db-0.${it.hostname}`)).toEqual(['198.51.100.10']);

  // The name keeps the balancer's address only while the balancer has it.
  await it.giveAddress('services', 'db-db-0', { ip: '198.51.100.11' });
  await isParked(`db-0.${it.hostname}`);

  await it.annotate({ ...mended, 'poddns/expose-source-ranges': null });
  await rangesBecome(it, undefined);
  await slicesHold(it, [first, third]);
  await answers(`db-0.${it.hostname}`, ['198.51.100.11']);
  expect(await it.get('services', 'db-db-0')).toMatchObject({ metadata: { uid: metadata.uid }, spec });

  await it.annotate({ ...doubt, 'poddns/expose': null });
  await hasNames(it, []);
  await isParked(`db-0.${it.hostname}`);
});

test('a misspelled poddns/expose is not a removed one', async () => {
  const it = await scene('spelling', 'NodePort');
  await it.deploy({ 'poddns/expose': 'NodePort' }, { replicas: 1 });
  await it.command('sync');
  await it.annotate({ 'poddns/expose': null, 'poddns/exposed': 'NodePort' });
  expect((await it.command('sync')).stderr).toContain('the nearest is poddns/expose');
  expect(await it.names()).toEqual(['db-db-0']);
});

test('a forgotten --annotation-prefix does not delete the objects', async () => {
  const it = await scene('prefix', 'NodePort');
  await it.deploy({ 'dns.example.com/expose': 'NodePort' }, { replicas: 1 });
  await it.command('sync', '--annotation-prefix=dns.example.com/');
  expect((await it.command('sync')).stderr).toMatch(/keeping Service prefix\/db-db-0.*--annotation-prefix/);
  expect(await it.names()).toEqual(['db-db-0']);
  await it.command('sync', '--prune');
  expect(await it.names()).toEqual([]);
});

test('a pod with a bad annotation gets nothing new, and an endpoint whose Pod is gone loses its slice', async () => {
  const it = await scene('pods', 'NodePort');
  await it.deployService({ 'poddns/expose': 'NodePort' });
  await cluster.api.patch(it.path('services', 'db'), { spec: { selector: null } });
  const names = ['db-0', 'db-1', 'db-2'];
  const addresses = await Promise.all(names.map((name) => it.addPod(name)));
  await cluster.api.patch(it.path('pods', 'db-2'), { metadata: { annotations: { 'poddns/target': '1.2.3' } } });
  await cluster.api.post(it.path('endpointslices'), {
    metadata: { name: 'db', labels: { 'kubernetes.io/service-name': 'db' } },
    addressType: 'IPv4',
    ports: [{ name: 'main', port: 9092 }],
    endpoints: names.map((name, index) => ({ addresses: [addresses[index]], targetRef: { kind: 'Pod', name } })),
  });
  await it.run();
  await slicesHold(it, addresses.slice(0, 2));
  await it.removePod('db-1');
  await slicesHold(it, addresses.slice(0, 1));
  await hasNames(it, ['db-db-0']);
});

test.each(['NodePort', 'EndpointSlice', ''])(
  'with --allow-expose=%s, a name keeps its balancer only while that has the address',
  async (allow) => {
    const it = await scene(`dropped-${allow.length}`, 'LoadBalancer');
    await it.deploy({ 'poddns/expose': 'LoadBalancer' });
    await it.command('sync');
    await it.giveAddress('services', 'db-db-0', { ip: '198.51.100.20' });
    await it.giveAddress('services', 'db-db-1', { ip: '198.51.100.21' });
    await it.command('sync');
    await it.run(`--allow-expose=${allow}`, '--linger=10m');
    await it.giveAddress('services', 'db-db-1', { ip: '198.51.100.22' });
    await isParked(`db-1.${it.hostname}`);
    expect(await bind.query(`db-0.${it.hostname}`)).toEqual(['198.51.100.20']);
  },
);

test("a Gateway's address is checked in doubt, and no name waits for an API that has gone", async () => {
  await installGatewayApi(cluster, { Gateway: ['v1'], HTTPRoute: ['v1'] });
  const it = await scene('gateway', 'HTTPRoute');
  const name = `db-0.${it.hostname}`;
  const spec = { listeners: [{ name: 'web', protocol: 'HTTP', port: 80 }] };
  const gateway = { apiVersion: 'gateway.networking.k8s.io/v1', kind: 'Gateway', metadata: { name: 'edge' }, spec };
  await cluster.api.post(it.path('gateways'), gateway);
  const giveAddress = (value) =>
    cluster.api.patch(`${it.path('gateways', 'edge')}/status`, { status: { addresses: [{ value }] } });
  await giveAddress('198.51.100.30');
  await it.deploy({ 'poddns/expose': 'HTTPRoute', 'poddns/expose-gateway': 'edge' }, { replicas: 1 });
  await it.command('sync');
  await it.annotate({ 'poddns/expose-by': 'magic' });
  await it.command('sync');
  expect(await bind.query(name)).toEqual(['198.51.100.30']);

  const poddns = await it.run('--linger=10m');
  await giveAddress('198.51.100.31');
  await isParked(name);
  await it.annotate({ 'poddns/expose-by': null });
  await answers(name, ['198.51.100.31']);

  const definitions = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
  await poddns.stop();
  await cluster.api.delete(`${definitions}/httproutes.gateway.networking.k8s.io`);
  await eventually(() => expect(it.ours('httproutes')).rejects.toThrow());
  await (await it.run('--linger=10m')).logged('this cluster has no HTTPRoute API');
  await giveAddress('198.51.100.32');
  await isParked(name);
  await kubelet.movePod('gateway', 'db-0');
  await slicesHold(it, []);
});

test("a misspelled setting, or another pod's bad target, does not stop a slice from following its pod", async () => {
  const it = await scene('setting', 'LoadBalancer');
  await it.deployService({ 'poddns/expose': 'LoadBalancer' });
  const [first, second] = [await it.addPod('db-0'), await it.addPod('db-1')];
  const poddns = await it.run();
  await slicesHold(it, [first, second]);
  await it.annotate({ 'poddns/tll': '60' });
  await cluster.api.patch(it.path('pods', 'db-0'), { metadata: { annotations: { 'poddns/target': '1.2.3' } } });
  await poddns.logged('poddns/tll');
  await poddns.logged('"1.2.3"');

  await it.removePod('db-1');
  await slicesHold(it, [first, await it.addPod('db-1')]);
  await it.annotate({ 'poddns/expose-source-ranges': '10.0.0.0/8' });
  await rangesBecome(it, ['10.0.0.0/8']);
  await it.annotate({ 'poddns/expose': null });
  await hasNames(it, []);
});

test.each([
  ['left-typo', { 'poddns/pod-name': '{nonsense}' }, []],
  ['left-held', {}, ['--label-filter=a=b']],
])('%s: a slice loses an address that went to another pod while poddns was down', async (namespace, doubt, flags) => {
  const it = await scene(namespace, 'Ingress');
  const [first, second] = (await it.deploy({ 'poddns/expose': 'Ingress' })).map(({ status }) => status.podIP);
  await it.command('sync');
  await slicesHold(it, [first, second]);
  await it.annotate(doubt);
  await kubelet.movePod(namespace, 'db-0');
  await kubelet.movePod(namespace, 'db-1', first);
  await eventually(async () => {
    const { items } = await cluster.api.get(`${it.path('endpointslices')}?labelSelector=kubernetes.io/service-name=db`);
    expect(items[0].endpoints.find(({ hostname }) => hostname === 'db-1').addresses).toEqual([first]);
  });
  await it.command('sync', ...flags);
  expect(await it.names('endpointslices')).toEqual([]);
  expect(await it.names('ingresses')).toEqual(['db-pods']);
});

test('source ranges that are passed on as an annotation are narrowed too, and never widened', async () => {
  const it = await scene('annotated', 'LoadBalancer');
  const passing = (ranges) => ({
    'poddns/expose-annotations': `service.beta.kubernetes.io/load-balancer-source-ranges: ${ranges}`,
  });
  await it.deploy({ 'poddns/expose': 'LoadBalancer', ...passing('10.0.0.0/8') }, { replicas: 1 });
  await it.command('sync');
  await it.annotate({ 'poddns/pod-name': '{nonsense}', 'poddns/expose-source-ranges': '0.0.0.0/0' });
  await it.command('sync');
  await rangesBecome(it, undefined);
  await it.annotate({ 'poddns/expose-source-ranges': null, ...passing('10.1.0.0/16') });
  await it.command('sync');
  await rangesBecome(it, ['10.1.0.0/16']);
});
