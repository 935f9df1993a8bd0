import { type Endpoint, type Pod, type Port, type Service, type Slice } from '../desired/objects.ts';
import { hasLabels } from '../desired/selector.ts';
import type { RawPod, RawWorkload } from '../kube/schemas.ts';
import { trimPod } from '../kube/trim.ts';

export interface Prediction {
  readonly slices: readonly Slice[];
  readonly pods: readonly Pod[];
}

const POD_NAME_LABEL = 'statefulset.kubernetes.io/pod-name';
const POD_INDEX_LABEL = 'apps.kubernetes.io/pod-index';

/** The slices that a Service will have once the workloads beside it have started their pods. */
export function predictionFor(
  service: Service,
  workloads: readonly RawWorkload[],
  annotationPrefixes: readonly string[],
): Prediction {
  const slices: Slice[] = [];
  const pods: Pod[] = [];
  const selector = service.selector ?? {};
  const templateSelector = Object.fromEntries(
    Object.entries(selector).filter(([key]) => key !== POD_NAME_LABEL && key !== POD_INDEX_LABEL),
  );
  for (const workload of workloads) {
    if (!hasLabels(workload.spec?.template?.metadata?.labels ?? {}, templateSelector)) continue;
    const everyPod = podsOf(workload);
    const selected = everyPod.filter(({ metadata }) => hasLabels(metadata.labels ?? {}, selector));
    if (selected.length === 0 && everyPod.length > 0) continue;
    for (const raw of selected) pods.push(trimPod(raw, annotationPrefixes));
    const endpoints = selected.map(({ metadata }): Endpoint => ({
      address: '',
      isPredicted: true,
      ready: true,
      podName: metadata.name,
    }));
    const key = `${service.namespace}/${workload.metadata.name}`;
    slices.push({
      key,
      serviceKey: service.key,
      addressType: 'IPv4',
      ports: portsOf(service, workload),
      endpoints,
      isPredicted: true,
    });
  }
  return { slices, pods };
}

/** Other workloads name their pods at random, so one nameless pod stands for them all. */
function podsOf({ kind, metadata: { name, namespace }, spec }: RawWorkload): RawPod[] {
  const { metadata, spec: podSpec } = spec?.template ?? {};
  const replicas = spec?.replicas ?? 1;
  if (kind !== 'StatefulSet')
    return replicas > 0 ? [{ metadata: { ...metadata, namespace, name: `${name}-?` }, spec: podSpec }] : [];
  return Array.from({ length: replicas }, (_, index) => {
    const ordinal = String(index + (spec?.ordinals?.start ?? 0));
    const podName = `${name}-${ordinal}`;
    const labels = { ...metadata?.labels, [POD_NAME_LABEL]: podName, [POD_INDEX_LABEL]: ordinal };
    return { metadata: { ...metadata, namespace, name: podName, labels }, spec: { ...podSpec, hostname: podName } };
  });
}

function portsOf(service: Service, { spec }: RawWorkload): Port[] {
  const declared = spec?.template?.spec?.containers?.flatMap(({ ports }) => ports ?? []) ?? [];
  return service.ports.flatMap(({ name, protocol, targetPort }) => {
    const port =
      typeof targetPort === 'number' ? targetPort : declared.find((it) => it.name === targetPort)?.containerPort;
    return port ? { name, protocol, port } : [];
  });
}
