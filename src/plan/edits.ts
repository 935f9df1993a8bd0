import { kindOf, type Change } from '../dns/change.ts';
import {
  keyOf,
  sameContent,
  sameProperties,
  sameValues,
  sortedValues,
  type RecordSet,
  type SetKey,
} from '../dns/record-set.ts';
import { MARKER_TTL } from '../ownership/marker.ts';
import type { Action, Lane, Unit } from './plan.ts';
import type { ZoneContents } from './zone-contents.ts';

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

/** Gathers one unit. Whichever of a set and its marker is not written becomes a guard. */
export class Edits {
  readonly actions: Action[] = [];
  needsFreshRead = false;
  private readonly changes = new Map<string, Change>();

  constructor(
    private readonly contents: ZoneContents,
    private readonly storedForm: StoredForm,
  ) {}

  /** Returns whether that changes the set. */
  setData(key: SetKey, after: RecordSet | undefined): boolean {
    const before = this.contents.get(key);
    const unchanged = before && after && sameContent(before, after);
    this.changes.set(keyOf(key), { key: bareKey(key), before, after: unchanged ? before : after });
    return !unchanged && before !== after;
  }

  /** Returns whether that changes the marker. Values of the marker set that are not named stay. */
  editMarker(markerKey: SetKey, markerOf: SetKey, { drop, add, data }: MarkerEdit): boolean {
    const key = bareKey(markerKey);
    const before = this.contents.get(key);
    const earlier = this.changes.get(keyOf(key));
    const kept = ((earlier ? earlier.after : before)?.values ?? []).filter((value) => !drop.includes(value));
    const values = add === undefined ? kept : sortedValues([...kept, add]);
    const properties = data && key.setIdentifier ? data.properties : before?.properties;
    const unchanged = before && sameValues(before.values, values) && sameProperties(before.properties, properties);
    const after = unchanged
      ? before
      : values.length > 0
        ? this.markerSet({ ...key, ttl: MARKER_TTL, values, properties })
        : undefined;
    this.changes.set(keyOf(key), { key, before, after, markerOf: bareKey(markerOf) });
    return before !== after;
  }

  toUnit(id: string, name: string, needs: readonly string[]): Unit {
    const changes = [...this.changes.values()];
    return {
      id,
      name,
      lane: laneOf(changes),
      changes,
      actions: this.actions,
      needs,
      needsFreshRead: this.needsFreshRead,
    };
  }

  // A marker is never cut to fit: a provider that cannot hold it refuses the unit, data included.
  private markerSet(set: RecordSet): RecordSet {
    const stored = this.storedForm(set);
    return typeof stored === 'string' ? set : { ...stored, values: set.values };
  }
}

function laneOf(changes: readonly Change[]): Lane {
  const data = changes.filter(({ markerOf }) => !markerOf);
  const kinds = data.map(kindOf);
  const dropsValue = ({ before, after }: Change): boolean => {
    const kept = new Set(after?.values);
    return after !== undefined && (before?.values.some((value) => !kept.has(value)) ?? false);
  };
  if (kinds.includes('delete')) return kinds.includes('create') ? 'move' : 'removal';
  return kinds.includes('update') && data.some(dropsValue) ? 'move' : 'bulk';
}
