import { readFileSync } from 'node:fs';
import { spawnPoddns } from '../lab/poddns.ts';
import { freePort, node24Path, type LabProcess } from '../lab/process.ts';
import type { Store } from './backend.ts';

export const OWNER = 'bench';

/** Given to the Node that runs poddns, such as `--cpu-prof`. */
export const nodeArgs: string[] = [];

const entrypoint: string[] = JSON.parse(/^ENTRYPOINT (.*)/m.exec(readFileSync('Dockerfile', 'utf8'))![1]);
const HEAP_SHARE = /^--max-old-space-size-percentage=(\d+)$/;

/** The image's flags for Node. The benchmark has no container, so a memory limit is given as the heap that it allows. */
export const imageFlags = (limitMiB?: number): string[] =>
  entrypoint
    .slice(1, -1)
    .map((flag) =>
      limitMiB
        ? flag.replace(HEAP_SHARE, (_, share) => `--max-old-space-size=${Math.floor((limitMiB * share) / 100)}`)
        : flag,
    );

export const loopbackMetrics = async (): Promise<string> => `--metrics-address=127.0.0.1:${await freePort()}`;

export interface Setting {
  backend?: Store;
  kubeconfig?: string;
  flags?: readonly string[];
  /** The container's memory limit. By default it has none. */
  limitMiB?: number;
}

/** The bundle with default settings, as the image starts it. */
export async function poddns(
  command: string,
  { backend, kubeconfig, flags = [], limitMiB }: Setting,
): Promise<LabProcess> {
  const args = [
    command,
    ...(backend ? [...backend.flags, `--txt-owner-id=${OWNER}`] : []),
    ...(command === 'run' ? [await loopbackMetrics()] : []),
    ...flags,
  ];
  const node = { node: node24Path(), nodeArgs: [...imageFlags(limitMiB), ...nodeArgs] };
  return spawnPoddns(args, { kubeconfig, env: backend?.env, bundle: backend?.bundle, ...node });
}

/** Keeps `poddns run` up during `work`, and then stops it and its backend. */
export async function whileRunning<T>(
  setting: Setting,
  work: (program: LabProcess, startedAt: number) => Promise<T>,
): Promise<T> {
  const program = await poddns('run', setting);
  try {
    return await work(program, performance.now());
  } catch (error) {
    throw new Error(`${(error as Error).message}\npoddns last said:\n${program.output().slice(-600)}`, {
      cause: error,
    });
  } finally {
    await program.stop();
    await setting.backend?.stop();
  }
}
