import type { Clock } from '../../src/base/clock.ts';
import { ProviderError } from '../../src/base/errors.ts';
import { groupBy } from '../../src/base/groups.ts';
import { kindOf, type Change } from '../../src/dns/change.ts';
import { keyOf, sameContent, type RecordSet, type SetKey } from '../../src/dns/record-set.ts';
import type { Caller, Weight, WriteResult } from '../../src/provider/provider.ts';
import type { AzureApi, Version } from './api.ts';
import { overtaken } from './failures.ts';
import { LostWrites } from './lost-writes.ts';
import { NameWrite, rateOf } from './name-write.ts';

/** The sets that a new one cannot stand beside, and that are worth a read. Azure itself checks for the rarer ones. */
function rivalsOf({ key, before, after, markerOf }: Change): SetKey[] {
  if (before || !after || markerOf) return [];
  return (key.type === 'CNAME' ? ['A', 'AAAA'] : ['CNAME']).map((type) => ({ name: key.name, type }));
}

/** See `Provider.weigh`. `writes` and `reads` count against the subscription, and the zone's own rates against the zone. */
export function weightOf(change: Change): Weight {
  const gets = 1 + rivalsOf(change).length;
  const reading = { changes: 1, gets, reads: gets };
  return kindOf(change) === 'guard' ? reading : { ...reading, writes: 1, [rateOf(change.before, change.after)]: 1 };
}

/**
 * `Provider.apply` for one zone. Azure writes one set at a time, so every set is read first: that checks the guards,
 * finds nearly every failed precondition before anything is written, and gives the ETags that cover the time after.
 */
export class ZoneWrites {
  private readonly lostWrites: LostWrites;
  /** By name, a refusal that could not be reported as one, because other names had been written beside it. */
  private readonly refusals = new Map<string, ProviderError>();

  constructor(
    private readonly api: AzureApi,
    private readonly zone: string,
    clock: Clock,
  ) {
    this.lostWrites = new LostWrites(clock);
  }

  /** Drops what is remembered of names that may never be written again. */
  prune(): void {
    this.refusals.clear();
    this.lostWrites.prune();
  }

  async apply(changes: readonly Change[], caller: Caller): Promise<WriteResult> {
    const { api, zone, lostWrites } = this;
    const versions = new Map<string, Version | undefined>();
    const byName = groupBy(changes, ({ key, markerOf }) => (markerOf ?? key).name);
    const writes = [...byName].map(
      ([name, its]) => new NameWrite(name, its, { api, zone, caller, versions, lostWrites }),
    );
    for (const write of writes) {
      // Repeating a refusal before any request lets the core split the batch. Alone, the name is really tried.
      const refusal = write.heldBack() ?? (writes.length > 1 ? this.refusals.get(write.name) : undefined);
      if (refusal) throw refusal;
    }

    await this.readChecked(changes, versions, caller);
    const run = (chosen: NameWrite[]): Promise<unknown> => Promise.all(chosen.map((write) => write.run()));
    await run(writes.filter(({ pointsAtNames }) => !pointsAtNames));
    // An SRV value must not land before its target, or without it.
    if (!writes.some(({ failure }) => failure)) await run(writes.filter(({ pointsAtNames }) => pointsAtNames));
    return this.resultOf(writes);
  }

  private async readChecked(
    changes: readonly Change[],
    versions: Map<string, Version | undefined>,
    caller: Caller,
  ): Promise<void> {
    const expected = new Map<string, { key: SetKey; before?: RecordSet | undefined }>();
    for (const key of changes.flatMap(rivalsOf)) expected.set(keyOf(key), { key });
    for (const change of changes) expected.set(keyOf(change.key), change);
    await Promise.all(
      [...expected].map(async ([id, { key, before }]) => {
        const version = await this.api.get(this.zone, key, caller);
        if (before && version ? !sameContent(before, version.set) : before || version) throw overtaken(id);
        versions.set(id, version);
      }),
    );
  }

  private resultOf(writes: readonly NameWrite[]): WriteResult {
    const hasLanded = writes.some((write) => write.mayHaveLanded);
    for (const { name, failure } of writes) {
      const isRefused = failure?.kind === 'refused' || failure?.kind === 'full';
      if (isRefused && hasLanded) this.refusals.set(name, failure);
      else this.refusals.delete(name);
    }
    const failure = writes.find((write) => write.failure)?.failure;
    if (!failure) return { stored: writes.flatMap((write) => write.storedOtherwise()) };
    // Only `unavailable` tells the core that a part of its changes may have landed.
    throw hasLanded ? new ProviderError('unavailable', failure.message, { cause: failure }) : failure;
  }
}
