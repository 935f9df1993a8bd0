import type { Endpoint, Labels, Pod, Port, Service, Slice } from '../desired/objects.ts';
import { hasLabels } from '../desired/selector.ts';
import type { RawPod, RawWorkload } from '../kube/schemas.ts';
import { trimPod } from '../kube/trim.ts';

export interface Prediction {
  readonly slice: Slice;
  readonly pods: readonly Pod[];
}

const POD_NAME_LABEL = 'statefulset.kubernetes.io/pod-name';
const POD_INDEX_LABEL = 'apps.kubernetes.io/pod-index';

/** Whether the selector matches the pod template. The labels that differ between a StatefulSet's pods are left aside. */
export function selectsTemplate(selector: Labels, { spec }: RawWorkload): boolean {
  const shared = Object.entries(selector).filter(([key]) => key !== POD_NAME_LABEL && key !== POD_INDEX_LABEL);
  return hasLabels(spec?.template?.metadata?.labels ?? {}, Object.fromEntries(shared));
}

/**
 * The slice that a Service will have once a workload has started its pods, or those of them that are `coming`.
 * Undefined if the Service selects none of the workload's pods.
 */
export function predictionFor(
  service: Service,
  workload: RawWorkload,
  annotationPrefixes: readonly string[],
  coming?: readonly RawPod[],
): Prediction | undefined {
  const selector = service.selector ?? {};
  if (!selectsTemplate(selector, workload)) return undefined;
  const selected = (coming ?? podsOf(workload)).filter(({ metadata }) => hasLabels(metadata.labels ?? {}, selector));
  // A Service for one pod of a StatefulSet, such as db-2, loses that pod when the StatefulSet shrinks.
  const namedPod = selector[POD_NAME_LABEL];
  if (namedPod && namedPod.replace(/-\d+$/, '') !== workload.metadata.name) return undefined;
  const endpoints = selected.map(({ metadata }): Endpoint => ({
    address: '',
    isPredicted: true,
    ready: true,
    podName: metadata.name,
  }));
  return {
    pods: selected.map((raw) => trimPod(raw, annotationPrefixes)),
    slice: {
      key: `${service.namespace}/${workload.metadata.name}`,
      serviceKey: service.key,
      addressType: 'IPv4',
      ports: slicePorts(service, (name) => containerPortOf(workload.spec?.template?.spec, name)),
      endpoints,
      isPredicted: true,
      // An autoscaler usually decides for a workload that has no `replicas`.
      hasUnknownPodCount: workload.spec?.replicas === undefined,
    },
  };
}

/** Only a StatefulSet's pods have names that can be foreseen. Others get a placeholder, from which no record is named. */
export function podsOf({ kind, metadata: { name, namespace }, spec }: RawWorkload): RawPod[] {
  const { metadata, spec: podSpec } = spec?.template ?? {};
  return Array.from({ length: spec?.replicas ?? 1 }, (_, index) => {
    if (kind !== 'StatefulSet')
      return { metadata: { ...metadata, namespace, name: `${name}-?${index}` }, spec: podSpec };
    const ordinal = String(index + (spec?.ordinals?.start ?? 0));
    const podName = `${name}-${ordinal}`;
    const labels = { ...metadata?.labels, [POD_NAME_LABEL]: podName, [POD_INDEX_LABEL]: ordinal };
    return { metadata: { ...metadata, namespace, name: podName, labels }, spec: { ...podSpec, hostname: podName } };
  });
}

/** As in the EndpointSlice controller, a port whose named target the pod lacks is left out. */
export function slicePorts(service: Service, portNamed: (name: string) => number | undefined): Port[] {
  return service.ports.flatMap(({ name, protocol, targetPort }) => {
    const port = typeof targetPort === 'number' ? targetPort : portNamed(targetPort);
    return port ? { name, protocol, port } : [];
  });
}

export function containerPortOf(spec: RawPod['spec'], name: string): number | undefined {
  return [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])]
    .flatMap(({ ports }) => ports ?? [])
    .find((port) => port.name === name)?.containerPort;
}
