import type { ResourceRecordSet, RRType } from '@aws-sdk/client-route-53';
import { canonicalName } from '../../src/dns/names.ts';
import { canonicalValue, presentValue } from '../../src/dns/presentation.ts';
import { sameValues, sortedValues, type RecordSet } from '../../src/dns/record-set.ts';
import type { Zone } from '../../src/provider/provider.ts';
import { MAX_CHARACTERS_IN_SET, MAX_CHARACTERS_IN_VALUE, MAX_VALUES_IN_SET } from './limits.ts';
import { canonicalRouting, hasPolicy, routingFields, routingOf } from './routing.ts';

const OCTAL = 8;
const ESCAPED_STAR = '\\052';
const MAX_TTL = 2 ** 31 - 1;

/** Other escapes stay as they are: such names are never ours, and may hold control characters. */
export function nameFromWire(name: string): string {
  return canonicalName(name).replaceAll(ESCAPED_STAR, '*');
}

export function nameToWire(name: string): string {
  return `${name.replaceAll('*', ESCAPED_STAR)}.`;
}

export function fromWire(wire: ResourceRecordSet): RecordSet {
  const { Name, Type: type, SetIdentifier: setIdentifier, AliasTarget: alias } = wire;
  if (!Name || !type) throw new Error('the reply has a record set without a name or type');
  const presented = wire.ResourceRecords?.map(({ Value }) => Value ?? '') ?? [];
  const values = alias
    ? [canonicalValue('CNAME', alias.DNSName ?? '')]
    : sortedValues(presented.map((value) => canonicalValue(type, value, OCTAL)));
  const set = { name: nameFromWire(Name), type, ttl: wire.TTL ?? 0, values };

  const properties = routingOf(wire);
  // A set identifier without a policy that we know means another policy, including any that AWS adds later.
  const routedOtherwise = wire.TrafficPolicyInstanceId || (setIdentifier && !hasPolicy(properties));
  const unmodelled = routedOtherwise ? 'other' : alias && 'alias';
  const rebuilds =
    !unmodelled && wire.MultiValueAnswer !== false && sameValues(presented, presentedValues(type, values));
  if (rebuilds && !properties) return set;
  return {
    ...set,
    ...(setIdentifier && { setIdentifier }),
    ...(properties && { properties }),
    ...(unmodelled && { unmodelled }),
    // Route 53 refuses an empty list of values.
    ...(!rebuilds && { stored: presented.length > 0 ? wire : { ...wire, ResourceRecords: undefined } }),
  };
}

export function toWire({ name, type, setIdentifier, ttl, values, properties }: RecordSet): ResourceRecordSet {
  return {
    Name: nameToWire(name),
    Type: type as RRType,
    SetIdentifier: setIdentifier || undefined,
    TTL: ttl,
    ResourceRecords: presentedValues(type, values).map((Value) => ({ Value })),
    ...(properties && routingFields(properties)),
  };
}

/** A set that was read, exactly as a DELETE must repeat it. */
export function asRead(set: RecordSet): ResourceRecordSet {
  return (set.stored as ResourceRecordSet | undefined) ?? toWire(set);
}

export function storedForm(zone: Zone, set: RecordSet): RecordSet | string {
  const { name, type, setIdentifier } = set;
  if (type === 'CNAME' && name === zone.name) {
    return `Route 53 allows no CNAME at the apex of ${zone.name}; use a name below it, or publish addresses.`;
  }
  const properties = canonicalRouting(set);
  if (typeof properties === 'string') return properties;

  const values: string[] = [];
  let characters = 0;
  for (const value of set.values.slice(0, type === 'CNAME' ? 1 : MAX_VALUES_IN_SET)) {
    const { length } = presentValue(type, value, OCTAL);
    if (length > MAX_CHARACTERS_IN_VALUE) {
      return `A ${type} value of ${name} takes ${length} characters once quoted; shorten it to Route 53's limit of ${MAX_CHARACTERS_IN_VALUE}.`;
    }
    characters += length;
    if (characters > MAX_CHARACTERS_IN_SET) break;
    values.push(value);
  }
  return {
    name,
    type,
    ttl: Math.min(set.ttl, MAX_TTL),
    values: sortedValues(values),
    ...(setIdentifier && { setIdentifier }),
    ...(properties && { properties }),
  };
}

function presentedValues(type: string, values: readonly string[]): string[] {
  return values.map((value) => presentValue(type, value, OCTAL));
}
