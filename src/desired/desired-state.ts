import { Groups } from '../base/groups.ts';
import { parentOf } from '../dns/names.ts';
import { exclusionOf, readHeldService, readService, type Exclusion } from './annotations/service-config.ts';
import { CandidateIndex } from './candidate-index.ts';
import type { CandidateRecord } from './candidate.ts';
import type { CandidateSink } from './endpoint-cache.ts';
import { olderFirst, pooledNamesOf, type HostnameSpec } from './hostname-spec.ts';
import type { Service, ServiceKey } from './objects.ts';
import { RecordBudget } from './record-budget.ts';
import type { ResolvedEndpoint } from './resolved-endpoint.ts';
import { ServiceState, type ClusterView } from './service-state.ts';
import type { RecordSettings } from './settings.ts';

const NONE: readonly never[] = [];

/** Every record that the cluster asks for, by name. It is kept up to date one Service at a time. */
export class DesiredState {
  readonly budget: RecordBudget;
  private changed = new Set<string>();
  private readonly states = new Map<ServiceKey, ServiceState>();
  private readonly exclusions = new Map<ServiceKey, Exclusion>();
  /** Excluded Services that still have records, whose addresses must be checked. */
  private readonly heldStates = new Map<ServiceKey, ServiceState>();
  /** Services that were deleted a moment ago, and keep their hostnames in case they come back. */
  private readonly deletedStates = new Map<ServiceKey, ServiceState>();
  private readonly candidates = new CandidateIndex();
  private readonly specsByHostname = new Groups<string, HostnameSpec>();
  /** By namespace and the fixed ending of their pods' names. */
  private readonly inDoubt = new Groups<string, ServiceState>();
  /** A spec's SRV sets point at all of its own pods' names, which takes no entry for each pod. */
  private readonly srvNames = new WeakMap<HostnameSpec, Set<string>>();
  /** By pod name, every other candidate that points at it. */
  private readonly pointers = new Groups<string, CandidateRecord>();
  /** By namespace: the specs that name pods, and the Services that borrow those names. */
  private readonly namers = new Groups<string, HostnameSpec>();
  private readonly borrowers = new Groups<string, ServiceKey>();
  private readonly sortedNamers = new Map<string, readonly HostnameSpec[]>();
  private staleBorrowers = new Set<ServiceKey>();
  private readonly sink: CandidateSink = {
    add: (candidate) => this.add(candidate),
    remove: (candidate) => this.remove(candidate),
  };

  constructor(readonly settings: RecordSettings) {
    this.budget = new RecordBudget(settings.maxRecords);
  }

  /** For a Service that is ours to publish. */
  serviceState(key: ServiceKey): ServiceState | undefined {
    return this.states.get(key);
  }

  heldState(key: ServiceKey): ServiceState | undefined {
    return this.heldStates.get(key);
  }

  deletedState(key: ServiceKey): ServiceState | undefined {
    return this.deletedStates.get(key);
  }

  allServiceStates(): Iterable<ServiceState> {
    return this.states.values();
  }

  allHeldStates(): Iterable<ServiceState> {
    return this.heldStates.values();
  }

  /** Why a Service that exists is not published. */
  exclusion(key: ServiceKey): Exclusion | undefined {
    return this.exclusions.get(key);
  }

  allExclusions(): Iterable<[ServiceKey, Exclusion]> {
    return this.exclusions;
  }

  names(): Iterable<string> {
    return this.candidates.names();
  }

  /** The specs that take this hostname for their namespace. */
  specsFor(hostname: string): ReadonlySet<HostnameSpec> {
    return this.specsByHostname.get(hostname);
  }

  /** In rank order. */
  candidatesAt(name: string): readonly CandidateRecord[] {
    return this.candidates.at(name);
  }

  /** The SRV and reverse names that may point at a pod's name. */
  *namesPointingAt(podName: string): Iterable<string> {
    for (const { spec, role } of this.candidatesAt(podName)) if (role === 'pod') yield* this.srvNames.get(spec) ?? NONE;
    for (const { name } of this.pointers.get(podName)) yield name;
  }

  /** The Services whose SRV targets may have changed with another Service's annotations, since the last call. */
  takeBorrowers(): ReadonlySet<ServiceKey> {
    const keys = this.staleBorrowers;
    this.staleBorrowers = new Set();
    return keys;
  }

  /** The namespace's Services in doubt whose pods' names could end as this name does. */
  *inDoubtAbove(name: string, namespace: string): Iterable<ServiceState> {
    if (this.inDoubt.size === 0) return;
    for (let domain = name; domain;) yield* this.inDoubt.get(`${namespace} ${(domain = parentOf(domain))}`);
  }

