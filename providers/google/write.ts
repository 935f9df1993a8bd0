import { kindOf, type Change } from '../../src/dns/change.ts';
import { keyOf, sameContent, type RecordSet } from '../../src/dns/record-set.ts';
import { ProviderError } from '../../src/base/errors.ts';
import type { Caller, Weight, WriteResult, Zone } from '../../src/provider/provider.ts';
import { pathOf, type Api } from './api.ts';
import type { RecordReader } from './read.ts';
import { asRead, bytesOf, fromWire, toWire, type WireSet } from './wire.ts';

/** Nobody resolves a marker, so its TTL can serve as a counter. */
const FIRST_GUARD_TTL = 300;
const LAST_GUARD_TTL = 3600;

/** What one change adds to a request. A guard that adds nothing is checked by reading. */
interface Entries {
  readonly deletion?: WireSet | undefined;
  readonly addition?: WireSet | undefined;
}

interface ChangeReply {
  readonly id?: string;
  readonly status?: string;
  readonly additions?: readonly WireSet[];
}

/**
 * A deletion must match what is stored, so a deletion with an addition is a compare-and-swap. Google does not say
 * whether it checks, skips or refuses a pair that changes nothing. So a marker is guarded by changing its TTL.
 */
function entriesOf(change: Change): Entries {
  const { before, after, markerOf } = change;
  if (kindOf(change) !== 'guard') return { deletion: before && asRead(before), addition: after && toWire(after) };
  if (!markerOf || !before || before.unmodelled) return {};
  const deletion = asRead(before);
  const isCounting = before.ttl >= FIRST_GUARD_TTL && before.ttl < LAST_GUARD_TTL;
  return { deletion, addition: { ...deletion, ttl: isCounting ? before.ttl + 1 : FIRST_GUARD_TTL } };
}

export function weigh(change: Change): Weight {
  const { deletion, addition } = entriesOf(change);
  const [deletions, additions] = [deletion ? 1 : 0, addition ? 1 : 0];
  let bytes = 0;
  for (const set of [deletion, addition])
    for (const rrdata of set?.rrdatas ?? []) bytes += bytesOf(change.key.type, rrdata);
  return { deletions, additions, changes: deletions + additions, bytes };
}

export async function apply(
  api: Api,
  reader: RecordReader,
  zone: Zone,
  changes: readonly Change[],
  caller: Caller,
): Promise<WriteResult> {
  const body = { deletions: [] as WireSet[], additions: [] as WireSet[] };
  const unsent: Change[] = [];
  for (const change of changes) {
    const { deletion, addition } = entriesOf(change);
    if (deletion) body.deletions.push(deletion);
    if (addition) body.additions.push(addition);
    if (!deletion && !addition) unsent.push(change);
  }
  const names = unsent.map(({ key }) => key.name);
  checkGuards(unsent, await reader.readNames(zone, names, caller));
  if (unsent.length === changes.length) return {};

  const path = `${pathOf(zone)}/changes`;
  return api.write(caller, { operation: 'changes.create', zone, path, body }, ({ id, additions = [] }: ChangeReply) => {
    if (!id) throw new Error('the reply does not confirm the change');
    // The reply comes last, so that its spelling of a set replaces ours.
    const added = byKey([...body.additions, ...additions].map(fromWire));
    const stored = changes.flatMap(({ key, after }) => {
      const set = added.get(keyOf(key));
      return set && after && (set.stored || !sameContent(set, after)) ? set : [];
    });
    return { stored, receipt: `${path}/${encodeURIComponent(id)}` };
  });
}

/** A receipt is the path of a change. */
export function isDone(api: Api, receipt: string, caller: Caller): Promise<boolean> {
  const call = { operation: 'changes.get', path: receipt, query: { fields: 'status' } } as const;
  return api.read(caller, call, ({ status }: ChangeReply) => status === 'done');
}

function byKey(sets: readonly RecordSet[]): Map<string, RecordSet> {
  return new Map(sets.map((set) => [keyOf(set), set]));
}

function checkGuards(guards: readonly Change[], current: readonly RecordSet[]): void {
  const found = byKey(current);
  const broken = guards.find(({ key, before }) => {
    const set = found.get(keyOf(key));
    return before && set ? !sameContent(before, set) : before !== set;
  });
  if (broken) throw new ProviderError('stale', `${keyOf(broken.key)} changed since it was read, so read it again.`);
}
