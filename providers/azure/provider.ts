import type { Clock } from '../../src/base/clock.ts';
import { ProviderError } from '../../src/base/errors.ts';
import type { Change } from '../../src/dns/change.ts';
import { canonicalName, zoneMayPassFilter } from '../../src/dns/names.ts';
import { keyOf, recordSet, type RecordSet } from '../../src/dns/record-set.ts';
import { plainForm, type SetLimits } from '../../src/provider/plain-dns.ts';
import type {
  Caller,
  CheckResult,
  Listing,
  Provider,
  ProviderContext,
  Quota,
  Weight,
  WriteResult,
  Zone,
  ZoneRates,
} from '../../src/provider/provider.ts';
import type { ApiZone, AzureApi } from './api.ts';
import { checkLinks, checkRole } from './check.ts';
import { weightOf, ZoneWrites } from './writes.ts';

const MOST_VALUES = 20;
/** Enough for a change of type at a name with several sets, and few enough to send at once and to read again. */
const REQUEST_LIMITS = { changes: 16 };

/**
 * Resource Manager's buckets for one identity in one subscription hold 250 reads and 200 writes, and refill by 25 and
 * 10 a second. What these leave is for listings and for reading names again.
 */
function subscriptionQuotas(share: number): Record<string, Quota> {
  return {
    reads: { burst: 100 * share, perSecond: 20 * share, reserve: 30 * share },
    writes: { burst: 180 * share, perSecond: 9 * share, reserve: 40 * share },
  };
}

export class AzureProvider implements Provider {
  readonly name: string;
  readonly capabilities = { sharedSets: true, setIdentifiers: false };
  readonly quotas: Readonly<Record<string, Quota>>;
  private readonly setLimits: SetLimits;
  /** By name, which is unique in a resource group. */
  private zones = new Map<string, ApiZone>();
  private readonly writes = new Map<string, ZoneWrites>();

  constructor(
    private readonly api: AzureApi,
    private readonly context: ProviderContext,
    private readonly clock: Clock,
  ) {
    this.name = api.service.provider;
    this.quotas = subscriptionQuotas(api.config.rateShare);
    this.setLimits = {
      minTtl: 1,
      bytes: api.config.txtBytes,
      bytesOf: ({ type }, value) => (type === 'TXT' ? Buffer.byteLength(value) : 0),
    };
  }

  async listZones(caller: Caller): Promise<Zone[]> {
    const { service, config, tokens } = this.api;
    const { domainFilter, zoneIds } = this.context;
    const visible = await this.api.listZones(caller);
    if (visible.length === 0) {
      const message = `The resource group ${config.resourceGroup} has no ${service.title} zone that ${tokens.principal} may read; check --provider and --azure-resource-group, and give it the role ${service.role} on the zone.`;
      throw new ProviderError('denied', message);
    }
    // As in external-dns, a filter is a resource id or the end of one, such as the zone's name.
    const endings = zoneIds.map((id) => `/${id.toLowerCase().replace(/^\//, '')}`);
    const chosen = visible
      .map((zone) => ({ ...zone, name: canonicalName(zone.name) }))
      .filter(({ name }) => zoneMayPassFilter(name, domainFilter))
      .filter(({ id }) => endings.length === 0 || endings.some((ending) => id.toLowerCase().endsWith(ending)));
    this.zones = new Map(chosen.map((zone) => [zone.name, zone]));
    return chosen.map(({ name, maxNumberOfRecordSets: limit }) => ({
      id: name,
      name,
      visibility: service.visibility,
      requestLimits: REQUEST_LIMITS,
      capacity: limit ? { limit, counts: 'sets' } : undefined,
    }));
  }

  async listRecords(zone: Zone, caller: Caller): Promise<Listing> {
    this.writes.get(zone.name)?.prune();
    return { sets: await this.listSets(zone, caller) };
  }

  /** Azure cannot read a name, only one type at a name. If that would use up the zone's gets, a listing is quicker. */
  async readNames(zone: Zone, names: readonly string[], caller: Caller): Promise<RecordSet[]> {
    const { types } = this.api.service;
    const wanted = new Set(names);
    const keys = [...wanted].flatMap((name) =>
      types.map((type) => ({ name, type: name === zone.name && type === 'CNAME' ? 'SOA' : type })),
    );
    if (keys.length > (this.api.ratesOf(zone.name).available('bulk').gets ?? 0))
      return (await this.listSets(zone, caller)).filter(({ name }) => wanted.has(name));
    const versions = await Promise.all(keys.map((key) => this.api.get(zone.name, key, caller)));
    return versions.flatMap((version) => version?.set ?? []);
  }

  storedForm(zone: Zone, set: RecordSet): RecordSet | string {
    const cut = set.values.length > MOST_VALUES ? recordSet(set, set.ttl, set.values.slice(0, MOST_VALUES)) : set;
    return plainForm(zone, cut, this.setLimits);
  }

  weigh(change: Change): Weight {
    return weightOf(change);
  }

  ratesOf(zone: Zone): ZoneRates {
    return this.api.ratesOf(zone.name);
  }

  apply(zone: Zone, changes: readonly Change[], caller: Caller): Promise<WriteResult> {
    const writes = this.writes.get(zone.name) ?? new ZoneWrites(this.api, zone.name, this.clock);
    this.writes.set(zone.name, writes);
    return writes.apply(changes, caller);
  }

  async check(zones: readonly Zone[], caller: Caller): Promise<CheckResult[]> {
    const results: CheckResult[] = [];
    for (const zone of zones.flatMap(({ name }) => this.zones.get(name) ?? []))
      results.push(await checkRole(this.api, zone, caller), ...checkLinks(zone));
    return results;
  }

  /** Pages are no snapshot, so a set that is written meanwhile can appear on two of them. */
  private async listSets(zone: Zone, caller: Caller): Promise<RecordSet[]> {
    return [...new Map((await this.api.listSets(zone.name, caller)).map((set) => [keyOf(set), set])).values()];
  }
}
