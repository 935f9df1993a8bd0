import pLimit from 'p-limit';
import type { Change } from '../../src/dns/change.ts';
import type { RecordSet } from '../../src/dns/record-set.ts';
import { firstStale } from '../../src/provider/plain-dns.ts';
import type { Caller, Listing } from '../../src/provider/provider.ts';
import type { NameServer } from './name-server.ts';
import type { Snapshot } from './snapshot.ts';
import { catchUp, transferZone } from './transfer.ts';

/**
 * Reads one zone. Queries cannot tell a name's own records from a wildcard's, and stop at a delegation, so names are
 * read from a copy of the zone that IXFR brings up to date. The copy is kept only once names have been asked for.
 */
export class ZoneReader {
  private copy: Snapshot | undefined;
  private lastStale: readonly Change[] | undefined;
  private readonly oneAtATime = pLimit(1);

  constructor(
    private readonly server: NameServer,
    private readonly zone: string,
  ) {}

  /** Always transfers the zone. An unchanged serial proves nothing: pdnsutil, for one, edits a zone without raising it. */
  async list(caller: Caller, knownVersion?: string): Promise<Listing | 'unchanged'> {
    const { snapshot, digest } = await transferZone(this.server, this.zone, caller);
    this.copy &&= snapshot;
    return digest === knownVersion ? 'unchanged' : { sets: snapshot.allSets(), version: digest };
  }

  readNames(names: readonly string[], caller: Caller): Promise<RecordSet[]> {
    return this.oneAtATime(async () => {
      const current =
        (await this.caughtUpCopy(caller)) ?? (await transferZone(this.server, this.zone, caller)).snapshot;
      this.copy = current;
      return [...new Set(names)].flatMap((name) => current.setsAt(name));
    });
  }

  noteStale(changes: readonly Change[]): void {
    this.lastStale = changes;
  }

  private async caughtUpCopy(caller: Caller): Promise<Snapshot | undefined> {
    const { copy, lastStale } = this;
    const current = copy && (await catchUp(this.server, copy, caller));
    this.copy = this.lastStale = undefined;
    // If the failed write's prerequisites hold in the copy, the copy has missed an edit that left the serial unchanged.
    return current && lastStale && !firstStale(lastStale, (name) => current.setsAt(name)) ? undefined : current;
  }
}
