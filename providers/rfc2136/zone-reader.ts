import pLimit from 'p-limit';
import type { Change } from '../../src/dns/change.ts';
import type { RecordSet } from '../../src/dns/record-set.ts';
import { firstStale } from '../../src/provider/plain-dns.ts';
import type { Caller, Listing } from '../../src/provider/provider.ts';
import type { NameServer } from './name-server.ts';
import type { Snapshot } from './snapshot.ts';
import { catchUp, queryVersion, transferZone } from './transfer.ts';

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

  async list(caller: Caller, knownVersion?: string): Promise<Listing | 'unchanged'> {
    if (knownVersion !== undefined && knownVersion === (await queryVersion(this.server, this.zone, caller))) {
      return 'unchanged';
    }
    const snapshot = await transferZone(this.server, this.zone, caller);
    this.copy &&= snapshot;
    return { sets: snapshot.allSets(), version: snapshot.version };
  }

  readNames(names: readonly string[], caller: Caller): Promise<RecordSet[]> {
    return this.oneAtATime(async () => {
      const current = (await this.caughtUpCopy(caller)) ?? (await transferZone(this.server, this.zone, caller));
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
    // A copy that cannot explain a stale write has missed an edit, as when a zone is reloaded under the same serial.
    return current && lastStale && !firstStale(lastStale, (name) => current.setsAt(name)) ? undefined : current;
  }
}
