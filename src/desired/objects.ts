// Kubernetes objects, trimmed to what records depend on. An object is replaced only when one of these fields changes.

export type Labels = Readonly<Record<string, string>>;

/** `namespace/name` */
export type ServiceKey = string;

export function namespaceOf(key: ServiceKey): string {
  return key.slice(0, key.indexOf('/'));
}

export function nameOf(key: ServiceKey): string {
  return key.slice(key.indexOf('/') + 1);
}

export interface Port {
  /** Empty for a Service's only, unnamed port. */
  readonly name: string;
  readonly protocol: string;
  readonly port: number;
}

export interface ServicePort extends Port {
  readonly targetPort: number | string;
  readonly nodePort?: number | undefined;
  readonly appProtocol?: string | undefined;
}

export const SERVICE_TYPES = ['ClusterIP', 'NodePort', 'LoadBalancer', 'ExternalName'] as const;

export interface Service {
  readonly key: ServiceKey;
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  /** Milliseconds since 1970; infinite for a manifest that has not been applied. */
  readonly createdAt: number;
  readonly labels: Labels;
  readonly annotations: Labels;
  readonly type: string;
  readonly headless: boolean;
  readonly selector?: Labels | undefined;
  readonly ports: readonly ServicePort[];
  readonly publishNotReadyAddresses: boolean;
  readonly externalName?: string | undefined;
  /** The addresses or DNS names of its load balancer. */
  readonly balancer: readonly string[];
  readonly externalIPs: readonly string[];
  readonly sourceRanges: readonly string[];
}

export interface Endpoint {
  /** An IP address or a DNS name, as written. Empty for a predicted pod. */
  readonly address: string;
  /** Its pod comes from a workload's manifest, and does not exist yet. */
  readonly isPredicted?: boolean | undefined;
  readonly ready: boolean;
  /** Unlike `ready`, it is not forced on by `publishNotReadyAddresses`. Absent means the same as `ready`. */
  readonly serving?: boolean | undefined;
  readonly hostname?: string | undefined;
  readonly nodeName?: string | undefined;
  readonly zone?: string | undefined;
  readonly podName?: string | undefined;
  readonly podUid?: string | undefined;
}

export interface Slice {
  readonly key: string;
  readonly serviceKey: ServiceKey;
  /** The `endpointslice.kubernetes.io/managed-by` label. */
  readonly managedBy?: string | undefined;
  readonly addressType: string;
  readonly ports: readonly Port[];
  readonly endpoints: readonly Endpoint[];
  /** Made up from a workload's manifest. */
  readonly isPredicted?: boolean | undefined;
  /** The manifest does not say how many pods there will be, as for a DaemonSet. */
  readonly hasUnknownPodCount?: boolean | undefined;
}

export interface HostPort {
  readonly containerPort: number;
  readonly hostPort: number;
  readonly protocol: string;
}

export const READINESS_GATE = 'poddns/published';
export const NETWORK_STATUS_ANNOTATION = 'k8s.v1.cni.cncf.io/network-status';

export interface Pod {
  readonly key: string;
  readonly name: string;
  readonly uid: string;
  readonly labels: Labels;
  /** Only those that poddns reads. */
  readonly annotations: Labels;
  readonly hostname?: string | undefined;
  readonly nodeName?: string | undefined;
  readonly hostNetwork: boolean;
  readonly hostAddresses: readonly string[];
  readonly hostPorts: readonly HostPort[];
  /** It lists the readiness gate and has not passed it. */
  readonly awaitsDns: boolean;
}

export interface Node {
  readonly key: string;
  readonly externalAddresses: readonly string[];
  readonly externalNames: readonly string[];
  readonly internalAddresses: readonly string[];
}

/** How clients reach one pod through the objects that `expose` keeps. */
export interface ExternalEndpoint {
  /** Addresses or DNS names; `node` for those of the pod's node. Empty until the exposing object has one. */
  readonly addresses: readonly string[] | 'node';
  /** The port to connect to, by the name of the Service's port. */
  readonly ports: Readonly<Record<string, number>>;
}

/**
 * A DNS name's current addresses. It is `forbidden` if the administrator has not allowed looking it up, and `failed`
 * if no name server has answered for it yet.
 */
export type Answer = readonly string[] | 'forbidden' | 'failed';

/** In place of an object that the API server, asked directly, does not have. */
export const GONE = Symbol('gone');

/**
 * What one Service's endpoints refer to. Undefined means not known yet. A result must keep its identity until it
 * changes, since that is how unchanged endpoints are recognised.
 */
export interface Listers {
  /** `uid` tells the pod from an earlier or later one of the same name. */
  pod(name: string, uid: string | undefined): Pod | typeof GONE | undefined;
  /** The same value for as long as `pod` gives the same for every endpoint of the slice. Undefined if that is unknown. */
  podsVersion?(slice: Slice): object | undefined;
  node(name: string): Node | typeof GONE | undefined;
  answer(dnsName: string): Answer | undefined;
  externalEndpoint(podName: string): ExternalEndpoint | undefined;
  /** The addresses of all the balancers and proxies that expose the Service. Its identity does not matter. */
  externalAddresses(): readonly string[] | undefined;
}
