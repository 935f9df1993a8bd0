import { typeCode, valueBytes, writeValue } from './rdata.ts';
import {
  CLASS,
  HEADER_BYTES,
  MAX_MESSAGE_BYTES,
  nameBytes,
  RECORD_FIELD_BYTES,
  uint16s,
  writeName,
  writeUint16,
} from './wire.ts';

/** A value in canonical form, or a record's bytes. */
export type RecordData = string | Buffer;

export interface RecordSink {
  add(name: string, type: string, recordClass: number, ttl: number, data: RecordData): void;
}

export function recordBytes(name: string, type: string, data: RecordData): number {
  return nameBytes(name) + RECORD_FIELD_BYTES + (typeof data === 'string' ? valueBytes(type, data) : data.length);
}

type Section = (records: RecordSink) => void;

/** In an update the question is the zone, the answers are prerequisites and the authorities are edits. */
export interface Request {
  readonly opcode: number;
  readonly name: string;
  readonly type: number;
  readonly answers?: Section;
  readonly authorities?: Section;
}

/** Room for a full message, and for the record that shows it to be too long. */
const scratch = Buffer.allocUnsafeSlow(2 * MAX_MESSAGE_BYTES);

class RecordWriter implements RecordSink {
  private count = 0;

  constructor(public offset: number) {}

  /** Returns how many records it has. */
  write(section: Section | undefined): number {
    this.count = 0;
    section?.(this);
    return this.count;
  }

  add(name: string, type: string, recordClass: number, ttl: number, data: RecordData): void {
    let offset = writeName(name, scratch, this.offset);
    offset = writeUint16(typeCode(type), scratch, offset);
    offset = writeUint16(recordClass, scratch, offset);
    offset = writeUint16(ttl >>> 16, scratch, offset);
    offset = writeUint16(ttl, scratch, offset);
    const start = offset + 2;
    this.offset = typeof data === 'string' ? writeValue(type, data, scratch, start) : start + data.copy(scratch, start);
    writeUint16(this.offset - start, scratch, offset);
    this.count++;
    if (this.offset > MAX_MESSAGE_BYTES) throw new RangeError(`it takes more than ${MAX_MESSAGE_BYTES} bytes`);
  }
}

/** Its id is 0. */
export function encodeRequest({ opcode, name, type, answers, authorities }: Request): Buffer {
  const afterName = writeName(name, scratch, HEADER_BYTES);
  const writer = new RecordWriter(afterName + uint16s(type, CLASS.IN).copy(scratch, afterName));
  uint16s(0, opcode << 11, 1, writer.write(answers), writer.write(authorities), 0).copy(scratch);
  return Buffer.from(scratch.subarray(0, writer.offset));
}
