import { kindOf, type Change } from '../dns/change.ts';
import { keyOf, sameContent, sortedValues, type RecordSet, type SetKey } from '../dns/record-set.ts';
import { messageOf, ProviderError } from '../base/errors.ts';
import { isParkingCname } from '../dns/parked-name.ts';
import type { WriteResult } from './provider.ts';

// `Provider.apply` for services that have no preconditions. It reads the names, compares them with what the plan
// expected, and writes. After a claim (the creation of a marker) it reads again, in case another writer got there too.

export interface UncheckedStore {
  /** Every set of every type at these names, as stored now. */
  read(names: readonly string[]): Promise<RecordSet[]>;
  /** Guards are not passed in. Each `before` comes from the latest `read`. */
  write(changes: readonly Change[]): Promise<void>;
}

/** The sets that a read returned, by `keyOf`. */
export type Found = ReadonlyMap<string, RecordSet>;

export interface StepwiseStore extends UncheckedStore {
  /** Set if one `write` may both delete a set and create the one that it blocks, such as an A set and a CNAME. */
  readonly swapsTypes?: boolean;
  /** Called once for a step that did not land whole, unless another writer has changed one of its sets. */
  retry?(step: readonly Change[], found: Found, refusal: ProviderError | undefined): Promise<RetryResult>;
  /** Says why a change was accepted and yet does not show. */
  explain?(missed: Change): string;
}

export interface RetryResult {
  /** Changes that count as applied, although the store holds only some of their values. */
  readonly cut: readonly Change[];
  /** Absent if a write was accepted and may yet show. */
  readonly refusal: ProviderError | undefined;
}

/** For a store whose `write` is all or nothing. */
export async function applyAtOnce(changes: readonly Change[], store: UncheckedStore): Promise<WriteResult> {
  const found = await readChecked(changes, store);
  const writes = changes.filter(isWrite);
  if (writes.length === 0) return {};
  await store.write(rebased(writes, found));
  if (!writes.some(isClaim)) return {};
  return confirmClaims(writes, await afterLanding(readTouched(writes, store)), (undoing) => store.write(undoing));
}

/** For a store that may apply any part of a `write`, in any order, or drop it without a word. */
export async function applyInSteps(changes: readonly Change[], store: StepwiseStore): Promise<WriteResult> {
  let found = await readChecked(changes, store);
  const writes = changes.filter(isWrite);
  const steps = stepsOf(writes, store.swapsTypes);
  const undo = async (undoing: readonly Change[]): Promise<void> => {
    for (const step of stepsOf(undoing)) await store.write(step);
  };
  for (const [index, step] of steps.entries()) {
    const attempt = store.write(rebased(step, found)).then(() => undefined, onlyRefusal);
    let refusal = await (index === 0 ? attempt : afterLanding(attempt));
    found = await afterLanding(readTouched(changes, store));

    let cut: readonly Change[] = [];
    if (store.retry && step.some((it) => !hasLanded(it, found)) && !step.some((it) => isContested(it, found))) {
      ({ cut, refusal } = await afterLanding(store.retry(step, found, refusal)));
      found = await afterLanding(readTouched(changes, store));
    }

    const missed = step.find((change) => !hasLanded(change, found) && !cut.includes(change));
    const failure = missed
      ? (overtakenDuring(step, found) ?? refusal ?? notShown(missed, store))
      : overtaken(steps.slice(index + 1).flat(), found);
    if (!failure) continue;

    const sent = new Set(steps.slice(0, index + 1).flat());
    // Data that was accepted but does not show may yet appear, and must then have its marker.
    const mayStand = (data: Change): boolean =>
      sent.has(data) && (bearsOurWrite(data, found) || (!refusal && isUntouched(data, found)));
    // The last step removes old markers. The data then depends on the new markers, so nothing is undone.
    const undoing = step.some(isRelease) ? [] : undoPreparation(writes, sent, mayStand, found);
    await afterLanding(undo(undoing));
    const undone = new Set(undoing.map(({ key }) => keyOf(key)));
    const partial = [...sent].some((it) => !it.markerOf && !undone.has(keyOf(it.key)) && bearsOurWrite(it, found));
    throw partial ? partlyApplied(failure) : failure;
  }
  return confirmClaims(writes, found, undo);
}

