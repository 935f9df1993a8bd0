import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Json } from '../lab/api.ts';
import { writeKubeconfig } from '../lab/kubeconfig.ts';
import { tempDir } from '../lab/process.ts';

const EVENTS_KEPT = 3000;

export type LightApi = Awaited<ReturnType<typeof startLightApi>>;

/**
 * A stand-in API server for more objects or changes than the real one can take on a small machine. It has namespaces,
 * pages and a short history, speaks only JSON, ignores selectors, and discards what is written to it.
 */
export async function startLightApi(objects: Json[]) {
  /** By `resource/namespace`, with an empty namespace for all; then by namespace and name. */
  const collections = new Map<string, Map<string, Json>>();
  const collectionsOf = ({ kind, metadata }: Json) =>
    ['', metadata.namespace ?? ''].map((it) => `${kind.toLowerCase()}s/${it}`);
  function store(object: Json, isDeleted = false): void {
    const key = `${object.metadata.namespace}/${object.metadata.name}`;
    for (const id of collectionsOf(object)) {
      const collection = collections.get(id) ?? new Map();
      collections.set(id, collection.set(key, object));
      if (isDeleted) collection.delete(key);
    }
  }
  for (const object of objects) store(object);

  const watchers = new Map<ServerResponse, string>();
  const history: { version: number; ids: string[]; line: string }[] = [];
  const unfinishedLists = new Map<string, { items: Json[]; resourceVersion: string; from: number }>();
  let [version, pages] = [1, 0];

  function page(id: string, query: URLSearchParams): Json {
    const token = query.get('continue') ?? '';
    const name = /metadata\.name=([^,]+)/.exec(query.get('fieldSelector') ?? '')?.[1];
    const { items, resourceVersion, from } = unfinishedLists.get(token) ?? {
      items: [...(collections.get(id)?.values() ?? [])].filter((it) => !name || it.metadata.name === name),
      resourceVersion: String(version),
      from: 0,
    };
    unfinishedLists.delete(token);
    const to = from + Number(query.get('limit') ?? Infinity);
    const rest = to < items.length ? { continue: String(++pages), remainingItemCount: items.length - to } : undefined;
    if (rest) unfinishedLists.set(rest.continue, { items, resourceVersion, from: to });
    return { metadata: { resourceVersion, ...rest }, items: items.slice(from, to) };
  }

  const server = createServer((request, response) => {
    const { pathname, searchParams: query } = new URL(request.url!, 'http://127.0.0.1');
    const [, namespace = '', resource] = /(?:\/namespaces\/([^/]+))?\/([^/]+)$/.exec(pathname)!;
    const id = `${resource}/${namespace}`;
    request.resume();
    response.writeHead(200, { 'content-type': 'application/json' }).flushHeaders();
    if (request.method !== 'GET') return void response.end('{}');
    if (!query.has('watch')) return void response.end(JSON.stringify(page(id, query)));
    const since = Number(query.get('resourceVersion'));
    for (const event of history) if (event.version > since && event.ids.includes(id)) response.write(event.line);
    watchers.set(response, id);
    const end = () => watchers.delete(response) && response.end();
    response.on('close', end);
    setTimeout(end, 1000 * Number(query.get('timeoutSeconds'))).unref();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cluster = {
    server: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    'insecure-skip-tls-verify': true,
  };
  return {
    kubeconfig: writeKubeconfig(tempDir('light-api'), cluster, 'none'),
    send(type: 'ADDED' | 'MODIFIED' | 'DELETED', object: Json) {
      object.metadata.resourceVersion = String(++version);
      store(object, type === 'DELETED');
      const [ids, line] = [collectionsOf(object), `${JSON.stringify({ type, object })}\n`];
      if (history.push({ version, ids, line }) > EVENTS_KEPT) history.shift();
      for (const [watcher, id] of watchers) if (ids.includes(id)) watcher.write(line);
    },
    /** Ends every watch as one whose version is too old, so that its reader lists again. */
    expireWatches() {
      const line = JSON.stringify({ type: 'ERROR', object: { code: 410, message: 'too old resource version' } });
      for (const watcher of watchers.keys()) watcher.end(`${line}\n`);
      watchers.clear();
    },
    stop: () => server.close().closeAllConnections(),
  };
}
