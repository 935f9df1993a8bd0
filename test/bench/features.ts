import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Json } from '../lab/api.ts';
import type { Bind } from '../lab/bind.ts';
import { answered, foreignRecord, type Zones } from './backend.ts';
import { bindBackend, countRecords } from './bind-backend.ts';
import { freshAddress, movePod, pick } from './moves.ts';
import { addressAt, membersOf, NETWORK_STATUS, networkStatus, nodeAddresses, placeInSlices } from './objects.ts';
import { POD_NAME, podHost, PORT, published, REVERSE_ZONE, serviceObject, sliceObjects, ZONE } from './objects.ts';
import type { Group, Identity } from './objects.ts';
import { podPath } from './pod-copies.ts';
import { whileRunning } from './programs.ts';
import { count, duration, median, met, progress, range, scaled, times, type Options, type Result } from './report.ts';
import { stageFor, type Stage } from './stage.ts';
import { calm, cpuMs } from './usage.ts';

const SERVICE = 'store';
const HOST = `${SERVICE}.${ZONE}`;
const UPSTREAM = 'upstream.test';
const UPSTREAM_NAMES = 20_000;
const NODE_NAMES = 1000;
const WARM_UP_MOVES = 10;
const TARGET = 1.2;
/** Longer than Kubernetes takes to go through a large Service after poddns has annotated one of its pods. */
const GAP_MS = 100;

/** One write to the API server, after which `name` must hold `address`. */
interface Move {
  send(): Promise<unknown>;
  name?: string;
  address: string;
}

interface Feature {
  name: string;
  annotations?: Record<string, string>;
  variant?: Group['variant'];
  flags?: string[];
  zones?: Zones;
  /** Whether the feature's first work is done, where an answer for a pod's name would not show that. */
  isInEffect?(stage: Stage, pods: Identity[], bind: Bind): Promise<boolean>;
  /** In place of the headless Service that selects the pods. */
  objects?(namespace: string, size: number): Json[];
  /** By default, the pod's address changes. */
  move?(stage: Stage, pod: Identity, address: string): Move;
}

const ordinalOf = ({ name }: Identity): number => Number(name.split('-').at(-1));
const plainMove = (stage: Stage, pod: Identity, address: string): Move => ({
  send: () => movePod(stage, pod, address),
  address,
});
const annotate =
  ({ api }: Stage, pod: Identity, key: string, value: string) =>
  () =>
    api.patch(podPath(pod), { metadata: { annotations: { [key]: value } } });
const balancerStatus = (ip: string): Json => ({ loadBalancer: { ingress: [{ ip }] } });

// Beyond the names that the slices start with, and elsewhere on each run against a kept cluster.
let upstreamNamesGiven = UPSTREAM_NAMES / 4 + randomInt(UPSTREAM_NAMES / 2);

let nodeNamesGiven = randomInt(NODE_NAMES);

const everyPod =
  (holds: (pod: Json) => boolean) =>
  async ({ api }: Stage, [{ namespace }]: Identity[]): Promise<boolean> =>
    (await api.get(`/api/v1/namespaces/${namespace}/pods?resourceVersion=0`)).items.every(holds);

