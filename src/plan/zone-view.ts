import { THE_SERVICE, type CandidateRecord } from '../desired/candidate.ts';
import type { DesiredState } from '../desired/desired-state.ts';
import { isForPrivateZones, type HostnameSpec } from '../desired/hostname-spec.ts';
import { distinctSpecs, mergeCandidates, type WantedSet } from '../desired/merge.ts';
import type { Notice } from '../desired/notice.ts';
import { namespaceOf, type ServiceKey } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { isAddressType, isGloballyRoutable } from '../dns/addresses.ts';
import { isWithin, passesFilter } from '../dns/names.ts';
import { isParkingCname } from '../dns/parked-name.ts';
import { answersWithAddresses, isSameSlot, keyOf, srvTargetOf } from '../dns/record-set.ts';
import type { ExistingOwners, HostnameArbiter } from '../ownership/hostname-arbiter.ts';
import { ruleAgainst, rulingOnStored } from '../ownership/name-rules.ts';
import type { OwnedSet } from '../ownership/zone-contents.ts';
import { decideForService, decideForSet, type DeletionContext, type DeletionDecision } from './deletion.ts';
import { doubtfulServicesAt, keptSetsAt, mustWaitFor, withKeptSets, type NameInZone } from './doubtful-services.ts';
import { existingOwnersIn } from './existing-owners.ts';
import { NameAdmission } from './name-admission.ts';
import { isHeldOutsideDomains, OUTSIDE_DOMAINS, setsHeldOutsideDomains } from './outside-domains.ts';
import type { Skip } from './skip.ts';
import { withPublishedValues } from './predicted-sets.ts';
import type { SrvIndex } from './srv-index.ts';
import { EMPTY, nothingWantedAt, type WantedName } from './wanted-name.ts';
import { delegationAbove, type PlanZone, type ZoneRouter } from './zones.ts';

export interface ViewParts extends DeletionContext {
  readonly arbiter: HostnameArbiter;
  readonly srvIndex: SrvIndex;
}

const NONE: readonly never[] = [];
const isUnread = ({ contents }: PlanZone): boolean => !contents;

/** The wanted records as each zone should hold them. Every command asks here, and asking changes nothing. */
export class ZoneView<Zone extends PlanZone> {
  readonly desired: DesiredState;
  readonly existingOwners: ExistingOwners;
  readonly admission: NameAdmission;
  /** The annotation that turns the provider's proxy on, if it has one. */
  private readonly proxyKey: string | undefined;

  constructor(
    readonly parts: ViewParts,
    readonly router: ZoneRouter<Zone>,
  ) {
    this.desired = parts.desired;
    const annotations = [...parts.desired.settings.providerAnnotations];
    this.proxyKey = annotations.find(([, { role, isInUse }]) => isInUse && role === 'proxy')?.[0];
    this.existingOwners = existingOwnersIn(router);
    this.admission = new NameAdmission(parts.desired, parts.arbiter, this.existingOwners);
  }

  /** Whether any Service asks for the name now, or takes it as its hostname. */
  isAsked(name: string): boolean {
    return this.desired.candidatesAt(name).length > 0 || this.desired.specsFor(name).size > 0;
  }

