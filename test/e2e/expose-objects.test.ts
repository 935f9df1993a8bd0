import { exposePermissions } from '../../src/expose/kinds.ts';
import { groupOf } from '../../src/kube/api.ts';
import { installGatewayApi } from '../lab/gateway-api.ts';
import { freePort } from '../lab/process.ts';
import { answers, bind, cluster, hasNames, isParked, kubelet, scene, stalled } from '../support/expose-lab.ts';
import { eventually } from '../support/scene.ts';

// The objects that poddns keeps, on a real API server.

test('a balancer is named once it has an address, outlasts restarts, and goes on scaling down', async () => {
  const it = await scene('mongo', 'LoadBalancer');
  await cluster.kubectl(['apply', '--namespace=mongo', '--filename=docs/examples/expose-load-balancer.yaml']);
  await it.settle('mongo', 2);
  expect((await it.command('diff')).stdout).toMatch(/\+ Service mongo\/mongo-mongo-0/);
  expect(await it.command('sync', '--dry-run')).toMatchObject({ code: 0 });
  expect(await it.names()).toEqual([]);
  expect(await it.command('sync')).toMatchObject({ code: 0 });
  const [first, second] = await it.ours('services');
  expect(first).toMatchObject({
    metadata: {
      annotations: {
        'service.beta.kubernetes.io/aws-load-balancer-name': 'prod-mongo-0',
        'external-dns.alpha.kubernetes.io/controller': 'poddns-expose',
        'external-dns.kubernetes.io/controller': 'poddns-expose',
      },
      ownerReferences: [{ kind: 'Service', uid: (await it.get('services', 'mongo')).metadata.uid }],
      managedFields: [{ manager: 'poddns', operation: 'Apply' }],
    },
    spec: {
      type: 'LoadBalancer',
      loadBalancerClass: 'service.k8s.aws/nlb',
      externalTrafficPolicy: 'Local',
      loadBalancerSourceRanges: ['198.51.100.0/24'],
    },
  });
  expect((await bind.dump()).join()).not.toContain('mongo');

  const poddns = await it.run('--fqdn-template={{.Name}}.all.example.com');
  await it.giveAddress('services', 'mongo-mongo-0', { ip: '198.51.100.80' });
  await it.giveAddress('services', 'mongo-mongo-1', { hostname: 'lb.example.net' });
  await answers('mongo-0.mongo.example.com', ['198.51.100.80']);
  await answers('mongo-1.mongo.example.com', ['lb.example.net.'], 'CNAME');
  await answers(
    '_mongodb._tcp.mongo.example.com',
    [0, 1].map((n) => `0 50 27017 mongo-${n}.mongo.example.com.`),
    'SRV',
  );
  expect((await bind.dump()).join()).not.toContain('all.example.com');
  expect((await it.command('explain', 'mongo/mongo')).stdout).toContain('Service mongo/mongo-mongo-0 at 198.51.100.80');

  stalled.add('mongo');
  await cluster.api.delete('/api/v1/namespaces/mongo/pods/mongo-1');
  await answers('mongo-1.mongo.example.com', [], 'CNAME');
  const versions = await it.versions();
  await poddns.stop('SIGKILL');
  expect(await it.command('diff')).toMatchObject({ code: 0 });
  await it.run();
  // What is asked for while a pod is away holds by the time that it is back.
  expect(await it.versions()).toEqual(versions);
  await it.annotate({ 'poddns/expose-source-ranges': '192.0.2.7', 'poddns/expose-annotations': null }, 'mongo');
  await eventually(async () => {
    const { metadata, spec } = await it.get('services', 'mongo-mongo-1');
    expect([metadata.uid, spec.loadBalancerSourceRanges]).toEqual([second.metadata.uid, ['192.0.2.7/32']]);
    expect(Object.keys(metadata.annotations).join()).not.toContain('aws');
  });

  await cluster.api.patch(it.path('statefulsets', 'mongo'), { spec: { replicas: 1 } });
  await hasNames(it, ['mongo-mongo-0']);
  await cluster.api.patch(it.path('services', 'mongo-mongo-0'), { spec: { loadBalancerSourceRanges: ['0.0.0.0/0'] } });
  await eventually(async () =>
    expect((await it.get('services', 'mongo-mongo-0')).spec.loadBalancerSourceRanges).toEqual(['192.0.2.7/32']),
  );
  await it.annotate({ 'poddns/hostname': null }, 'mongo');
  await hasNames(it, []);
});

