import { isWithin } from '../../src/dns/names.ts';
import type { RecordSet } from '../../src/dns/record-set.ts';
import type { Caller, Zone } from '../../src/provider/provider.ts';
import { pathOf, type Api } from './api.ts';
import { fromWire } from './wire.ts';

/** The names of one pod's move: its own and its Service's, each with a marker. These never cost a listing. */
const FEW_NAMES = 4;

export class RecordReader {
  /** By zone id, how many requests its last listing took. */
  private readonly listingCosts = new Map<string, number>();

  constructor(private readonly api: Api) {}

  async readZone(zone: Zone, caller: Caller): Promise<RecordSet[]> {
    const pages = await this.pages(zone, caller);
    this.listingCosts.set(zone.id, pages.length);
    return pages.flat();
  }

  /** A request reads only one name, so for many names it is cheaper to list the zone. */
  async readNames(zone: Zone, names: readonly string[], caller: Caller): Promise<RecordSet[]> {
    const wanted = new Set(names.filter((name) => isWithin(name, zone.name)));
    const sets =
      wanted.size > Math.max(FEW_NAMES, this.listingCosts.get(zone.id) ?? 0)
        ? await this.readZone(zone, caller)
        : (await Promise.all([...wanted].map((name) => this.pages(zone, caller, { name: `${name}.` })))).flat(2);
    return sets.filter(({ name }) => wanted.has(name));
  }

  private pages(zone: Zone, caller: Caller, query?: { name: string }): Promise<RecordSet[][]> {
    const call = { operation: 'resourceRecordSets.list', zone, path: `${pathOf(zone)}/rrsets`, query } as const;
    return this.api.pages(caller, call, 'rrsets', fromWire);
  }
}
