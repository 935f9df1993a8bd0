import type { Clock } from '../../src/base/clock.ts';

/** A seeded source of chance: every choice in a history comes from one. */
export class Dice {
  private state: number;

  constructor(seed: number) {
    this.state = seed >>> 0;
  }

  next(): number {
    this.state = (this.state + 0x9e3779b9) >>> 0;
    let mixed = Math.imul(this.state ^ (this.state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return probability > 0 && this.next() < probability;
  }

  between(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.between(0, items.length - 1)];
  }
}

export const START = Date.UTC(2030, 0, 1);
const MOST_LOOKS_IN_AN_INSTANT = 500_000;

interface Timer {
  readonly at: number;
  task: (() => void) | undefined;
}

/** Simulated time. Timers run in order, each once all promises that the last one settled have run. */
export class Timeline {
  elapsed = 0;
  /** The next is last. */
  private readonly timers: Timer[] = [];
  private readonly realWork: Promise<unknown>[] = [];
  private readonly abortListeners = new Map<() => void, AbortSignal>();
  private looks = 0;

  after(ms: number, task: () => void): () => void {
    const timer: Timer = { at: this.elapsed + Math.max(0, Math.ceil(ms)), task };
    this.timers.splice(this.timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
    return () => {
      const index = timer.task ? this.timers.indexOf(timer) : -1;
      if (index >= 0) this.timers.splice(index, 1);
    };
  }

  /** Time stands still during real work, such as loading a module, so that a seed replays exactly. */
  standStillFor<Result>(work: Promise<Result>): Promise<Result> {
    this.realWork.push(work);
    return work;
  }

  /** Returns a way to stop listening. */
  onAbort(signal: AbortSignal, listener: () => void): () => void {
    signal.addEventListener('abort', listener);
    this.abortListeners.set(listener, signal);
    return () => {
      signal.removeEventListener('abort', listener);
      this.abortListeners.delete(listener);
    };
  }

  /** Node keeps a combined signal alive while it has a listener, and with it the whole of a finished history. */
  end(): void {
    for (const [listener, signal] of this.abortListeners) signal.removeEventListener('abort', listener);
  }

  /** Turns code that spins, which would hang the test, into an error. */
  look(): number {
    if (++this.looks > MOST_LOOKS_IN_AN_INSTANT) throw new Error('The controller spins without letting time pass.');
    return this.elapsed;
  }

  async pass(ms: number, isDone?: () => boolean): Promise<void> {
    const end = this.elapsed + ms;
    for (;;) {
      if (this.realWork.length > 0) await Promise.all(this.realWork.splice(0));
      await new Promise((resolve) => process.nextTick(resolve));
      if (isDone?.()) return;
      const timer = this.timers.at(-1);
      if (!timer || timer.at > end) break;
      this.timers.pop();
      if (timer.at > this.elapsed) this.looks = 0;
      this.elapsed = timer.at;
      const { task } = timer;
      timer.task = undefined;
      task?.();
    }
    this.elapsed = end;
  }
}

/** One process's clock. Everything that reaches the process comes through it, so it can be killed or frozen. */
export class Host implements Clock {
  isAlive = true;
  frozenUntil = 0;
  readonly startedAt: number;

  constructor(
    readonly name: string,
    readonly timeline: Timeline,
    private readonly dice: Dice,
  ) {
    this.startedAt = timeline.elapsed;
  }

  now = () => START + this.timeline.look();
  elapsed = () => this.timeline.look();
  random = () => this.dice.next();

  after(ms: number, task: () => void): () => void {
    const fire = () => {
      const frozenFor = this.frozenUntil - this.timeline.elapsed;
      if (frozenFor > 0) cancel = this.timeline.after(frozenFor, fire);
      else if (this.isAlive) task();
    };
    let cancel = this.timeline.after(ms, fire);
    return () => cancel();
  }
}

export interface Trip<Reply> {
  readonly host: Host;
  readonly signal: AbortSignal | undefined;
  readonly outMs: number;
  /** Infinite when the reply never comes. */
  readonly backMs: number;
  readonly serve: () => Reply;
  readonly aborted: () => Error;
}

/** A request and its reply. Once sent it is served, whatever becomes of the sender. */
export function roundTrip<Reply>(timeline: Timeline, trip: Trip<Reply>): Promise<Reply> {
  const { host, signal, outMs, backMs, serve, aborted } = trip;
  return new Promise((resolve, reject) => {
    if (signal?.aborted) return reject(aborted());
    const stopListening = signal && timeline.onAbort(signal, () => reject(aborted()));
    timeline.after(outMs, () => {
      let settle: () => void;
      try {
        const reply = serve();
        settle = () => resolve(reply);
      } catch (error) {
        settle = () => reject(error);
      }
      if (backMs === Infinity) return;
      host.after(backMs, () => {
        stopListening?.();
        settle();
      });
    });
  });
}
