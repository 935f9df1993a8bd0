import { messageOf, ProviderError, type FailureKind } from '../../src/base/errors.ts';
import { kindOf, type Change } from '../../src/dns/change.ts';
import { keyOf, sameContent, sameValues, sortedValues, type RecordSet, type SetKey } from '../../src/dns/record-set.ts';
import { isParkingCname } from '../../src/dns/parked-name.ts';
import type { Caller } from '../../src/provider/provider.ts';
import type { AzureApi, Version } from './api.ts';
import type { LostWrites } from './lost-writes.ts';
import type { Rate } from './services.ts';

const MOST_MARKER_TRIES = 6;
const OPERATIONS = { creates: 'CreateRecordSet', updates: 'UpdateRecordSet', deletes: 'DeleteRecordSet' };

export function rateOf(before: unknown, after: unknown): Rate & keyof typeof OPERATIONS {
  return !after ? 'deletes' : before ? 'updates' : 'creates';
}

interface Context {
  readonly api: AzureApi;
  readonly zone: string;
  readonly caller: Caller;
  /** Each set as it was last read or written. */
  readonly versions: Map<string, Version | undefined>;
  readonly lostWrites: LostWrites;
}

type MarkerChange = Change & { readonly markerOf: SetKey };

const isMarker = (change: Change): change is MarkerChange => change.markerOf !== undefined;
const hasMore = (set: RecordSet | undefined, than: RecordSet | undefined): boolean =>
  set?.values.some((value) => !than?.values.includes(value)) ?? false;

/**
 * Writes one name's sets and their markers, in an order that is safe to stop at any point:
 *
 * 1. Markers gain their new claims.
 * 2. Data is written. Sets that are in the way of a new type are deleted just before it is created.
 * 3. Markers lose their old claims.
 */
export class NameWrite {
  failure: ProviderError | undefined;
  readonly pointsAtNames: boolean;
  private readonly markers: readonly MarkerChange[];
  private readonly data: readonly Change[];
  /** The sets that we have changed and not changed back, and those for which no reply came. */
  private readonly changed = new Set<string>();
  private readonly unanswered = new Set<string>();

  constructor(
    readonly name: string,
    changes: readonly Change[],
    private readonly context: Context,
  ) {
    const isAtRisk = (change: Change): boolean => isMarker(change) && context.lostWrites.mayLand(change.key);
    const writes = changes.filter((change) => kindOf(change) !== 'guard' || isAtRisk(change));
    this.markers = writes.filter(isMarker);
    this.data = writes.filter((change) => !isMarker(change));
    this.pointsAtNames = this.data.some(({ key, after }) => key.type === 'SRV' && after);
  }

  get mayHaveLanded(): boolean {
    return this.changed.size + this.unanswered.size > 0;
  }

  /** Why nothing can be done for now, if all that is asked is to drop claims that a lost write still needs. */
  heldBack(): ProviderError | undefined {
    const isHeld = ({ before, after, markerOf }: MarkerChange): boolean =>
      !hasMore(after, before) && this.context.lostWrites.mayLand(markerOf);
    if (this.data.length > 0 || this.markers.length === 0 || !this.markers.every(isHeld)) return undefined;
    const message = `Azure did not answer a write to ${this.name} and may still carry it out, so the marker is kept for two minutes.`;
    return new ProviderError('refused', message);
  }

  /** Never rejects. See `failure`. */
  async run(): Promise<void> {
    try {
      await all(this.markers.map((marker) => this.write(marker, this.claimed(marker))));
      await this.writeData();
    } catch (error) {
      this.failure = asProviderError(error);
      await Promise.allSettled(this.markers.map((marker) => this.withdraw(marker)));
      return;
    }
    const released = this.markers.filter(({ markerOf }) => !this.context.lostWrites.mayLand(markerOf));
    await all(released.map((marker) => this.insist(marker, marker.after, ['throttled']))).catch((error: unknown) => {
      this.failure = asProviderError(error);
    });
  }

  storedOtherwise(): RecordSet[] {
    return [...this.markers, ...this.data].flatMap(({ key, after }) => {
      const stored = this.versionOf(key)?.set;
      return stored && !(after && sameContent(stored, after)) ? [stored] : [];
    });
  }

  /**
   * The marker while its data is being written. In a shared set a claim lists its values, and a value that no claim
   * lists is never removed. So while values leave the set, the marker holds the old claim beside the new one.
   */
  private claimed({ before, after, markerOf }: MarkerChange): RecordSet | undefined {
    if (!after || !hasMore(after, before)) return before;
    const data = this.data.find(({ key }) => keyOf(key) === keyOf(markerOf));
    const needsOldClaim = hasMore(data?.before, data?.after) || this.context.lostWrites.mayLand(markerOf);
    return before && needsOldClaim ? { ...after, values: sortedValues([...before.values, ...after.values]) } : after;
  }

  /** Takes back a claim whose data did not follow, since the set may now be someone else's. */
  private async withdraw(marker: MarkerChange): Promise<void> {
    const data = keyOf(marker.markerOf);
    if (!this.changed.has(keyOf(marker.key)) || this.changed.has(data) || this.unanswered.has(data)) return;
    if (await this.wasCreatedByTwin(marker)) return;
    // Left on a stranger's set, the claim would make it ours. So it is also sent again after a lost reply.
    const isContested = this.failure?.kind === 'stale';
    await this.insist(marker, marker.before, isContested ? ['throttled', 'unavailable'] : ['throttled']);
    this.changed.delete(keyOf(marker.key));
  }

