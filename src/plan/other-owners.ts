import type { WantedSet } from '../desired/merge.ts';
import { namespaceOf } from '../desired/objects.ts';
import { isAddressType } from '../dns/addresses.ts';
import { isSameSlot, type RecordSet } from '../dns/record-set.ts';
import { describeRival, isMarker, ownershipOf } from '../ownership/ownership.ts';
import type { Draft } from './draft.ts';

/**
 * Why the name is somebody else's, if it is. An AAAA record beside their A record would take their IPv6 clients, and
 * TXT beside their address or MX could speak for their site or mail. A set that cannot even be stored beside ours,
 * such as a CNAME, is found when ours is published.
 */
export function foreignObstacle(draft: Draft, wanted: WantedSet): string | undefined {
  const { contents, owner } = draft.context;
  if (wanted.type === 'CNAME' || wanted.type === 'SRV') return undefined;
  for (const set of contents.at(wanted.name)) {
    if (isSameSlot(set, wanted) && isMarker(set, owner))
      return 'an ownership marker is stored at that name; choose another name';
    const claimsName = isAddressType(set.type) || (set.type === 'MX' && wanted.type === 'TXT');
    const holder = claimsName && set.type !== wanted.type && holderOf(draft, set, wanted);
    if (holder) return `the name has somebody else's ${set.type} record: ${holder}`;
  }
  return undefined;
}

/** Undefined if the set is ours, is about to be, or may stand beside ours. */
function holderOf(draft: Draft, set: RecordSet, wanted: WantedSet): string | undefined {
  const { contents, owner, adoptsUnowned } = draft.context;
  if (set.setIdentifier && wanted.setIdentifier) return undefined;
  const owned = contents.ownedSetOf(set);
  if (owned) {
    // A Service that adds to both sets is no stranger to either, whichever Service their markers name.
    const addsToBoth = draft.wanted.sets.some(
      (it) => isSameSlot(it, set) && it.services.some((service) => wanted.services.includes(service)),
    );
    const isNeighbours = !addsToBoth && namespaceOf(owned.service) !== namespaceOf(wanted.services[0]);
    const stays = !(wanted.shared && owned.claim.share) && draft.decisionOn(owned).kind !== 'delete';
    return isNeighbours && stays
      ? `it belongs to ${owned.service} in another namespace; choose another name`
      : undefined;
  }

  const { adoptable, rivals } = ownershipOf(set, wanted.services, draft.context);
  const opponent = rivals.find(({ claim }) => !(wanted.shared && claim.share))?.claim;
  if (opponent) {
    // If both owners withdrew, both would come back. So the one with the lower owner id keeps what it has.
    const isFirst = contents.ownedSetOf(wanted) && contents.get(wanted) && !owner.yieldsTo(opponent);
    return isFirst ? undefined : describeRival(opponent, owner, wanted.shared);
  }
  const isBeingAdopted = adoptsUnowned && !set.unmodelled && draft.wanted.sets.some((it) => isSameSlot(it, set));
  return adoptable.length + rivals.length > 0 || isBeingAdopted ? undefined : 'it has no owner; choose another name';
}
