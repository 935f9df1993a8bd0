import { quoted } from '../base/wording.ts';
import type { WantedSet } from '../desired/merge.ts';
import { namespaceOf } from '../desired/objects.ts';
import type { RecordSet } from '../dns/record-set.ts';
import { describeRival, isMarker, ownershipOf, type Ownership } from '../ownership/ownership.ts';
import { BESIDE_CNAME, type Draft } from './draft.ts';
import { bareKey } from './edits.ts';
import { isParkingCname } from '../dns/parked-name.ts';
import { remove } from './retire.ts';

/**
 * A CNAME excludes other types, and a plain set excludes those with an identifier. Removes what stands in the way of
 * a new set, if all of it may go. Returns whether the way is clear.
 */
export function makeWayFor(draft: Draft, wanted: WantedSet): boolean {
  const { contents } = draft.context;
  const service = wanted.services[0];
  const ownershipFor = (set: RecordSet): Ownership => ownershipOf(set, wanted.services, draft.context);
  const excludes = ({ type, setIdentifier }: RecordSet): boolean =>
    type === wanted.type
      ? !setIdentifier !== !wanted.setIdentifier
      : (type === 'CNAME' || wanted.type === 'CNAME') && !BESIDE_CNAME.includes(type);
  // external-dns keeps under one identifier the multivalue answers that we split by address.
  const isUnsplit = (set: RecordSet): boolean =>
    set.type === wanted.type &&
    wanted.setIdentifier === `${set.setIdentifier}-${wanted.values[0]}` &&
    ownershipFor(set).adoptable.length > 0;
  const found = contents
    .at(wanted.name)
    .filter((set) => (excludes(set) || isUnsplit(set)) && !draft.replaced.includes(set))
    .map((set) => ({ set, ownership: asOursIfOpen(draft, set, ownershipFor(set), wanted) }));
  // A legacy marker sits at the name itself, and goes with the set that it marks.
  const leaving = found.flatMap(({ ownership }) => ownership.adoptable);
  const obstacles = found.filter(
    ({ set }) => !set.values.every((value) => leaving.some((it) => it.marker === set && it.value === value)),
  );
  if (!obstacles.every(({ set, ownership }) => mayRemove(draft, set, ownership, wanted))) return false;
  const isUnparking = found.every(({ set }) => isParkingCname(set));
  if (found.length > 0 && draft.isForbidden(isUnparking ? 'update' : 'removal', service, wanted)) return false;

  for (const { set, ownership } of obstacles) {
    draft.replaced.push(set);
    const key = bareKey(set);
    const from = ownership.adoptable[0]?.claim.owner;
    if (from !== undefined)
      draft.editsFor(set).actions.push({ kind: 'adopt', service, key, before: set, reason: `from ${quoted(from)}` });
    const reason = isUnparking ? 'no longer parked' : `replaced by ${wanted.type}`;
    remove(draft, { key, service }, ownership, { reason, predicted: wanted.predicted });
  }
  return true;
}

/** A name that was parked from a shared or routing set is open to every owner that could have joined that set. */
export function asOursIfOpen(draft: Draft, set: RecordSet, ownership: Ownership, wanted: WantedSet): Ownership {
  const { ours, rivals } = ownership;
  const mayJoin = (wanted.shared && draft.context.sharedSets) || wanted.setIdentifier !== undefined;
  const isOpen = isParkingCname(set) && rivals.every(({ claim }) => claim.share && claim.parkedUntil !== undefined);
  return mayJoin && isOpen ? { ...ownership, ours: [...ours, ...rivals], rivals: [] } : ownership;
}

/** Says why not, unless the answer is only waiting for the cluster. */
function mayRemove(draft: Draft, set: RecordSet, { ours, adoptable, rivals }: Ownership, wanted: WantedSet): boolean {
  const { contents, owner } = draft.context;
  const service = wanted.services[0];
  const owned = set.unmodelled ? undefined : contents.ownedSetOf(set);
  const kind = owned && draft.decisionOn(owned).kind;
  if (kind === 'confirm' || kind === 'stay') {
    draft.isUndecided = true;
    return false;
  }
  const mayGo = owned
    ? kind === 'delete' || (kind === 'park' && namespaceOf(owned.service) === namespaceOf(service))
    : set.unmodelled !== 'other' && (adoptable.length > 0 || (ours.length > 0 && !set.unmodelled));
  if (mayGo && !rivals[0]) return true;
  const unowned = isMarker(set, owner)
    ? "it is another record's ownership marker; choose another name"
    : 'it has no owner; delete it, or choose another name';
  const holder = rivals[0]
    ? describeRival(rivals[0].claim, owner, false)
    : owned
      ? `it belongs to ${owned.service}`
      : unowned;
  draft.skip('conflict', service, wanted, `the ${set.type} record at that name is in the way: ${holder}`);
  return false;
}
