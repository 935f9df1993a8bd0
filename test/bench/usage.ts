import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor, type LabProcess, type ProcessResult } from '../lab/process.ts';

/** A process or thread can end at any moment, and takes its files with it. */
function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'latin1');
  } catch {
    return '';
  }
}

const memory = (pid: number, field: string): number =>
  Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readProc(`${pid}/status`))?.[1] ?? 0) / 1024;

export const peakMiB = (pid: number): number => memory(pid, 'VmHWM');
export const residentMiB = (pid: number): number => memory(pid, 'VmRSS');

/** Of all threads. The scheduler counts nanoseconds, whereas the ticks of `stat` are longer than a whole move. */
export const cpuMs = (pid: number): number =>
  readdirSync(`/proc/${pid}/task`).reduce(
    (sum, thread) => sum + Number(readProc(`${pid}/task/${thread}/schedstat`).split(' ')[0]) / 1e6,
    0,
  );

/** Of every process, in ticks of 10 ms. */
export function machineCpuMs(): number {
  const [user, nice, system, , , interrupts, softInterrupts] = readProc('stat').split(/\s+/, 8).slice(1).map(Number);
  return 10 * (user + nice + system + interrupts + softInterrupts);
}

/** Waits until a process uses under a tenth of a core. */
export async function calm(pid: number): Promise<void> {
  await waitFor(
    `process ${pid} to finish its work`,
    async () => {
      const before = cpuMs(pid);
      await sleep(500);
      return cpuMs(pid) - before < 50;
    },
    { timeoutMs: 300_000 },
  );
}

/** In ticks of 10 ms, but from one file, so it is cheap enough to sample. */
export function coarseCpuMs(pid: number): number {
  const [user = 0, system = 0] = readProc(`${pid}/stat`).split(') ').at(-1)!.split(' ').slice(11, 13).map(Number);
  return 10 * (user + system);
}

export interface Usage {
  ms: number;
  peakMiB: number;
  cpuMs?: number;
}

/** Follows a process that has just been started to its end, which must come in time and with this exit code. */
export async function usageOf(started: LabProcess, timeoutMs: number, code = 0): Promise<Usage & ProcessResult> {
  const startedAt = performance.now();
  let [peak, cpu] = [0, 0];
  const sampler = setInterval(() => {
    peak = Math.max(peak, peakMiB(started.pid));
    cpu = Math.max(cpu, coarseCpuMs(started.pid));
  }, 10);
  const deadline = setTimeout(() => started.signal('SIGKILL'), timeoutMs);
  const result = await started.exited;
  const ms = performance.now() - startedAt;
  clearInterval(sampler);
  clearTimeout(deadline);
  if (ms >= timeoutMs) throw new Error(`Not done after ${timeoutMs / 1000} s, at ${Math.round(peak)} MiB`);
  if (result.code !== code) throw new Error(`Exit code ${result.code}\n${started.output().slice(-1500)}`);
  return { ...result, ms, peakMiB: peak, cpuMs: cpu };
}
