import pLimit from 'p-limit';
import { hasStatus, PODS, type KubeApi } from '../kube/api.ts';
import { passesFilter } from '../dns/names.ts';
import { answersWithAddresses } from '../dns/record-set.ts';
import { backoffMs } from '../base/clock.ts';
import { messageOf, type ProviderError } from '../base/errors.ts';
import type { ResolvedEndpoint } from '../desired/resolved-endpoint.ts';
import { namespaceOf, READINESS_GATE, type Pod } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import type { CandidateRecord } from '../desired/candidate.ts';
import { hasLabels } from '../desired/selector.ts';
import { groupBy } from '../base/groups.ts';
import type { Engine } from './engine.ts';
import type { ManagedZone } from './managed-zone.ts';

const POLL_MS = 1000;
/** With no receipt to ask about, as after a restart, a write is taken to be live after this long. */
const USUAL_PROPAGATION_MS = 60_000;
const PATCHES_AT_ONCE = 8;

/** Sets the condition `poddns/published` on each pod that lists it as a gate, once its own names are live. */
export class ReadinessGates {
  /** By zone and name, the last write, while the provider has not said that it is live. */
  private readonly receipts = new Map<string, { receipt: string; writtenAt: number }>();
  private readonly provenLive = new Set<string>();
  private readonly polling = new Set<string>();
  private readonly attempts = new WeakMap<Pod, { failures: number; retryAt: number }>();
  private readonly inTurn = pLimit(PATCHES_AT_ONCE);
  private inOfficeSince: number;
  private cancelCheck: (() => void) | undefined;
  private isStopped = false;

  constructor(
    private readonly engine: Engine,
    private readonly api: KubeApi,
    private readonly mayWrite: () => boolean,
  ) {
    this.inOfficeSince = engine.parts.clock.elapsed();
    engine.listeners.progress.push(() => this.check());
    engine.listeners.written.push((zone, names, receipt) => this.remember(zone, names, receipt));
  }

  /** Another replica may have written until now. */
  noteTakeover(): void {
    this.inOfficeSince = this.engine.parts.clock.elapsed();
  }

  stop(): void {
    this.isStopped = true;
    this.cancelCheck?.();
  }

  private remember(zone: ManagedZone, names: readonly string[], receipt: string | undefined): void {
    if (!receipt || !this.engine.parts.providerClient.provider.isLive) return;
    const now = this.engine.parts.clock.elapsed();
    for (const [key, { writtenAt, receipt: old }] of this.receipts) {
      if (now - writtenAt < 10 * USUAL_PROPAGATION_MS) break;
      this.receipts.delete(key);
      this.provenLive.delete(old);
    }
    for (const name of names) {
      const key = `${zone.id} ${name}`;
      this.provenLive.delete(this.receipts.get(key)?.receipt ?? '');
      this.receipts.delete(key);
      this.receipts.set(key, { receipt, writtenAt: now });
    }
  }

  private check(): void {
    const { gated } = this.engine.publisher;
    if (gated.size === 0 || this.isStopped || !this.mayWrite() || !this.engine.reader.hasZones) return;
    const waiting = [...gated].flatMap((serviceState) =>
      serviceState.gated.map((resolvedEndpoint) => ({ serviceState, resolvedEndpoint })),
    );
    for (const places of groupBy(waiting, ({ resolvedEndpoint }) => resolvedEndpoint.pod?.key).values()) {
      const [{ serviceState, resolvedEndpoint }] = places as [(typeof waiting)[number]];
      const { pod } = resolvedEndpoint;
      if (!pod || (this.attempts.get(pod)?.retryAt ?? 0) > this.engine.parts.clock.elapsed()) continue;
      const states = places.map((place) => place.serviceState);
      // A pod with no name inside the domain filters is another installation's to pass.
      if (states.every(({ specs }) => specs.length > 0 && specs.every(({ isFilteredOut }) => isFilteredOut))) continue;
      const isLive = places.every((place) =>
        this.namesToAwait(place.serviceState, place.resolvedEndpoint)?.every((it) => this.isLive(it)),
      );
      if (isLive && this.isInEveryService(pod, states)) void this.pass(pod, serviceState);
    }
  }

