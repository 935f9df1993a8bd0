import { isAddressType, isGloballyRoutable } from '../dns/addresses.ts';
import { isWithin, parentOf, passesFilter } from '../dns/names.ts';
import { RECORD_TYPES, type RecordSet, type RecordType, type SetKey } from '../dns/record-set.ts';
import { serviceOf } from '../ownership/marker.ts';
import type { Owner } from '../ownership/owner.ts';
import type { DesiredState } from '../desired/desired-state.ts';
import { distinctSpecs, type WantedName } from '../desired/merge.ts';
import type { Notice } from '../desired/notice.ts';
import { PREDICTED_ADDRESS, namespaceOf, type ServiceKey } from '../desired/objects.ts';
import { roleAskedFor, type CandidateRecord, type HostnameSpec } from '../desired/hostname-spec.ts';
import type { PlanContext } from './draft.ts';
import { decideDeletion, type Evidence, type DeletionSettings } from './deletion.ts';
import { planPurge, planRelease } from './handover.ts';
import { answersWithAddresses, planName } from './plan-name.ts';
import { NO_PLAN, type NamePlan, type Policy, type ChangeGroup } from './plan.ts';
import type { OwnedSet, ZoneContents } from '../ownership/zone-contents.ts';
import { delegationAbove, ZoneRouter, type PlanZone } from './zones.ts';

export type Goal = { readonly kind: 'sync' | 'adopt' | 'purge' } | { readonly kind: 'release'; readonly to: string };

export interface PlanSettings extends DeletionSettings {
  readonly policy: Policy;
  readonly goal: Goal;
}

/** For when a unit cannot be sent as planned. */
export interface Constraints {
  /** SRV targets to leave out, since they cannot be written yet. */
  readonly without?: Pick<ReadonlySet<string>, 'has'> | undefined;
  readonly noGrowth?: boolean;
  /** Deletes what would be parked. */
  readonly noParking?: boolean;
}

export interface Planned<Zone> {
  readonly name: string;
  /** For each zone that could hold the name and has been read. */
  readonly plans: readonly { readonly zone: Zone; readonly plan: NamePlan }[];
  /** Notices that belong to no zone. */
  readonly notices: readonly Notice[];
}

/** In place of a namespace. SRV sets neither gain nor lose a value for such a name. */
const UNDECIDED = '?';
const UNCONSTRAINED: Constraints = {};
const NOTHING: WantedName = { sets: [], doubt: undefined, withheld: [], notices: [] };

const isUnread = ({ contents }: PlanZone): boolean => !contents;

function namesAtAndAbove(name: string): string[] {
  return name ? [name, ...namesAtAndAbove(parentOf(name))] : [];
}

function proxyOf(set: RecordSet | undefined): string | undefined {
  return set?.properties && Object.keys(set.properties).find((key) => key.endsWith('-proxied'));
}

function spanNamespaces(specs: Iterable<HostnameSpec>): boolean {
  let first: string | undefined;
  for (const { service } of specs) if ((first ??= service.namespace) !== service.namespace) return true;
  return false;
}

/** Sends each name to its zones and plans it there, pods' names before the SRV sets that point at them. */
export class Planner<Zone extends PlanZone> {
  router = new ZoneRouter<Zone>([]);
  /** By zone, each name that is asked of it, with the namespace whose addresses it will hold, if any. */
  private readonly routed = new WeakMap<Zone, Map<string, string | undefined>>();
  private lastContext: { context: PlanContext; now: number; constraints: Constraints } | undefined;

  constructor(
    private readonly desired: DesiredState,
    private readonly owner: Owner,
    private readonly evidence: Evidence,
    private readonly settings: PlanSettings,
  ) {
    desired.arbiter.existingOwners = {
      ownedSets: (name, namespace) => this.ownedSets(name, namespace),
      isEstablished: (spec) => this.isEstablished(spec),
      isApex: (name) => this.router.isApex(name),
    };
  }

  setZones(zones: readonly Zone[]): void {
    this.router = new ZoneRouter(zones);
  }

  /** The names whose plans depend on a zone's contents. */
  namesIn(zone: Zone): string[] {
    return [...this.routedTo(zone).keys(), ...(zone.contents?.markedNames() ?? [])];
  }

