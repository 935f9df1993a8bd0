import { join } from 'node:path';
import { runPoddns } from '../lab/poddns.ts';
import { tempDir } from '../lab/process.ts';
import { answers, bind, cluster, hasNames, ingressRoutes, scene } from '../support/expose-lab.ts';
import { eventually } from '../support/scene.ts';

// A Service routes only its own names, and a purge leaves nothing open without saying so.

test("a host is routed only while its DNS name is not somebody else's", async () => {
  const it = await scene('foreign', 'Ingress');
  const [first, second, third, fourth] = [0, 1, 2, 3].map((n) => `db-${n}.${it.hostname}`);
  await bind.nsupdate([
    `add ${first} 60 A 192.0.2.1`,
    `add ${second} 60 AAAA 2001:db8::1`,
    `add ${third} 60 CNAME shop.example.net.`,
    `add ${fourth} 60 TXT "only text"`,
  ]);
  await it.deploy(
    { 'poddns/expose': 'Ingress', 'poddns/hostname': `${it.hostname},bank.example.org` },
    { replicas: 4 },
  );
  const poddns = await it.run('--interval=300ms');
  await ingressRoutes(it, [fourth]);
  await poddns.logged(/nothing is routed for db-0.foreign.example.com.* somebody else's in DNS/);
  await poddns.logged(/nothing is routed for db-0.bank.example.org/);

  // The Ingress has no address yet, so only the zone's listing can show this.
  await bind.nsupdate(`delete ${first}`);
  await ingressRoutes(it, [first, fourth]);
  await it.giveAddress('ingresses', 'db-pods', { ip: '198.51.100.40' });
  await answers(first, ['198.51.100.40']);
  await bind.nsupdate(`add ${first} 60 AAAA 2001:db8::2`);
  await ingressRoutes(it, [fourth]);
});

test('--namespace-domains decides hosts too, even those of a Service with a bad value', async () => {
  const it = await scene('team', 'Ingress');
  const [own, other] = [`db-0.${it.hostname}`, 'db-0.shop.example.com'];
  const annotations = { 'poddns/hostname': `${it.hostname},shop.example.com`, 'poddns/expose-tls-secret': 'tls' };
  await it.deploy({ 'poddns/expose': 'Ingress', ...annotations }, { replicas: 1 });
  const rule = '--namespace-domains=*={namespace}.example.com';
  expect((await it.command('sync', rule)).stderr).toMatch(/nothing is routed for db-0.shop.*--namespace-domains/);
  await ingressRoutes(it, [own]);

  await it.command('sync');
  await ingressRoutes(it, [own, other]);
  await it.annotate({ 'poddns/pod-name': '{nonsense}' });
  expect(await it.command('sync', rule)).toMatchObject({ code: 0 });
  await ingressRoutes(it, [own]);
  expect((await it.get('ingresses', 'db-pods')).spec.tls).toEqual([{ hosts: [own], secretName: 'tls' }]);
});

test('an Ingress whose annotation is refused is not created without it', async () => {
  const it = await scene('guarded', 'Ingress');
  const key = 'nginx.ingress.kubernetes.io/auth-url';
  const passed = `${key}: https://login.example.com\ncert-manager.io/issuer: own`;
  await it.deploy({ 'poddns/expose': 'Ingress', 'poddns/expose-annotations': passed }, { replicas: 1 });
  expect((await it.command('sync')).stderr).toMatch(/auth-url.*--expose-annotation-prefixes/);
  expect([await it.names('ingresses'), await it.names()]).toEqual([[], []]);

  await it.command('sync', `--expose-annotation-prefixes=default,${key}`);
  expect((await it.get('ingresses', 'db-pods')).metadata.annotations).toMatchObject({
    [key]: 'https://login.example.com',
    'cert-manager.io/issuer': 'own',
  });
});

test('purge removes the objects with no --allow-expose, or says what remains', async () => {
  const it = await scene('leaving', 'LoadBalancer,NodePort,Ingress');
  await it.deploy({ 'poddns/expose': 'LoadBalancer' }, { replicas: 1 });
  await it.deploy(
    { 'poddns/expose': 'Ingress', 'poddns/hostname': `web.${it.hostname}` },
    { name: 'web', replicas: 1 },
  );
  await it.deploy(
    { 'poddns/expose': 'NodePort', 'poddns/hostname': 'stays.example.com' },
    { name: 'stays', replicas: 1 },
  );
  await it.command('sync');
  const all = ['db-db-0', 'stays-stays-0', 'web-web-0'];
  await hasNames(it, all);
  const purge = (options, ...flags) =>
    runPoddns(['purge', '--yes', ...bind.flags, '--txt-owner-id=leaving', ...flags], { env: bind.env, ...options });
  const oneDomain = ['--domain-filter=leaving.example.com'];

  // The default kubeconfig of a test names a port of this machine that nothing listens on.
  const { uid } = (await cluster.api.get('/api/v1/namespaces/kube-system')).metadata;
  const unreachable = await purge({}, ...oneDomain, `--cluster-id=${uid}`);
  expect(unreachable).toMatchObject({ code: 0, stderr: expect.stringMatching(/may be left.*kubectl get services/) });
  expect(
    await purge({ env: { ...bind.env, KUBECONFIG: join(tempDir(), 'none') } }, ...oneDomain, `--cluster-id=${uid}`),
  ).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('no cluster was read'),
  });
  expect(await it.names()).toEqual(all);

  const { code, stdout } = await purge(it.options, ...oneDomain);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/! Service leaving\/stays-stays-0.*stays.example.com/)]);
  await hasNames(it, ['stays-stays-0']);
  expect([await it.names('ingresses'), await it.names('endpointslices')]).toEqual([[], []]);

  expect(await purge(it.options)).toMatchObject({ code: 0, stderr: '' });
  await eventually(async () => expect(await it.names()).toEqual([]));
});

