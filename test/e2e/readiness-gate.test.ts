import { startRoute53 } from '../fakes/route53.ts';
import { renderChart } from '../lab/chart.ts';
import { startPoddns, type PoddnsOptions } from '../lab/poddns.ts';
import { waitFor } from '../lab/process.ts';
import { workload } from '../lab/workloads.ts';
import { expectAnswer, useSite } from '../support/site.ts';

const site = useSite();

function deploy(name: string, annotations: Record<string, string> = {}) {
  return site.cluster.apply(
    workload({
      name,
      namespace: site.namespace,
      replicas: 1,
      annotations: { 'poddns/hostname': `${name}.example.com`, ...annotations },
      podSpec: { readinessGates: [{ conditionType: 'poddns/published' }] },
    }),
  );
}

const start = async (flags: string[], options: PoddnsOptions) =>
  site.track(
    await startPoddns([...flags, '--txt-owner-id=gates', '-n', site.namespace], {
      kubeconfig: site.cluster.kubeconfig,
      ...options,
    }),
  );
const podNamed = (name: string) => site.cluster.api.get(`/api/v1/namespaces/${site.namespace}/pods/${name}`);
const hasPassed = async (name: string) =>
  (await podNamed(name)).status.conditions.some(({ type }) => type === 'poddns/published');
const onceReady = async (app: string) => (await site.kubelet.waitForPods(site.namespace, `app=${app}`, 1))[0];

test('a pod waits until BIND answers with its own address, unless it has no name of its own', async () => {
  const { bind, kubelet, namespace } = site;
  await start(bind.flags, { env: bind.env });
  await deploy('db');
  const first = await onceReady('db');
  expect(await bind.query('db-0.db.example.com')).toEqual([first.status.podIP]);
  await expectAnswer(bind, 'db.example.com', [first.status.podIP]);

  await bind.stop();
  const second = await kubelet.restartPod(namespace, 'db-0');
  // This pod comes later and passes, so the other has been looked at.
  await deploy('web', { 'poddns/publish': 'service' });
  await onceReady('web');
  expect(await hasPassed('db-0')).toBe(false);

  await bind.restart();
  await onceReady('db');
  expect(await bind.query('db-0.db.example.com')).toEqual([second.status.podIP]);
});

test("a pod waits while its name is someone else's", async () => {
  const { bind } = site;
  await bind.nsupdate('add db-0.db.example.com 60 A 192.0.2.1');
  const poddns = await start([...bind.flags, '--interval=1s'], { env: bind.env });
  await deploy('db');
  await poddns.logged('db-0.db.example.com A is skipped');
  await deploy('other');
  await onceReady('other');
  expect(await hasPassed('db-0')).toBe(false);
  await bind.nsupdate('delete db-0.db.example.com A');
  const { status } = await onceReady('db');
  expect(await bind.query('db-0.db.example.com')).toEqual([status.podIP]);
});

test('on Route 53, a pod waits until its change is INSYNC', async () => {
  let now = 0;
  const aws = site.track(await startRoute53({ throttle: false, insyncAfterMs: 30_000, now: () => now }));
  await start(['--provider=route53'], { env: aws.env });
  await deploy('db');
  for (let round = 0; round < 2; round++) {
    const { status } =
      round === 0 ? await waitFor('an address', addressed) : await site.kubelet.restartPod(site.namespace, 'db-0');
    await waitFor('the record', () => aws.zone.values('db-0.db.example.com', 'A').includes(status.podIP));
    const asked = aws.count('GetChange');
    await waitFor('two more questions', () => aws.count('GetChange') >= asked + 2);
    expect(await hasPassed('db-0')).toBe(false);
    now += 30_000;
    await onceReady('db');
  }

  async function addressed() {
    const pod = await podNamed('db-0');
    return pod.status.podIP && pod;
  }
});

