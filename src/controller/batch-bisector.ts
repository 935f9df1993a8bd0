import { keyOf } from '../dns/record-set.ts';
import type { Priority, ChangeGroup } from '../plan/plan.ts';
import { backoffMs, type Clock } from '../base/clock.ts';
import type { Task } from './work-queue.ts';

const FIRST_RETRY_MS = 2000;
const LONGEST_RETRY_MS = 5 * 60_000;
const REFUSALS_BY_CHANCE = 2;

interface Refusal {
  readonly changeGroup: ChangeGroup;
  readonly reason: string;
  readonly failures: number;
  readonly retryAt: number;
}

/** Whether two units would leave the same records. */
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

/** Narrows a refused batch down to the units at fault, and backs those off alone. */
export class BatchBisector {
  /** Groups of unit ids that hold a culprit or were refused with one. The last is tried next. */
  private readonly groups: string[][] = [];
  private readonly suspects = new Map<string, Priority>();
  private readonly refused = new Map<string, Refusal>();

  constructor(
    private readonly clock: Clock,
    private readonly retries: boolean,
  ) {}

  get hasAny(): boolean {
    return this.refused.size > 0;
  }

  /** It must not share a batch with the innocent. A suspect that has since become a move does not wait its turn. */
  isApart({ changeGroup: { id }, priority }: Task): boolean {
    const suspectedIn = this.suspects.get(id);
    return (suspectedIn !== undefined && (priority !== 'move' || suspectedIn === 'move')) || this.refused.has(id);
  }

  /** After more refusals than chance explains, every other try sends only the group's removals. */
  needsFallback(id: string): boolean {
    const failures = this.refused.get(id)?.failures ?? 0;
    return failures > REFUSALS_BY_CHANCE && failures % 2 === 1;
  }

  reasonFor(id: string): string | undefined {
    return this.refused.get(id)?.reason;
  }

  all(): Iterable<Refusal> {
    return this.refused.values();
  }

  /** Moves are tried by themselves first. Halves keep their order, so SRV targets still go before their sets. */
  split(tasks: readonly Task[]): void {
    const isMixed =
      tasks.some(({ priority }) => priority === 'move') && tasks.some(({ priority }) => priority !== 'move');
    const first: string[] = [];
    const second: string[] = [];
    for (const [index, { changeGroup, priority }] of tasks.entries()) {
      ((isMixed ? priority === 'move' : index < tasks.length / 2) ? first : second).push(changeGroup.id);
      this.suspects.set(changeGroup.id, priority);
    }
    this.groups.push(second, first);
  }

  refuse(changeGroup: ChangeGroup, reason: string): void {
    const failures = (this.refused.get(changeGroup.id)?.failures ?? 0) + 1;
    const wait = this.retries ? backoffMs(this.clock, failures, FIRST_RETRY_MS, LONGEST_RETRY_MS) : Infinity;
    this.refused.set(changeGroup.id, { changeGroup, reason, failures, retryAt: this.clock.elapsed() + wait });
  }

  forgive(id: string): void {
    this.refused.delete(id);
  }

  /** The next ids to try together. A refused unit is due early if it has changed, since that may be the fix. */
  next(current: (id: string) => ChangeGroup | undefined): readonly string[] | undefined {
    const group = this.groups.at(-1);
    if (group) return group;
    for (const [id, { changeGroup, retryAt }] of this.refused) {
      const latest = current(id);
      if (latest && (retryAt <= this.clock.elapsed() || (this.retries && !isSameWrite(changeGroup, latest))))
        return [id];
    }
    return undefined;
  }

  /** Those of the group from `next` that were not sent go back among the others. */
  finish(group: readonly string[]): void {
    if (group !== this.groups.at(-1)) return;
    this.groups.pop();
    for (const id of group) this.suspects.delete(id);
  }

  msUntilRetry(): number {
    let soonest = Infinity;
    for (const { retryAt } of this.refused.values()) soonest = Math.min(soonest, retryAt);
    return soonest - this.clock.elapsed();
  }
}
