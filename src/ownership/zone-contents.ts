import type { Change } from '../dns/change.ts';
import { isSameSlot, type RecordSet, type SetKey } from '../dns/record-set.ts';
import type { Claim } from './marker.ts';
import type { Owner } from './owner.ts';
import type { ServiceKey } from '../desired/objects.ts';
import { Groups } from '../base/groups.ts';

/** A marker that holds a claim of ours, and the set that it vouches for. */
export interface OwnedSet {
  readonly key: SetKey;
  readonly marker: RecordSet;
  readonly claim: Claim;
  readonly service: ServiceKey;
}

const NONE: readonly never[] = [];

/** What we know to be in one zone, with an index of what is ours. */
export class ZoneContents {
  /** `cuts` are NS and DNAME sets, the apex's own included. */
  readonly counts = { sets: 0, values: 0, owned: 0, cuts: 0 };
  private readonly sets = new Map<string, readonly RecordSet[]>();
  private readonly ownedSets = new Map<string, readonly OwnedSet[]>();
  private readonly namesByService = new Groups<ServiceKey, string>();

  constructor(
    private readonly owner: Owner,
    sets: Iterable<RecordSet> = [],
  ) {
    for (const set of sets) this.put(set);
  }

  at(name: string): readonly RecordSet[] {
    return this.sets.get(name) ?? NONE;
  }

  get(key: SetKey): RecordSet | undefined {
    for (const set of this.at(key.name)) if (isSameSlot(set, key)) return set;
    return undefined;
  }

  all(): RecordSet[] {
    return [...this.sets.values()].flat();
  }

  ownedAt(name: string): readonly OwnedSet[] {
    return this.ownedSets.get(name) ?? NONE;
  }

  ownedSetOf(key: SetKey): OwnedSet | undefined {
    for (const owned of this.ownedAt(key.name)) if (isSameSlot(owned.key, key)) return owned;
    return undefined;
  }

  markedNames(): Iterable<string> {
    return this.ownedSets.keys();
  }

  namesMarkedFor(service: ServiceKey): ReadonlySet<string> {
    return this.namesByService.get(service);
  }

  put(set: RecordSet): void {
    if (this.sets.has(set.name)) this.delete(set);
    append(this.sets, set.name, set);
    if (isCut(set)) this.counts.cuts++;
    this.counts.sets++;
    this.counts.values += set.values.length;
    const owned = this.ownedSetIn(set);
    if (!owned) return;
    append(this.ownedSets, owned.key.name, owned);
    this.namesByService.add(owned.service, owned.key.name);
    this.counts.owned++;
  }

  delete(key: SetKey): void {
    const set = this.get(key);
    if (!set) return;
    setOrDelete(
      this.sets,
      key.name,
      this.at(key.name).filter((it) => it !== set),
    );
    if (isCut(set)) this.counts.cuts--;
    this.counts.sets--;
    this.counts.values -= set.values.length;
    const owned = this.ownedSetIn(set);
    if (!owned) return;
    const others = this.ownedAt(owned.key.name).filter(({ marker }) => marker !== set);
    setOrDelete(this.ownedSets, owned.key.name, others);
    if (!others.some(({ service }) => service === owned.service))
      this.namesByService.delete(owned.service, owned.key.name);
    this.counts.owned--;
  }

  apply(changes: readonly Change[]): void {
    for (const { key, before, after } of changes) {
      if (before === after) continue;
      if (after) this.put(after);
      else this.delete(key);
    }
  }

  /** Takes `sets` as all that there is at `names`. */
  replace(names: Iterable<string>, sets: Iterable<RecordSet>): void {
    for (const name of names) for (const set of this.at(name)) this.delete(set);
    for (const set of sets) this.put(set);
  }

  private ownedSetIn(marker: RecordSet): OwnedSet | undefined {
    if (marker.type !== 'TXT' || marker.unmodelled) return undefined;
    for (const value of marker.values) {
      const claim = this.owner.read(value);
      const service = claim && this.owner.serviceHeld(claim);
      const marked = service && this.owner.markerNames.markedBy(marker.name);
      if (marked)
        return {
          key: { name: marked.name, type: marked.type, setIdentifier: marker.setIdentifier },
          marker,
          claim,
          service,
        };
    }
    return undefined;
  }
}

export const isCut = ({ type }: RecordSet): boolean => type === 'NS' || type === 'DNAME';

function append<Item>(map: Map<string, readonly Item[]>, key: string, item: Item): void {
  map.set(key, map.get(key)?.concat([item]) ?? [item]);
}

function setOrDelete<Item>(map: Map<string, readonly Item[]>, key: string, items: readonly Item[]): void {
  if (items.length > 0) map.set(key, items);
  else map.delete(key);
}
