import { keyOf, sameContent, type RecordSet } from '../dns/record-set.ts';
import type { Change } from '../dns/change.ts';
import type { Owner } from '../ownership/owner.ts';
import type { StoredForm } from '../plan/edits.ts';
import type { ChangeGroup } from '../plan/plan.ts';
import { ZoneContents } from '../ownership/zone-contents.ts';
import type { PlanZone } from '../plan/zones.ts';
import type { ProviderClient } from '../provider/client.ts';
import type { ProviderError } from '../base/errors.ts';
import type { Capabilities, WriteResult, Zone, Urgency } from '../provider/provider.ts';
import { WorkQueue } from './work-queue.ts';

/** One of the provider's zones, with our copy of its contents and what is to be done in it. */
export class ManagedZone implements PlanZone {
  readonly id: string;
  readonly name: string;
  readonly visibility: Zone['visibility'];
  readonly capabilities: Capabilities;
  readonly queue = new WorkQueue();
  readonly storedForm: StoredForm;
  contents: ZoneContents | undefined;
  /** False from a change of leader until the zone has been read again. */
  isTrusted = false;
  /** Why the last listing failed, if it did. */
  listingError: ProviderError | undefined;
  /** The most that it can hold, going by what the provider had no room for. */
  foundFullAt: number | undefined;
  private version: string | undefined;
  /** A listing is no snapshot, so what we wrote or read while it ran is newer than what it says. */
  private touchedWhileListing: Set<string> | undefined;

  constructor(
    public zone: Zone,
    private readonly providerClient: ProviderClient,
    private readonly owner: Owner,
  ) {
    this.id = zone.id;
    this.name = zone.name;
    this.visibility = zone.visibility;
    this.capabilities = providerClient.provider.capabilities;
    this.storedForm = (set) => providerClient.provider.storedForm(this.zone, set);
  }

  /** In the unit that the provider counts. */
  get used(): number {
    return this.contents?.counts[this.zone.capacity?.counts ?? 'sets'] ?? 0;
  }

  get room(): number {
    return Math.min(this.zone.capacity?.limit ?? Infinity, this.foundFullAt ?? Infinity) - this.used;
  }

  growthOf({ changes }: ChangeGroup): number {
    const size = (set: RecordSet | undefined): number =>
      !set ? 0 : this.zone.capacity?.counts === 'values' ? set.values.length : 1;
    return changes.reduce((sum, { before, after }) => sum + size(after) - size(before), 0);
  }

  /** Reads the whole zone. Returns the names that we had markers for, or undefined if nothing has changed. */
  async list(): Promise<string[] | undefined> {
    const touched = (this.touchedWhileListing = new Set<string>());
    try {
      const listing = await this.providerClient.provider.listRecords(
        this.zone,
        this.providerClient.caller(),
        this.version,
      );
      this.foundFullAt = undefined;
      if (listing === 'unchanged') return undefined;
      const formerlyMarked = [...(this.contents?.markedNames() ?? [])];
      // Updating in place keeps a second index of a large zone out of memory.
      if (this.contents) this.contents.replaceAll(listing.sets, touched);
      else this.contents = new ZoneContents(this.owner, listing.sets);
      this.version = touched.size === 0 ? listing.version : undefined;
      return formerlyMarked;
    } finally {
      this.touchedWhileListing = undefined;
    }
  }

  /** Reads some names again. Returns whether they were other than we thought. */
  async reread(names: readonly string[], urgency: Urgency): Promise<boolean> {
    const sets = await this.providerClient.provider.readNames(this.zone, names, this.providerClient.caller(urgency));
    const known = new Map(names.flatMap((name) => this.contents?.at(name) ?? []).map((set) => [keyOf(set), set]));
    const isAsKnown = (set: RecordSet): boolean => {
      const before = known.get(keyOf(set));
      return before !== undefined && sameContent(before, set);
    };
    this.touch(names);
    this.contents?.replace(names, sets);
    return known.size !== sets.length || !sets.every(isAsKnown);
  }

  async write(changes: readonly Change[], urgency: Urgency): Promise<WriteResult> {
    this.version = undefined;
    const { stored = [], receipt } = await this.providerClient.provider.apply(
      this.zone,
      changes,
      this.providerClient.caller(urgency),
    );
    this.touch(changes.map(({ key }) => key.name));
    this.touch(stored.map(({ name }) => name));
    this.contents?.apply(changes);
    for (const set of stored) this.contents?.put(set);
    return { stored, receipt };
  }

  private touch(names: readonly string[]): void {
    this.version = undefined;
    if (this.touchedWhileListing) for (const name of names) this.touchedWhileListing.add(name);
  }
}
