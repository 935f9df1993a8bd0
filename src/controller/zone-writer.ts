import type { Change } from '../dns/change.ts';
import type { ChangeGroup } from '../plan/plan.ts';
import type { ProviderClient } from '../provider/client.ts';
import { backoffMs, type Clock } from '../base/clock.ts';
import { ProviderError } from '../base/errors.ts';
import { combine } from '../provider/load.ts';
import type { Urgency } from '../provider/rate-limiter.ts';
import type { WriteResult } from '../provider/provider.ts';
import type { Task } from './work-queue.ts';
import { Batch, type BatchContext } from './batch.ts';
import type { ManagedZone } from './managed-zone.ts';
import type { Observer } from './observer.ts';
import { isSameWrite, BatchBisector } from './batch-bisector.ts';

/** A few bulk units ride along with a move. More would slow it down, unless they have waited this long. */
const FEW_GROUPS = 20;
const BULK_PATIENCE_MS = 1000;
const FULL_ZONE_RETRY_MS = 30_000;
/** For a command that must end: failures in a row, of any kind, after which the zone is given up. */
const TRIES_BEFORE_GIVING_UP = {
  unavailable: 5,
  denied: 1,
  throttled: 30,
  stale: 50,
  refused: Infinity,
  full: Infinity,
};

export interface WriterHost extends Pick<BatchContext, 'isMissing' | 'diffContext'> {
  readonly providerClient: ProviderClient;
  readonly clock: Clock;
  readonly observer: Observer;
  /** Whether it keeps trying for ever, as a controller does. */
  readonly persists: boolean;
  mayWrite(): boolean;
  /** Brings every queue up to date with the cluster, and with these names' new contents. */
  refresh(names?: readonly string[]): void;
  onWritten(names: readonly string[], receipt: string | undefined): void;
  onIdle(): void;
}

interface Choice {
  readonly batch: Batch;
  readonly urgency: Urgency;
  /** Set when the batch is part of a search for a refused unit. */
  readonly group?: readonly string[];
}

/** Sends one zone's queue, one request at a time. What changes meanwhile merges into the next request. */
export class ZoneWriter {
  readonly bisector: BatchBisector;
  /** It has nothing that it could send, now or after a wait for quota. */
  isIdle = false;
  /** When the request in flight began. */
  busySince: number | undefined;
  /** Why it gave up, which only a writer that does not persist does. */
  fatal: ProviderError | undefined;
  private readonly finished: Promise<void>;
  private isStopping = false;
  private endWait: (() => void) | undefined;
  /** Names that must be read again before anything is planned from them, with the units that they are for. */
  private doubtful: readonly ChangeGroup[] = [];
  private readonly freshlyRead = new Set<string>();
  private failures = 0;
  private blindStales = 0;
  private resumeAt = 0;
  private growthResumesAt = Infinity;
  private bulkServedAt = 0;
  private suspectsGoNext = false;
  private lastWriteWasLost = false;

  constructor(
    private readonly zone: ManagedZone,
    private readonly host: WriterHost,
  ) {
    this.bisector = new BatchBisector(host.clock, host.persists);
    this.finished = this.run();
  }

  wake(): void {
    this.isIdle = this.fatal !== undefined;
    this.endWait?.();
  }

  /** Lets the request in flight finish. */
  stop(): Promise<void> {
    this.isStopping = true;
    this.endWait?.();
    return this.finished;
  }

  private async run(): Promise<void> {
    const { clock } = this.host;
    await Promise.resolve();
    while (!this.isStopping && !this.fatal) {
      const backoff = this.resumeAt - clock.elapsed();
      if (backoff > 0) await this.wait(backoff);
      else await this.step().catch((error: unknown) => this.fail(error));
    }
    this.isIdle = true;
    this.host.onIdle();
  }

  private async step(): Promise<void> {
    const { host, zone } = this;
    host.refresh();
    if (!zone.isTrusted || !host.mayWrite()) return this.idle(Infinity);
    if (this.doubtful.length > 0) {
      await this.reread(this.doubtful, 'urgent');
      this.doubtful = [];
      return;
    }

    if (this.growthResumesAt <= host.clock.elapsed()) {
      zone.foundFullAt = undefined;
      this.growthResumesAt = Infinity;
    }
    const choice = this.choose();
    if (!choice) return this.idle(Math.min(this.bisector.msUntilRetry(), this.growthResumesAt - host.clock.elapsed()));
    const { batch, urgency } = choice;
    const changeGroups = batch.tasks.map(({ changeGroup }) => changeGroup);
    const waitMs = this.msUntilAffordable(choice);
    if (waitMs > 0) {
      const began = host.clock.elapsed();
      await this.wait(waitMs);
      return host.observer.onThrottled?.(host.clock.elapsed() - began);
    }
    const unread = changeGroups.filter(({ name, needsFreshRead }) => needsFreshRead && !this.freshlyRead.has(name));
    if (unread.length === 0) return this.send(choice, changeGroups);
    await this.reread(unread, urgency);
    for (const { name } of unread) this.freshlyRead.add(name);
  }

