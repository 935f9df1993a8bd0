/** The types that poddns writes. A zone may hold any other. */
export const RECORD_TYPES = ['A', 'AAAA', 'CNAME', 'SRV', 'TXT', 'PTR'] as const;
export type RecordType = (typeof RECORD_TYPES)[number];

/** Provider-specific settings, under the names of the annotations that the provider declares. */
export type Properties = Readonly<Record<string, string>>;

/**
 * What one of a provider's own annotations does. The provider gets its value in `RecordSet.properties`.
 *
 * | Role          | Value         | Means                                                                 |
 * | ------------- | ------------- | --------------------------------------------------------------------- |
 * | `routing`     | Any text      | Part of a routing policy. It is dropped from a set with no identifier |
 * | `multi-value` | true or false | Each address of a Service becomes a set of its own                    |
 * | `proxy`       | true or false | The name answers with a proxy's addresses, which SRV clients can't use |
 */
export type AnnotationRole = 'routing' | 'multi-value' | 'proxy';

/** Within a zone, name, type and set identifier tell one set from another. */
export interface SetKey {
  readonly name: string;
  readonly type: string;
  readonly setIdentifier?: string | undefined;
}

export interface RecordSet extends SetKey {
  readonly ttl: number;
  /**
   * Sorted, unique and canonical: `10.0.0.1`, `2001:db8::1`, `host.example.com.` for CNAME and PTR,
   * `0 50 9092 host.example.com.` for SRV, and for TXT the bare text, unquoted and with its strings joined.
   */
  readonly values: readonly string[];
  readonly properties?: Properties | undefined;
  /** Set when the provider holds it in a form that poddns does not model. For an alias, `values` has its target. */
  readonly unmodelled?: 'alias' | 'other' | undefined;
  /** The provider's own note of how the set is stored (record ids, exact bytes). Returned untouched in `before`. */
  readonly stored?: unknown;
}

/** A plain set: any other field of `key`, such as the provider's own note, is left behind. */
export function recordSet(
  { name, type, setIdentifier }: SetKey,
  ttl: number,
  values: readonly string[],
  properties?: Properties,
): RecordSet {
  return { name, type, setIdentifier, ttl, values, properties };
}

/** Whether a look-up of a name's address ends at a set of this type. */
export function answersWithAddresses(type: string): boolean {
  return type === 'A' || type === 'AAAA' || type === 'CNAME';
}

export function keyOf({ name, type, setIdentifier }: SetKey): string {
  return setIdentifier ? `${name} ${type} ${setIdentifier}` : `${name} ${type}`;
}

/** For two keys of one name. */
export function isSameSlot(left: SetKey, right: SetKey): boolean {
  return left.type === right.type && (left.setIdentifier ?? '') === (right.setIdentifier ?? '');
}

export function sortedValues(values: readonly string[]): string[] {
  return values.length < 2 ? values.slice() : [...new Set(values)].sort();
}

export function sameValues(left: readonly string[], right: readonly string[]): boolean {
  if (left.length !== right.length) return false;
  for (let index = 0; index < left.length && left !== right; index++) if (left[index] !== right[index]) return false;
  return true;
}

export function sameProperties(left: Properties | undefined, right: Properties | undefined): boolean {
  if (left === right) return true;
  const names = Object.keys(left ?? {});
  return names.length === Object.keys(right ?? {}).length && names.every((name) => left?.[name] === right?.[name]);
}

/** Whether two versions of one set answer alike. */
export function sameContent(left: RecordSet, right: RecordSet): boolean {
  return (
    left.ttl === right.ttl &&
    left.unmodelled === right.unmodelled &&
    sameValues(left.values, right.values) &&
    sameProperties(left.properties, right.properties)
  );
}

export interface Srv {
  readonly priority: number;
  readonly weight: number;
  readonly port: number;
  /** Without the final dot. */
  readonly target: string;
}

export function formatSrv({ priority, weight, port, target }: Srv): string {
  return `${priority} ${weight} ${port} ${target}.`;
}

export function parseSrv(value: string): Srv {
  const fields = value.split(' ');
  return {
    priority: Number(fields[0]),
    weight: Number(fields[1]),
    port: Number(fields[2]),
    target: srvTargetOf(value),
  };
}

export function srvTargetOf(value: string): string {
  return value.slice(value.lastIndexOf(' ') + 1, -1);
}