  /**
   * Takes in a Service's current version, or its absence. Returns the state that now needs `update`, if there is one.
   * An excluded Service gets a state only with `isHeld`.
   */
  setService(key: ServiceKey, service: Service | undefined, isHeld = false): ServiceState | undefined {
    const before = this.states.get(key) ?? this.heldStates.get(key);
    if (before && before.service === service && (isHeld || this.states.has(key))) return before;
    if (before) this.retire(before);
    if (before && !service && this.states.has(key)) this.deletedStates.set(key, before);
    else if (before) this.releaseHostnames(before);
    for (const map of [this.states, this.heldStates, this.exclusions]) map.delete(key);

    const exclusion = service && exclusionOf(service, this.settings);
    if (!service || exclusion) this.budget.take(key, 0);
    if (!service) return undefined;
    this.forgetDeleted(key);
    if (exclusion) this.exclusions.set(key, exclusion);
    if (exclusion && !isHeld) return undefined;
    const reading = (exclusion ? readHeldService : readService)(service, this.settings);
    const state = new ServiceState(service, reading, this.settings, this.sink);
    (exclusion ? this.heldStates : this.states).set(key, state);
    for (const spec of state.specs) if (spec.holdsHostname) this.specsByHostname.add(spec.hostname, spec);
    this.markPooledNames(state);
    this.indexDoubt(state, true);
    this.indexNamers(state, 'add');
    return state;
  }

  /** Returns the endpoints that are new or changed. */
  update(state: ServiceState, cluster: ClusterView): readonly ResolvedEndpoint[] {
    const wasInDoubt = state.isInDoubt;
    const changed = state.update(
      cluster,
      this.budget,
      state.borrowsNames ? this.namersIn(state.service.namespace) : NONE,
    );
    if (state.isInDoubt !== wasInDoubt) this.indexDoubt(state, state.isInDoubt);
    return changed;
  }

  /** Ends a deleted Service's hold on its hostnames. */
  forgetDeleted(key: ServiceKey): void {
    const state = this.deletedStates.get(key);
    if (state) this.releaseHostnames(state);
    this.deletedStates.delete(key);
  }

  /** The names whose candidates have changed since the last call. */
  takeChanged(): Set<string> {
    const names = this.changed;
    this.changed = new Set();
    return names;
  }

  private retire(state: ServiceState): void {
    state.withdraw();
    this.indexDoubt(state, false);
    this.indexNamers(state, 'delete');
    this.markPooledNames(state);
  }

  private releaseHostnames(state: ServiceState): void {
    for (const spec of state.specs) this.specsByHostname.delete(spec.hostname, spec);
    this.markPooledNames(state);
  }

  /** Whether these are parked or deleted depends on who asks for them, even when they have no candidates. */
  private markPooledNames({ specs }: ServiceState): void {
    for (const spec of specs) for (const name of [spec.hostname, ...pooledNamesOf(spec)]) this.changed.add(name);
  }

  private indexNamers(
    { service: { key, namespace }, specs, borrowsNames }: ServiceState,
    change: 'add' | 'delete',
  ): void {
    if (borrowsNames) this.borrowers[change](namespace, key);
    // An exposed pod's port is known only to the Service that exposes it.
    for (const spec of specs.filter(({ podNames, kinds }) => podNames.length > 0 && kinds[0] !== 'ExternalEndpoint')) {
      this.namers[change](namespace, spec);
      this.sortedNamers.delete(namespace);
      for (const borrower of this.borrowers.get(namespace)) this.staleBorrowers.add(borrower);
    }
  }

  /** The list keeps its identity until it changes. */
  private namersIn(namespace: string): readonly HostnameSpec[] {
    const sorted = this.sortedNamers.get(namespace) ?? [...this.namers.get(namespace)].sort(olderFirst);
    if (sorted.length > 0) this.sortedNamers.set(namespace, sorted);
    return sorted.length > 0 ? sorted : NONE;
  }

  private indexDoubt(state: ServiceState, isInDoubt: boolean): void {
    const { service, specs, config } = state;
    // With no usable template, the pods' names could be anywhere.
    const endings = config.podNames
      ? specs.flatMap(({ podNames }) => podNames.map(({ literals }) => parentOf(literals.at(-1) ?? '')))
      : [''];
    for (const ending of endings) this.inDoubt[isInDoubt ? 'add' : 'delete'](`${service.namespace} ${ending}`, state);
  }

  private add(candidate: CandidateRecord): void {
    const { name, spec, role, podName } = candidate;
    this.changed.add(name);
    if (podName && (role !== 'srv' || spec.podNames.length === 0)) this.pointers.add(podName, candidate);
    else if (podName && !this.srvNames.get(spec)?.add(name)) this.srvNames.set(spec, new Set([name]));
    this.candidates.add(candidate);
  }

  private remove(candidate: CandidateRecord): void {
    if (candidate.podName) this.pointers.delete(candidate.podName, candidate);
    this.changed.add(candidate.name);
    this.candidates.remove(candidate);
  }
}
