import { sharedBy } from '../../src/base/shared-values.ts';
import { sortedValues, type RecordSet } from '../../src/dns/record-set.ts';
import { decodeValue, encodeValue, type Value } from './rdata.ts';
import { Reader } from './wire.ts';

export interface ZoneRecord extends Value {
  readonly name: string;
  readonly type: string;
  readonly ttl: number;
}

interface Draft {
  readonly name: string;
  readonly type: string;
  ttl: number;
  values: string[];
  /** Every record's bytes in base64. Set only if some record would encode differently from its value. */
  stored?: string[];
}

const exactOf = (type: string, { value, exact }: Value): string => exact ?? encodeValue(type, value).toString('base64');

/** A zone at one serial, filled by a transfer. A set that has been handed out never changes. */
export class Snapshot {
  private readonly byName = new Map<string, Draft[]>();
  /** Copies made since the last `seal`. Unset while the first transfer is read, when every set is new. */
  private edited: Set<Draft> | undefined;

  /** The markers of one Service all have the same text. Only the first transfer shares these lists. */
  private readonly sharedTexts = sharedBy((text) => [text]);

  constructor(readonly zone: string) {}

  /** The SOA's value, which holds the serial. */
  get soa(): string {
    return this.setsAt(this.zone).find(({ type }) => type === 'SOA')?.values[0] ?? '';
  }

  setsAt(name: string): readonly RecordSet[] {
    return this.byName.get(name) ?? [];
  }

  allSets(): RecordSet[] {
    return [...this.byName.values()].flat();
  }

  add(record: ZoneRecord): void {
    const { name, type, ttl, value, exact } = record;
    const draft = this.editable(record);
    if (!draft) {
      const values = type === 'TXT' && !this.edited ? this.sharedTexts(value) : [value];
      const created = exact ? { name, type, ttl, values, stored: [exact] } : { name, type, ttl, values };
      this.byName.set(name, this.byName.get(name)?.concat(created) ?? [created]);
      this.edited?.add(created);
      return;
    }
    if (exact) draft.stored ??= draft.values.map((earlier) => exactOf(type, { value: earlier }));
    draft.stored?.push(exactOf(type, record));
    // A list of one value may be shared with other sets.
    if (draft.values.length === 1) draft.values = [...draft.values, value];
    else draft.values.push(value);
    draft.ttl = ttl;
  }

  /** False if the record is not there. */
  remove(record: ZoneRecord): boolean {
    const draft = this.editable(record);
    const held = draft?.stored ?? draft?.values ?? [];
    const index = held.indexOf(draft?.stored ? exactOf(record.type, record) : record.value);
    if (index < 0) return false;
    held.splice(index, 1);
    if (held.length > 0) return true;
    const others = (this.byName.get(record.name) ?? []).filter((other) => other !== draft);
    if (others.length > 0) this.byName.set(record.name, others);
    else this.byName.delete(record.name);
    return true;
  }

  /** Puts the sets that were added to or removed from in their canonical form. */
  seal(): this {
    for (const draft of this.edited ?? [...this.byName.values()].flat()) {
      const { type, stored } = draft;
      if (stored)
        draft.values = stored.map((exact) => decodeValue(type, new Reader(Buffer.from(exact, 'base64'))).value);
      if (draft.values.length > 1) draft.values = sortedValues(draft.values);
    }
    this.edited = new Set();
    return this;
  }

  private editable({ name, type }: ZoneRecord): Draft | undefined {
    const drafts = this.byName.get(name);
    const draft = drafts?.find((other) => other.type === type);
    if (!drafts || !draft || !this.edited || this.edited.has(draft)) return draft;
    const copy = { ...draft, values: [...draft.values], ...(draft.stored && { stored: [...draft.stored] }) };
    drafts[drafts.indexOf(draft)] = copy;
    this.edited.add(copy);
    return copy;
  }
}