test("NodePort: a Deployment's pods with long names get their node's address and a port each", async () => {
  const it = await scene('ports', 'NodePort');
  const name = `web${'x'.repeat(50)}`;
  const pods = await it.deploy({ 'poddns/expose': 'nodeport' }, { name, kind: 'Deployment', ports: { http: 80 } });
  expect(await it.command('sync')).toMatchObject({ code: 0, stderr: '' });
  const [services, slices] = [await it.ours('services'), await it.ours('endpointslices')];
  const targets = await bind.query(`_http._tcp.${it.hostname}`, 'SRV');
  for (const { metadata, spec, status } of pods) {
    const slice = slices.find(({ endpoints }) => endpoints[0].addresses[0] === status.podIP);
    const service = services.find((it) => it.metadata.name === slice.metadata.labels['kubernetes.io/service-name']);
    expect(targets).toContain(`0 50 ${service.spec.ports[0].nodePort} ${metadata.name}.${it.hostname}.`);
    expect(await bind.query(`${metadata.name}.${it.hostname}`)).toEqual([
      kubelet.nodes.find((it) => it.name === spec.nodeName).externalIP,
    ]);
  }
  expect(await it.command('diff')).toMatchObject({ code: 0, stderr: '' });
  expect((await it.records()).stdout).toContain(targets[0]);
});

test('a published Service moves from kind to kind, and its pod addresses go at once', async () => {
  const it = await scene('kinds', 'LoadBalancer,NodePort,Ingress');
  const [pod] = await it.deploy({}, { replicas: 1 });
  const name = `db-0.${it.hostname}`;
  await it.command('sync');
  await answers(name, [pod.status.podIP]);
  await it.annotate({ 'poddns/expose': 'LoadBalancer' });
  const rehearsal = await it.run('--dry-run');
  await rehearsal.logged(/would create Service kinds\/db-db-0/);
  await rehearsal.stop();
  expect(await it.names()).toEqual([]);

  await it.run('--linger=10m', '--leader-elect');
  await isParked(name);
  await hasNames(it, ['db-db-0']);
  await it.giveAddress('services', 'db-db-0', { ip: '198.51.100.81' });
  await answers(name, ['198.51.100.81']);

  await it.annotate({ 'poddns/expose': 'Ingress' });
  await hasNames(it, ['db-pods'], 'ingresses');
  await it.giveAddress('ingresses', 'db-pods', { ip: '198.51.100.82' });
  await answers(name, ['198.51.100.82']);
  expect((await it.get('services', 'db-db-0')).spec.type).toBe('ClusterIP');
  // A slice that Kubernetes made for the balancer's selector would keep the pod's old address.
  const moved = await kubelet.movePod('kinds', 'db-0');
  await eventually(async () => {
    const { items } = await cluster.api.get(
      `${it.path('endpointslices')}?labelSelector=kubernetes.io/service-name=db-db-0`,
    );
    expect(items.flatMap(({ endpoints }) => endpoints ?? []).flatMap(({ addresses }) => addresses)).toEqual([moved]);
  });

  // The name that no longer parses may be the one in use.
  await it.annotate({ 'poddns/hostname': `kinds..example.com,more.${it.hostname}` });
  await eventually(async () => {
    const { rules } = (await it.get('ingresses', 'db-pods')).spec;
    expect(rules.map(({ host }) => host)).toEqual([name, `db-0.more.${it.hostname}`]);
  });

  await it.annotate({ 'poddns/hostname': it.hostname, 'poddns/expose': 'NodePort' });
  await answers(name, [kubelet.nodes.find((node) => node.name === pod.spec.nodeName).externalIP]);
  await hasNames(it, [], 'ingresses');
  await it.annotate({ 'poddns/expose': null });
  await answers(name, [moved]);
  await hasNames(it, []);
});