  /** Moves and removals go first, taking turns with the search for a refused unit. */
  private choose(): Choice | undefined {
    const { queue } = this.zone;
    for (const { changeGroup } of this.bisector.all())
      if (!queue.task(changeGroup.id)) this.bisector.forgive(changeGroup.id);
    const suspects = this.suspectsGoNext ? this.chooseSuspects() : undefined;
    if (suspects && this.msUntilAffordable(suspects) === 0) return suspects;

    const isInnocent = (task: Task): boolean => !this.bisector.isApart(task);
    const everything = (): Choice | undefined =>
      this.checked(this.newBatch('bulk', isInnocent).fill(queue.tasks()), 'bulk');
    const urgent = this.newBatch('urgent', isInnocent).fill(queue.tasks(['move', 'removal']));
    if (urgent.tasks.length === 0) return suspects ?? everything() ?? this.chooseSuspects();
    // Bulk work may be what the provider choked on.
    if (suspects || this.lastWriteWasLost) return this.checked(urgent, 'urgent');
    if (queue.sizeOf('bulk') <= FEW_GROUPS) {
      const riders = [...queue.tasks(['bulk'])].filter(({ changeGroup }) => !changeGroup.needsFreshRead);
      return this.checked(urgent.fill(riders), 'urgent');
    }

    // Overdue bulk work shares a request with the moves, but only if that costs them no wait.
    const isOverdue = this.bulkServedAt > 0 && this.host.clock.elapsed() - this.bulkServedAt > BULK_PATIENCE_MS;
    const shared = isOverdue ? everything() : undefined;
    return shared && this.msUntilAffordable(shared) === 0 ? shared : this.checked(urgent, 'urgent');
  }

  private msUntilAffordable({ batch, urgency }: Choice): number {
    const { rateLimiter, provider } = this.host.providerClient;
    return Math.max(
      rateLimiter.waitMs({ ...batch.load.total, requests: 1 }, urgency),
      provider.ratesOf?.(this.zone.zone).waitMs(batch.load.total, urgency) ?? 0,
    );
  }

  private chooseSuspects(): Choice | undefined {
    const { queue } = this.zone;
    for (let group; (group = this.bisector.next((id) => queue.task(id)?.changeGroup));) {
      const ids = new Set(group);
      const tasks = group.flatMap((id) => queue.task(id) ?? []);
      const urgency = tasks.some(({ priority }) => priority !== 'bulk') ? 'urgent' : 'bulk';
      const choice = this.checked(
        this.newBatch(urgency, ({ changeGroup }) => ids.has(changeGroup.id), true).fill(tasks),
        urgency,
      );
      if (choice) return { ...choice, group };
      this.bisector.finish(group);
      for (const { changeGroup } of tasks) {
        const reason = this.bisector.reasonFor(changeGroup.id);
        // Without room it cannot be tried, so the old reason would never be checked again.
        if (this.zone.growthOf(changeGroup) > Math.max(0, this.zone.room)) this.bisector.forgive(changeGroup.id);
        else if (reason) this.bisector.refuse(changeGroup, reason);
      }
      if (tasks.some((task) => !this.bisector.isApart(task))) return this.choose();
    }
    return undefined;
  }

  private newBatch(urgency: Urgency, mayJoin: (task: Task) => boolean, isWhole = false): Batch {
    const { providerClient, isMissing, diffContext } = this.host;
    const { rateLimiter, provider } = providerClient;
    const { requestLimits } = this.zone.zone;
    const affordable = combine(
      Math.max,
      rateLimiter.available(urgency),
      urgency === 'bulk' ? rateLimiter.oneSecondsWorth() : {},
    );
    const zoneAllows = provider.ratesOf?.(this.zone.zone).available(urgency) ?? {};
    const budget = isWhole ? requestLimits : combine(Math.min, requestLimits, affordable, zoneAllows);
    const isDelayed = (task: Task): boolean => !mayJoin(task) && !this.bisector.reasonFor(task.changeGroup.id);
    const needsFallback = ({ changeGroup }: Task): boolean => this.bisector.needsFallback(changeGroup.id);
    return new Batch({ zone: this.zone, provider, budget, mayJoin, isDelayed, needsFallback, isMissing, diffContext });
  }

  private checked(batch: Batch, urgency: Urgency): Choice | undefined {
    for (const changeGroup of batch.oversized)
      this.bisector.refuse(changeGroup, 'it is larger than one request may be; lower max-values');
    return batch.tasks.length > 0 ? { batch, urgency } : undefined;
  }

