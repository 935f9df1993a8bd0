import { isAddressType, PARKING_ADDRESS } from '../dns/addresses.ts';
import type { RecordSet } from '../dns/record-set.ts';
import { formatClaim, resourceFor } from '../ownership/marker.ts';
import type { Draft } from './draft.ts';
import type { DeletionDecision } from './deletion.ts';
import { afterLeaving, isLive, shareOf } from './sharing.ts';
import { ownershipOf, type Ownership } from '../ownership/ownership.ts';
import type { OwnedSet } from '../ownership/zone-contents.ts';

/**
 * Deals with a set of ours that is no longer wanted. `mayPark` is false where something else answers for the name,
 * or should not.
 */
export function retire(draft: Draft, owned: OwnedSet, decision: DeletionDecision, mayPark: boolean): void {
  const { key, service } = owned;
  if (decision.kind === 'stay') return;
  const ownership = ownershipOf(key, [], draft.context);
  const { current, rivals } = ownership;
  if (!current || current.unmodelled) return dropOrphan(draft, owned, ownership);
  if (decision.kind === 'confirm') return void draft.toConfirm.push(service);
  if (decision.kind === 'hold') return draft.skip('held', service, key, decision.reason);
  if (draft.isForbidden('removal', service, key)) return;

  // Beside another owner's values or routing set, a parking address would draw their traffic.
  const { contents } = draft.context;
  const isAlone =
    !rivals.some(isLive) && contents.at(key.name).every((it) => it.type !== key.type || contents.ownedSetOf(it));
  if (decision.kind === 'park' && mayPark && isAlone) return park(draft, owned, ownership, current, decision);
  remove(draft, owned, ownership, decision.kind === 'delete' ? decision : { reason: 'no longer wanted' });
}

/** Takes our values and our claim out of a set. */
export function remove(
  draft: Draft,
  { key, service }: Pick<OwnedSet, 'key' | 'service'>,
  { current, ours, adoptable, rivals }: Ownership,
  { reason, predicted }: { reason: string; predicted?: boolean | undefined },
): void {
  const leaving = [...ours, ...adoptable];
  // A rival that does not share claims the whole set, so there only our marker goes.
  const isRivals = rivals.some(({ share }) => !share);
  const after = isRivals
    ? current
    : current &&
      afterLeaving(
        current,
        leaving.map(({ claim }) => claim),
        rivals,
      );
  const edits = draft.editsFor(key);
  const kind = !edits.setData(key, after) ? 'marker' : after ? 'update' : 'delete';
  draft.dropMarkerValues(key, leaving);
  edits.actions.push({ kind, service, key, before: current, after, reason, predicted });
}

function dropOrphan(draft: Draft, { key, service }: OwnedSet, { current, ours }: Ownership): void {
  const edits = draft.editsFor(key);
  if (!current) edits.setData(key, undefined);
  edits.needsFreshRead = true;
  draft.dropMarkerValues(key, ours);
  edits.actions.push({ kind: 'marker', service, key, reason: 'its record is gone, so the marker is removed' });
}

function park(
  draft: Draft,
  owned: OwnedSet,
  { ours }: Ownership,
  current: RecordSet,
  decision: DeletionDecision & { kind: 'park' },
): void {
  const { key, claim, marker } = owned;
  const { service, until } = decision;
  const values =
    isAddressType(key.type) && !current.values.every(decision.keepsValue)
      ? [PARKING_ADDRESS[key.type]]
      : current.values;
  const after = values === current.values ? current : draft.stored(current, values, service);
  if (!after) return;
  draft.wakeAt = Math.min(draft.wakeAt ?? Infinity, until * 1000);

  const share = claim.share && shareOf(claim.share.ttl, values);
  const add = formatClaim({ ...claim, resource: resourceFor(service), parkedUntil: until, share });
  const edits = draft.editsFor(key);
  const changedData = edits.setData(key, after);
  const changedMarker = edits.editMarker(marker, key, { drop: ours.map(({ value }) => value), add });
  const reason = `parked until ${new Date(until * 1000).toISOString().replace('.000', '')}`;
  if (changedData || changedMarker) edits.actions.push({ kind: 'park', service, key, before: current, after, reason });
}
