import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { startBind } from '../lab/bind.ts';
import { startCluster } from '../lab/cluster.ts';
import { installGatewayApi } from '../lab/gateway-api.ts';
import { startKubelet } from '../lab/kubelet.ts';
import { EDGE_ADDRESS, POD_PORTS, startNetwork } from '../lab/network.ts';
import { startPoddns } from '../lab/poddns.ts';
import { waitFor } from '../lab/process.ts';
import { startTraefik, TRAEFIK_PORTS } from '../lab/traefik.ts';
import { workload } from '../lab/workloads.ts';
import { duration, markdown, median, met, progress, scaled, type Options, type Result } from './report.ts';
import { cpuMs } from './usage.ts';

const PODS = 200;
const NEW_PODS = 10;
const TARGET_MS = 1000;
const PAUSE_MS = 300;

const gateway = { 'poddns/expose-gateway': 'infra/public' };
const WAYS = [
  { kind: 'Ingress', options: { 'poddns/expose-class': 'traefik' }, port: TRAEFIK_PORTS.web, tls: false },
  { kind: 'HTTPRoute', options: gateway, port: TRAEFIK_PORTS.web, tls: false },
  { kind: 'TLSRoute', options: gateway, port: TRAEFIK_PORTS.passthrough, tls: true },
];

interface Figures {
  kind: string;
  pods: number;
  /** For each new pod, from just before its address is written to the API server. */
  namedMs: number[];
  reachedMs: number[];
  /** poddns's own, for each new pod. */
  cpuMs: number;
}

/** Each way has a cluster of its own, since Traefik's work for a change grows with all that it routes. */
async function measure(way: (typeof WAYS)[number], pods: number, newPods: number, timeoutMs: number): Promise<Figures> {
  const { kind, options, port, tls } = way;
  const started: { stop(): Promise<unknown> }[] = [];
  const track = <Thing extends (typeof started)[number]>(thing: Thing): Thing => (started.unshift(thing), thing);
  try {
    const cluster = track(await startCluster());
    const bind = track(await startBind({ zones: ['example.com'] }));
    const network = track(await startNetwork(['*.db.example.com']));
    const addressedAt = new Map<string, number>();
    const addressesFor = async ({ metadata: { name } }: { metadata: { name: string } }): Promise<string[]> => {
      const address = await network.addPod(name);
      addressedAt.set(name, performance.now());
      return [address];
    };
    const kubelet = track(await startKubelet(cluster, { addressesFor }));
    await installGatewayApi(cluster);
    const annotations = { 'poddns/hostname': 'db.example.com', 'poddns/expose': kind, ...options };
    const ports = { main: tls ? POD_PORTS.tls : POD_PORTS.http };
    await cluster.apply(workload({ name: 'db', replicas: pods, annotations, ports }));
    await kubelet.waitForPods('default', 'app=db', pods);
    await startTraefik(cluster, network, { gateway: kind !== 'Ingress' });
    const flags = [
      ...bind.flags,
      '--txt-owner-id=bench',
      `--allow-expose=${kind}`,
      `--expose-max-pods=${pods + newPods}`,
    ];
    const { pid } = track(await startPoddns(flags, { kubeconfig: cluster.kubeconfig, env: bind.env }));

    const follow = async (ordinal: number, intervalMs: number): Promise<[named: number, reached: number]> => {
      const [pod, wait] = [`db-${ordinal}`, { timeoutMs, intervalMs }];
      const host = `${pod}.db.example.com`;
      await waitFor(`${host} in DNS`, async () => (await bind.resolver.resolve4(host))[0] === EDGE_ADDRESS, wait);
      const named = performance.now();
      const answers = async () => (await network.visit({ address: EDGE_ADDRESS, port, host, tls })) === `${pod} /`;
      await waitFor(`an answer from ${pod}`, answers, wait);
      return [named - addressedAt.get(pod)!, performance.now() - addressedAt.get(pod)!];
    };
    for (let ordinal = 0; ordinal < pods; ordinal++) await follow(ordinal, 200);
    progress(`${kind}: ${pods} pods answer`);

    const figures: Figures = { kind, pods, namedMs: [], reachedMs: [], cpuMs: 0 };
    const cpuBefore = cpuMs(pid);
    for (let ordinal = pods; ordinal < pods + newPods; ordinal++) {
      await sleep(PAUSE_MS);
      await cluster.api.patch('/apis/apps/v1/namespaces/default/statefulsets/db', { spec: { replicas: ordinal + 1 } });
      const [named, reached] = await follow(ordinal, 10);
      figures.namedMs.push(named);
      figures.reachedMs.push(reached);
    }
    return { ...figures, cpuMs: (cpuMs(pid) - cpuBefore) / newPods };
  } finally {
    for (const thing of started) await thing.stop();
  }
}

/** How soon a new pod is named and routed, in a Service of 200. */
export async function expose(options: Partial<Options> = {}): Promise<Result> {
  const { scale = 1, moves = NEW_PODS, only = /(?:)/, timeoutMs = 120_000 } = options;
  const figures: Figures[] = [];
  for (const way of WAYS.filter(({ kind }) => only.test(kind)))
    figures.push(await measure(way, scaled(PODS, scale), moves, timeoutMs));
  const table = {
    title: 'A new pod behind Traefik',
    columns: [
      'Kind',
      'Pods',
      'Named, median',
      'Named and reached, median',
      'Slowest',
      "poddns's CPU",
      'Median within 1 s',
    ],
    rows: figures.map(({ kind, pods, namedMs, reachedMs, cpuMs }) => [
      kind,
      String(pods),
      duration(median(namedMs)),
      duration(median(reachedMs)),
      duration(Math.max(...reachedMs)),
      duration(cpuMs),
      met(median(reachedMs) <= TARGET_MS),
    ]),
    notes: [
      `From a pod's getting its address until BIND has its name, and until the pod answers through Traefik; ${moves} pods, one at a time. Traefik's own throttle is 10 ms in place of its default 2 s.`,
    ],
  };
  return { tables: [table], figures };
}

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  const { tables } = await expose({ only: new RegExp(process.argv[2] ?? '', 'i') });
  console.log(tables.map(markdown).join('\n'));
}
