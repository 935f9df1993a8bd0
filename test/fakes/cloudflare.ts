import { FakeZone, Refusal, type Plan, type RecordInput, type StoredRecord } from './cloudflare-zone.ts';
import { startHttpStandIn, type Reply, type Request } from './http-stand-in.ts';

export interface CloudflareOptions {
  /** By default example.com, on the Enterprise plan, which has no quota of its own. */
  zones?: (string | { name: string; plan?: Plan; quota?: number | null; type?: FakeZone['type'] })[];
  /** Requests in any five minutes; one more blocks every call for five minutes. */
  requestLimit?: number;
  largestPage?: number;
  /** Other ways in which a server could read `match=any` with several name filters. */
  nameFilters?: 'or' | 'and' | 'ignored';
  now?: () => number;
}

export type FakeCloudflare = Awaited<ReturnType<typeof startCloudflare>>;

const WINDOW_MS = 300_000;
const NAME_FILTERS: Record<string, (name: string, text: string) => boolean> = {
  'name.exact': (name, text) => name === text,
  'name.startswith': (name, text) => name.startsWith(text),
  'name.contains': (name, text) => name.includes(text),
  'name.endswith': (name, text) => name.endsWith(text),
};
const ROUTES: [string, RegExp][] = [
  ['ListZones', /^GET \/client\/v4\/zones$/],
  ['GetUsage', /^GET \/client\/v4\/zones\/\w+\/dns_records\/usage$/],
  ['ListRecords', /^GET \/client\/v4\/zones\/\w+\/dns_records$/],
  ['Batch', /^POST \/client\/v4\/zones\/\w+\/dns_records\/batch$/],
];

export const failure = (status: number, code: number, message: string, headers?: Reply['headers']): Reply => ({
  status,
  headers,
  body: { success: false, result: null, errors: [{ code, message }], messages: [] },
});
const success = (result: unknown, result_info?: unknown): Reply => ({
  status: 200,
  body: { success: true, result, result_info, errors: [], messages: [] },
});

function page(items: unknown[], query: URLSearchParams, usual: number, largest: number): Reply {
  const number = Number(query.get('page') ?? 1);
  const size = Math.min(Number(query.get('per_page') ?? usual), largest);
  if (!(number >= 1 && size >= 5)) return failure(400, 1004, 'Invalid page or per_page.');
  const result = items.slice((number - 1) * size, number * size);
  const totals = { total_count: items.length, total_pages: Math.ceil(items.length / size) };
  return success(result, { page: number, per_page: size, count: result.length, ...totals });
}

const sortKey = ({ type, name, content }: StoredRecord) => `${type} ${name} ${content}`;
const valueOf = ({ type, content, data }: StoredRecord) =>
  data ? `${data.priority} ${content}.` : ['CNAME', 'PTR'].includes(type) ? `${content}.` : content;

