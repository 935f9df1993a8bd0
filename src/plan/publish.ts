import { quoted } from '../base/wording.ts';
import type { WantedSet } from '../desired/merge.ts';
import { namespaceOf, type ServiceKey } from '../desired/objects.ts';
import { recordSet, sameContent, sameValues, sortedValues, type RecordSet } from '../dns/record-set.ts';
import type { Claim } from '../ownership/marker.ts';
import { claimsOf, describeNamesake, describeRival, ownershipOf, type Ownership } from '../ownership/ownership.ts';
import type { OwnedSet } from '../ownership/zone-contents.ts';
import type { Draft } from './draft.ts';
import { bareKey } from './edits.ts';
import { asOursIfOpen, makeWayFor } from './make-way.ts';
import { remove } from './retire.ts';
import { agreedTtl, divide, isLive, shareOf } from './sharing.ts';

interface Outcome {
  readonly data: RecordSet;
  readonly share: Claim['share'];
}

/** Plans one wanted set. Returns whether it will be ours. */
export function publish(draft: Draft, wanted: WantedSet): boolean {
  const { contents, sharedSets } = draft.context;
  const service = wanted.services[0];
  const found = ownershipOf(wanted, wanted.services, draft.context);
  const ownership =
    found.current && found.rivals.length > 0 ? asOursIfOpen(draft, found.current, found, wanted) : found;
  const { current, ours } = ownership;
  const shares = wanted.shared && sharedSets;
  if (wanted.shared && !shares) {
    const text =
      'this provider cannot share a name between clusters safely, so the name has one owner; remove poddns/shared, or use another provider.';
    draft.notices.push({ service, kind: 'skipped', text, isAdvice: true });
  }
  if (!mayClaim(draft, wanted, ownership, shares) || !mayTakeFromNeighbour(draft, wanted)) return false;
  if (!current && isBesideHeldSet(draft, wanted)) return false;

  const isOurs = current !== undefined && ours.length > 0 && !contents.ownedSetOf(wanted)?.isInherited;
  const outcome = outcomeOf(draft, wanted, ownership, shares);
  if (!outcome) return isOurs;
  const changesExisting = current && !(isOurs && sameContent(current, outcome.data));
  if (changesExisting && draft.isForbidden('update', service, wanted)) return isOurs;
  if (!current && contents.at(wanted.name).length > 0 && !makeWayFor(draft, wanted)) return false;
  write(draft, wanted, ownership, outcome);
  return true;
}

/** Whether other owners leave the set to us. */
function mayClaim(draft: Draft, wanted: WantedSet, ownership: Ownership, shares: boolean): boolean {
  const { owner, adoptsUnowned } = draft.context;
  const { current, markerKey, ours, adoptable, rivals } = ownership;
  const service = wanted.services[0];
  const conflict = (reason: string): false => (draft.skip('conflict', service, wanted, reason), false);

  const opponents = claimsOf(rivals).filter(({ share }) => !shares || !share);
  const opponent = opponents[0];
  if (opponent) {
    conflict(describeRival(opponent, owner, shares));
    if (ours.length === 0) return false;
    const leftSharing = !shares && ours.some(({ claim }) => claim.share);
    // Both claimed it at once. The winner goes on when the loser has withdrawn.
    if (leftSharing || opponents.some((rival) => owner.yieldsTo(rival))) {
      const reason = 'left to its other owner';
      remove(draft, { key: bareKey(wanted), service }, { ...ownership, adoptable: [] }, { reason });
      return false;
    }
    if (shares || opponent.share) return false;
  }
  if (!markerKey) return conflict('there is no free name for its ownership marker; shorten the name');
  if (current?.unmodelled && !(current.unmodelled === 'alias' && adoptable.length > 0))
    return conflict(
      'it exists in a form that poddns does not manage, such as an alias, a routing policy or an included file; delete it, or choose another name',
    );
  if (current && ours.length + adoptable.length + rivals.length === 0 && !adoptsUnowned)
    return conflict('it exists with no owner; choose another name, or take it over with poddns adopt');
  return true;
}

/** For a set of ours whose marker names a Service that no longer wants it. */
function mayTakeFromNeighbour(draft: Draft, wanted: WantedSet): boolean {
  const { contents } = draft.context;
  const owned = contents.ownedSetOf(wanted);
  if (!owned || wanted.services.includes(owned.service) || !contents.get(wanted)) return true;
  const service = wanted.services[0];
  const { kind } = draft.decisionOn(owned);
  // A held Service may have true values in the set, which only its inputs can show.
  const isUnread = kind === 'stay' || kind === 'hold';
  draft.isUndecided ||= isUnread || kind === 'confirm';
  if (namespaceOf(owned.service) === namespaceOf(service) || (wanted.shared && owned.claim.share)) return !isUnread;
  if (kind === 'confirm' || kind === 'delete') return kind === 'delete';
  // The other namespace's set must still be parked, or reported as held.
  draft.yielded.push(owned);
  draft.skip('conflict', service, wanted, describeNeighbour(owned.service));
  return false;
}