  wantedAt(zone: Zone, name: string, now: number): WantedName {
    const { desired, evidence, prune } = this.parts;
    const { contents } = zone;
    if (!contents || !passesFilter(name, desired.settings.domainFilter)) return nothingWantedAt(name);
    const route = this.router.routeOf(name);
    const delegation = delegationAbove(name, zone.name, contents);
    const isHome = route.chosen.includes(zone) && !delegation;
    const admitted = isHome
      ? this.admission.admit(name, desired.settings.zoneVisibility ?? zone.visibility ?? 'public')
      : undefined;
    const candidates = admitted?.candidates ?? NONE;
    const at: NameInZone = { desired, evidence, prune, name, contents, candidates };
    const notices = [
      ...(admitted?.notices ?? (route.chosen.includes(zone) ? this.delegationNotices(zone, name, delegation) : NONE)),
    ];
    const doubtful = [...doubtfulServicesAt(at)];

    const srvTargets = new Map<string, string>();
    const { sets: merged, unreadHome } = this.merge(zone, at, srvTargets, notices);
    // A copy in a parent zone goes only once the deeper zone is known to be there. And which namespace was first is
    // in the markers, which may be in a zone that has not been read.
    const lacksZone = isHome
      ? this.dependsOnUnreadZone(name) && this.admission.isContested(name)
      : route.chosen.some(isUnread) && this.isAsked(name);
    const isOutsideDomains = isHome && contents.ownedAt(name).some((owned) => isHeldOutsideDomains(owned, at));
    const mayKeep = doubtful.length > 0 || isOutsideDomains;
    const unreadHomes = mayKeep ? this.homesOfStoredTargets(zone, at).filter(isUnread) : NONE;
    const isWaiting =
      lacksZone ||
      unreadHome !== undefined ||
      unreadHomes.length > 0 ||
      doubtful.some((state) => mustWaitFor(state, at, this.isPublicHalf(zone, name)));
    const kept = mayKeep && !isWaiting ? this.keptSets(zone, at, doubtful) : NONE;
    const skips = this.heldSkips(at, isWaiting ? undefined : kept);
    const sets = isWaiting
      ? merged.filter((set) => !lacksZone && isOfServiceAlone(set, at))
      : kept.length > 0
        ? withKeptSets(
            merged.filter((set) => !yieldsToKept(set, kept, skips)),
            kept,
          )
        : merged;

    const decisions = new Map<string, DeletionDecision>();
    const dependsOn = [...doubtful.map(({ service }) => service.key), ...(admitted?.heldNames ?? NONE)];
    if (lacksZone) dependsOn.push(...this.admission.namesThatDecide(name));
    if (unreadHome) dependsOn.push(unreadHome.name);
    for (const home of unreadHomes) dependsOn.push(home.name);
    // A kept SRV or PTR value is true only while the zone holds its target.
    for (const { type, values } of kept)
      if (type === 'SRV' || type === 'PTR') dependsOn.push(...values.map(srvTargetOf));
    for (const owned of isWaiting ? NONE : contents.ownedAt(name)) {
      if (sets.some((set) => isSameSlot(set, owned.key) && set.services.includes(owned.service))) continue;
      const decision = this.decide(owned, now, isHome && !isReplaced(owned, candidates));
      decisions.set(keyOf(owned.key), decision);
      dependsOn.push(decision.kind === 'park' ? decision.service : owned.service);
    }
    const migrating = contents.migratingAt(name).filter((it) => desired.serviceState(it)?.isUnread === false);
    notices.push(...this.proxyNotices(sets, at, zone));
    return {
      name,
      sets,
      // A plan is kept until it is sent, and an empty map takes as much memory as a record.
      decisions: decisions.size > 0 ? decisions : EMPTY,
      migrating: isWaiting ? NONE : migrating,
      srvTargets: srvTargets.size > 0 ? srvTargets : EMPTY,
      isWaiting,
      skips,
      notices,
      dependsOn,
    };
  }

  /** The stored values that no admitted candidate asks for, but that are still true. */
  private keptSets(zone: Zone, at: NameInZone, doubtful: readonly ServiceState[]): WantedSet[] {
    return withKeptSets(
      setsHeldOutsideDomains(at, (target, namespace) => !this.isMissing(target, namespace, zone, at.name)),
      keptSetsAt(at, doubtful, (target) => this.homeOfTarget(target, zone, at.name)?.contents),
    );
  }

  /** A pod's name can be in another zone than its Service's hostname, whose markers decide who may publish it. */
  private dependsOnUnreadZone(name: string): boolean {
    const isInUnreadZone = (it: string): boolean => this.router.routeOf(it).enclosing.some(isUnread);
    const specs = distinctSpecs(this.desired.candidatesAt(name));
    return isInUnreadZone(name) || specs.some(({ hostname }) => isInUnreadZone(hostname));
  }

  /** What becomes of a set that has no wanted value. */
  decide(owned: OwnedSet, now: number, mayPark: boolean): DeletionDecision {
    const { key, service } = owned;
    const decision = decideForSet(owned, this.parts, now);
    if (decision.kind !== 'park') return decision;
    const { namespaceDomains } = this.desired.settings;
    const ruling = rulingOnStored(key, namespaceOf(service), namespaceDomains, this.parts.prune);
    return mayPark && ruling === 'allowed' ? decision : { kind: 'delete', reason: 'no longer wanted' };
  }

