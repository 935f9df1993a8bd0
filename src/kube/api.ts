import type { Readable } from 'node:stream';

export type Query = Readonly<Record<string, string | undefined>>;

export interface ObjectMeta {
  name?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  continue?: string;
  /** In a page of a list with no selector: how many objects are not in it. */
  remainingItemCount?: number;
  creationTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export interface KubeObject {
  metadata?: ObjectMeta;
}

export interface Page<Raw> extends KubeObject {
  items?: Raw[] | null;
}

export interface WatchEvent<Raw> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK' | 'ERROR';
  object: Raw & { code?: number; message?: string };
}

/** A kind of object, in one namespace or all. */
export interface Collection {
  /** Such as `v1` or `discovery.k8s.io/v1`. */
  readonly apiVersion: string;
  /** Such as `services`. */
  readonly resource: string;
  readonly namespace?: string | undefined;
}

export interface Call {
  /** As RBAC names it. `patch` takes a `contentType`. */
  readonly verb: 'get' | 'list' | 'create' | 'update' | 'patch' | 'delete';
  readonly collection: Collection;
  readonly name?: string | undefined;
  readonly subresource?: string | undefined;
  readonly query?: Query | undefined;
  readonly body?: unknown;
  readonly contentType?: string | undefined;
  /** Asks for protobuf, which the server encodes several times faster than JSON. */
  readonly decodeProtobuf?: ((body: Readable) => Promise<unknown>) | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface WatchHandlers<Raw> {
  onOpen(): void;
  onEvent(event: WatchEvent<Raw>): void;
}

/** All that poddns asks of an API server. Both methods throw a ClusterError. */
export interface KubeApi {
  call<Reply>(call: Call): Promise<Reply>;
  /** Resolves when the server ends the watch. */
  watch<Raw>(collection: Collection, query: Query, handlers: WatchHandlers<Raw>, signal: AbortSignal): Promise<void>;
}

/** Its message is one sentence with the cause and the remedy. */
export class ClusterError extends Error {
  constructor(
    message: string,
    /** The HTTP status; 0 when there was no reply. */
    readonly status = 0,
    readonly retryAfterMs?: number,
    /** The reasons in the reply's `details.causes`, such as `NamespaceTerminating`. */
    readonly causes: readonly string[] = [],
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ClusterError && statuses.includes(error.status);
}

export function isNamespaceTerminating(error: unknown): boolean {
  return error instanceof ClusterError && error.causes.includes('NamespaceTerminating');
}

export const SERVICES: Collection = { apiVersion: 'v1', resource: 'services' };
export const SLICES: Collection = { apiVersion: 'discovery.k8s.io/v1', resource: 'endpointslices' };
export const PODS: Collection = { apiVersion: 'v1', resource: 'pods' };
export const NODES: Collection = { apiVersion: 'v1', resource: 'nodes' };
export const NAMESPACES: Collection = { apiVersion: 'v1', resource: 'namespaces' };
export const EVENTS: Collection = { apiVersion: 'v1', resource: 'events' };
export const LEASES: Collection = { apiVersion: 'coordination.k8s.io/v1', resource: 'leases' };

export function groupOf({ apiVersion }: Collection): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

export function describePermission(verb: string, collection: Collection, subresource?: string): string {
  const { resource, namespace } = collection;
  const kind = [resource, groupOf(collection)].filter(Boolean).join('.') + (subresource ? `/${subresource}` : '');
  return `${verb} ${kind} ${namespace ? `in the namespace ${namespace}` : 'cluster-wide'}`;
}

export async function readClusterId(api: KubeApi): Promise<string> {
  try {
    const { metadata } = await api.call<KubeObject>({ verb: 'get', collection: NAMESPACES, name: 'kube-system' });
    if (metadata?.uid) return metadata.uid.slice(0, 8);
  } catch (error) {
    if (!hasStatus(error, 403, 404)) throw error;
  }
  throw new ClusterError(
    'Cannot get the namespace kube-system, whose uid names this cluster; grant "get namespaces" for it, or set --cluster-id.',
    403,
  );
}
