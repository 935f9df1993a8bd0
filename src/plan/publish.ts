import { recordSet, sameContent, sameValues, sortedValues, type RecordSet } from '../dns/record-set.ts';
import type { Claim } from '../ownership/marker.ts';
import type { WantedSet } from '../records/merge.ts';
import { FORECAST_ADDRESS, namespaceOf } from '../records/objects.ts';
import { quoted } from '../util/wording.ts';
import type { Draft, PlanContext } from './draft.ts';
import { bareKey } from './edits.ts';
import { remove } from './retire.ts';
import { agreedTtl, isLive, shareOf, valuesOfOthers, valuesThatFit } from './sharing.ts';
import { describeRival, standingOf, type Standing } from './standing.ts';

/** Types that DNSSEC adds beside a CNAME. */
const BESIDE_CNAME = ['RRSIG', 'NSEC', 'NSEC3'];

interface Outcome {
  readonly data: RecordSet;
  readonly share: Claim['share'];
}

/** Plans one wanted set. Sets of ours that it replaces are added to `replaced`. Returns whether it will be ours. */
export function publish(draft: Draft, wanted: WantedSet, replaced: RecordSet[]): boolean {
  if (isInPlace(wanted, draft.context)) return true;
  const standing = standingOf(wanted, wanted.services, draft.context);
  const shares = wanted.shared && draft.context.sharedSets;
  if (wanted.shared && !shares) {
    const text =
      'this provider cannot share a name between clusters safely, so the name has one owner; remove poddns/shared, or use route53, cloudflare or rfc2136.';
    draft.notices.push({ service: wanted.services[0], kind: 'skipped', text });
  }
  if (!mayHold(draft, wanted, standing, shares)) return false;

  const isOurs = standing.ours.length > 0 && standing.current !== undefined;
  const outcome = outcomeOf(draft, wanted, standing, shares);
  if (!outcome) return isOurs;
  const changesExisting = standing.current && !(isOurs && sameContent(standing.current, outcome.data));
  if (changesExisting && draft.isForbidden('update', wanted.services[0], wanted)) return isOurs;
  const isBesideOthers = !standing.current && draft.context.contents.at(wanted.name).length > 0;
  if (isBesideOthers && !clearTheWay(draft, wanted, replaced)) return false;
  write(draft, wanted, standing, outcome);
  return true;
}

/** Nearly every set, nearly always: ours alone, as wanted, with nothing of external-dns's left beside it. */
function isInPlace(wanted: WantedSet, { contents, owner, storedForm }: PlanContext): boolean {
  const { name, ttl, values, properties, setIdentifier, shared, forecast, fleeting, services } = wanted;
  const mark = contents.markOf(wanted);
  const current = mark && contents.get(wanted);
  if (!mark || !current || setIdentifier || shared || forecast || current.values.length !== values.length) return false;
  const { claim, marker, service } = mark;
  const isPlainClaim = !claim.share && claim.parkedUntil === undefined && Boolean(claim.fleeting) === fleeting;
  if (!isPlainClaim || marker.values.length > 1 || !services.includes(service)) return false;
  for (const { type } of contents.at(owner.places.legacyPlaceOf(name))) if (type === 'TXT') return false;
  const stored = storedForm(recordSet(wanted, ttl, values.length > 1 ? values.toSorted() : values, properties));
  return typeof stored !== 'string' && sameContent(current, stored);
}

function mayHold(draft: Draft, wanted: WantedSet, standing: Standing, shares: boolean): boolean {
  const { owner, contents, adoptsUnowned } = draft.context;
  const { current, markerKey, ours, adoptable, rivals } = standing;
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
        { ...standing, adoptable: [] },
        { reason: 'left to its other owner' },
      );
      return false;
    }
    if (shares || opponent.share) return false;
  }
  if (!markerKey) return conflict('the name is too long to have an ownership marker; shorten it');
  if (standing.isPlaceTaken) {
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

  const mark = current && contents.markOf(wanted);
  if (!mark || wanted.services.includes(mark.service)) return true;
  const fate = draft.context.fateOf(mark);
  draft.isUndecided ||= fate.kind === 'stay' || fate.kind === 'confirm';
  if (namespaceOf(mark.service) === namespaceOf(service) || (wanted.shared && mark.claim.share))
    return fate.kind !== 'stay';
  if (fate.kind === 'confirm') draft.toConfirm.push(mark.service);
  if (fate.kind === 'park') draft.wakeAt = fate.until * 1000;
  if (fate.kind === 'confirm' || fate.kind === 'delete') return fate.kind === 'delete';
  // The other namespace's set must still be parked, or reported as held.
  draft.yielded.push(mark);
  return conflict(`it belongs to ${mark.service} in another namespace; choose another name`);
}