  /** Whether some zone of this installation takes the candidate, leaving aside who else has its name. */
  canWrite({ name, type, spec }: CandidateRecord): boolean {
    const { recordTypes, namespaceDomains } = this.desired.settings;
    const isServed = ({ name: zoneName, contents }: Zone): boolean =>
      !contents || !delegationAbove(name, zoneName, contents);
    const isAllowed = recordTypes.includes(type) && !ruleAgainst(name, type, spec.service.namespace, namespaceDomains);
    if (isForPrivateZones(spec, this.desired.settings)) return false;
    return isAllowed && this.router.routeOf(name).chosen.some(isServed);
  }

  /** For a name that has no zone. Nothing is said about a domain that the filters leave out. */
  zonelessNotices(name: string): readonly Notice[] {
    if (this.router.routeOf(name).chosen.length > 0 || !passesFilter(name, this.desired.settings.domainFilter))
      return NONE;
    // Reverse zones are optional, and with --zone-visibility the other side's names are another installation's.
    const { zoneVisibility } = this.desired.settings;
    const isOurSide = ({ internal, config }: HostnameSpec): boolean =>
      zoneVisibility !== 'private' || internal || !config.nameSets.some((it) => it.internal);
    const expected = this.admission
      .admit(name)
      .candidates.filter(({ role, spec }) => role !== 'ptr' && isOurSide(spec));
    return distinctSpecs(expected).map(({ service, hostname }) => ({
      service: service.key,
      kind: 'skipped',
      text: `no zone holds ${isWithin(name, hostname) ? hostname : name}, so it is not published; create the zone, or check the zone and domain filters.`,
    }));
  }

  /** Whether an SRV target does not hold the namespace's addresses yet, in the zone where clients will find it. */
  isMissing(target: string, namespace: string, zone: Zone, srvName: string): boolean {
    const contents = this.homeOfTarget(target, zone, srvName)?.contents;
    return !contents?.at(target).some((set) => {
      const service = contents.ownedSetOf(set)?.service;
      const isNamespaces = !service || namespaceOf(service) === namespace;
      return answersWithAddresses(set.type) && isNamespaces && !isParkingCname(set);
    });
  }

  private merge(
    zone: Zone,
    at: NameInZone,
    srvTargets: Map<string, string>,
    notices: Notice[],
  ): { sets: WantedSet[]; unreadHome: Zone | undefined } {
    const { name, contents, candidates } = at;
    const isPublicHalf = this.isPublicHalf(zone, name);
    let unreadHome: Zone | undefined;
    const admits = ({ type, value, isPodAddress, podName, spec }: CandidateRecord): boolean => {
      if (isAddressType(type)) return !isPublicHalf || (!isPodAddress && (!value || isGloballyRoutable(value)));
      if (podName === undefined) return true;
      const home = this.homeOfTarget(podName, zone, name);
      if (!home) return false;
      if (!home.contents) unreadHome = home;
      const status = this.parts.srvIndex.statusOf(home, podName);
      if (status.kind === 'undecided') return contents.at(name).some(({ values }) => values.includes(value ?? ''));
      const isOurs = status.kind === 'published' && namespaceOf(status.service) === spec.service.namespace;
      if (isOurs) srvTargets.set(podName, spec.service.namespace);
      return isOurs;
    };
    const admission = { isApex: name === zone.name, setIdentifiers: zone.capabilities.setIdentifiers, admits };
    const sets = candidates.length > 0 ? mergeCandidates(name, candidates, admission, notices) : [];
    const hasUnknown = sets.some(({ values }) => values.length === 0);
    return { sets: hasUnknown ? sets.flatMap((set) => withPublishedValues(set, at)) : sets, unreadHome };
  }

  /** The public zone of a split horizon, which gets only what outsiders can use. */
  isPublicHalf(zone: Zone, name: string): boolean {
    return zone.visibility !== 'private' && this.router.routeOf(name).isSplit;
  }

  /** The zones that hold what our SRV and PTR values at a name point at. */
  private homesOfStoredTargets(zone: Zone, { name, contents }: NameInZone): Zone[] {
    const pointers = contents.ownedAt(name).filter(({ key }) => key.type === 'SRV' || key.type === 'PTR');
    const values = pointers.flatMap(({ key }) => contents.get(key)?.values ?? []);
    return values.flatMap((value) => this.homeOfTarget(srvTargetOf(value), zone, name) ?? []);
  }

