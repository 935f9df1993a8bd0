import { recordSet, sameContent, sameValues, sortedValues, type RecordSet } from '../dns/record-set.ts';
import type { Claim } from '../ownership/marker.ts';
import type { WantedSet } from '../desired/merge.ts';
import { PREDICTED_ADDRESS, namespaceOf } from '../desired/objects.ts';
import { quoted } from '../base/wording.ts';
import type { Draft, PlanContext } from './draft.ts';
import { bareKey } from './edits.ts';
import { remove } from './retire.ts';
import { agreedTtl, isLive, shareOf, valuesOfOthers, valuesThatFit } from './sharing.ts';
import { describeRival, ownershipOf, type Ownership } from '../ownership/ownership.ts';

/** Types that DNSSEC adds beside a CNAME. */
const BESIDE_CNAME = ['RRSIG', 'NSEC', 'NSEC3'];

interface Outcome {
  readonly data: RecordSet;
  readonly share: Claim['share'];
}

/** Plans one wanted set. Sets of ours that it replaces are added to `replaced`. Returns whether it will be ours. */
export function publish(draft: Draft, wanted: WantedSet, replaced: RecordSet[]): boolean {
  if (isInPlace(wanted, draft.context)) return true;
  const ownership = ownershipOf(wanted, wanted.services, draft.context);
  const shares = wanted.shared && draft.context.sharedSets;
  if (wanted.shared && !shares) {
    const text =
      'this provider cannot share a name between clusters safely, so the name has one owner; remove poddns/shared, or use route53, cloudflare or rfc2136.';
    draft.notices.push({ service: wanted.services[0], kind: 'skipped', text });
  }
  if (!mayHold(draft, wanted, ownership, shares)) return false;

  const isOurs = ownership.ours.length > 0 && ownership.current !== undefined;
  const outcome = outcomeOf(draft, wanted, ownership, shares);
  if (!outcome) return isOurs;
  const changesExisting = ownership.current && !(isOurs && sameContent(ownership.current, outcome.data));
  if (changesExisting && draft.isForbidden('update', wanted.services[0], wanted)) return isOurs;
  const isBesideOthers = !ownership.current && draft.context.contents.at(wanted.name).length > 0;
  if (isBesideOthers && !clearTheWay(draft, wanted, replaced)) return false;
  write(draft, wanted, ownership, outcome);
  return true;
}

/** Nearly every set, nearly always: ours alone, as wanted, with nothing of external-dns's left beside it. */
function isInPlace(wanted: WantedSet, { contents, owner, storedForm }: PlanContext): boolean {
  const { name, ttl, values, properties, setIdentifier, shared, predicted, ephemeral, services } = wanted;
  const owned = contents.ownedSetOf(wanted);
  const current = owned && contents.get(wanted);
  if (!owned || !current || setIdentifier || shared || predicted || current.values.length !== values.length)
    return false;
  const { claim, marker, service } = owned;
  const isPlainClaim = !claim.share && claim.parkedUntil === undefined && Boolean(claim.ephemeral) === ephemeral;
  if (!isPlainClaim || marker.values.length > 1 || !services.includes(service)) return false;
  for (const { type } of contents.at(owner.markerNames.legacyNameOf(name))) if (type === 'TXT') return false;
  const stored = storedForm(recordSet(wanted, ttl, values.length > 1 ? values.toSorted() : values, properties));
  return typeof stored !== 'string' && sameContent(current, stored);
}