test('deletion needs evidence, and another installation has none', async () => {
  const it = await scene('evidence', 'NodePort,Ingress');
  await it.deploy({ 'poddns/expose': 'NodePort' });
  await it.command('sync');
  const versions = await it.versions();
  expect(versions).toHaveLength(2);
  const leavesThem = async (notice, ...args) => {
    expect((await it.command(...args)).stderr).toMatch(notice);
    expect(await it.versions()).toEqual(versions);
  };
  await leavesThem(/keeping Service evidence\/db-db-0.* a filter leaves it out/, 'sync', '--label-filter=a=b');
  await leavesThem('not allowed', 'sync', '--allow-expose=Ingress', '--prune');
  await leavesThem(/^$/, 'sync', '--expose-max-pods=1');
  await leavesThem('is not ours', 'sync', '--txt-owner-id=Other/One');
  await leavesThem(/^$/, 'purge', '--yes', '--txt-owner-id=Other/One');
  await leavesThem(/^$/, 'purge', '--yes', '--cluster-id=dead');
  await it.annotate({ 'poddns/expose-traffic-policy': 'nearby' });
  await leavesThem('"nearby"', 'sync');
  await it.annotate({ 'poddns/hostname': null, 'poddns/expose-traffic-policy': null });
  await leavesThem('--prune', 'sync');
  await it.command('sync', '--prune');
  expect(await it.names()).toEqual([]);
});

test('an object of the same name is left alone, even where no watch has shown it', async () => {
  const it = await scene('taken', 'Ingress');
  const pods = await it.deploy({ 'poddns/expose': 'Ingress' }, { kind: 'Deployment', replicas: 3 });
  const [first, second, third] = pods.map(({ metadata }) => `db-${metadata.name}`);
  const theirs = [
    ['services', { metadata: { name: first }, spec: { ports: [{ port: 22 }] } }],
    // Other people's slices are not listed, so only the write can find this one.
    ['endpointslices', { metadata: { name: `${second}-ipv4` }, addressType: 'IPv4', endpoints: [] }],
  ];
  const created = await Promise.all(theirs.map(([resource, object]) => cluster.api.post(it.path(resource), object)));
  expect((await it.command('diff')).stdout).toMatch(new RegExp(`! Service taken/${first} .*not ours`));
  const { code, stderr } = await it.command('sync');
  expect([code, stderr]).toEqual([
    2,
    expect.stringMatching(`EndpointSlice taken/${second}-ipv4.*: an object of that name`),
  ]);
  for (const [index, [resource]] of theirs.entries())
    expect(await it.get(resource, created[index].metadata.name)).toEqual(created[index]);
  const backends = async () =>
    (await it.get('ingresses', 'db-pods')).spec.rules.map(({ http }) => http.paths[0].backend.service.name);
  expect(await backends()).toEqual([second, third]);
  expect(await it.names('endpointslices')).toEqual([`${third}-ipv4`]);

  await it.run();
  await cluster.api.delete(it.path('services', first));
  await eventually(async () => expect(await backends()).toEqual([first, second, third]));
  await cluster.api.delete(it.path('services', 'db'));
  await hasNames(it, []);
});

