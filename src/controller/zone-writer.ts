import type { Change } from '../dns/change.ts';
import type { Unit } from '../plan/plan.ts';
import type { Account } from '../provider/account.ts';
import { backoffMs, type Clock } from '../provider/clock.ts';
import { ProviderError } from '../provider/errors.ts';
import { combine } from '../provider/load.ts';
import type { Priority } from '../provider/pacer.ts';
import type { WriteResult } from '../provider/provider.ts';
import type { Task } from './agenda.ts';
import { Batch, type BatchContext } from './batch.ts';
import type { ManagedZone } from './managed-zone.ts';
import type { Observer } from './observer.ts';
import { isSameWrite, Refusals } from './refusals.ts';

/** A few bulk units ride along with a move. More would slow it down, unless they have waited this long. */
const FEW_UNITS = 20;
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

export interface WriterHost extends Pick<BatchContext, 'isComing' | 'replan'> {
  readonly account: Account;
  readonly clock: Clock;
  readonly observer: Observer;
  /** Whether it keeps trying for ever, as a controller does. */
  readonly persists: boolean;
  mayWrite(): boolean;
  /** Brings every agenda up to date with the cluster, and with these names' new contents. */
  refresh(names?: readonly string[]): void;
  onWritten(names: readonly string[], receipt: string | undefined): void;
  onIdle(): void;
}

interface Choice {
  readonly batch: Batch;
  readonly priority: Priority;
  /** Set when the batch is part of a search for a refused unit. */
  readonly group?: readonly string[];
}

