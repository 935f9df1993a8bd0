import type { Change } from '../dns/change.ts';
import { isWithin, zoneMayPassFilter } from '../dns/names.ts';
import { recordSet, sameValues, type RecordSet, type SetKey } from '../dns/record-set.ts';
import type { ProviderContext, Weight, Zone } from './provider.ts';

// What providers share when they store standard DNS and nothing more: no ids, routing policies or proxies.

export const MAX_TTL = 2 ** 31 - 1;

/** The zones that pass the filters, each with its name as its id. */
export function zonesNamed(names: readonly string[], context: ProviderContext, requestLimits: Weight): Zone[] {
  return [...new Set(names)]
    .filter((name) => zoneMayPassFilter(name, context.domainFilter))
    .filter((name) => context.zoneIds.length === 0 || context.zoneIds.includes(name))
    .map((name) => ({ id: name, name, requestLimits }));
}

export interface SetLimits {
  readonly minTtl: number;
  readonly bytes: number;
  bytesOf(key: SetKey, value: string): number;
}

/** See `Provider.storedForm`. */
export function plainForm(zone: Zone, set: RecordSet, limits: SetLimits): RecordSet | string {
  const { name, type } = set;
  if (!isWithin(name, zone.name)) return `${name} is outside the zone ${zone.name}; choose a name inside it.`;
  if (set.setIdentifier) return 'Plain DNS has no set identifiers; remove the set-identifier annotation.';
  if (type === 'CNAME' && name === zone.name) return "A zone's apex cannot be a CNAME; choose a name below it.";

  const most = type === 'CNAME' ? Math.min(1, set.values.length) : set.values.length;
  let count = 0;
  for (let room = limits.bytes; count < most; count++)
    if ((room -= limits.bytesOf(set, set.values[count] ?? '')) < 0) break;
  if (count === 0) return `No ${type} value of ${name} fits in ${limits.bytes} bytes; shorten it.`;
  const ttl = Math.min(MAX_TTL, Math.max(limits.minTtl, set.ttl));
  const values = set.values.slice(0, count);
  // UTF-8 cannot hold half of a surrogate pair.
  return recordSet(set, ttl, type === 'TXT' ? values.map((value) => value.toWellFormed()) : values);
}

/**
 * The first change whose precondition fails, or that would leave a CNAME beside other data.
 * As in RFC 2136, a set is compared by its values and not by its TTL.
 */
export function firstStale(
  changes: readonly Change[],
  setsAt: (name: string) => readonly RecordSet[],
): Change | undefined {
  const typesAfter = new Map<string, string[]>();
  for (const change of changes) {
    const { key, before, after } = change;
    const sets = setsAt(key.name);
    const current = sets.find(({ type }) => type === key.type);
    if (before && current ? !sameValues(before.values, current.values) : before !== current) return change;
    const others = (typesAfter.get(key.name) ?? sets.map(({ type }) => type)).filter((type) => type !== key.type);
    typesAfter.set(key.name, after ? others.concat(key.type) : others);
  }
  return changes.find(({ key, before, after }) => {
    const types = typesAfter.get(key.name) ?? [];
    return after && !before && types.length > 1 && types.includes('CNAME');
  });
}
