import type { Notice } from '../desired/notice.ts';
import { namespaceOf } from '../desired/objects.ts';
import { isWildcard, parentOf, passesFilter } from '../dns/names.ts';
import { answersWithAddresses, type RecordType } from '../dns/record-set.ts';
import type { Claim } from '../ownership/marker.ts';
import type { Owner } from '../ownership/owner.ts';
import type { ZoneContents } from '../ownership/zone-contents.ts';
import { diffName } from './differ.ts';
import type { DiffContext } from './draft.ts';
import { planPurge, planRelease } from './handover.ts';
import { NO_PLAN, type NamePlan, type Policy } from './plan.ts';
import { NOT_PUBLISHED, type TargetStatus } from './srv-index.ts';
import { nothingWantedAt, withOnlyRemovals, type WantedName } from './wanted-name.ts';
import type { ZoneView } from './zone-view.ts';
import type { PlanZone } from './zones.ts';

export type Goal = { readonly kind: 'sync' | 'adopt' | 'purge' } | { readonly kind: 'release'; readonly to: string };

export interface PlanSettings {
  readonly policy: Policy;
  readonly prune: boolean;
  readonly goal: Goal;
}

export interface Planning<Zone extends PlanZone> {
  readonly view: ZoneView<Zone>;
  readonly owner: Owner;
  readonly settings: PlanSettings;
}

export interface Planned<Zone> {
  readonly name: string;
  /** For each zone that could hold the name and has been read. */
  readonly plans: readonly { readonly zone: Zone; readonly wanted: WantedName; readonly plan: NamePlan }[];
  /** Notices that belong to no zone. */
  readonly notices: readonly Notice[];
}

/**
 * Decides afresh who holds each hostname among `names`. Returns those whose holder changed, and adds the names that
 * their Services ask for to `names`, with those of other namespaces' hostnames under them.
 */
export function settleHostnames(view: ZoneView<PlanZone>, names: Set<string>): string[] {
  const { parts, desired, existingOwners } = view;
  const changed = [...names].filter((name) => parts.arbiter.settle(name, existingOwners));
  const affected = new Set(changed.flatMap((hostname) => [hostname, ...parts.arbiter.rivalsUnder(hostname)]));
  for (const hostname of affected) {
    names.add(hostname);
    for (const { service } of desired.specsFor(hostname))
      for (const { candidates } of desired.serviceState(service.key)?.resolvedEndpoints ?? [])
        for (const { name } of candidates) names.add(name);
  }
  // Where markers protect nobody, a new holder also displaces other namespaces' names below its hostname.
  if (changed.length > 0 && view.router.isPerReplica)
    for (const name of namesBelow(new Set(changed), desired.names())) names.add(name);
  return changed;
}

function* namesBelow(hostnames: ReadonlySet<string>, names: Iterable<string>): Iterable<string> {
  for (const name of names) {
    let above = parentOf(name);
    while (above && !hostnames.has(above)) above = parentOf(above);
    if (above) yield name;
  }
}

/** Plans each name in its zones, and notes the outcome in the SRV index. Pods' names go before the SRV and PTR sets that point at them. */
export function* planRound<Zone extends PlanZone>(
  planning: Planning<Zone>,
  names: ReadonlySet<string>,
  now: number,
): Iterable<Planned<Zone>> {
  const { view } = planning;
  const { desired, parts } = view;
  const contexts = new Map<Zone, DiffContext>();
  const pointers = new Set<string>();
  const planEverywhere = (name: string): Planned<Zone> => {
    const isAsked = view.isAsked(name);
    const plans: Planned<Zone>['plans'][number][] = [];
    for (const zone of view.router.routeOf(name).enclosing) {
      const { contents } = zone;
      if (contents && !contexts.has(zone)) contexts.set(zone, diffContextOf(planning, zone, contents));
      const context = contexts.get(zone);
      const planned = context && planInZone(planning, zone, context, name, now);
      if (planned) plans.push(planned);
      if (!isAsked) parts.srvIndex.delete(zone, name);
      else if (parts.srvIndex.set(zone, name, statusOf(planned?.plan ?? NO_PLAN)))
        for (const pointer of desired.namesPointingAt(name)) pointers.add(pointer);
    }
    return { name, plans, notices: view.zonelessNotices(name) };
  };
  for (const name of names) {
    const type = desired.candidatesAt(name)[0]?.type;
    if (type === 'SRV' || type === 'PTR') pointers.add(name);
    else yield planEverywhere(name);
    // A wildcard would answer for the target of its parent's parking CNAME.
    if (isWildcard(name) && !names.has(parentOf(name))) yield planEverywhere(parentOf(name));
  }
  for (const name of pointers) yield planEverywhere(name);
}