test("without the chart's opt-in permission, pods wait and a notice names it", async () => {
  const { bind, cluster, namespace } = site;
  async function grant(readinessGates: boolean) {
    const values = {
      txtOwnerId: 'gates',
      provider: { name: 'route53' },
      image: { repository: 'poddns' },
      rbac: { readinessGates },
    };
    const objects = await renderChart(values, { namespace });
    await cluster.apply(objects.filter(({ kind }) => /Role|ServiceAccount/.test(kind)));
  }
  await grant(false);
  const poddns = await start(bind.flags, {
    env: bind.env,
    kubeconfig: await cluster.kubeconfigFor(namespace, 'poddns'),
  });
  await deploy('db');
  await poddns.logged(/wait at the readiness gate poddns\/published.*pods\/status/);
  expect(await hasPassed('db-0')).toBe(false);
  await expectAnswer(bind, 'db-0.db.example.com', [(await podNamed('db-0')).status.podIP]);
  await grant(true);
  await onceReady('db');
});

test('a pod does not wait for names that this installation cannot write now', async () => {
  const { bind, cluster, namespace } = site;
  await start([...bind.flags, '--exclude-domains=other.example.com'], { env: bind.env });
  const sibling = (name, hostname, spec) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name, namespace, annotations: { 'poddns/hostname': hostname } },
    spec: { selector: { app: 'db' }, ports: [{ port: 5432 }], ...spec },
  });
  await cluster.apply([
    sibling('filtered', 'db.other.example.com', { clusterIP: 'None' }),
    sibling('zoneless', 'db.example.org', { clusterIP: 'None' }),
    sibling('balanced', 'lb.example.com', { type: 'LoadBalancer' }),
  ]);
  await deploy('db');
  const pod = await onceReady('db');
  expect(await bind.query('db-0.db.example.com')).toEqual([pod.status.podIP]);
});

test('a pod is annotated once its name is live, only on change, and is cleaned up', async () => {
  const { bind, cluster, kubelet, namespace } = site;
  const statusOf = async () =>
    Object.fromEntries(
      Object.entries((await podNamed('db-0')).metadata.annotations ?? {}).filter(([key]) =>
        key.startsWith('status.poddns/'),
      ),
    );
  const annotate = (annotations) =>
    cluster.api.patch(`/api/v1/namespaces/${namespace}/services/db`, { metadata: { annotations } });
  await bind.nsupdate('add db-0.db.example.com 60 A 192.0.2.1');
  const flags = [...bind.flags, '--allow-annotate-pods', '--interval=1s'];
  const poddns = await start(flags, { env: bind.env });
  await cluster.apply(
    workload({
      name: 'db',
      namespace,
      replicas: 1,
      annotations: { 'poddns/hostname': 'db.example.com', 'poddns/annotate-pods': 'true' },
    }),
  );
  await poddns.logged('db-0.db.example.com A is skipped');
  expect(await statusOf()).toEqual({});

  await bind.nsupdate('delete db-0.db.example.com A');
  await waitFor('the annotations', async () => (await statusOf())['status.poddns/name']);
  const pod = await onceReady('db');
  const [port] = (await cluster.api.get(`/api/v1/namespaces/${namespace}/services/db`)).spec.ports;
  expect(await statusOf()).toEqual({
    'status.poddns/name': 'db-0.db.example.com',
    'status.poddns/address': pod.status.podIP,
    [`status.poddns/port-${port.name}`]: String(port.port),
    'status.poddns/source': 'gates/db',
  });

  await poddns.stop();
  await start(flags, { env: bind.env });
  await annotate({ 'poddns/txt': 'restarted' });
  await waitFor('the TXT record', async () => (await bind.query('db.example.com', 'TXT')).length > 0);
  expect((await podNamed('db-0')).metadata.resourceVersion).toBe(pod.metadata.resourceVersion);

  const moved = await kubelet.movePod(namespace, 'db-0');
  await waitFor('the new address', async () => (await statusOf())['status.poddns/address'] === moved);
  await cluster.api.delete(`/api/v1/namespaces/${namespace}/services/db`);
  await waitFor('the clean-up', async () => Object.keys(await statusOf()).length === 0);
});
