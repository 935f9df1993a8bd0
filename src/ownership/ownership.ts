import { quoted } from '../base/wording.ts';
import type { ServiceKey } from '../desired/objects.ts';
import type { RecordSet, SetKey } from '../dns/record-set.ts';
import { OWNER_PREFIX, type Claim } from './marker.ts';
import type { Owner } from './owner.ts';
import type { ZoneContents } from './zone-contents.ts';

/** One claim, and where it is stored. */
export interface MarkerValue {
  readonly marker: RecordSet;
  readonly value: string;
  readonly claim: Claim;
}

/** Who has a claim on one record set. */
export interface Ownership {
  readonly current: RecordSet | undefined;
  /** Where our marker is, or would go. Undefined if there is no room for one. */
  readonly markerKey: SetKey | undefined;
  /** Our claims, and those of a poddns that we replace. */
  readonly ours: readonly MarkerValue[];
  /** Claims of an external-dns that hands this set over to us. */
  readonly adoptable: readonly MarkerValue[];
  readonly rivals: readonly MarkerValue[];
}

export interface Lookup {
  readonly owner: Owner;
  readonly contents: ZoneContents;
  readonly mayWriteAt: (markerName: string) => boolean;
}

const NONE: readonly never[] = [];

/** `askers` are the Services that want the set. */
export function ownershipOf(key: SetKey, askers: readonly ServiceKey[], lookup: Lookup): Ownership {
  const { owner, contents } = lookup;
  const { name, type, setIdentifier } = key;
  const { markerNames } = owner;
  const valuesAt = (at: string | undefined): readonly MarkerValue[] => {
    const marker = at === undefined ? undefined : contents.get({ name: at, type: 'TXT', setIdentifier });
    if (!marker) return NONE;
    const values: MarkerValue[] = [];
    for (const value of marker.values) {
      const claim = owner.read(value);
      if (claim) values.push({ marker, value, claim });
    }
    return values;
  };
  const current = contents.get(key);
  const markerName = contents.ownedSetOf(key)?.marker.name ?? chooseMarkerName(key, lookup, valuesAt);
  const markerKey = markerName === undefined ? undefined : { name: markerName, type: 'TXT', setIdentifier };
  const atMarkerName = valuesAt(markerName);
  const ours = atMarkerName.filter(({ claim }) => owner.controls(claim));

  let typed = atMarkerName;
  if (ours.length === 0 || ours.length < atMarkerName.length) {
    // external-dns may have marked it where we do not write.
    const usualName = markerNames.externalDnsNameOf(name, type);
    if (usualName !== markerName && markerNames.markedBy(usualName ?? '')?.name === name)
      typed = typed.concat(valuesAt(usualName));
  }
  // Its older releases mark an alias as a CNAME.
  if (current?.unmodelled === 'alias') typed = typed.concat(valuesAt(markerNames.externalDnsNameOf(name, 'CNAME')));
  const legacyName = markerNames.legacyNameOf(name);
  const atLegacyName = type === 'AAAA' || type === 'TXT' ? NONE : valuesAt(legacyName);
  const legacy = atLegacyName.length === 0 || isTypedMarkerName(legacyName, owner, contents) ? NONE : atLegacyName;
  if (typed.length + legacy.length === ours.length) return { current, markerKey, ours, adoptable: NONE, rivals: NONE };

  const isAdoptable = ({ claim }: MarkerValue): boolean => owner.mayAdopt(claim, askers);
  const decisive = typed.length > 0 || !current ? typed : legacy;
  const rivals = decisive.filter((it) => !owner.controls(it.claim) && !isAdoptable(it));
  return { current, markerKey, ours, adoptable: [...typed, ...legacy].filter(isAdoptable), rivals };
}

/**
 * The name that already has a marker for the set, or else the first that is free. A record at the usual name, such
 * as a CNAME at `cname-kafka`, only moves the marker to the reserved name, where no Service can publish.
 */
function chooseMarkerName(
  { name, type, setIdentifier }: SetKey,
  { owner, contents, mayWriteAt }: Lookup,
  valuesAt: (at: string) => readonly MarkerValue[],
): string | undefined {
  // Markers with and without a set identifier cannot share a name. One that marks a set goes when that set does.
  const isOtherKindOfOrphan = (marker: RecordSet): boolean => {
    const marked = { name, type, setIdentifier: marker.setIdentifier };
    return !marker.setIdentifier !== !setIdentifier && !contents.get(marked) && !contents.ownedSetOf(marked);
  };
  const isInTheWay = (set: RecordSet): boolean =>
    set.type === 'TXT'
      ? set.values.some((value) => !owner.read(value)) || isOtherKindOfOrphan(set)
      : set.type === 'CNAME' || set.type === 'NS';
  const choices = owner.markerNames.choicesFor(name, type, mayWriteAt);
  return choices.find((it) => valuesAt(it).length > 0) ?? choices.find((it) => !contents.at(it).some(isInTheWay));
}

/** The legacy marker of `a-web` and the marker of `web` have one name. It is the latter's if `web` exists. */
function isTypedMarkerName(markerName: string, owner: Owner, contents: ZoneContents): boolean {
  const marked = owner.markerNames.markedBy(markerName);
  return Boolean(marked && contents.at(marked.name).some(({ type }) => type === marked.type));
}

/** Whether a TXT set holds anybody's ownership marker. */
export function isMarker({ type, values }: RecordSet, owner: Owner): boolean {
  return type === 'TXT' && values.some((value) => owner.read(value));
}

export function claimsOf(values: readonly MarkerValue[]): Claim[] {
  return values.map(({ claim }) => claim);
}

/** Why a rival's set is left alone, and what would change that. */
export function describeRival(claim: Claim, owner: Owner, wantsToShare: boolean): string {
  const holder = `it is owned by ${quoted(claim.owner)} for ${quoted(claim.resource)}`;
  if (wantsToShare && !claim.share && claim.owner.startsWith(OWNER_PREFIX)) {
    return `${holder}, which has not opted in to sharing; set poddns/shared there too`;
  }
  if (claim.share) return `${holder} and shared; set poddns/shared to join it`;
  if (owner.succeeds(claim)) return `${holder}, which does not ask poddns for this name; choose another name`;
  if (claim.owner === owner.name) return `${holder} ${describeNamesake(claim)}`;
  return `${holder}; choose another name, or take it over with --migrate-from-txt-owner`;
}

/** For a claim that has our owner id, but another cluster. */
export function describeNamesake({ owner, cluster = '' }: Claim): string {
  return `in another cluster (${quoted(cluster)}); give each cluster its own --txt-owner-id or, if this cluster replaces that one, pass --migrate-from-txt-owner=${owner}`;
}
