import { sleep, type Clock } from '../../src/base/clock.ts';
import type { Weight, ZoneRates, Urgency } from '../../src/provider/provider.ts';

const MINUTE_MS = 60_000;
/** The part of a minute's requests that bulk work may send at once, after the first half. */
const BULK_STEP = 1 / 12;

/**
 * Keeps one kind of request within a limit for any 60 seconds, which is safe wherever Azure starts its minute.
 * Bulk work sends half of the limit at once and spreads the rest. Room then comes free evenly, and moves get it first.
 */
class MinuteWindow {
  /** When each request of the last minute ended. Azure counted it no later than that. */
  private readonly ended: number[] = [];
  private running = 0;
  /** What bulk work leaves for moves: 4 of 60, or 8 of 200. At a higher rate, room comes free sooner anyway. */
  private readonly reserve: number;
  private readonly step: number;
  /** What bulk work may send beyond the first half. It grows at the rate of the limit, up to `step`. */
  private credit = 0;
  private checkedAt = 0;

  constructor(
    private readonly limit: number,
    private readonly clock: Clock,
  ) {
    this.reserve = Math.ceil(Math.sqrt(limit) / 2);
    this.step = Math.ceil(limit * BULK_STEP);
  }

  available(urgency: Urgency): number {
    const used = this.used();
    const room = this.limitFor(urgency) - used;
    return Math.max(0, urgency === 'urgent' ? room : Math.min(room, Math.max(this.limit / 2 - used, this.credit)));
  }

  /** More than the limit is allowed once the window is empty. */
  waitMs(count: number, urgency: Urgency): number {
    const used = this.used();
    const excess = Math.min(used, used + count - this.limitFor(urgency));
    const untilRoom = excess > 0 ? (this.ended[excess - 1] ?? this.checkedAt) + MINUTE_MS - this.checkedAt : 0;
    const isSpread = urgency === 'bulk' && used + count > this.limit / 2;
    const untilCredit = isSpread ? ((Math.min(count, this.step) - this.credit) * MINUTE_MS) / this.limit : 0;
    return Math.max(0, Math.ceil(Math.max(untilRoom, untilCredit) - 1e-6));
  }

  begin(count: number): void {
    this.used();
    this.running += count;
    this.credit = Math.max(0, this.credit - count);
  }

  end(count: number): void {
    this.running -= count;
    for (let left = count; left > 0; left--) this.ended.push(this.clock.elapsed());
  }

  private limitFor(urgency: Urgency): number {
    return urgency === 'bulk' ? this.limit - this.reserve : this.limit;
  }

  private used(): number {
    const now = this.clock.elapsed();
    this.credit = Math.min(this.step, this.credit + ((now - this.checkedAt) * this.limit) / MINUTE_MS);
    this.checkedAt = now;
    while ((this.ended[0] ?? Infinity) <= now - MINUTE_MS) this.ended.shift();
    return this.ended.length + this.running;
  }
}

/** Our count of one zone's requests. Azure has a separate limit for each kind. */
export class MinuteRates implements ZoneRates {
  private readonly windows: [string, MinuteWindow][];

  constructor(
    perMinute: Weight,
    share: number,
    private readonly clock: Clock,
  ) {
    this.windows = Object.entries(perMinute).map(([rate, limit]) => [
      rate,
      new MinuteWindow(Math.floor(limit * share), clock),
    ]);
  }

  available(urgency: Urgency): Weight {
    return Object.fromEntries(this.windows.map(([rate, window]) => [rate, window.available(urgency)]));
  }

  waitMs(weight: Weight, urgency: Urgency): number {
    return Math.max(0, ...this.sharesOf(weight).map(([window, count]) => window.waitMs(count, urgency)));
  }

  /** Waits until there is room for all of `weight`, and holds that room while `send` runs. */
  async spend<Result>(weight: Weight, send: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    for (let wait; (wait = this.waitMs(weight, 'urgent')) > 0;) {
      await sleep(this.clock, wait, signal);
      signal?.throwIfAborted();
    }
    return this.spendNow(weight, send);
  }

  async spendNow<Result>(weight: Weight, send: () => Promise<Result>): Promise<Result> {
    const shares = this.sharesOf(weight);
    for (const [window, count] of shares) window.begin(count);
    try {
      return await send();
    } finally {
      for (const [window, count] of shares) window.end(count);
    }
  }

  private sharesOf(weight: Weight): [MinuteWindow, number][] {
    return this.windows.flatMap(([rate, window]) => (weight[rate] ? [[window, weight[rate]]] : []));
  }
}
