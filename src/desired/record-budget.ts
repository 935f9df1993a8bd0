import type { CandidateRecord } from './candidate.ts';
import { isPooledRole } from './hostname-spec.ts';
import type { ServiceKey } from './objects.ts';

/** A value in a Service-wide set needs no name, marker or plan of its own, so it takes far less memory. */
export const COST_OF_POOLED_VALUE = 0.1;
/** No one Service may use more of the budget than this. */
const SHARE_OF_ONE_SERVICE = 1 / 4;

export function costOf(candidates: readonly CandidateRecord[]): number {
  let cost = 0;
  for (const { role } of candidates) cost += isPooledRole(role) ? COST_OF_POOLED_VALUE : 1;
  return cost;
}

/** Shares `--max-records` out among Services. What a Service has taken is never given to another. */
export class RecordBudget {
  private readonly taken = new Map<ServiceKey, number>();
  private sum = 0;

  constructor(readonly total: number) {}

  get used(): number {
    return this.sum;
  }

  get mostForOneService(): number {
    return Math.ceil(this.total * SHARE_OF_ONE_SERVICE);
  }

  /** The most that the Service may have, with what it has now, once `overhead` has been taken from the total. */
  roomFor(service: ServiceKey, overhead = 0): number {
    const left = this.total - this.sum + this.takenBy(service) - overhead;
    return Math.min(this.mostForOneService, Math.max(0, left));
  }

  takenBy(service: ServiceKey): number {
    return this.taken.get(service) ?? 0;
  }

  take(service: ServiceKey, amount: number): void {
    const whole = Math.round(amount);
    this.sum += whole - this.takenBy(service);
    if (whole > 0) this.taken.set(service, whole);
    else this.taken.delete(service);
  }
}
