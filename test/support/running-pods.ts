import { startBind, type Bind } from '../lab/bind.ts';
import { startCluster, type Cluster } from '../lab/cluster.ts';
import { startKubelet } from '../lab/kubelet.ts';
import { startPodNetwork, type PodNetwork, type Sandbox } from '../lab/pod-network.ts';
import { startPoddns } from '../lab/poddns.ts';
import { waitFor } from '../lab/process.ts';
import { expectAnswer } from './site.ts';

/** Route 53's default. No test waits this long, so a name that a resolver caches as missing fails it. */
export const NEGATIVE_TTL = 900;

/** A StatefulSet's pod in the default namespace, which stays Pending until it is started. */
export interface RunningPod {
  name: string;
  /** Its published name. */
  host: string;
  /** The latest sandbox. */
  sandbox: Sandbox;
  /** Reports the address of this sandbox, or of a new one, as the pod's. Returns once BIND has it. */
  start(sandbox?: Sandbox): Promise<void>;
  /** Kills its processes, and deletes the pod. Its successor waits for `start`. */
  kill(): Promise<void>;
}

interface Servers {
  cluster: Cluster;
  bind: Bind;
  network: PodNetwork;
  /** A sandbox that is no pod. */
  client: Sandbox;
}

/**
 * For the file: a cluster, poddns, a BIND for example.com, and a network in which real programs run as pods. They and
 * their clients resolve names through one caching Unbound.
 */
export function useRunningPods() {
  const running: { stop(): Promise<unknown> }[] = [];
  const track = <Thing extends (typeof running)[number]>(thing: Thing): Thing => (running.push(thing), thing);
  const nextAddresses = new Map<string, { promise: Promise<string[]>; resolve(addresses: string[]): void }>();
  function nextAddressOf(name: string) {
    if (!nextAddresses.has(name)) {
      let resolve!: (addresses: string[]) => void;
      const promise = new Promise<string[]>((settle) => (resolve = settle));
      nextAddresses.set(name, { promise, resolve });
    }
    return nextAddresses.get(name)!;
  }

  const site = {
    ...({} as Servers),
    /** Starts the pod `<name>`, published as `<name>.<hostname>`. */
    async startPod(name: string, hostname: string): Promise<RunningPod> {
      const pod = {
        name,
        host: `${name}.${hostname}`,
        async start(sandbox) {
          pod.sandbox = sandbox ?? (await site.network.startSandbox(name));
          nextAddressOf(name).resolve([pod.sandbox.address]);
          await expectAnswer(site.bind, pod.host, [pod.sandbox.address]);
        },
        async kill() {
          await pod.sandbox.stop();
          nextAddresses.delete(name);
          await site.cluster.api.delete(`/api/v1/namespaces/default/pods/${name}`);
        },
      } as RunningPod;
      await pod.start();
      return pod;
    },
    /** The addresses that the C library gives a program, through the cache. */
    async lookUp(name: string): Promise<string[]> {
      const { code, stdout, stderr } = await site.client.start('getent', ['ahosts', name]).exited;
      // getent exits 2 for a name with no address.
      if (code !== 0 && code !== 2) throw new Error(`getent ended with ${code}: ${stderr}`);
      return [...new Set(stdout.match(/^\S+/gm))].sort();
    },
    /** Waits until a client sees exactly these addresses. Returns each different answer that it saw, in order. */
    async waitForLookUp(name: string, addresses: string[]): Promise<string[][]> {
      const seen: string[][] = [];
      const probe = async () => {
        const answer = await site.lookUp(name);
        if (answer.join() !== seen.at(-1)?.join()) seen.push(answer);
        expect(answer).toEqual(addresses.toSorted());
        return seen;
      };
      return waitFor(`a client's look-up of ${name}`, probe, { intervalMs: 200 });
    },
  };

  beforeAll(async () => {
    const cluster = (site.cluster = track(await startCluster()));
    track(await startKubelet(cluster, { addressesFor: ({ metadata }) => nextAddressOf(metadata.name).promise }));
    const bind = (site.bind = track(await startBind({ zones: ['example.com'] })));
    const soa = `ns.example.com hostmaster.example.com 2 3600 600 86400 ${NEGATIVE_TTL}`;
    await bind.nsupdate(`add example.com ${NEGATIVE_TTL} SOA ${soa}`);
    site.network = track(await startPodNetwork({ 'example.com': bind }));
    site.client = await site.network.startSandbox('client');
    track(await startPoddns([...bind.flags, '--txt-owner-id=lab'], { kubeconfig: cluster.kubeconfig, env: bind.env }));
  });
  afterAll(async () => {
    for (const thing of running.reverse()) await thing.stop();
  });
  return site;
}
