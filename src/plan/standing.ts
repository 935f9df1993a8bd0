import type { RecordSet, SetKey } from '../dns/record-set.ts';
import { OWNER_PREFIX, type Claim } from '../ownership/marker.ts';
import type { Owner } from '../ownership/owner.ts';
import type { ServiceKey } from '../records/objects.ts';
import { quoted } from '../util/wording.ts';
import type { ZoneContents } from './zone-contents.ts';

export interface MarkerValue {
  readonly marker: RecordSet;
  readonly value: string;
  readonly claim: Claim;
}

/** Who has a claim on one record set. */
export interface Standing {
  readonly current: RecordSet | undefined;
  /** Where our marker is, or would go. Undefined if the name leaves no room for one. */
  readonly markerKey: SetKey | undefined;
  readonly ours: readonly MarkerValue[];
  /** Claims of an owner that hands this set over to us. */
  readonly adoptable: readonly MarkerValue[];
  readonly rivals: readonly Claim[];
  /** Something that is no marker sits where ours would go. */
  readonly isPlaceTaken: boolean;
}

export interface Lookup {
  readonly owner: Owner;
  readonly contents: ZoneContents;
  readonly mayWriteAt: (place: string) => boolean;
}

const NONE: readonly never[] = [];

export function standingOf(
  key: SetKey,
  askers: readonly ServiceKey[],
  { owner, contents, mayWriteAt }: Lookup,
): Standing {
  const { name, type, setIdentifier } = key;
  const { places } = owner;
  const current = contents.get(key);
  const place = contents.markOf(key)?.marker.name ?? places.placeOf(name, type, mayWriteAt);
  const markerKey = place === undefined ? undefined : { name: place, type: 'TXT', setIdentifier };
  const usualPlace = places.externalDnsPlaceOf(name, type);
  const legacyPlace = places.legacyPlaceOf(name);
  const isEmpty = (at: string | undefined): boolean => at === undefined || contents.at(at).length === 0;
  // A new pod's name, where nobody can have a claim.
  if (!current && usualPlace === place && isEmpty(place) && isEmpty(legacyPlace))
    return { current, markerKey, ours: NONE, adoptable: NONE, rivals: NONE, isPlaceTaken: false };

  const valuesAt = (at: string | undefined): MarkerValue[] => {
    const marker = at === undefined ? undefined : contents.get({ name: at, type: 'TXT', setIdentifier });
    if (!marker) return [];
    return marker.values.flatMap((value) => {
      const claim = owner.read(value);
      return claim ? [{ marker, value, claim }] : [];
    });
  };
  const atPlace = valuesAt(place);
  // external-dns may have marked it where we do not write, and its older releases mark an alias as a CNAME.
  const isOursAlone = atPlace.length > 0 && atPlace.every(({ claim }) => owner.holds(claim));
  const elsewhere = [
    ...(usualPlace === place || isOursAlone || places.markedBy(usualPlace ?? '')?.name !== name
      ? []
      : valuesAt(usualPlace)),
    ...(current?.unmodelled === 'alias' ? valuesAt(places.externalDnsPlaceOf(name, 'CNAME')) : []),
  ];
  const typed = [...atPlace, ...elsewhere];
  const legacy =
    type === 'AAAA' || type === 'TXT' || isTypedMarkerPlace(legacyPlace, owner, contents) ? [] : valuesAt(legacyPlace);

  const ours = atPlace.filter(({ claim }) => owner.holds(claim));
  const isAdoptable = ({ claim }: MarkerValue): boolean => owner.mayAdopt(claim, askers);
  const decisive = typed.length > 0 || !current ? typed : legacy;
  const rivals = decisive.filter((it) => !owner.holds(it.claim) && !isAdoptable(it)).map(({ claim }) => claim);
  const hasStranger = (set: RecordSet): boolean =>
    set.type === 'CNAME' || set.type === 'NS' || (set.type === 'TXT' && set.values.some((value) => !owner.read(value)));
  return {
    current,
    markerKey,
    ours,
    adoptable: [...typed, ...legacy].filter(isAdoptable),
    rivals,
    isPlaceTaken: place !== undefined && atPlace.length === 0 && contents.at(place).some(hasStranger),
  };
}

/** The legacy marker of `a-web` and the marker of `web` have one place. It is the latter's if `web` exists. */
function isTypedMarkerPlace(place: string, owner: Owner, contents: ZoneContents): boolean {
  const marked = contents.at(place).length > 0 && owner.places.markedBy(place);
  return Boolean(marked && contents.at(marked.name).some(({ type }) => type === marked.type));
}

/** Why a rival's set is left alone, and what would change that. */
export function describeRival(claim: Claim, owner: Owner, wantsToShare: boolean): string {
  const holder = `it is owned by ${quoted(claim.owner)} for ${quoted(claim.resource)}`;
  if (wantsToShare && !claim.share && claim.owner.startsWith(OWNER_PREFIX)) {
    return `${holder}, which has not opted in to sharing; set poddns/shared there too`;
  }
  if (claim.share) return `${holder} and shared; set poddns/shared to join it`;
  if (owner.succeeds(claim)) return `${holder}, which does not ask poddns for this name; choose another name`;
  if (claim.owner === owner.name) {
    return `${holder} in another cluster (${quoted(claim.cluster ?? '')}); give each cluster its own --txt-owner-id or, if this cluster replaces that one, pass --migrate-from-txt-owner=${owner.name}`;
  }
  return `${holder}; choose another name, or take it over with --migrate-from-txt-owner`;
}
