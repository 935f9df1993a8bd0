import { Backoff } from '../base/backoff.ts';
import { messageOf } from '../base/errors.ts';
import { Groups } from '../base/groups.ts';
import { PriorityQueue } from '../base/priority-queue.ts';
import { printable } from '../base/wording.ts';
import { namespaceOf, type ServiceKey } from '../desired/objects.ts';
import { hasStatus } from '../kube/api.ts';
import type { InformerEnvironment } from '../kube/informer.ts';
import { PRIORITIES, type Priority } from '../plan/plan.ts';
import type { Inventory } from './inventory.ts';
import { isAsWanted, annotationOn, type Existing, type RawObject, type OwnerLabels, type Wanted } from './objects.ts';
import { asClause } from './optional-informer.ts';

const WRITES_AT_ONCE = 8;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 30_000;
/** So that a controller that undoes our repairs is not fought at full speed. */
const REST_AFTER_REPAIR_MS = 2000;
/** No object has this version, so an apply that demands it fails on one that exists, and creates one that does not. */
const ONLY_IF_ABSENT = { resourceVersion: '1' };

/** A pod that has moved or gone must not wait behind a scale-up. */
const PRIORITY_OF: Readonly<Record<Task['kind'], Priority>> = { update: 'move', delete: 'removal', create: 'bulk' };

/** Why an object is not written. */
export interface Obstacle {
  readonly cause: 'conflict' | 'held' | 'failed' | 'waiting';
  /** A whole sentence, less its capital. */
  readonly reason: string;
}

export const NAME_TAKEN: Obstacle = {
  cause: 'conflict',
  reason: 'an object of that name exists and is not ours, so it is left alone; rename or delete it.',
};

export type Task = { readonly id: string; readonly service: ServiceKey } & (
  | { readonly kind: 'create'; readonly wanted: Wanted; readonly existing?: undefined }
  | { readonly kind: 'update'; readonly wanted: Wanted; readonly existing: Existing }
  | { readonly kind: 'delete'; readonly wanted?: undefined; readonly existing: Existing; readonly reason: string }
);

export interface WriterOptions {
  readonly inventory: Inventory;
  readonly ownerLabels: OwnerLabels;
  /** The Service must be reconciled again. */
  readonly onOutcome: (service: ServiceKey) => void;
  readonly onApplied: (task: Task) => void;
}

/** Sends writes a few at a time. An object that is refused waits by itself, while the others go on. */
export class Writer {
  private mayWrite = (): boolean => false;
  private readonly queue = new PriorityQueue<Priority, Task>(PRIORITIES);
  private readonly backoff: Backoff<Task, Obstacle>;
  private readonly inFlight = new Map<string, Promise<void>>();
  /** The ids of each Service's tasks. */
  private readonly assigned = new Map<ServiceKey, ReadonlySet<string>>();
  /** Objects that were repaired a moment ago. */
  private readonly resting = new Set<string>();
  private readonly timers = new Map<string, () => void>();
  /** By object, the digest that was sent and what an admission webhook made of it. */
  private readonly altered = new Map<string, string>();
  private readonly alteredByService = new Groups<ServiceKey, string>();

  constructor(
    private readonly environment: InformerEnvironment,
    private readonly options: WriterOptions,
  ) {
    const { clock, follows: retries } = environment;
    const waits = { firstMs: FIRST_RETRY_MS, longestMs: () => LONGEST_RETRY_MS };
    this.backoff = new Backoff(clock, { ...waits, retries, isSame: isSameWrite });
  }

  get isQuiet(): boolean {
    return this.inFlight.size === 0;
  }

  get failureCount(): number {
    return this.backoff.size;
  }

  refusalOf(id: string): Obstacle | undefined {
    return this.backoff.get(id)?.reason;
  }

  /** Whether writing it again would change nothing. */
  isSettled(existing: Existing, wanted: Wanted): boolean {
    return isAsWanted(existing, wanted) || this.altered.get(wanted.id) === outcomeOf(existing, wanted);
  }

  start(mayWrite: () => boolean): void {
    this.mayWrite = mayWrite;
    this.pump();
  }

  /** Lets the writes in flight finish. */
  async stop(): Promise<void> {
    this.mayWrite = () => false;
    await Promise.all(this.inFlight.values());
    for (const cancel of this.timers.values()) cancel();
  }