function mayHold(draft: Draft, wanted: WantedSet, ownership: Ownership, shares: boolean): boolean {
  const { owner, contents, adoptsUnowned } = draft.context;
  const { current, markerKey, ours, adoptable, rivals } = ownership;
  const service = wanted.services[0];
  const conflict = (reason: string): false => (draft.skip('conflict', service, wanted, reason), false);

  const opponents = shares ? rivals.filter(({ share }) => !share) : rivals;
  const opponent = opponents[0];
  if (opponent) {
    conflict(describeRival(opponent, owner, shares));
    if (ours.length === 0) return false;
    const leftSharing = !shares && ours.some(({ claim }) => claim.share);
    // Both claimed it at once. The winner goes on when the loser has withdrawn.
    if (leftSharing || opponents.some((rival) => owner.yieldsTo(rival))) {
      remove(
        draft,
        { key: bareKey(wanted), service },
        { ...ownership, adoptable: [] },
        { reason: 'left to its other owner' },
      );
      return false;
    }
    if (shares || opponent.share) return false;
  }
  if (!markerKey) return conflict('the name is too long to have an ownership marker; shorten it');
  if (ownership.isMarkerNameTaken) {
    return conflict(
      `another record is at ${markerKey.name}, where its marker belongs; move that record, or set --txt-prefix`,
    );
  }
  if (current?.unmodelled && !(current.unmodelled === 'alias' && adoptable.length > 0)) {
    return conflict(
      'it exists as an alias or with routing that poddns does not manage; delete it, or choose another name',
    );
  }
  if (current && ours.length + adoptable.length + rivals.length === 0 && !adoptsUnowned) {
    return conflict('it exists with no owner; choose another name, or take it over with poddns adopt');
  }

  const owned = current && contents.ownedSetOf(wanted);
  if (!owned || wanted.services.includes(owned.service)) return true;
  const decision = draft.context.decideDeletion(owned);
  draft.isUndecided ||= decision.kind === 'stay' || decision.kind === 'confirm';
  if (namespaceOf(owned.service) === namespaceOf(service) || (wanted.shared && owned.claim.share))
    return decision.kind !== 'stay';
  if (decision.kind === 'confirm') draft.toConfirm.push(owned.service);
  if (decision.kind === 'park') draft.wakeAt = decision.until * 1000;
  if (decision.kind === 'confirm' || decision.kind === 'delete') return decision.kind === 'delete';
  // The other namespace's set must still be parked, or reported as held.
  draft.yielded.push(owned);
  return conflict(`it belongs to ${owned.service} in another namespace; choose another name`);
}

/** The set as it should be stored, or undefined if it cannot be. */
function outcomeOf(draft: Draft, wanted: WantedSet, ownership: Ownership, shares: boolean): Outcome | undefined {
  const { current, rivals } = ownership;
  const service = wanted.services[0];
  if (wanted.values.includes(PREDICTED_ADDRESS)) {
    return { data: { ...bareKey(wanted), ttl: wanted.ttl, values: [PREDICTED_ADDRESS] }, share: undefined };
  }
  const own = shares ? [...ownership.ours, ...ownership.adoptable].map(({ claim }) => claim) : [];
  const kept = shares && own.length + rivals.length > 0 ? valuesOfOthers(current, own, rivals) : [];
  let limit = wanted.type === 'CNAME' ? 1 : wanted.maxValues;
  let candidates = wanted.values;
  if (draft.context.noGrowth) {
    if (!current) return undefined;
    const present = new Set(current.values);
    limit = Math.min(limit, present.size);
    candidates = candidates.toSorted((a, b) => Number(present.has(b)) - Number(present.has(a)));
  }

  const fitting = valuesThatFit(candidates, kept, limit);
  const offered = kept.length > 0 ? [...new Set([...kept, ...fitting])] : fitting;
  const stored = draft.stored(wanted, offered, service);
  if (!stored) return undefined;
  const storedValues = sameValues(stored.values, offered) ? undefined : new Set(stored.values);
  const mine = storedValues ? fitting.filter((value) => storedValues.has(value)) : fitting;
  if (mine.length < wanted.values.length && !draft.context.noGrowth) {
    const cause =
      fitting.length < wanted.values.length ? 'max-values allows beside the other owners' : 'the provider allows';
    const text = `${wanted.name} ${wanted.type} has more values than ${cause}, so it holds a stable subset.`;
    draft.notices.push({ service, kind: 'skipped', text });
  }
  const joins = shares && rivals.some(isLive) && current;
  const data = recordSet(
    stored,
    shares ? agreedTtl(rivals, stored.ttl) : stored.ttl,
    sortedValues(kept.length > 0 ? [...kept, ...mine] : mine),
    // Owners that disagreed about these would undo each other for ever.
    joins ? current.properties : stored.properties,
  );
  if (data.values.length === 0) return undefined;
  if (mine.length > 0) return { data, share: shares ? shareOf(stored.ttl, mine) : undefined };
  if (ownership.ours.length > 0)
    remove(draft, { key: bareKey(wanted), service }, ownership, { reason: 'no room in the shared set' });
  return undefined;
}

