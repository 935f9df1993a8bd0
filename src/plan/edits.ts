import type { Change } from '../dns/change.ts';
import {
  isSameSlot,
  recordSet,
  sameContent,
  sameProperties,
  sameValues,
  sortedValues,
  type RecordSet,
  type SetKey,
} from '../dns/record-set.ts';
import { MARKER_TTL } from '../ownership/marker.ts';
import type { MarkerValue } from '../ownership/ownership.ts';
import type { Action, Priority, ChangeGroup } from './plan.ts';
import type { ZoneContents } from '../ownership/zone-contents.ts';
import type { WantedName } from './wanted-name.ts';

export type StoredForm = (set: RecordSet) => RecordSet | string;

export function bareKey({ name, type, setIdentifier }: SetKey): SetKey {
  return { name, type, setIdentifier };
}

export interface MarkerEdit {
  readonly drop: readonly string[];
  readonly add?: string | undefined;
  /** The data that the marker goes with, whose routing it must share. */
  readonly data?: RecordSet | undefined;
}

/** Gathers one change group. Whichever of a set and its marker is not written becomes a guard. */
export class Edits {
  readonly actions: Action[] = [];
  needsFreshRead = false;
  private changes: readonly Change[] = [];

  constructor(
    readonly id: string,
    private readonly contents: ZoneContents,
    private readonly storedForm: StoredForm,
  ) {}

  /** Returns whether that changes the set. */
  setData(key: SetKey, after: RecordSet | undefined): boolean {
    const before = this.contents.get(key);
    const unchanged = before && after && sameContent(before, after);
    this.put({ key: bareKey(key), before, after: unchanged ? before : after, markerOf: undefined });
    return !unchanged && before !== after;
  }

  /** Returns whether that changes the marker. Values of the marker set that are not named stay. */
  editMarker(markerKey: SetKey, markerOf: SetKey, { drop, add, data }: MarkerEdit): boolean {
    const key = bareKey(markerKey);
    const before = this.contents.get(key);
    const earlier = this.changes[this.indexOf(key)];
    const kept = (earlier ? earlier.after : before)?.values.filter((value) => !drop.includes(value));
    const values = add === undefined ? (kept ?? []) : kept ? sortedValues([...kept, add]) : [add];
    const properties = data && key.setIdentifier ? data.properties : before?.properties;
    const unchanged = before && sameValues(before.values, values) && sameProperties(before.properties, properties);
    const after = unchanged
      ? before
      : values.length > 0
        ? this.markerSet(recordSet(key, MARKER_TTL, values, properties))
        : undefined;
    this.put({ key, before, after, markerOf: bareKey(markerOf) });
    return before !== after;
  }

  dropMarkerValues(markerOf: SetKey, values: readonly MarkerValue[]): void {
    for (const { marker, value } of values) this.editMarker(marker, markerOf, { drop: [value] });
  }

  /** Whether it leaves new data at the name. */
  writesAt(name: string): boolean {
    return this.changes.some(({ key, before, after }) => key.name === name && after && after !== before);
  }

  toChangeGroup(wanted: WantedName, needs: readonly string[]): ChangeGroup {
    const { id, changes, actions, needsFreshRead } = this;
    // Parking swaps one type for another, but must not delay real moves when a whole Service goes.
    const priority = actions.every(({ kind }) => kind === 'park') ? 'removal' : priorityOf(changes);
    return { id, name: wanted.name, wanted, priority, changes, actions, needs, needsFreshRead };
  }

  private indexOf(key: SetKey): number {
    let index = 0;
    for (let it; (it = this.changes[index]) && !(it.key.name === key.name && isSameSlot(it.key, key));) index++;
    return index;
  }

  private put(change: Change): void {
    this.changes = this.changes.toSpliced(this.indexOf(change.key), 1, change);
  }

  // A marker is never cut to fit: a provider that cannot hold it refuses the whole group, data included.
  private markerSet(set: RecordSet): RecordSet {
    const stored = this.storedForm(set);
    return typeof stored === 'string' ? set : recordSet(stored, stored.ttl, set.values, stored.properties);
  }
}

function priorityOf(changes: readonly Change[]): Priority {
  let creates = false;
  let deletes = false;
  let dropsValue = false;
  for (const { before, after, markerOf } of changes) {
    if (markerOf || before === after) continue;
    if (!before) creates = true;
    else if (!after) deletes = true;
    else dropsValue ||= new Set([...before.values, ...after.values]).size > after.values.length;
  }
  if (deletes) return creates ? 'move' : 'removal';
  // A set that is missing behind its marker was cut short while parking or unparking, so clients are waiting for it.
  const resumes = creates && changes.some(({ markerOf, before }) => markerOf && before);
  return dropsValue || resumes ? 'move' : 'bulk';
}
