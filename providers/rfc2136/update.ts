import { kindOf, type Change } from '../../src/dns/change.ts';
import { RECORD_TYPES } from '../../src/dns/record-set.ts';
import { heldData } from './rdata.ts';
import { encodeRequest, recordBytes, type RecordData, type RecordSink } from './request.ts';
import { CLASS, NO_DATA, OPCODE, TYPE } from './wire.ts';

// Changes as an UPDATE message (RFC 2136, sections 2.4 and 2.5).

const NO_TYPES: readonly string[] = [];

function requireAbsent(name: string, type: string, records: RecordSink): void {
  records.add(name, type, CLASS.NONE, 0, NO_DATA);
}

function addPrerequisites({ key, before, after }: Change, deletedTypes: readonly string[], records: RecordSink): void {
  const { name, type } = key;
  if (before) for (const data of heldData(before)) records.add(name, type, CLASS.IN, 0, data);
  else requireAbsent(name, type, records);
  if (before || !after) return;

  // A server answers NOERROR and skips a record that would stand beside a CNAME, so that must fail a prerequisite.
  if (type !== 'CNAME') {
    if (!deletedTypes.includes('CNAME')) requireAbsent(name, 'CNAME', records);
  } else if (deletedTypes.length === 0) {
    requireAbsent(name, 'ANY', records);
  } else {
    // No prerequisite can say "only these types exist". For rarer types, the provider reads the name first.
    for (const other of RECORD_TYPES)
      if (other !== type && !deletedTypes.includes(other)) requireAbsent(name, other, records);
  }
}

function addRemoval({ key, before, after }: Change, records: RecordSink): void {
  if (before && before !== after) records.add(key.name, key.type, CLASS.ANY, 0, NO_DATA);
}

function addValues({ before, after }: Change, records: RecordSink): void {
  if (!after || after === before) return;
  for (const value of after.values) records.add(after.name, after.type, CLASS.IN, after.ttl, value);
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
  const cnames = changes.filter((change) => change.key.type === 'CNAME' && kindOf(change) === 'create');
  if (cnames.length === 0) return [];
  const deleted = deletedTypesByName(changes);
  const names = new Set(cnames.map(({ key }) => key.name).filter((name) => deleted.has(name)));
  return changes.filter(({ key }) => names.has(key.name));
}

export function encodeUpdate(zone: string, changes: readonly Change[]): Buffer {
  const deleted = deletedTypesByName(changes);
  return encodeRequest({
    opcode: OPCODE.UPDATE,
    name: zone,
    type: TYPE.SOA,
    answers(records) {
      for (const change of changes) addPrerequisites(change, deleted.get(change.key.name) ?? NO_TYPES, records);
    },
    // Edits run in order, and a change of type needs the old set gone first.
    authorities(records) {
      for (const change of changes) addRemoval(change, records);
      for (const change of changes) addValues(change, records);
    },
  });
}

class Tally implements RecordSink {
  bytes = 0;

  add(name: string, type: string, _class: number, _ttl: number, data: RecordData): void {
    this.bytes += recordBytes(name, type, data);
  }
}

/** The most that a change adds to a message. */
export function bytesOf(change: Change): number {
  const tally = new Tally();
  addPrerequisites(change, change.key.type === 'CNAME' ? ['any other'] : NO_TYPES, tally);
  addRemoval(change, tally);
  addValues(change, tally);
  return tally.bytes;
}
