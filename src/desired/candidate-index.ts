import { compareText } from '../base/wording.ts';
import type { CandidateRecord } from './candidate.ts';

/** Up to this many changes at one name are made one by one. For more, sorting again is less work. */
const FEW_CHANGES = 32;
const NONE: readonly never[] = [];

interface Changes {
  readonly added: Set<CandidateRecord>;
  readonly removed: Set<CandidateRecord>;
}

/** The candidates at each name. Changes wait for the next read of their name, so that a burst of them stays linear. */
export class CandidateIndex {
  private readonly sorted = new Map<string, readonly CandidateRecord[]>();
  private readonly changes = new Map<string, Changes>();

  names(): Iterable<string> {
    return this.sorted.keys();
  }

  /** In rank order. */
  at(name: string): readonly CandidateRecord[] {
    const before = this.sorted.get(name) ?? NONE;
    const changes = this.changes.get(name);
    if (!changes) return before;
    const after = withChanges(before, changes);
    this.changes.delete(name);
    this.sorted.set(name, after);
    return after;
  }

  add(candidate: CandidateRecord): void {
    const { name } = candidate;
    if (!this.sorted.has(name)) return void this.sorted.set(name, [candidate]);
    const { added, removed } = this.changesAt(name);
    if (!removed.delete(candidate)) added.add(candidate);
  }

  /** The candidate must have been added. */
  remove(candidate: CandidateRecord): void {
    const { name } = candidate;
    const { added, removed } = this.changesAt(name);
    if (!added.delete(candidate)) removed.add(candidate);
    if ((this.sorted.get(name)?.length ?? 0) + added.size > removed.size) return;
    this.sorted.delete(name);
    this.changes.delete(name);
  }

  private changesAt(name: string): Changes {
    let changes = this.changes.get(name);
    if (!changes) this.changes.set(name, (changes = { added: new Set(), removed: new Set() }));
    return changes;
  }
}

function byRank(left: CandidateRecord, right: CandidateRecord): number {
  return left.origin.rank - right.origin.rank || compareText(left.value ?? '', right.value ?? '');
}

function withChanges(before: readonly CandidateRecord[], { added, removed }: Changes): readonly CandidateRecord[] {
  if (added.size + removed.size > FEW_CHANGES)
    return [...before.filter((it) => !removed.has(it)), ...added].toSorted(byRank);
  let after = before;
  for (const candidate of removed) {
    const index = after.indexOf(candidate);
    if (index >= 0) after = after.toSpliced(index, 1);
  }
  for (const candidate of added) after = after.toSpliced(placeFor(candidate, after), 0, candidate);
  return after;
}

/** After all that rank before it or with it. */
function placeFor(candidate: CandidateRecord, sorted: readonly CandidateRecord[]): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (byRank(sorted[middle] as CandidateRecord, candidate) <= 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
