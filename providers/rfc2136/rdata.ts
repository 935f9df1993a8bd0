import { isIPv4 } from 'node:net';
import { toString as typeToString, toType } from 'dns-packet/types.js';
import ipaddr from 'ipaddr.js';
import { parseAddress } from '../../src/dns/addresses.ts';
import { MAX_STRING_BYTES, txtStrings } from '../../src/dns/presentation.ts';
import { parseSrv, srvTargetOf, type RecordSet } from '../../src/dns/record-set.ts';
import { nameBytes, writeName, type Reader } from './wire.ts';

function remembering<Key, Value>(convert: (key: Key) => Value): (key: Key) => Value {
  const known = new Map<Key, Value>();
  return (key) => known.get(key) ?? (known.set(key, convert(key)).get(key) as Value);
}

export const typeName = remembering((code: number) => typeToString(code).replace('UNKNOWN_', 'TYPE'));
export const typeCode = remembering((name: string) => toType(name.replace(/^TYPE/, 'UNKNOWN_')));

const SRV_NUMBERS_BYTES = 6;

export interface Value {
  readonly value: string;
  /** The record's bytes in base64, where encoding `value` would give others. */
  readonly exact?: string | undefined;
}

/** For types that hold names, which may be compressed: `name`, or the size of a number. */
const FIELDS: Readonly<Record<string, readonly ('name' | number)[]>> = {
  CNAME: ['name'],
  SRV: [2, 2, 2, 'name'],
  NS: ['name'],
  PTR: ['name'],
  DNAME: ['name'],
  MX: [2, 'name'],
  SOA: ['name', 'name', 4, 4, 4, 4, 4],
};

/** Returns the offset after the value. */
export function writeValue(type: string, value: string, into: Buffer, start: number): number {
  switch (type) {
    case 'A':
      return writeIpv4(value, into, start);
    case 'AAAA':
      into.set(ipaddr.IPv6.parse(value).toByteArray(), start);
      return start + 16;
    case 'CNAME':
    case 'PTR':
      return writeName(value.slice(0, -1), into, start);
    case 'SRV': {
      const { priority, weight, port, target } = parseSrv(value);
      into.writeUInt16BE(priority, start);
      into.writeUInt16BE(weight, start + 2);
      return writeName(target, into, into.writeUInt16BE(port, start + 4));
    }
    case 'TXT':
      return start + encodeTxt(value).copy(into, start);
    default:
      if (value.startsWith('\\# ')) return start + into.write(lastWordOf(value), start, 'hex');
      throw new RangeError(`poddns does not write ${type} records`);
  }
}

function writeIpv4(address: string, into: Buffer, start: number): number {
  if (!isIPv4(address)) throw new RangeError(`${JSON.stringify(address)} is not an IPv4 address`);
  into.set(address.split('.').map(Number), start);
  return start + 4;
}

const lastWordOf = (value: string): string => value.slice(value.lastIndexOf(' ') + 1);
const withLengths = (strings: Buffer[]): Buffer => Buffer.concat(strings.flatMap((it) => [Buffer.of(it.length), it]));
const encodeTxt = (text: string): Buffer => withLengths(txtStrings(text));

export function valueBytes(type: string, value: string): number {
  switch (type) {
    case 'A':
      return 4;
    case 'AAAA':
      return 16;
    case 'CNAME':
    case 'PTR':
      return nameBytes(value.slice(0, -1));
    case 'SRV':
      return SRV_NUMBERS_BYTES + nameBytes(srvTargetOf(value));
    case 'TXT': {
      const bytes = Buffer.byteLength(value);
      return bytes + Math.max(1, Math.ceil(bytes / MAX_STRING_BYTES));
    }
    default:
      return lastWordOf(value).length >> 1;
  }
}

export function encodeValue(type: string, value: string): Buffer {
  const bytes = Buffer.allocUnsafe(valueBytes(type, value));
  writeValue(type, value, bytes, 0);
  return bytes;
}

/** The data of each record of a set, byte for byte as the server holds it. */
export function heldData({ values, stored }: RecordSet): readonly (string | Buffer)[] {
  return stored ? (stored as string[]).map((exact) => Buffer.from(exact, 'base64')) : values;
}

function readTxt(reader: Reader): Value {
  const start = reader.offset;
  const first = reader.left > 0 ? reader.text(reader.uint(1)) : undefined;
  if (first !== undefined && reader.left === 0 && !first.includes('\uFFFD')) return { value: first };

  reader.offset = start;
  const strings: Buffer[] = [];
  while (reader.left > 0) strings.push(reader.take(reader.uint(1)));
  const value = Buffer.concat(strings).toString();
  const exact = withLengths(strings);
  return exact.equals(encodeTxt(value)) ? { value } : { value, exact: exact.toString('base64') };
}

function readValue(type: string, reader: Reader): Value {
  if (type === 'A') return { value: [reader.uint(1), reader.uint(1), reader.uint(1), reader.uint(1)].join('.') };
  if (type === 'TXT') return readTxt(reader);
  if (type === 'AAAA') {
    const text = ipaddr.fromByteArray([...reader.take(16)]).toNormalizedString();
    return { value: parseAddress(text) ?? text };
  }
  const fields = FIELDS[type];
  if (!fields) return { value: `\\# ${reader.left} ${reader.take(reader.left).toString('hex')}` };

  const text = fields.map((field) => (field === 'name' ? `${reader.name()}.` : reader.uint(field))).join(' ');
  const value = text.toLowerCase();
  const keepsCase = value !== text && (type === 'CNAME' || type === 'SRV' || type === 'PTR');
  return keepsCase ? { value, exact: encodeValue(type, text).toString('base64') } : { value };
}

/** The canonical value of a record's data. A type that is not modelled is in the generic form of RFC 3597. */
export function decodeValue(type: string, reader: Reader): Value {
  const value = readValue(type, reader);
  reader.finish();
  return value;
}