test('a purge that leaves address records leaves the balancers that they lead to', async () => {
  const it = await scene('partly', 'LoadBalancer');
  await it.deploy({ 'poddns/expose': 'LoadBalancer' }, { replicas: 1 });
  await it.command('sync');
  const leavesIt = async (reason, ...flags) => {
    const { stdout } = await it.command('purge', '--yes', ...flags);
    expect(await it.names()).toEqual(['db-db-0']);
    expect(stdout).toMatch(new RegExp(`! Service partly/db-db-0 .*${reason}`));
  };
  await leavesIt('no address record is purged', '--managed-record-types=SRV,TXT');
  await it.giveAddress('services', 'db-db-0', { ip: '198.51.100.60' });
  await it.command('sync');
  await leavesIt('no A record is purged', '--exclude-record-types=A');
  await leavesIt('no zone was read for partly.example.com', '--zone-id-filter=example.net');
  expect(await bind.query(`db-0.${it.hostname}`)).toEqual(['198.51.100.60']);

  await it.command('purge', '--yes', '--exclude-record-types=AAAA');
  await hasNames(it, []);
});

test.each([
  ['lost-typo', { 'poddns/pod-name': '{nonsense}' }],
  ['lost-held', { 'poddns/controller': 'another' }],
])('%s: a Service in doubt stops routing a host that another namespace has published', async (namespace, doubt) => {
  const [it, next] = [await scene(namespace, 'Ingress'), await scene(`${namespace}-next`, 'Ingress')];
  const host = `db-0.${it.hostname}`;
  await it.deploy({ 'poddns/expose': 'Ingress' }, { replicas: 1 });
  await it.run(`--namespace=${namespace}-next`);
  await ingressRoutes(it, [host]);
  await it.annotate({ ...doubt, 'poddns/hostname': `moved.${it.hostname}` });
  const [pod] = await next.deploy({ 'poddns/hostname': it.hostname }, { replicas: 1 });
  await answers(host, [pod.status.podIP]);
  await ingressRoutes(it, ['no-pods.invalid']);
});
