import type { Clock } from '../base/clock.ts';
import type { Quota, Urgency, Weight } from './provider.ts';

interface Bucket extends Quota {
  tokens: number;
}

/** Our copy of one account's token buckets, shared by all of its zones. */
export class RateLimiter {
  private readonly buckets: Map<string, Bucket>;
  private refilledAt: number;
  private pausedUntil = 0;

  constructor(
    quotas: Readonly<Record<string, Quota>>,
    private readonly clock: Clock,
  ) {
    this.buckets = new Map(Object.entries(quotas).map(([name, quota]) => [name, { ...quota, tokens: quota.burst }]));
    this.refilledAt = clock.elapsed();
  }

  /** What can be spent at once, by dimension. */
  available(urgency: Urgency): Weight {
    this.refill();
    return Object.fromEntries(
      [...this.buckets].map(([name, bucket]) => [name, bucket.tokens - reserveFor(bucket, urgency)]),
    );
  }

  /** How long until `weight` can be spent. More than a bucket holds is allowed once it is full. */
  waitMs(weight: Weight, urgency: Urgency): number {
    this.refill();
    let wait = this.pausedUntil - this.refilledAt;
    for (const [name, bucket] of this.buckets) {
      if (!weight[name]) continue;
      const needed = Math.min(bucket.burst, weight[name] + reserveFor(bucket, urgency));
      wait = Math.max(wait, ((needed - bucket.tokens) / bucket.perSecond) * 1000);
    }
    return Math.max(0, Math.ceil(wait - 1e-6));
  }

  /** What refills in one second: the size at which bulk work makes good use of a request. */
  oneSecondsWorth(): Weight {
    return Object.fromEntries([...this.buckets].map(([name, bucket]) => [name, bucket.perSecond]));
  }

  spend(weight: Weight): void {
    this.refill();
    for (const [name, bucket] of this.buckets) bucket.tokens -= weight[name] ?? 0;
  }

  pause(ms: number): void {
    this.pausedUntil = Math.max(this.pausedUntil, this.clock.elapsed() + ms);
  }

  /** After throttling: someone else has been spending, so start again from the reserve. */
  drain(): void {
    this.refill();
    for (const bucket of this.buckets.values()) bucket.tokens = Math.min(bucket.tokens, bucket.reserve);
  }

  private refill(): void {
    const now = this.clock.elapsed();
    for (const bucket of this.buckets.values()) {
      bucket.tokens = Math.min(bucket.burst, bucket.tokens + ((now - this.refilledAt) / 1000) * bucket.perSecond);
    }
    this.refilledAt = now;
  }
}

function reserveFor(bucket: Bucket, urgency: Urgency): number {
  return urgency === 'bulk' ? bucket.reserve : 0;
}
