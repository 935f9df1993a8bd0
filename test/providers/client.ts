import type { Change } from '../../src/dns/change.ts';
import { isWithin } from '../../src/dns/names.ts';
import { keyOf, sortedValues, type RecordSet, type SetKey } from '../../src/dns/record-set.ts';
import { ProviderClient } from '../../src/provider/client.ts';
import type { Caller, Provider, Zone } from '../../src/provider/provider.ts';

export const create = (after: RecordSet): Change => ({ key: after, after });
export const update = (before: RecordSet, after: RecordSet): Change => ({ key: before, before, after });
export const remove = (before: RecordSet): Change => ({ key: before, before });
export const guard = (set: RecordSet): Change => ({ key: set, before: set, after: set });
export const guardAbsent = (key: SetKey): Change => ({ key });
export const marking = (markerOf: SetKey, change: Change): Change => ({ ...change, markerOf });

/** What sets answer, in a fixed order and without the provider's own notes. */
export function contentOf(sets: readonly RecordSet[]) {
  return sets
    .map(({ name, type, ttl, values, properties, unmodelled, setIdentifier }) => ({
      key: keyOf({ name, type, setIdentifier }),
      ttl,
      values,
      properties: properties ?? {},
      unmodelled,
    }))
    .sort((left, right) => (left.key < right.key ? -1 : 1));
}

/** One provider on one zone, used the way a zone writer uses it. */
export class ZoneClient {
  /** For clients that share one account's quota. */
  throttledRetries = 0;

  static async open(provider: Provider, zoneName: string): Promise<ZoneClient> {
    const calls: string[] = [];
    const caller = new ProviderClient(provider, { onCall: (operation) => calls.push(operation) }).caller();
    const zone = (await provider.listZones(caller)).find(({ name }) => name === zoneName);
    if (!zone) throw new Error(`The provider does not list the zone ${zoneName}.`);
    return new ZoneClient(provider, zone, caller, calls);
  }

  private constructor(
    readonly provider: Provider,
    readonly zone: Zone,
    readonly caller: Caller,
    /** The operation of every request sent so far. */
    readonly calls: string[],
  ) {}

  /** A set in its stored form. */
  set(name: string, type: string, values: readonly string[], ttl = 120): RecordSet {
    const stored = this.provider.storedForm(this.zone, { name, type, ttl, values });
    if (typeof stored === 'string') throw new Error(stored);
    return { ...stored, values: sortedValues(stored.values) };
  }

  async list(below = this.zone.name): Promise<RecordSet[]> {
    const listing = await this.provider.listRecords(this.zone, this.caller);
    if (listing === 'unchanged') throw new Error('The provider answered "unchanged" with no version to compare.');
    return listing.sets.filter(({ name }) => isWithin(name, below));
  }

  read(...names: string[]): Promise<RecordSet[]> {
    return this.provider.readNames(this.zone, names, this.caller);
  }

  async get(key: SetKey): Promise<RecordSet> {
    const found = (await this.read(key.name)).find((set) => keyOf(set) === keyOf(key));
    if (!found) throw new Error(`${keyOf(key)} is not in the zone.`);
    return found;
  }

  /** Resolves with each change's `after` as a writer would remember it. */
  async apply(...changes: Change[]): Promise<RecordSet[]> {
    const { stored = [] } = await this.write(changes);
    const storedByKey = new Map(stored.map((set) => [keyOf(set), set]));
    return changes.flatMap(({ after }) => (after ? [storedByKey.get(keyOf(after)) ?? after] : []));
  }

  /** Applies any number of changes, in requests as full as the zone's limits allow. */
  async applyAll(changes: readonly Change[]): Promise<void> {
    const limits = Object.entries(this.zone.requestLimits);
    let batch: Change[] = [];
    let used = limits.map(() => 0);
    for (const change of changes) {
      const weight = this.provider.weigh(change);
      if (batch.length > 0 && limits.some(([name, limit], index) => used[index] + (weight[name] ?? 0) > limit)) {
        await this.write(batch);
        batch = [];
        used = limits.map(() => 0);
      }
      batch.push(change);
      used = limits.map(([name], index) => used[index] + (weight[name] ?? 0));
    }
    if (batch.length > 0) await this.write(batch);
  }

  /** The caller waits out the throttling before the next try. */
  private async write(changes: readonly Change[], triesLeft = this.throttledRetries) {
    try {
      return await this.provider.apply(this.zone, changes, this.caller);
    } catch (error) {
      if (error.kind !== 'throttled' || triesLeft === 0) throw error;
      return this.write(changes, triesLeft - 1);
    }
  }

  close(): void {
    this.provider.close?.();
  }
}
