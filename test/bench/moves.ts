import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Json } from '../lab/api.ts';
import { waitFor, type LabProcess } from '../lab/process.ts';
import { answered, callsPerMove, type Backend, type Calls } from './backend.ts';
import { addressAt, podAddress, podHost, type Identity } from './objects.ts';
import { podPath } from './pod-copies.ts';
import { median, percentile } from './report.ts';
import { ALL_SLICES, type Stage } from './stage.ts';
import { cpuMs } from './usage.ts';

// Starts anywhere, so that a second run on a kept cluster does not give a pod the address that it already has.
let addressesGiven = 200_000 + randomInt(1_500_000);
export const freshAddress = (): string => addressAt(10, addressesGiven++);

export const movePod = ({ api }: Stage, pod: Identity, address: string): Promise<Json> =>
  api.patch(`${podPath(pod)}/status?fieldManager=kubelet`, { status: podAddress(address) });

/** Fractions that cover 0 to 1 evenly however few are taken, and are the same for every program. */
export const scattered = (index: number, step = (Math.sqrt(5) - 1) / 2): number => ((index + 1) * step) % 1;
export const pick = <T>(items: readonly T[], index: number): T => items[Math.floor(scattered(index) * items.length)];

/** Notes when each expected address first shows in an EndpointSlice: the floor for any controller that reads slices. */
export async function watchSlices({ api }: Stage) {
  const seenAt = new Map<string, number>();
  const ending = new AbortController();
  const { metadata } = await api.get(`${ALL_SLICES}?limit=1`);
  const events = api.watch(`${ALL_SLICES}?resourceVersion=${metadata.resourceVersion}`, ending.signal);
  const following = (async () => {
    for await (const { object } of events) {
      const now = performance.now();
      for (const { addresses } of object.endpoints ?? []) if (!seenAt.has(addresses[0])) seenAt.set(addresses[0], now);
    }
  })();
  return {
    seen: (address: string) => waitFor(`${address} in a slice`, () => seenAt.get(address)),
    stop: () => (ending.abort(), following),
  };
}

export interface MoveFigures extends Calls {
  latenciesMs: number[];
  medianMs: number;
  p95Ms: number;
  sliceMedianMs: number;
  millicores: number;
}

export interface MovePlan {
  stage: Stage;
  backend: Backend;
  program: LabProcess;
  pods: Identity[];
  moves: number;
  /** The mean time between two moves. A move does not wait for the answer to the one before. */
  gapMs: number;
}

/** Moves a pod, and returns how long its name took to follow. */
export async function timeMove(
  stage: Stage,
  backend: Backend,
  pod: Identity,
  { name = podHost(pod), address = freshAddress(), timeoutMs = 60_000 } = {},
): Promise<number> {
  const sentAt = performance.now();
  const [, answeredAt] = await Promise.all([movePod(stage, pod, address), answered(backend, name, address, timeoutMs)]);
  return answeredAt - sentAt;
}

/** Moves all these pods as fast as the API server takes them, and waits for their names. */
export async function moveTogether(stage: Stage, backend: Backend, pods: Identity[]) {
  const moves = pods.map((pod) => ({ pod, address: freshAddress() }));
  const slices = await watchSlices(stage);
  const startedAt = performance.now();
  await pLimit(50).map(moves, ({ pod, address }) => movePod(stage, pod, address));
  let lastSliceAt = 0;
  for (const { address } of moves) lastSliceAt = Math.max(lastSliceAt, await slices.seen(address));
  await slices.stop();
  // Asking for thousands of names at once would take CPU from the last writes.
  await sleep(1000);
  for (const { pod, address } of moves) await answered(backend, podHost(pod), address);
  return { ms: backend.writes.lastAt - startedAt, afterLastSliceMs: Math.max(0, backend.writes.lastAt - lastSliceAt) };
}

/** Times each move from just before its status is sent to the API server. */
export async function timeMoves({ stage, backend, program, pods, moves, gapMs }: MovePlan): Promise<MoveFigures> {
  const slices = await watchSlices(stage);
  const timeOne = async (pod: Identity) => {
    const address = freshAddress();
    const sentAt = performance.now();
    const answer = await timeMove(stage, backend, pod, { address });
    return { answer, slice: (await slices.seen(address)) - sentAt };
  };
  const [{ timings, millicores }, calls] = await callsPerMove(backend, moves, async () => {
    const [startedAt, cpuBefore] = [performance.now(), cpuMs(program.pid)];
    const pending = [];
    for (let index = 0; index < moves; index++) {
      const timing = timeOne(pick(pods, index));
      // Its failure is reported below, once all have been sent.
      timing.catch(() => {});
      pending.push(timing);
      await sleep(gapMs * (0.5 + scattered(index, Math.SQRT2)));
    }
    const millicores = (1000 * (cpuMs(program.pid) - cpuBefore)) / (performance.now() - startedAt);
    return { timings: await Promise.all(pending), millicores };
  }).finally(slices.stop);
  const latenciesMs = timings.map(({ answer }) => answer);
  return {
    ...calls,
    latenciesMs,
    medianMs: median(latenciesMs),
    p95Ms: percentile(latenciesMs, 0.95),
    sliceMedianMs: median(timings.map(({ slice }) => slice)),
    millicores,
  };
}
