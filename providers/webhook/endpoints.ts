import type { Change } from '../../src/dns/change.ts';
import { canonicalName } from '../../src/dns/names.ts';
import { canonicalValue, presentValue, quoteTxt } from '../../src/dns/presentation.ts';
import { keyOf, sortedValues, type RecordSet, type SetKey } from '../../src/dns/record-set.ts';
import type { Endpoint, EndpointChanges } from './sidecar.ts';

const FULL_TXT_STRING = 255;

/**
 * Sidecars complete a CNAME's target themselves. They pass SRV and PTR targets on as they are, and a service that
 * reads zone-file syntax appends the zone's name to a target without a final dot.
 */
export const needsFinalDot = (type: string): boolean => type === 'SRV' || type === 'PTR';

export function valueOf(type: string, target: string): string {
  return type === 'PTR' ? `${canonicalName(target)}.` : canonicalValue(type, target);
}

export function nameOf({ dnsName }: Pick<Endpoint, 'dnsName'>): string {
  return canonicalName(dnsName.startsWith('\\052') ? `*${dnsName.slice(4)}` : dnsName);
}

export function setKeyOf(endpoint: Endpoint): SetKey {
  return { name: nameOf(endpoint), type: endpoint.recordType, setIdentifier: endpoint.setIdentifier || undefined };
}

/** Some sidecars return one endpoint for each value. A set's `stored` holds its endpoints as they were read. */
export function toSets(endpoints: readonly Endpoint[]): Map<string, RecordSet> {
  const groups = new Map<string, [Endpoint, ...Endpoint[]]>();
  for (const endpoint of endpoints) {
    const key = keyOf(setKeyOf(endpoint));
    if (!groups.get(key)?.push(endpoint)) groups.set(key, [endpoint]);
  }
  const sets = new Map<string, RecordSet>();
  for (const [key, group] of groups) sets.set(key, toSet(group));
  return sets;
}

function toSet(group: [Endpoint, ...Endpoint[]]): RecordSet {
  const [first] = group;
  const isAlias = first.providerSpecific?.some(({ name, value }) => name === 'alias' && value === 'true');
  const { name, type, setIdentifier } = setKeyOf(first);
  return {
    name,
    type,
    setIdentifier,
    ttl: first.recordTTL ?? 0,
    values: sortedValues(group.flatMap(targetsOf).map((target) => valueOf(type, target))),
    unmodelled: isAlias ? 'alias' : undefined,
    stored: group,
  };
}

/**
 * An endpoint's targets, in the form that the sidecar accepts in a write. Some sidecars return each TXT string unquoted
 * and as a target of its own. Those strings are joined and quoted here, or spaces would be read as zone-file syntax.
 */
function targetsOf({ recordType, targets }: Endpoint): string[] {
  if (recordType !== 'TXT' || targets?.some((target) => target.startsWith('"'))) return targets ?? [];
  const texts: string[] = [];
  targets?.forEach((target, index) => {
    texts.push(targets[index - 1]?.length === FULL_TXT_STRING ? `${texts.pop()}${target}` : target);
  });
  return texts.map((text) => (/[\s;()]/.test(text) || text.length > FULL_TXT_STRING ? quoteTxt(text) : text));
}

export function toEndpoint({ name, type, ttl, values, setIdentifier }: RecordSet): Endpoint {
  const targets = values.map((value) => (type === 'CNAME' ? canonicalName(value) : presentValue(type, value)));
  return { dnsName: name, recordType: type, recordTTL: ttl, targets, ...(setIdentifier && { setIdentifier }) };
}

function storedEndpoints(set: RecordSet | undefined): Endpoint[] {
  return ((set?.stored ?? []) as Endpoint[]).map((endpoint) => ({ ...endpoint, targets: targetsOf(endpoint) }));
}

/** The change with final dots put back on its old targets. Undefined if the sidecar returned them with their dots. */
export function withFinalDots(change: Change): Change | undefined {
  const old = needsFinalDot(change.key.type) ? storedEndpoints(change.before) : [];
  if (!change.before || old.every(({ targets }) => targets?.every((it) => it.endsWith('.')))) return undefined;
  const stored = old.map((it) => ({ ...it, targets: it.targets?.map((target) => target.replace(/\.?$/, '.')) }));
  return { ...change, before: { ...change.before, stored } };
}

/** What a change asks for. It keeps the labels and settings that the sidecar has attached to the set. */
export function wantedEndpoint({ before, markerOf }: Change, after: RecordSet): Endpoint {
  const [old] = before?.unmodelled ? [] : storedEndpoints(before);
  const labels = markerOf && { labels: { ...old?.labels, ownedRecord: markerOf.name } };
  return { ...old, ...toEndpoint(after), ...labels };
}

/** How a request is adapted to one sidecar. */
export interface Dialect {
  /** Lower TTLs are raised to this. */
  readonly minTtl: number;
  readonly omitsFinalDot: boolean;
  /** Set for a sidecar that applies creations before deletions, and so cannot swap two types in one request. */
  readonly splitsSwaps: boolean;
}

export function toEndpointChanges(
  changes: readonly Change[],
  { minTtl, omitsFinalDot }: Dialect,
  adjusted?: Map<string, Endpoint>,
): EndpointChanges {
  const result: EndpointChanges = { create: [], updateOld: [], updateNew: [], delete: [] };
  for (const change of changes) {
    const old = storedEndpoints(change.before);
    if (!change.after) {
      result.delete.push(...old);
      continue;
    }
    const endpoint = adjusted?.get(keyOf(change.key)) ?? wantedEndpoint(change, change.after);
    result[old[0] ? 'updateNew' : 'create'].push({ ...endpoint, recordTTL: Math.max(endpoint.recordTTL ?? 0, minTtl) });
    // Sidecars pair the two lists by position.
    if (old[0]) result.updateOld.push({ ...old[0], targets: old.flatMap(({ targets }) => targets ?? []) });
  }
  for (const endpoint of omitsFinalDot ? Object.values(result).flat() : []) {
    if (needsFinalDot(endpoint.recordType)) endpoint.targets = endpoint.targets?.map((it) => it.replace(/\.$/, ''));
  }
  return result;
}
