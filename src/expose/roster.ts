import { parseAddress } from '../dns/addresses.ts';
import { isRouted, type ExposeOptions } from '../records/expose-options.ts';
import type { Member } from '../records/member.ts';
import { FORECAST_ADDRESS, type Labels, type Service } from '../records/objects.ts';
import type { Publication } from '../records/publication.ts';
import { hasLabels } from '../records/selector.ts';
import { groupBy } from '../util/groups.ts';
import { compareText, counted, someOf } from '../util/wording.ts';
import type { Site } from './design.ts';
import { asClause } from './feed.ts';
import { distinctLabel, noteOn, type Existing } from './objects.ts';

// Which pods get a way in.

export const POD_NAME_LABEL = 'statefulset.kubernetes.io/pod-name';
const POD_INDEX_LABEL = 'apps.kubernetes.io/pod-index';

export interface Seat {
  readonly pod: string;
  /** The name of its own Service, and of its route. */
  readonly backend: string;
  /** One for each address. None for a StatefulSet's pod that is away. */
  readonly members: readonly Member[];
  readonly statefulSet: string | undefined;
  /** Its Pod has not been seen, so its objects stay as they are. */
  readonly isUnknown: boolean;
}

export interface Roster {
  readonly seats: readonly Seat[];
  readonly overCap: readonly string[];
}

/** `seated` are the pods of the last pass, whose objects may be on their way. */
export function rosterOf(
  publication: Publication,
  options: ExposeOptions,
  site: Site,
  { cap, seated }: { cap: number; seated: ReadonlySet<string> },
): Roster {
  const { service } = publication;
  const isPod = ({ endpoint: { podName, address } }: Member): boolean =>
    podName !== undefined && (address === FORECAST_ADDRESS || parseAddress(address) !== undefined);
  const present = groupBy(publication.members.filter(isPod), ({ endpoint }) => endpoint.podName ?? '');
  const candidates = [...present].map(([pod, members]) => presentSeat(service, pod, members));

  const holders = new Set<string>();
  for (const object of site.objects) {
    const pod = noteOn(object, 'pod');
    if (object.kind !== 'Service' || !pod || object.isTerminating) continue;
    holders.add(pod);
    if (!present.has(pod) && !isRouted(options.kind)) candidates.push(...awaySeat(service, pod, object, site));
  }
  // Watching from the start finds a missing permission before the first restart does.
  const statefulSet = candidates.find((it) => it.statefulSet)?.statefulSet;
  const problem = statefulSet && !isRouted(options.kind) && site.statefulSet(statefulSet).problem;
  if (problem) site.notice('failed', `scaling down does not release a pod's ${options.kind}: ${asClause(problem)}`);

  // Nobody loses a seat to a newcomer, nor to a lower cap.
  const seats = candidates.filter(({ pod }) => holders.has(pod));
  const newcomers = candidates
    .filter(({ pod }) => !holders.has(pod))
    .sort((a, b) => Number(seated.has(b.pod)) - Number(seated.has(a.pod)) || inPodOrder(a.pod, b.pod));
  const room = Math.max(0, cap - seats.length);
  const overCap = newcomers.slice(room).map(({ pod }) => pod);
  if (overCap.length > 0) {
    site.notice(
      'skipped',
      `a Service may expose ${counted(cap, 'pod')}, which leaves out ${someOf(overCap)}; have the operator raise --expose-max-pods.`,
    );
  }
  return { seats: [...seats, ...newcomers.slice(0, room)].sort((a, b) => inPodOrder(a.pod, b.pod)), overCap };
}

/** Puts db-2 before db-10. */
function inPodOrder(left: string, right: string): number {
  return left.length - right.length || compareText(left, right);
}

function backendName({ name }: Service, pod: string): string {
  const whole = `${name}-${pod}`;
  return pod.endsWith(FORECAST_ADDRESS) ? whole : distinctLabel(whole);
}

function presentSeat(service: Service, name: string, listed: readonly Member[]): Seat {
  // While a pod is replaced, one slice can still list its predecessor.
  const members = listed.filter(({ pod }) => pod);
  const isStateful = members[0]?.pod?.labels[POD_NAME_LABEL] === name;
  return {
    pod: name,
    backend: backendName(service, name),
    members,
    statefulSet: isStateful ? /^(.+)-\d+$/.exec(name)?.[1] : undefined,
    isUnknown: members.length === 0,
  };
}

/** A pod that is in no slice keeps its seat for as long as its StatefulSet will bring it back to this Service. */
function awaySeat(service: Service, pod: string, backend: Existing, site: Site): Seat[] {
  const statefulSet = noteOn(backend, 'statefulSet');
  if (!statefulSet) return [];
  const { isKnown, item } = site.statefulSet(statefulSet);
  const seat = { pod, backend: backend.name, members: [], statefulSet, isUnknown: !isKnown };
  if (!isKnown) return [seat];
  const ordinal = Number(pod.slice(statefulSet.length + 1));
  if (!item || ordinal < item.firstOrdinal || ordinal >= item.firstOrdinal + item.replicas) return [];
  // The labels that it last matched count too, since an operator may add some only once the pod runs.
  const labels: Labels = {
    ...backend.content.spec?.selector,
    ...item.podLabels,
    [POD_NAME_LABEL]: pod,
    [POD_INDEX_LABEL]: String(ordinal),
  };
  return hasLabels(labels, service.selector ?? {}) ? [seat] : [];
}
