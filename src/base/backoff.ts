import { backoffMs, type Clock } from './clock.ts';

export interface BackoffOptions<Attempt> {
  readonly firstMs: number;
  readonly longestMs: (attempt: Attempt) => number;
  /** False for a command that must end, in which a refused write waits for ever. */
  readonly retries: boolean;
  /** Whether two attempts would write the same thing. */
  readonly isSame: (left: Attempt, right: Attempt) => boolean;
}

export interface Refusal<Attempt, Reason> {
  readonly attempt: Attempt;
  readonly reason: Reason;
  /** How many tries in a row have failed. */
  readonly failures: number;
  /** On the scale of `Clock.elapsed`. */
  readonly retryAt: number;
}

/** The writes that were refused, by id. Each waits by itself, and longer after each failure. */
export class Backoff<Attempt, Reason = string> {
  private readonly refusals = new Map<string, Refusal<Attempt, Reason>>();

  constructor(
    private readonly clock: Clock,
    private readonly options: BackoffOptions<Attempt>,
  ) {}

  get size(): number {
    return this.refusals.size;
  }

  get(id: string): Refusal<Attempt, Reason> | undefined {
    return this.refusals.get(id);
  }

  /** The one that was refused longest ago comes first. */
  entries(): Iterable<[string, Refusal<Attempt, Reason>]> {
    return this.refusals.entries();
  }

  /** Returns how long the next try must wait. */
  refuse(id: string, attempt: Attempt, reason: Reason): number {
    const { firstMs, longestMs, retries } = this.options;
    const failures = (this.refusals.get(id)?.failures ?? 0) + 1;
    const waitMs = retries ? backoffMs(this.clock, failures, firstMs, longestMs(attempt)) : Infinity;
    this.refusals.delete(id);
    this.refusals.set(id, { attempt, reason, failures, retryAt: this.clock.elapsed() + waitMs });
    return waitMs;
  }

  forget(id: string): void {
    this.refusals.delete(id);
  }

  /** Ends the wait if the write now differs from the refused one, since that may be the fix. Returns whether it does. */
  expediteIfChanged(id: string, latest: Attempt): boolean {
    const refusal = this.refusals.get(id);
    if (!refusal || this.options.isSame(refusal.attempt, latest)) return false;
    this.refusals.set(id, { ...refusal, retryAt: -Infinity });
    return true;
  }

  isWaiting(id: string): boolean {
    return (this.refusals.get(id)?.retryAt ?? -Infinity) > this.clock.elapsed();
  }
}
