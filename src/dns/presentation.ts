import { canonicalName } from './names.ts';
import { parseAddress } from './addresses.ts';
import { formatSrv, type RecordSet } from './record-set.ts';

// The text form of record values, as zone files and most provider APIs spell them (RFC 1035, section 5.1).

export const MAX_STRING_BYTES = 255;

/** Zone files write a byte as three decimal digits; Route 53 uses octal. */
export type EscapeRadix = 8 | 10;

/** A TXT value as the strings of at most 255 bytes that DNS stores. */
export function txtStrings(text: string): Buffer[] {
  const bytes = Buffer.from(text);
  const count = Math.max(1, Math.ceil(bytes.length / MAX_STRING_BYTES));
  return Array.from({ length: count }, (_, index) =>
    bytes.subarray(index * MAX_STRING_BYTES, (index + 1) * MAX_STRING_BYTES),
  );
}

export function quoteTxt(text: string, radix: EscapeRadix = 10): string {
  const escape = (byte: string): string =>
    byte === '"' || byte === '\\' ? `\\${byte}` : `\\${byte.charCodeAt(0).toString(radix).padStart(3, '0')}`;
  return txtStrings(text)
    .map((bytes) => `"${bytes.toString('latin1').replace(/["\\]|[^\x20-\x7e]/g, escape)}"`)
    .join(' ');
}

/** Joins quoted strings into their text. Anything else is taken as bare text. */
export function unquoteTxt(presented: string, radix: EscapeRadix = 10): string {
  if (/^"[^"\\]*"$/.test(presented)) return presented.slice(1, -1);
  const bytes = Buffer.from(presented.trim()).toString('latin1');
  const strings = [...bytes.matchAll(/"((?:[^"\\]|\\.)*)"[ \t]*/gsy)];
  if (strings.reduce((length, match) => length + match[0].length, 0) !== bytes.length) return presented;
  const unescaped = strings
    .map((match) => match[1] ?? '')
    .join('')
    .replace(/\\(\d{3}|.)/gs, (_, escaped: string) =>
      escaped.length === 3 ? String.fromCharCode(parseInt(escaped, radix)) : escaped,
    );
  return Buffer.from(unescaped, 'latin1').toString();
}

export function presentValue(type: string, value: string, radix: EscapeRadix = 10): string {
  return type === 'TXT' ? quoteTxt(value, radix) : value;
}

/** The canonical form of a presented value. One that poddns does not understand is returned as it is. */
export function canonicalValue(type: string, presented: string, radix: EscapeRadix = 10): string {
  switch (type) {
    case 'AAAA':
      return parseAddress(presented) ?? presented;
    case 'CNAME':
    case 'PTR':
      return `${canonicalName(presented)}.`;
    case 'TXT':
      return unquoteTxt(presented, radix);
    case 'SRV': {
      const [, priority, weight, port, target] = /^(\d+)\s+(\d+)\s+(\d+)\s+(\S+)$/.exec(presented.trim()) ?? [];
      if (target === undefined) return presented;
      return formatSrv({
        priority: Number(priority),
        weight: Number(weight),
        port: Number(port),
        target: canonicalName(target),
      });
    }
    default:
      return presented;
  }
}

/** One `name. ttl IN TYPE value` line for each value. */
export function zoneLines({ name, ttl, type, values }: RecordSet): string[] {
  return values.map((value) => `${name}. ${ttl} IN ${type} ${presentValue(type, value)}`);
}
