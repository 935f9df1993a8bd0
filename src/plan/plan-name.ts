import { isAddressType } from '../dns/addresses.ts';
import { isSameSlot, keyOf, srvTargetOf, type RecordSet } from '../dns/record-set.ts';
import type { WantedName, WantedSet } from '../desired/merge.ts';
import { PREDICTED_ADDRESS, namespaceOf } from '../desired/objects.ts';
import { Draft, type PlanContext } from './draft.ts';
import type { NamePlan } from './plan.ts';
import { publish } from './publish.ts';
import { retire } from './retire.ts';
import type { OwnedSet } from '../ownership/zone-contents.ts';

export function answersWithAddresses(type: string): boolean {
  return isAddressType(type) || type === 'CNAME';
}

const isCname = ({ type }: RecordSet): boolean => type === 'CNAME';
const isPredicted = ({ predicted }: WantedSet): boolean => predicted;

/** Compares what is wanted at one name with what one zone holds there. */
export function planName(name: string, wanted: WantedName, context: PlanContext): NamePlan {
  const { contents } = context;
  const sets = wanted.sets.some(isPredicted)
    ? wanted.sets.flatMap((set) => withKnownValues(set, context))
    : wanted.sets;
  const present = contents.at(name);
  const isOneGroup = sets.some(isCname) || present.some(isCname) || changesFamily(sets, present);
  const draft = new Draft(name, context, isOneGroup);
  for (const notice of wanted.notices) draft.notices.push(notice);

  const replaced: RecordSet[] = [];
  for (const set of sets) {
    if (publish(draft, set, replaced) && answersWithAddresses(set.type))
      draft.publishedFor = namespaceOf(set.services[0]);
  }
  const ownedSets = contents.ownedAt(name);
  const unwanted =
    ownedSets.length > 0 ? ownedSets.filter(({ key }) => !sets.some((set) => isSameSlot(set, key))) : ownedSets;
  if (unwanted.length + draft.yielded.length > 0) retireAll(draft, unwanted, { ...wanted, sets }, replaced);
  return draft.finish(srvTargetsOf(sets));
}

function retireAll(
  draft: Draft,
  unwanted: readonly OwnedSet[],
  wanted: WantedName,
  replaced: readonly RecordSet[],
): void {
  const { context } = draft;
  const { contents } = context;
  const { sets } = wanted;
  // What the provider cannot store is like any other bad value: nothing at the name is removed meanwhile.
  const doubt = draft.skips.some(({ kind }) => kind === 'failed') ? 'frozen' : wanted.doubt;
  for (const owned of [...unwanted, ...draft.yielded]) {
    const { type } = owned.key;
    const current = contents.get(owned.key);
    if (current && replaced.includes(current)) continue;
    if (doubt === 'frozen' || (doubt && type !== 'TXT')) {
      if (current && answersWithAddresses(type)) draft.publishedFor ??= namespaceOf(owned.service);
      continue;
    }
    const isSuperseded = !draft.yielded.includes(owned) && sets.some((set) => set.type === type || isCname(set));
    // Of several sets of one type, such as one for each address, one is enough to keep the name.
    const isSpare = unwanted.some(({ key }) => key.type === type && keyOf(key) < keyOf(owned.key) && contents.get(key));
    retire(draft, owned, context.decideDeletion(owned), !isSuperseded && !isSpare && !wanted.withheld.includes(type));
  }
}

function srvTargetsOf(sets: readonly WantedSet[]): string[] {
  const targets: string[] = [];
  for (const { type, values } of sets) if (type === 'SRV') targets.push(...values.map(srvTargetOf));
  return targets;
}

/** Whether every address of the name gives way to those of the other family, which must not leave it empty meanwhile. */
function changesFamily(wanted: readonly RecordSet[], current: readonly RecordSet[]): boolean {
  let changes = false;
  for (const { type } of current) {
    if (!isAddressType(type)) continue;
    for (const set of wanted) {
      if (set.type === type) return false;
      changes ||= isAddressType(set.type);
    }
  }
  return changes;
}

/** Where a forecast has no addresses to offer, those that are published are the best guess. */
function withKnownValues(set: WantedSet, { contents }: PlanContext): WantedSet[] {
  if (!set.predicted || !set.values.includes(PREDICTED_ADDRESS)) return [set];
  const standsFor = ({ type }: RecordSet): boolean =>
    set.type === 'SRV' ? type === 'SRV' : answersWithAddresses(type);
  const published = contents.at(set.name).filter((it) => standsFor(it) && !contents.ownedSetOf(it)?.claim.parkedUntil);
  if (published.length === 0) return [set];
  return published.map(({ type, setIdentifier, values }) => ({
    ...set,
    type: type as WantedSet['type'],
    setIdentifier,
    values,
  }));
}
