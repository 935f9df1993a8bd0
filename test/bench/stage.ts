import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import pLimit from 'p-limit';
import { Api, type Json } from '../lab/api.ts';
import { startCluster } from '../lab/cluster.ts';
import { startProcess } from '../lab/process.ts';
import { namespaceObject } from '../lab/workloads.ts';
import { endpointOf, membersOf, nodeObject, serviceObject, sliceObjects, type Layout } from './objects.ts';
import { storePods } from './pod-copies.ts';
import { count, progress, range } from './report.ts';
import { calm } from './usage.ts';

export const ALL_SLICES = '/apis/discovery.k8s.io/v1/endpointslices';

/** A real cluster that holds a layout. */
export interface Stage {
  api: Api;
  kubeconfig: string;
}

interface Running extends Stage {
  layoutId: string;
  url: string;
  caFile: string;
  token: string;
  stop(): Promise<void>;
}

let current: Running | undefined;
let borrowed: Running | undefined;

export const collectionOf = ({ apiVersion, kind, metadata }: Json): string =>
  `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${metadata.namespace ? `/namespaces/${metadata.namespace}` : ''}/${kind.toLowerCase()}s`;

async function createAll(api: Api, objects: Json[]): Promise<void> {
  await pLimit(32).map(objects, async (object) => {
    await api.post(collectionOf(object), object);
    if (object.status?.loadBalancer) {
      await api.patch(`${collectionOf(object)}/${object.metadata.name}/status`, { status: object.status });
    }
  });
}

async function build(layout: Layout, layoutId: string): Promise<Running> {
  const members = membersOf(layout);
  const served = members.filter(([group]) => group.annotations);
  const { groups, extras = [] } = layout;
  progress(`Starting a cluster of ${count(groups.reduce((sum, { pods }) => sum + pods, 0))} pods`);
  const cluster = await startCluster({ controllers: false });
  const { api, kubeconfig, url, caFile } = cluster;
  const namespaces = new Set([...groups, ...extras.map((it) => it.metadata)].map((it) => it.namespace));
  await createAll(api, [...[...namespaces].map((it) => namespaceObject(it)), ...range(layout.nodes).map(nodeObject)]);
  await storePods(cluster, members);
  const slices = layout.directSlices
    ? served.flatMap(([group, pods]) => sliceObjects(group, pods.map(endpointOf)))
    : [];
  await createAll(api, [...served.map(([group]) => serviceObject(group)), ...slices, ...extras]);

  // Started last, the controllers write each slice once.
  const manager = layout.directSlices
    ? undefined
    : startProcess('kube-controller-manager', [
        `--kubeconfig=${kubeconfig}`,
        `--controllers=endpointslice-controller${layout.endpoints ? ',endpoints-controller' : ''}`,
        '--leader-elect=false',
        '--secure-port=0',
        '--kube-api-qps=2000',
        '--kube-api-burst=4000',
      ]);
  if (manager) {
    const wanted = served.reduce((sum, [{ pods }]) => sum + pods, 0);
    const selector = 'labelSelector=service.kubernetes.io/headless';
    const isComplete = async () => {
      const { items } = await api.get(`${ALL_SLICES}?resourceVersion=0&${selector}`);
      return items.reduce((sum: number, it: Json) => sum + (it.endpoints?.length ?? 0), 0) === wanted;
    };
    await manager.waitFor('every slice', isComplete, { timeoutMs: 300_000, intervalMs: 1000 });
    await calm(manager.pid);
  }
  progress('The cluster is ready');
  const { token } = JSON.parse(readFileSync(kubeconfig, 'utf8')).users[0].user;
  const stop = async () => void (await Promise.all([manager?.stop('SIGKILL'), cluster.stop()]));
  return { api, kubeconfig, url, caFile, token, layoutId, stop };
}

/** The cluster that already holds this layout, or else a new one in place of the last. */
export async function stageFor(layout: Layout): Promise<Stage> {
  const layoutId = createHash('sha256').update(JSON.stringify(layout)).digest('hex');
  if (borrowed?.layoutId === layoutId) return borrowed;
  if (borrowed) progress('The kept cluster holds other objects than this needs');
  if (current?.layoutId !== layoutId) {
    await stopStage();
    current = await build(layout, layoutId);
  }
  return current;
}

export async function stopStage(): Promise<void> {
  await current?.stop();
  current = undefined;
}

/** Describes the last cluster in `file`, for `borrowStage` in another process. */
export function lendStage(file: string): Stage {
  if (!current) throw new Error('No cluster was started, so there is none to keep.');
  writeFileSync(file, JSON.stringify({ ...current, api: undefined }), { mode: 0o600 });
  return current;
}

export function borrowStage(file: string): void {
  const kept: Running = JSON.parse(readFileSync(file, 'utf8'));
  borrowed = { ...kept, api: new Api(kept.url, readFileSync(kept.caFile, 'utf8'), kept.token) };
}
