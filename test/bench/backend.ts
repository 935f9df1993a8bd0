import { setTimeout as sleep } from 'node:timers/promises';
import type { LabProcess } from '../lab/process.ts';
import { addressAt } from './objects.ts';
import { range } from './report.ts';

export interface Calls {
  writes: number;
  reads: number;
}

/** Tells of a provider's writes as they happen, so that nobody has to poll it. */
export class Writes {
  lastAt = -Infinity;
  onEach = (): unknown => undefined;
  private readonly waiting = new Set<() => void>();

  readonly note = (): void => {
    this.lastAt = performance.now();
    this.onEach();
    for (const wake of this.waiting) wake();
  };

  /** Resolves at the next write, or after `ms`. */
  next(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.waiting.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      this.waiting.add(wake);
    });
  }
}

/** A provider's server, seen from its own side. */
export interface Backend {
  /** For poddns. */
  flags: string[];
  env: Record<string, string>;
  bundle?: string;
  writes: Writes;
  addressesAt(name: string): string[] | Promise<string[]>;
  /** How many names hold an IPv4 address, not counting those that were there at the start. */
  countNames(): number | Promise<number>;
  calls(): Calls | Promise<Calls>;
  stop(): Promise<void>;
}

/** A place that a `sync` can write to. */
export type Store = Pick<Backend, 'flags' | 'env' | 'bundle' | 'countNames' | 'stop'>;

export interface Zones {
  names: string[];
  /** A records of other people in the first zone. */
  foreign?: number;
}

export const foreignRecord = (zone: string, index: number) => ({
  name: `foreign-${index}.${zone}`,
  address: addressAt(100, index),
});
export const foreignRecords = (zone: string, amount: number) => range(amount).map((it) => foreignRecord(zone, it));
export const foreignLines = (zone: string, amount: number): string =>
  foreignRecords(zone, amount)
    .map(({ name, address }) => `${name}. 300 IN A ${address}\n`)
    .join('');

/** When `name` was first seen to hold `address`. */
export async function answered(backend: Backend, name: string, address: string, timeoutMs = 60_000): Promise<number> {
  const { writes } = backend;
  const deadline = performance.now() + timeoutMs;
  while (performance.now() < deadline) {
    const writtenAt = writes.lastAt;
    if ((await backend.addressesAt(name)).includes(address)) return performance.now();
    // BIND's journal, which is what we hear of, is written a moment before its answers change.
    if (writes.lastAt === writtenAt) await writes.next(performance.now() - writtenAt < 10 ? 1 : 50);
  }
  throw new Error(`${name} did not get the address ${address} in ${timeoutMs / 1000} s`);
}

/** When the last write of a first sync was made. Names are counted only after writes have stopped. */
export async function allPublished(
  backend: Backend,
  names: number,
  program: LabProcess,
  timeoutMs: number,
  quietMs = 700,
): Promise<number> {
  const { writes } = backend;
  let counted = { at: -Infinity, names: 0 };
  const isDone = async () => {
    const at = writes.lastAt;
    if (performance.now() - at < quietMs) return false;
    if (at !== counted.at) counted = { at, names: await backend.countNames() };
    if (counted.names !== names) throw new Error(`${counted.names} of ${names} names`);
    return writes.lastAt === at;
  };
  await program.waitFor('every name', isDone, { timeoutMs, intervalMs: 100 });
  return writes.lastAt;
}

/** The calls for each of `moves` moves that `work` makes. */
export async function callsPerMove<T>(backend: Backend, moves: number, work: () => Promise<T>): Promise<[T, Calls]> {
  const before = await backend.calls();
  const result = await work();
  // A provider may check a write after making it.
  await sleep(200);
  const after = await backend.calls();
  return [result, { writes: (after.writes - before.writes) / moves, reads: (after.reads - before.reads) / moves }];
}