  /** The zone in which clients that read `srvName` from `zone` find its target. */
  private homeOfTarget(target: string, zone: Zone, srvName: string): Zone | undefined {
    const { chosen } = this.router.routeOf(target);
    if (chosen.includes(zone)) return zone;
    const alike = chosen.find(({ visibility }) => visibility === zone.visibility);
    return alike ?? (this.isPublicHalf(zone, srvName) ? undefined : chosen[0]);
  }

  private delegationNotices(zone: Zone, name: string, delegation: string | undefined): Notice[] {
    const text = `${delegation} is delegated away from the zone ${zone.name}, so nothing is published under it; let poddns manage the delegated zone.`;
    const specs = distinctSpecs(this.desired.candidatesAt(name).filter(({ role }) => role !== 'ptr'));
    return specs.map(({ service }) => ({ service: service.key, kind: 'skipped', text }));
  }

  /** Reports the sets that are held. With no `kept`, none has been judged yet. */
  private heldSkips(at: NameInZone, kept: readonly WantedSet[] | undefined): Skip[] {
    const skips: Skip[] = [];
    for (const owned of at.contents.ownedAt(at.name)) {
      const { key, service } = owned;
      const decision = this.desired.heldState(service) && decideForService(service, this.parts);
      const isKept = kept?.some((set) => isSameSlot(set, key) && set.services.includes(service)) ?? true;
      if (decision?.kind === 'hold' && isKept) skips.push({ kind: 'held', service, key, reason: decision.reason });
      else if (kept && isKept && isHeldOutsideDomains(owned, at))
        skips.push({ kind: 'held', service, key, reason: OUTSIDE_DOMAINS });
    }
    return skips;
  }

  /** A proxy carries only HTTP, so a client that follows SRV to a proxied name reaches nothing. */
  private proxyNotices(sets: readonly WantedSet[], { name, candidates }: NameInZone, zone: Zone): readonly Notice[] {
    const set = this.proxyKey ? sets.find(({ type }) => answersWithAddresses(type)) : undefined;
    if (
      !set ||
      candidates[0]?.role !== 'pod' ||
      ![...this.desired.namesPointingAt(name)].some((it) => it.startsWith('_'))
    )
      return NONE;
    const stored = zone.storedForm(set);
    const isProxied = typeof stored !== 'string' && Object.hasOwn(stored.properties ?? {}, this.proxyKey ?? '');
    const text = `its SRV records point at names with ${this.proxyKey}, which answer with the proxy's addresses; turn it off, or leave srv out of publish.`;
    return isProxied ? [{ service: set.services[0], kind: 'annotation', text }] : NONE;
  }
}

/** A Service's own `txt` and `target` depend on no pod, so they need not wait where they replace nothing. */
function isOfServiceAlone(set: WantedSet, { name, contents, candidates }: NameInZone): boolean {
  const isOwn = candidates.every(({ type, origin }) => type !== set.type || origin === THE_SERVICE);
  return isOwn && contents.ownedAt(name).length + contents.migratingAt(name).length === 0;
}

/** Whether the namespace has other values for the name, so that the name does not need parking. */
function isReplaced({ key, service, claim }: OwnedSet, candidates: readonly CandidateRecord[]): boolean {
  return candidates.some(
    ({ type, spec }) =>
      (type === 'SRV' ? key.type === 'SRV' : answersWithAddresses(type)) &&
      (spec.service.namespace === namespaceOf(service) || (spec.config.shared && claim.share !== undefined)),
  );
}

/** A name stays with the namespace of a held Service for as long as it keeps an address. */
function yieldsToKept(set: WantedSet, kept: readonly WantedSet[], skips: Skip[]): boolean {
  const [service] = set.services;
  const isOthers = (it: ServiceKey): boolean => namespaceOf(it) !== namespaceOf(service);
  const holder = kept.find((it) => it.services.every(isOthers) && !(it.shared && set.shared))?.services[0];
  const reason = `it belongs to ${holder} in another namespace; choose another name`;
  if (holder) skips.push({ kind: 'conflict', service, key: set, reason });
  return holder !== undefined;
}
