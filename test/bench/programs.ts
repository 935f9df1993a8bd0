import { spawnPoddns } from '../lab/poddns.ts';
import { freePort, type LabProcess } from '../lab/process.ts';
import type { Backend } from './backend.ts';

export const OWNER = 'bench';

/** Given to the Node that runs poddns, such as `--cpu-prof`. */
export const nodeArgs: string[] = [];

export const loopbackMetrics = async (): Promise<string> => `--metrics-address=127.0.0.1:${await freePort()}`;

export interface Surroundings {
  backend?: Backend;
  kubeconfig?: string;
  flags?: readonly string[];
}

/** The bundle with default settings. */
export async function poddns(command: string, { backend, kubeconfig, flags = [] }: Surroundings): Promise<LabProcess> {
  const args = [
    command,
    ...(backend ? [...backend.flags, `--txt-owner-id=${OWNER}`] : []),
    ...(command === 'run' ? [await loopbackMetrics()] : []),
    ...flags,
  ];
  return spawnPoddns(args, { kubeconfig, env: backend?.env, bundle: backend?.bundle, nodeArgs });
}