/** Sends one zone's agenda, one request at a time. What changes meanwhile merges into the next request. */
export class ZoneWriter {
  readonly refusals: Refusals;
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
  private doubtful: readonly Unit[] = [];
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
    this.refusals = new Refusals(host.clock, host.persists);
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
    if (!choice) return this.idle(Math.min(this.refusals.msUntilRetry(), this.growthResumesAt - host.clock.elapsed()));
    const { batch, priority } = choice;
    const units = batch.tasks.map(({ unit }) => unit);
    const waitMs = this.msUntilAffordable(choice);
    if (waitMs > 0) {
      const began = host.clock.elapsed();
      await this.wait(waitMs);
      return host.observer.onThrottled?.(host.clock.elapsed() - began);
    }
    const unread = units.filter(({ name, needsFreshRead }) => needsFreshRead && !this.freshlyRead.has(name));
    if (unread.length === 0) return this.send(choice, units);
    await this.reread(unread, priority);
    for (const { name } of unread) this.freshlyRead.add(name);
  }

  /** Moves and removals go first, taking turns with the search for a refused unit. */
  private choose(): Choice | undefined {
    const { agenda } = this.zone;
    for (const { unit } of this.refusals.all()) if (!agenda.task(unit.id)) this.refusals.forgive(unit.id);
    const suspects = this.suspectsGoNext ? this.chooseSuspects() : undefined;
    if (suspects && this.msUntilAffordable(suspects) === 0) return suspects;

    const isInnocent = (task: Task): boolean => !this.refusals.isApart(task);
    const everything = (): Choice | undefined =>
      this.checked(this.newBatch('bulk', isInnocent).fill(agenda.tasks()), 'bulk');
    const urgent = this.newBatch('urgent', isInnocent).fill(agenda.tasks(['move', 'removal']));
    if (urgent.tasks.length === 0) return suspects ?? everything() ?? this.chooseSuspects();
    // Bulk work may be what the provider choked on.
    if (suspects || this.lastWriteWasLost) return this.checked(urgent, 'urgent');
    if (agenda.sizeOf('bulk') <= FEW_UNITS) {
      const riders = [...agenda.tasks(['bulk'])].filter(({ unit }) => !unit.needsFreshRead);
      return this.checked(urgent.fill(riders), 'urgent');
    }

    // Overdue bulk work shares a request with the moves, but only if that costs them no wait.
    const isOverdue = this.bulkServedAt > 0 && this.host.clock.elapsed() - this.bulkServedAt > BULK_PATIENCE_MS;
    const shared = isOverdue ? everything() : undefined;
    return shared && this.msUntilAffordable(shared) === 0 ? shared : this.checked(urgent, 'urgent');
  }

  private msUntilAffordable({ batch, priority }: Choice): number {
    return this.host.account.pacer.waitMs({ ...batch.load.total, requests: 1 }, priority);
  }

  private chooseSuspects(): Choice | undefined {
    const { agenda } = this.zone;
    for (let group; (group = this.refusals.next((id) => agenda.task(id)?.unit));) {
      const ids = new Set(group);
      const tasks = group.flatMap((id) => agenda.task(id) ?? []);
      const priority = tasks.some(({ lane }) => lane !== 'bulk') ? 'urgent' : 'bulk';
      const choice = this.checked(this.newBatch(priority, ({ unit }) => ids.has(unit.id), true).fill(tasks), priority);
      if (choice) return { ...choice, group };
      this.refusals.finish(group);
      for (const { unit } of tasks) {
        const reason = this.refusals.reasonFor(unit.id);
        // Without room it cannot be tried, so the old reason would never be checked again.
        if (this.zone.growthOf(unit) > Math.max(0, this.zone.room)) this.refusals.forgive(unit.id);
        else if (reason) this.refusals.refuse(unit, reason);
      }
      if (tasks.some((task) => !this.refusals.isApart(task))) return this.choose();
    }
    return undefined;
  }

  private newBatch(priority: Priority, mayJoin: (task: Task) => boolean, isWhole = false): Batch {
    const { account, isComing, replan } = this.host;
    const { pacer, provider } = account;
    const { requestLimits } = this.zone.zone;
    const affordable = combine(Math.max, pacer.available(priority), priority === 'bulk' ? pacer.oneSecondsWorth() : {});
    const budget = isWhole ? requestLimits : combine(Math.min, requestLimits, affordable);
    const isDelayed = (task: Task): boolean => !mayJoin(task) && !this.refusals.reasonFor(task.unit.id);
    const isHopeless = ({ unit }: Task): boolean => this.refusals.isHopeless(unit.id);
    return new Batch({ zone: this.zone, provider, budget, mayJoin, isDelayed, isHopeless, isComing, replan });
  }

  private checked(batch: Batch, priority: Priority): Choice | undefined {
    for (const unit of batch.oversized)
      this.refusals.refuse(unit, 'it is larger than one request may be; lower max-values');
    return batch.tasks.length > 0 ? { batch, priority } : undefined;
  }

  private async send({ batch, priority, group }: Choice, units: readonly Unit[]): Promise<void> {
    const { host, zone } = this;
    host.account.pacer.spend(batch.load.total);
    if (this.freshlyRead.size > 0) for (const { name } of units) this.freshlyRead.delete(name);
    this.suspectsGoNext = !group;
    if (priority === 'bulk' || zone.agenda.sizeOf('bulk') <= FEW_UNITS || this.bulkServedAt === 0)
      this.bulkServedAt = host.clock.elapsed();
    const changes: Change[] = [];
    for (const unit of units) changes.push(...unit.changes);
    let result: WriteResult;
    try {
      result = await this.busy(zone.write(changes, priority));
    } catch (error) {
      if (!(error instanceof ProviderError)) throw error;
      this.lastWriteWasLost = error.kind === 'unavailable';
      if (error.kind === 'unavailable' || error.kind === 'stale') this.doubtful = units;
      if (error.kind === 'stale') return this.recoverFromStale(batch.tasks, group, error);
      if (error.kind === 'refused' || error.kind === 'full') return this.blame(batch.tasks, group, error);
      throw error;
    }

    this.failures = this.blindStales = 0;
    this.lastWriteWasLost = false;
    if (group) this.refusals.finish(group);
    const now = host.clock.elapsed();
    const names = namesOf(units);
    const written = new Set(result.stored?.length ? [] : units);
    const unsettled = names.filter((name) => !zone.agenda.strikeOff(name, written));
    host.onWritten(names, result.receipt);
    host.observer.onWritten?.(
      zone.zone,
      batch.tasks.map(({ unit, since }) => ({ unit, latencyMs: since === undefined ? undefined : now - since })),
    );
    host.refresh(unsettled);
    for (const unit of units) {
      const again = zone.agenda.task(unit.id)?.unit;
      if (again && isSameWrite(unit, again))
        this.refusals.refuse(again, 'the provider accepts it but stores something else; check the provider');
      else this.refusals.forgive(unit.id);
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
    if (group) this.refusals.finish(group);
    if (!only || tasks.length > 1) return this.refusals.split(tasks);
    if (error.kind === 'full' && this.zone.growthOf(only.unit) > 0) this.holdGrowth(only.unit, error);
    else this.refusals.refuse(only.planned ?? only.unit, error.message.replace(/\.$/, ''));
    this.host.onIdle();
  }

  private holdGrowth(unit: Unit, error: ProviderError): void {
    const { zone, host } = this;
    // Something smaller may still fit.
    zone.foundFullAt = zone.used + zone.growthOf(unit) - 1;
    host.observer.onFailure?.(zone.zone, error);
    if (host.persists) this.growthResumesAt = host.clock.elapsed() + FULL_ZONE_RETRY_MS;
  }

  private async reread(units: readonly Unit[], priority: Priority): Promise<boolean> {
    const names = namesOf(units);
    const hadChanged = await this.busy(this.zone.reread(names, priority));
    this.host.refresh(names);
    return hadChanged;
  }

  private fail(error: unknown): void {
    if (!(error instanceof ProviderError)) throw error;
    const { clock, observer, persists } = this.host;
    this.failures++;
    if (!persists && this.failures >= TRIES_BEFORE_GIVING_UP[error.kind]) this.fatal = error;
    // The pacer already waits out throttling.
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

function namesOf(units: readonly Unit[]): string[] {
  const names = new Set<string>();
  for (const { name, changes } of units) {
    names.add(name);
    for (const { key } of changes) names.add(key.name);
  }
  return [...names];
}
