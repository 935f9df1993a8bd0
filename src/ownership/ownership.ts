import type { RecordSet, SetKey } from '../dns/record-set.ts';
import { OWNER_PREFIX, type Claim } from './marker.ts';
import type { Owner } from './owner.ts';
import type { ServiceKey } from '../desired/objects.ts';
import { quoted } from '../base/wording.ts';
import type { ZoneContents } from './zone-contents.ts';

export interface MarkerValue {
  readonly marker: RecordSet;
  readonly value: string;
  readonly claim: Claim;
}

/** Who has a claim on one record set. */
export interface Ownership {
  readonly current: RecordSet | undefined;
  /** Where our marker is, or would go. Undefined if the name leaves no room for one. */
  readonly markerKey: SetKey | undefined;
  readonly ours: readonly MarkerValue[];
  /** Claims of an owner that hands this set over to us. */
  readonly adoptable: readonly MarkerValue[];
  readonly rivals: readonly Claim[];
  /** Something that is no marker sits where ours would go. */
  readonly isMarkerNameTaken: boolean;
}

export interface Lookup {
  readonly owner: Owner;
  readonly contents: ZoneContents;
  readonly mayWriteAt: (markerName: string) => boolean;
}

const NONE: readonly never[] = [];

export function ownershipOf(
  key: SetKey,
  askers: readonly ServiceKey[],
  { owner, contents, mayWriteAt }: Lookup,
): Ownership {
  const { name, type, setIdentifier } = key;
  const { markerNames } = owner;
  const current = contents.get(key);
  const markerName = contents.ownedSetOf(key)?.marker.name ?? markerNames.markerNameOf(name, type, mayWriteAt);
  const markerKey = markerName === undefined ? undefined : { name: markerName, type: 'TXT', setIdentifier };
  const usualName = markerNames.externalDnsNameOf(name, type);
  const legacyName = markerNames.legacyNameOf(name);
  const isEmpty = (at: string | undefined): boolean => at === undefined || contents.at(at).length === 0;
  // A new pod's name, where nobody can have a claim.
  if (!current && usualName === markerName && isEmpty(markerName) && isEmpty(legacyName))
    return { current, markerKey, ours: NONE, adoptable: NONE, rivals: NONE, isMarkerNameTaken: false };

  const valuesAt = (at: string | undefined): MarkerValue[] => {
    const marker = at === undefined ? undefined : contents.get({ name: at, type: 'TXT', setIdentifier });
    if (!marker) return [];
    return marker.values.flatMap((value) => {
      const claim = owner.read(value);
      return claim ? [{ marker, value, claim }] : [];
    });
  };
  const atMarkerName = valuesAt(markerName);
  // external-dns may have marked it where we do not write, and its older releases mark an alias as a CNAME.
  const isOursAlone = atMarkerName.length > 0 && atMarkerName.every(({ claim }) => owner.holds(claim));
  const elsewhere = [
    ...(usualName === markerName || isOursAlone || markerNames.markedBy(usualName ?? '')?.name !== name
      ? []
      : valuesAt(usualName)),
    ...(current?.unmodelled === 'alias' ? valuesAt(markerNames.externalDnsNameOf(name, 'CNAME')) : []),
  ];
  const typed = [...atMarkerName, ...elsewhere];
  const legacy =
    type === 'AAAA' || type === 'TXT' || isTypedMarkerName(legacyName, owner, contents) ? [] : valuesAt(legacyName);

  const ours = atMarkerName.filter(({ claim }) => owner.holds(claim));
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
    isMarkerNameTaken:
      markerName !== undefined && atMarkerName.length === 0 && contents.at(markerName).some(hasStranger),
  };
}

/** The legacy marker of `a-web` and the marker of `web` have one place. It is the latter's if `web` exists. */
function isTypedMarkerName(markerName: string, owner: Owner, contents: ZoneContents): boolean {
  const marked = contents.at(markerName).length > 0 && owner.markerNames.markedBy(markerName);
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
