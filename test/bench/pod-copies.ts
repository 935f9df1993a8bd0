import { randomInt } from 'node:crypto';
import pLimit from 'p-limit';
import { ignoreStatus, type Json } from '../lab/api.ts';
import type { Cluster } from '../lab/cluster.ts';
import { waitFor } from '../lab/process.ts';
import { namespaceObject } from '../lab/workloads.ts';
import { addressAt, fullPod, type Group, type Identity } from './objects.ts';
import { range } from './report.ts';

// Creating a running pod takes two requests, and minutes for a large cluster. So one pod of each kind goes through the
// API server, and the rest are its stored bytes with other names and addresses, put straight into etcd. Protobuf
// prefixes each string with its length, so a copy needs an original whose strings are as long as its own.

/** etcd's limit on the operations in one transaction. */
const BATCH = 128;

const base64 = (bytes: string): string => Buffer.from(bytes, 'latin1').toString('base64');
const keyOf = ({ namespace, name }: Identity): string => base64(`/registry/pods/${namespace}/${name}`);
const letters = (like: string): string => like.replace(/./g, () => String.fromCharCode(randomInt(97, 123)));
export const podPath = ({ namespace, name }: Identity): string => `/api/v1/namespaces/${namespace}/pods/${name}`;

async function etcd({ etcdUrl }: Cluster, operation: string, body: object): Promise<Json> {
  const response = await fetch(`${etcdUrl}/v3/kv/${operation}`, { method: 'POST', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`etcd refused a ${operation}: ${await response.text()}`);
  return response.json();
}

async function copierFor(cluster: Cluster, like: Identity, variant: Group['variant']) {
  const original: Identity = {
    ...like,
    namespace: letters(like.namespace),
    group: letters(like.group),
    name: letters(like.name),
    address: addressAt(10, 1),
    secondAddress: addressAt(10, 2),
    hostAddress: addressAt(10, 3),
  };
  const { api } = cluster;
  const pod = fullPod(original, variant);
  await api.post('/api/v1/namespaces', namespaceObject(original.namespace)).catch(ignoreStatus(409));
  await api.post(`/api/v1/namespaces/${original.namespace}/pods?fieldManager=kube-controller-manager`, pod);
  original.uid = (
    await api.patch(`${podPath(original)}/status?fieldManager=kubelet`, { status: pod.status })
  ).metadata.uid;
  const { prev_kvs } = await etcd(cluster, 'deleterange', { key: keyOf(original), prev_kv: true });
  const fields = new Map(Object.entries(original).map(([field, value]) => [value, field as keyof Identity]));
  const pieces = Buffer.from(prev_kvs[0].value, 'base64')
    .toString('latin1')
    .split(new RegExp(`(${[...fields.keys()].join('|').replaceAll('.', '\\.')})`));
  return (copy: Identity): string =>
    base64(pieces.map((piece, index) => (index % 2 ? copy[fields.get(piece)!] : piece)).join(''));
}

/** Resolves once the API server's cache has them all. */
export async function storePods(cluster: Cluster, members: [Group, Identity[]][]): Promise<void> {
  const copiers = new Map<string, (copy: Identity) => string>();
  const copies: [Identity, (copy: Identity) => string][] = [];
  for (const [{ variant }, pods] of members) {
    for (const pod of pods) {
      const kind = [variant, pod.namespace.length, pod.group.length, pod.name.length].join();
      if (!copiers.has(kind)) copiers.set(kind, await copierFor(cluster, pod, variant));
      copies.push([pod, copiers.get(kind)!]);
    }
  }
  const store = (batch: number) =>
    etcd(cluster, 'txn', {
      success: copies
        .slice(batch * BATCH, (batch + 1) * BATCH)
        .map(([pod, copy]) => ({ request_put: { key: keyOf(pod), value: copy(pod) } })),
    });
  const batches = range(Math.ceil(copies.length / BATCH));
  const last = batches.pop()!;
  await pLimit(3).map(batches, store);
  await store(last);
  const cached = () => cluster.api.get(`${podPath(copies.at(-1)![0])}?resourceVersion=0`);
  await waitFor('the API server to see every pod', cached, { timeoutMs: 300_000 });
}
