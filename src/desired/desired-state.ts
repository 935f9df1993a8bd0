import { passesFilter } from '../dns/names.ts';
import { RECORD_TYPES } from '../dns/record-set.ts';
import { Groups } from '../base/groups.ts';
import { compareText } from '../base/wording.ts';
import { gatheringNames } from './resolved-endpoint.ts';
import { distinctSpecs, mergeCandidates, type Admission, type WantedName } from './merge.ts';
import type { Notice } from './notice.ts';
import type { Service, ServiceKey } from './objects.ts';
import { PendingServices } from './pending.ts';
import { ServiceState, type CandidateSink } from './service-state.ts';
import type { CandidateRecord, HostnameSpec } from './hostname-spec.ts';
import { readService, type Exclusion } from './annotations/service-config.ts';
import type { RecordSettings } from './settings.ts';
import { mayCoexist, HostnameArbiter } from '../ownership/hostname-arbiter.ts';

/** The candidates at one name. Removing and sorting wait until it is read, so that a burst of changes stays linear. */
interface NameEntry {
  candidates: CandidateRecord[];
  removed: Set<CandidateRecord> | undefined;
  sorted: boolean;
}

const NONE: readonly never[] = [];

/** Every name that the cluster asks for, kept up to date one Service at a time. */
export class DesiredState {
  readonly arbiter = new HostnameArbiter();
  readonly unread = new PendingServices();
  readonly unnamed = new PendingServices();
  private changed = new Set<string>();
  private readonly serviceStates = new Map<ServiceKey, ServiceState>();
  private readonly exclusions = new Map<ServiceKey, Exclusion>();
  private readonly entries = new Map<string, NameEntry>();
  /** By hostname, the names that were kept from being published by its holder. */
  private readonly blocked = new Groups<string, string>();
  private readonly srvNames = new WeakMap<HostnameSpec, Set<string>>();
  private readonly sink: CandidateSink = {
    add: (candidate) => this.add(candidate),
    remove: (candidate) => this.remove(candidate),
    setPending: ({ service: { key }, specs }, cause) => {
      for (const name of [...this.unread.remove(key), ...this.unnamed.remove(key)]) this.changed.add(name);
      if (cause) this[cause].add(key, specs);
    },
  };

  constructor(readonly settings: RecordSettings) {}

  serviceState(key: ServiceKey): ServiceState | undefined {
    return this.serviceStates.get(key);
  }

  allServiceStates(): Iterable<ServiceState> {
    return this.serviceStates.values();
  }

  /** Why a Service that exists is not published. */
  exclusion(key: ServiceKey): Exclusion | undefined {
    return this.exclusions.get(key);
  }

  allExclusions(): Iterable<[ServiceKey, Exclusion]> {
    return this.exclusions;
  }

  names(): Iterable<string> {
    return this.entries.keys();
  }

  /** Takes in a Service's current version, or its absence. The publication still needs its inputs. */
  setService(key: ServiceKey, service: Service | undefined): ServiceState | undefined {
    const before = this.serviceStates.get(key);
    if (before && before.service === service) return before;
    before?.withdraw();
    for (const spec of before?.specs ?? []) this.arbiter.remove(spec);
    this.serviceStates.delete(key);
    this.exclusions.delete(key);

    const reading = service && readService(service, this.settings);
    if (reading?.excluded) this.exclusions.set(key, reading.excluded);
    const after =
      service && reading && !reading.excluded
        ? new ServiceState(service, reading, this.settings, this.sink)
        : undefined;
    if (after) this.serviceStates.set(key, after);
    for (const spec of after?.specs ?? []) this.arbiter.add(spec);
    for (const spec of [...(before?.specs ?? []), ...(after?.specs ?? [])]) {
      this.changed.add(spec.hostname);
      // Whether these are parked or deleted depends on who asks for them, even with nothing on offer.
      for (const { name } of gatheringNames(spec, spec.service.ports)) this.changed.add(name);
    }
    return after;
  }

  /** The names whose wanted records may have changed since the last call, and `others`, whose markers may have. */
  takeChanged(others: Iterable<string> = []): Set<string> {
    const names = this.changed;
    this.changed = new Set();
    for (const name of others) names.add(name);
    for (const hostname of [...names].filter((name) => this.arbiter.settle(name))) {
      for (const name of this.blocked.take(hostname)) names.add(name);
      for (const { service } of this.arbiter.specsFor(hostname)) {
        for (const { candidates } of this.serviceStates.get(service.key)?.resolvedEndpoints ?? [])
          for (const { name } of candidates) names.add(name);
      }
    }
    return names;
  }

