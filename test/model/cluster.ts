import { ApiServer } from './api-server.ts';
import { Cloud } from './cloud.ts';
import { START, type Dice, type Timeline } from './time.ts';

export const PORT = 5432;
export const HOST_PORT = 15432;

export interface ModelService {
  /** `namespace/name` */
  readonly key: string;
  readonly uid: string;
  readonly createdAt: number;
  /** Without the `poddns/` prefix. */
  readonly annotations: Readonly<Record<string, string | undefined>>;
  /** Makes it a LoadBalancer Service, with these addresses in its status. */
  readonly balancer?: readonly string[];
}

export interface ModelPod {
  readonly service: string;
  readonly name: string;
  readonly uid: string;
  readonly ip: string;
  readonly ipv6?: string;
  readonly node: string;
  readonly ready: boolean;
  readonly target?: string;
  readonly txt?: string;
  /** While it is not ready, it still serves, as a terminating pod does. */
  readonly drains?: boolean;
  /** Its Pod is gone, but its endpoint stays in the slice. */
  readonly isDangling?: boolean;
}

export const NODE_NAMES = ['node-1', 'node-2', 'node-3'];
export const hostIpOf = (node: string) => `192.168.0.${node.at(-1)}`;
export const dnsNameOf = (node: string) => `${node}.example.net`;
export const namespaceIn = (key: string) => key.split('/')[0];

/** Pods that end in an ordinal are a StatefulSet's; the others have generated names. */
export const hasOrdinal = (podName: string) => /-\d+$/.test(podName);

const prefixed = (annotations: ModelService['annotations']) =>
  Object.fromEntries(Object.entries(annotations).flatMap(([key, value]) => (value ? [[`poddns/${key}`, value]] : [])));

/** The truth about a cluster, kept as plain data and copied into an API server as Kubernetes would. */
export class Cluster {
  readonly api: ApiServer;
  readonly cloud: Cloud;
  readonly services = new Map<string, ModelService>();
  /** Each Node's external address. */
  readonly nodes = new Map<string, string>();
  /** What a resolver answers for each balancer's and Node's name. */
  readonly answers = new Map([
    ['lb-1.example.net', '203.0.113.251'],
    ['lb-2.example.net', '203.0.113.252'],
    ...NODE_NAMES.map((node, index) => [dnsNameOf(node), `203.0.113.${253 + index}`] as const),
  ]);
  /** Every address that a pod has had. */
  private readonly usedAddresses = new Set<string>();
  /** How far the slice controller may run behind. */
  sliceLagMs = 0;
  onChange = () => {};
  private readonly pods = new Map<string, Map<string, ModelPod>>();
  private readonly slices = new Map<string, string>();
  private serial = 0;

  /** `number` keeps the pod addresses of several clusters apart. */
  constructor(
    private readonly timeline: Timeline,
    private readonly dice: Dice,
    private readonly number = 0,
  ) {
    this.api = new ApiServer(timeline, dice);
    this.cloud = new Cloud(this.api, timeline, dice);
    for (const node of NODE_NAMES) this.putNode(node);
  }

  podsOf(service: string): ModelPod[] {
    return this.endpointsOf(service).filter(({ isDangling }) => !isDangling);
  }

  endpointsOf(service: string): ModelPod[] {
    return [...(this.pods.get(service)?.values() ?? [])];
  }

  /** The addresses of pods that have gone, which the network may give to any new pod. */
  freedAddresses(): string[] {
    const inUse = new Set(this.allPods().map(({ ip }) => ip));
    return [...this.usedAddresses].filter((ip) => !inUse.has(ip));
  }

  /** Gives a balancer's name an address that it has not had before. */
  changeAnswer(name: string): void {
    this.answers.set(name, `203.0.113.${++this.serial % 250}`);
    this.onChange();
  }

  allPods(): ModelPod[] {
    return [...this.pods.keys()].flatMap((service) => this.podsOf(service));
  }

  pod(service: string, name: string): ModelPod | undefined {
    return this.pods.get(service)?.get(name);
  }

  /** Gives the Node an external address that it has not had before. */
  putNode(name: string): void {
    const address = `198.51.100.${++this.serial % 250}`;
    this.nodes.set(name, address);
    const addresses = [
      { type: 'ExternalIP', address },
      { type: 'ExternalDNS', address: dnsNameOf(name) },
    ];
    this.api.put('nodes', { metadata: { name }, status: { addresses } });
    this.onChange();
  }

  deleteNode(name: string): void {
    this.nodes.delete(name);
    this.api.delete('nodes', undefined, name);
  }

  /** Creates the Service, or changes the annotations that are given. */
  annotate(key: string, changes: ModelService['annotations']): void {
    const [namespace, name] = key.split('/');
    const before = this.services.get(key) ?? { uid: `uid-${++this.serial}`, createdAt: START + this.serial * 1000 };
    const service: ModelService = {
      ...before,
      key,
      annotations: { ...this.services.get(key)?.annotations, ...changes },
    };
    this.services.set(key, service);
    const creationTimestamp = new Date(service.createdAt).toISOString();
    const metadata = {
      name,
      namespace,
      uid: service.uid,
      creationTimestamp,
      annotations: prefixed(service.annotations),
    };
    const spec = { clusterIP: 'None', selector: { app: name }, ports: [{ name: 'pg', port: PORT }] };
    const ingress = service.balancer?.map((ip) => ({ ip }));
    const balanced = ingress && {
      spec: { ...spec, type: 'LoadBalancer', clusterIP: '10.96.0.1' },
      status: { loadBalancer: { ingress } },
    };
    this.api.put('services', { metadata, spec, ...balanced });
    this.reslice(key);
  }