  /** While the leader changes, the other replica may have seen our new marker and created the same set under it. */
  private async wasCreatedByTwin({ markerOf }: MarkerChange): Promise<boolean> {
    const { api, zone, caller } = this.context;
    const wanted = this.data.find(({ key, before }) => !before && keyOf(key) === keyOf(markerOf))?.after;
    if (!wanted || this.failure?.kind !== 'stale') return false;
    const found = await api.get(zone, markerOf, caller).catch(() => undefined);
    return found !== undefined && sameValues(found.set.values, wanted.values);
  }

  private async writeData(): Promise<void> {
    const excludes = (left: Change, right: Change): boolean =>
      left.key.name === right.key.name && (left.key.type === 'CNAME') !== (right.key.type === 'CNAME');
    const created = this.data.filter(({ before }) => !before);
    // An old marker of external-dns sits at the name itself, so it too is in the way of a CNAME.
    const blockers = [...this.data, ...this.markers].filter(
      (it) => !it.after && created.some((to) => excludes(it, to)),
    );
    const successors = created.filter((to) => blockers.some((it) => excludes(it, to)));
    const others = this.data.filter((it) => !blockers.includes(it) && !successors.includes(it));
    await all([...others.map((change) => this.write(change, change.after)), this.replace(blockers, successors)]);
  }

  /**
   * Between the deletes and the creates the name does not exist, and a resolver that asks then remembers that. So the
   * room in the rates is taken first, and it is all one call, which no pause or change of leader can split.
   */
  private async replace(blockers: readonly Change[], successors: readonly Change[]): Promise<void> {
    if (blockers.length === 0) return;
    const { api, zone, caller } = this.context;
    const rates = api.ratesOf(zone);
    const tiers = [blockers.filter((it) => !isMarker(it)), blockers.filter(isMarker)];
    const restore = async (signal: AbortSignal): Promise<void> => {
      if (successors.some(({ key }) => this.changed.has(keyOf(key)) || this.unanswered.has(keyOf(key)))) return;
      // Parking replaces the address of a pod that is gone, and that address must not come back.
      if (successors.some(({ after }) => after && isParkingCname(after))) return;
      const putBack = async (change: Change): Promise<void> => {
        await rates.spendNow({ creates: 1 }, () => this.send(change, change.before, signal));
        this.changed.delete(keyOf(change.key));
      };
      for (const tier of tiers.toReversed())
        await all(tier.filter(({ key }) => this.changed.has(keyOf(key))).map(putBack));
    };
    await rates.spend({ deletes: blockers.length, creates: successors.length }, () =>
      caller.write('ReplaceRecordSet', async (signal) => {
        try {
          for (const step of [...tiers, successors]) await all(step.map((it) => this.send(it, it.after, signal)));
        } catch (error) {
          // If the old sets cannot be put back either, `changed` says so, and the core reads the name again.
          await restore(signal).catch(() => undefined);
          throw error;
        }
      }),
    );
  }

  /** A marker holds no address that could go out of date, so it can be sent again. The caller waits out throttling. */
  private async insist(marker: MarkerChange, wanted: RecordSet | undefined, despite: FailureKind[]): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.write(marker, wanted);
      } catch (error) {
        if (attempt === MOST_MARKER_TRIES || !despite.includes(asProviderError(error).kind)) throw error;
      }
    }
  }

  /** Sends nothing if the set is as wanted already, unless it needs a new ETag to stop a lost write. */
  private async write(change: Change, wanted: RecordSet | undefined): Promise<void> {
    const { api, zone, caller, lostWrites } = this.context;
    const current = this.versionOf(change.key)?.set;
    if (current && wanted ? sameContent(current, wanted) && !lostWrites.mayLand(change.key) : current === wanted)
      return;
    const rate = rateOf(current, wanted);
    await api
      .ratesOf(zone)
      .spend({ [rate]: 1 }, () => caller.write(OPERATIONS[rate], (signal) => this.send(change, wanted, signal)));
  }

  private async send({ key, markerOf }: Change, wanted: RecordSet | undefined, signal: AbortSignal): Promise<void> {
    const { api, zone, versions, lostWrites } = this.context;
    const current = this.versionOf(key);
    try {
      versions.set(keyOf(key), await api.write(zone, { key, current, wanted }, signal));
      this.changed.add(keyOf(key));
      lostWrites.noteWritten(key);
    } catch (error) {
      if (asProviderError(error).kind !== 'unavailable') throw error;
      this.unanswered.add(keyOf(key));
      // Neither a marker that appears late nor data that goes late can leave data without its marker.
      if (markerOf ? current : wanted) lostWrites.add(key, !current);
      throw error;
    }
  }

  private versionOf(key: SetKey): Version | undefined {
    return this.context.versions.get(keyOf(key));
  }
}

/** Unlike `Promise.all`, it lets every request finish before it fails, so that what has landed is known. */
async function all(requests: readonly Promise<void>[]): Promise<void> {
  for (const result of await Promise.allSettled(requests)) if (result.status === 'rejected') throw result.reason;
}

function asProviderError(error: unknown): ProviderError {
  return error instanceof ProviderError ? error : new ProviderError('unavailable', messageOf(error), { cause: error });
}
