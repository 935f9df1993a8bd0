import type { Clock } from '../base/clock.ts';
import type { DesiredState } from '../desired/desired-state.ts';
import type { Notice } from '../desired/notice.ts';
import type { ExternalEndpoint, Listers, ServiceKey } from '../desired/objects.ts';
import type { ResolvedEndpoint } from '../desired/resolved-endpoint.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { BalancerIndex } from '../expose/balancer-index.ts';
import type { Exposer, ExposerListener } from '../expose/exposer.ts';
import type { Resolver } from '../kube/resolver.ts';
import type { Source } from '../kube/source.ts';
import { DELETED_SERVICE_LINGER_MS, type Evidence } from '../plan/deletion.ts';
import type { NoticeBoard } from './notice-board.ts';

/** A change to more endpoints than this is a rollout or a scale-up, and waits its turn with other bulk work. */
const MOST_PROMPT_ENDPOINTS = 4;
/** For a command that reads no exposing objects, so that a Service's other names do not wait for them. */
const NOT_EXPOSED: ExternalEndpoint = { addresses: [], ports: {} };

export interface PublisherParts {
  readonly source: Source;
  readonly desired: DesiredState;
  readonly resolver: Resolver;
  readonly board: NoticeBoard;
  readonly clock: Clock;
  readonly exposer?: Exposer | undefined;
}

/** What one flush changed. */
export interface Flushed {
  /** Every Service that was worked out. */
  readonly services: ServiceKey[];
  /** Those that changed in more than their endpoints, so that all their records need another look. */
  readonly restated: ServiceKey[];
  /** Names of single pods that changed, which should not wait behind a first sync even if they are new. */
  readonly promptNames: Set<string>;
  /** Whether any Service that changed had been read before. */
  isLiveChange: boolean;
}

/** Keeps the desired state in step with the cluster, one changed Service at a time. */
export class Publisher implements Evidence {
  /** Services that have a pod at the readiness gate. */
  readonly gated = new Set<ServiceState>();
  private dirty = new Set<ServiceKey>();
  /** Services that have not been read yet, and whose inputs have changed. */
  private readonly starting = new Set<ServiceKey>();
  /** Excluded Services that a marker names. */
  private readonly held = new Set<ServiceKey>();
  private readonly overLimit = new Set<ServiceKey>();
  /** The uid of each Service that was published until its annotation was removed. */
  private readonly annotationWent = new Map<ServiceKey, string>();
  /** For each Service that was deleted a moment ago, a way to cancel the end of its hold on its hostnames. */
  private readonly deleted = new Map<ServiceKey, () => void>();
  private readonly balancers = new BalancerIndex();
  private onChange: (service?: ServiceKey) => void = () => undefined;

  constructor(private readonly parts: PublisherParts) {}

  start(onWork: () => void, onApplied: ExposerListener['onApplied']): void {
    const { source, resolver, exposer, board } = this.parts;
    const onChange = (service?: ServiceKey): void => {
      if (service) this.dirty.add(service);
      onWork();
    };
    resolver.onChange = this.onChange = onChange;
    exposer?.start({
      onChange,
      onApplied,
      evidence: this,
      onNotices: (service, notices) => board.post(`objects ${service}`, notices),
    });
    source.start((service) => {
      for (const exposed of service ? this.balancers.update(service, source.service(service)) : []) onChange(exposed);
      onChange(service);
    });
  }

  async stop(): Promise<void> {
    for (const cancel of this.deleted.values()) cancel();
    this.parts.source.stop();
    this.parts.resolver.stop();
    await this.parts.exposer?.stop();
  }

  /** Every Service that is known has been worked out, and so has asked for the Pods and Nodes that it needs. */
  get isFlushed(): boolean {
    return this.dirty.size + this.starting.size === 0;
  }

  get isQuiet(): boolean {
    const { source, resolver, exposer } = this.parts;
    return this.isFlushed && source.isQuiet && resolver.isQuiet && (exposer?.isQuiet ?? true);
  }

  coversNamespace(namespace: string): boolean {
    return this.parts.source.coversNamespace(namespace);
  }

  absence(service: ServiceKey): ReturnType<Evidence['absence']> {
    return this.parts.source.absence(service);
  }

  sawAnnotationGo(service: ServiceKey): boolean {
    return this.annotationWent.has(service) || this.parts.source.isProposed?.(service) === true;
  }

  /** For a Service that has records or objects but is not published: reads its inputs, or confirms that it is gone. */
  inspect(service: ServiceKey): void {
    const { source, desired } = this.parts;
    if (!desired.exclusion(service)) return source.confirmAbsence(service);
    if (this.held.has(service)) return;
    this.held.add(service);
    this.onChange(service);
  }

  /** Stops reading the inputs of held Services that have nothing left to check. */
  releaseHeld(hasRecords: (service: ServiceKey) => boolean): void {
    for (const service of this.held) {
      if (hasRecords(service) || this.parts.exposer?.hasObjects(service)) continue;
      this.held.delete(service);
      this.onChange(service);
    }
  }