  /** Whether a name is asked for, or is ours in a zone. A marker's own name is usually neither. */
  concerns(name: string, zone: Zone): boolean {
    return this.isAsked(name) || Boolean(zone.contents?.ownedAt(name).length);
  }

  *plan(names: Iterable<string>, now: number): Iterable<Planned<Zone>> {
    const srvNames = new Set<string>();
    for (const name of names) {
      if (this.desired.candidatesAt(name)[0]?.role === 'srv') srvNames.add(name);
      else yield this.planEverywhere(name, now, srvNames);
    }
    for (const name of srvNames) yield this.planEverywhere(name, now, new Set());
  }

  planIn(zone: Zone, name: string, now: number, constraints = UNCONSTRAINED): NamePlan {
    const { contents } = zone;
    const { domainFilter, recordTypes } = this.desired.settings;
    if (!contents || !passesFilter(name, domainFilter)) return NO_PLAN;
    // Most such names are markers' own, or wait for the first list of their pods.
    if (this.desired.candidatesAt(name).length === 0 && contents.ownedAt(name).every(this.isAwaitingInputs))
      return NO_PLAN;
    const { goal } = this.settings;
    const context = this.contextFor(zone, contents, now, constraints);
    if (goal.kind === 'purge' || goal.kind === 'release') {
      const ownedSets = contents
        .ownedAt(name)
        .filter(({ key }) => recordTypes.includes(key.type as RecordType))
        .filter(({ service }) => this.evidence.coversNamespace(namespaceOf(service)));
      return goal.kind === 'release'
        ? planRelease(name, ownedSets, context, goal.to)
        : planPurge(name, ownedSets, context);
    }

    const wanted = this.wantedIn(zone, contents, name, constraints);
    const plan = planName(name, wanted, context);
    const proxyNotice = this.proxyNotice(name, contents, plan);
    if (!proxyNotice && goal.kind !== 'adopt') return plan;
    const isForGoal = ({ actions }: ChangeGroup): boolean =>
      goal.kind !== 'adopt' || actions.some(({ kind }) => kind === 'adopt');
    return {
      ...plan,
      changeGroups: plan.changeGroups.filter(isForGoal),
      notices: plan.notices.concat(proxyNotice ?? []),
    };
  }

  private readonly isAwaitingInputs = ({ service }: OwnedSet): boolean =>
    this.desired.serviceState(service)?.state === 'pending';

  /** One round's names share it. */
  private contextFor(zone: Zone, contents: ZoneContents, now: number, constraints: Constraints): PlanContext {
    const last = this.lastContext;
    if (last?.context.contents === contents && last.now === now && last.constraints === constraints)
      return last.context;
    const { domainFilter, recordTypes } = this.desired.settings;
    const { goal, policy } = this.settings;
    const settings = constraints.noParking ? { ...this.settings, lingerMs: 0 } : this.settings;
    const ending = `.${zone.name}`;
    const isInZone = (markerName: string): boolean => markerName.endsWith(ending);
    const context: PlanContext = {
      owner: this.owner,
      contents,
      policy: goal.kind === 'purge' || goal.kind === 'release' ? 'sync' : policy,
      storedForm: zone.storedForm,
      sharedSets: zone.capabilities.sharedSets,
      adoptsUnowned: goal.kind === 'adopt',
      noGrowth: constraints.noGrowth ?? false,
      isInZone,
      mayWriteAt: (markerName) => isInZone(markerName) && passesFilter(markerName, domainFilter),
      decideDeletion: (owned) =>
        recordTypes.includes(owned.key.type as RecordType)
          ? decideDeletion(owned, this.desired, this.evidence, settings, now)
          : { kind: 'stay' },
    };
    this.lastContext = { context, now, constraints };
    return context;
  }

