import { isLegalName } from '../dns/names.ts';
import { formatClaim } from '../ownership/marker.ts';
import { quoted } from '../base/wording.ts';
import { keyOf } from '../dns/record-set.ts';
import { ownershipOf } from '../ownership/ownership.ts';
import type { OwnedSet } from '../ownership/zone-contents.ts';
import { Draft, type DiffContext } from './draft.ts';
import type { NamePlan } from './plan.ts';
import { remove, retire } from './retire.ts';
import { nothingWantedAt } from './wanted-name.ts';

function draftThatDeletes(name: string, ownedSets: readonly OwnedSet[], context: DiffContext, reason: string): Draft {
  const decisions = new Map(ownedSets.map(({ key }) => [keyOf(key), { kind: 'delete', reason } as const]));
  return new Draft({ ...nothingWantedAt(name), decisions }, context, false);
}

/** Deletes what we hold at a name. Other owners' values in a shared set stay. */
export function planPurge(name: string, ownedSets: readonly OwnedSet[], context: DiffContext): NamePlan {
  const draft = draftThatDeletes(name, ownedSets, context, 'purged');
  retire(draft, ownedSets);
  return draft.finish();
}

/** Rewrites our markers at a name as external-dns would have written them for the owner id `to`. */
export function planRelease(name: string, ownedSets: readonly OwnedSet[], context: DiffContext, to: string): NamePlan {
  const draft = draftThatDeletes(name, ownedSets, context, 'released');
  for (const owned of ownedSets) {
    const { key, service, claim } = owned;
    const ownership = ownershipOf(key, [], context);
    const { current, ours, rivals } = ownership;
    if (!current || current.unmodelled) {
      retire(draft, [owned]);
    } else if (rivals.length > 0) {
      draft.skip(
        'conflict',
        service,
        key,
        'other owners share it, and external-dns would remove their values; run poddns purge to leave it',
      );
    } else if (claim.parkedUntil) {
      // external-dns does not know the deadline, and would never remove a parked SRV set.
      remove(draft, owned, ownership, { reason: 'parked, with no pod behind it' });
    } else {
      // Where external-dns cannot have a marker, ours still changes hands, so that poddns can adopt it again.
      const theirs = context.owner.markerNames.externalDnsNameOf(key.name, key.type) ?? '';
      // It marks a wildcard at `a-*`, where we would not.
      const isReadable = theirs.endsWith(`.${context.zoneName}`) && isLegalName(theirs.replace('*', 'x'));
      const usual = isReadable ? theirs : owned.marker.name;
      const caveat = isReadable ? '' : ', which cannot mark this name and will not update it';
      const isFree = context.contents.at(usual).length === 0;
      const edits = draft.editsFor(key);
      edits.setData(key, current);
      edits.dropMarkerValues(key, ours);
      const add = formatClaim({ owner: to, resource: claim.resource });
      edits.editMarker({ ...owned.marker, name: isFree ? usual : owned.marker.name }, key, {
        drop: [],
        add,
        data: current,
      });
      edits.actions.push({ kind: 'release', service, key, before: current, reason: `to ${quoted(to)}${caveat}` });
    }
  }
  return draft.finish();
}
