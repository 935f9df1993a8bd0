import { kindOf, type Change } from '../../src/dns/change.ts';
import { zoneMayPassFilter } from '../../src/dns/names.ts';
import type { RecordSet } from '../../src/dns/record-set.ts';
import { applyInSteps } from '../../src/provider/checked-writes.ts';
import { ProviderError } from '../../src/base/errors.ts';
import type {
  Caller,
  CheckResult,
  Listing,
  Provider,
  ProviderContext,
  Weight,
  WriteResult,
  Zone,
} from '../../src/provider/provider.ts';
import { checkSidecar } from './check.ts';
import { toSets } from './endpoints.ts';
import { asSent } from './notes.ts';
import type { Quirks } from './quirks.ts';
import { SidecarReader } from './reader.ts';
import { Scope } from './scope.ts';
import type { Sidecar } from './sidecar.ts';
import { SidecarStore } from './store.ts';
import { UnfinishedWrites } from './unfinished-writes.ts';

/** Each batch costs a few reads of everything that the sidecar serves, so batches are large. */
const LEAST_BATCH_LIMIT = 2000;

export class WebhookProvider implements Provider {
  readonly name = 'webhook';
  readonly capabilities = { sharedSets: false, setIdentifiers: false };
  readonly quotas = {};
  private readonly reader: SidecarReader;
  private readonly requestLimits = { sets: LEAST_BATCH_LIMIT };
  private readonly unfinished = new UnfinishedWrites();
  private scope: Scope;
  /** One reply holds every zone, so zones that are listed at the same time share it. */
  private listing: Promise<Map<string | undefined, RecordSet[]>> | undefined;

  constructor(
    private readonly sidecar: Sidecar,
    private readonly context: ProviderContext,
    private readonly quirks: Quirks,
  ) {
    this.reader = new SidecarReader(sidecar);
    this.scope = new Scope({}, context.domainFilter);
  }

  async listZones(caller: Caller): Promise<Zone[]> {
    const { domainFilter, zoneIds } = this.context;
    this.scope = new Scope(await this.sidecar.negotiate(caller), domainFilter);
    if (this.scope.zoneNames.size === 0) {
      const message = `The webhook at ${this.sidecar.address} names no domains; pass --domain-filter with each zone that it serves.`;
      throw new ProviderError('denied', message);
    }
    return [...this.scope.zoneNames]
      .filter((name) => (zoneIds.length === 0 || zoneIds.includes(name)) && zoneMayPassFilter(name, domainFilter))
      .map((name) => ({ id: name, name, requestLimits: this.requestLimits }));
  }

  async listRecords(zone: Zone, caller: Caller): Promise<Listing> {
    this.listing ??= this.listByZone(caller).finally(() => (this.listing = undefined));
    return { sets: (await this.listing).get(zone.name) ?? [] };
  }

  readNames(_zone: Zone, names: readonly string[], caller: Caller): Promise<RecordSet[]> {
    return this.storeFor(caller).read(names);
  }

  storedForm(_zone: Zone, { properties, ...set }: RecordSet): RecordSet | string {
    if (set.setIdentifier) return 'The webhook provider has no routing policies; remove the set-identifier annotation.';
    if (!this.scope.serves(set.name)) return notServed(set.name);
    const most = set.values.length > 1 ? this.quirks.mostValuesOf(set) : undefined;
    return most === undefined ? set : { ...set, values: set.values.slice(0, most) };
  }

  weigh(change: Change): Weight {
    return { sets: kindOf(change) === 'guard' ? 0 : 1 };
  }

  async apply(_zone: Zone, changes: readonly Change[], caller: Caller): Promise<WriteResult> {
    const outside = changes.find((change) => kindOf(change) !== 'guard' && !this.scope.serves(change.key.name));
    if (outside) throw new ProviderError('refused', notServed(outside.key.name));

    const began = performance.now();
    const store = this.storeFor(caller);
    await store.refuseIfUnfinished(changes);
    const result = await applyInSteps(changes, store).finally(() => (this.listing = undefined));
    this.adaptBatchLimit(changes.length, store.readingMs / (performance.now() - began));
    return result;
  }

  async check([zone]: readonly Zone[], caller: Caller): Promise<CheckResult[]> {
    if (!zone) return [];
    const { omitsFinalDot } = this.quirks.dialect;
    return checkSidecar(zone.name, await this.reader.read(caller), omitsFinalDot, (it) =>
      this.sidecar.adjust(it, caller),
    );
  }

  close(): void {
    this.sidecar.close();
  }

  private storeFor(caller: Caller): SidecarStore {
    return new SidecarStore(this.sidecar, this.reader, this.quirks, this.unfinished, caller);
  }

  /**
   * Each batch reads the whole zone, so with a fixed batch size a first sync would take quadratic time. Batches grow
   * while reads take most of their time. They shrink when writes do, because a move waits for the batch before it.
   */
  private adaptBatchLimit(batchSize: number, shareOfReads: number): void {
    const { sets } = this.requestLimits;
    if (batchSize < sets / 2) return;
    if (shareOfReads > 0.5) this.requestLimits.sets = 2 * sets;
    if (shareOfReads < 0.2) this.requestLimits.sets = Math.max(LEAST_BATCH_LIMIT, sets / 2);
  }

  private async listByZone(caller: Caller): Promise<Map<string | undefined, RecordSet[]>> {
    const zones = new Map<string | undefined, RecordSet[]>();
    const records = await this.reader.read(caller);
    // A write reads its endpoints afresh, so a cached zone need not hold them.
    for (const { stored, ...set } of asSent(toSets(records.select(() => true)), records.types)) {
      const zone = this.scope.zoneOf(set.name);
      if (!zones.get(zone)?.push(set)) zones.set(zone, [set]);
    }
    return zones;
  }
}

function notServed(name: string): string {
  return `${name} is outside the domain filter of the webhook's sidecar; widen that filter or choose another name.`;
}
