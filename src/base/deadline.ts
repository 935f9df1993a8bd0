import type { Clock } from './clock.ts';

/**
 * Runs `task` with a signal that aborts after `ms`, or when `stop` does.
 *
 * `stop` often lives as long as the process, so this does not use `AbortSignal.any`: on Node 20, each signal that
 * it makes leaves an entry in its sources that is never removed.
 */
export async function withDeadline<Result>(
  clock: Clock,
  ms: number,
  stop: AbortSignal | undefined,
  task: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const deadline = new AbortController();
  const abort = (): void => deadline.abort();
  const cancelTimer = clock.after(ms, abort);
  if (stop?.aborted) abort();
  stop?.addEventListener('abort', abort);
  try {
    return await task(deadline.signal);
  } finally {
    cancelTimer();
    stop?.removeEventListener('abort', abort);
  }
}
