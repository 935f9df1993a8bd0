import { canonicalName } from '../../src/dns/names.ts';
import { canonicalValue, presentValue } from '../../src/dns/presentation.ts';
import { recordSet, sameValues, sortedValues, type RecordSet } from '../../src/dns/record-set.ts';
import type { Zone } from '../../src/provider/provider.ts';
import type { SetLimits } from './limits.ts';

const MAX_TTL = 2 ** 31 - 1;
const AAAA_BYTES = 16;

/** Cloud DNS's `ResourceRecordSet`. */
export interface WireSet {
  readonly name: string;
  readonly type: string;
  readonly ttl?: number;
  readonly rrdatas?: readonly string[];
  readonly routingPolicy?: object;
}

export function fromWire(wire: WireSet): RecordSet {
  const { name, type, ttl = 0, rrdatas = [], routingPolicy } = wire;
  if (!name || !type) throw new Error('the reply has a record set without a name or type');
  const values = sortedValues(rrdatas.map((value) => canonicalValue(type, value)));
  const set = recordSet({ name: canonicalName(name), type }, ttl, values);
  if (routingPolicy) return { ...set, unmodelled: 'other', stored: wire };
  const rebuilt = toWire(set);
  return rebuilt.name === name && sameValues(rebuilt.rrdatas, rrdatas) ? set : { ...set, stored: wire };
}

export function toWire({ name, type, ttl, values }: RecordSet): WireSet & { readonly rrdatas: readonly string[] } {
  return { name: `${name}.`, type, ttl, rrdatas: values.map((value) => presentValue(type, value)) };
}

/** A deletion must repeat a set exactly. Order and spelling may count, so it repeats them too. */
export function asRead(set: RecordSet): WireSet {
  return (set.stored as WireSet | undefined) ?? toWire(set);
}

/** Google does not say whether it counts a value as text or in DNS wire format. This is at least both. */
export function bytesOf(type: string, rrdata: string): number {
  return Math.max(Buffer.byteLength(rrdata) + 1, type === 'AAAA' ? AAAA_BYTES : 0);
}

export function storedForm(zone: Zone, set: RecordSet, limits: SetLimits): RecordSet | string {
  const { name, type } = set;
  if (type === 'CNAME' && name === zone.name) {
    return `Cloud DNS allows no CNAME at the apex of ${zone.name}; use a name below it, or publish addresses.`;
  }
  let bytes = 0;
  const values = set.values
    .slice(0, type === 'CNAME' ? 1 : limits.values)
    .filter((value) => (bytes += bytesOf(type, presentValue(type, value))) <= limits.bytes);
  if (values.length === 0 && set.values.length > 0) {
    return `A ${type} value of ${name} is too long for a Cloud DNS change; shorten it to under ${limits.bytes} bytes, quotes and escapes included.`;
  }
  return recordSet({ name, type }, Math.min(set.ttl, MAX_TTL), sortedValues(values));
}
