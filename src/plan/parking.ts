import { timeOf } from '../base/wording.ts';
import { isLegalName } from '../dns/names.ts';
import { parkedTargetOf } from '../dns/parked-name.ts';
import { answersWithAddresses, recordSet, type RecordSet, type SetKey } from '../dns/record-set.ts';
import type { Claim } from '../ownership/marker.ts';
import { claimsOf, ownershipOf, type MarkerValue, type Ownership } from '../ownership/ownership.ts';
import type { OwnedSet } from '../ownership/zone-contents.ts';
import type { DeletionDecision } from './deletion.ts';
import type { Draft } from './draft.ts';
import { isLive, shareOf } from './sharing.ts';

// While a pod is away its name must give no address, and resolvers must not cache that for the zone's negative TTL.
// A short-lived CNAME to a name that does not exist does both, because the absence is cached against the target.

const PARKED_TTL = 5;

type Park = Extract<DeletionDecision, { kind: 'park' }>;

/** A set of ours whose values all go. */
export interface Leaving {
  readonly owned: OwnedSet;
  readonly ownership: Ownership;
  readonly decision: DeletionDecision;
}

/**
 * Parks a set that needs no CNAME: SRV, which holds only names, or addresses that outlive the pod. Returns whether it
 * did. Beside another owner's values or routing set, ours would draw their traffic, so there it does not.
 */
export function parkInPlace(draft: Draft, owned: OwnedSet, ownership: Ownership, decision: Park): boolean {
  const { contents } = draft.context;
  const { key, claim, marker } = owned;
  const { current, ours, rivals } = ownership;
  const isAlone =
    !claimsOf(rivals).some(isLive) &&
    contents.at(key.name).every((it) => it.type !== key.type || contents.ownedSetOf(it));
  const lasts = (value: string): boolean =>
    key.type === 'SRV' || decision.lastingValues.includes(value.replace(/\.$/, ''));
  const values = isAlone ? (current?.values.filter(lasts) ?? []) : [];
  if (!current || values.length === 0) return false;
  const after =
    values.length === current.values.length ? current : recordSet(current, current.ttl, values, current.properties);
  const share = claim.share && shareOf(claim.share.ttl, values);
  if (writeParked(draft, after, marker, ours, share, decision))
    draft.editsFor(key).actions.push({
      kind: 'park',
      service: decision.service,
      key,
      before: current,
      after,
      reason: describe(decision),
    });
  return true;
}

/** Replaces all of a name's addresses with the parking CNAME, if one of them is to be parked and it can stand there. */
export function parkAsCname(draft: Draft, leaving: readonly Leaving[]): boolean {
  const { name, context } = draft;
  const parks = leaving.flatMap(({ owned, decision }) =>
    decision.kind === 'park' && answersWithAddresses(owned.key.type) ? decision : [],
  );
  const decision = parks.sort((left, right) => left.until - right.until)[0];
  if (!decision || !canStand(draft, leaving)) return false;
  const key = { name, type: 'CNAME' };
  const { markerKey, ours, rivals } = ownershipOf(key, [], context);
  const cname = context.storedForm(recordSet(key, PARKED_TTL, [`${parkedTargetOf(name)}.`]));
  if (!markerKey || rivals.length > 0 || typeof cname === 'string') return false;

  const edits = draft.editsFor(key);
  for (const { owned, ownership } of leaving) {
    edits.needsFreshRead ||= !ownership.current;
    if (owned.key.type === 'CNAME' && !owned.key.setIdentifier) continue;
    edits.setData(owned.key, undefined);
    edits.dropMarkerValues(owned.key, ownership.ours);
  }
  // Other owners may have added to these sets, so they may replace the CNAME when they have a pod.
  const isOpen = leaving.some(({ owned }) => owned.claim.share ?? owned.key.setIdentifier);
  const hasChanged = writeParked(
    draft,
    cname,
    markerKey,
    ours,
    isOpen ? shareOf(cname.ttl, cname.values) : undefined,
    decision,
  );
  for (const { owned, ownership } of hasChanged || leaving.length > 1 ? leaving : []) {
    const { service } = decision;
    edits.actions.push({
      kind: 'park',
      service,
      key: owned.key,
      before: ownership.current,
      after: cname,
      reason: describe(decision),
    });
  }
  return true;
}

function canStand(draft: Draft, leaving: readonly Leaving[]): boolean {
  const { name, context } = draft;
  const target = parkedTargetOf(name);
  const wouldAnswer = context.contents.at(target).length + context.contents.at(`*.${name}`).length > 0;
  const keepsOthersValues = leaving.some(({ ownership }) => ownership.current && ownership.rivals.length > 0);
  return (
    context.mayWriteCname &&
    name !== context.zoneName &&
    isLegalName(target) &&
    !wouldAnswer &&
    !keepsOthersValues &&
    !draft.hasOtherData(leaving.map(({ owned }) => owned.key))
  );
}

/** Returns whether that changes the set or its marker. */
function writeParked(
  draft: Draft,
  set: RecordSet,
  markerKey: SetKey,
  ours: readonly MarkerValue[],
  share: Claim['share'],
  { service, until }: Park,
): boolean {
  const { owner } = draft.context;
  draft.wakeAt = Math.min(draft.wakeAt ?? Infinity, until * 1000);
  const add = owner.write(service, ours[0]?.claim, { parkedUntil: until, share });
  const edits = draft.editsFor(set);
  const changedData = edits.setData(set, set);
  return edits.editMarker(markerKey, set, { drop: ours.map(({ value }) => value), add }) || changedData;
}

function describe({ until }: Park): string {
  return `parked until ${timeOf(until)}`;
}
