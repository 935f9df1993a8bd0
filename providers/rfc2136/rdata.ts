import { isUtf8 } from 'node:buffer';
import { toString as typeToString, toType } from 'dns-packet/types.js';
import ipaddr from 'ipaddr.js';
import { parseAddress } from '../../src/dns/addresses.ts';
import { txtStrings } from '../../src/dns/presentation.ts';
import { parseSrv, type RecordSet } from '../../src/dns/record-set.ts';
import { encodeName, NO_DATA, uint16s, type Reader } from './wire.ts';

export const typeName = (code: number): string => typeToString(code).replace('UNKNOWN_', 'TYPE');
export const typeCode = (name: string): number => toType(name.replace(/^TYPE/, 'UNKNOWN_'));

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
    case 'AAAA':
      return Buffer.from((type === 'A' ? ipaddr.IPv4 : ipaddr.IPv6).parse(value).toByteArray());
    case 'CNAME':
      return encodeName(value.slice(0, -1));
    case 'SRV': {
      const { priority, weight, port, target } = parseSrv(value);
      return Buffer.concat([uint16s(priority, weight, port), encodeName(target)]);
    }
    case 'TXT':
      return Buffer.concat(txtStrings(value).flatMap((bytes) => [Buffer.of(bytes.length), bytes]));
    default:
      if (value.startsWith('\\# ')) return Buffer.from(value.slice(value.lastIndexOf(' ') + 1), 'hex');
      throw new RangeError(`poddns does not write ${type} records`);
  }
}

/** The data of each record of a set, byte for byte as the server holds it. */
export function heldData({ type, values, stored }: RecordSet): Buffer[] {
  return stored
    ? (stored as string[]).map((exact) => Buffer.from(exact, 'base64'))
    : values.map((value) => encodeValue(type, value));
}

function readTxt(reader: Reader): Value {
  const strings: Buffer[] = [];
  while (reader.left > 0) strings.push(reader.take(reader.uint(1)));
  const bytes = strings.length === 1 ? (strings[0] ?? NO_DATA) : Buffer.concat(strings);
  const value = bytes.toString();
  if (strings.length === 1 && isUtf8(bytes)) return { value };
  const exact = Buffer.concat(strings.flatMap((string) => [Buffer.of(string.length), string]));
  return exact.equals(encodeValue('TXT', value)) ? { value } : { value, exact: exact.toString('base64') };
}

function readValue(type: string, reader: Reader): Value {
  if (type === 'A') return { value: reader.take(4).join('.') };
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