const FEATURES: Feature[] = [
  { name: 'Plain' },
  {
    name: '`pod-name` templates',
    annotations: { 'poddns/pod-name': 'broker{ordinal}.{hostname}, {pod}.{zone}.{hostname}' },
    move: (stage, pod, address) => ({ ...plainMove(stage, pod, address), name: `broker${ordinalOf(pod)}.${HOST}` }),
  },
  {
    name: "A pod's label",
    annotations: { 'poddns/pod-name': '{label:role}.{hostname}' },
    move({ api }, pod, unique) {
      const role = `role-${unique.replaceAll('.', '-')}`;
      const send = () => api.patch(podPath(pod), { metadata: { labels: { role } } });
      return { send, name: `${role}.${HOST}`, address: pod.address };
    },
  },
  {
    name: "A pod's `target` annotation",
    move: (stage, pod, address) => ({ send: annotate(stage, pod, 'poddns/target', address), address }),
  },
  {
    name: "A Node's address",
    annotations: { 'poddns/endpoints-type': 'NodeInternalIP' },
    move: ({ api }, { node }, address) => ({
      send: () => api.patch(`/api/v1/nodes/${node}/status`, { status: { addresses: nodeAddresses(address) } }),
      address,
    }),
  },
  { name: 'Fallback list', annotations: { 'poddns/endpoints-type': 'NodeExternalIP, PodIP' } },
  {
    name: 'Multus network',
    annotations: { 'poddns/endpoints-type': 'Network:storage' },
    variant: 'multus',
    move: (stage, pod, address) => ({
      send: annotate(stage, pod, NETWORK_STATUS, networkStatus(pod.namespace, address)),
      address,
    }),
  },
  { name: '`internal-hostname`', annotations: { 'poddns/internal-hostname': `inside.${ZONE}` } },
  { name: '`srv-ports`', annotations: { 'poddns/srv-ports': `kafka=${PORT.name}, admin=${PORT.port}` } },
  { name: '`txt`', annotations: { 'poddns/txt': 'replicaSet=store&authSource=admin' } },
  {
    name: 'A LoadBalancer for each pod',
    objects: (namespace, size) =>
      range(size).map((ordinal) => ({
        ...serviceObject({ namespace, name: `${SERVICE}-${ordinal}`, annotations: { 'poddns/hostname': HOST } }),
        spec: {
          type: 'LoadBalancer',
          allocateLoadBalancerNodePorts: false,
          selector: { [POD_NAME]: `${SERVICE}-${ordinal}` },
          ports: [PORT],
        },
        status: balancerStatus(addressAt(100, ordinal)),
      })),
    move: ({ api }, { namespace, name }, address) => ({
      send: () =>
        api.patch(`/api/v1/namespaces/${namespace}/services/${name}/status`, { status: balancerStatus(address) }),
      address,
    }),
  },
  {
    name: '`resolve`',
    objects(namespace, size) {
      const group = { namespace, name: SERVICE, annotations: { 'poddns/hostname': HOST, 'poddns/resolve': 'true' } };
      const endpoints = range(size).map((ordinal) => ({
        hostname: `${SERVICE}-${ordinal}`,
        addresses: [foreignRecord(UPSTREAM, ordinal).name],
      }));
      return [
        { ...serviceObject(group), spec: { clusterIP: 'None', ports: [PORT] } },
        ...sliceObjects(group, endpoints, { addressType: 'FQDN', manager: 'bench' }),
      ];
    },
    move({ api }, pod) {
      const { name, address } = foreignRecord(UPSTREAM, upstreamNamesGiven++ % UPSTREAM_NAMES);
      const { slice, index } = placeInSlices(ordinalOf(pod));
      const path = `/apis/discovery.k8s.io/v1/namespaces/${pod.namespace}/endpointslices/${SERVICE}-s${slice}`;
      const edit = { op: 'replace', path: `/endpoints/${index}/addresses/0`, value: name };
      return { send: () => api.patch(path, [edit], 'json'), address };
    },
  },
  {
    name: 'Readiness gate',
    variant: 'gated',
    isInEffect: everyPod(({ status }) => status.conditions.some(({ type }: Json) => type === 'poddns/published')),
  },
  {
    name: '`pod-srv`',
    annotations: { 'poddns/publish': 'pods, service, srv, pod-srv' },
    isInEffect: async (_stage, pods, bind) => (await countRecords(bind, ZONE, 'SRV')) > pods.length,
  },
  { name: '`readiness: serving`', annotations: { 'poddns/readiness': 'serving' } },
  {
    name: '`NodeExternalDNS`',
    annotations: { 'poddns/endpoints-type': 'NodeExternalDNS' },
    // BIND follows the pod's CNAME to an address only within the zone.
    zones: { names: [ZONE], foreign: NODE_NAMES },
    move({ api }, { node, hostAddress }) {
      const { name, address } = foreignRecord(ZONE, nodeNamesGiven++ % NODE_NAMES);
      const status = { addresses: nodeAddresses(hostAddress, name) };
      return { send: () => api.patch(`/api/v1/nodes/${node}/status`, { status }), address };
    },
  },
  {
    name: '`--create-ptr`',
    flags: ['--create-ptr'],
    zones: { names: [ZONE, REVERSE_ZONE] },
    isInEffect: async (_stage, pods, bind) => (await countRecords(bind, REVERSE_ZONE, 'PTR')) === pods.length,
  },
  {
    name: '`annotate-pods`',
    annotations: { 'poddns/annotate-pods': 'true' },
    flags: ['--allow-annotate-pods'],
    isInEffect: everyPod(({ metadata }) => 'status.poddns/name' in metadata.annotations),
  },
  { name: '`shared`', annotations: { 'poddns/shared': 'true' } },
  { name: 'Plain again, to show the noise' },
];