  wantedIn(zone: Zone, contents: ZoneContents, name: string, { without } = UNCONSTRAINED): WantedName {
    const route = this.router.routeOf(name);
    const delegation = delegationAbove(name, zone.name, contents);
    if (!route.chosen.includes(zone) || delegation) {
      const specs = distinctSpecs(this.desired.candidatesAt(name));
      const text = `${delegation} is delegated away from the zone ${zone.name}, so nothing is published under it; let poddns manage the delegated zone.`;
      const notices = route.chosen.includes(zone)
        ? specs.map(({ service }): Notice => ({ service: service.key, kind: 'skipped', text }))
        : [];
      // A copy that was left in a parent zone goes only once the deeper zone is known to be there.
      const isMoving = specs.length > 0 && route.chosen.some(isUnread);
      return {
        ...NOTHING,
        notices,
        withheld: specs.length > 0 ? RECORD_TYPES : [],
        doubt: isMoving ? 'frozen' : undefined,
      };
    }

    // Which namespace was first is in the markers, and those may be in a zone that has not been read.
    if (route.enclosing.some(isUnread) && this.isContested(name)) return { ...NOTHING, doubt: 'frozen' };

    const isPublicHalf = route.isSplit && zone.visibility !== 'private';
    let targetUnknown = false;
    let isTargetLate = false;
    const admits = ({ type, value, isPodAddress, podName, spec }: CandidateRecord): boolean => {
      if (isAddressType(type))
        return !isPublicHalf || (!isPodAddress && (value === PREDICTED_ADDRESS || isGloballyRoutable(value)));
      if (podName === undefined) return true;
      const home = this.homeOfTarget(podName, zone, name);
      targetUnknown ||= home !== undefined && !home.contents;
      const holder = home && this.routedTo(home).get(podName);
      if (holder === UNDECIDED) return contents.at(name).some(({ values }) => values.includes(value));
      if (holder !== spec.service.namespace) return false;
      const isLate = without?.has(podName) ?? false;
      isTargetLate ||= isLate;
      return !isLate;
    };
    const { setIdentifiers } = zone.capabilities;
    const wanted = this.desired.wanted(name, { isApex: name === zone.name, setIdentifiers, admits });
    if (!wanted.doubt && this.waitsForSibling(name, contents, wanted))
      return { ...wanted, sets: wanted.sets.filter(({ type }) => type === 'TXT'), doubt: 'unknown' };
    const isOnlyLate = isTargetLate && wanted.withheld.includes('SRV');
    return targetUnknown || isOnlyLate ? { ...wanted, sets: [], doubt: 'frozen' } : wanted;
  }

  /**
   * Services that merge can share any name, so it waits for one that is being read. An unnamed one may stay so for
   * long, and holds back only sets that it may have values in: a lone value is that of the Service in the marker.
   */
  private waitsForSibling(name: string, contents: ZoneContents, { sets }: WantedName): boolean {
    const { unread, unnamed } = this.desired;
    const set = sets[0];
    if (unread.isEmpty && unnamed.isEmpty) return false;
    if (set && unread.mayShare(namespaceOf(set.services[0]), set)) return true;
    for (const owned of contents.ownedAt(name)) {
      const { key, service } = owned;
      if (unread.mayShare(namespaceOf(service), key)) return true;
      const isLone = contents.get(key)?.values.length === 1 && !this.isAwaitingInputs(owned);
      if (isLone && (set || this.asks(service, key))) continue;
      // A hostname below its own is another Service's, and hardly its pod's name as well.
      if (this.desired.arbiter.specsFor(name).size === 0 && unnamed.mayShare(namespaceOf(service), key)) return true;
    }
    return false;
  }

  /** The hostnames at or above a name that more than one namespace asks for. */
  contestedOver(name: string): string[] {
    return namesAtAndAbove(name).filter((it) => spanNamespaces(this.desired.arbiter.specsFor(it)));
  }

  private asks(service: ServiceKey, { name, type }: SetKey): boolean {
    return this.desired.serviceState(service)?.specs.some((spec) => roleAskedFor(spec, name, type)) ?? false;
  }

  private isAsked(name: string): boolean {
    return this.desired.candidatesAt(name).length > 0 || this.desired.arbiter.specsFor(name).size > 0;
  }

  private isContested(name: string): boolean {
    const askers = distinctSpecs(this.desired.candidatesAt(name));
    const holders = namesAtAndAbove(name).flatMap((it) => [...this.desired.arbiter.specsFor(it)]);
    return askers.length > 0 && spanNamespaces([...askers, ...holders]);
  }

  private planEverywhere(name: string, now: number, dependents: Set<string>): Planned<Zone> {
    const { enclosing, chosen } = this.router.routeOf(name);
    const isAsked = this.isAsked(name);
    const plans: Planned<Zone>['plans'][number][] = [];
    for (const zone of enclosing) {
      const plan = this.planIn(zone, name, now);
      const routed = this.routedTo(zone);
      const holder = plan.publishedFor ?? (plan.isUndecided ? UNDECIDED : undefined);
      if (!isAsked) routed.delete(name);
      else if (routed.get(name) !== holder || !routed.has(name)) {
        this.desired.srvNamesFor(name, dependents);
        routed.set(name, holder);
      }
      if (zone.contents) plans.push({ zone, plan });
    }
    return { name, plans, notices: this.zonelessNotices(name, chosen.length > 0) };
  }