  /** In rank order. */
  candidatesAt(name: string): readonly CandidateRecord[] {
    const entry = this.entries.get(name);
    if (!entry) return NONE;
    if (entry.sorted && !entry.removed) return entry.candidates;
    const { removed } = entry;
    if (removed) entry.candidates = entry.candidates.filter((candidate) => !removed.has(candidate));
    if (!entry.sorted)
      entry.candidates.sort(
        (a, b) => a.resolvedEndpoint.rank - b.resolvedEndpoint.rank || compareText(a.value, b.value),
      );
    entry.removed = undefined;
    entry.sorted = true;
    return entry.candidates;
  }

  /** Adds to `names` the SRV names that may point at a pod's name. */
  srvNamesFor(podName: string, names = new Set<string>()): Set<string> {
    for (const { spec, role } of this.candidatesAt(podName))
      if (role === 'pod') for (const name of this.srvNames.get(spec) ?? NONE) names.add(name);
    return names;
  }

  wanted(name: string, admission: Admission): WantedName {
    const notices: Notice[] = [];
    const wanted = mergeCandidates(name, this.rightfulCandidates(name, notices), admission);
    const { recordTypes } = this.settings;
    if (notices.length === 0 && recordTypes.length === RECORD_TYPES.length) return wanted;
    const sets = wanted.sets.filter(({ type }) => recordTypes.includes(type));
    return { sets, doubt: wanted.doubt, withheld: wanted.withheld, notices: notices.concat(wanted.notices) };
  }

  /** The candidates at a name, less those of namespaces that may not publish it. */
  rightfulCandidates(name: string, notices: Notice[]): readonly CandidateRecord[] {
    const candidates = this.candidatesAt(name);
    const specs = distinctSpecs(candidates);
    if (!passesFilter(name, this.settings.domainFilter)) {
      for (const { service, hostname } of specs) {
        const what = passesFilter(hostname, this.settings.domainFilter) ? name : hostname;
        const text = `${what} is skipped, because --domain-filter or --exclude-domains leaves it out; use a name that they allow.`;
        notices.push({ service: service.key, kind: 'skipped', text });
      }
      return [];
    }

    if (specs.length === 1 && !this.arbiter.blockerOf(specs[0] as HostnameSpec, name)) return candidates;
    return this.settleDispute(name, candidates, specs, notices);
  }

  private settleDispute(
    name: string,
    candidates: readonly CandidateRecord[],
    specs: readonly HostnameSpec[],
    notices: Notice[],
  ): readonly CandidateRecord[] {
    const refuse = (spec: HostnameSpec, held: string, holder: HostnameSpec): false => {
      const text = `${held} belongs to the namespace ${holder.service.namespace} (Service ${holder.service.key}), so this Service publishes nothing at or under it; choose another name.`;
      notices.push({ service: spec.service.key, kind: 'conflict', text });
      return false;
    };
    const unblocked = specs.filter((spec) => {
      const blocker = this.arbiter.blockerOf(spec, name);
      if (!blocker) return true;
      this.blocked.add(blocker.hostname, name);
      return refuse(spec, blocker.hostname, blocker);
    });
    const holder = this.arbiter.strongest(unblocked, name);
    const isPodName = unblocked.length > 1 && candidates.some(({ role }) => role === 'pod');
    const rightful = new Set(
      unblocked.filter((spec) => {
        if (!holder || holder.service.namespace === spec.service.namespace) return true;
        return (!isPodName && mayCoexist(holder, spec)) || refuse(spec, name, holder);
      }),
    );
    return rightful.size === specs.length ? candidates : candidates.filter(({ spec }) => rightful.has(spec));
  }

  private add(candidate: CandidateRecord): void {
    const { name, spec } = candidate;
    const entry = this.entries.get(name);
    this.changed.add(name);
    if (candidate.type === 'SRV' && !this.srvNames.get(spec)?.add(name)) this.srvNames.set(spec, new Set([name]));
    if (!entry) {
      this.entries.set(name, { candidates: [candidate], removed: undefined, sorted: true });
    } else if (!entry.removed?.delete(candidate)) {
      entry.candidates.push(candidate);
      entry.sorted = false;
    }
  }

  private remove(candidate: CandidateRecord): void {
    const entry = this.entries.get(candidate.name);
    if (!entry) return;
    this.changed.add(candidate.name);
    if (entry.candidates.length > (entry.removed?.size ?? 0) + 1)
      return void (entry.removed ??= new Set()).add(candidate);
    this.entries.delete(candidate.name);
    for (const hostname of this.blocked.keys()) this.blocked.delete(hostname, candidate.name);
  }
}
