import { parseAddress } from '../dns/addresses.ts';
import { isRouted, type ExposeOptions } from '../desired/annotations/expose-options.ts';
import type { ResolvedEndpoint } from '../desired/resolved-endpoint.ts';
import { type Labels, type Service } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { hasLabels } from '../desired/selector.ts';
import { groupBy } from '../base/groups.ts';
import { compareText, counted, someOf } from '../base/wording.ts';
import type { Site } from './design.ts';
import { asClause } from './optional-informer.ts';
import { distinctLabel, noteOn, type Existing } from './objects.ts';

// Which pods get a way in.

export const POD_NAME_LABEL = 'statefulset.kubernetes.io/pod-name';
const POD_INDEX_LABEL = 'apps.kubernetes.io/pod-index';

export interface PodBackend {
  readonly pod: string;
  /** The name of its own Service, and of its route. */
  readonly backend: string;
  /** One for each address. None for a StatefulSet's pod that is away. */
  readonly resolvedEndpoints: readonly ResolvedEndpoint[];
  readonly statefulSet: string | undefined;
  /** Its Pod has not been seen, so its objects stay as they are. */
  readonly isUnknown: boolean;
}

export interface Roster {
  readonly podBackends: readonly PodBackend[];
  readonly overCap: readonly string[];
}

/** `seated` are the pods of the last pass, whose objects may be on their way. */
export function rosterOf(
  serviceState: ServiceState,
  options: ExposeOptions,
  site: Site,
  { cap, exposedPods }: { cap: number; exposedPods: ReadonlySet<string> },
): Roster {
  const { service } = serviceState;
  const isPod = ({ endpoint: { podName, address, isPredicted } }: ResolvedEndpoint): boolean =>
    podName !== undefined && (isPredicted === true || parseAddress(address) !== undefined);
  const present = groupBy(serviceState.resolvedEndpoints.filter(isPod), ({ endpoint }) => endpoint.podName ?? '');
  const candidates = [...present].map(([pod, resolvedEndpoints]) => presentBackend(service, pod, resolvedEndpoints));

  const holders = new Set<string>();
  for (const object of site.objects) {
    const pod = noteOn(object, 'pod');
    if (object.kind !== 'Service' || !pod || object.isTerminating) continue;
    holders.add(pod);
    if (!present.has(pod) && !isRouted(options.kind)) candidates.push(...absentBackend(service, pod, object, site));
  }
  // Watching from the start finds a missing permission before the first restart does.
  const statefulSet = candidates.find((it) => it.statefulSet)?.statefulSet;
  const problem = statefulSet && !isRouted(options.kind) && site.statefulSet(statefulSet).problem;
  if (problem) site.notice('failed', `scaling down does not release a pod's ${options.kind}: ${asClause(problem)}`);

  // Nobody loses a seat to a newcomer, nor to a lower cap.
  const podBackends = candidates.filter(({ pod }) => holders.has(pod));
  const newcomers = candidates
    .filter(({ pod }) => !holders.has(pod))
    .sort((a, b) => Number(exposedPods.has(b.pod)) - Number(exposedPods.has(a.pod)) || inPodOrder(a.pod, b.pod));
  const room = Math.max(0, cap - podBackends.length);
  const overCap = newcomers.slice(room).map(({ pod }) => pod);
  if (overCap.length > 0) {
    site.notice(
      'skipped',
      `a Service may expose ${counted(cap, 'pod')}, which leaves out ${someOf(overCap)}; have the operator raise --expose-max-pods.`,
    );
  }
  return {
    podBackends: [...podBackends, ...newcomers.slice(0, room)].sort((a, b) => inPodOrder(a.pod, b.pod)),
    overCap,
  };
}

/** Puts db-2 before db-10. */
function inPodOrder(left: string, right: string): number {
  return left.length - right.length || compareText(left, right);
}

function backendName({ name }: Service, pod: string): string {
  const whole = `${name}-${pod}`;
  return pod.endsWith('?') ? whole : distinctLabel(whole);
}

function presentBackend(service: Service, name: string, listed: readonly ResolvedEndpoint[]): PodBackend {
  // While a pod is replaced, one slice can still list its predecessor.
  const resolvedEndpoints = listed.filter(({ pod }) => pod);
  const isStateful = resolvedEndpoints[0]?.pod?.labels[POD_NAME_LABEL] === name;
  return {
    pod: name,
    backend: backendName(service, name),
    resolvedEndpoints,
    statefulSet: isStateful ? /^(.+)-\d+$/.exec(name)?.[1] : undefined,
    isUnknown: resolvedEndpoints.length === 0,
  };
}

/** A pod that is in no slice keeps its seat for as long as its StatefulSet will bring it back to this Service. */
function absentBackend(service: Service, pod: string, backend: Existing, site: Site): PodBackend[] {
  const statefulSet = noteOn(backend, 'statefulSet');
  if (!statefulSet) return [];
  const { isKnown, item } = site.statefulSet(statefulSet);
  const podBackend = { pod, backend: backend.name, resolvedEndpoints: [], statefulSet, isUnknown: !isKnown };
  if (!isKnown) return [podBackend];
  const ordinal = Number(pod.slice(statefulSet.length + 1));
  if (!item || ordinal < item.firstOrdinal || ordinal >= item.firstOrdinal + item.replicas) return [];
  // The labels that it last matched count too, since an operator may add some only once the pod runs.
  const labels: Labels = {
    ...backend.content.spec?.selector,
    ...item.podLabels,
    [POD_NAME_LABEL]: pod,
    [POD_INDEX_LABEL]: String(ordinal),
  };
  return hasLabels(labels, service.selector ?? {}) ? [podBackend] : [];
}