  private zonelessNotices(name: string, hasZone: boolean): readonly Notice[] {
    if (!passesFilter(name, this.desired.settings.domainFilter)) {
      return this.desired.wanted(name, { isApex: false, setIdentifiers: true, admits: () => true }).notices;
    }
    if (hasZone) return NO_PLAN.notices;
    return distinctSpecs(this.desired.candidatesAt(name)).map(({ service, hostname }) => ({
      service: service.key,
      kind: 'skipped',
      text: `no zone holds ${isWithin(name, hostname) ? hostname : name}, so it is not published; create the zone, or check the zone and domain filters.`,
    }));
  }

  /** The zone in which clients that read `srvName` from `zone` find its target. */
  private homeOfTarget(target: string, zone: Zone, srvName: string): Zone | undefined {
    const { chosen } = this.router.routeOf(target);
    if (chosen.includes(zone)) return zone;
    const isPublicHalf = zone.visibility !== 'private' && this.router.routeOf(srvName).isSplit;
    return chosen.find(({ visibility }) => visibility === zone.visibility) ?? (isPublicHalf ? undefined : chosen[0]);
  }

  /** Whether an SRV target is planned, but not in its zone yet, or there only with another namespace's addresses. */
  isComing(target: string, zone: Zone, srvName: string): boolean {
    const home = this.homeOfTarget(target, zone, srvName);
    const holder = home && this.routedTo(home).get(target);
    if (!home || holder === undefined) return false;
    for (const set of home.contents?.at(target) ?? []) {
      if (!answersWithAddresses(set.type)) continue;
      const service = home.contents?.ownedSetOf(set)?.service;
      if (!service || holder === UNDECIDED || namespaceOf(service) === holder) return false;
    }
    return true;
  }

  /** A proxy carries only HTTP, so a client that follows SRV to a proxied name reaches nothing. */
  private proxyNotice(name: string, contents: ZoneContents, { changeGroups }: NamePlan): Notice | undefined {
    let proxied = proxyOf(contents.at(name).find(proxyOf));
    for (const { actions } of changeGroups) for (const { after } of actions) proxied ??= proxyOf(after);
    const candidate = proxied && this.desired.candidatesAt(name).find(({ role }) => role === 'pod');
    if (!candidate || this.desired.srvNamesFor(name).size === 0) return undefined;
    const text = `its SRV records point at names with ${proxied}, which answer with the proxy's addresses; turn it off, or leave srv out of publish.`;
    return { service: candidate.spec.service.key, kind: 'annotation', text };
  }

  private routedTo(zone: Zone): Map<string, string | undefined> {
    let routed = this.routed.get(zone);
    if (!routed) this.routed.set(zone, (routed = new Map<string, string | undefined>()));
    return routed;
  }

  private ownedSets(name: string, namespace: string): boolean {
    const { markerNames } = this.owner;
    const handedOver = (contents: ZoneContents): (string | undefined)[] =>
      [markerNames.legacyNameOf(name), ...RECORD_TYPES.map((type) => markerNames.externalDnsNameOf(name, type))]
        .flatMap((markerName) =>
          contents.at(markerName ?? '').flatMap(({ type, values }) => (type === 'TXT' ? values : [])),
        )
        .map((value) => this.owner.read(value))
        .map((claim) => (claim && this.owner.succeeds(claim) ? serviceOf(claim) : undefined));
    return this.router.routeOf(name).enclosing.some(({ contents }) => {
      const services = contents
        ? [...contents.ownedAt(name).map(({ service }) => service), ...handedOver(contents)]
        : [];
      return services.some((service) => service !== undefined && namespaceOf(service) === namespace);
    });
  }

  private isEstablished({ service, hostname }: HostnameSpec): boolean {
    for (const { contents } of this.router.routeOf(hostname).enclosing) {
      for (const name of contents?.namesMarkedFor(service.key) ?? []) if (isWithin(name, hostname)) return true;
    }
    return this.ownedSets(hostname, service.namespace);
  }
}