function statusOf({ publishedFor, isUndecided }: NamePlan): TargetStatus {
  if (publishedFor) return { kind: 'published', service: publishedFor };
  return isUndecided ? { kind: 'undecided' } : NOT_PUBLISHED;
}

export function diffContextOf<Zone extends PlanZone>(
  { view, owner, settings: { goal, policy } }: Planning<Zone>,
  zone: Zone,
  contents: ZoneContents,
): DiffContext {
  const { domainFilter, recordTypes } = view.desired.settings;
  const ending = `.${zone.name}`;
  return {
    owner,
    contents,
    zoneName: zone.name,
    policy: goal.kind === 'purge' || goal.kind === 'release' ? 'sync' : policy,
    storedForm: zone.storedForm,
    sharedSets: zone.capabilities.sharedSets,
    adoptsUnowned: goal.kind === 'adopt',
    mayWriteCname: recordTypes.includes('CNAME'),
    noGrowth: false,
    mayWriteAt: (markerName) => markerName.endsWith(ending) && passesFilter(markerName, domainFilter),
  };
}

function planInZone<Zone extends PlanZone>(
  { view, settings: { goal } }: Planning<Zone>,
  zone: Zone,
  context: DiffContext,
  name: string,
  now: number,
): Planned<Zone>['plans'][number] {
  const { domainFilter, recordTypes } = view.desired.settings;
  if (!passesFilter(name, domainFilter) || staysWithItsShard(view, context, name))
    return { zone, wanted: nothingWantedAt(name), plan: NO_PLAN };
  if (goal.kind === 'purge' || goal.kind === 'release') {
    const owned = context.contents
      .ownedAt(name)
      .filter(({ key }) => recordTypes.includes(key.type as RecordType))
      .filter(({ service }) => view.parts.evidence.coversNamespace(namespaceOf(service)));
    const plan = goal.kind === 'release' ? planRelease(name, owned, context, goal.to) : planPurge(name, owned, context);
    return { zone, wanted: nothingWantedAt(name), plan };
  }

  const wanted = view.wantedAt(zone, name, now);
  let plan = diffName(wanted, context);
  const unstorable = plan.skips.filter(({ kind }) => kind === 'failed');
  if (unstorable.length > 0) {
    // What the provider cannot store is like any other bad value: the old values stay only while they are wanted.
    const isRefused = (type: string): boolean =>
      unstorable.some(({ key }) => key.type === type || (answersWithAddresses(key.type) && answersWithAddresses(type)));
    const narrowed = withOnlyRemovals(wanted, context.contents, isRefused, (owned) => view.decide(owned, now, true));
    const fallback = diffName(narrowed, context);
    plan = { ...fallback, skips: [...unstorable, ...fallback.skips.filter(({ kind }) => kind !== 'failed')] };
  }
  if (goal.kind !== 'adopt') return { zone, wanted, plan };
  const changeGroups = plan.changeGroups.filter(({ actions }) => actions.some(({ kind }) => kind === 'adopt'));
  return { zone, wanted, plan: { ...plan, changeGroups } };
}

/**
 * A takeover from another shard of this cluster leaves it the Services that our filters leave out. A name that we ask
 * for, or have a claim at, is always planned, so that our addresses there follow their pods.
 */
function staysWithItsShard(view: ZoneView<PlanZone>, { contents, owner }: DiffContext, name: string): boolean {
  if (owner.settings.migrateFrom.length === 0 || view.isAsked(name)) return false;
  const claims = contents.ownedAt(name).flatMap((owned) => owned.claims);
  const isLeftToShard = (claim: Claim): boolean =>
    !owner.holds(claim) &&
    claim.cluster === owner.settings.cluster &&
    view.desired.exclusion(claim.service ?? '') === 'filtered';
  return claims.length > 0 && claims.every(isLeftToShard);
}
