import { keyOf } from '../dns/record-set.ts';
import { PRIORITIES, type Priority, type ChangeGroup } from '../plan/plan.ts';
import { Backoff } from '../base/backoff.ts';
import { backoffMs, type Clock } from '../base/clock.ts';
import type { Task } from './work-queue.ts';

const FIRST_RETRY_MS = 2000;
/** A refused move or removal leaves a wrong address in the zone, so it is retried more often. */
const LONGEST_RETRY_MS = { move: 15_000, removal: 15_000, bulk: 5 * 60_000 };
/** A provider may refuse a good change this often, so a change is not given up for its removals any sooner. */
const REFUSALS_BY_CHANCE = 2;
/** More refusals in a row than one bad record in the largest batch explains. */
const REFUSALS_OF_ONE_RECORD = 12;
/** After this many refusals in a row, probably everything is refused, and the trials slow down. */
export const MOST_QUICK_REFUSALS = 48;
const LONGEST_PAUSE_MS = 5000;
/** A batch with up to this many families is split into all of them at once. */
const FEW_FAMILIES = 4;

/** Counts refused trials in a row, and slows the next ones when there are many. */
class Throttle {
  refusals = 0;
  resumeAt = 0;

  constructor(
    private readonly clock: Clock,
    private readonly retries: boolean,
  ) {}

  get isOpen(): boolean {
    return this.resumeAt <= this.clock.elapsed();
  }

  noteRefused(): void {
    const excess = ++this.refusals - MOST_QUICK_REFUSALS + 1;
    if (excess <= 0) return;
    this.resumeAt = this.retries
      ? this.clock.elapsed() + backoffMs(this.clock, excess, 200, LONGEST_PAUSE_MS)
      : Infinity;
  }

  reset(): void {
    this.refusals = this.resumeAt = 0;
  }
}

/** Some change groups of a refused batch, to be sent in a request of their own. */
export interface Trial {
  readonly ids: readonly string[];
  readonly throttle: Throttle;
  /** It holds whole families, so its outcome says more than that of a part of one family. */
  readonly isBroad?: boolean;
  /** Only the addresses that must go are sent, without what should replace them. */
  readonly isRemovalsOnly?: boolean;
}

/** What the provider said, and the throttle that the next try goes through. */
interface Reason {
  readonly text: string;
  throttle: Throttle;
}

/** Whether two change groups would leave the same records. */
export function isSameWrite(left: ChangeGroup, right: ChangeGroup): boolean {
  const outcome = ({ changes }: ChangeGroup): string =>
    JSON.stringify(
      changes.map(({ key, after, markerOf }) => [
        keyOf(key),
        markerOf ? 0 : after?.ttl,
        after?.values,
        after?.properties,
      ]),
    );
  return left === right || outcome(left) === outcome(right);
}

/** Narrows a refused batch down to the change groups at fault, and retries each of those alone with a back-off. */
export class BatchBisector {
  /** The last one is tried next. */
  private readonly trials: Trial[] = [];
  /** The priority that each change group in a trial had when its batch was refused. */
  private readonly suspects = new Map<string, Priority>();
  private readonly refused: Backoff<ChangeGroup, Reason>;
  /** Moves and new work have their own throttle, so that a long search among old work does not delay them. */
  private readonly prompt: Throttle;
  private readonly background: Throttle;

  constructor(
    private readonly clock: Clock,
    private readonly retries: boolean,
  ) {
    const longestMs = ({ priority }: ChangeGroup): number => LONGEST_RETRY_MS[priority];
    this.refused = new Backoff(clock, { firstMs: FIRST_RETRY_MS, longestMs, retries, isSame: isSameWrite });
    this.prompt = new Throttle(clock, retries);
    this.background = new Throttle(clock, retries);
  }

  get hasAny(): boolean {
    return this.refused.size > 0;
  }

  /** Whether a command that must end has met so many refusals that it leaves some trials out. */
  get hasGivenUp(): boolean {
    return this.trials.some(({ throttle }) => throttle.resumeAt === Infinity);
  }

  /** Whether the task must stay out of ordinary batches. A suspect that has since become more urgent may join one. */
  isApart({ changeGroup: { id }, priority }: Task): boolean {
    const suspectedAs = this.suspects.get(id);
    const isSuspect = suspectedAs !== undefined && PRIORITIES.indexOf(priority) >= PRIORITIES.indexOf(suspectedAs);
    return isSuspect || this.refused.get(id) !== undefined;
  }

  reasonFor(id: string): string | undefined {
    return this.refused.get(id)?.reason.text;
  }

  all(): { changeGroup: ChangeGroup; reason: string }[] {
    return Array.from(this.refused.entries(), ([, it]) => ({ changeGroup: it.attempt, reason: it.reason.text }));
  }

  /** Records that the provider accepted a request. */
  noteAccepted(tasks: readonly Task[], trial: Trial | undefined): void {
    if (trial) this.finish(trial);
    this.prompt.reset();
    if (trial?.throttle === this.background || tasks.some(({ priority }) => priority === 'bulk'))
      this.background.reset();
  }

  /** Records that the provider refused a trial. The caller then splits it, or refuses its only change group. */
  noteRefused(trial: Trial): void {
    this.finish(trial);
    trial.throttle.noteRefused();
  }

