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
  readonly sourceRanges: readonly string[];
}

export interface Endpoint {
  /** An IP address or a DNS name, as written. */
  readonly address: string;
  readonly ready: boolean;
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
}

/** Stands for the address of a pod that a manifest will create. */
export const PREDICTED_ADDRESS = '?';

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
  readonly internalAddresses: readonly string[];
}

/** How clients reach one pod through the objects that `expose` keeps. */
export interface ExternalEndpoint {
  /** Addresses or DNS names; `node` for those of the pod's node. Empty until the way in has one. */
  readonly addresses: readonly string[] | 'node';
  /** The port to connect to, by the name of the Service's port. */
  readonly ports: Readonly<Record<string, number>>;
}

/** A DNS name's current addresses; `forbidden` if the operator has not allowed looking it up. */
export type Answer = readonly string[] | 'forbidden';

/**
 * What one Service's endpoints refer to. Undefined means not known yet. A result must keep its identity until it
 * changes, since that is how unchanged members are recognised.
 */
export interface Listers {
  pod(name: string): Pod | undefined;
  node(name: string): Node | undefined;
  answer(dnsName: string): Answer | undefined;
  externalEndpoint(podName: string): ExternalEndpoint | undefined;
}
