import { hasStatus } from '../kube/api.ts';
import type { InformerEnvironment } from '../kube/informer.ts';
import { backoffMs } from '../base/clock.ts';
import { messageOf } from '../base/errors.ts';
import { namespaceOf, type ServiceKey } from '../desired/objects.ts';
import { Groups } from '../base/groups.ts';
import type { Inventory } from './inventory.ts';
import { isAsWanted, noteOn, type Existing, type RawObject, type OwnerLabels, type Wanted } from './objects.ts';

const WRITES_AT_ONCE = 8;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 30_000;
/** So that a controller that undoes our repairs is not fought at full speed. */
const REST_AFTER_REPAIR_MS = 2000;
/** No object has this version, so an apply that demands it fails on one that exists, and creates one that does not. */
const ONLY_IF_ABSENT = { resourceVersion: '1' };

export const NAME_TAKEN = 'an object of that name exists and is not ours, so it is left alone; rename or delete it.';

export type Task = { readonly id: string; readonly service: ServiceKey } & (
  | { readonly kind: 'create'; readonly wanted: Wanted; readonly existing?: undefined }
  | { readonly kind: 'update'; readonly wanted: Wanted; readonly existing: Existing }
  | { readonly kind: 'delete'; readonly wanted?: undefined; readonly existing: Existing; readonly reason: string }
);

interface Failure {
  readonly attempt: string;
  readonly reason: string;
  readonly count: number;
}

export interface WriterOptions {
  readonly inventory: Inventory;
  readonly ownerLabels: OwnerLabels;
  /** The Service needs another pass. */
  readonly onOutcome: (service: ServiceKey) => void;
  readonly onApplied: (task: Task) => void;
}

/** Sends writes a few at a time, taking Services in turn, and backs off each object that is refused alone. */
export class Writer {
  private mayWrite = (): boolean => false;
  private readonly queues = new Map<ServiceKey, Map<string, Task>>();
  private readonly inFlight = new Map<string, Promise<void>>();
  private readonly failures = new Map<string, Failure>();
  private readonly pauses = new Map<string, () => void>();
  /** By object, the digest that was sent and what an admission webhook made of it. */
  private readonly altered = new Map<string, string>();
  private readonly troubled = new Groups<ServiceKey, string>();

  constructor(
    private readonly environment: InformerEnvironment,
    private readonly options: WriterOptions,
  ) {}

  get isQuiet(): boolean {
    return this.inFlight.size === 0;
  }

  get failureCount(): number {
    return this.failures.size;
  }

  failureOf(id: string): string | undefined {
    return this.failures.get(id)?.reason;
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
    for (const cancel of this.pauses.values()) cancel();
  }

  /** Replaces all that is to be done for a Service. Only tasks that are `isReady` are sent. */
  assign(service: ServiceKey, tasks: readonly Task[], isReady: (task: Task) => boolean): void {
    const attempts = new Map(tasks.map((task) => [task.id, attemptOf(task)]));
    for (const id of [...this.troubled.get(service)]) {
      const failure = this.failures.get(id);
      if (failure && failure.attempt !== attempts.get(id)) this.resume(id);
      if (!attempts.has(id)) this.failures.delete(id);
      if (!this.options.inventory.get(id)) this.altered.delete(id);
      if (!this.failures.has(id) && !this.altered.has(id)) this.troubled.delete(service, id);
    }
    const due = tasks.filter((task) => isReady(task) && !this.pauses.has(task.id) && !this.inFlight.has(task.id));
    // A pod that has moved or gone must not wait behind a scale-up.
    due.sort((left, right) => Number(left.kind === 'create') - Number(right.kind === 'create'));
    if (due.length > 0) this.queues.set(service, new Map(due.map((task) => [task.id, task])));
    else this.queues.delete(service);
    this.pump();
  }

  private pump(): void {
    for (const [service, queue] of this.queues) {
      if (this.inFlight.size >= WRITES_AT_ONCE || !this.mayWrite()) return;
      const task = queue.values().next().value as Task;
      queue.delete(task.id);
      this.queues.delete(service);
      if (queue.size > 0) this.queues.set(service, queue);
      if (this.inFlight.has(task.id)) continue;
      const done = this.attempt(task).then(() => {
        this.inFlight.delete(task.id);
        this.options.onOutcome(service);
        this.pump();
      });
      this.inFlight.set(task.id, done);
    }
  }

  private async attempt(task: Task): Promise<void> {
    const { clock } = this.environment;
    const { id, service } = task;
    try {
      await (task.kind === 'delete' ? this.delete(task.existing) : this.apply(task, task.wanted));
      this.failures.delete(id);
      this.options.onApplied(task);
    } catch (error) {
      const count = (this.failures.get(id)?.count ?? 0) + 1;
      const reason = task.kind === 'create' && hasStatus(error, 409) ? NAME_TAKEN : messageOf(error);
      this.failures.set(id, { attempt: attemptOf(task), reason, count });
      this.troubled.add(service, id);
      this.pause(task, backoffMs(clock, count, FIRST_RETRY_MS, LONGEST_RETRY_MS));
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
      this.troubled.add(service, id);
    }
    if (existing && noteOn(existing, 'digest') === wanted.digest) this.pause(task, REST_AFTER_REPAIR_MS);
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
  private pause({ id, service }: Task, ms: number): void {
    const { clock, follows } = this.environment;
    const wake = (): void => {
      this.resume(id);
      this.options.onOutcome(service);
    };
    this.pauses.set(id, follows ? clock.after(ms, wake) : () => undefined);
  }

  private resume(id: string): void {
    this.pauses.get(id)?.();
    this.pauses.delete(id);
  }
}

function attemptOf({ kind, wanted, existing }: Task): string {
  return `${kind} ${existing?.uid} ${wanted?.digest}`;
}

function outcomeOf({ content }: Existing, { digest }: Wanted): string {
  return digest + JSON.stringify(content);
}
