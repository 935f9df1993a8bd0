import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { PbfReader } from 'pbf';
import type { RawPod } from './schemas.ts';

// Pods are most of what poddns reads. In protobuf, the fields that it does not need are skipped without being parsed.

type Target = Record<string, unknown>;
/** A message's fields by number: the name that JSON gives each, its type, and whether it repeats. */
type Message = Readonly<Record<number, readonly [name: string, type: Scalar | Message | 'map', repeated?: 'repeated']>>;
type Scalar = 'string' | 'number' | 'boolean';

const ENTRY: Message = { 1: ['key', 'string'], 2: ['value', 'string'] };
const CONTAINER: Message = {
  6: ['ports', { 2: ['hostPort', 'number'], 3: ['containerPort', 'number'], 4: ['protocol', 'string'] }, 'repeated'],
};
const GATE: Message = { 1: ['conditionType', 'string'] };
const CONDITION: Message = { 1: ['type', 'string'], 2: ['status', 'string'] };
const STATUS: Message = { 5: ['hostIP', 'string'], 16: ['hostIPs', { 1: ['ip', 'string'] }, 'repeated'] };
const POD: Message = {
  1: [
    'metadata',
    {
      1: ['name', 'string'],
      3: ['namespace', 'string'],
      5: ['uid', 'string'],
      11: ['labels', 'map'],
      12: ['annotations', 'map'],
    },
  ],
  2: [
    'spec',
    {
      2: ['containers', CONTAINER, 'repeated'],
      10: ['nodeName', 'string'],
      11: ['hostNetwork', 'boolean'],
      16: ['hostname', 'string'],
      20: ['initContainers', CONTAINER, 'repeated'],
      28: ['readinessGates', GATE, 'repeated'],
    },
  ],
  3: ['status', STATUS],
};
const GATED_POD: Message = { ...POD, 3: ['status', { ...STATUS, 2: ['conditions', CONDITION, 'repeated'] }] };
const LIST_METADATA: Message = { 2: ['resourceVersion', 'string'], 3: ['continue', 'string'] };
const LIST_METADATA_FIELD = 1;
const LIST_ITEMS_FIELD = 2;
/** The API server sends four magic bytes, then an envelope whose second field holds the object. */
const ENVELOPE_BODY_FIELD = 2;
const MAGIC_LENGTH = 'k8s\0'.length;

/** Sets `target`'s field of this number from the reader. The reader skips a field that is not read. */
function readField(message: Message, number: number, target: Target, reader: PbfReader): void {
  const field = message[number];
  if (!field) return;
  const [name, type, repeated] = field;
  if (type === 'map') {
    const { key, value = '' } = readMessage(ENTRY, reader) as { key: string; value?: string };
    ((target[name] ??= {}) as Target)[key] = value;
  } else if (repeated) {
    ((target[name] ??= []) as unknown[]).push(readValue(type, reader));
  } else {
    target[name] = readValue(type, reader);
  }
}

function readValue(type: Scalar | Message, reader: PbfReader): unknown {
  if (type === 'string') return reader.readString();
  if (type === 'number') return reader.readVarint();
  if (type === 'boolean') return reader.readBoolean();
  return readMessage(type, reader);
}

function readMessage(message: Message, reader: PbfReader, end = reader.readVarint() + reader.pos): Target {
  const target = {};
  for (let number; (number = reader.nextField(end));) readField(message, number, target, reader);
  return target;
}

/** Conditions are a third of a pod's strings, and only a readiness gate needs them. The spec comes before the status. */
function readPod(reader: PbfReader, end: number): RawPod {
  const pod: Partial<RawPod> = {};
  for (let number; (number = reader.nextField(end));)
    readField(pod.spec?.readinessGates ? GATED_POD : POD, number, pod, reader);
  return pod as RawPod;
}

/** Decodes a list as its bytes arrive. Every field of the envelope and of the list is a tag, a length and the bytes. */
class ListDecoder {
  readonly page: Target = {};
  private chunks: Buffer[] = [];
  private length = 0;
  /** Decoding goes on once this many bytes are here. */
  private needed = MAGIC_LENGTH;
  private position = MAGIC_LENGTH;
  /** How many bytes of the list are still to come. Undefined until the envelope has reached it. */
  private leftInList: number | undefined;

  constructor(private readonly onPod: (pod: RawPod) => void) {}

  get isComplete(): boolean {
    return this.leftInList === 0;
  }

  write(chunk: Buffer): void {
    // Only a field that began in an earlier chunk is copied. The rest of the chunk is decoded where it is.
    for (let start = 0, end; start < chunk.length && !this.isComplete; start = end) {
      end = this.length > 0 ? start + this.needed - this.length : chunk.length;
      this.take(chunk.subarray(start, end));
    }
  }

  private take(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.length += chunk.length;
    if (this.length < this.needed) return;
    const bytes = this.length === chunk.length ? chunk : Buffer.concat(this.chunks, this.length);
    const reader = new PbfReader(bytes);
    let start = this.position;
    while (!this.isComplete && this.readField(reader, start)) start = reader.pos;
    this.chunks = [bytes.subarray(start)];
    this.length -= start;
    this.position = 0;
  }

  /** Returns false if the field at `start` has not all arrived. */
  private readField(reader: PbfReader, start: number): boolean {
    const header = headerAt(reader, start);
    if (header && this.leftInList === undefined && header.number === ENVELOPE_BODY_FIELD) {
      this.leftInList = header.end - reader.pos;
      return true;
    }
    this.needed = (header?.end ?? reader.length + 1) - start;
    if (!header || header.end > reader.length) return false;
    if (this.leftInList !== undefined) {
      this.leftInList -= header.end - start;
      if (header.number === LIST_ITEMS_FIELD) this.onPod(readPod(reader, header.end));
      if (header.number === LIST_METADATA_FIELD) this.page.metadata = readMessage(LIST_METADATA, reader, header.end);
    }
    reader.pos = header.end;
    return true;
  }
}

/** The number of the field at `start`, and where it ends. Undefined if its length has not all arrived. */
function headerAt(reader: PbfReader, start: number): { number: number; end: number } | undefined {
  // These tags are one byte each. The last byte of a length is the first one below 128.
  if (!reader.buf.subarray(start + 1).some((byte) => byte < 128)) return undefined;
  reader.pos = start;
  const number = reader.readVarint() >> 3;
  return { number, end: reader.readVarint() + reader.pos };
}

/**
 * Decodes one page of a pod list, and returns it without its items. Each pod goes to `onPod` as soon as it arrives,
 * so that the megabytes of a page are never in memory together. A pod has its JSON shape, with only the fields above.
 */
export async function decodePodList(body: Readable, onPod: (pod: RawPod) => void): Promise<unknown> {
  const decoder = new ListDecoder(onPod);
  body.on('data', (chunk: Buffer) => {
    try {
      if (!body.errored) decoder.write(chunk);
    } catch (error) {
      body.destroy(error as Error);
    }
  });
  await finished(body);
  if (!decoder.isComplete) throw new Error('a list of pods was cut short');
  return decoder.page;
}
