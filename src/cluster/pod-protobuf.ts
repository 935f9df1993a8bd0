import { PbfReader } from 'pbf';

// Pods are most of what poddns reads. In protobuf, the fields that it does not need are skipped without being parsed.

type Target = Record<string, unknown>;
/** A message's fields by number: the name that JSON gives each, its type, and whether it repeats. */
type Message = Readonly<Record<number, readonly [name: string, type: Scalar | Message, repeated?: 'repeated']>>;
type Scalar = 'string' | 'number' | 'boolean' | 'map';

const ENTRY: Message = { 1: ['key', 'string'], 2: ['value', 'string'] };
const CONTAINER: Message = {
  6: ['ports', { 2: ['hostPort', 'number'], 3: ['containerPort', 'number'], 4: ['protocol', 'string'] }, 'repeated'],
};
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
      28: ['readinessGates', { 1: ['conditionType', 'string'] }, 'repeated'],
    },
  ],
  3: [
    'status',
    {
      2: ['conditions', { 1: ['type', 'string'], 2: ['status', 'string'] }, 'repeated'],
      5: ['hostIP', 'string'],
      16: ['hostIPs', { 1: ['ip', 'string'] }, 'repeated'],
    },
  ],
};
const POD_LIST: Message = {
  1: ['metadata', { 2: ['resourceVersion', 'string'], 3: ['continue', 'string'] }],
  2: ['items', POD, 'repeated'],
};
const ENVELOPE: Message = { 2: ['raw', POD_LIST] };
const MAGIC_LENGTH = 'k8s\0'.length;

/** A page of pods in the shape that JSON would have given, with only the fields that are trimmed from it. */
export function decodePodList(bytes: Buffer): unknown {
  const reader = new PbfReader(bytes);
  reader.pos = MAGIC_LENGTH;

  const readMessage = (message: Message, end: number): Target =>
    reader.readFields(
      (number, target: Target) => {
        const field = message[number];
        if (!field) return;
        const [name, type, repeated] = field;
        if (type === 'map') {
          const { key, value = '' } = readNested(ENTRY);
          ((target[name] ??= {}) as Target)[key as string] = value;
        } else if (repeated) {
          ((target[name] ??= []) as unknown[]).push(readValue(type));
        } else {
          target[name] = readValue(type);
        }
      },
      {},
      end,
    );
  const readNested = (message: Message): Target => readMessage(message, reader.readVarint() + reader.pos);
  const readValue = (type: Scalar | Message): unknown => {
    if (typeof type === 'object') return readNested(type);
    if (type !== 'string') return type === 'number' ? reader.readVarint() : reader.readBoolean();
    const length = reader.readVarint();
    return bytes.toString('utf8', reader.pos, (reader.pos += length));
  };
  return readMessage(ENVELOPE, bytes.length)['raw'];
}
