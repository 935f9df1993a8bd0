import { kindOf, type Change } from '../../src/dns/change.ts';
import { zoneMayPassFilter } from '../../src/dns/names.ts';
import { keyOf, type RecordSet } from '../../src/dns/record-set.ts';
import { applyInSteps, onlyRefusal } from '../../src/provider/checked-writes.ts';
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
import { setKeyOf, toEndpointChanges, toSets, wantedEndpoint } from './endpoints.ts';
import { asSent, noteChanges } from './notes.ts';
import { Scope } from './scope.ts';
import type { Endpoint, Sidecar } from './sidecar.ts';

/** Many sidecars make one call of their own for each set, and must finish within their server's write timeout. */
const REQUEST_LIMITS = { sets: 200 };

export class WebhookProvider implements Provider {
  readonly name = 'webhook';
  readonly capabilities = { sharedSets: false, setIdentifiers: false };
  readonly quotas = {};
  private scope: Scope;
  /** One reply holds every zone, so zones that are listed at the same time share it. */
  private listing: Promise<Map<string | undefined, RecordSet[]>> | undefined;

  constructor(
    private readonly sidecar: Sidecar,
    private readonly context: ProviderContext,
  ) {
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

  async readNames(_zone: Zone, names: readonly string[], caller: Caller): Promise<RecordSet[]> {
    return atNames(await this.readReturned(caller), names);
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

    let accepted: readonly Change[] = [];
    return applyInSteps(changes, {
      write: async (writes) => {
        await this.write(writes, caller, await this.adjust(writes, caller));
        accepted = writes;
      },
      read: async (names) => {
        const returned = await this.readReturned(caller);
        const notes = noteChanges(accepted, returned);
        accepted = [];
        if (notes.length === 0) return atNames(returned, names);
        // Without its note, only that one set looks unwritten.
        await this.write(notes, caller).catch(onlyRefusal);
        return atNames(await this.readReturned(caller), names);
      },
    });
  }

  private async write(changes: readonly Change[], caller: Caller, adjusted?: Map<string, Endpoint>): Promise<void> {
    try {
      await this.sidecar.applyChanges(toEndpointChanges(changes, adjusted), caller);
    } finally {
      this.listing = undefined;
    }
  }

  /** Sidecars add their defaults here, and drop what they cannot store. As in external-dns, markers do not pass by. */
  private async adjust(changes: readonly Change[], caller: Caller): Promise<Map<string, Endpoint>> {
    const wanted = changes.flatMap((it) => (it.after && !it.markerOf ? [wantedEndpoint(it, it.after)] : []));
    if (wanted.length === 0) return new Map();
    const reply = await this.sidecar.adjust(wanted, caller);
    const adjusted = new Map(reply.map((endpoint) => [keyOf(setKeyOf(endpoint)), endpoint]));
    const wantedKeys = new Set(wanted.map((endpoint) => keyOf(setKeyOf(endpoint))));
    // A set that comes back as another type, as a CNAME does as an alias, is sent as it was asked for.
    const retyped = new Set([...adjusted].filter(([key]) => !wantedKeys.has(key)).map(([, it]) => setKeyOf(it).name));
    const dropped = wanted.map(setKeyOf).find((key) => !adjusted.has(keyOf(key)) && !retyped.has(key.name));
    if (!dropped) return adjusted;
    const message = `The webhook's sidecar does not store ${dropped.name} ${dropped.type}; leave that record out with the publish or ip-families annotation.`;
    throw new ProviderError('refused', message);
  }

  private async readReturned(caller: Caller): Promise<Map<string, RecordSet>> {
    return toSets(await this.sidecar.records(caller));
  }

  private async listByZone(caller: Caller): Promise<Map<string | undefined, RecordSet[]>> {
    const zones = new Map<string | undefined, RecordSet[]>();
    for (const set of asSent(await this.readReturned(caller))) {
      const zone = this.scope.zoneOf(set.name);
      if (!zones.get(zone)?.push(set)) zones.set(zone, [set]);
    }
    return zones;
  }
}

function atNames(returned: ReadonlyMap<string, RecordSet>, names: readonly string[]): RecordSet[] {
  const wanted = new Set(names);
  return asSent(returned).filter(({ name }) => wanted.has(name));
}

function notServed(name: string): string {
  return `${name} is outside the domain filter of the webhook's sidecar; widen that filter or choose another name.`;
}
