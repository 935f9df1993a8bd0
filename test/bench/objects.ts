import type { Json } from '../lab/api.ts';
import { range } from './report.ts';

export const ZONE = 'bench.test';
export const REVERSE_ZONE = '10.in-addr.arpa';
export const HOSTNAME = 'external-dns.alpha.kubernetes.io/hostname';
export const NETWORK_STATUS = 'k8s.v1.cni.cncf.io/network-status';
export const POD_NAME = 'statefulset.kubernetes.io/pod-name';
export const PORT = { name: 'main', port: 9092, protocol: 'TCP' };
const SLICE_SIZE = 100;

/** Pods named `<name>-0` and up, and the headless Service in front of them. */
export interface Group {
  namespace: string;
  name: string;
  pods: number;
  /** On the Service. Without them the pods have no Service. */
  annotations?: Record<string, string>;
  labels?: Record<string, string>;
  variant?: 'finished' | 'gated' | 'multus';
}

export interface Layout {
  groups: Group[];
  nodes: number;
  /** Further Services and slices. */
  extras?: Json[];
  /** Writes the slices as their controller would, and starts no controller. */
  directSlices?: boolean;
  /** Also runs the controller of v1 Endpoints, which external-dns 0.14 reads. */
  endpoints?: boolean;
}

/** All that differs between two pods of one variant. */
export interface Identity {
  namespace: string;
  group: string;
  name: string;
  uid: string;
  address: string;
  secondAddress: string;
  node: string;
  hostAddress: string;
}

/** Every octet after the first has three digits, so that all addresses of a block are equally long. */
export const addressAt = (block: number, serial: number): string =>
  [block, ...[150 * 150, 150, 1].map((unit) => 100 + (Math.floor(serial / unit) % 150))].join('.');

const nodeName = (index: number): string => `node-${String(index).padStart(4, '0')}`;
const hostAddress = (index: number): string => addressAt(10, 3_000_000 + index);

export function membersOf({ groups, nodes }: Layout): [Group, Identity[]][] {
  let serial = 0;
  const identity = ({ namespace, name }: Group, ordinal: number): Identity => ({
    namespace,
    group: name,
    name: `${name}-${ordinal}`,
    uid: `00000000-0000-4000-8000-${String(++serial).padStart(12, '0')}`,
    address: addressAt(10, serial),
    secondAddress: addressAt(10, 2_000_000 + serial),
    node: nodeName(serial % nodes),
    hostAddress: hostAddress(serial % nodes),
  });
  return groups.map((group) => [group, range(group.pods).map((ordinal) => identity(group, ordinal))]);
}

export const publishedPods = (layout: Layout): Identity[] =>
  membersOf(layout).flatMap(([group, pods]) => (group.annotations ? pods : []));

/** One for each published pod, and one for its Service. */
export const nameCount = ({ groups }: Layout): number =>
  groups.reduce((sum, { annotations, pods }) => sum + (annotations ? pods + 1 : 0), 0);

export const podHost = ({ name, group }: Identity): string => `${name}.${group}.${ZONE}`;

export const published = (namespace: string, name: string, pods: number, zone = ZONE): Group => ({
  namespace,
  name,
  pods,
  annotations: { [HOSTNAME]: `${name}.${zone}` },
});

/** Services of 20 pods, dealt over some namespaces. */
export const servicesOf20 = (pods: number, namespaces = 20): Group[] =>
  range(Math.ceil(pods / 20)).map((index) =>
    published(`team-${index % namespaces}`, `app-${index}`, Math.min(20, pods - index * 20)),
  );

/** Published pods, and as many without a Service in other namespaces. */
export function typicalLayout(pods: number, namespaces = 50): Layout {
  const groups = servicesOf20(pods, namespaces);
  const others = groups.map((it) => ({ namespace: `other-${it.namespace}`, name: `other-${it.name}`, pods: it.pods }));
  return { groups: [...groups, ...others], nodes: Math.ceil(pods / 25), endpoints: true };
}

export const nodeAddresses = (internal: string, dnsName = `node.${ZONE}`): Json[] => [
  { type: 'InternalIP', address: internal },
  { type: 'ExternalDNS', address: dnsName },
];

export const nodeObject = (index: number): Json => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name: nodeName(index), labels: { 'topology.kubernetes.io/zone': `zone-${index % 3}` } },
  status: {
    addresses: nodeAddresses(hostAddress(index), `${nodeName(index)}.${ZONE}`),
    conditions: [{ type: 'Ready', status: 'True' }],
  },
});

