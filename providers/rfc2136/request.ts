import { typeCode, valueBytes, writeValue } from './rdata.ts';
import {
  CLASS,
  encodeName,
  HEADER_BYTES,
  MAX_MESSAGE_BYTES,
  nameBytes,
  RECORD_FIELD_BYTES,
  uint16s,
  writeName,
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

type RequestRecord = Parameters<RecordSink['add']>;

function recordsOf(section: Section | undefined): RequestRecord[] {
  const records: RequestRecord[] = [];
  section?.({ add: (...record) => void records.push(record) });
  return records;
}

/** Returns the offset after the record. */
function writeRecord([name, type, recordClass, ttl, data]: RequestRecord, into: Buffer, start: number): number {
  let offset = writeName(name, into, start);
  offset = into.writeUInt16BE(typeCode(type), offset);
  offset = into.writeUInt16BE(recordClass, offset);
  offset = into.writeUInt32BE(ttl, offset);
  const dataStart = offset + 2;
  const end =
    typeof data === 'string' ? writeValue(type, data, into, dataStart) : dataStart + data.copy(into, dataStart);
  into.writeUInt16BE(end - dataStart, offset);
  return end;
}

/** The message's id is 0; the sender sets it. */
export function encodeRequest(request: Request): Buffer {
  const answers = recordsOf(request.answers);
  const authorities = recordsOf(request.authorities);
  const records = [...answers, ...authorities];
  const question = Buffer.concat([encodeName(request.name), uint16s(request.type, CLASS.IN)]);
  const size = records.reduce(
    (sum, [name, type, , , data]) => sum + recordBytes(name, type, data),
    HEADER_BYTES + question.length,
  );
  if (size > MAX_MESSAGE_BYTES) throw new RangeError(`it takes more than ${MAX_MESSAGE_BYTES} bytes`);

  const message = Buffer.alloc(size);
  uint16s(0, request.opcode << 11, 1, answers.length, authorities.length, 0).copy(message);
  let offset = HEADER_BYTES + question.copy(message, HEADER_BYTES);
  for (const record of records) offset = writeRecord(record, message, offset);
  return message;
}