/** A CNAME excludes other types, and a plain set those with an identifier. Removes what is in the way, if it may. */
function clearTheWay(draft: Draft, wanted: WantedSet, replaced: RecordSet[]): boolean {
  const { contents, owner } = draft.context;
  const service = wanted.services[0];
  const excludes = ({ type, setIdentifier }: RecordSet): boolean =>
    type === wanted.type
      ? !setIdentifier !== !wanted.setIdentifier
      : (type === 'CNAME' || wanted.type === 'CNAME') && !BESIDE_CNAME.includes(type);
  // external-dns keeps under one identifier the multivalue answers that we split by address.
  const isUnsplit = (set: RecordSet): boolean =>
    set.type === wanted.type &&
    wanted.setIdentifier === `${set.setIdentifier}-${wanted.values[0]}` &&
    ownershipOf(set, wanted.services, draft.context).adoptable.length > 0;
  const obstacles = contents
    .at(wanted.name)
    .filter((set) => (excludes(set) || isUnsplit(set)) && !replaced.includes(set));
  const found = obstacles.map((set) => ({ set, ownership: ownershipOf(set, wanted.services, draft.context) }));
  // A legacy marker sits at the name itself, and goes with the set that it marks.
  const leaving = found.flatMap(({ ownership }) => ownership.adoptable);
  const ownerships = found.filter(
    ({ set }) => !set.values.every((value) => leaving.some((it) => it.marker === set && it.value === value)),
  );

  for (const { set, ownership } of ownerships) {
    const owned = set.unmodelled ? undefined : contents.ownedSetOf(set);
    const decision = owned && draft.context.decideDeletion(owned);
    const [rival] = ownership.rivals;
    if (owned && decision?.kind === 'confirm') draft.toConfirm.push(owned.service);
    if (decision?.kind === 'confirm' || decision?.kind === 'stay') {
      draft.isUndecided = true;
      return false;
    }
    const isNeighbours = owned && namespaceOf(owned.service) !== namespaceOf(service);
    const mayGo = decision
      ? decision.kind === 'delete' ||
        (!isNeighbours && (decision.kind === 'park' || (decision.kind === 'hold' && decision.mayBeReplaced)))
      : ownership.adoptable.length > 0 && set.unmodelled !== 'other';
    if (mayGo && !rival) continue;
    const holder = rival
      ? describeRival(rival, owner, false)
      : owned
        ? `it belongs to ${owned.service}`
        : 'it has no owner; delete it, or choose another name';
    draft.skip('conflict', service, wanted, `the ${set.type} record at that name is in the way: ${holder}`);
    return false;
  }
  if (obstacles.length > 0 && draft.isForbidden('removal', service, wanted)) return false;

  for (const { set, ownership } of ownerships) {
    replaced.push(set);
    const key = bareKey(set);
    const from = ownership.adoptable[0]?.claim.owner;
    if (from !== undefined)
      draft.editsFor(set).actions.push({ kind: 'adopt', service, key, before: set, reason: `from ${quoted(from)}` });
    remove(draft, { key, service }, ownership, { reason: `replaced by ${wanted.type}`, predicted: wanted.predicted });
  }
  return true;
}

function write(draft: Draft, wanted: WantedSet, ownership: Ownership, { data, share }: Outcome): void {
  const { owner, contents } = draft.context;
  const { current, markerKey, ours, adoptable, rivals } = ownership;
  const owned = contents.ownedSetOf(wanted);
  const service = owned && wanted.services.includes(owned.service) ? owned.service : wanted.services[0];
  const { predicted, ephemeral } = wanted;
  // A preview from files speaks for whichever cluster wrote the marker.
  const cluster = owned?.claim.cluster ?? owner.settings.cluster;
  const add = owner.write(service, cluster, ephemeral, share);

  const key = bareKey(wanted);
  const edits = draft.editsFor(key);
  const changedData = edits.setData(key, data);
  draft.dropMarkerValues(key, adoptable);
  const changedMarker =
    markerKey && edits.editMarker(markerKey, key, { drop: ours.map(({ value }) => value), add, data });

  const from = adoptable[0]?.claim.owner;
  const adopts = current && (from !== undefined || ours.length + rivals.length === 0);
  if (adopts) {
    edits.actions.push({
      kind: 'adopt',
      service,
      key,
      before: current,
      reason: from === undefined ? 'from nobody' : `from ${quoted(from)}`,
    });
  }
  if (changedData) {
    edits.actions.push({ kind: current ? 'update' : 'create', service, key, before: current, after: data, predicted });
  } else if (!adopts && (changedMarker || adoptable.length > 0)) {
    const reason = owned?.claim.parkedUntil ? 'no longer parked' : 'its marker is brought up to date';
    edits.actions.push({ kind: 'marker', service, key, reason, predicted });
  }
}
