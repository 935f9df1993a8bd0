import { kindOf, type Change } from '../../src/dns/change.ts';
import { RECORD_TYPES } from '../../src/dns/record-set.ts';
import { dataFor, heldData, typeCode } from './rdata.ts';
import { CLASS, encodeRequest, NO_DATA, OPCODE, recordBytes, TYPE, type OutgoingRecord } from './wire.ts';

// Changes as an UPDATE message (RFC 2136, sections 2.4 and 2.5).

const absent = (name: string, type: number): OutgoingRecord => ({
  name,
  type,
  class: CLASS.NONE,
  ttl: 0,
  data: NO_DATA,
});
const NO_TYPES: readonly string[] = [];

function prerequisites({ key: { name, type }, before }: Change): OutgoingRecord[] {
  const code = typeCode(type);
  if (!before) return [absent(name, code)];
  return heldData(before).map((data) => ({ name, type: code, class: CLASS.IN, ttl: 0, data }));
}

/** A server answers NOERROR and skips a record that would stand beside a CNAME, so that must fail a prerequisite. */
function cnameExclusions(change: Change, deletedTypes: readonly string[]): OutgoingRecord[] {
  const { name, type } = change.key;
  if (kindOf(change) !== 'create') return [];
  if (type !== 'CNAME') return deletedTypes.includes('CNAME') ? [] : [absent(name, TYPE.CNAME)];
  if (deletedTypes.length === 0) return [absent(name, TYPE.ANY)];
  // No prerequisite says "nothing but these types", so `replacedByCname` has the name read for rarer ones.
  return RECORD_TYPES.filter((other) => other !== type && !deletedTypes.includes(other)).map((other) =>
    absent(name, typeCode(other)),
  );
}

function removals({ key: { name, type }, before, after }: Change): OutgoingRecord[] {
  return before && before !== after ? [{ name, type: typeCode(type), class: CLASS.ANY, ttl: 0, data: NO_DATA }] : [];
}

function additions({ before, after }: Change): OutgoingRecord[] {
  if (!after || after === before) return [];
  const { name, type, ttl, values } = after;
  const code = typeCode(type);
  return values.map((value) => ({ name, type: code, class: CLASS.IN, ttl, data: dataFor(type, value) }));
}

function deletedTypesByName(changes: readonly Change[]): Map<string, string[]> {
  const deleted = new Map<string, string[]>();
  for (const { key } of changes.filter((change) => kindOf(change) === 'delete')) {
    deleted.set(key.name, [...(deleted.get(key.name) ?? []), key.type]);
  }
  return deleted;
}

/** The changes that create a CNAME where others of the same request delete data. */
export function replacedByCname(changes: readonly Change[]): Change[] {
  const deleted = deletedTypesByName(changes);
  const names = new Set(
    changes
      .filter((change) => change.key.type === 'CNAME' && kindOf(change) === 'create' && deleted.has(change.key.name))
      .map(({ key }) => key.name),
  );
  return changes.filter(({ key }) => names.has(key.name));
}

export function encodeUpdate(zone: string, changes: readonly Change[]): Buffer {
  const deleted = deletedTypesByName(changes);
  return encodeRequest({
    opcode: OPCODE.UPDATE,
    name: zone,
    type: TYPE.SOA,
    answers: changes.flatMap((change) => [
      ...prerequisites(change),
      ...cnameExclusions(change, deleted.get(change.key.name) ?? NO_TYPES),
    ]),
    // Edits run in order, and a change of type needs the old set gone first.
    authorities: [...changes.flatMap(removals), ...changes.flatMap(additions)],
  });
}

/** The most that a change adds to a message. */
export function bytesOf(change: Change): number {
  const mostExclusions = cnameExclusions(change, change.key.type === 'CNAME' ? ['any other'] : NO_TYPES);
  return prerequisites(change)
    .concat(mostExclusions, removals(change), additions(change))
    .reduce((sum, record) => sum + recordBytes(record), 0);
}
