import { groupBy } from '../base/groups.ts';
import { compareText, counted, someOf } from '../base/wording.ts';
import { isRouted, type ExposeOptions } from '../desired/annotations/expose-options.ts';
import { awaitsAnswer } from '../desired/doubt.ts';
import type { Labels, Service } from '../desired/objects.ts';
import type { ResolvedEndpoint } from '../desired/resolved-endpoint.ts';
import { hasLabels } from '../desired/selector.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { parseAddress } from '../dns/addresses.ts';
import { lingerDeadline } from '../plan/deletion.ts';
import type { ReconcileContext } from './context.ts';
import { annotationOn, distinctLabel, type Existing } from './objects.ts';
import { asClause } from './optional-informer.ts';

// Which pods get a Service of their own, and for how long they keep it.

export const POD_NAME_LABEL = 'statefulset.kubernetes.io/pod-name';
const POD_INDEX_LABEL = 'apps.kubernetes.io/pod-index';

export interface PodBackend {
  readonly pod: string;
  /** The name of the pod's own Service, and of its route. */
  readonly backend: string;
  /**
   * | Presence  | Means                                                                   |
   * | --------- | ----------------------------------------------------------------------- |
   * | `present` | A slice lists the pod                                                   |
   * | `unseen`  | A slice lists it, but its Pod has not arrived. Its objects do not grow  |
   * | `away`    | No slice lists it, but it may come back. Its Service leads nowhere      |
   */
  readonly presence: 'present' | 'unseen' | 'away';
  /** One for each address of a pod that is present. */
  readonly resolvedEndpoints: readonly ResolvedEndpoint[];
  readonly statefulSet: string | undefined;
  /** Whether a later pod can have the same name. */
  readonly hasStableName: boolean;
  /** When the linger of a pod that is away ends, in seconds since 1970. Undefined while its StatefulSet expects it. */
  readonly keepUntil: number | undefined;
}

/** Chooses one Service's pods. It remembers its last choice, because the objects for that may not be written yet. */
export class PodSelection {
  private chosen: ReadonlyMap<string, PodBackend> = new Map();

  constructor(private readonly maxPods: number) {}

  choose(state: ServiceState, options: ExposeOptions, context: ReconcileContext): PodBackend[] {
    const services = new Map<string, Existing>();
    for (const object of context.objects) {
      const pod = annotationOn(object, 'pod');
      if (object.kind === 'Service' && pod && !object.isTerminating) services.set(pod, object);
    }
    const listed = groupBy(state.resolvedEndpoints.filter(isOfPod), ({ endpoint }) => endpoint.podName ?? '');
    const candidates = [...listed].map(([pod, endpoints]) => listedBackend(state.service, pod, endpoints));
    for (const [pod, object] of services)
      if (!listed.has(pod)) candidates.push(...this.awayBackend(state, options, pod, object, context));
    reportUnreadableStatefulSets(candidates, options, context);

    // No pod loses its Service to a newcomer or to a lower limit, unless it is only lingering.
    const lingering = candidates.filter(({ keepUntil }) => keepUntil !== undefined);
    const established = candidates.filter(({ pod, keepUntil }) => services.has(pod) && keepUntil === undefined);
    const newcomers = candidates
      .filter((it) => !services.has(it.pod) && !hasBadValue(it))
      .sort((a, b) => Number(this.chosen.has(b.pod)) - Number(this.chosen.has(a.pod)) || inPodOrder(a, b));
    const room = Math.max(0, this.maxPods - established.length);
    const admitted = newcomers.slice(0, room);
    const evictions = Math.min(admitted.length, Math.max(0, admitted.length + lingering.length - room));
    if (newcomers.length > room) {
      const leftOut = someOf(newcomers.slice(room).map(({ pod }) => pod));
      context.notice(
        'skipped',
        `a Service may expose ${counted(this.maxPods, 'pod')}, which leaves out ${leftOut}; have the administrator raise --expose-max-pods.`,
      );
    }
    lingering.sort((a, b) => (a.keepUntil ?? 0) - (b.keepUntil ?? 0));
    const chosen = [...established, ...admitted, ...lingering.slice(evictions)].sort(inPodOrder);
    // A deadline that has passed is remembered until its Service has gone, so that the linger does not start again.
    const expired = [...this.chosen].filter(([pod, it]) => it.keepUntil && services.has(pod) && !listed.has(pod));
    this.chosen = new Map([...expired, ...chosen.map((it) => [it.pod, it] as const)]);
    return chosen;
  }

