import type { ProviderError } from '../../src/base/errors.ts';
import { isAddressType } from '../../src/dns/addresses.ts';
import type { Change } from '../../src/dns/change.ts';
import { keyOf, sortedValues, type RecordSet } from '../../src/dns/record-set.ts';
import {
  blockers,
  hasLanded,
  isContested,
  onlyRefusal,
  readTouched,
  rebased,
  type Found,
  type RetryResult,
  type UncheckedStore,
} from '../../src/provider/checked-writes.ts';
import type { Dialect } from './endpoints.ts';
import type { Quirks } from './quirks.ts';

/** The lowest TTLs that DNS services commonly accept. */
const COMMON_MIN_TTLS = [30, 60, 300];
/** Each try reads everything. When more sets than this fail, the zone writer splits the batch first. */
const MOST_SETS_TRIED_ALONE = 4;
/** Deleting a name gets its absence cached, so a brief fault or a lagging read must not cause it. */
export const STUCK_ADDRESS_GRACE_MS = 5000;

interface RetryStore extends UncheckedStore {
  write(changes: readonly Change[], dialect?: Dialect): Promise<void>;
  isKnownToAccept(ttl: number): boolean;
}

/**
 * A sidecar reports a failed write as a bare HTTP 500, or not at all. This finds the cause by changing one thing at a
 * time and reading back. Every try holds only values that are wanted.
 */
export class StepRetry {
  private mayYetShow: boolean;

  constructor(
    private readonly store: RetryStore,
    private readonly quirks: Quirks,
    private readonly step: readonly Change[],
    private found: Found,
    private readonly refusal: ProviderError | undefined,
  ) {
    this.mayYetShow = !refusal;
  }

  async run(): Promise<RetryResult> {
    await this.trySplitSwaps();
    await this.tryHigherTtls();
    const cut: Change[] = [];
    // A refusal may have stopped the sidecar before it reached sets that are sound, so it blames only a lone set.
    const missed = this.missed();
    for (const change of missed.length <= (this.refusal ? 1 : MOST_SETS_TRIED_ALONE) ? missed : []) {
      if ((await this.send([change])) || change.markerOf || !change.after) continue;
      if (await this.tryFewerValues(change, change.after)) cut.push(change);
      else await this.deleteIfStuck(change);
    }
    return { cut, refusal: this.mayYetShow ? undefined : this.refusal };
  }

  private missed(): Change[] {
    return this.step.filter((change) => !hasLanded(change, this.found));
  }

  /** Returns whether all of the changes now show. Nothing is sent once another writer has changed a set of the step. */
  private async send(changes: readonly Change[], dialect: Partial<Dialect> = {}): Promise<boolean> {
    if (this.step.some((change) => isContested(change, this.found))) return false;
    const pending = rebased(changes, this.found).filter((change) => !hasLanded(change, this.found));
    if (pending.length === 0) return true;
    const refusal = await this.store.write(pending, { ...this.quirks.dialect, ...dialect }).catch(onlyRefusal);
    this.found = await readTouched(this.step, this.store);
    const allShow = pending.every((change) => hasLanded(change, this.found));
    this.mayYetShow ||= !refusal && !allShow;
    return allShow;
  }

  /** Most sidecars apply a request's deletions first. The others fail to create a set that a deletion makes way for. */
  private async trySplitSwaps(): Promise<void> {
    const swappedNames = new Set([...blockers(this.step)].map(({ key }) => key.name));
    const missesSwap = (): boolean => this.missed().some(({ key }) => swappedNames.has(key.name));
    if (this.quirks.dialect.splitsSwaps || !missesSwap()) return;
    await this.send(this.missed(), { splitsSwaps: true });
    if (!missesSwap()) this.quirks.foundSwapsMustBeSplit();
  }

  /** One set is sent again unchanged, to rule out a passing fault, and then with each higher TTL. */
  private async tryHigherTtls(): Promise<void> {
    const ttlOf = ({ after }: Change): number => Math.max(after?.ttl ?? Infinity, this.quirks.dialect.minTtl);
    const [change] = this.missed()
      .filter(({ after }) => after)
      .sort((left, right) => ttlOf(left) - ttlOf(right));
    if (!change || this.store.isKnownToAccept(ttlOf(change))) return;
    const higherTtls = COMMON_MIN_TTLS.filter((ttl) => ttl > ttlOf(change));
    if (higherTtls.length === 0 || (await this.send([change]))) return;
    for (const minTtl of higherTtls) {
      if (await this.send([change], { minTtl })) {
        // If the lower TTL shows after all, the sidecar's reads were only lagging.
        if (this.store.isKnownToAccept(ttlOf(change))) return;
        this.quirks.foundMinTtl(minTtl);
        await this.send(this.missed());
        return;
      }
      if (this.store.isKnownToAccept(minTtl)) return;
    }
  }

  /**
   * First writes only the wanted values that the set already holds, which removes the dead ones. Then searches for the
   * most values that the sidecar stores. Returns whether the set is now as full as the sidecar allows.
   */
  private async tryFewerValues(change: Change, after: RecordSet): Promise<boolean> {
    const present = new Set(this.found.get(keyOf(change.key))?.values);
    const values = after.values.toSorted((left, right) => Number(present.has(right)) - Number(present.has(left)));
    const sendFirst = (count: number): Promise<boolean> =>
      this.send([{ ...change, after: { ...after, values: sortedValues(values.slice(0, count)) } }]);

    let fitting = Math.max(1, values.filter((value) => present.has(value)).length);
    if (fitting === values.length || !(await sendFirst(fitting))) return false;
    // The search includes the full set, in case the fault has passed.
    for (let most = values.length; fitting < most;) {
      const count = Math.ceil((fitting + most) / 2);
      if (await sendFirst(count)) fitting = count;
      else most = count - 1;
    }
    // A failed try may have left other values, or none.
    if (!(await sendFirst(fitting))) return false;
    if (fitting === values.length) return true;
    // If the set has held more values than this, then a value is at fault and not their number.
    if (fitting < Math.max(change.before?.values.length ?? 0, this.quirks.mostValuesOf(change.key) ?? 0)) return false;
    this.quirks.foundMostValues(change.key, fitting);
    return true;
  }

  /** A dead pod's address soon belongs to someone else, so a set that cannot be rid of one is deleted. */
  private async deleteIfStuck({ key, after }: Change): Promise<void> {
    const wanted = new Set(after?.values);
    const dead = this.found.get(keyOf(key))?.values.filter((value) => !wanted.has(value)) ?? [];
    if (!isAddressType(key.type) || dead.length === 0) return;
    if (this.quirks.foundStuck(key, dead) >= STUCK_ADDRESS_GRACE_MS) await this.send([{ key }]);
  }
}
