/** Time and chance, injected so that a test can run hours of faults in milliseconds. */
export interface Clock {
  /** Milliseconds since 1970, for deadlines that are stored. */
  now(): number;
  /** Milliseconds on a scale that never steps back, for waits and latencies. */
  elapsed(): number;
  /** Runs `task` after `ms`; 0 means once the I/O at hand has been read. Returns a way to cancel it. */
  after(ms: number, task: () => void): () => void;
  random(): number;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  random: () => Math.random(),
  after(ms, task) {
    if (ms <= 0) {
      const immediate = setImmediate(task);
      return () => clearImmediate(immediate);
    }
    const timer = setTimeout(task, Math.min(Math.ceil(ms), LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  },
};

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel();
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const cancel = clock.after(ms, wake);
    signal?.addEventListener('abort', wake);
  });
}

/** A jittered wait that doubles with each failure in a row, counted from 1. */
export function backoffMs(clock: Clock, failures: number, firstMs = 200, longestMs = 10_000): number {
  return Math.min(longestMs, firstMs * 2 ** (failures - 1)) * (0.5 + clock.random() / 2);
}
