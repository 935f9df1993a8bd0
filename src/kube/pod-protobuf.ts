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
};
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

function readMessage(message: Message, reader: PbfReader): Target {
  return reader.readMessage((number, target) => readField(message, number, target, reader), {});
}

/**
 * Decodes one page of a pod list, and returns it without its items. Each pod goes to `onPod` as soon as it is read,
 * so that a whole page of untrimmed pods is never in memory. A pod has its JSON shape, with only the fields above.
 */
export function decodePodList(bytes: Buffer, onPod: (pod: RawPod) => void): unknown {
  const reader = new PbfReader(bytes.subarray(MAGIC_LENGTH));
  const readListField = (number: number, page: Target): void => {
    if (number === LIST_ITEMS_FIELD) onPod(readMessage(POD, reader) as RawPod);
    else readField(POD_LIST, number, page, reader);
  };
  return reader.readFields<Target>((number, page) => {
    if (number === ENVELOPE_BODY_FIELD) reader.readMessage(readListField, page);
  }, {});
}
