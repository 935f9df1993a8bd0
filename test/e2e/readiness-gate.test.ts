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
