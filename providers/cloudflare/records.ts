import * as z from 'zod/mini';
import { isAddressType } from '../../src/dns/addresses.ts';
import { kindOf, type Change } from '../../src/dns/change.ts';
import { canonicalName } from '../../src/dns/names.ts';
import { canonicalValue, presentValue } from '../../src/dns/presentation.ts';
import { formatSrv, keyOf, parseSrv, sameProperties, sortedValues, type RecordSet } from '../../src/dns/record-set.ts';
import type { ApiRecord, Batch } from './api.ts';

export const PROXIED = 'cloudflare-proxied';
export const PROXIED_ON = { [PROXIED]: 'true' };

const srvData = z.object({ priority: z.number(), weight: z.number(), port: z.number(), target: z.string() });

/** Cloudflare spells these values without a final dot. */
const holdsName = (type: string): boolean => type === 'CNAME' || type === 'PTR';

export const isProxiableType = (type: string): boolean => isAddressType(type) || type === 'CNAME';

type Post = Batch['posts'][number];

/** Cloudflare keeps one record for each value. A set's `stored` holds those records. */
export function toSets(records: Iterable<ApiRecord>): RecordSet[] {
  const groups = new Map<string, [ApiRecord, ...ApiRecord[]]>();
  for (const record of records) {
    const key = keyOf({ name: canonicalName(record.name), type: record.type });
    const group = groups.get(key);
    if (group) group.push(record);
    else groups.set(key, [record]);
  }
  return [...groups.values()].map((group) => ({
    name: canonicalName(group[0].name),
    type: group[0].type,
    ttl: group.reduce((longest, { ttl }) => Math.max(longest, ttl), 0),
    values: sortedValues(group.map(valueOf)),
    ...(group.some(({ proxied }) => proxied) && { properties: PROXIED_ON }),
    stored: group,
  }));
}

function valueOf({ type, content, data }: ApiRecord): string {
  // An SRV record's `content` lacks the priority.
  const srv = type === 'SRV' ? srvData.safeParse(data).data : undefined;
  if (srv) return formatSrv({ ...srv, target: canonicalName(srv.target) });
  return holdsName(type) ? `${canonicalName(content ?? '')}.` : canonicalValue(type, content ?? '');
}

export function contentOf(type: string, value: string): string {
  return holdsName(type) ? canonicalName(value) : presentValue(type, value);
}

function bodyOf({ name, type, ttl, properties }: RecordSet, value: string): Post {
  if (type === 'SRV') return { name, type, ttl, data: parseSrv(value) };
  const proxied = properties?.[PROXIED] === 'true';
  return { name, type, ttl, content: contentOf(type, value), ...(isProxiableType(type) && { proxied }) } as Post;
}

/** How many operations `toBatch` makes of a change. */
export function operationCount(change: Change): number {
  const { before, after, markerOf } = change;
  if (kindOf(change) === 'guard') return 0;
  const [oldCount, newCount] = [before?.values.length ?? 0, after?.values.length ?? 0];
  if (markerOf || !before || !after) return oldCount + newCount;
  const old = new Set(before.values);
  const settingsStay = before.ttl === after.ttl && sameProperties(before.properties, after.properties);
  return Math.max(oldCount, newCount) - (settingsStay ? after.values.filter((value) => old.has(value)).length : 0);
}

export function toBatch(changes: readonly Change[]): Batch {
  const batch: Batch = { deletes: [], patches: [], posts: [] };
  for (const { before, after, markerOf } of changes) {
    const records = (before?.stored ?? []) as readonly ApiRecord[];
    if (after && !markerOf) editValues(records, after, batch);
    else replaceRecords(records, after, batch);
  }
  return batch;
}

/** Deleting every id fails the whole batch if another owner has rewritten the marker since it was read. */
function replaceRecords(records: readonly ApiRecord[], after: RecordSet | undefined, batch: Batch): void {
  for (const { id } of records) batch.deletes.push({ id });
  if (!after) return;
  const byValue = new Map(records.map((record) => [valueOf(record), record]));
  const replaced = records.filter((record) => !after.values.includes(valueOf(record)));
  for (const value of after.values) {
    const { comment, tags } = byValue.get(value) ?? replaced.pop() ?? {};
    batch.posts.push({ ...bodyOf(after, value), ...(comment && { comment }), ...(tags?.length && { tags }) });
  }
}

/** A record with an unwanted value is patched to hold a new value, so that it keeps its comment and tags. */
function editValues(records: readonly ApiRecord[], after: RecordSet, batch: Batch): void {
  const missing = new Set(after.values);
  const spare: ApiRecord[] = [];
  const proxied = after.properties?.[PROXIED] === 'true';
  for (const record of records) {
    const value = valueOf(record);
    if (!missing.delete(value)) spare.push(record);
    else if (record.ttl !== after.ttl || !!record.proxied !== proxied) {
      batch.patches.push({ ...bodyOf(after, value), id: record.id });
    }
  }
  for (const value of missing) {
    const record = spare.pop();
    if (record) batch.patches.push({ ...bodyOf(after, value), id: record.id });
    else batch.posts.push(bodyOf(after, value));
  }
  for (const { id } of spare) batch.deletes.push({ id });
}