export const serviceObject = ({ namespace, name, annotations, labels }: Omit<Group, 'pods'>): Json => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { namespace, name, annotations, labels },
  spec: { clusterIP: 'None', selector: { app: name }, ports: [PORT] },
});

export const endpointOf = ({ namespace, name, uid, address, node }: Identity): Json => ({
  addresses: [address],
  hostname: name,
  nodeName: node,
  conditions: { ready: true, serving: true, terminating: false },
  targetRef: { kind: 'Pod', namespace, name, uid },
});

export const sliceObjects = (
  { namespace, name }: Omit<Group, 'pods'>,
  endpoints: Json[],
  { addressType = 'IPv4', manager = 'endpointslice-controller.k8s.io' } = {},
): Json[] =>
  range(Math.ceil(endpoints.length / SLICE_SIZE)).map((index) => ({
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: {
      namespace,
      name: `${name}-s${index}`,
      labels: { 'kubernetes.io/service-name': name, 'endpointslice.kubernetes.io/managed-by': manager },
    },
    addressType,
    ports: [PORT],
    endpoints: endpoints.slice(index * SLICE_SIZE, (index + 1) * SLICE_SIZE),
  }));

/** Where the slice that holds a pod's endpoint is, and the endpoint's place in it. */
export const placeInSlices = (ordinal: number) => ({
  slice: Math.floor(ordinal / SLICE_SIZE),
  index: ordinal % SLICE_SIZE,
});

export const networkStatus = (namespace: string, address: string): string =>
  JSON.stringify([{ name: `${namespace}/storage`, interface: 'net1', ips: [address] }]);

export const podAddress = (address: string): Json => ({ podIP: address, podIPs: [{ ip: address }] });

/** A pod with little more than poddns reads. */
export const slimPod = (pod: Identity, variant?: Group['variant']): Json => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: {
    namespace: pod.namespace,
    name: pod.name,
    uid: pod.uid,
    labels: { app: pod.group, [POD_NAME]: pod.name, role: pod.name },
  },
  spec: {
    hostname: pod.name,
    subdomain: pod.group,
    nodeName: pod.node,
    containers: [{ name: 'main', image: 'registry.example.com/store:4.2.1' }],
    ...(variant === 'gated' && { readinessGates: [{ conditionType: 'poddns/published' }] }),
  },
  status: {
    phase: variant === 'finished' ? 'Succeeded' : 'Running',
    ...podAddress(pod.address),
    hostIP: pod.hostAddress,
    hostIPs: [{ ip: pod.hostAddress }],
  },
});

/** About 6 KB once the API server has added defaults and managed fields. */
export function fullPod(identity: Identity, variant?: Group['variant']): Json {
  const pod = slimPod(identity, variant);
  const since = '2026-01-01T00:00:00Z';
  const isRunning = variant !== 'finished';
  const [container] = pod.spec.containers;
  pod.metadata.annotations = {
    'checksum/config': 'c0ffee00'.repeat(8),
    ...(variant === 'multus' && { [NETWORK_STATUS]: networkStatus(identity.namespace, identity.secondAddress) }),
  };
  Object.assign(container, {
    ports: [{ name: PORT.name, containerPort: PORT.port }],
    env: range(10).map((index) => ({ name: `STORE_SETTING_${index}`, value: `a-value-of-ordinary-length-${index}` })),
    resources: { requests: { cpu: '250m', memory: '512Mi' }, limits: { memory: '1Gi' } },
    readinessProbe: { httpGet: { path: '/ready', port: PORT.port } },
    volumeMounts: [{ name: 'data', mountPath: '/var/lib/store' }],
  });
  pod.spec.volumes = [{ name: 'data', persistentVolumeClaim: { claimName: `data-${identity.name}` } }];
  Object.assign(pod.status, {
    startTime: since,
    conditions: ['Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map((type) => ({
      type,
      status: isRunning || !type.endsWith('Ready') ? 'True' : 'False',
      lastTransitionTime: since,
    })),
    containerStatuses: [
      {
        name: container.name,
        image: container.image,
        imageID: `registry.example.com/store@sha256:${'5eed'.repeat(16)}`,
        containerID: `containerd://${'ab12'.repeat(16)}`,
        ready: isRunning,
        restartCount: 0,
        state: isRunning ? { running: { startedAt: since } } : { terminated: { exitCode: 0, finishedAt: since } },
      },
    ],
  });
  return pod;
}
