import { spawnPoddns } from '../lab/poddns.ts';
import { freePort, type LabProcess } from '../lab/process.ts';
import type { Store } from './backend.ts';

export const OWNER = 'bench';

/** Given to the Node that runs poddns, such as `--cpu-prof`. */
export const nodeArgs: string[] = [];

export const loopbackMetrics = async (): Promise<string> => `--metrics-address=127.0.0.1:${await freePort()}`;

export interface Setting {
  backend?: Store;
  kubeconfig?: string;
  flags?: readonly string[];
}

/** The bundle with default settings. */
export async function poddns(command: string, { backend, kubeconfig, flags = [] }: Setting): Promise<LabProcess> {
  const args = [
    command,
    ...(backend ? [...backend.flags, `--txt-owner-id=${OWNER}`] : []),
    ...(command === 'run' ? [await loopbackMetrics()] : []),
    ...flags,
  ];
  return spawnPoddns(args, { kubeconfig, env: backend?.env, bundle: backend?.bundle, nodeArgs });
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
