import { parseAddress } from '../../src/dns/addresses.ts';
import { MAX_LABEL_LENGTH, MAX_NAME_LENGTH } from '../../src/dns/names.ts';
import { unquoteTxt } from '../../src/dns/presentation.ts';
import { formatSrv } from '../../src/dns/record-set.ts';
import { MAX_TTL } from '../../src/provider/plain-dns.ts';
import { ZoneSyntaxError } from './entries.ts';

/** Any other type must be written as TYPE123, so that a misplaced name is never taken for one. */
const KNOWN_TYPES = new Set(
  `A A6 AAAA AFSDB AMTRELAY APL ATMA AVC BRID CAA CDNSKEY CDS CERT CNAME CSYNC DHCID DLV DNAME DNSKEY DOA DS DSYNC EID EUI48
  EUI64 GID GPOS HHIT HINFO HIP HTTPS IPSECKEY ISDN KEY KX L32 L64 LOC LP MB MG MINFO MR MX NAPTR NID NIMLOC NINFO NS NSAP
  NSAP-PTR NSEC NSEC3 NSEC3PARAM NULL NXT OPENPGPKEY PTR PX RESINFO RKEY RP RRSIG RT SIG SINK SMIMEA SOA SPF SRV SSHFP
  SVCB TA TALINK TLSA TXT UID UINFO UNSPEC URI WALLET WKS X25 ZONEMD`.split(/\s+/),
);
/** The types whose records affect what poddns may write, by number. */
const TYPE_NAMES: Readonly<Record<number, string>> = {
  1: 'A',
  2: 'NS',
  5: 'CNAME',
  6: 'SOA',
  12: 'PTR',
  16: 'TXT',
  28: 'AAAA',
  33: 'SRV',
  39: 'DNAME',
  46: 'RRSIG',
};
const MAX_UINT32 = 2 ** 32 - 1;
const UNIT_SECONDS: Readonly<Record<string, number>> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

/** The file's own text, made safe for a terminal. */
export const shown = (word = ''): string => `"${word.slice(0, 80).replace(/[^\x20-\x7e]/g, '?')}"`;

function unescaped(text: string): string {
  return text.replace(/\\(\d{1,3}|.)/gs, (_, escape: string) => {
    if (!/\d/.test(escape)) return escape;
    if (escape.length === 3 && Number(escape) < 256) return String.fromCharCode(Number(escape));
    throw new ZoneSyntaxError(`${shown(`\\${escape}`)} is not a byte in three decimal digits`);
  });
}

const escaped = (byte: string): string => `\\${String(byte.charCodeAt(0)).padStart(3, '0')}`;

/** In lower case and with no final dot. A byte that host names do not have, or a dot inside a label, becomes `\DDD`. */
export function readName(word: string, origin: string): string {
  if (word === '@') return origin;
  if (word === '.') return '';
  const plain = /^[\w*.-]+$/.test(word)
    ? word
    : word.replace(/\\\d{1,3}|\\.|[^\w*.-]/gs, (spelling) => unescaped(spelling).replace(/[^\w*-]/s, escaped));
  const name = (plain.endsWith('.') ? plain.slice(0, -1) : origin ? `${plain}.${origin}` : plain).toLowerCase();
  const measured = name.includes('\\') ? name.replace(/\\\d{3}/g, '_') : name;
  const fits = measured.length <= MAX_NAME_LENGTH && !word.startsWith('"');
  if (fits && measured.split('.').every((label) => label && label.length <= MAX_LABEL_LENGTH)) return name;
  throw new ZoneSyntaxError(`${shown(word)} is not a DNS name`);
}

/** Reads a time such as `300` or `1h30m`. */
export function readSeconds(word = ''): number {
  let seconds = /^\d+$/.test(word) ? Number(word) : NaN;
  if (/^(?:\d+[smhdw])+$/i.test(word)) {
    const parts = [...word.toLowerCase().matchAll(/(\d+)(\D)/g)];
    seconds = parts.reduce((sum, [, count, unit = 's']) => sum + Number(count) * (UNIT_SECONDS[unit] ?? NaN), 0);
  }
  if (seconds <= MAX_UINT32) return seconds;
  throw new ZoneSyntaxError(`${shown(word)} is not a TTL`);
}

/** A TTL with its highest bit set means 0 (RFC 2181, section 8). */
export const ttlOf = (seconds: number): number => (seconds > MAX_TTL ? 0 : seconds);

export const readTtl = (word: string): number => ttlOf(readSeconds(word));

export function readType(word = ''): string {
  const type = word.toUpperCase();
  if (KNOWN_TYPES.has(type)) return type;
  const code = Number(/^TYPE(\d+)$/.exec(type)?.[1]);
  if (code <= 0xffff) return TYPE_NAMES[code] ?? `TYPE${code}`;
  throw new ZoneSyntaxError(word ? `${shown(word)} is not a record type of class IN` : 'a record has no type');
}

/** Whether data is in the hexadecimal form of RFC 3597. */
export const isGeneric = (data: readonly string[]): boolean => data[0] === '\\#';

function readTxt(data: readonly string[]): string {
  const strings = data.map((word) => (word.startsWith('"') ? word.slice(1, -1) : word));
  if (strings.some((string) => unescaped(string).length > 255)) {
    throw new ZoneSyntaxError('a TXT string is over 255 bytes long');
  }
  return unquoteTxt(
    `"${strings.join('').replace(/\\?([\x80-\xff])|\\./gs, (text, high?: string) => (high ? escaped(high) : text))}"`,
  );
}

function readSoa(data: readonly string[], origin: string): string {
  const [server = '', mailbox = '', serial = '', ...times] = data;
  if (times.length !== 4 || isGeneric(data) || !/^\d+$/.test(serial) || Number(serial) > MAX_UINT32)
    throw new ZoneSyntaxError('the SOA does not have two names, a serial and four times');
  const names = [server, mailbox].map((word) => `${readName(word, origin)}.`);
  return [...names, Number(serial), ...times.map((time) => readSeconds(time))].join(' ');
}

function modelledValue(type: string, data: readonly string[], origin: string): string | undefined {
  const [first = '', weight, port, target = ''] = data;
  switch (type) {
    case 'A':
    case 'AAAA':
      return data.length === 1 && first.includes(':') === (type === 'AAAA') ? parseAddress(first) : undefined;
    case 'CNAME':
    case 'PTR':
    case 'NS':
    case 'DNAME':
      return data.length === 1 ? `${readName(first, origin)}.` : undefined;
    case 'SRV':
      if (data.length !== 4 || !data.slice(0, 3).every((word) => /^\d+$/.test(word) && Number(word) <= 0xffff)) return;
      return formatSrv({
        priority: Number(first),
        weight: Number(weight),
        port: Number(port),
        target: readName(target, origin),
      });
    case 'TXT':
      return readTxt(data);
    default:
      return data.join(' ');
  }
}

/** The canonical value of a record's data. For types that poddns does not model, it is the data as written. */
export function readValue(type: string, data: readonly string[], origin: string): string {
  if (type === 'SOA') return readSoa(data, origin);
  const value = isGeneric(data) ? data.join(' ') : modelledValue(type, data, origin);
  if (value !== undefined && (data.length > 0 || type === 'APL')) return value;
  throw new ZoneSyntaxError(`${shown(data.join(' '))} is not the data of a record of type ${type}`);
}
