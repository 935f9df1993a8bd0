import { isDeepStrictEqual } from 'node:util';
import { sharedBy } from '../base/shared-values.ts';
import {
  NETWORK_STATUS_ANNOTATION,
  READINESS_GATE,
  type Endpoint,
  type HostPort,
  type Labels,
  type Node,
  type Pod,
  type Service,
  type Slice,
} from '../desired/objects.ts';
import { STATUS_PREFIX } from '../desired/advertised.ts';
import { isTargetKey } from '../desired/inputs.ts';
import type { RawEndpoint, RawNode, RawPod, RawService, RawSlice } from './schemas.ts';

export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';
export const MANAGED_BY_LABEL = 'endpointslice.kubernetes.io/managed-by';
export const SLICE_CONTROLLER = 'endpointslice-controller.k8s.io';

const NO_LABELS: Labels = Object.freeze({});
const NONE: readonly never[] = [];

const sharedText = sharedBy((text) => text);
const sharedAddresses = sharedBy((list): readonly string[] => (list ? list.split(',') : NONE));

/** A pod's name often recurs as its hostname and in a label. Most other texts recur across pods. */
function shared<Text extends string | undefined>(text: Text, podName: string | undefined): Text {
  return (text === podName ? podName : text && sharedText(text)) as Text;
}

export function keyOfObject({ metadata }: { metadata?: { name?: string; namespace?: string } | undefined }): string {
  return metadata?.namespace ? `${metadata.namespace}/${metadata.name}` : (metadata?.name ?? '');
}

function pick(labels: Labels | undefined, isWanted: (key: string) => boolean): Labels {
  let picked: Record<string, string> | undefined;
  for (const key in labels) if (isWanted(key)) (picked ??= {})[key] = labels[key] ?? '';
  return picked ?? NO_LABELS;
}

export function trimService(raw: RawService): Service {
  const { metadata, spec, status } = raw;
  const type = spec?.type || 'ClusterIP';
  const selector = spec?.selector;
  return {
    key: keyOfObject(raw),
    namespace: metadata.namespace ?? '',
    name: metadata.name,
    uid: metadata.uid ?? '',
    createdAt: Date.parse(metadata.creationTimestamp ?? '') || Infinity,
    labels: metadata.labels ?? NO_LABELS,
    annotations: pick(metadata.annotations, (key) => key !== 'kubectl.kubernetes.io/last-applied-configuration'),
    type,
    headless: type === 'ClusterIP' && (spec?.clusterIP || spec?.clusterIPs?.[0]) === 'None',
    selector: selector && Object.keys(selector).length > 0 && type !== 'ExternalName' ? selector : undefined,
    ports: (spec?.ports ?? []).map(({ name, protocol, port, targetPort, nodePort, appProtocol }) => ({
      name: name ?? '',
      protocol: protocol || 'TCP',
      port,
      targetPort: targetPort || port,
      nodePort: nodePort || undefined,
      appProtocol,
    })),
    publishNotReadyAddresses: spec?.publishNotReadyAddresses ?? false,
    externalName: spec?.externalName,
    balancer: status?.loadBalancer?.ingress?.flatMap(({ ip, hostname }) => ip || hostname || []) ?? NONE,
    externalIPs: spec?.externalIPs ?? NONE,
    sourceRanges: spec?.loadBalancerSourceRanges ?? NONE,
  };
}

