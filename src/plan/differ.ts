import { quoted } from '../base/wording.ts';
import type { WantedSet } from '../desired/merge.ts';
import { isAddressType } from '../dns/addresses.ts';
import { answersWithAddresses, isSameSlot, srvTargetOf, type RecordSet, type SetKey } from '../dns/record-set.ts';
import { ownershipOf } from '../ownership/ownership.ts';
import { Draft, type DiffContext } from './draft.ts';
import { foreignObstacle } from './other-owners.ts';
import type { NamePlan } from './plan.ts';
import { publish } from './publish.ts';
import { retire } from './retire.ts';
import type { WantedName } from './wanted-name.ts';

const isCname = ({ type }: RecordSet): boolean => type === 'CNAME';

/** Compares what is wanted at one name with what one zone holds there. It reads its arguments and nothing else. */
export function diffName(wanted: WantedName, context: DiffContext): NamePlan {
  const { contents } = context;
  const { name, sets } = wanted;
  const present = contents.at(name);
  const draft = new Draft(
    wanted,
    context,
    sets.some(isCname) || present.some(isCname) || losesEveryAddress(sets, present),
  );

  for (const set of sets) {
    const obstacle = present.length > 0 ? foreignObstacle(draft, set) : undefined;
    if (obstacle) draft.yieldTo(obstacle, set);
    else if (publish(draft, set) && answersWithAddresses(set.type)) draft.publishedFor = set.services[0];
  }
  const isWanted = (key: SetKey): boolean => sets.some((set) => isSameSlot(set, key));
  const leaving = contents.ownedAt(name).filter((it) => draft.yielded.includes(it) || !isWanted(it.key));
  if (leaving.length > 0) retire(draft, leaving);
  if (wanted.migrating.length > 0)
    reportLeftovers(
      draft,
      present.filter((set) => !isWanted(set)),
    );
  return draft.finish(srvTargetsOf(sets, wanted));
}

/** external-dns deletes these once it stops reading the Service, so a migration is not safe while there is one. */
function reportLeftovers(draft: Draft, unwanted: readonly RecordSet[]): void {
  for (const set of unwanted.filter((it) => it.type !== 'TXT' && !draft.replaced.includes(it))) {
    for (const service of draft.wanted.migrating) {
      const { ours, adoptable, rivals } = ownershipOf(set, [service], draft.context);
      if (!adoptable[0] || ours.length + rivals.length > 0) continue;
      const reason = `${quoted(adoptable[0].claim.owner)} still holds it for this Service, and poddns does not publish it; mend the Service's other notices, or let external-dns delete it if it is not needed`;
      draft.skip('conflict', service, set, reason);
    }
  }
}

function srvTargetsOf(sets: readonly WantedSet[], { srvTargets }: WantedName): string[] {
  if (srvTargets.size === 0) return [];
  return sets.flatMap(({ values }) => values.map(srvTargetOf)).filter((target) => srvTargets.has(target));
}

/** Whether every address of the name goes, to be parked or replaced by the other family. That must be one request. */
function losesEveryAddress(wanted: readonly RecordSet[], present: readonly RecordSet[]): boolean {
  const types = present.filter(({ type }) => isAddressType(type));
  return types.length > 0 && !types.some(({ type }) => wanted.some((set) => set.type === type));
}
