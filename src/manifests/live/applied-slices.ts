import { groupBy } from '../../base/groups.ts';
import type { Endpoint, Labels, Pod, Service, Slice } from '../../desired/objects.ts';
import type { RawPod, RawWorkload } from '../../kube/schemas.ts';
import { SLICE_CONTROLLER, trimPod } from '../../kube/trim.ts';
import { containerPortOf, podsOf, predictionFor, selectsTemplate, slicePorts, type Prediction } from '../prediction.ts';
import type { CurrentObjects, ProposedService, ServedPod } from './current-objects.ts';

// What the EndpointSlice controller will make of a Service once the manifests are applied.

/** A workload in the manifests, and its version in the cluster. */
export interface ProposedWorkload {
  readonly before: RawWorkload | undefined;
  readonly after: RawWorkload;
}

/** An endpoint that exists now. */
export interface CurrentEndpoint {
  readonly endpoint: Endpoint;
  readonly addressType: string;
  readonly portNamed: (name: string) => number | undefined;
}

export interface Workloads {
  /** Those whose new pod template the Service may select. */
  readonly selectable: readonly ProposedWorkload[];
  ownerOf(podName: string | undefined): ProposedWorkload | undefined;
}

export function endpointsInSlices(slices: readonly Slice[], service: Service): CurrentEndpoint[] {
  return slices.flatMap(({ endpoints, addressType, ports }) => {
    const portNamed = (target: string): number | undefined => {
      const name = service.ports.find(({ targetPort }) => targetPort === target)?.name;
      return ports.find((port) => port.name === name)?.port;
    };
    return endpoints.map((endpoint) => ({ endpoint, addressType, portNamed }));
  });
}

/** A Service keeps the address families of its slices. A new one has the pods' first. */
export function endpointsOfPods(
  { after, pods = [] }: ProposedService,
  slices: readonly Slice[],
  zones: CurrentObjects['zones'],
): CurrentEndpoint[] {
  const families = new Set(slices.map(({ addressType }) => addressType));
  const endpointsOf = ({ metadata, spec, status }: ServedPod): CurrentEndpoint[] =>
    (status?.podIPs ?? []).flatMap(({ ip }, index) => {
      const addressType = ip.includes(':') ? 'IPv6' : 'IPv4';
      if (families.size > 0 ? !families.has(addressType) : index > 0) return [];
      const isServing = status?.conditions?.some((it) => it.type === 'Ready' && it.status === 'True') ?? false;
      const endpoint = {
        address: ip,
        ready: isServing && !metadata.deletionTimestamp,
        serving: isServing,
        hostname: spec?.subdomain === after.name ? spec.hostname : undefined,
        nodeName: spec?.nodeName,
        zone: zones.get(spec?.nodeName ?? ''),
        podName: metadata.name,
        podUid: metadata.uid,
      };
      return { endpoint, addressType, portNamed: (name: string) => containerPortOf(spec, name) };
    });
  return pods.flatMap(endpointsOf);
}

/** The slices of the pods that stay, and a prediction for each workload that starts new ones. */
export function appliedSlices(
  service: Service,
  current: readonly CurrentEndpoint[],
  workloads: Workloads,
  annotationPrefixes: readonly string[],
): { slices: Slice[]; predictions: Prediction[] } {
  const byOwner = groupBy(current, ({ endpoint }) => workloads.ownerOf(endpoint.podName));
  const staying = [...byOwner].flatMap(([owner, endpoints]) =>
    (owner ? endpoints.filter(staysIn(service, owner)) : endpoints).map(({ endpoint, addressType, portNamed }) => {
      const template = owner?.after.spec?.template?.spec;
      const ports = slicePorts(service, (name) => containerPortOf(template, name) ?? portNamed(name));
      return { endpoint, addressType, ports };
    }),
  );
  const common = { key: service.key, serviceKey: service.key, managedBy: SLICE_CONTROLLER };
  const groups = groupBy(staying, ({ addressType, ports }) => JSON.stringify([addressType, ports]));
  // The controller gives a Service with no pods an empty slice.
  const slices = (groups.size > 0 ? [...groups.values()] : [[]]).map((group) => ({
    ...common,
    addressType: group[0]?.addressType ?? 'IPv4',
    ports: group[0]?.ports ?? [],
    endpoints: group.map(({ endpoint }) => endpoint),
  }));
  const predictions = workloads.selectable.flatMap((workload) => {
    const coming = comingPods(service, workload, byOwner.get(workload) ?? []);
    return predictionFor(service, workload.after, annotationPrefixes, coming) ?? [];
  });
  return { slices, predictions: predictions.filter(({ pods }) => pods.length > 0) };
}