/** Reads the names of `changes`, and throws `stale` unless every precondition holds. */
export async function readChecked(changes: readonly Change[], store: UncheckedStore): Promise<Found> {
  const found = await readTouched(changes, store);
  const failure = overtaken(changes, found) ?? cnameClash(changes, found);
  if (failure) throw failure;
  return found;
}

export async function readTouched(changes: readonly Change[], store: UncheckedStore): Promise<Found> {
  const names = [...new Set(changes.map(({ key }) => key.name))];
  return new Map(names.length === 0 ? [] : (await store.read(names)).map((set) => [keyOf(set), set]));
}

const isWrite = (change: Change): boolean => kindOf(change) !== 'guard';
const isClaim = (change: Change): boolean => !!change.markerOf && kindOf(change) === 'create';
const isRelease = (change: Change): boolean => !!change.markerOf && kindOf(change) === 'delete';

export function rebased(changes: readonly Change[], found: Found): Change[] {
  return changes.map((change) => ({ ...change, before: found.get(keyOf(change.key)) }));
}

function stale({ name, type }: SetKey): ProviderError {
  return new ProviderError('stale', `Someone else changed ${name} ${type} since it was read, so it is planned again.`);
}

function isUntouched({ key, before }: Change, found: Found): boolean {
  const current = found.get(keyOf(key));
  return before && current ? sameContent(before, current) : !before && !current;
}

function overtaken(changes: readonly Change[], found: Found): ProviderError | undefined {
  const change = changes.find((it) => !isUntouched(it, found));
  return change && stale(change.key);
}

function cnameClash(changes: readonly Change[], found: Found): ProviderError | undefined {
  const deleted = new Set(changes.filter((it) => kindOf(it) === 'delete').map(({ key }) => keyOf(key)));
  const staying = [...found.values()].filter((set) => !deleted.has(keyOf(set)));
  const aliased = new Set(staying.filter(({ type }) => type === 'CNAME').map(({ name }) => name));
  const occupied = new Set(staying.filter(({ type }) => type !== 'CNAME').map(({ name }) => name));
  const clash = changes.find(
    (it) => kindOf(it) === 'create' && (it.key.type === 'CNAME' ? occupied : aliased).has(it.key.name),
  );
  return clash && stale(clash.key);
}

/**
 * Markers are written first and removed last, so that data never lacks one. A set that blocks a new type is deleted
 * in a step of its own, unless the store can swap the two.
 */
function stepsOf(writes: readonly Change[], swapsTypes = false): Change[][] {
  const blocks = blockers(writes);
  const rank = (change: Change): number => {
    if (blocks.has(change)) return swapsTypes ? 2 : 1;
    if (change.markerOf) return change.after ? 0 : 4;
    // An SRV value must not land when its target is refused.
    return change.key.type === 'SRV' && change.after ? 3 : 2;
  };
  return [0, 1, 2, 3, 4].map((step) => writes.filter((it) => rank(it) === step)).filter((step) => step.length > 0);
}

/** The deletions that make way for a CNAME, or that take one out of the way. */
export function blockers(writes: readonly Change[]): Set<Change> {
  const side = (name: string, isCname: boolean): string => `${name} ${isCname}`;
  const created = new Set(writes.filter((it) => !it.before).map(({ key }) => side(key.name, key.type === 'CNAME')));
  return new Set(writes.filter(({ key, after }) => !after && created.has(side(key.name, key.type !== 'CNAME'))));
}

function except(values: readonly string[] = [], unwanted: readonly string[] = []): string[] {
  const dropped = new Set(unwanted);
  return values.filter((value) => !dropped.has(value));
}

export function hasLanded(change: Change, found: Found): boolean {
  const { key, before, after } = change;
  const current = found.get(keyOf(key));
  if (!after || !current) return !after && !current;
  if (isUntouched(change, found)) return sameContent(current, after);
  const removed = except(before?.values, after.values);
  return except(after.values, current.values).length === 0 && except(removed, current.values).length === removed.length;
}

/** Whether the set shows at least a part of this change, as opposed to nothing or another writer's work. */
function bearsOurWrite(change: Change, found: Found): boolean {
  const current = found.get(keyOf(change.key));
  const strangers = except(except(current?.values, change.after?.values), change.before?.values);
  return !isUntouched(change, found) && strangers.length === 0;
}

