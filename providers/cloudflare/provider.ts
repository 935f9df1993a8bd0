import pLimit from 'p-limit';
import type { Change } from '../../src/dns/change.ts';
import { canonicalName, zoneMayPassFilter } from '../../src/dns/names.ts';
import type { RecordSet } from '../../src/dns/record-set.ts';
import { applyAtOnce, readChecked, type UncheckedStore } from '../../src/provider/checked-writes.ts';
import { ProviderError } from '../../src/base/errors.ts';
import type {
  Caller,
  Listing,
  Provider,
  ProviderContext,
  Quota,
  Weight,
  WriteResult,
  Zone,
} from '../../src/provider/provider.ts';
import type { ApiRecord, ApiZone, CloudflareApi } from './api.ts';
import { RecordInTheWay } from './failures.ts';
import { Census, failsSomeFilter, queriesFor } from './name-queries.ts';
import { operationCount, toBatch, toSets } from './records.ts';
import { limitsOfPlan, storedForm, type PlanLimits } from './stored-form.ts';

const WINDOW_SECONDS = 300;
const USUAL_REQUEST_LIMIT = 1200;
/** Stays below Cloudflare's other limit, of 200 requests a second from one IP address. */
const LARGEST_BURST = 150;
const QUERIES_AT_ONCE = 8;

interface Settings {
  readonly proxiedByDefault: boolean;
  readonly requestLimit: number;
}

const isInternal = ({ type }: ApiZone): boolean => type === 'internal';

/** A full bucket and five minutes of refill come to a little less than the limit. */
function requestQuota(limit: number): Quota {
  const burst = Math.min(LARGEST_BURST, limit / 8);
  return { burst, perSecond: (limit * 0.85) / WINDOW_SECONDS, reserve: burst / 5 };
}

/** How many unwanted records are worth reading to save one request. The higher the request limit, the fewer. */
function worthOfRequest(limit: number): number {
  return Math.max(100, (2000 * USUAL_REQUEST_LIMIT) / limit);
}

export class CloudflareProvider implements Provider {
  readonly name = 'cloudflare';
  readonly capabilities = { sharedSets: true, setIdentifiers: false };
  readonly quotas: Readonly<Record<string, Quota>>;
  private readonly limits = new Map<string, PlanLimits>();
  /** Cached by zone id and plan, so that listing the zones again needs no request for each zone. */
  private readonly recordQuotas = new Map<string, number | undefined>();
  private readonly censuses = new Map<string, Census>();
  private hasSeenFiltersJoined = false;

  constructor(
    private readonly api: CloudflareApi,
    private readonly context: ProviderContext,
    private readonly settings: Settings,
  ) {
    this.quotas = { requests: requestQuota(settings.requestLimit) };
  }

  async listZones(caller: Caller): Promise<Zone[]> {
    const { domainFilter, zoneIds } = this.context;
    const visible = await this.api.listZones(caller);
    if (visible.length === 0) {
      throw new ProviderError('denied', 'The Cloudflare API token sees no zone; grant it Zone Read on yours.');
    }
    const chosen = visible
      .map((zone) => ({ ...zone, name: canonicalName(zone.name) }))
      // An internal zone can be the DNS root, whose name is empty here. poddns does not write to the root.
      .filter(({ name }) => name !== '')
      .filter(
        ({ id, name }) => (zoneIds.length === 0 || zoneIds.includes(id)) && zoneMayPassFilter(name, domainFilter),
      );
    // While a domain moves between accounts it is listed twice, and only the active copy is served.
    const active = new Set(chosen.filter((it) => it.status === 'active' && !isInternal(it)).map(({ name }) => name));
    const served = chosen.filter((it) => it.status === 'active' || isInternal(it) || !active.has(it.name));
    return Promise.all(served.map((zone) => this.describe(zone, caller)));
  }

  async listRecords(zone: Zone, caller: Caller): Promise<Listing> {
    const sets = toSets(await this.api.listRecords(zone, caller));
    const census = new Census();
    for (const { name, values } of sets) census.add(name, values.length);
    this.censuses.set(zone.id, census);
    // A write reads its record ids afresh, so a cached zone need not hold them.
    return { sets: sets.map(({ stored, ...set }) => set) };
  }

  async readNames(zone: Zone, names: readonly string[], caller: Caller): Promise<RecordSet[]> {
    const wanted = new Set(names);
    return (await this.query(zone, wanted, caller, true)).filter(({ name }) => wanted.has(name));
  }

  storedForm(zone: Zone, set: RecordSet): RecordSet | string {
    return storedForm(zone, set, this.limits.get(zone.id) ?? limitsOfPlan(), this.settings.proxiedByDefault);
  }

  weigh(change: Change): Weight {
    return { operations: operationCount(change) };
  }

  async apply(zone: Zone, changes: readonly Change[], caller: Caller): Promise<WriteResult> {
    const store: UncheckedStore = {
      read: (names) => this.readNames(zone, names, caller),
      write: (writes) => this.write(zone, writes, caller),
    };
    try {
      return await applyAtOnce(changes, store);
    } catch (error) {
      if (error instanceof RecordInTheWay) await readChecked(changes, store);
      throw error;
    }
  }

  private async write(zone: Zone, changes: readonly Change[], caller: Caller): Promise<void> {
    const batch = toBatch(changes);
    if (Object.values(batch).every((operations) => operations.length === 0)) return;
    await this.api.batch(zone, batch, caller);
    for (const { key, before, after } of changes) {
      this.censuses.get(zone.id)?.add(key.name, (after?.values.length ?? 0) - (before?.values.length ?? 0));
    }
  }

  private async query(zone: Zone, names: Set<string>, caller: Caller, severalFilters: boolean): Promise<RecordSet[]> {
    const census = this.censuses.get(zone.id) ?? new Census();
    const queries = queriesFor(names, {
      census,
      severalFilters,
      recordsPerRequest: worthOfRequest(this.settings.requestLimit),
    });
    const replies = await pLimit(QUERIES_AT_ONCE).map(queries, (query) => this.api.listRecords(zone, caller, query));
    const combined = queries.flatMap((query, index) => (Object.keys(query).length > 1 ? [{ query, index }] : []));
    this.hasSeenFiltersJoined ||= combined.some(({ query, index }) =>
      replies[index]?.some(({ name }) => failsSomeFilter(canonicalName(name), query)),
    );
    // Filters joined by "and" would make a taken name look free, so an empty reply counts only once "or" has been seen.
    if (combined.length > 0 && !this.hasSeenFiltersJoined) return this.query(zone, names, caller, false);
    return toSets(new Map<string, ApiRecord>(replies.flat().map((record) => [record.id, record])).values());
  }

  private async describe(zone: ApiZone, caller: Caller): Promise<Zone> {
    const { id, name, plan } = zone;
    const limits = limitsOfPlan(plan?.legacy_id);
    this.limits.set(id, limits);
    const key = `${id} ${plan?.legacy_id}`;
    if (!this.recordQuotas.has(key)) {
      // One zone's trouble must not hide the others. Without a known quota, Cloudflare's refusal says when it is full.
      await this.api.recordQuota(zone, caller).then(
        (quota) => this.recordQuotas.set(key, quota),
        () => undefined,
      );
    }
    const limit = this.recordQuotas.get(key);
    const capacity = limit === undefined ? undefined : { limit, counts: 'values' as const };
    const visibility = isInternal(zone) ? 'private' : 'public';
    return { id, name, visibility, requestLimits: { operations: limits.batchOperations }, capacity };
  }
}
