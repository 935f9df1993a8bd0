import { isUtf8 } from 'node:buffer';
import { isIPv4 } from 'node:net';
import { toString as typeToString, toType } from 'dns-packet/types.js';
import ipaddr from 'ipaddr.js';
import { parseAddress } from '../../src/dns/addresses.ts';
import { txtStrings } from '../../src/dns/presentation.ts';
import { parseSrv, type RecordSet } from '../../src/dns/record-set.ts';
import { encodeName, NO_DATA, uint16s, type Reader, type RecordData } from './wire.ts';

export const typeName = (code: number): string => typeToString(code).replace('UNKNOWN_', 'TYPE');
export const typeCode = (name: string): number => toType(name.replace(/^TYPE/, 'UNKNOWN_'));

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

export function encodeValue(type: string, value: string): Buffer {
  switch (type) {
    case 'A':
      if (!isIPv4(value)) throw new RangeError(`${JSON.stringify(value)} is not an IPv4 address`);
      return Buffer.from(value.split('.').map(Number));
    case 'AAAA':
      return Buffer.from(ipaddr.IPv6.parse(value).toByteArray());
    case 'CNAME':
      return encodeName(value.slice(0, -1));
    case 'SRV': {
      const { priority, weight, port, target } = parseSrv(value);
      return Buffer.concat([uint16s(priority, weight, port), encodeName(target)]);
    }
    case 'TXT':
      return Buffer.concat(txtStrings(value).flatMap((bytes) => [Buffer.from([bytes.length]), bytes]));
    default:
      if (value.startsWith('\\# ')) return Buffer.from(value.slice(value.lastIndexOf(' ') + 1), 'hex');
      throw new RangeError(`poddns does not write ${type} records`);
  }
}

/** A value that is encoded only if it is written, since it is weighed far more often. */
export function dataFor(type: string, value: string): RecordData {
  return { length: valueBytes(type, value), copy: (into, offset) => encodeValue(type, value).copy(into, offset) };
}

function valueBytes(type: string, value: string): number {
  if (type === 'A' || type === 'AAAA') return type === 'A' ? 4 : 16;
  if (type === 'SRV') return SRV_NUMBERS_BYTES + value.length - value.lastIndexOf(' ');
  if (type !== 'TXT') return encodeValue(type, value).length;
  const bytes = Buffer.byteLength(value);
  return bytes + Math.max(1, Math.ceil(bytes / 255));
}

/** The data of each record of a set, byte for byte as the server holds it. */
export function heldData({ type, values, stored }: RecordSet): RecordData[] {
  return stored
    ? (stored as string[]).map((exact) => Buffer.from(exact, 'base64'))
    : values.map((value) => dataFor(type, value));
}

/** A Service's markers have one text and arrive together, so they can share one string. */
let lastText = '';

function readTxt(reader: Reader): Value {
  const strings: Buffer[] = [];
  while (reader.left > 0) strings.push(reader.take(reader.uint(1)));
  const bytes = strings.length === 1 ? (strings[0] ?? NO_DATA) : Buffer.concat(strings);
  const text = bytes.toString();
  const value = (lastText = text === lastText ? lastText : text);
  if (strings.length === 1 && isUtf8(bytes)) return { value };
  const exact = Buffer.concat(strings.flatMap((string) => [Buffer.of(string.length), string]));
  return exact.equals(encodeValue('TXT', value)) ? { value } : { value, exact: exact.toString('base64') };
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
  const keepsCase = value !== text && (type === 'CNAME' || type === 'SRV');
  return keepsCase ? { value, exact: encodeValue(type, text).toString('base64') } : { value };
}

/** The canonical value of a record's data. A type that is not modelled is in the generic form of RFC 3597. */
export function decodeValue(type: string, reader: Reader): Value {
  const value = readValue(type, reader);
  reader.finish();
  return value;
}
