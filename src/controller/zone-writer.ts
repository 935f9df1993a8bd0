import { isAddressType } from '../dns/addresses.ts';
import type { Change } from '../dns/change.ts';
import type { ChangeGroup } from '../plan/plan.ts';
import type { ProviderClient } from '../provider/client.ts';
import { backoffMs, type Clock } from '../base/clock.ts';
import { ProviderError } from '../base/errors.ts';
import { combine } from '../provider/load.ts';
import type { WriteResult, Urgency } from '../provider/provider.ts';
import type { Task } from './work-queue.ts';
import { Batch, type BatchContext } from './batch.ts';
import type { ManagedZone } from './managed-zone.ts';
import type { Observer } from './observer.ts';
import { isSameWrite, BatchBisector, MOST_QUICK_REFUSALS, type Trial } from './batch-bisector.ts';

/** Up to this many bulk change groups share a request with a move. More would slow the move down. */
const FEW_GROUPS = 20;
/** Bulk work that has waited this long shares a request with the moves anyway, so that it is not starved. */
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
  /** Whether the writer retries for ever, as under `run`. Otherwise it gives up, so that the command ends. */
  readonly persists: boolean;
  mayWrite(): boolean;
  /** Brings every queue up to date with the cluster, and with these names' new contents. */
  refresh(names?: readonly string[]): void;
  /** Our copy of these names has changed: by a write, or by a read, such as the one after a lost reply. */
  onChanged(names: readonly string[]): void;
  onWritten(names: readonly string[], receipt: string | undefined): void;
  onIdle(): void;
}

interface Choice {
  readonly batch: Batch;
  readonly urgency: Urgency;
  /** Set when the batch is part of the search for a refused change group, or a retry of one. */
  readonly trial?: Trial;
}

/** Sends one zone's queue, one request at a time. What changes meanwhile merges into the next request. */
export class ZoneWriter {
  readonly bisector: BatchBisector;
  /** The writer has nothing to send, either now or after a wait for the rate limit. */
  isIdle = false;
  /** When the request in flight began. */
  busySince: number | undefined;
  /** The error that ended a writer that does not persist. */
  private endedBy: ProviderError | undefined;
  private lastRefusal: ProviderError | undefined;
  private readonly finished: Promise<void>;
  private isStopping = false;
  private endWait: (() => void) | undefined;
  /** Change groups whose names must be read again, because our copy of them may be wrong. */
  private toReread: readonly ChangeGroup[] = [];
  private readonly freshlyRead = new Set<string>();
  private failures = 0;
  /** Failed preconditions in a row after which a read showed nothing new. */
  private unexplainedStales = 0;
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

  /** Why a writer that does not persist has left work untried. */
  get fatal(): ProviderError | undefined {
    const { endedBy, lastRefusal, bisector, zone } = this;
    if (endedBy || !lastRefusal || !bisector.hasGivenUp) return endedBy;
    const summary = `${MOST_QUICK_REFUSALS} requests in a row were refused, so some changes to ${zone.name} were not tried by themselves.`;
    return new ProviderError(lastRefusal.kind, `${summary} ${lastRefusal.message}`);
  }