  /** Replaces all that is to be done for a Service. Only tasks that are `isReady` are sent. */
  assign(service: ServiceKey, tasks: readonly Task[], isReady: (task: Task) => boolean): void {
    const ids = new Set(tasks.map(({ id }) => id));
    for (const id of this.assigned.get(service) ?? []) {
      if (ids.has(id)) continue;
      this.queue.delete(id);
      this.backoff.forget(id);
    }
    if (ids.size > 0) this.assigned.set(service, ids);
    else this.assigned.delete(service);
    for (const id of this.alteredByService.get(service))
      if (!this.options.inventory.get(id) && this.altered.delete(id)) this.alteredByService.delete(service, id);

    for (const task of tasks) {
      const { id } = task;
      this.backoff.expediteIfChanged(id, task);
      // The rest after a repair holds up only the next repair, never a change that the Service asks for.
      const isWaiting = this.inFlight.has(id) || this.backoff.isWaiting(id) || (this.resting.has(id) && isRepair(task));
      if (!isWaiting && isReady(task)) this.queue.set(id, PRIORITY_OF[task.kind], task);
      else this.queue.delete(id);
    }
    this.pump();
  }

  private pump(): void {
    for (const task of this.queue.values()) {
      if (this.inFlight.size >= WRITES_AT_ONCE || !this.mayWrite()) return;
      this.queue.delete(task.id);
      const done = this.attempt(task).then(() => {
        this.inFlight.delete(task.id);
        this.options.onOutcome(task.service);
        this.pump();
      });
      this.inFlight.set(task.id, done);
    }
  }

  private async attempt(task: Task): Promise<void> {
    const { id, service } = task;
    try {
      await (task.kind === 'delete' ? this.delete(task.existing) : this.apply(task, task.wanted));
      this.backoff.forget(id);
      this.options.onApplied(task);
    } catch (error) {
      if (!this.assigned.get(service)?.has(id)) return;
      const isTaken = task.kind === 'create' && hasStatus(error, 409);
      const reason = asClause(printable(messageOf(error)));
      this.wakeAfter(task, this.backoff.refuse(id, task, isTaken ? NAME_TAKEN : { cause: 'failed', reason }));
    }
  }

  private async apply(task: Task, wanted: Wanted): Promise<void> {
    const { inventory, ownerLabels } = this.options;
    const { id, service, existing } = task;
    const { kind, name, body } = wanted;
    const collection = inventory.collection(kind, namespaceOf(service));
    const condition = existing ? { uid: existing.uid } : ONLY_IF_ABSENT;
    const reply = await this.environment.api.call<RawObject>({
      verb: 'patch',
      collection,
      name,
      query: { fieldManager: 'poddns', force: 'true' },
      contentType: 'application/apply-patch+yaml',
      body: { apiVersion: collection.apiVersion, kind, ...body, metadata: { ...body.metadata, ...condition } },
    });
    const written = ownerLabels.read(kind, reply);
    inventory.noteWritten(written);
    if (!isAsWanted(written, wanted)) {
      this.altered.set(id, outcomeOf(written, wanted));
      this.alteredByService.add(service, id);
    }
    if (!isRepair(task)) return;
    this.resting.add(id);
    this.wakeAfter(task, REST_AFTER_REPAIR_MS);
  }

  private async delete(existing: Existing): Promise<void> {
    const { inventory } = this.options;
    const { kind, key, name, uid } = existing;
    try {
      const collection = inventory.collection(kind, namespaceOf(key));
      await this.environment.api.call({ verb: 'delete', collection, name, body: { preconditions: { uid } } });
    } catch (error) {
      // Either way, the one that was ours has gone.
      if (!hasStatus(error, 404, 409)) throw error;
    }
    inventory.noteWritten({ ...existing, isTerminating: true });
  }

  /** A command that must end does not try again. */
  private wakeAfter({ id, service }: Task, ms: number): void {
    const { clock, follows } = this.environment;
    if (!follows) return;
    const dueAt = clock.elapsed() + ms;
    const wake = (): void => {
      // A timer can fire a moment before `elapsed` reaches its time.
      if (clock.elapsed() < dueAt) return void this.timers.set(id, clock.after(1, wake));
      this.timers.delete(id);
      this.resting.delete(id);
      this.options.onOutcome(service);
    };
    this.timers.get(id)?.();
    this.timers.set(id, clock.after(ms, wake));
  }
}

/** Whether the task undoes somebody's edit, rather than writing something new. */
function isRepair({ existing, wanted }: Task): boolean {
  return existing !== undefined && wanted !== undefined && annotationOn(existing, 'digest') === wanted.digest;
}

function isSameWrite(left: Task, right: Task): boolean {
  return (
    left.kind === right.kind &&
    left.existing?.uid === right.existing?.uid &&
    left.wanted?.digest === right.wanted?.digest
  );
}

function outcomeOf({ content }: Existing, { digest }: Wanted): string {
  return digest + JSON.stringify(content);
}
