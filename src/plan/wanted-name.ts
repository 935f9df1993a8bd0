import { LIMITS } from '../desired/settings.ts';
import type { WantedSet } from '../desired/merge.ts';
import type { Notice } from '../desired/notice.ts';
import type { ServiceKey } from '../desired/objects.ts';
import { isParkingCname } from '../dns/parked-name.ts';
import { answersWithAddresses, keyOf, srvTargetOf, type RecordSet, type RecordType } from '../dns/record-set.ts';
import type { OwnedSet, ZoneContents } from '../ownership/zone-contents.ts';
import type { DeletionDecision } from './deletion.ts';
import type { Skip } from './skip.ts';
import { valuesClaimedBy } from './sharing.ts';

/** What one zone should hold at one name. With the zone's contents, it is all that the differ needs. */
export interface WantedName {
  readonly name: string;
  readonly sets: readonly WantedSet[];
  /** By `keyOf`, what becomes of each set of ours that its Service does not want. A set with no entry stays. */
  readonly decisions: ReadonlyMap<string, DeletionDecision>;
  /** Published Services for which external-dns still has a marker here. */
  readonly migrating: readonly ServiceKey[];
  /** The SRV targets that are pod names of ours, each with the namespace whose addresses it must hold. */
  readonly srvTargets: ReadonlyMap<string, string>;
  /** Something that it depends on has not been read, so its addresses and SRV values stay as they are. */
  readonly isWaiting: boolean;
  readonly skips: readonly Skip[];
  readonly notices: readonly Notice[];
  /** Services and names, a change to which can change it even though its own candidates do not. */
  readonly dependsOn: readonly string[];
}

export function nothingWantedAt(name: string): WantedName {
  return {
    name,
    sets: NONE,
    decisions: EMPTY,
    migrating: NONE,
    srvTargets: EMPTY,
    isWaiting: false,
    skips: NONE,
    notices: NONE,
    dependsOn: NONE,
  };
}

const NONE: readonly never[] = [];
export const EMPTY: ReadonlyMap<never, never> = new Map<never, never>();

/** A stored set of ours, as wanted with those of its values that pass `keeps`. Undefined if none does. */
export function keptSet(
  { claim, claims, service }: OwnedSet,
  current: RecordSet,
  keeps: (value: string) => boolean,
): WantedSet | undefined {
  const values = claim.parkedUntil === undefined ? valuesClaimedBy(current, claims).filter(keeps) : [];
  if (values.length === 0 || current.unmodelled) return undefined;
  const { name, type, setIdentifier, properties } = current;
  return {
    name,
    type: type as RecordType,
    setIdentifier,
    ttl: claim.share?.ttl ?? current.ttl,
    values,
    properties,
    services: [service],
    maxValues: LIMITS.maxValues,
    addressSource: claim.addressSource,
    ephemeral: claim.ephemeral ?? false,
    shared: claim.share !== undefined,
    predicted: false,
  };
}

/**
 * For when the provider will not take the wanted sets of some types: nothing is added, but values that are not wanted
 * still go. `decide` says what becomes of a set that is left with none.
 */
export function withOnlyRemovals(
  wanted: WantedName,
  contents: ZoneContents,
  isRefused: (type: string) => boolean,
  decide: (owned: OwnedSet) => DeletionDecision,
): WantedName {
  const values = new Set(wanted.sets.flatMap((set) => set.values));
  const sets = wanted.sets.filter(({ type }) => !isRefused(type));
  const decisions = new Map(wanted.decisions);
  for (const owned of contents.ownedAt(wanted.name).filter(({ key }) => isRefused(key.type))) {
    const key = keyOf(owned.key);
    const current = contents.get(owned.key);
    const kept = current && keptSet(owned, current, (value) => values.has(value));
    const kind = decisions.get(key)?.kind ?? (wanted.isWaiting ? 'stay' : 'delete');
    if (kept) sets.push(kept);
    // A name that is parked at its balancer's address still gives that address.
    const givesAddress = current && answersWithAddresses(current.type) && !isParkingCname(current);
    if (kept || (owned.claim.parkedUntil !== undefined && !givesAddress)) decisions.delete(key);
    else if (kind === 'park' || kind === 'delete') decisions.set(key, decide(owned));
  }
  return { ...wanted, sets, decisions };
}

/** For when some SRV targets cannot be written yet. A set that would be left empty stays as it is. */
export function withoutSrvTargets(wanted: WantedName, targets: ReadonlySet<string>): WantedName {
  const sets = wanted.sets.map((set) => ({ ...set, values: set.values.filter((it) => !targets.has(srvTargetOf(it))) }));
  return { ...wanted, sets: sets.filter(({ values }) => values.length > 0) };
}