  setBalancer(key: string, balancer: readonly string[]): void {
    this.services.set(key, { ...this.services.get(key)!, balancer });
    this.annotate(key, {});
  }

  deleteService(key: string): void {
    const [namespace, name] = key.split('/');
    this.services.delete(key);
    this.api.delete('services', namespace, name);
    this.cloud.collectGarbage();
    this.reslice(key);
  }

  /** A Service with the ready pods `<name>-0` and up. */
  deploy(key: string, pods: number, annotations: ModelService['annotations']): void {
    for (let ordinal = 0; ordinal < pods; ordinal++) this.startPod(key, `${key.split('/')[1]}-${ordinal}`);
    this.annotate(key, annotations);
  }

  /** Starts a pod, in place of any of that name, with a new uid and address. */
  startPod(service: string, name: string, fields: Partial<ModelPod> = {}): ModelPod {
    const serial = ++this.serial;
    const ip = `10.${this.number}.${serial >> 8}.${serial & 255}`;
    return this.putPod({ service, name, uid: `uid-${serial}`, ip, node: NODE_NAMES[0], ready: true, ...fields });
  }

  putPod(pod: ModelPod): ModelPod {
    const { service, name, uid, node, target, txt } = pod;
    this.usedAddresses.add(pod.ip);
    const [namespace, app] = service.split('/');
    this.pods.set(service, (this.pods.get(service) ?? new Map()).set(name, pod));
    const metadata = {
      name: podObjectName(pod),
      namespace,
      uid,
      labels: { app },
      annotations: prefixed({ target, txt }),
    };
    const containers = [{ ports: [{ containerPort: PORT, hostPort: HOST_PORT }] }];
    this.api.put('pods', { metadata, spec: { nodeName: node, containers }, status: { hostIP: hostIpOf(node) } });
    this.reslice(service);
    return pod;
  }

  deletePod(service: string, name: string): void {
    const pod = this.pod(service, name);
    if (!pod) return;
    this.pods.get(service)?.delete(name);
    this.api.delete('pods', namespaceIn(service), podObjectName(pod));
    this.reslice(service);
  }

  /** Deletes the Pod and leaves its endpoint, as happens to a slice that no controller keeps. */
  dangle(pod: ModelPod): void {
    this.pods.get(pod.service)?.set(pod.name, { ...pod, isDangling: true });
    this.api.delete('pods', namespaceIn(pod.service), podObjectName(pod));
    this.onChange();
  }

  private reslice(key: string): void {
    this.onChange();
    if (this.sliceLagMs === 0) this.writeSlices(key);
    else this.timeline.after(this.dice.between(0, this.sliceLagMs), () => this.writeSlices(key));
  }

  private writeSlices(key: string): void {
    const [namespace, serviceName] = key.split('/');
    const exists = this.services.has(key);
    for (const addressType of ['IPv4', 'IPv6']) {
      const endpoints = (exists ? this.endpointsOf(key) : []).flatMap((pod) => {
        const address = addressType === 'IPv4' ? pod.ip : pod.ipv6;
        const targetRef = { kind: 'Pod', name: podObjectName(pod), uid: pod.uid };
        const hostname = hasOrdinal(pod.name) ? pod.name : undefined;
        const conditions = { ready: pod.ready, serving: pod.ready || (pod.drains ?? false) };
        return address ? [{ addresses: [address], conditions, hostname, nodeName: pod.node, targetRef }] : [];
      });
      const name = `${serviceName}-${addressType.toLowerCase()}`;
      const content = exists && (addressType === 'IPv4' || endpoints.length > 0) ? JSON.stringify(endpoints) : '';
      if ((this.slices.get(`${namespace}/${name}`) ?? '') === content) continue;
      this.slices.set(`${namespace}/${name}`, content);
      const labels = {
        'kubernetes.io/service-name': serviceName,
        'endpointslice.kubernetes.io/managed-by': 'endpointslice-controller.k8s.io',
      };
      const slice = {
        metadata: { name, namespace, labels },
        addressType,
        endpoints,
        ports: [{ name: 'pg', port: PORT }],
      };
      if (content) this.api.put('endpointslices', slice);
      else this.api.delete('endpointslices', namespace, name);
    }
  }
}

/** The name of the Service that poddns makes for an exposed pod. */
export const backendNameOf = (pod: ModelPod) => `${pod.service.split('/')[1]}-${podObjectName(pod)}`;

/** Two Services of a namespace may each have a pod with one hostname, but the Pod objects need names of their own. */
function podObjectName({ service, name }: ModelPod): string {
  const app = service.split('/')[1];
  return hasOrdinal(name) && !name.startsWith(`${app}-`) ? `${app}-${name}` : name;
}
