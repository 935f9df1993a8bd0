import { startBind } from '../lab/bind.ts';
import { startCluster } from '../lab/cluster.ts';
import { startKubelet } from '../lab/kubelet.ts';
import { runPoddns, startPoddns } from '../lab/poddns.ts';
import { namespaceObject, workload } from '../lab/workloads.ts';
import { eventually } from './scene.ts';

// Importing this gives a test file a control plane and a name server. The tests play the cloud, by writing status.

const managed =
  'orders.managed 1 A 192.0.2.50\norders.managed 1 A 127.0.0.1\norders.managed 1 A 169.254.0.9\norders.managed 1 AAAA 2001:db8::50';
export let cluster, kubelet, bind;
const running = [];
beforeAll(async () => {
  [cluster, bind] = await Promise.all([
    startCluster(),
    startBind({ zones: ['example.com', 'example.net'], records: { 'example.net': managed } }),
  ]);
  kubelet = await startKubelet(cluster, {
    addressesFor: (pod) => (stalled.has(pod.metadata.namespace) ? new Promise(() => {}) : undefined),
  });
});
afterEach(() => Promise.all(running.splice(0).map((poddns) => poddns.stop())));
afterAll(async () => {
  await kubelet?.stop();
  await Promise.all([bind?.stop(), cluster?.stop()]);
});

/** Namespaces whose new pods never get an address. */
export const stalled = new Set();
const groups = {
  services: 'api/v1',
  endpointslices: 'apis/discovery.k8s.io/v1',
  ingresses: 'apis/networking.k8s.io/v1',
  statefulsets: 'apis/apps/v1',
  pods: 'api/v1',
  httproutes: 'apis/gateway.networking.k8s.io/v1',
  tlsroutes: 'apis/gateway.networking.k8s.io/v1alpha2',
  gateways: 'apis/gateway.networking.k8s.io/v1',
};

/** A namespace, with a poddns that reads only it, and by default a Service `db` at `<namespace>.example.com`. */
export async function scene(namespace, allow) {
  await cluster.api.post('/api/v1/namespaces', namespaceObject(namespace));
  const hostname = `${namespace}.example.com`;
  const path = (resource, name = '') => `/${groups[resource]}/namespaces/${namespace}/${resource}/${name}`;
  const options = { kubeconfig: cluster.kubeconfig, env: bind.env };
  const flags = (more) => [
    ...bind.flags,
    `--namespace=${namespace}`,
    ...[`--txt-owner-id=${namespace}`, `--allow-expose=${allow}`, '--linger=0'].filter(
      (flag) => !more.some((it) => it.startsWith(flag.split('=')[0])),
    ),
    ...more,
  ];
  // The slice controller copies a Service's labels to its own slices.
  const selector = 'poddns/owner,endpointslice.kubernetes.io/managed-by!=endpointslice-controller.k8s.io';
  const ours = async (resource) => (await cluster.api.get(`${path(resource)}?labelSelector=${selector}`)).items;
  return {
    hostname,
    path,
    options,
    ours,
    names: async (resource = 'services') => (await ours(resource)).map(({ metadata }) => metadata.name),
    versions: async (resource = 'services') =>
      (await ours(resource)).map(({ metadata }) => `${metadata.uid} ${metadata.resourceVersion}`),
    get: (resource, name) => cluster.api.get(path(resource, name)),
    command: (name, ...more) => runPoddns([name, ...flags(more)], options),
    /** For a command that reads only the cluster. */
    records: (...more) =>
      runPoddns(['records', `--namespace=${namespace}`, `--allow-expose=${allow}`, ...more], options),
    async run(...more) {
      const poddns = await startPoddns(flags(more), options);
      running.push(poddns);
      return poddns;
    },
    async deploy(annotations, { name = 'db', replicas = 2, ...rest } = {}) {
      await cluster.apply(
        workload({ name, namespace, replicas, annotations: { 'poddns/hostname': hostname, ...annotations }, ...rest }),
      );
      return this.settle(name, replicas);
    },
    async settle(name, replicas) {
      const pods = await kubelet.waitForPods(namespace, `app=${name}`, replicas);
      await eventually(async () => {
        const { items } = await cluster.api.get(
          `${path('endpointslices')}?labelSelector=kubernetes.io/service-name=${name}`,
        );
        expect(items.flatMap(({ endpoints }) => endpoints ?? [])).toHaveLength(replicas);
      });
      return pods;
    },
    /** A headless Service `db` with no workload. The test makes its pods, as an operator would. */
    async deployService(annotations) {
      const all = { 'poddns/hostname': hostname, ...annotations };
      await cluster.apply([workload({ name: 'db', namespace, annotations: all })[0]]);
    },
    /** Returns the pod's address. */
    async addPod(name, spec = {}, labels = {}) {
      const containers = [{ name: 'db', image: 'registry.example.com/never-pulled' }];
      await cluster.api.post(path('pods'), {
        metadata: { name, labels: { app: 'db', ...labels } },
        spec: { containers, ...spec },
      });
      let address;
      await eventually(async () => expect((address = (await this.get('pods', name)).status.podIP)).toBeDefined());
      return address;
    },
    async removePod(name) {
      await cluster.api.delete(path('pods', name));
      await eventually(() => expect(this.get('pods', name)).rejects.toThrow());
    },
    annotate: (annotations, name = 'db') => cluster.api.patch(path('services', name), { metadata: { annotations } }),
    scale: (replicas) => cluster.api.patch(path('statefulsets', 'db'), { spec: { replicas } }),
    giveAddress: (resource, name, address) =>
      cluster.api.patch(`${path(resource, name)}/status`, { status: { loadBalancer: { ingress: [address] } } }),
  };
}

export const answers = (name, expected, type = 'A') =>
  eventually(async () => expect(await bind.query(name, type)).toEqual(expected));
export const hasNames = (it, expected, resource?) =>
  eventually(async () => expect(await it.names(resource)).toEqual(expected));
export const isParked = (name) => answers(name, [`_poddns-parked.${name}.`]);

/** Waits until our slices in a namespace hold exactly these addresses. */
export const slicesHold = (it, expected) =>
  eventually(async () => {
    const endpoints = (await it.ours('endpointslices')).flatMap(({ endpoints }) => endpoints ?? []);
    expect(endpoints.flatMap(({ addresses }) => addresses).sort()).toEqual([...expected].sort());
  });

export const ingressRoutes = (it, hosts) =>
  eventually(async () =>
    expect((await it.get('ingresses', 'db-pods')).spec.rules.map(({ host }) => host)).toEqual(hosts),
  );