  /** Queues the parts of a refused request as trials. `from` is the trial that it was, if any. */
  split(tasks: readonly Task[], from: Trial | undefined): void {
    const isBroad = groupedBy(tasks, familyOf).length > 1;
    for (const part of partsOf(tasks).reverse()) {
      const isPrompt = !from || part.some(({ priority }) => priority !== 'bulk');
      this.queue(part, { throttle: isPrompt ? this.prompt : this.background, isBroad });
    }
  }

  /** Makes the next trial that of these tasks' removals. */
  tryRemovalsOf(tasks: readonly Task[]): void {
    this.queue(tasks, { throttle: this.prompt, isBroad: true, isRemovalsOnly: true });
  }

  refuse(changeGroup: ChangeGroup, reason: string): void {
    const { id, priority } = changeGroup;
    const failuresBefore = this.refused.get(id)?.failures ?? 0;
    // A dead pod's address must go soon, so the tries up to the first one of its removals are prompt.
    const throttle = priority !== 'bulk' && failuresBefore <= REFUSALS_BY_CHANCE ? this.prompt : this.background;
    this.refused.refuse(id, changeGroup, { text: reason, throttle });
  }

  forgive(id: string): void {
    this.refused.forget(id);
  }

  /** Makes a refusal due at once if its change group has changed, since that may be the fix. Forgets it if it is gone. */
  review(current: (id: string) => ChangeGroup | undefined): void {
    for (const [id, { reason }] of this.refused.entries()) {
      const latest = current(id);
      if (!latest) this.refused.forget(id);
      else if (this.retries && this.refused.expediteIfChanged(id, latest) && latest.priority !== 'bulk')
        reason.throttle = this.prompt;
    }
  }

  next(): Trial | undefined {
    const open = this.trials.filter(({ throttle }) => throttle.isOpen);
    const last = open.at(-1);
    // This family seems to be refused whole. Other families may be allowed, so they go before the rest of it.
    if (last && last.throttle.refusals > REFUSALS_OF_ONE_RECORD) return open.findLast((it) => it.isBroad) ?? last;
    if (last) return last;
    for (const [id, { reason, failures }] of this.refused.entries()) {
      const { throttle } = reason;
      if (this.refused.isWaiting(id) || !throttle.isOpen) continue;
      return { ids: [id], throttle, isRemovalsOnly: failures > REFUSALS_BY_CHANCE && failures % 2 === 1 };
    }
    return undefined;
  }

  /** Ends a trial. Its change groups that were not sent may join ordinary batches again. */
  finish(trial: Trial): void {
    const index = this.trials.lastIndexOf(trial);
    if (index < 0) return;
    this.trials.splice(index, 1);
    for (const id of trial.ids) this.suspects.delete(id);
  }

  msUntilNext(): number {
    let soonest = Infinity;
    for (const { throttle } of this.trials) soonest = Math.min(soonest, throttle.resumeAt);
    for (const [, { retryAt, reason }] of this.refused.entries())
      soonest = Math.min(soonest, Math.max(retryAt, reason.throttle.resumeAt));
    return soonest - this.clock.elapsed();
  }

  private queue(tasks: readonly Task[], trial: Omit<Trial, 'ids'>): void {
    for (const { changeGroup, priority } of tasks) this.suspects.set(changeGroup.id, priority);
    this.trials.push({ ...trial, ids: tasks.map(({ changeGroup }) => changeGroup.id) });
  }
}

function typesOf({ changeGroup }: Task): string {
  return changeGroup.changes.flatMap(({ key, markerOf }) => (markerOf ? [] : key.type)).join();
}

/**
 * A family is one Service's records of one type directly below one domain, such as its pods' A records. Permissions
 * are granted by type and by domain, so a family is usually allowed or denied as a whole.
 */
function familyOf(task: Task): string {
  const { name, actions } = task.changeGroup;
  return `${typesOf(task)} ${actions[0]?.service} ${name.slice(name.indexOf('.'))}`;
}

/** Splits two or more tasks. Moves go first, and the rest keep their order, so SRV targets precede their sets. */
function partsOf(tasks: readonly Task[]): Task[][] {
  const moves = tasks.filter(({ priority }) => priority === 'move');
  if (moves.length > 0 && moves.length < tasks.length) return [moves, tasks.filter((it) => it.priority !== 'move')];
  const families = groupedBy(tasks, familyOf);
  if (families.length === 1) return halves(tasks);
  if (families.length <= FEW_FAMILIES) return families;
  const types = groupedBy(tasks, typesOf);
  return types.length > 1 ? types : halves(families).map((half) => half.flat());
}

function halves<Item>(items: readonly Item[]): Item[][] {
  const middle = Math.ceil(items.length / 2);
  return [items.slice(0, middle), items.slice(middle)];
}

function groupedBy(tasks: readonly Task[], labelOf: (task: Task) => string): Task[][] {
  const groups = new Map<string, Task[]>();
  for (const task of tasks) {
    const label = labelOf(task);
    const group = groups.get(label);
    if (group) group.push(task);
    else groups.set(label, [task]);
  }
  return [...groups.values()];
}
