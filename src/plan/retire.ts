import { answersWithAddresses, type RecordSet } from '../dns/record-set.ts';
import { claimsOf, ownershipOf, type Ownership } from '../ownership/ownership.ts';
import type { OwnedSet } from '../ownership/zone-contents.ts';
import type { DeletionDecision } from './deletion.ts';
import type { Draft } from './draft.ts';
import { parkAsCname, parkInPlace, type Leaving } from './parking.ts';
import { afterLeaving } from './sharing.ts';

/** Parks or deletes the sets of ours at one name that are no longer wanted. */
export function retire(draft: Draft, unwanted: readonly OwnedSet[]): void {
  const { policy, noGrowth } = draft.context;
  const leaving: Leaving[] = [];
  for (const owned of unwanted) {
    const { key, service } = owned;
    const decision = draft.decisionOn(owned);
    const ownership = ownershipOf(key, [], draft.context);
    const { current } = ownership;
    if (current && draft.replaced.includes(current)) continue;
    // Another Service's SRV value must not lose a target that is only waiting.
    draft.isUndecided ||= decision.kind === 'stay' && current !== undefined && answersWithAddresses(key.type);
    if (decision.kind === 'stay') continue;
    // Parking in several requests can be cut short with the address gone and its marker left.
    const resumesParking = !current && decision.kind === 'park' && policy === 'sync' && !noGrowth;
    if (resumesParking) leaving.push({ owned, ownership, decision });
    else if (!current || current.unmodelled) dropOrphan(draft, owned, ownership);
    else if (decision.kind === 'hold') draft.skip('held', service, key, decision.reason);
    else if (decision.kind === 'confirm' || draft.isForbidden('removal', service, key)) continue;
    else if (decision.kind !== 'park' || !parkInPlace(draft, owned, ownership, decision))
      leaving.push({ owned, ownership, decision });
  }
  if (leaving.length === 0 || parkAsCname(draft, leaving)) return;
  for (const { owned, ownership, decision } of leaving) {
    if (ownership.current) remove(draft, owned, ownership, reasonOf(decision));
    else dropOrphan(draft, owned, ownership);
  }
}

function reasonOf(decision: DeletionDecision): { reason: string; predicted?: boolean | undefined } {
  return decision.kind === 'delete' ? decision : { reason: 'no longer wanted' };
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
  const isRivals = rivals.some(({ claim }) => !claim.share);
  const after: RecordSet | undefined = isRivals
    ? current
    : current && afterLeaving(current, claimsOf(leaving), claimsOf(rivals));
  const edits = draft.editsFor(key);
  const kind = !edits.setData(key, after) ? 'marker' : after ? 'update' : 'delete';
  edits.dropMarkerValues(key, leaving);
  edits.actions.push({ kind, service, key, before: current, after, reason, predicted });
}

function dropOrphan(draft: Draft, { key, service }: OwnedSet, { current, ours }: Ownership): void {
  const edits = draft.editsFor(key);
  if (!current) edits.setData(key, undefined);
  edits.needsFreshRead = true;
  edits.dropMarkerValues(key, ours);
  edits.actions.push({ kind: 'marker', service, key, reason: 'its record is gone, so the marker is removed' });
}