  private awayBackend(
    { service, config }: ServiceState,
    { kind }: ExposeOptions,
    pod: string,
    object: Existing,
    context: ReconcileContext,
  ): PodBackend[] {
    const statefulSet = annotationOn(object, 'statefulSet');
    const hasStableName = (statefulSet ?? ordinalOf(pod) ?? annotationOn(object, 'stableName')) !== undefined;
    const away = { pod, backend: object.name, presence: 'away', resolvedEndpoints: [], statefulSet } as const;
    if (statefulSet && !isRouted(kind) && mayBringBack(statefulSet, pod, service, object, context))
      return [{ ...away, hasStableName, keepUntil: undefined }];
    // A Service of another type is not worth keeping: the pod would get a new balancer or port anyway.
    if (!hasStableName || config.lingerMs === 0 || object.content.spec?.type !== serviceTypeFor(kind)) return [];

    const stored = Number(annotationOn(object, 'keepUntil')) || undefined;
    const last = this.chosen.get(pod);
    // The stored deadline is that of an earlier absence if the pod has been back since.
    const keepUntil = lingerDeadline(last ? last.keepUntil : stored, config.lingerMs, context.now);
    if (keepUntil * 1000 <= context.now) return [];
    context.requeueAt = Math.min(context.requeueAt, keepUntil * 1000);
    return [{ ...away, hasStableName, keepUntil }];
  }
}

export function serviceTypeFor(kind: ExposeOptions['kind']): string {
  return isRouted(kind) ? 'ClusterIP' : kind;
}

/** The number that ends a pod's name. A generated suffix has five characters, which can all be digits. */
export function ordinalOf(pod: string): number | undefined {
  const digits = /-(\d{1,4})$/.exec(pod)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

function isOfPod({ endpoint: { podName, address, isPredicted }, isDangling }: ResolvedEndpoint): boolean {
  return podName !== undefined && !isDangling && (isPredicted === true || parseAddress(address) !== undefined);
}

/** Such a pod gets no record, so nothing is opened for it. */
function hasBadValue({ resolvedEndpoints }: PodBackend): boolean {
  return resolvedEndpoints.some(({ doubt }) => doubt && !awaitsAnswer(doubt));
}

/** Puts db-2 before db-10. */
function inPodOrder({ pod: left }: PodBackend, { pod: right }: PodBackend): number {
  return left.length - right.length || compareText(left, right);
}

function listedBackend(service: Service, name: string, listed: readonly ResolvedEndpoint[]): PodBackend {
  // While a pod is replaced, one slice can still list its predecessor.
  const resolvedEndpoints = listed.filter(({ pod }) => pod);
  const { pod, endpoint } = resolvedEndpoints[0] ?? {};
  const isStateful = pod?.labels[POD_NAME_LABEL] === name;
  // The name of a predicted Deployment's pod is only shown, and has a placeholder that must stay readable.
  const isPlaceholder = endpoint?.isPredicted && !isStateful;
  const fullName = `${service.name}-${name}`;
  return {
    pod: name,
    backend: isPlaceholder ? fullName : distinctLabel(fullName),
    presence: pod ? 'present' : 'unseen',
    resolvedEndpoints,
    statefulSet: isStateful ? /^(.+)-\d+$/.exec(name)?.[1] : undefined,
    hasStableName: isStateful || ordinalOf(name) !== undefined || pod?.hostname === name,
    keepUntil: undefined,
  };
}

/** Whether the StatefulSet will, or may, bring the pod back into this Service. */
function mayBringBack(
  statefulSet: string,
  pod: string,
  service: Service,
  backend: Existing,
  context: ReconcileContext,
): boolean {
  const { isKnown, item } = context.statefulSet(statefulSet);
  if (!isKnown) return true;
  const ordinal = Number(pod.slice(statefulSet.length + 1));
  if (!item || ordinal < item.firstOrdinal || ordinal >= item.firstOrdinal + item.replicas) return false;
  // The labels that it last matched count too, since an operator may add some only once the pod runs.
  const labels: Labels = {
    ...backend.content.spec?.selector,
    ...item.podLabels,
    [POD_NAME_LABEL]: pod,
    [POD_INDEX_LABEL]: String(ordinal),
  };
  return hasLabels(labels, service.selector ?? {});
}

/** Watching from the start finds a missing permission before the first restart does. */
function reportUnreadableStatefulSets(
  podBackends: readonly PodBackend[],
  { kind }: ExposeOptions,
  context: ReconcileContext,
): void {
  const statefulSet = podBackends.find((it) => it.statefulSet)?.statefulSet;
  const problem = statefulSet && !isRouted(kind) && context.statefulSet(statefulSet).problem;
  if (problem) context.notice('failed', `scaling down does not release a pod's ${kind}: ${asClause(problem)}`);
}