test('the cap keeps whoever is in, and a refused object costs only its pod', async () => {
  const it = await scene('cap', 'NodePort');
  await it.deploy({ 'poddns/expose': 'NodePort' }, { replicas: 2 });
  await cluster.api.patch(it.path('statefulsets', 'db'), { spec: { ordinals: { start: 5 } } });
  await eventually(async () =>
    expect((await it.settle('db', 2)).map(({ metadata }) => metadata.name)).toEqual(['db-5', 'db-6']),
  );
  const quota = '/api/v1/namespaces/cap/resourcequotas';
  await cluster.api.post(quota, { metadata: { name: 'ports' }, spec: { hard: { 'services.nodeports': '1' } } });
  await cluster.api.patch(`${quota}/ports/status`, {
    status: { hard: { 'services.nodeports': '1' }, used: { 'services.nodeports': '0' } },
  });
  const poddns = await it.run('--expose-max-pods=3');
  await poddns.logged('exceeded quota');
  await eventually(async () => expect(await bind.query(`_main._tcp.${it.hostname}`, 'SRV')).toHaveLength(1));
  await cluster.api.delete(`${quota}/ports`);
  await hasNames(it, ['db-db-5', 'db-db-6']);

  await cluster.api.patch(it.path('statefulsets', 'db'), { spec: { ordinals: { start: 2 }, replicas: 5 } });
  await it.settle('db', 5);
  await poddns.logged('raise --expose-max-pods');
  await eventually(async () =>
    expect(await it.names()).toEqual([expect.stringMatching(/[234]$/), 'db-db-5', 'db-db-6']),
  );
});

test('only the namespace that holds a name is routed for it, and the next one takes over', async () => {
  const [holder, late] = [await scene('holder', 'Ingress'), await scene('late', 'Ingress')];
  await holder.deploy({}, { replicas: 1 });
  await holder.command('sync');
  await late.deploy(
    {
      'poddns/expose': 'Ingress',
      'poddns/hostname': `${holder.hostname},${late.hostname}`,
      'poddns/pod-name': 'n{ordinal}.{hostname}',
    },
    { replicas: 1 },
  );
  const poddns = await holder.run('--namespace=late');
  const routes = (hosts) =>
    eventually(async () =>
      expect((await late.get('ingresses', 'db-pods')).spec.rules.map(({ host }) => host)).toEqual(hosts),
    );
  await poddns.logged('nothing is routed for n0.holder.example.com');
  await routes(['n0.late.example.com']);
  await late.giveAddress('ingresses', 'db-pods', { ip: '198.51.100.90' });
  await cluster.api.delete(holder.path('services', 'db'));
  await routes(['n0.holder.example.com', 'n0.late.example.com']);
  await answers('n0.holder.example.com', ['198.51.100.90']);

  expect((await late.command('diff', '--txt-owner-id=holder', '--domain-filter=late.example.com')).code).toBe(0);

  // With no pods the Ingress stays, since a new one could have another address.
  await late.scale(0);
  await routes(['no-pods.invalid']);
});

test('a missing API or permission is a notice, and is picked up once it is there', async () => {
  const it = await scene('lacking', 'TLSRoute,NodePort');
  await it.deploy({ 'poddns/expose': 'TLSRoute', 'poddns/expose-gateway': 'edge' }, { replicas: 1 });
  await it.deploy({ 'poddns/hostname': `plain.${it.hostname}` }, { name: 'plain', replicas: 1 });
  await cluster.kubectl(['create', 'serviceaccount', 'poddns', '--namespace=lacking']);
  const grant = (permissions) => {
    const metadata = { name: 'poddns', namespace: 'lacking' };
    const rules = [
      {
        apiGroups: ['', 'discovery.k8s.io'],
        resources: ['services', 'endpointslices', 'pods'],
        verbs: ['list', 'watch'],
      },
      ...permissions.map(({ verb, collection }) => ({
        apiGroups: [groupOf(collection)],
        resources: [collection.resource],
        verbs: [verb],
      })),
    ];
    const apiVersion = 'rbac.authorization.k8s.io/v1';
    return cluster.apply([
      { apiVersion, kind: 'Role', metadata, rules },
      {
        apiVersion,
        kind: 'RoleBinding',
        metadata,
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'poddns' },
        subjects: [{ kind: 'ServiceAccount', ...metadata }],
      },
    ]);
  };
  expect(await it.command('diff')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('plain-0.plain'),
    stderr: expect.stringContaining('this cluster has no TLSRoute API'),
  });

  await grant([]);
  it.options.kubeconfig = await cluster.kubeconfigFor('lacking', 'poddns');
  expect(await it.command('purge', '--yes', '--cluster-id=lab')).toMatchObject({
    stderr: expect.stringContaining('some objects may be left'),
  });
  const poddns = await it.run('--cluster-id=lab');
  await poddns.logged('not allowed to list tlsroutes');
  await eventually(async () => expect(await bind.query(`plain.${it.hostname}`)).toHaveLength(1));

  await grant(exposePermissions(['TLSRoute']));
  await installGatewayApi(cluster, { Gateway: ['v1'], TLSRoute: ['v1alpha2'] });
  await poddns.logged('the Gateway lacking/edge does not exist');
  await hasNames(it, ['db-db-0'], 'tlsroutes');
  const listeners = [
    { name: 'other', protocol: 'TLS', port: 1, hostname: '*.example.net', tls: { mode: 'Passthrough' } },
    { name: 'kafka', protocol: 'TLS', port: 9443, hostname: '*.example.com', tls: { mode: 'Passthrough' } },
  ];
  await cluster.api.post(it.path('gateways'), {
    apiVersion: 'gateway.networking.k8s.io/v1',
    kind: 'Gateway',
    metadata: { name: 'edge' },
    spec: { listeners },
  });
  await cluster.api.patch(`${it.path('gateways', 'edge')}/status`, {
    status: { addresses: [{ value: '198.51.100.70' }] },
  });
  await answers(`_main._tcp.${it.hostname}`, [`0 50 9443 db-0.${it.hostname}.`], 'SRV');
  await answers(`db-0.${it.hostname}`, ['198.51.100.70']);
});

