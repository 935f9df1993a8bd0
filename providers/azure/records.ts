import * as z from 'zod/mini';
import { canonicalName } from '../../src/dns/names.ts';
import { canonicalValue, MAX_STRING_BYTES } from '../../src/dns/presentation.ts';
import { formatSrv, parseSrv, recordSet, sortedValues, type RecordSet, type SetKey } from '../../src/dns/record-set.ts';
import type { Address, SetBody } from './services.ts';

const list = <Shape extends z.core.$ZodShape>(
  shape: Shape,
): z.ZodMiniType<z.infer<z.ZodMiniObject<Shape>>[] | null | undefined> => z.nullish(z.array(z.object(shape)));

/** A record set as either library returns it. */
export const setSchema = z.object({
  name: z.string(),
  /** Such as `Microsoft.Network/dnszones/A`. */
  type: z.string(),
  etag: z.string().check(z.minLength(1)),
  ttl: z.number(),
  metadata: z.nullish(z.record(z.string(), z.string())),
  targetResource: z.nullish(z.object({ id: z.nullish(z.string()) })),
  isAutoRegistered: z.nullish(z.boolean()),
  aRecords: list({ ipv4Address: z.string() }),
  aaaaRecords: list({ ipv6Address: z.string() }),
  cnameRecord: z.nullish(z.object({ cname: z.nullish(z.string()) })),
  ptrRecords: list({ ptrdname: z.string() }),
  srvRecords: list({ priority: z.number(), weight: z.number(), port: z.number(), target: z.string() }),
  txtRecords: list({ value: z.array(z.string()) }),
  // poddns does not write the types below, so an odd value in one must not fail a listing.
  nsRecords: list({ nsdname: z.unknown() }),
  mxRecords: list({ preference: z.unknown(), exchange: z.unknown() }),
  caaRecords: list({ flags: z.unknown(), tag: z.unknown(), value: z.unknown() }),
  soaRecord: z.nullish(z.record(z.string(), z.unknown())),
});
export type ApiSet = z.infer<typeof setSchema>;

const SOA_FIELDS = ['host', 'email', 'serialNumber', 'refreshTime', 'retryTime', 'expireTime', 'minimumTtl'];

export function addressOf(zone: string, { name, type }: SetKey): Address {
  return { zone, type, name: name === zone ? '@' : name.slice(0, -zone.length - 1) };
}

export function toRecordSet(zone: string, set: ApiSet): RecordSet {
  const name = set.name === '@' ? zone : `${set.name.toLowerCase()}.${zone}`;
  const key = { name, type: set.type.slice(set.type.lastIndexOf('/') + 1).toUpperCase() };
  const alias = set.targetResource?.id;
  const modelled = recordSet(key, set.ttl, alias ? [alias] : sortedValues(valuesOf(key.type, set) ?? []));
  // Azure itself keeps an alias and a virtual machine's own record up to date.
  return alias || set.isAutoRegistered ? { ...modelled, unmodelled: 'other' } : modelled;
}

/** Undefined for an empty set, which Azure allows. */
function valuesOf(type: string, set: ApiSet): string[] | undefined {
  const absolute = (name: string): string => `${canonicalName(name)}.`;
  switch (type) {
    case 'A':
      return set.aRecords?.map(({ ipv4Address }) => ipv4Address);
    case 'AAAA':
      return set.aaaaRecords?.map(({ ipv6Address }) => canonicalValue(type, ipv6Address));
    case 'CNAME':
      return set.cnameRecord?.cname ? [absolute(set.cnameRecord.cname)] : undefined;
    case 'PTR':
      return set.ptrRecords?.map(({ ptrdname }) => absolute(ptrdname));
    case 'SRV':
      return set.srvRecords?.map((srv) => formatSrv({ ...srv, target: canonicalName(srv.target) }));
    case 'TXT':
      return set.txtRecords?.map(({ value }) => value.join(''));
    case 'SOA':
      return [SOA_FIELDS.map((field) => set.soaRecord?.[field]).join(' ')];
    default:
      return { NS: set.nsRecords, MX: set.mxRecords, CAA: set.caaRecords }[type]?.map((record) =>
        Object.values(record).join(' '),
      );
  }
}

/** A PUT replaces the whole set, so the `metadata` that someone has put on it is sent back. */
export function toBody({ type, ttl, values }: RecordSet, metadata: ApiSet['metadata']): SetBody {
  return { ttl, metadata: metadata ?? undefined, ...recordsOf(type, values) };
}

/** Azure reads every name in a value as absolute, with or without its final dot. */
function recordsOf(type: string, values: readonly string[]): SetBody {
  switch (type) {
    case 'A':
      return { aRecords: values.map((ipv4Address) => ({ ipv4Address })) };
    case 'AAAA':
      return { aaaaRecords: values.map((ipv6Address) => ({ ipv6Address })) };
    case 'CNAME':
      return { cnameRecord: values.map((name) => ({ cname: canonicalName(name) }))[0] };
    case 'PTR':
      return { ptrRecords: values.map((name) => ({ ptrdname: canonicalName(name) })) };
    case 'SRV':
      return { srvRecords: values.map(parseSrv) };
    case 'TXT':
      return { txtRecords: values.map((text) => ({ value: stringsOf(text) })) };
    default:
      throw new Error(`poddns does not write ${type} records to Azure.`);
  }
}

/** Each string is JSON text, so a character cannot be split between two of them. */
function stringsOf(text: string): string[] {
  const encoder = new TextEncoder();
  const room = new Uint8Array(MAX_STRING_BYTES);
  const strings: string[] = [];
  let rest = text;
  do {
    const { read } = encoder.encodeInto(rest, room);
    strings.push(rest.slice(0, read));
    rest = rest.slice(read);
  } while (rest);
  return strings;
}
