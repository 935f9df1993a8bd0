import { PbfReader } from 'pbf';
import type { RawPod } from './schemas.ts';

// Pods are most of what poddns reads. In protobuf, the fields that it does not need are skipped without being parsed.

type Target = Record<string, unknown>;
/** A message's fields by number: the name that JSON gives each, its type, and whether it repeats. */
type Message = Readonly<
  Record<number, readonly [name: string, type: Scalar | Message, repeated?: 'repeated' | 'handed on']>
>;
type Scalar = 'string' | 'number' | 'boolean' | 'map';

interface Entry {
  readonly key: string;
  readonly value?: string;
}

const ENTRY: Message = { 1: ['key', 'string'], 2: ['value', 'string'] };
const CONTAINER: Message = {
  6: ['ports', { 2: ['hostPort', 'number'], 3: ['containerPort', 'number'], 4: ['protocol', 'string'] }, 'repeated'],
};
const GATE: Message = { 1: ['conditionType', 'string'] };
const CONDITION: Message = { 1: ['type', 'string'], 2: ['status', 'string'] };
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
  3: [
    'status',
    {
      2: ['conditions', CONDITION, 'repeated'],
      5: ['hostIP', 'string'],
      16: ['hostIPs', { 1: ['ip', 'string'] }, 'repeated'],
    },
  ],
};
const POD_LIST: Message = {
  1: ['metadata', { 2: ['resourceVersion', 'string'], 3: ['continue', 'string'] }],
  2: ['items', POD, 'handed on'],
};
const ENVELOPE: Message = { 2: ['raw', POD_LIST] };
const MAGIC_LENGTH = 'k8s\0'.length;

const RECENT_TEXTS = 1024;

class Decoder {
  private readonly reader: PbfReader;
  /** Most text in a page repeats, and finding it here is quicker than decoding it, and keeps one copy. */
  private readonly recent = Array<string>(RECENT_TEXTS).fill('');
  private hasGates = false;

  constructor(
    private readonly bytes: Buffer,
    private readonly onItem: (item: never) => void,
  ) {
    this.reader = new PbfReader(bytes);
    this.reader.pos = MAGIC_LENGTH;
  }

  message(message: Message, end: number): Target {
    const target: Target = {};
    if (message === POD) this.hasGates = false;
    for (let number; (number = this.reader.nextField(end));) {
      const field = message[number];
      if (!field) continue;
      const { 0: name, 1: type, 2: repeated } = field;
      // Conditions are a quarter of the work, and matter only beside a gate, which comes before them.
      this.hasGates ||= type === GATE;
      if (type === CONDITION && !this.hasGates) continue;
      const value = this.value(type === 'map' ? ENTRY : type);
      if (type === 'map') ((target[name] ??= {}) as Target)[(value as Entry).key] = (value as Entry).value ?? '';
      else if (!repeated) target[name] = value;
      else if (repeated === 'handed on') this.onItem(value as never);
      else if (target[name]) (target[name] as unknown[]).push(value);
      else target[name] = [value];
    }
    return target;
  }

  private value(type: Scalar | Message): unknown {
    const number = this.reader.readVarint();
    if (typeof type === 'object') return this.message(type, this.reader.pos + number);
    return type === 'string' ? this.text(number) : type === 'number' ? number : number !== 0;
  }

  private text(length: number): string {
    const { bytes, recent } = this;
    const start = this.reader.pos;
    const end = (this.reader.pos += length);
    let slot = length;
    for (let at = Math.max(start, end - 4); at < end; at++) slot = (slot * 31 + (bytes[at] ?? 0)) % RECENT_TEXTS;
    const known = recent[slot] ?? '';
    let matched = 0;
    while (matched < known.length && known.charCodeAt(matched) === bytes[start + matched]) matched++;
    if (matched === length && known.length === length) return known;
    const text = bytes.toString('utf8', start, end);
    // Only ASCII can be compared byte for byte.
    if (text.length === length) recent[slot] = text;
    return text;
  }
}

/**
 * A page without its pods. Those are handed on one by one, so that each is garbage before the next is read. They have
 * the shape that JSON would have given, with only the fields that are trimmed from it.
 */
export function decodePodList(bytes: Buffer, onPod: (pod: RawPod) => void): unknown {
  return new Decoder(bytes, onPod).message(ENVELOPE, bytes.length)['raw'];
}
