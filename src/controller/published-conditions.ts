import pLimit from 'p-limit';
import { backoffMs } from '../base/clock.ts';
import { messageOf } from '../base/errors.ts';
import { someOf } from '../base/wording.ts';
import { namespaceOf, type Service, type ServiceKey } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { hasStatus, SERVICES, type KubeApi } from '../kube/api.ts';
import { PUBLISHED_CONDITION, type Condition } from '../kube/service-condition.ts';
import type { Engine } from './engine.ts';
import type { ManagedZone } from './managed-zone.ts';
import { isPassing, problemsByService, type Problem } from './problems.ts';
import { hasNamesHere, hostnamesOf } from './service-status.ts';

/** Changes are gathered for this long, which keeps this work off the path of a move. */
const GATHER_MS = 250;
/** A review reads all that is still to be written. In a large first sync, reviews get at most this share of the time. */
const SHARE_OF_TIME = 1 / 50;
/** A pod's move, its restart or a provider's rate limit must not turn the condition false. */
export const GRACE_MS = 30_000;
/** The first and the longest wait after a failure. */
const RETRY_MS: Record<'failed' | 'forbidden', [number, number]> = {
  failed: [1000, 60_000],
  forbidden: [60_000, 600_000],
};
const PATCHES_AT_ONCE = 4;
const LONGEST_MESSAGE = 1024;
const LONGEST_FIELD_MANAGER = 128;

type WantedCondition = Pick<Condition, 'status' | 'reason' | 'message' | 'observedGeneration'>;

interface LastWrite {
  readonly wanted: WantedCondition | undefined;
  /** False until the watch has brought a change to the Service. Until then the stored condition is older than ours. */
  isEchoed: boolean;
}

interface Pause {
  readonly failures: number;
  readonly endsAt: number;
  /** Services to look at again when it ends. */
  readonly waiting: Set<ServiceKey>;
}

export interface ConditionOptions {
  readonly api: KubeApi;
  readonly mayWrite: () => boolean;
  /** Told once that the permission is missing. Everything else goes on without it. */
  readonly onForbidden: (message: string) => void;
  readonly onError: (message: string) => void;
}

/** Keeps the condition `poddns/Published` in the status of each Service that this installation publishes. */
export class PublishedConditions {
  private dirty = new Set<ServiceKey>();
  private troubled = new Set<ServiceKey>();
  /** When each Service's passing problem began. */
  private readonly unsettledSince = new Map<ServiceKey, number>();
  private readonly inFlight = new Set<ServiceKey>();
  private readonly written = new Map<ServiceKey, LastWrite>();
  /** By namespace, after a failure. A Role can grant the permission in one namespace and not in another. */
  private readonly pauses = new Map<string, Pause>();
  private readonly inTurn = pLimit(PATCHES_AT_ONCE);
  private readonly fieldManager: string;
  private timer: { dueAt: number; cancel: () => void } | undefined;
  private gatherMs = GATHER_MS;
  /** A review was put off, and runs as soon as the engine is ready for it. */
  private isDue = false;
  private hasReportedForbidden = false;
  private readonly stopping = new AbortController();

  constructor(
    private readonly engine: Engine,
    private readonly options: ConditionOptions,
  ) {
    this.fieldManager = engine.parts.owner.name.slice(0, LONGEST_FIELD_MANAGER);
    engine.listeners.workedOut.push((services) => {
      for (const key of services) {
        if (engine.parts.source.service(key)) this.noteChange(key);
        else this.forget(key);
      }
    });
    engine.listeners.progress.push(() => (this.isDue ? this.review() : this.reviewAfter(this.gatherMs)));
    engine.parts.board.listen(() => this.reviewAfter(this.gatherMs));
  }

  stop(): void {
    this.stopping.abort();
    this.timer?.cancel();
    this.inTurn.clearQueue();
  }

  private noteChange(key: ServiceKey): void {
    this.dirty.add(key);
    const last = this.written.get(key);
    if (last) last.isEchoed = true;
  }