/** Cloudflare's zone and DNS API on loopback. Operations: ListZones, GetUsage, ListRecords, Batch. */
export async function startCloudflare(options: CloudflareOptions = {}) {
  const { requestLimit = 1200, largestPage = 5000, nameFilters = 'or', now = Date.now } = options;
  const zones = (options.zones ?? ['example.com'])
    .map((it) => (typeof it === 'string' ? { name: it } : it))
    .map(({ name, plan = 'enterprise', quota, type = 'full' }) =>
      Object.assign(new FakeZone(name, plan, quota), { type }),
    );
  const token = 'stand-in-token-4f1c9b7e2a6d8035';
  const listeners = new Set<(written: StoredRecord[], deleted: StoredRecord[]) => void>();
  const recent: number[] = [];
  let blockedUntil = 0;
  let isExpired = false;
  // Sorting a large zone again for each page would be most of a benchmark's time.
  let listed = { key: '', records: [] as StoredRecord[] };

  function listRecords(zone: FakeZone, query: URLSearchParams): Reply {
    const unknown = [...query.keys()].find((it) => !NAME_FILTERS[it] && !['page', 'per_page', 'match'].includes(it));
    if (unknown) return failure(400, 1004, `The stand-in has no filter ${unknown}.`);
    const tests = Object.keys(NAME_FILTERS)
      .filter((filter) => query.has(filter) && nameFilters !== 'ignored')
      .map((filter) => [NAME_FILTERS[filter], query.get(filter)!.toLowerCase()] as const);
    const join = tests.length > 0 && query.get('match') === 'any' && nameFilters === 'or' ? 'some' : 'every';
    const key = JSON.stringify([zone.id, zone.revision, join, Object.keys(NAME_FILTERS).map((it) => query.get(it))]);
    if (key === listed.key) return page(listed.records, query, 100, largestPage);
    const records = zone
      .where(
        (name) => tests[join](([test, text]) => test(name, text)),
        tests.map(([, text]) => text),
      )
      .map((record) => [sortKey(record), record] as const)
      .sort(([left], [right]) => (left < right ? -1 : 1))
      .map(([, record]) => record);
    listed = { key, records };
    return page(records, query, 100, largestPage);
  }

  function route({ operation, url, headers, body }: Request): Reply {
    if (headers.authorization !== `Bearer ${token}`) return failure(403, 9109, 'Invalid access token');
    if (isExpired) return failure(401, 10000, 'Authentication error');
    if (operation === 'ListZones') {
      const types = url.searchParams.get('type')?.split(',') ?? ['full'];
      const all = zones
        .filter(({ type }) => types.includes(type))
        .map(({ id, name, status, type, plan }) => ({ id, name, status, type, plan: { legacy_id: plan } }));
      return page(all, url.searchParams, 20, 50);
    }
    const zone = zones.find(({ id }) => id === url.pathname.split('/')[4]);
    if (!zone || operation === 'Unknown') return failure(404, 7003, `Could not route to ${url.pathname}`);
    if (zone.permission === 'none' || (zone.permission === 'read' && operation === 'Batch')) {
      return failure(403, 10000, 'Authentication error');
    }
    if (operation === 'GetUsage') return success({ record_quota: zone.quota, record_usage: zone.byId.size });
    if (operation === 'ListRecords') return listRecords(zone, url.searchParams);
    try {
      const result = zone.batch(JSON.parse(body));
      for (const listener of listeners) listener([...result.patches, ...result.puts, ...result.posts], result.deletes);
      return success(result);
    } catch (error) {
      return error instanceof Refusal
        ? failure(error.status, error.code, error.message)
        : failure(400, 9207, 'Bad body');
    }
  }

  function limited(request: Request): Reply {
    const time = now();
    const secondsUntil = (end: number) => String(Math.ceil((end - time) / 1000));
    while (recent[0] <= time - WINDOW_MS) recent.shift();
    if (time >= blockedUntil && recent.push(time) > requestLimit) blockedUntil = time + WINDOW_MS;
    if (time < blockedUntil) {
      return failure(429, 971, 'Please wait and throttle your requests', { 'retry-after': secondsUntil(blockedUntil) });
    }
    const ratelimit = `"default";r=${requestLimit - recent.length};t=${secondsUntil(recent[0] + WINDOW_MS)}`;
    return { ...route(request), headers: Number.isFinite(requestLimit) ? { ratelimit } : {} };
  }

  const server = await startHttpStandIn(
    (method, path) => ROUTES.find(([, pattern]) => pattern.test(`${method} ${path}`))?.[0] ?? 'Unknown',
    limited,
  );
  const baseUrl = `${server.url}/client/v4`;
  const zoneNamed = (name?: string) => zones.find((it) => !name || it.name === name || it.id === name)!;

  return {
    ...server,
    baseUrl,
    token,
    /** For poddns. */
    flags: ['--provider=cloudflare', `--cloudflare-base-url=${baseUrl}`],
    env: { CF_API_TOKEN: token },
    /** By name or id, and by default the first. Through it, a test edits records, permissions and the quota as a person would. */
    zone: zoneNamed,
    seed: (records: RecordInput[], zone?: string) => records.map((record) => zoneNamed(zone).seed(record)),
    /** Sorted `name. ttl IN TYPE value` lines. */
    dump: (zone?: string) =>
      [...zoneNamed(zone).byId.values()].map((it) => `${it.name}. ${it.ttl} IN ${it.type} ${valueOf(it)}`).sort(),
    /** Called as each batch commits. Returns a way to stop. */
    onChange(listener: (written: StoredRecord[], deleted: StoredRecord[]) => void) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    deleteZone: (name: string) => void zones.splice(zones.indexOf(zoneNamed(name)), 1),
    expireToken: (expired = true) => void (isExpired = expired),
  };
}
