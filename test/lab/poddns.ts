import { resolve } from 'node:path';
import { writeKubeconfig } from './kubeconfig.ts';
import {
  freePort,
  startProcess,
  tempDir,
  type LabProcess,
  type ProcessOptions,
  type ProcessResult,
} from './process.ts';

export interface PoddnsOptions extends ProcessOptions {
  /** Becomes KUBECONFIG. */
  kubeconfig?: string;
  /** Added to the clean environment. */
  env?: NodeJS.ProcessEnv;
  /** Another Node, its flags, or another copy of the bundle. */
  node?: string;
  nodeArgs?: string[];
  bundle?: string;
}

export interface Poddns extends LabProcess {
  /** Where /healthz, /readyz and /metrics are. */
  url: string;
  /** Waits until /readyz answers 200. */
  ready(): Promise<void>;
  metrics(): Promise<string>;
  /** The sum of a metric's samples that carry these labels; 0 if there are none. */
  metric(name: string, labels?: Record<string, string>): Promise<number>;
  /** Waits until the output holds this text or pattern. */
  logged(expected: string | RegExp): Promise<void>;
}

/** Tests and scripts run from the project's root. */
export const bundlePath = resolve('dist/poddns.js');

/** Inherits nothing that names a cluster or a cloud account, and sends SDKs to a closed loopback port. */
export async function cleanEnvironment(): Promise<NodeJS.ProcessEnv> {
  const home = tempDir('home');
  const nowhere = `http://127.0.0.1:${await freePort()}`;
  // With no kubeconfig at all, Kubernetes clients try localhost:8080.
  const kubeconfig = writeKubeconfig(home, { server: nowhere.replace('http', 'https') }, 'none');
  return {
    PATH: process.env.PATH,
    HOME: home,
    KUBECONFIG: kubeconfig,
    AZURE_AUTHORITY_HOST: nowhere,
    AZURE_POD_IDENTITY_AUTHORITY_HOST: nowhere,
    AWS_ENDPOINT_URL: nowhere,
    AWS_ACCESS_KEY_ID: 'testing',
    AWS_SECRET_ACCESS_KEY: 'testing',
    AWS_REGION: 'us-east-1',
    AWS_EC2_METADATA_DISABLED: 'true',
    CLOUDFLARE_BASE_URL: nowhere,
    PODDNS_GOOGLE_ENDPOINT: nowhere,
    METADATA_SERVER_DETECTION: 'none',
    GCE_METADATA_HOST: nowhere,
  };
}

/** Starts the bundle with exactly these arguments. */
export async function spawnPoddns(args: readonly string[], options: PoddnsOptions = {}): Promise<LabProcess> {
  const { kubeconfig, node = process.execPath, nodeArgs = [], bundle = bundlePath, ...rest } = options;
  const env = { ...(await cleanEnvironment()), ...(kubeconfig && { KUBECONFIG: kubeconfig }), ...options.env };
  return startProcess(node, [...nodeArgs, bundle, ...args], { ...rest, env });
}

/** Runs one command to its end: `runPoddns(['diff', ...flags])`. */
export const runPoddns = async (args: readonly string[], options?: PoddnsOptions): Promise<ProcessResult> =>
  (await spawnPoddns(args, options)).exited;

/** Starts `poddns run` with these flags and metrics on a free loopback port. Waits for `ready` unless told not to. */
export async function startPoddns(
  flags: readonly string[],
  { waitUntilReady = true, ...options }: PoddnsOptions & { waitUntilReady?: boolean } = {},
): Promise<Poddns> {
  const address = `127.0.0.1:${await freePort()}`;
  const poddns = observePoddns(await spawnPoddns(['run', ...flags, `--metrics-address=${address}`], options), address);
  if (waitUntilReady) await poddns.ready();
  return poddns;
}

/** Adds the probes to a `poddns run` whose metrics are at `address`. */
export function observePoddns(daemon: LabProcess, address: string): Poddns {
  const url = `http://${address}`;
  const metrics = async (): Promise<string> => (await fetch(`${url}/metrics`)).text();
  return {
    ...daemon,
    url,
    metrics,
    async ready() {
      await daemon.waitFor('its readiness', async () => (await fetch(`${url}/readyz`)).ok);
    },
    async metric(name, labels = {}) {
      const pairs = Object.entries(labels).map(([key, value]) => `${key}="${value}"`);
      return (await metrics())
        .split('\n')
        .filter((line) => line.split(/[{ ]/)[0] === name && pairs.every((pair) => line.includes(pair)))
        .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
    },
    async logged(expected) {
      await daemon.waitFor(`${expected} in its log`, () =>
        typeof expected === 'string' ? daemon.output().includes(expected) : expected.test(daemon.output()),
      );
    },
  };
}
