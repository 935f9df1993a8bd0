import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, ignoreStatus, type Json } from './api.ts';
import type { Cluster } from './cluster.ts';
import { waitFor } from './process.ts';

export interface LabNode {
  name: string;
  internalIP: string;
  externalIP?: string;
  zone?: string;
}

export interface KubeletOptions {
  /** By default node-1 to node-3: internal 192.168.0.N, external 198.51.100.N, in zone-a to zone-c. */
  nodes?: LabNode[];
  /** Gives each pod an IPv6 address beside its IPv4 one. */
  dualStack?: boolean;
  /** Chooses a new pod's addresses; undefined takes the next of 10.244.0.0/16. */
  addressesFor?: (pod: Json) => string[] | undefined | Promise<string[] | undefined>;
  /** Whether a new pod's containers are ready at once. They are by default. */
  startsReady?: (pod: Json) => boolean;
  /** False leaves deleted pods terminating, until `finishDeletion`. */
  finishDeletions?: boolean;
}

export interface Kubelet {
  nodes: LabNode[];
  /** Changes a pod's addresses in one status write, to fresh ones by default. Returns the first. */
  movePod(namespace: string, name: string, addresses?: string | string[]): Promise<string>;
  /** Sets the containers' readiness. The pod is ready once its readiness gates pass too. */
  setReady(namespace: string, name: string, ready: boolean): Promise<void>;
  /** Deletes a StatefulSet's pod and returns its successor, once that has an address. */
  restartPod(namespace: string, name: string): Promise<Json>;
  finishDeletion(namespace: string, name: string): Promise<void>;
  /** Waits until exactly `count` pods match and all are ready, and returns them sorted by name. */
  waitForPods(namespace: string, labelSelector: string, count: number): Promise<Json[]>;
  /** Rejects if the API server refused any of its writes. */
  stop(): Promise<void>;
}

const defaultNodes: LabNode[] = ['a', 'b', 'c'].map((zone, index) => ({
  name: `node-${index + 1}`,
  internalIP: `192.168.0.${index + 1}`,
  externalIP: `198.51.100.${index + 1}`,
  zone: `zone-${zone}`,
}));

const podPath = (namespace: string, name: string): string => `/api/v1/namespaces/${namespace}/pods/${name}`;
const condition = (type: string, holds: boolean): Json => ({ type, status: holds ? 'True' : 'False' });
const holds = (pod: Json, type: string): boolean =>
  (pod.status.conditions ?? []).some((it: Json) => it.type === type && it.status === 'True');
const gatesPass = (pod: Json): boolean =>
  (pod.spec.readinessGates ?? []).every((gate: Json) => holds(pod, gate.conditionType));
const readiness = (pod: Json, containersReady: boolean): Json[] => [
  condition('ContainersReady', containersReady),
  condition('Ready', containersReady && gatesPass(pod)),
];
const containersStatus = (pod: Json, ready: boolean): Json => ({
  conditions: readiness(pod, ready),
  containerStatuses: pod.spec.containers.map(({ name, image }: Json) => ({
    name,
    image,
    ready,
    state: { running: {} },
  })),
});
const podAddresses = (addresses: string[]): Json => ({
  podIP: addresses[0],
  podIPs: [...addresses.map((ip) => ({ ip })), { $patch: 'replace' }],
});

function nodeObject({ name, internalIP, externalIP, zone }: LabNode): Json {
  const addresses = [
    { type: 'InternalIP', address: internalIP },
    { type: 'ExternalIP', address: externalIP },
  ];
  return {
    metadata: { name, labels: { 'kubernetes.io/hostname': name, 'topology.kubernetes.io/zone': zone } },
    status: { addresses: addresses.filter((it) => it.address), conditions: [condition('Ready', true)] },
  };
}

