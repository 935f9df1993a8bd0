import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import packet from 'dns-packet';
import { startBind } from '../lab/bind.ts';
import { startCluster } from '../lab/cluster.ts';
import { startLoopbackReplica } from '../lab/embedded.ts';
import { startKubelet } from '../lab/kubelet.ts';
import { startPoddns } from '../lab/poddns.ts';
import { startProcess, waitFor } from '../lab/process.ts';
import { startUnbound } from '../lab/unbound.ts';
import { workload } from '../lab/workloads.ts';
import { HOSTNAME, ZONE } from './objects.ts';
import { loopbackMetrics, OWNER } from './programs.ts';
import { duration, median, met, progress, range, scaled, type Options, type Result } from './report.ts';

// What a client sees through a caching resolver while StatefulSets restart. All contenders follow the same cluster at
// the same time, each with a zone and an Unbound of its own.

const SETS = 6;
const AWAY_MS = 20_000;
const ASK_EVERY_MS = 100;
/** Longer than external-dns's default interval. */
const BOUND_MS = 75_000;
const NEGATIVE_TTL = 900;
/** external-dns looks at the clock once a second, and misses some of those turns with an interval of a whole second. */
const FASTEST_PEER = '--interval=500ms --events --min-event-sync-interval=0s';

interface Server {
  host: string;
  port: number;
  stop(): Promise<unknown>;
}

interface Contender {
  label: string;
  goal?: { medianMs?: number; worstMs: number };
  start(kubeconfig: string): Promise<Server>;
}

/** A pod as it really is. It has no address while it is away. */
interface Pod {
  name: string;
  host: string;
  address?: string;
  /** When it got its new address. */
  backAt?: number;
}

/** One client's view of one pod. */
interface View {
  answer?: string[];
  answeredAt: number;
  wrongMs: number;
  waitMs?: number;
}

async function onHostedZone(
  start: (bind: Awaited<ReturnType<typeof startBind>>) => Promise<{ stop(): Promise<unknown> }>,
) {
  const bind = await startBind({ zones: [ZONE], negativeTtl: NEGATIVE_TTL });
  const program = await start(bind);
  return { ...bind, stop: () => program.stop().then(() => bind.stop()) };
}

function contendersOf({ only }: Options): Contender[] {
  const poddns = (label: string, ...flags: string[]): Contender => ({
    label,
    goal: { worstMs: 6000 },
    start: (kubeconfig) =>
      onHostedZone((bind) =>
        startPoddns([...bind.flags, `--txt-owner-id=${OWNER}`, ...flags], { kubeconfig, env: bind.env }),
      ),
  });
  const path = process.env.EXTERNAL_DNS_BIN;
  const peer = (label: string, ...flags: string[]): Contender => ({
    label,
    start: (kubeconfig) =>
      onHostedZone(async (bind) =>
        startProcess(resolve(path!), [
          ...['--source=service', `--kubeconfig=${kubeconfig}`, `--txt-owner-id=${OWNER}`, `--domain-filter=${ZONE}`],
          ...[...bind.flags, `--rfc2136-tsig-secret=${bind.key.secret}`, '--rfc2136-tsig-axfr', '--log-level=warning'],
          ...[await loopbackMetrics(), ...flags],
        ]),
      ),
  });
  const embedded: Contender = {
    label: 'poddns, embedded',
    goal: { medianMs: 3000, worstMs: 6000 },
    start: (kubeconfig) => startLoopbackReplica(kubeconfig, { provider: { name: 'embedded' }, domainFilters: [ZONE] }),
  };
  const peers = path ? [peer('external-dns, defaults'), peer('external-dns, fastest', ...FASTEST_PEER.split(' '))] : [];
  return [embedded, poddns('poddns, defaults'), poddns('poddns, `--ttl=5`', '--ttl=5'), ...peers].filter(({ label }) =>
    only.test(label),
  );
}

/** Keeps asking one server for every pod, and compares each answer with the truth at that moment. */
function startClient({ host, port }: Omit<Server, 'stop'>, pods: readonly Pod[], firstAskWithinMs: number) {
  const views: View[] = pods.map(() => ({ answeredAt: performance.now(), wrongMs: 0 }));
  const socket = createSocket('udp4').on('message', (bytes) => {
    const { id, answers = [] } = packet.decode(bytes);
    const [pod, view, now] = [pods[id!], views[id!], performance.now()];
    view.answer = answers.flatMap((it) => (it.type === 'A' ? it.data : []));
    if (view.answer.some((address) => address !== pod.address)) view.wrongMs += now - view.answeredAt;
    else if (view.answer.length > 0 && pod.backAt) view.waitMs ??= now - pod.backAt;
    view.answeredAt = now;
  });
  socket.bind(0, '127.0.0.1');
  // Each name enters the cache at a moment of its own, so that their TTLs do not all end together.
  const startsAt = pods.map(() => performance.now() + randomInt(firstAskWithinMs));
  const asking = setInterval(() => {
    for (const [id, { host: name }] of pods.entries()) {
      const query = {
        type: 'query' as const,
        id,
        flags: packet.RECURSION_DESIRED,
        questions: [{ name, type: 'A' as const }],
      };
      if (performance.now() >= startsAt[id]) socket.send(packet.encode(query), port, host);
    }
  }, ASK_EVERY_MS);
  return {
    views,
    hasEveryPod: () => views.every(({ answer }, id) => answer?.join() === pods[id].address),
    stop() {
      clearInterval(asking);
      socket.close();
    },
  };
}

