import { kindOf, type Change } from '../../src/dns/change.ts';
import { zoneMayPassFilter } from '../../src/dns/names.ts';
import type { RecordSet } from '../../src/dns/record-set.ts';
import { applyInSteps } from '../../src/provider/checked-writes.ts';
import { ProviderError } from '../../src/provider/errors.ts';
import type {
  Caller,
  Listing,
  Provider,
  ProviderContext,
  Weight,
  WriteResult,
  Zone,
} from '../../src/provider/provider.ts';
import { SidecarReader } from './reader.ts';
import { Scope } from './scope.ts';
import type { Sidecar } from './sidecar.ts';
import { SidecarStore } from './store.ts';

/** Each batch costs a few reads of everything that the sidecar serves, so batches are large. */
const REQUEST_LIMITS = { sets: 2000 };

export class WebhookProvider implements Provider {
  readonly name = 'webhook';
  readonly capabilities = { sharedSets: false, setIdentifiers: false };
  readonly quotas = {};
  private readonly reader: SidecarReader;
  private scope: Scope;
  /** One reply holds every zone, so zones that are listed at the same time share it. */
  private listing: Promise<Map<string | undefined, RecordSet[]>> | undefined;

  constructor(
    private readonly sidecar: Sidecar,
    private readonly context: ProviderContext,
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
      .map((name) => ({ id: name, name, requestLimits: REQUEST_LIMITS }));
  }

  async listRecords(zone: Zone, caller: Caller): Promise<Listing> {
    this.listing ??= this.listByZone(caller).finally(() => (this.listing = undefined));
    return { sets: (await this.listing).get(zone.name) ?? [] };
  }

  readNames(_zone: Zone, names: readonly string[], caller: Caller): Promise<RecordSet[]> {
    return new SidecarStore(this.sidecar, this.reader, caller).read(names);
  }

  storedForm(_zone: Zone, { properties, ...set }: RecordSet): RecordSet | string {
    if (set.setIdentifier) return 'The webhook provider has no routing policies; remove the set-identifier annotation.';
    return this.scope.serves(set.name) ? set : notServed(set.name);
  }

  weigh(change: Change): Weight {
    return { sets: kindOf(change) === 'guard' ? 0 : 1 };
  }

  async apply(_zone: Zone, changes: readonly Change[], caller: Caller): Promise<WriteResult> {
    const outside = changes.find((change) => kindOf(change) !== 'guard' && !this.scope.serves(change.key.name));
    if (outside) throw new ProviderError('refused', notServed(outside.key.name));

    return applyInSteps(changes, new SidecarStore(this.sidecar, this.reader, caller)).finally(
      () => (this.listing = undefined),
    );
  }

  private async listByZone(caller: Caller): Promise<Map<string | undefined, RecordSet[]>> {
    const zones = new Map<string | undefined, RecordSet[]>();
    for (const set of (await this.reader.read(caller)).sets) {
      const zone = this.scope.zoneOf(set.name);
      if (!zones.get(zone)?.push(set)) zones.set(zone, [set]);
    }
    return zones;
  }
}

function notServed(name: string): string {
  return `${name} is outside the domain filter of the webhook's sidecar; widen that filter or choose another name.`;
}
