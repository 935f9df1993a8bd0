import { backoffMs, sleep, systemClock, type Clock } from '../base/clock.ts';
import { withDeadline } from '../base/deadline.ts';
import { messageOf, ProviderError, type FailureKind } from '../base/errors.ts';
import { RateLimiter } from './rate-limiter.ts';
import type { Caller, Provider, Send, Urgency } from './provider.ts';

const DEADLINE_MS = 30_000;
const ONE_REQUEST = { requests: 1 };
/** Throttling that lasts this many tries in a row is reported, so that a one-off command ends. */
const MOST_THROTTLED_READS = 12;

export interface ProviderClientOptions {
  readonly clock?: Clock | undefined;
  /** Ends waits and reads. A write that has been sent is left to finish. */
  readonly stopping?: AbortSignal | undefined;
  /** Asked just before each write. */
  readonly mayWrite?: (() => boolean) | undefined;
  readonly onCall?: ((operation: string, outcome: FailureKind | 'ok') => void) | undefined;
  readonly onThrottled?: ((ms: number) => void) | undefined;
}

/** Wraps a provider with what all providers need: rate limits, deadlines and retries after throttling. */
export class ProviderClient {
  readonly rateLimiter: RateLimiter;
  private readonly clock: Clock;
  private throttledInARow = 0;

  constructor(
    readonly provider: Provider,
    private readonly options: ProviderClientOptions = {},
  ) {
    this.clock = options.clock ?? systemClock;
    this.rateLimiter = new RateLimiter(provider.quotas, this.clock);
  }

  caller(urgency: Urgency = 'bulk'): Caller {
    return {
      read: (operation, send, deadlineMs = DEADLINE_MS) => this.read(operation, send, urgency, deadlineMs),
      write: (operation, send) => this.write(operation, send, urgency),
      pause: (ms) => this.rateLimiter.pause(ms),
    };
  }

  private async read<Reply>(operation: string, send: Send<Reply>, urgency: Urgency, deadline: number): Promise<Reply> {
    for (let attempt = 1; ; attempt++) {
      await this.takeTurn(urgency);
      try {
        return await this.send(operation, send, deadline, this.options.stopping);
      } catch (error) {
        if ((error as ProviderError).kind !== 'throttled' || attempt === MOST_THROTTLED_READS) throw error;
      }
    }
  }

  private async write<Reply>(operation: string, send: Send<Reply>, urgency: Urgency): Promise<Reply> {
    await this.takeTurn(urgency);
    if (this.options.mayWrite?.() === false) {
      throw new ProviderError('unavailable', 'This replica is no longer the leader, so it did not send the change.');
    }
    return this.send(operation, send, DEADLINE_MS);
  }

  private async takeTurn(urgency: Urgency): Promise<void> {
    const { stopping, onThrottled } = this.options;
    for (let wait; (wait = this.rateLimiter.waitMs(ONE_REQUEST, urgency)) > 0;) {
      await sleep(this.clock, wait, stopping);
      if (stopping?.aborted) throw new ProviderError('unavailable', 'poddns is stopping.');
      onThrottled?.(wait);
    }
    this.rateLimiter.spend(ONE_REQUEST);
  }

  private send<Reply>(operation: string, send: Send<Reply>, deadline: number, stop?: AbortSignal): Promise<Reply> {
    return withDeadline(this.clock, deadline, stop, async (signal) => {
      try {
        const reply = await send(signal);
        this.throttledInARow = 0;
        this.options.onCall?.(operation, 'ok');
        return reply;
      } catch (cause) {
        const error = this.asProviderError(cause, operation, signal.aborted);
        this.options.onCall?.(operation, error.kind);
        if (error.kind === 'throttled') {
          this.rateLimiter.drain();
          this.rateLimiter.pause(error.retryAfterMs ?? backoffMs(this.clock, ++this.throttledInARow));
        }
        throw error;
      }
    });
  }

  private asProviderError(cause: unknown, operation: string, timedOut: boolean): ProviderError {
    if (cause instanceof ProviderError) return cause;
    const reason = timedOut ? 'no reply came in time' : messageOf(cause);
    const message = `The ${this.provider.name} call ${operation} failed (${reason}); check that the service can be reached.`;
    return new ProviderError('unavailable', message, { cause });
  }
}