  private forget(key: ServiceKey): void {
    for (const collection of [this.dirty, this.unsettledSince, this.written]) collection.delete(key);
  }

  private reviewAfter(ms: number): void {
    const { clock } = this.engine.parts;
    const dueAt = clock.elapsed() + ms;
    if (this.stopping.signal.aborted || (this.timer && this.timer.dueAt <= dueAt)) return;
    this.timer?.cancel();
    const cancel = clock.after(ms, () => {
      this.timer = undefined;
      this.review();
    });
    this.timer = { dueAt, cancel };
  }

  /** Looks only at Services that have changed, or that have or had a problem. A standby keeps them for when it leads. */
  private review(): void {
    const { engine } = this;
    const now = engine.parts.clock.elapsed();
    const isCurrent = ({ isTrusted, listingError }: ManagedZone): boolean => isTrusted || listingError !== undefined;
    this.isDue = !this.options.mayWrite() || !engine.isPlanned || !engine.zones.every(isCurrent);
    if (this.isDue || this.stopping.signal.aborted) return;

    for (const { endsAt, waiting } of this.pauses.values()) {
      if (endsAt > now) {
        this.reviewAfter(endsAt - now);
        continue;
      }
      for (const key of waiting) this.dirty.add(key);
      waiting.clear();
    }
    const problems = problemsByService(engine);
    this.gatherMs = Math.max(GATHER_MS, (engine.parts.clock.elapsed() - now) / SHARE_OF_TIME);
    const keys = new Set([...this.dirty, ...this.troubled, ...problems.keys()]);
    this.troubled = new Set(problems.keys());
    this.dirty = new Set();
    for (const key of keys) {
      const service = engine.parts.source.service(key);
      if (service) this.reviewService(service, problems.get(key)?.[0], now);
    }
  }

  private reviewService(service: Service, problem: Problem | undefined, now: number): void {
    const { key } = service;
    const { desired, source } = this.engine.parts;
    const state = desired.serviceState(key);
    const stored = source.storedCondition?.(key);
    const isOurs = state !== undefined && hasNamesHere(state);
    const wanted = isOurs
      ? { ...this.conditionFor(state, problem), observedGeneration: stored?.generation }
      : undefined;

    const isUnsettled = wanted?.status === 'False' && (!problem || isPassing(problem));
    if (!isUnsettled) this.unsettledSince.delete(key);
    else if (!this.unsettledSince.has(key)) this.unsettledSince.set(key, now);
    if (!this.needsWrite(key, wanted) || this.waitsForPause(key)) return;
    const waitMs = (this.unsettledSince.get(key) ?? -Infinity) + GRACE_MS - now;
    if (waitMs <= 0 && !this.inFlight.has(key)) return void this.write(service, wanted);
    this.dirty.add(key);
    this.reviewAfter(Math.max(this.gatherMs, waitMs));
  }

  /** Returns whether the Service's namespace is paused, and if so keeps the Service for when the pause ends. */
  private waitsForPause(key: ServiceKey): boolean {
    const pause = this.pauses.get(namespaceOf(key));
    if (!pause || pause.endsAt <= this.engine.parts.clock.elapsed()) return false;
    pause.waiting.add(key);
    return true;
  }

  /** The message holds no count and no address, so that it stays the same while pods come and go. */
  private conditionFor(state: ServiceState, problem: Problem | undefined): WantedCondition {
    const said = (status: string, reason: string, text: string): WantedCondition => ({
      status,
      reason,
      message: `${this.engine.parts.owner.name}: ${text}`.slice(0, LONGEST_MESSAGE),
    });
    if (problem) return said('False', problem.reason, problem.message);
    const { targets, txt } = state.config;
    const hasRecords =
      targets !== undefined ||
      txt.length > 0 ||
      state.resolvedEndpoints.some(({ candidates }) => candidates.length > 0);
    return hasRecords
      ? said('True', 'Published', `DNS has the records that this Service asks for, for ${someOf(hostnamesOf(state))}.`)
      : said('False', 'NoPods', 'it has no pod to publish; check its selector, and that its pods are ready.');
  }