  wake(): void {
    this.isIdle = this.endedBy !== undefined;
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
    while (!this.isStopping && !this.endedBy) {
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
    if (this.toReread.length > 0) {
      await this.reread(this.toReread, 'urgent');
      this.toReread = [];
      return;
    }

    if (this.growthResumesAt <= host.clock.elapsed()) {
      zone.foundFullAt = undefined;
      this.growthResumesAt = Infinity;
    }
    const choice = this.choose();
    if (!choice) return this.idle(Math.min(this.bisector.msUntilNext(), this.growthResumesAt - host.clock.elapsed()));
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

  /** Moves and removals go first, taking turns with the search for a refused change group. */
  private choose(): Choice | undefined {
    const { queue } = this.zone;
    this.bisector.review((id) => queue.task(id)?.changeGroup);
    const suspects = this.suspectsGoNext ? this.chooseSuspects() : undefined;
    if (suspects && this.msUntilAffordable(suspects) === 0) return suspects;

    const isInnocent = (task: Task): boolean => !this.bisector.isApart(task);
    const everything = (): Choice | undefined =>
      this.checked(
        this.newBatch('bulk', isInnocent)
          .fill(queue.tasks(['move', 'removal']))
          .fill(queue.mixedBulkTasks()),
        'bulk',
      );
    const urgent = this.newBatch('urgent', isInnocent).fill(queue.tasks(['move', 'removal']));
    if (urgent.tasks.length === 0) return suspects ?? everything() ?? this.chooseSuspects();
    // If the last write got no reply, its bulk work may be the cause, so the moves go alone.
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
    for (let trial; (trial = this.bisector.next());) {
      const ids = new Set(trial.ids);
      const tasks = trial.ids.flatMap((id) => queue.task(id) ?? []);
      const urgency = tasks.some(({ priority }) => priority !== 'bulk') ? 'urgent' : 'bulk';
      const choice = this.checked(
        this.newBatch(urgency, ({ changeGroup }) => ids.has(changeGroup.id), trial).fill(tasks),
        urgency,
      );
      if (choice) return { ...choice, trial };
      this.bisector.finish(trial);
      for (const { changeGroup } of tasks) {
        const reason = this.bisector.reasonFor(changeGroup.id);
        // A full zone keeps the change group from being tried, so its old refusal could never be checked again.
        if (this.zone.growthOf(changeGroup) > Math.max(0, this.zone.room)) this.bisector.forgive(changeGroup.id);
        else if (reason) this.bisector.refuse(changeGroup, reason);
      }
      if (tasks.some((task) => !this.bisector.isApart(task))) return this.choose();
    }
    return undefined;
  }

  private newBatch(urgency: Urgency, mayJoin: (task: Task) => boolean, trial?: Trial): Batch {
    const { providerClient, isMissing, diffContext } = this.host;
    const { rateLimiter, provider } = providerClient;
    const { requestLimits } = this.zone.zone;
    const affordable = combine(
      Math.max,
      rateLimiter.available(urgency),
      urgency === 'bulk' ? rateLimiter.oneSecondsWorth() : {},
    );
    const zoneAllows = provider.ratesOf?.(this.zone.zone).available(urgency) ?? {};
    // A trial is sent whole, so it waits for the rate limit instead of being cut to fit.
    const budget = trial ? requestLimits : combine(Math.min, requestLimits, affordable, zoneAllows);
    const isDelayed = (task: Task): boolean => !mayJoin(task) && !this.bisector.reasonFor(task.changeGroup.id);
    const isRemovalsOnly = trial?.isRemovalsOnly ?? false;
    return new Batch({ zone: this.zone, provider, budget, mayJoin, isDelayed, isRemovalsOnly, isMissing, diffContext });
  }

  private checked(batch: Batch, urgency: Urgency): Choice | undefined {
    for (const changeGroup of batch.oversized)
      this.bisector.refuse(changeGroup, 'it is larger than one request may be; lower max-values');
    return batch.tasks.length > 0 ? { batch, urgency } : undefined;
  }

  private async send({ batch, urgency, trial }: Choice, changeGroups: readonly ChangeGroup[]): Promise<void> {
    const { host, zone } = this;
    host.providerClient.rateLimiter.spend(batch.load.total);
    if (this.freshlyRead.size > 0) for (const { name } of changeGroups) this.freshlyRead.delete(name);
    this.suspectsGoNext = !trial;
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
      if (error.kind === 'unavailable' || error.kind === 'stale') this.toReread = changeGroups;
      if (error.kind === 'stale') return this.recoverFromStale(batch.tasks, trial, error);
      if (error.kind === 'refused' || error.kind === 'full' || error.mayConcernOneRecord)
        return this.blame(batch.tasks, trial, error);
      throw error;
    }

    this.failures = this.unexplainedStales = 0;
    this.lastWriteWasLost = false;
    this.bisector.noteAccepted(batch.tasks, trial);
    const now = host.clock.elapsed();
    const names = namesOf(changeGroups);
    host.onChanged(names);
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

  private async recoverFromStale(
    tasks: readonly Task[],
    trial: Trial | undefined,
    error: ProviderError,
  ): Promise<void> {
    const hadChanged = await this.reread(this.toReread, 'urgent');
    this.toReread = [];
    // If a precondition keeps failing although the zone is as we read it, the provider is refusing the change.
    if (!hadChanged && ++this.unexplainedStales > 1) return this.blame(tasks, trial, error);
    // A random wait keeps two owners of a shared set from colliding again.
    if (++this.failures > 2)
      this.resumeAt = this.host.clock.elapsed() + backoffMs(this.host.clock, this.failures - 2, 10, 1000);
    if (!this.host.persists && this.failures >= TRIES_BEFORE_GIVING_UP.stale) this.endedBy = error;
  }

  /** Works out what to try after a request was refused for something in it. */
  private blame(tasks: readonly Task[], trial: Trial | undefined, error: ProviderError): void {
    const { bisector, host, zone } = this;
    const [only] = tasks;
    this.failures = 0;
    this.lastRefusal = error;
    if (trial) bisector.noteRefused(trial);
    // A denial is never by chance. Where CNAMEs are denied, the addresses that they should replace must go at once.
    const deniesCnames = error.kind === 'denied' && !trial?.isRemovalsOnly && tasks.every(replacesAddressWithCname);
    if (error.kind === 'denied' && (deniesCnames || tasks.length === 1)) host.observer.onFailure?.(zone.zone, error);
    if (deniesCnames) return bisector.tryRemovalsOf(tasks);
    if (!only || tasks.length > 1) return bisector.split(tasks, trial);
    if (error.kind === 'full' && zone.growthOf(only.changeGroup) > 0) this.holdGrowth(only.changeGroup, error);
    else bisector.refuse(only.planned ?? only.changeGroup, error.message.replace(/\.$/, ''));
    host.onIdle();
  }

  private holdGrowth(changeGroup: ChangeGroup, error: ProviderError): void {
    const { zone, host } = this;
    // A smaller change may still fit, so only this much growth is ruled out.
    zone.foundFullAt = zone.used + zone.growthOf(changeGroup) - 1;
    host.observer.onFailure?.(zone.zone, error);
    if (host.persists) this.growthResumesAt = host.clock.elapsed() + FULL_ZONE_RETRY_MS;
  }

  private async reread(changeGroups: readonly ChangeGroup[], urgency: Urgency): Promise<boolean> {
    const names = namesOf(changeGroups);
    const hadChanged = await this.busy(this.zone.reread(names, urgency));
    if (hadChanged) this.host.onChanged(names);
    this.host.refresh(names);
    return hadChanged;
  }

  private fail(error: unknown): void {
    if (!(error instanceof ProviderError)) throw error;
    const { clock, observer, persists } = this.host;
    this.failures++;
    if (!persists && this.failures >= TRIES_BEFORE_GIVING_UP[error.kind]) this.endedBy = error;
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

function replacesAddressWithCname({ changeGroup: { changes } }: Task): boolean {
  return (
    changes.some(({ key, before }) => key.type === 'CNAME' && !before) &&
    changes.some(({ key, before }) => isAddressType(key.type) && before)
  );
}

function namesOf(changeGroups: readonly ChangeGroup[]): string[] {
  const names = new Set<string>();
  for (const { name, changes } of changeGroups) {
    names.add(name);
    for (const { key } of changes) names.add(key.name);
  }
  return [...names];
}
