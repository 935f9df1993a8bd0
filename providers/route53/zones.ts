import type { Tag } from '@aws-sdk/client-route-53';
import { zoneMayPassFilter } from '../../src/dns/names.ts';
import { ProviderError } from '../../src/base/errors.ts';
import type { Caller, ProviderContext, Weight, Zone } from '../../src/provider/provider.ts';
import type { Api } from './api.ts';
import { isAccessDenied } from './failures.ts';
import { GetHostedZoneLimitCommand, ListHostedZonesCommand, ListTagsForResourcesCommand } from './sdk.ts';
import { nameFromWire } from './wire.ts';

const ZONES_IN_TAG_REQUEST = 10;
/** Each quota costs a request, so only the fullest zones are asked for theirs. */
const ZONES_ASKED_FOR_CAPACITY = 10;

export interface ZoneOptions extends ProviderContext {
  readonly visibility: Zone['visibility'];
  /** Each `key` or `key=value`. */
  readonly tags: readonly string[];
  readonly requestLimits: Weight;
}

interface Listed {
  readonly zone: Zone;
  readonly sets: number;
}

function bareId(id: string): string {
  return id.slice(id.lastIndexOf('/') + 1);
}

export class ZoneFinder {
  /** Remembered, so that an optional permission does not fill the account's audit trail with denials. */
  private readonly capacityDenied = new Set<string>();

  constructor(
    private readonly api: Api,
    private readonly options: ZoneOptions,
  ) {}

  async find(caller: Caller): Promise<Zone[]> {
    const { visibility, domainFilter } = this.options;
    const candidates = this.withWantedIds(await this.listAll(caller)).filter(
      ({ zone }) => (!visibility || zone.visibility === visibility) && zoneMayPassFilter(zone.name, domainFilter),
    );
    const chosen = await this.withWantedTags(candidates, caller);
    const fullest = chosen.toSorted((left, right) => right.sets - left.sets).slice(0, ZONES_ASKED_FOR_CAPACITY);
    return Promise.all(
      chosen.map(async (listed) => {
        const limit = fullest.includes(listed) ? await this.capacityOf(listed.zone, caller) : undefined;
        return limit ? { ...listed.zone, capacity: { limit, counts: 'sets' } } : listed.zone;
      }),
    );
  }

  private async listAll(caller: Caller): Promise<Listed[]> {
    const { requestLimits } = this.options;
    const listed: Listed[] = [];
    const markers = new Set<string>();
    let Marker: string | undefined;
    do {
      Marker = await this.api.read(caller, 'ListHostedZones', undefined, async (client, options) => {
        const page = await client.send(new ListHostedZonesCommand({ Marker }), options);
        for (const { Id, Name, Config, ResourceRecordSetCount: sets = 0 } of page.HostedZones ?? []) {
          if (!Id || !Name) throw new Error('the reply has a zone without an id or name');
          const visibility = Config?.PrivateZone ? 'private' : 'public';
          listed.push({ zone: { id: bareId(Id), name: nameFromWire(Name), visibility, requestLimits }, sets });
        }
        if (page.IsTruncated === false) return undefined;
        if (!page.NextMarker || markers.has(page.NextMarker)) throw new Error('the list of zones is incomplete');
        markers.add(page.NextMarker);
        return page.NextMarker;
      });
    } while (Marker);
    return listed;
  }

  private withWantedIds(listed: Listed[]): Listed[] {
    const ids = this.options.zoneIds.map((id) => bareId(id).toUpperCase());
    if (ids.length === 0) return listed;
    const found = listed.filter(({ zone }) => ids.includes(zone.id.toUpperCase()));
    if (found.length > 0) return found;
    const message = `This AWS account has no hosted zone with the id ${ids.join(' or ')}; check --zone-id-filter and the credentials.`;
    throw new ProviderError('denied', message);
  }

  private async withWantedTags(listed: Listed[], caller: Caller): Promise<Listed[]> {
    const wanted = this.options.tags;
    if (wanted.length === 0) return listed;
    const matching = new Set<string>();
    for (let start = 0; start < listed.length; start += ZONES_IN_TAG_REQUEST) {
      const ResourceIds = listed.slice(start, start + ZONES_IN_TAG_REQUEST).map(({ zone }) => zone.id);
      await this.api.read(caller, 'ListTagsForResources', undefined, async (client, options) => {
        const command = new ListTagsForResourcesCommand({ ResourceType: 'hostedzone', ResourceIds });
        const { ResourceTagSets } = await client.send(command, options);
        if (!ResourceTagSets) throw new Error('the reply has no tags');
        for (const { ResourceId = '', Tags = [] } of ResourceTagSets) {
          if (wanted.every((filter) => hasTag(Tags, filter))) matching.add(bareId(ResourceId));
        }
      });
    }
    return listed.filter(({ zone }) => matching.has(zone.id));
  }

  /** A quota only improves planning, so a failure to read it must not keep the zone from being served. */
  private async capacityOf(zone: Zone, caller: Caller): Promise<number | undefined> {
    if (this.capacityDenied.has(zone.id)) return undefined;
    const command = new GetHostedZoneLimitCommand({ HostedZoneId: zone.id, Type: 'MAX_RRSETS_BY_ZONE' });
    return this.api
      .read(caller, 'GetHostedZoneLimit', zone, async (client, options) => {
        try {
          return (await client.send(command, options)).Limit?.Value;
        } catch (error) {
          if (!isAccessDenied(error)) throw error;
          this.capacityDenied.add(zone.id);
          return undefined;
        }
      })
      .catch(() => undefined);
  }
}

function hasTag(tags: readonly Tag[], filter: string): boolean {
  const [key = '', ...rest] = filter.split('=');
  const value = rest.join('=').trim();
  return tags.some(({ Key, Value }) => Key === key.trim() && (value === '' || Value === value));
}