/** Whether the set now holds a value that is neither the old one nor ours. */
export function isContested(change: Change, found: Found): boolean {
  return !isUntouched(change, found) && !bearsOurWrite(change, found);
}

function overtakenDuring(step: readonly Change[], found: Found): ProviderError | undefined {
  const contested = step.find((change) => isContested(change, found));
  return contested && stale(contested.key);
}

function notShown(missed: Change, store: StepwiseStore): ProviderError {
  const { name, type } = missed.key;
  const message = `The provider accepted the change to ${name} ${type} but does not show it; check that it serves that name and type.`;
  return new ProviderError('refused', store.explain?.(missed) ?? message);
}

/** Takes what `change` added out of the stored set and puts back what it removed, leaving others' values alone. */
function reverted(change: Change, found: Found): Change[] {
  const { key, before, after } = change;
  const current = found.get(keyOf(key));
  const values = sortedValues([...except(current?.values, after?.values), ...(before?.values ?? [])]);
  const model = before ?? current;
  const restored = model && values.length > 0 ? { ...model, values } : undefined;
  const isNoChange = restored && current ? sameContent(restored, current) : !restored && !current;
  return isNoChange ? [] : [{ ...change, before: current, after: restored }];
}

/** Undoes the markers and deletions that prepared for data which then did not land. */
function undoPreparation(
  writes: readonly Change[],
  sent: ReadonlySet<Change>,
  mayStand: (data: Change) => boolean,
  found: Found,
): Change[] {
  const blocks = blockers(writes);
  const standing = writes.filter((it) => !it.markerOf && !blocks.has(it) && mayStand(it));
  const standingKeys = new Set(standing.map(({ key }) => keyOf(key)));
  const takenNames = new Set([...found.values()].filter(({ type }) => type === 'CNAME').map(({ name }) => name));
  for (const change of standing) if (found.has(keyOf(change.key))) takenNames.add(change.key.name);
  // Parking replaces the address of a pod that is gone, so that address must not come back.
  for (const { after } of writes) if (after && isParkingCname(after)) takenNames.add(after.name);
  return [...sent]
    .filter((change) => {
      if (blocks.has(change)) return !takenNames.has(change.key.name);
      if (change.markerOf) return !standingKeys.has(keyOf(change.markerOf));
      return !change.before && !standingKeys.has(keyOf(change.key));
    })
    .flatMap((change) => reverted(change, found));
}

/**
 * Returns the sets that are stored differently from how they were sent. If a writer that uses no markers has added to
 * a set that we have just created, it withdraws our values and our marker, and throws `stale`.
 */
async function confirmClaims(
  writes: readonly Change[],
  found: Found,
  withdraw: UncheckedStore['write'],
): Promise<WriteResult> {
  const created = new Map(writes.filter((it) => !it.before).map((change) => [keyOf(change.key), change]));
  const hasOthers = ({ key, after }: Change): boolean =>
    except(found.get(keyOf(key))?.values, after?.values).length > 0;
  const lost = writes.filter(isClaim).flatMap((marker) => {
    const data = marker.markerOf && created.get(keyOf(marker.markerOf));
    return data && hasOthers(data) && !hasOthers(marker) ? [data, marker] : [];
  });
  const differing = ({ key, after }: Change): RecordSet[] => {
    const stored = found.get(keyOf(key));
    return stored && !(after && sameContent(stored, after)) ? [stored] : [];
  };
  if (!lost[0]) return { stored: writes.flatMap(differing) };
  await afterLanding(withdraw(lost.flatMap((change) => reverted(change, found))));
  throw stale(lost[0].key);
}

/** For `catch`: returns a refusal, and lets any other failure through. */
export function onlyRefusal(error: unknown): ProviderError {
  if (error instanceof ProviderError && error.kind === 'refused') return error;
  throw error;
}

/** `unavailable` is the only kind of failure that tells the zone writer that some changes may have landed. */
function partlyApplied(cause: unknown): ProviderError {
  return new ProviderError('unavailable', messageOf(cause), { cause });
}

/** Wraps a call that follows a write, so that its failure is reported as `unavailable`. */
export function afterLanding<Result>(step: Promise<Result>): Promise<Result> {
  return step.catch((error: unknown) => Promise.reject(partlyApplied(error)));
}
