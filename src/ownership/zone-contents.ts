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
  /** The first of `claims`. */
  readonly claim: Claim;
  /** More than one only in a shared set, while we take over from another poddns. */
  readonly claims: readonly Claim[];
  readonly service: ServiceKey;
  /** The claim is that of a poddns that we replace, and has yet to be rewritten. */
  readonly isInherited: boolean;
}

interface Migrating {
  readonly name: string;
  readonly marker: RecordSet;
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
  /** external-dns's markers that hand over to us, by the name that they may vouch for and by their Service. */
  private readonly migratingByName = new Groups<string, Migrating>();
  private readonly migratingByService = new Groups<ServiceKey, Migrating>();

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

  /** The Services for which external-dns has a marker at this name that it hands over to us. */
  migratingAt(name: string): readonly ServiceKey[] {
    const found = this.migratingByName.get(name);
    return found.size === 0 ? NONE : [...new Set([...found].map(({ service }) => service))];
  }

  /** The names that have such a marker: all of them, or those of one Service. */
  migratingNames(service?: ServiceKey): Iterable<string> {
    return service ? [...this.migratingByService.get(service)].map(({ name }) => name) : this.migratingByName.keys();
  }

  put(set: RecordSet): void {
    if (this.sets.has(set.name)) this.delete(set);
    append(this.sets, set.name, set);
    if (isCut(set)) this.counts.cuts++;
    this.counts.sets++;
    this.counts.values += set.values.length;
    for (const entry of this.migratingIn(set)) {
      this.migratingByName.add(entry.name, entry);
      this.migratingByService.add(entry.service, entry);
    }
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
    for (const { name } of this.migratingIn(set)) {
      for (const entry of [...this.migratingByName.get(name)].filter(({ marker }) => marker === set)) {
        this.migratingByName.delete(name, entry);
        this.migratingByService.delete(entry.service, entry);
      }
    }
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

  /** Takes `sets` as the whole zone, apart from the names in `except`, which stay as they are. */
  replaceAll(sets: readonly RecordSet[], except: ReadonlySet<string>): void {
    for (const set of sets) if (!except.has(set.name)) this.put(set);
    const listed = new Set(sets);
    for (const set of this.all()) if (!listed.has(set) && !except.has(set.name)) this.delete(set);
  }

  private claimsIn({ type, unmodelled, values }: RecordSet, isWanted: (claim: Claim) => boolean): readonly Claim[] {
    if (type !== 'TXT' || unmodelled) return NONE;
    let claims: Claim[] | undefined;
    for (const value of values) {
      const claim = this.owner.read(value);
      if (claim?.service && isWanted(claim)) claims = claims?.concat(claim) ?? [claim];
    }
    return claims ?? NONE;
  }

  private ownedSetIn(marker: RecordSet): OwnedSet | undefined {
    const { owner } = this;
    const claims = this.claimsIn(marker, (claim) => owner.controls(claim));
    const [claim] = claims;
    const marked = claim && owner.markerNames.markedBy(marker.name);
    if (!claim?.service || !marked) return undefined;
    const key = { name: marked.name, type: marked.type, setIdentifier: marker.setIdentifier };
    return { key, marker, claim, claims, service: claim.service, isInherited: !owner.holds(claim) };
  }

  /** A marker at `a-web` may be the typed one of `web` or the legacy one of `a-web`, so it counts for both. */
  private migratingIn(marker: RecordSet): readonly Migrating[] {
    const { markerNames } = this.owner;
    const service = this.claimsIn(marker, (claim) => this.owner.succeeds(claim))[0]?.service;
    if (!service) return NONE;
    const names = [markerNames.markedBy(marker.name)?.name, markerNames.legacyMarkedBy(marker.name)];
    return names.flatMap((name) => (name ? { name, marker, service } : []));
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