test('resolve-in-cluster follows a name, with no hostname annotation and no host-local address', async () => {
  const it = await scene('resolved', 'EndpointSlice');
  const lookUps = [`--resolver=${bind.host}:${bind.port}`, '--resolve-domains=managed.example.net'];
  await cluster.kubectl(['apply', '--namespace=resolved', '--filename=docs/examples/resolve-in-cluster.yaml']);
  expect((await it.command('sync', lookUps[0])).stderr).toContain('--resolve-domains');
  expect(await it.names('endpointslices')).toEqual([]);
  const holds = (expected) =>
    eventually(async () => {
      const lines = (await it.ours('endpointslices')).flatMap(({ metadata, endpoints, ports }) =>
        endpoints.map(
          ({ addresses }) => `${metadata.labels['kubernetes.io/service-name']} ${addresses} ${ports[0].port}`,
        ),
      );
      expect(lines).toEqual(expected.map((line) => `orders ${line}`));
    });
  const poddns = await it.run(...lookUps);
  await holds(['192.0.2.50 25060', '2001:db8::50 25060']);
  const name = 'orders.managed.example.net';
  await bind.nsupdate([`delete ${name}`, `add ${name} 1 A 192.0.2.51`], 'example.net');
  await cluster.api.patch(it.path('endpointslices', 'orders'), { ports: [{ name: 'postgres', port: 25061 }] });
  await holds(['192.0.2.51 25061']);

  await poddns.stop();
  const silent = `--resolver=127.0.0.1:${await freePort()}`;
  expect((await it.command('sync', silent, lookUps[1])).stderr).toContain('its last good answer is kept');
  await holds(['192.0.2.51 25061']);
  await bind.nsupdate(`delete ${name}`, 'example.net');
  await it.command('sync', ...lookUps);
  await holds([]);

  // A Service that a filter leaves out gains no address, and keeps only those that the name still has.
  await bind.nsupdate([`add ${name} 1 A 192.0.2.51`, `add ${name} 1 A 192.0.2.52`], 'example.net');
  await it.command('sync', ...lookUps);
  await bind.nsupdate([`delete ${name} A 192.0.2.51`, `add ${name} 1 A 192.0.2.53`], 'example.net');
  await it.command('sync', ...lookUps, '--label-filter=a=b');
  await holds(['192.0.2.52 25061']);
  await it.annotate({ 'poddns/resolve-in-cluster': null }, 'orders');
  await it.command('sync', ...lookUps);
  await holds([]);
});