async function warmedClient(server: Server, pods: readonly Pod[]) {
  // Asking Unbound before the first sync would put an absence in its cache.
  const direct = startClient(server, pods, 1);
  await waitFor('the first sync', direct.hasEveryPod, { timeoutMs: 90_000 }).finally(direct.stop);
  const unbound = await startUnbound({ zones: { [ZONE]: server }, options: 'log-queries: no' });
  const client = startClient(unbound, pods, 6000);
  await waitFor('the first answers', client.hasEveryPod);
  return { ...client, unbound };
}

function figuresOf({ label, goal }: Contender, views: readonly View[]) {
  const waitsMs = views.map(({ waitMs = Infinity }) => (waitMs <= BOUND_MS ? waitMs : Infinity));
  const wrongMs = views.map((view) => view.wrongMs);
  const sorted = waitsMs.toSorted((left, right) => (left < right ? -1 : Number(left > right)));
  const [medianMs, worstMs] = [sorted[Math.floor(sorted.length / 2)], sorted.at(-1)!];
  const isMet = goal && worstMs <= goal.worstMs && medianMs <= (goal.medianMs ?? Infinity);
  return { label, goal, isMet, medianMs, worstMs, waitsMs, wrongMs };
}

export async function client(options: Options): Promise<Result> {
  const replicas = scaled(4, options.scale);
  const contenders = contendersOf(options);
  const cluster = await startCluster();
  const running: { stop(): unknown }[] = [];
  try {
    const pods: Pod[] = range(SETS).flatMap((set) =>
      range(replicas).map((ordinal) => ({ name: `db${set}-${ordinal}`, host: `db${set}-${ordinal}.db${set}.${ZONE}` })),
    );
    const goneAt = new Map<string, number>();
    const kubelet = await startKubelet(cluster, {
      async addressesFor({ metadata: { name } }) {
        const pod = pods.find((it) => it.name === name)!;
        const since = goneAt.get(name);
        if (since) await sleep(since + AWAY_MS - performance.now());
        if (since) pod.backAt ??= performance.now();
        return [(pod.address ??= `10.244.${since ? 2 : 1}.${pods.indexOf(pod) + 1}`)];
      },
    });
    // external-dns 0.14 reads v1 Endpoints.
    const endpoints = ['--controllers=endpoints-controller', '--leader-elect=false', '--secure-port=0'];
    running.push(
      kubelet,
      startProcess('kube-controller-manager', [`--kubeconfig=${cluster.kubeconfig}`, ...endpoints]),
    );
    const annotated = (name: string) => workload({ name, replicas, annotations: { [HOSTNAME]: `${name}.${ZONE}` } });
    await cluster.apply(range(SETS).flatMap((set) => annotated(`db${set}`)));
    await waitFor('every endpoint', async () => {
      const { items } = await cluster.api.get('/api/v1/namespaces/default/endpoints');
      return pods.every(({ address }) => JSON.stringify(items).includes(`"${address}"`));
    });

    const clients = await Promise.all(
      contenders.map(async ({ start }) => {
        const server = await start(cluster.kubeconfig);
        running.push(server);
        const warmed = await warmedClient(server, pods);
        running.push(warmed, warmed.unbound);
        return warmed;
      }),
    );
    progress(`Restarting ${SETS} StatefulSets of ${replicas}`);
    await Promise.all(
      range(SETS).map(async (set) => {
        // The sets start at even steps through poddns's default TTL, and through the second by which Unbound counts.
        await sleep((set * 31_000) / SETS);
        for (const pod of pods.slice(set * replicas, (set + 1) * replicas).reverse()) {
          pod.address = undefined;
          goneAt.set(pod.name, performance.now());
          await kubelet.restartPod('default', pod.name);
        }
      }),
    );
    const allSeen = () => clients.every(({ views }) => views.every(({ waitMs }) => waitMs !== undefined));
    for (const end = performance.now() + BOUND_MS; !allSeen() && performance.now() < end;) await sleep(500);

    const figures = contenders.map((contender, index) => figuresOf(contender, clients[index].views));
    const wait = (ms: number) => (ms > BOUND_MS ? `not within ${duration(BOUND_MS)}` : duration(ms));
    const rows = figures.map(({ label, goal, isMet, medianMs, worstMs, waitsMs, wrongMs }) => [
      label,
      wait(medianMs),
      wait(worstMs),
      `${waitsMs.filter(Number.isFinite).length} of ${pods.length}`,
      `${duration(median(wrongMs))}, ${duration(Math.max(...wrongMs))}`,
      goal ? `${goal.medianMs ? `median ${duration(goal.medianMs)}, ` : ''}worst ${duration(goal.worstMs)}` : '',
      goal ? met(isMet!) : '',
    ]);
    const columns = [
      '',
      'New address, median',
      'Worst',
      'Seen in time',
      'Wrong address, median and worst',
      'Goal',
      'Met',
    ];
    const notes = [
      `${SETS} StatefulSets of ${replicas} restart one pod at a time, each away for ${duration(AWAY_MS)}. A client asks Unbound for each pod every ${ASK_EVERY_MS} ms. "New address" runs from the pod's getting it to the client's having it. "Wrong address" is how long, for each restart, the client got an address that was not the pod's.`,
      `All but the first write by RFC 2136 to a BIND whose negative TTL is ${NEGATIVE_TTL} s, so no propagation is counted.`,
      process.env.EXTERNAL_DNS_BIN
        ? `external-dns gives its records a TTL of 0 on this provider. Its fastest is \`${FASTEST_PEER}\`.`
        : 'Set EXTERNAL_DNS_BIN to compare with external-dns.',
    ];
    return { figures, tables: [{ title: 'A rolling restart, as a client sees it', columns, rows, notes }] };
  } finally {
    await Promise.all(running.map((it) => it.stop()));
    await cluster.stop();
  }
}