  private checkAfter(ms: number): void {
    if (this.isStopped) return;
    this.cancelCheck ??= this.engine.parts.clock.after(ms, () => {
      this.cancelCheck = undefined;
      this.check();
    });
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

  private isLive({ name, spec }: CandidateRecord): boolean {
    const { chosen } = this.engine.view.router.routeOf(name);
    const holds = ({ contents }: ManagedZone): boolean =>
      contents?.ownedAt(name).some(({ key, claim, service }) => {
        const isOurs = namespaceOf(service) === spec.service.namespace && !claim.parkedUntil;
        return isOurs && answersWithAddresses(key.type) && contents.get(key);
      }) ?? false;
    const isSettled = (zone: ManagedZone): boolean => {
      const { changeGroups = [], skips = [] } = zone.queue.planAt(name) ?? {};
      return zone.isTrusted && changeGroups.length === 0 && !skips.some(({ key }) => answersWithAddresses(key.type));
    };
    return (
      chosen.every(isSettled) &&
      chosen.some(holds) &&
      chosen.filter(holds).every((zone) => this.hasPropagated(zone, name))
    );
  }

  private hasPropagated(zone: ManagedZone, name: string): boolean {
    const { providerClient, clock } = this.engine.parts;
    if (!providerClient.provider.isLive) return true;
    const receipt = this.receipts.get(`${zone.id} ${name}`)?.receipt;
    if (
      receipt === undefined ? clock.elapsed() - this.inOfficeSince > USUAL_PROPAGATION_MS : this.provenLive.has(receipt)
    )
      return true;
    if (receipt === undefined) this.checkAfter(POLL_MS);
    else if (!this.polling.has(receipt)) void this.poll(zone, receipt);
    return false;
  }

  private async poll(zone: ManagedZone, receipt: string): Promise<void> {
    const { providerClient, clock, observer } = this.engine.parts;
    this.polling.add(receipt);
    try {
      if (await providerClient.provider.isLive?.(receipt, providerClient.caller())) this.provenLive.add(receipt);
    } catch (error) {
      if (!this.isStopped) observer.onFailure?.(zone.zone, error as ProviderError);
    }
    // Many receipts at once must not use up the quota that writes need.
    const pause = this.provenLive.has(receipt) ? 0 : POLL_MS * Math.max(1, this.polling.size / 2);
    clock.after(pause, () => {
      this.polling.delete(receipt);
      this.check();
    });
  }

  private async pass(pod: Pod, { service }: ServiceState): Promise<void> {
    const { clock, board } = this.engine.parts;
    const failures = (this.attempts.get(pod)?.failures ?? 0) + 1;
    this.attempts.set(pod, { failures, retryAt: Infinity });
    const condition = {
      type: READINESS_GATE,
      status: 'True',
      reason: 'Published',
      lastTransitionTime: new Date(clock.now()).toISOString(),
    };
    try {
      await this.inTurn(() =>
        this.api.call({
          verb: 'patch',
          collection: { ...PODS, namespace: service.namespace },
          name: pod.name,
          subresource: 'status',
          contentType: 'application/strategic-merge-patch+json',
          // The uid keeps the condition from a new pod of the same name.
          body: { metadata: { uid: pod.uid }, status: { conditions: [condition] } },
        }),
      );
      board.post(`gate ${service.key}`, []);
    } catch (error) {
      const waitMs = backoffMs(clock, failures, POLL_MS);
      this.attempts.set(pod, { failures, retryAt: clock.elapsed() + waitMs });
      clock.after(waitMs + 1, () => this.check());
      if (hasStatus(error, 404, 409, 422)) return;
      const text = `its pods wait at the readiness gate ${READINESS_GATE}, which cannot be set. ${messageOf(error)}`;
      board.post(`gate ${service.key}`, [{ service: service.key, kind: 'failed', text }]);
    }
  }
}
