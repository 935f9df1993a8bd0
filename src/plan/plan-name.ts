import { isAddressType } from '../dns/addresses.ts';
import { isSameSlot, keyOf, srvTargetOf, type RecordSet } from '../dns/record-set.ts';
import type { WantedName, WantedSet } from '../records/merge.ts';
import { FORECAST_ADDRESS, namespaceOf } from '../records/objects.ts';
import { Draft, type PlanContext } from './draft.ts';
import type { NamePlan } from './plan.ts';
import { publish } from './publish.ts';
import { retire } from './retire.ts';

export function answersWithAddresses(type: string): boolean {
  return isAddressType(type) || type === 'CNAME';
}

/** Compares what is wanted at one name with what one zone holds there. */
export function planName(name: string, wanted: WantedName, context: PlanContext): NamePlan {
  const { contents } = context;
  const hasForecast = wanted.sets.some(({ forecast }) => forecast);
  const sets = hasForecast ? wanted.sets.flatMap((set) => withKnownValues(set, context)) : wanted.sets;
  const isCname = ({ type }: { type: string }): boolean => type === 'CNAME';
  const isOneUnit = sets.some(isCname) || contents.at(name).some(isCname) || changesFamily(sets, contents.at(name));
  const draft = new Draft(name, context, isOneUnit);
  draft.notices.push(...wanted.notices);

  const replaced = new Set<RecordSet>();
  for (const set of sets) {
    if (publish(draft, set, replaced) && answersWithAddresses(set.type))
      draft.publishedFor = namespaceOf(set.services[0]);
  }

  // What the provider cannot store is like any other bad value: nothing at the name is removed meanwhile.
  const doubt = draft.skips.some(({ kind }) => kind === 'failed') ? 'frozen' : wanted.doubt;
  const unwanted = contents.marksAt(name).filter(({ key }) => !sets.some((set) => isSameSlot(set, key)));
  for (const mark of [...unwanted, ...draft.yielded]) {
    const { type } = mark.key;
    const current = contents.get(mark.key);
    if (current && replaced.has(current)) continue;
    if (doubt === 'frozen' || (doubt && type !== 'TXT')) {
      if (current && answersWithAddresses(type)) draft.publishedFor ??= namespaceOf(mark.service);
      continue;
    }
    const isSuperseded = !draft.yielded.includes(mark) && sets.some((set) => set.type === type || isCname(set));
    // Of several sets of one type, such as one for each address, one is enough to keep the name.
    const isSpare = unwanted.some(({ key }) => key.type === type && keyOf(key) < keyOf(mark.key) && contents.get(key));
    retire(draft, mark, context.fateOf(mark), !isSuperseded && !isSpare && !wanted.withheld.includes(type));
  }
  return draft.finish(srvTargetsOf(sets));
}

function srvTargetsOf(sets: readonly WantedSet[]): string[] {
  const targets: string[] = [];
  for (const { type, values } of sets) if (type === 'SRV') targets.push(...values.map(srvTargetOf));
  return targets;
}

/** Whether every address of the name gives way to those of the other family, which must not leave it empty meanwhile. */
function changesFamily(wanted: readonly RecordSet[], current: readonly RecordSet[]): boolean {
  const family = wanted.find(({ type }) => isAddressType(type))?.type;
  const addresses = current.filter(({ type }) => isAddressType(type));
  const isWanted = ({ type }: RecordSet): boolean => wanted.some((it) => it.type === type);
  return family !== undefined && addresses.length > 0 && !addresses.some(isWanted);
}

/** Where a forecast has no addresses to offer, those that are published are the best guess. */
function withKnownValues(set: WantedSet, { contents }: PlanContext): WantedSet[] {
  if (!set.forecast || !set.values.includes(FORECAST_ADDRESS)) return [set];
  const standsFor = ({ type }: RecordSet): boolean =>
    set.type === 'SRV' ? type === 'SRV' : answersWithAddresses(type);
  const published = contents.at(set.name).filter((it) => standsFor(it) && !contents.markOf(it)?.claim.parkedUntil);
  if (published.length === 0) return [set];
  return published.map(({ type, setIdentifier, values }) => ({
    ...set,
    type: type as WantedSet['type'],
    setIdentifier,
    values,
  }));
}