  /** With nothing wanted, the condition is removed. */
  private needsWrite(key: ServiceKey, wanted: WantedCondition | undefined): boolean {
    const stored = this.engine.parts.source.storedCondition?.(key);
    const last = this.written.get(key);
    if (last && !last.isEchoed) return !isSame(last.wanted, wanted);
    if (!stored?.condition) return wanted !== undefined;
    if (stored.manager === this.fieldManager) return !isSame(stored.condition, wanted);

    // Another installation publishes the Service too, or once did. Two must not undo each other for ever: a failure
    // replaces the other's success, and anything else is said only once.
    if (!wanted) return false;
    if (stored.condition.status === 'True') return wanted.status !== 'True';
    return !isSame(last?.wanted, wanted);
  }

  private async write({ key, namespace, name, uid }: Service, wanted: WantedCondition | undefined): Promise<void> {
    const { source, clock } = this.engine.parts;
    const { api, mayWrite } = this.options;
    const send = async (): Promise<void> => {
      if (!mayWrite()) return void this.dirty.add(key);
      if (this.waitsForPause(key)) return;
      const stored = source.storedCondition?.(key);
      const before = stored?.condition;
      const lastTransitionTime =
        before && before.status === wanted?.status ? before.lastTransitionTime : new Date(clock.now()).toISOString();
      const change = wanted ? { ...wanted, lastTransitionTime } : { $patch: 'delete' };
      try {
        await api.call({
          verb: 'patch',
          collection: { ...SERVICES, namespace },
          name,
          subresource: 'status',
          query: { fieldManager: this.fieldManager },
          contentType: 'application/strategic-merge-patch+json',
          // The uid keeps the condition from a new Service of the same name.
          body: { metadata: { uid }, status: { conditions: [{ type: PUBLISHED_CONDITION, ...change }] } },
          signal: this.stopping.signal,
        });
        if (source.service(key)?.uid === uid)
          this.written.set(key, { wanted, isEchoed: source.storedCondition?.(key) !== stored });
        if (this.pauses.get(namespace)?.waiting.size === 0) this.pauses.delete(namespace);
      } catch (error) {
        // The watch will bring the Service's deletion or its successor.
        if (!hasStatus(error, 404) && source.service(key)?.uid === uid) this.noteFailure(key, error);
      }
    };
    this.inFlight.add(key);
    await this.inTurn(send);
    this.inFlight.delete(key);
    if (this.dirty.has(key)) this.reviewAfter(this.gatherMs);
  }

  private noteFailure(key: ServiceKey, error: unknown): void {
    if (this.stopping.signal.aborted) return;
    const { clock } = this.engine.parts;
    const { failures: before = 0, waiting = new Set<ServiceKey>() } = this.pauses.get(namespaceOf(key)) ?? {};
    const failures = before + 1;
    const isForbidden = hasStatus(error, 403);
    const waitMs = backoffMs(clock, failures, ...RETRY_MS[isForbidden ? 'forbidden' : 'failed']);
    this.pauses.set(namespaceOf(key), { failures, endsAt: clock.elapsed() + waitMs, waiting: waiting.add(key) });
    this.reviewAfter(waitMs);
    if (!isForbidden)
      return this.options.onError(`The condition ${PUBLISHED_CONDITION} cannot be set. ${messageOf(error)}`);
    if (!this.hasReportedForbidden)
      this.options.onForbidden(
        `Services get no ${PUBLISHED_CONDITION} condition. DNS does not need it; to have it, grant the RBAC verb "patch" for services/status.`,
      );
    this.hasReportedForbidden = true;
  }
}

function isSame(left: WantedCondition | undefined, right: WantedCondition | undefined): boolean {
  return (['status', 'reason', 'message', 'observedGeneration'] as const).every((it) => left?.[it] === right?.[it]);
}