/** Until a held Service of another namespace has been read, any set of its at the name may keep the whole name. */
function isBesideHeldSet(draft: Draft, wanted: WantedSet): boolean {
  const { contents } = draft.context;
  const service = wanted.services[0];
  const isOthers = (owned: OwnedSet): boolean =>
    namespaceOf(owned.service) !== namespaceOf(service) && !(wanted.shared && owned.claim.share);
  const held = contents
    .ownedAt(wanted.name)
    .find((owned) => isOthers(owned) && contents.get(owned.key) && draft.decisionOn(owned).kind === 'hold');
  if (!held) return false;
  draft.isUndecided = true;
  draft.skip('conflict', service, wanted, describeNeighbour(held.service));
  return true;
}

function describeNeighbour(holder: ServiceKey): string {
  return `it belongs to ${holder} in another namespace; choose another name`;
}

/** The set as it should be stored, or undefined if it cannot be. */
function outcomeOf(draft: Draft, wanted: WantedSet, ownership: Ownership, shares: boolean): Outcome | undefined {
  const { noGrowth, owner } = draft.context;
  const { current } = ownership;
  const service = wanted.services[0];
  const notice = (kind: 'skipped' | 'conflict', text: string): number =>
    draft.notices.push({ service, kind, text: `${wanted.name} ${wanted.type} ${text}.`, isAdvice: kind === 'skipped' });
  if (wanted.values.length === 0) return { data: recordSet(wanted, wanted.ttl, []), share: undefined };
  let limit = wanted.type === 'CNAME' ? 1 : wanted.maxValues;
  let preferred = wanted.values;
  if (noGrowth) {
    if (!current) return undefined;
    const present = new Set(current.values);
    limit = Math.min(limit, present.size);
    preferred = preferred.toSorted((a, b) => Number(present.has(b)) - Number(present.has(a)));
  }

  const rivals = shares ? claimsOf(ownership.rivals) : [];
  const own = shares ? claimsOf([...ownership.ours, ...ownership.adoptable]) : [];
  for (const claim of rivals)
    if (claim.owner === owner.name) notice('conflict', `also holds values of our owner id ${describeNamesake(claim)}`);
  const { theirs, fitting } = divide(
    own.length + rivals.length > 0 ? current : undefined,
    preferred,
    limit,
    own,
    rivals,
  );
  const offered = theirs.length > 0 ? [...new Set([...theirs, ...fitting])] : fitting;
  const stored = draft.stored(wanted, offered, service);
  if (!stored) return undefined;
  const storedValues = sameValues(stored.values, offered) ? undefined : new Set(stored.values);
  const mine = storedValues ? fitting.filter((value) => storedValues.has(value)) : fitting;
  if (mine.length < wanted.values.length && !noGrowth) {
    const cause =
      fitting.length < wanted.values.length ? 'max-values allows beside the other owners' : 'the provider allows';
    notice('skipped', `has more values than ${cause}, so it holds a stable subset`);
  }
  const joins = current && rivals.some(isLive);
  const data = recordSet(
    stored,
    shares ? agreedTtl(rivals, stored.ttl) : stored.ttl,
    sortedValues(theirs.length > 0 ? [...theirs, ...mine] : mine),
    // Owners that disagreed about these would undo each other for ever.
    joins ? current.properties : stored.properties,
  );
  if (data.values.length === 0) return undefined;
  if (mine.length > 0) return { data, share: shares ? shareOf(stored.ttl, mine) : undefined };
  if (ownership.ours.length > 0)
    remove(draft, { key: bareKey(wanted), service }, ownership, { reason: 'no room in the shared set' });
  return undefined;
}

function write(draft: Draft, wanted: WantedSet, ownership: Ownership, { data, share }: Outcome): void {
  const { owner, contents } = draft.context;
  const { current, markerKey, ours, adoptable, rivals } = ownership;
  const owned = contents.ownedSetOf(wanted);
  const service = owned && wanted.services.includes(owned.service) ? owned.service : wanted.services[0];
  const { predicted, ephemeral, addressSource } = wanted;
  const add = owner.write(service, owned?.claim, { addressSource, ephemeral, share });

  const key = bareKey(wanted);
  const edits = draft.editsFor(key);
  const changedData = edits.setData(key, data);
  edits.dropMarkerValues(key, adoptable);
  const changedMarker =
    markerKey && edits.editMarker(markerKey, key, { drop: ours.map(({ value }) => value), add, data });

  const from = owned?.isInherited ? owned.claim.owner : adoptable[0]?.claim.owner;
  const adopts = current && (from !== undefined || ours.length + rivals.length === 0);
  if (adopts) {
    const reason = from === undefined ? 'from nobody' : `from ${quoted(from)}`;
    edits.actions.push({ kind: 'adopt', service, key, before: current, reason });
  }
  if (changedData) {
    edits.actions.push({ kind: current ? 'update' : 'create', service, key, before: current, after: data, predicted });
  } else if (!adopts && (changedMarker || adoptable.length > 0)) {
    const reason = owned?.claim.parkedUntil ? 'no longer parked' : 'its marker is brought up to date';
    edits.actions.push({ kind: 'marker', service, key, reason, predicted });
  }
}