  /**
   * Works out the Services that have changed. Those that were waiting for their inputs go on waiting once
   * `mostNewEndpoints` have been added. Call it only once the source has synced.
   */
  flush(mostNewEndpoints = Infinity): Flushed {
    const { desired, source } = this.parts;
    const createdAt = (key: ServiceKey): number => source.service(key)?.createdAt ?? 0;
    // The oldest Services take their part of --max-records first, so that a restart refuses the same ones.
    const keys = [...this.dirty].sort((left, right) => createdAt(left) - createdAt(right) || 0);
    this.dirty = new Set();
    const flushed: Flushed = { services: [], restated: [], promptNames: new Set(), isLiveChange: false };
    const usedBefore = desired.budget.used;
    for (const key of keys) {
      const before = desired.serviceState(key);
      if (before?.isUnread && before.service === source.service(key)) this.starting.add(key);
      else this.workOut(key, flushed);
    }
    let room = mostNewEndpoints;
    for (const key of this.starting) {
      if (room <= 0) break;
      room -= this.workOut(key, flushed);
    }
    for (const key of desired.takeBorrowers()) this.workOut(key, flushed);
    if (desired.budget.used < usedBefore) for (const key of this.overLimit) this.onChange(key);
    return flushed;
  }

  /** Returns how many endpoints are new or changed. */
  private workOut(key: ServiceKey, flushed: Flushed): number {
    const { desired, source } = this.parts;
    this.starting.delete(key);
    const wasPublished = desired.serviceState(key);
    const before = wasPublished ?? desired.heldState(key);
    const { isUnread = true, doubt } = before ?? {};
    const after = desired.setService(key, source.service(key), this.held.has(key));
    if (!desired.exclusion(key)) this.held.delete(key);
    this.noteDeparture(key, wasPublished);
    const changed = this.update(key, after);

    if (before) this.gated.delete(before);
    if (after?.gated.length && desired.serviceState(key)) this.gated.add(after);
    this.overLimit[after?.doubts.some(({ reason }) => reason === 'over-limit') ? 'add' : 'delete'](key);
    flushed.services.push(key);
    if (!after || after !== before || after.isUnread !== isUnread || after.doubt?.reason !== doubt?.reason)
      flushed.restated.push(key);
    flushed.isLiveChange ||= !isUnread;
    for (const { candidates } of !isUnread && changed.length <= MOST_PROMPT_ENDPOINTS ? changed : [])
      for (const { name, role } of candidates) if (role !== 'srv') flushed.promptNames.add(name);
    return changed.length;
  }

  private update(key: ServiceKey, state: ServiceState | undefined): readonly ResolvedEndpoint[] {
    const { source, resolver, board, exposer, desired } = this.parts;
    const nodeUse = state?.nodeUse;
    const hasPods = state && source.require(state.service, state.nodeUse);
    if (!state) source.release(key);
    const slices = source.slices(key).filter((slice) => !exposer?.isOwnSlice(slice));
    let changed: readonly ResolvedEndpoint[] = [];
    resolver.track(key, (answer) => {
      if (!state) return;
      const { service } = state;
      const listers: Listers = {
        pod: (name, uid) => source.pod(service, name, uid),
        podsVersion: (slice) => source.podsVersion?.(slice),
        node: (name) => source.node(service, name),
        externalEndpoint: (podName) => (exposer ? exposer.externalEndpoint(key, podName) : NOT_EXPOSED),
        externalAddresses: () =>
          (exposer ? exposer.externalAddresses(key) : [])?.concat(this.balancers.addressesOf(key)),
        answer,
      };
      const awaitsSlice = service.selector && slices.length === 0 && !source.hasWaitedForSlice?.(service);
      changed = desired.update(state, {
        slices,
        listers,
        unread: !hasPods ? 'pods' : awaitsSlice ? 'slices' : undefined,
      });
    });
    // A doubt that has only now come to light may need the Nodes.
    if (state?.nodeUse !== nodeUse) this.onChange(key);
    exposer?.update(key);
    const isPublished = desired.serviceState(key) !== undefined;
    const lookUps = resolver.problemsOf(key).map((text): Notice => ({ service: key, kind: 'failed', text }));
    board.post(`service ${key}`, isPublished ? [...(state?.notices ?? []), ...lookUps] : []);
    return changed;
  }

  /** Remembers that a published Service was seen to lose its annotation, or to be deleted. */
  private noteDeparture(key: ServiceKey, before: ServiceState | undefined): void {
    const { source, desired, clock } = this.parts;
    const uid = source.service(key)?.uid;
    const exclusion = desired.exclusion(key);
    const isBare = exclusion === 'unannotated' || exclusion === 'not-headless';
    // A Service that was recreated without the annotation was found without it.
    const wasAnnotated = (before?.service.uid ?? this.annotationWent.get(key)) === uid;
    if (isBare && wasAnnotated && uid !== undefined) this.annotationWent.set(key, uid);
    else this.annotationWent.delete(key);

    if (uid === undefined && !before) return;
    this.deleted.get(key)?.();
    this.deleted.delete(key);
    if (uid !== undefined || !before) return;
    const forget = (): void => {
      this.deleted.delete(key);
      desired.forgetDeleted(key);
      this.onChange(key);
    };
    const holdMs = desired.settings.neverParks ? 0 : Math.min(DELETED_SERVICE_LINGER_MS, before.config.lingerMs);
    this.deleted.set(key, clock.after(holdMs, forget));
  }
}