  private async send({ batch, urgency, group }: Choice, changeGroups: readonly ChangeGroup[]): Promise<void> {
    const { host, zone } = this;
    host.providerClient.rateLimiter.spend(batch.load.total);
    if (this.freshlyRead.size > 0) for (const { name } of changeGroups) this.freshlyRead.delete(name);
    this.suspectsGoNext = !group;
    if (urgency === 'bulk' || zone.queue.sizeOf('bulk') <= FEW_GROUPS || this.bulkServedAt === 0)
      this.bulkServedAt = host.clock.elapsed();
    const changes: Change[] = [];
    for (const changeGroup of changeGroups) changes.push(...changeGroup.changes);
    let result: WriteResult;
    try {
      result = await this.busy(zone.write(changes, urgency));
    } catch (error) {
      if (!(error instanceof ProviderError)) throw error;
      this.lastWriteWasLost = error.kind === 'unavailable';
      if (error.kind === 'unavailable' || error.kind === 'stale') this.doubtful = changeGroups;
      if (error.kind === 'stale') return this.recoverFromStale(batch.tasks, group, error);
      if (error.kind === 'refused' || error.kind === 'full') return this.blame(batch.tasks, group, error);
      throw error;
    }

    this.failures = this.blindStales = 0;
    this.lastWriteWasLost = false;
    if (group) this.bisector.finish(group);
    const now = host.clock.elapsed();
    const names = namesOf(changeGroups);
    host.onWritten(names, result.receipt);
    host.observer.onWritten?.(
      zone.zone,
      batch.tasks.map(({ changeGroup, since }) => ({
        changeGroup,
        latencyMs: since === undefined ? undefined : now - since,
      })),
    );
    host.refresh(names);
    for (const changeGroup of changeGroups) {
      const again = zone.queue.task(changeGroup.id)?.changeGroup;
      if (again && isSameWrite(changeGroup, again))
        this.bisector.refuse(again, 'the provider accepts it but stores something else; check the provider');
      else this.bisector.forgive(changeGroup.id);
    }
  }

  private async recoverFromStale(tasks: readonly Task[], group: Choice['group'], error: ProviderError): Promise<void> {
    const hadChanged = await this.reread(this.doubtful, 'urgent');
    this.doubtful = [];
    // A precondition that keeps failing on what we have just read is a refusal by another name.
    if (!hadChanged && ++this.blindStales > 1) return this.blame(tasks, group, error);
    // Owners that keep colliding draw apart.
    if (++this.failures > 2)
      this.resumeAt = this.host.clock.elapsed() + backoffMs(this.host.clock, this.failures - 2, 10, 1000);
    if (!this.host.persists && this.failures >= TRIES_BEFORE_GIVING_UP.stale) this.fatal = error;
  }

  private blame(tasks: readonly Task[], group: Choice['group'], error: ProviderError): void {
    const [only] = tasks;
    this.failures = 0;
    if (group) this.bisector.finish(group);
    if (!only || tasks.length > 1) return this.bisector.split(tasks);
    if (error.kind === 'full' && this.zone.growthOf(only.changeGroup) > 0) this.holdGrowth(only.changeGroup, error);
    else this.bisector.refuse(only.planned ?? only.changeGroup, error.message.replace(/\.$/, ''));
    this.host.onIdle();
  }

  private holdGrowth(changeGroup: ChangeGroup, error: ProviderError): void {
    const { zone, host } = this;
    // Something smaller may still fit.
    zone.foundFullAt = zone.used + zone.growthOf(changeGroup) - 1;
    host.observer.onFailure?.(zone.zone, error);
    if (host.persists) this.growthResumesAt = host.clock.elapsed() + FULL_ZONE_RETRY_MS;
  }

  private async reread(changeGroups: readonly ChangeGroup[], urgency: Urgency): Promise<boolean> {
    const names = namesOf(changeGroups);
    const hadChanged = await this.busy(this.zone.reread(names, urgency));
    this.host.refresh(names);
    return hadChanged;
  }

  private fail(error: unknown): void {
    if (!(error instanceof ProviderError)) throw error;
    const { clock, observer, persists } = this.host;
    this.failures++;
    if (!persists && this.failures >= TRIES_BEFORE_GIVING_UP[error.kind]) this.fatal = error;
    // The rate limiter already waits out throttling.
    if (error.kind === 'throttled' || this.isStopping) return;
    observer.onFailure?.(this.zone.zone, error);
    // A lost reply is usually a one-off, so the first re-read does not wait.
    const waitMs = this.failures === 1 && error.kind === 'unavailable' ? 0 : backoffMs(clock, this.failures, 100);
    this.resumeAt = clock.elapsed() + Math.max(waitMs, error.retryAfterMs ?? 0);
  }

  private async busy<Result>(work: Promise<Result>): Promise<Result> {
    this.busySince = this.host.clock.elapsed();
    try {
      return await work;
    } finally {
      this.busySince = undefined;
    }
  }

  private idle(ms: number): Promise<void> {
    this.freshlyRead.clear();
    const waited = this.wait(Math.max(1, ms));
    this.isIdle = true;
    this.host.onIdle();
    return waited;
  }

  private async wait(ms: number): Promise<void> {
    let cancel: (() => void) | undefined;
    await new Promise<void>((resolve) => {
      this.endWait = resolve;
      if (ms < Infinity) cancel = this.host.clock.after(ms, resolve);
    });
    cancel?.();
    this.endWait = undefined;
    this.isIdle = false;
  }
}

function namesOf(changeGroups: readonly ChangeGroup[]): string[] {
  const names = new Set<string>();
  for (const { name, changes } of changeGroups) {
    names.add(name);
    for (const { key } of changes) names.add(key.name);
  }
  return [...names];
}
