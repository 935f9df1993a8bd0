import { waitFor } from '../lab/process.ts';
import { startCluster } from '../lab/cluster.ts';
import { startKubelet } from '../lab/kubelet.ts';
import { workload } from '../lab/workloads.ts';

let cluster, kubelet;
beforeAll(async () => {
  cluster = await startCluster();
  kubelet = await startKubelet(cluster, { dualStack: true });
});
afterAll(async () => {
  await kubelet?.stop();
  await cluster?.stop();
});

const podPath = (name) => `/api/v1/namespaces/default/pods/${name}`;

async function endpointWith(service, address, ready) {
  const path = `/apis/discovery.k8s.io/v1/endpointslices?labelSelector=kubernetes.io/service-name=${service}`;
  return waitFor(`${address} in a slice`, async () =>
    (await cluster.api.get(path)).items
      .flatMap((slice) => slice.endpoints ?? [])
      .find((it) => it.addresses[0] === address && it.conditions.ready === ready),
  );
}

test.each(['StatefulSet', 'Deployment', 'DaemonSet'])('the pods of a %s run and reach a slice', async (kind) => {
  const name = kind.toLowerCase();
  await cluster.apply(workload({ name, kind }));
  for (const pod of await kubelet.waitForPods('default', `app=${name}`, 3)) {
    expect(pod.status.podIPs).toHaveLength(2);
    expect(await endpointWith(name, pod.status.podIP, true)).toMatchObject({ nodeName: pod.spec.nodeName });
  }
});

test('pods move, lose readiness, restart and go with their owner', async () => {
  await cluster.apply(workload({ name: 'db', replicas: 1 }));
  await kubelet.waitForPods('default', 'app=db', 1);
  const moved = await kubelet.movePod('default', 'db-0');
  expect(await endpointWith('db', moved, true)).toMatchObject({ hostname: 'db-0' });
  await kubelet.setReady('default', 'db-0', false);
  await endpointWith('db', moved, false);
  expect((await kubelet.restartPod('default', 'db-0')).status.podIP).not.toBe(moved);
  await cluster.kubectl(['delete', 'statefulset', 'db']);
  await kubelet.waitForPods('default', 'app=db', 0);
});

test('a readiness gate holds a pod back', async () => {
  const podSpec = { readinessGates: [{ conditionType: 'example.com/gate' }] };
  await cluster.apply(workload({ name: 'gated', replicas: 1, podSpec }));
  const address = await waitFor('an address', async () => (await cluster.api.get(podPath('gated-0'))).status.podIP);
  await endpointWith('gated', address, false);
  const status = { conditions: [{ type: 'example.com/gate', status: 'True' }] };
  await cluster.api.patch(`${podPath('gated-0')}/status`, { status }, 'strategic');
  expect(await endpointWith('gated', address, true)).toMatchObject({ hostname: 'gated-0' });
});

test("a ServiceAccount's kubeconfig is bound by RBAC", async () => {
  const kubeconfig = await cluster.kubeconfigFor('default', 'default');
  await expect(cluster.kubectl([`--kubeconfig=${kubeconfig}`, 'get', 'pods'])).rejects.toThrow(
    'User "system:serviceaccount:default:default" cannot list',
  );
});

test('the cluster carries on after a restart of the API server', async () => {
  await cluster.stopApiServer();
  await expect(cluster.api.get('/readyz')).rejects.toThrow();
  await cluster.startApiServer();
  await cluster.apply(workload({ name: 'later', replicas: 2 }));
  expect(await kubelet.waitForPods('default', 'app=later', 2)).toHaveLength(2);
});