function groupOf(feature: Feature, size: number): Group {
  const group = published(`feature-${FEATURES.indexOf(feature)}-of-${size}`, SERVICE, size);
  const annotations = feature.objects ? undefined : { ...group.annotations, ...feature.annotations };
  return { ...group, annotations, variant: feature.variant };
}

async function measure(stage: Stage, feature: Feature, pods: Identity[], flags: string[], moves: number) {
  const backend = await bindBackend(feature.zones);
  return whileRunning(
    { backend, kubeconfig: stage.kubeconfig, flags: [...flags, ...(feature.flags ?? [])] },
    async (program) => {
      await program.waitFor('its first write', () => backend.writes.lastAt > 0);
      const isInEffect = () => feature.isInEffect?.(stage, pods, backend.bind) ?? true;
      await program.waitFor('the feature to take effect', isInEffect, { timeoutMs: 120_000, intervalMs: 1000 });
      await calm(program.pid);
      const timeOne = async (index: number) => {
        const pod = pick(pods, index);
        const { send, name = podHost(pod), address } = (feature.move ?? plainMove)(stage, pod, freshAddress());
        const [sentAt, cpuBefore] = [performance.now(), cpuMs(program.pid)];
        const [, answeredAt] = await Promise.all([send(), answered(backend, name, address, 20_000)]);
        // Whatever follows the answer is part of this move's cost, and not of the next one's time.
        await sleep(GAP_MS);
        return { ms: answeredAt - sentAt, cpuMs: cpuMs(program.pid) - cpuBefore };
      };
      const all = [];
      for (const index of range(WARM_UP_MOVES + moves)) all.push(await timeOne(index));
      const timed = all.slice(WARM_UP_MOVES);
      return {
        feature: feature.name,
        ms: median(timed.map((it) => it.ms)),
        cpuMs: median(timed.map((it) => it.cpuMs)),
      };
    },
  );
}

export async function features(options: Options): Promise<Result> {
  const sizes = options.pods ? [options.pods] : [...new Set([20, Math.max(20, scaled(1000, options.scale))])];
  const chosen = FEATURES.filter((it) => it === FEATURES[0] || options.only.test(it.name));
  const cases = sizes.flatMap((size) => chosen.map((feature) => ({ feature, group: groupOf(feature, size) })));
  const layout = {
    groups: cases.map(({ group }) => group),
    extras: cases.flatMap(({ feature, group }) => feature.objects?.(group.namespace, group.pods) ?? []),
    // With one pod of a Service on each, a Node's address moves one name.
    nodes: sizes.at(-1)!,
  };
  const stage = await stageFor(layout);
  const members = new Map(membersOf(layout));
  const upstream = await bindBackend({ names: [UPSTREAM], foreign: UPSTREAM_NAMES });
  const resolving = [`--resolve-domains=${UPSTREAM}`, `--resolver=${upstream.bind.host}:${upstream.bind.port}`];
  const moves = options.moves ?? 30;
  const figures: ({ pods: number } & Awaited<ReturnType<typeof measure>>)[] = [];
  try {
    for (const { feature, group } of cases) {
      progress(`${feature.name}, in a Service of ${count(group.pods)}`);
      const flags = [`--namespace=${group.namespace}`, ...resolving];
      figures.push({ pods: group.pods, ...(await measure(stage, feature, members.get(group)!, flags, moves)) });
    }
  } finally {
    await upstream.stop();
  }
  const tables = sizes.map((size) => {
    const own = figures.filter(({ pods }) => pods === size);
    const against = (value: number, plain: number) => [duration(value), times(value / plain)];
    return {
      title: `A move in a Service of ${count(size)} pods, on BIND`,
      columns: ['', 'To the answer', 'Over plain', `Within ${TARGET}×`, "poddns's CPU", 'Over plain'],
      rows: own.map((it) => [
        it.feature,
        ...against(it.ms, own[0].ms),
        met(it.ms <= TARGET * own[0].ms),
        ...against(it.cpuMs, own[0].cpuMs),
      ]),
      notes: [
        `Medians of ${moves} moves, after ${WARM_UP_MOVES} untimed ones. A change to a label, an annotation, a Node, a balancer or a DNS-name endpoint does not pass through the EndpointSlice controller, so it can be faster than a plain move.`,
      ],
    };
  });
  return { figures, tables };
}