/** Undefined for a slice that belongs to no Service. Endpoints that `before` has too keep their identity. */
export function trimSlice(raw: RawSlice, before?: Slice): Slice | undefined {
  const { namespace, labels } = raw.metadata;
  const serviceName = labels?.[SERVICE_NAME_LABEL];
  if (!serviceName) return undefined;
  const known = new Map(before?.endpoints.map((endpoint) => [endpoint.address, endpoint]));
  const endpoints: Endpoint[] = [];
  for (const it of raw.endpoints ?? NONE) {
    const endpoint = trimEndpoint(it, namespace);
    const twin = endpoint && before && known.get(endpoint.address);
    if (endpoint) endpoints.push(twin && isSameEndpoint(twin, endpoint) ? twin : endpoint);
  }
  const ports = (raw.ports ?? []).flatMap(({ name, protocol, port }) =>
    port ? { name: name ?? '', protocol: protocol || 'TCP', port } : [],
  );
  return {
    key: keyOfObject(raw),
    serviceKey: `${namespace}/${serviceName}`,
    managedBy: labels[MANAGED_BY_LABEL],
    addressType: raw.addressType ?? '',
    ports: before && isDeepStrictEqual(before.ports, ports) ? before.ports : ports,
    endpoints,
  };
}

function trimEndpoint(raw: RawEndpoint, namespace: string | undefined): Endpoint | undefined {
  const { addresses, conditions, hostname, nodeName, zone, targetRef } = raw;
  const address = addresses?.[0];
  // A hand-written slice must not be a way to read another namespace's pods.
  const pod = targetRef?.kind === 'Pod' && (targetRef.namespace || namespace) === namespace ? targetRef : undefined;
  if (!address) return undefined;
  const ready = conditions?.ready ?? true;
  // Mirrored and hand-written slices set only `ready`.
  return {
    address,
    ready,
    serving: conditions?.serving ?? ready,
    hostname: shared(hostname, pod?.name),
    nodeName: shared(nodeName, undefined),
    zone: shared(zone, undefined),
    podName: pod?.name,
    podUid: pod?.uid,
  };
}

function isSameEndpoint(left: Endpoint, right: Endpoint): boolean {
  for (const field in left) if (left[field as keyof Endpoint] !== right[field as keyof Endpoint]) return false;
  return true;
}

export function trimPod(raw: RawPod, annotationPrefixes: readonly string[]): Pod {
  const { metadata, spec, status } = raw;
  const isRead = (key: string): boolean =>
    key === NETWORK_STATUS_ANNOTATION ||
    isTargetKey(key) ||
    key.startsWith(STATUS_PREFIX) ||
    annotationPrefixes.some((it) => key.startsWith(it));
  const hostPorts = hostPortsOf(spec?.initContainers, hostPortsOf(spec?.containers, []));
  const hasGate = spec?.readinessGates?.some(({ conditionType }) => conditionType === READINESS_GATE) ?? false;
  const labels = { ...metadata.labels };
  for (const key in labels) labels[key] = shared(labels[key] ?? '', metadata.name);
  return {
    key: keyOfObject(raw),
    name: metadata.name,
    uid: metadata.uid ?? '',
    labels,
    annotations: pick(metadata.annotations, isRead),
    hostname: shared(spec?.hostname || undefined, metadata.name),
    nodeName: shared(spec?.nodeName || undefined, undefined),
    hostNetwork: spec?.hostNetwork ?? false,
    hostAddresses: sharedAddresses(status?.hostIPs?.map(({ ip }) => ip).join() || (status?.hostIP ?? '')),
    hostPorts: hostPorts.length > 0 ? hostPorts.slice() : NONE,
    awaitsDns: hasGate && !status?.conditions?.some((it) => it.type === READINESS_GATE && it.status === 'True'),
  };
}

function hostPortsOf(containers: NonNullable<RawPod['spec']>['containers'], found: HostPort[]): HostPort[] {
  for (const { ports = NONE } of containers ?? NONE) {
    for (const { containerPort, hostPort, protocol } of ports)
      if (hostPort) found.push({ containerPort, hostPort, protocol: protocol || 'TCP' });
  }
  return found;
}

export function trimNode(raw: RawNode): Node {
  const addressesOf = (wanted: string): string[] =>
    (raw.status?.addresses ?? []).filter(({ type }) => type === wanted).map(({ address }) => address);
  return {
    key: raw.metadata.name,
    externalAddresses: addressesOf('ExternalIP'),
    externalNames: addressesOf('ExternalDNS'),
    internalAddresses: addressesOf('InternalIP'),
  };
}
