import { groupBy } from '../base/groups.ts';
import type { CandidateRecord } from '../desired/candidate.ts';
import { namespaceOf, READINESS_GATE, type Pod } from '../desired/objects.ts';
import type { ResolvedEndpoint } from '../desired/resolved-endpoint.ts';
import { hasLabels } from '../desired/selector.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { passesFilter } from '../dns/names.ts';
import { answersWithAddresses } from '../dns/record-set.ts';
import type { KubeApi } from '../kube/api.ts';
import type { Engine } from './engine.ts';
import { LiveNames } from './live-names.ts';
import { PodAnnotator } from './pod-annotator.ts';
import { PodPatcher } from './pod-patcher.ts';

const CLEAN_UP_MS = 5000;

/**
 * Tells pods that their names are live: by the condition `poddns/published` on each that lists it as a readiness gate,
 * and by annotations where the Service asks for those.
 */
export class PodStatusWriter {
  private readonly names: LiveNames;
  private readonly patcher: PodPatcher;
  private readonly annotator: PodAnnotator;
  private cancelCleanUp: (() => void) | undefined;
  private isStopped = false;

  constructor(
    private readonly engine: Engine,
    api: KubeApi,
    private readonly mayWrite: () => boolean,
  ) {
    const check = (): void => this.check();
    const options = { ...engine.parts, api, onRetryDue: check };
    const failure = `its pods wait at the readiness gate ${READINESS_GATE}, which cannot be set`;
    this.names = new LiveNames(engine, check);
    this.patcher = new PodPatcher({ ...options, subresource: 'status', failure });
    this.annotator = new PodAnnotator(
      engine,
      this.names,
      new PodPatcher({ ...options, failure: 'its pods cannot be annotated' }),
    );
    if (engine.parts.desired.settings.allowAnnotatePods) this.cleanUpLater();
  }

  /** Another replica may have written until now. */
  noteTakeover(): void {
    this.names.noteTakeover();
  }

  stop(): void {
    this.isStopped = true;
    this.cancelCleanUp?.();
    this.names.stop();
  }

  private cleanUpLater(): void {
    this.cancelCleanUp = this.engine.parts.clock.after(CLEAN_UP_MS, () => {
      if (this.mayWrite() && this.engine.publisher.isFlushed) this.annotator.cleanUp();
      this.cleanUpLater();
    });
  }

  private check(): void {
    const { gated } = this.engine.publisher;
    if (gated.size === 0 || this.isStopped || !this.mayWrite() || !this.engine.reader.hasZones) return;
    const waiting = [...gated].flatMap((state) => state.gated.map((resolved) => ({ state, resolved })));
    for (const { state, resolved } of waiting) this.annotator.annotate(state, resolved);
    for (const listings of groupBy(waiting, ({ resolved }) => resolved.pod?.key).values()) {
      const [{ state, resolved }] = listings as [(typeof waiting)[number]];
      if (!resolved.pod?.awaitsDns || !this.patcher.isDue(resolved.pod)) continue;
      const states = listings.map((it) => it.state);
      // A pod with no name inside the domain filters is another installation's to pass.
      if (states.every(({ specs }) => specs.length > 0 && specs.every(({ isFilteredOut }) => isFilteredOut))) continue;
      const isLive = listings.every((it) =>
        this.namesToAwait(it.state, it.resolved)?.every(({ name }) => this.names.isLive(name, state.service.namespace)),
      );
      if (isLive && this.isInEveryService(resolved.pod, states)) this.pass(resolved.pod, state);
    }
  }

  /** One Service's slice can list a pod before another's does. */
  private isInEveryService(pod: Pod, listing: readonly ServiceState[]): boolean {
    const namespace = namespaceOf(pod.key);
    for (const serviceState of this.engine.parts.desired.allServiceStates()) {
      const { selector } = serviceState.service;
      const selects = serviceState.service.namespace === namespace && selector && hasLabels(pod.labels, selector);
      if (selects && serviceState.config.publish.pods && !listing.includes(serviceState)) return false;
    }
    return true;
  }

  /** The names that the pod must wait for, or undefined if they cannot be known yet. */
  private namesToAwait(state: ServiceState, { candidates, doubt }: ResolvedEndpoint): CandidateRecord[] | undefined {
    const { view } = this.engine;
    const { domainFilter } = view.desired.settings;
    if (!state.config.publish.pods || state.specs.every(({ isFilteredOut }) => isFilteredOut)) return [];
    // A rollout that went on past a bad annotation would take every pod's name away.
    if (state.isUnread || state.doubt || doubt) return undefined;
    return candidates.filter((candidate) => {
      const { name, role, type, origin, spec } = candidate;
      if (role !== 'pod' || !answersWithAddresses(type) || !passesFilter(name, domainFilter)) return false;
      // A name that pods share holds only ready ones, so waiting for it would be waiting for ever.
      const isShared = view.desired
        .candidatesAt(name)
        .some((other) => other.origin.id !== origin.id && other.spec.service.namespace === spec.service.namespace);
      return !isShared && view.canWrite(candidate);
    });
  }

  private pass(pod: Pod, { service }: ServiceState): void {
    const lastTransitionTime = new Date(this.engine.parts.clock.now()).toISOString();
    const condition = { type: READINESS_GATE, status: 'True', reason: 'Published', lastTransitionTime };
    void this.patcher.patch(pod, service.key, { status: { conditions: [condition] } });
  }
}
