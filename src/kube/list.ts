import type { Readable } from 'node:stream';
import pLimit from 'p-limit';
import { ClusterError, type Collection, type KubeApi, type ObjectMeta, type Page, type Query } from './api.ts';

export const PAGE_SIZE = 500;
/** One more request costs the API server and us about as much as reading past this many pods. */
export const OBJECTS_WORTH_A_REQUEST = 25;
/** Few, so that the lists of other informers do not queue behind hundreds of namespaces. */
const NAMESPACES_AT_ONCE = 3;

/** What to list. */
export interface Listing<Raw> {
  readonly collection: Collection;
  readonly query?: Query | undefined;
  readonly decodeProtobuf?: ((body: Readable, onItem: (raw: Raw) => void) => Promise<unknown>) | undefined;
  /** For a cluster-wide collection: only these namespaces matter, and about this many objects are wanted from them. */
  readonly within?: { readonly namespaces: readonly string[]; readonly expected: number } | undefined;
}

export interface ListHandlers<Raw> {
  onItem(raw: Raw): void;
  onPage?(): void;
  /** Where namespaces are read one by one: all of this one's objects have been handed over. */
  onNamespace?(namespace: string): void;
}

/**
 * Reads a collection as it is at one moment after this call, and returns that moment's resourceVersion.
 * With `within`, it reads either each namespace or the whole cluster, whichever is less work.
 */
export async function listAll<Raw>(
  api: KubeApi,
  { collection, query, decodeProtobuf, within }: Listing<Raw>,
  signal: AbortSignal | undefined,
  handlers: ListHandlers<Raw>,
): Promise<string> {
  const onItem = (raw: Raw): void => handlers.onItem(raw);
  const readPages = async (namespace: string | undefined, moment?: Query): Promise<string> => {
    let metadata: ObjectMeta | undefined;
    do {
      const page: Page<Raw> = await api.call({
        verb: 'list',
        collection: { ...collection, namespace },
        query: { ...query, limit: String(PAGE_SIZE), ...(metadata ? { continue: metadata.continue } : moment) },
        decodeProtobuf: decodeProtobuf && ((body) => decodeProtobuf(body, onItem)),
        signal,
      });
      handlers.onPage?.();
      metadata = metadataOf(page, collection);
      for (const raw of page.items ?? []) onItem(raw);
    } while (metadata.continue);
    return metadata.resourceVersion ?? '';
  };
  if (!within) return readPages(collection.namespace);

  // A page of one object tells how many the cluster has, and fixes the moment for all the namespaces.
  const sample = await api.call<Page<Raw>>({ verb: 'list', collection, query: { limit: '1' }, signal });
  const { resourceVersion, remainingItemCount = 0 } = metadataOf(sample, collection);
  const unwanted = remainingItemCount - within.expected;
  if (!resourceVersion || unwanted < within.namespaces.length * OBJECTS_WORTH_A_REQUEST) return readPages(undefined);
  const inTurn = pLimit(NAMESPACES_AT_ONCE);
  try {
    await inTurn.map(within.namespaces, async (namespace) => {
      await readPages(namespace, { resourceVersion, resourceVersionMatch: 'Exact' });
      handlers.onNamespace?.(namespace);
    });
  } finally {
    inTurn.clearQueue();
  }
  return resourceVersion;
}

function metadataOf({ metadata }: Page<unknown>, { resource }: Collection): ObjectMeta {
  if (metadata) return metadata;
  throw new ClusterError(
    `The reply to a list of ${resource} is not a list; check that the kubeconfig names an API server.`,
  );
}