/** The set as it should be stored, or undefined if it cannot be. */
function outcomeOf(draft: Draft, wanted: WantedSet, standing: Standing, shares: boolean): Outcome | undefined {
  const { current, rivals } = standing;
  const service = wanted.services[0];
  if (wanted.values.includes(FORECAST_ADDRESS)) {
    return { data: { ...bareKey(wanted), ttl: wanted.ttl, values: [FORECAST_ADDRESS] }, share: undefined };
  }
  const own = shares ? [...standing.ours, ...standing.adoptable].map(({ claim }) => claim) : [];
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
  if (standing.ours.length > 0)
    remove(draft, { key: bareKey(wanted), service }, standing, { reason: 'no room in the shared set' });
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
    standingOf(set, wanted.services, draft.context).adoptable.length > 0;
  const obstacles = contents
    .at(wanted.name)
    .filter((set) => (excludes(set) || isUnsplit(set)) && !replaced.includes(set));
  const found = obstacles.map((set) => ({ set, standing: standingOf(set, wanted.services, draft.context) }));
  // A legacy marker sits at the name itself, and goes with the set that it marks.
  const leaving = found.flatMap(({ standing }) => standing.adoptable);
  const standings = found.filter(
    ({ set }) => !set.values.every((value) => leaving.some((it) => it.marker === set && it.value === value)),
  );

  for (const { set, standing } of standings) {
    const mark = set.unmodelled ? undefined : contents.markOf(set);
    const fate = mark && draft.context.fateOf(mark);
    const [rival] = standing.rivals;
    if (mark && fate?.kind === 'confirm') draft.toConfirm.push(mark.service);
    if (fate?.kind === 'confirm' || fate?.kind === 'stay') {
      draft.isUndecided = true;
      return false;
    }
    const isNeighbours = mark && namespaceOf(mark.service) !== namespaceOf(service);
    const mayGo = fate
      ? fate.kind === 'delete' ||
        (!isNeighbours && (fate.kind === 'park' || (fate.kind === 'hold' && fate.mayBeReplaced)))
      : standing.adoptable.length > 0 && set.unmodelled !== 'other';
    if (mayGo && !rival) continue;
    const holder = rival
      ? describeRival(rival, owner, false)
      : mark
        ? `it belongs to ${mark.service}`
        : 'it has no owner; delete it, or choose another name';
    draft.skip('conflict', service, wanted, `the ${set.type} record at that name is in the way: ${holder}`);
    return false;
  }
  if (obstacles.length > 0 && draft.isForbidden('removal', service, wanted)) return false;

  for (const { set, standing } of standings) {
    replaced.push(set);
    const key = bareKey(set);
    const from = standing.adoptable[0]?.claim.owner;
    if (from !== undefined)
      draft.editsFor(set).actions.push({ kind: 'adopt', service, key, before: set, reason: `from ${quoted(from)}` });
    remove(draft, { key, service }, standing, { reason: `replaced by ${wanted.type}`, forecast: wanted.forecast });
  }
  return true;
}

function write(draft: Draft, wanted: WantedSet, standing: Standing, { data, share }: Outcome): void {
  const { owner, contents } = draft.context;
  const { current, markerKey, ours, adoptable, rivals } = standing;
  const mark = contents.markOf(wanted);
  const service = mark && wanted.services.includes(mark.service) ? mark.service : wanted.services[0];
  const { forecast, fleeting } = wanted;
  // A preview from files speaks for whichever cluster wrote the marker.
  const cluster = mark?.claim.cluster ?? owner.settings.cluster;
  const add = owner.write(service, cluster, fleeting, share);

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
    edits.actions.push({ kind: current ? 'update' : 'create', service, key, before: current, after: data, forecast });
  } else if (!adopts && (changedMarker || adoptable.length > 0)) {
    const reason = mark?.claim.parkedUntil ? 'no longer parked' : 'its marker is brought up to date';
    edits.actions.push({ kind: 'marker', service, key, reason, forecast });
  }
}