/** A manifest with no `replicas` leaves the number as it is. */
function scaled({ before, after }: ProposedWorkload): RawWorkload {
  return { ...after, spec: { ...after.spec, replicas: after.spec?.replicas ?? before?.spec?.replicas } };
}

/** Which of a Deployment's pods go cannot be foreseen, so placeholders stand for all that are left. */
function losesUnknownPods(workload: ProposedWorkload): boolean {
  const { kind, spec } = scaled(workload);
  return kind !== 'StatefulSet' && (spec?.replicas ?? 0) < (workload.before?.spec?.replicas ?? 0);
}

function staysIn({ selector = {} }: Service, workload: ProposedWorkload): (it: CurrentEndpoint) => boolean {
  const { before, after } = workload;
  // A selector may also need a label that pods get while they run, such as the role of a database's primary.
  const losesLabel = before !== undefined && selectsTemplate(selector, before) && !selectsTemplate(selector, after);
  if (losesLabel || losesUnknownPods(workload)) return () => false;
  if (after.kind !== 'StatefulSet') return () => true;
  const names = new Set(podsOf(scaled(workload)).map(({ metadata }) => metadata.name));
  return ({ endpoint }) => names.has(endpoint.podName ?? '');
}

function comingPods(service: Service, workload: ProposedWorkload, current: readonly CurrentEndpoint[]): RawPod[] {
  const { before, after } = workload;
  const pods = podsOf(scaled(workload));
  if (!before || !selectsTemplate(service.selector ?? {}, before) || losesUnknownPods(workload)) return pods;
  const existing = [
    ...podsOf(before).map(({ metadata }) => metadata.name),
    ...(after.kind === 'StatefulSet' ? current.map(({ endpoint }) => endpoint.podName) : []),
  ];
  const names = new Set(existing);
  return pods.filter(({ metadata }) => !names.has(metadata.name));
}

/** A pod as it will be once it has been restarted from its workload's new template. It keeps its node and address. */
export function appliedPod(pod: Pod, { before, after }: ProposedWorkload, annotationPrefixes: readonly string[]): Pod {
  const templateOf = (workload: RawWorkload | undefined): Pod => {
    const { metadata, spec } = workload?.spec?.template ?? {};
    return trimPod({ metadata: { ...metadata, name: pod.name }, spec }, annotationPrefixes);
  };
  const [old, next] = [templateOf(before), templateOf(after)];
  const merged = (field: 'labels' | 'annotations'): Labels => ({
    ...Object.fromEntries(Object.entries(pod[field]).filter(([key]) => !Object.hasOwn(old[field], key))),
    ...next[field],
  });
  // An admission webhook may have added a container with a host port.
  const added = pod.hostPorts.filter(({ hostPort }) => !old.hostPorts.some((it) => it.hostPort === hostPort));
  return {
    ...pod,
    labels: merged('labels'),
    annotations: merged('annotations'),
    hostname: after.kind === 'StatefulSet' ? pod.hostname : next.hostname,
    hostNetwork: next.hostNetwork,
    hostPorts: [...next.hostPorts, ...(old.hostNetwork ? [] : added)],
  };
}
