// The framing of DNS messages (RFC 1035, section 4). dns-packet is no use for it here: TSIG needs offsets, updates
// need class NONE, and a zone's names and foreign records must be read without loss whatever they hold.

export const MAX_MESSAGE_BYTES = 65_535;
export const HEADER_BYTES = 12;
/** Type, class, TTL and data length. */
export const RECORD_FIELD_BYTES = 10;
export const ADDITIONAL_COUNT_OFFSET = 10;

export const CLASS = { IN: 1, NONE: 254, ANY: 255 } as const;
export const TYPE = { SOA: 6, TSIG: 250, IXFR: 251, AXFR: 252 } as const;
export const OPCODE = { QUERY: 0, UPDATE: 5 } as const;
export const NO_DATA: Buffer = Buffer.alloc(0);

const MAX_NAME_BYTES = 255;
const MAX_LABEL_BYTES = 63;
const POINTER = 0xc0;

/** Bytes that are not DNS, or a reply that cannot be trusted. The message completes "The server sent ...". */
export class BadReply extends Error {}

export interface WireRecord {
  readonly name: string;
  readonly type: number;
  readonly class: number;
  readonly ttl: number;
  readonly start: number;
  readonly dataStart: number;
  readonly end: number;
}

export interface Message {
  readonly bytes: Buffer;
  readonly id: number;
  readonly isReply: boolean;
  readonly opcode: number;
  readonly authoritative: boolean;
  readonly truncated: boolean;
  readonly rcode: number;
  readonly answers: readonly WireRecord[];
  readonly additionals: readonly WireRecord[];
}

const ESCAPE = /\\\d{3}/g;
/** A dot, a backslash, or anything but printable ASCII. */
const NEEDS_ESCAPE = /[^\x21-\x2d\x2f-\x5b\x5d-\x7e]/g;

const escapeByte = (byte: string): string => `\\${String(byte.charCodeAt(0)).padStart(3, '0')}`;
const unescapeByte = (escape: string): string => String.fromCharCode(Number(escape.slice(1)));

export function nameBytes(name: string): number {
  if (name === '') return 1;
  return (name.includes('\\') ? name.replace(ESCAPE, '_') : name).length + 2;
}

/** Uncompressed, so that a message's size is the sum of its records' sizes. Returns the offset after it. */
export function writeName(name: string, into: Buffer, start: number): number {
  let offset = start;
  for (const escaped of name === '' ? [] : name.split('.')) {
    const label = escaped.replace(ESCAPE, unescapeByte);
    if (label === '' || label.length > MAX_LABEL_BYTES)
      throw new RangeError(`${JSON.stringify(name)} is not a DNS name`);
    offset = into.writeUInt8(label.length, offset);
    offset += into.write(label, offset, 'latin1');
  }
  return into.writeUInt8(0, offset);
}

export function encodeName(name: string): Buffer {
  const bytes = Buffer.allocUnsafe(nameBytes(name));
  writeName(name, bytes, 0);
  return bytes;
}

export function uint16s(...numbers: number[]): Buffer {
  const bytes = Buffer.allocUnsafe(numbers.length * 2);
  numbers.forEach((number, index) => bytes.writeUInt16BE(number, index * 2));
  return bytes;
}

/** Reads part of a message, and throws BadReply rather than pass its end. */
export class Reader {
  constructor(
    private readonly bytes: Buffer,
    public offset = 0,
    private readonly end = bytes.length,
  ) {}

  get left(): number {
    return this.end - this.offset;
  }

  /** Returns where the skipped bytes start. */
  skip(count: number): number {
    if (count > this.left) throw new BadReply('a message that ends too early');
    this.offset += count;
    return this.offset - count;
  }

  uint(size: number): number {
    let number = 0;
    for (let at = this.skip(size); at < this.offset; at++) number = number * 256 + (this.bytes[at] ?? 0);
    return number;
  }

  text(count: number): string {
    return this.bytes.toString('utf8', this.skip(count), this.offset);
  }

  take(count: number): Buffer {
    return this.bytes.subarray(this.skip(count), this.offset);
  }

  /** Keeps the name's case, and adds no final dot. A dot inside a label, or an unprintable byte, becomes `\DDD`. */
  name(): string {
    const { bytes } = this;
    let at = this.offset;
    let earliest = at;
    let end: number | undefined;
    const labels: string[] = [];
    for (let wireLength = 1, jumps = 0, length; (length = bytes[at++]) !== 0;) {
      if (length === undefined) throw new BadReply('a name that ends too early');
      if (length >= POINTER) {
        end ??= at + 1;
        at = (length - POINTER) * 256 + (bytes[at] ?? 0);
        if (at >= earliest || ++jumps > MAX_NAME_BYTES) throw new BadReply('a name that loops');
        earliest = at;
        continue;
      }
      wireLength += length + 1;
      if (length > MAX_LABEL_BYTES || wireLength > MAX_NAME_BYTES) throw new BadReply('a name that is too long');
      labels.push(bytes.toString('latin1', at, at + length).replace(NEEDS_ESCAPE, escapeByte));
      at += length;
    }
    this.skip((end ?? at) - this.offset);
    return labels.join('.');
  }

  finish(): void {
    if (this.left > 0) throw new BadReply('a message with stray bytes');
  }
}

export function dataOf({ bytes }: Message, record: WireRecord): Reader {
  return new Reader(bytes, record.dataStart, record.end);
}

function readRecords(reader: Reader, count: number): WireRecord[] {
  const records: WireRecord[] = [];
  while (records.length < count) {
    records.push({
      start: reader.offset,
      name: reader.name().toLowerCase(),
      type: reader.uint(2),
      class: reader.uint(2),
      ttl: reader.uint(4),
      dataStart: reader.skip(reader.uint(2)),
      end: reader.offset,
    });
  }
  return records;
}

export function decodeMessage(bytes: Buffer): Message {
  const reader = new Reader(bytes);
  reader.skip(HEADER_BYTES);
  const flags = bytes.readUInt16BE(2);
  for (let questions = bytes.readUInt16BE(4); questions > 0; questions--) {
    reader.name();
    reader.skip(4);
  }
  const answers = readRecords(reader, bytes.readUInt16BE(6));
  readRecords(reader, bytes.readUInt16BE(8));
  const additionals = readRecords(reader, bytes.readUInt16BE(ADDITIONAL_COUNT_OFFSET));
  reader.finish();
  return {
    bytes,
    id: bytes.readUInt16BE(0),
    isReply: (flags & 0x8000) !== 0,
    opcode: (flags >> 11) & 0xf,
    authoritative: (flags & 0x400) !== 0,
    truncated: (flags & 0x200) !== 0,
    rcode: flags & 0xf,
    answers,
    additionals,
  };
}