/** Plays the scheduler and every node's kubelet. No container runs. */
export async function startKubelet({ api }: Cluster, options: KubeletOptions = {}): Promise<Kubelet> {
  const { nodes = defaultNodes, finishDeletions = true, startsReady = () => true } = options;
  await Promise.all(nodes.map((node) => api.post('/api/v1/nodes', nodeObject(node)).catch(ignoreStatus(409))));

  let addressesGiven = 0;
  const freshAddresses = (): string[] => {
    const serial = ++addressesGiven;
    const ipv4 = `10.244.${Math.floor(serial / 250)}.${(serial % 250) + 1}`;
    return options.dualStack ? [ipv4, `fd00:244::${serial.toString(16)}`] : [ipv4];
  };

  let podsPlaced = 0;
  /** A DaemonSet pins its pods by name, with a field in their node affinity. */
  const chooseNode = ({ spec }: Json): string =>
    spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms[0].matchFields?.[0]
      .values[0] ??
    spec.nodeSelector?.['kubernetes.io/hostname'] ??
    nodes[podsPlaced++ % nodes.length]!.name;

  const startedStatus = async (pod: Json): Promise<Json> => {
    const node = await api.get(`/api/v1/nodes/${pod.spec.nodeName}`);
    const hostIP = node.status.addresses.find((it: Json) => it.type === 'InternalIP').address;
    const addresses = pod.spec.hostNetwork ? [hostIP] : ((await options.addressesFor?.(pod)) ?? freshAddresses());
    const containers = containersStatus(pod, startsReady(pod));
    return { phase: 'Running', hostIP, hostIPs: [{ ip: hostIP }], ...podAddresses(addresses), ...containers };
  };

  /** Takes a pod one step on. Each write is conditional, so a stale view is refused and its newer event follows. */
  async function advance(pod: Json): Promise<unknown> {
    const { namespace, name, uid, resourceVersion, deletionTimestamp } = pod.metadata;
    const path = podPath(namespace, name);
    const writeStatus = (status: Json) =>
      api.patch(`${path}/status`, { metadata: { resourceVersion }, status }, 'strategic');
    if (deletionTimestamp) {
      return finishDeletions && api.delete(path, { gracePeriodSeconds: 0, preconditions: { uid } });
    }
    if (!pod.spec.nodeName) {
      return api.post(`${path}/binding`, { metadata: { name, uid }, target: { name: chooseNode(pod) } });
    }
    if (pod.status.phase === 'Pending' && !pod.status.podIP) return writeStatus(await startedStatus(pod));
    // A pod whose status a test wrote by hand is left as it is.
    if (!pod.spec.readinessGates) return;
    const containersReady = holds(pod, 'ContainersReady');
    if (holds(pod, 'Ready') !== (containersReady && gatesPass(pod))) {
      return writeStatus({ conditions: readiness(pod, containersReady) });
    }
  }

  const stopping = new AbortController();
  let refusal: ApiError | undefined;
  async function follow(): Promise<void> {
    const lost = new AbortController();
    const step = (pod: Json): void =>
      void advance(pod)
        .catch(ignoreStatus(404, 409))
        .catch((error) => {
          if (error instanceof ApiError && [400, 422].includes(error.status)) refusal ??= error;
          else lost.abort();
        });
    const { items, metadata } = await api.get('/api/v1/pods');
    items.forEach(step);
    const signal = AbortSignal.any([stopping.signal, lost.signal]);
    for await (const { type, object } of api.watch(
      `/api/v1/pods?resourceVersion=${metadata.resourceVersion}`,
      signal,
    )) {
      if (type === 'ADDED' || type === 'MODIFIED') step(object);
    }
  }
  const following = (async () => {
    while (!stopping.signal.aborted) {
      // Tests stop the API server on purpose: list again when it is back.
      await follow().catch(() => {});
      await sleep(200, undefined, { signal: stopping.signal }).catch(() => {});
    }
  })();

  const patchStatus = (namespace: string, name: string, status: Json): Promise<Json> =>
    api.patch(`${podPath(namespace, name)}/status`, { status }, 'strategic');

  return {
    nodes,
    async movePod(namespace, name, to = freshAddresses()) {
      return (await patchStatus(namespace, name, podAddresses([to].flat()))).status.podIP;
    },
    async setReady(namespace, name, ready) {
      await patchStatus(namespace, name, containersStatus(await api.get(podPath(namespace, name)), ready));
    },
    async restartPod(namespace, name) {
      const old = await api.delete(podPath(namespace, name));
      return waitFor(`the successor of pod ${name}`, async () => {
        const pod = await api.get(podPath(namespace, name));
        return pod.metadata.uid !== old.metadata.uid && pod.status.podIP && pod;
      });
    },
    finishDeletion: (namespace, name) => api.delete(podPath(namespace, name), { gracePeriodSeconds: 0 }),
    waitForPods: (namespace, labelSelector, count) =>
      waitFor(`${count} ready pods with ${labelSelector}`, async () => {
        const query = new URLSearchParams({ labelSelector });
        const { items } = await api.get(`/api/v1/namespaces/${namespace}/pods?${query}`);
        if (refusal) throw refusal;
        const ready = items.filter((pod: Json) => holds(pod, 'Ready') && !pod.metadata.deletionTimestamp);
        if (items.length !== count || ready.length !== count) throw new Error(`${ready.length} of ${items.length}`);
        return items;
      }),
    async stop() {
      stopping.abort();
      await following;
      if (refusal) throw refusal;
    },
  };
}
