import { createHttpHeaders } from '@azure/core-rest-pipeline';
import * as z from 'zod/mini';
import type { Clock } from '../../src/base/clock.ts';
import { ProviderError } from '../../src/base/errors.ts';
import type { RecordSet, SetKey } from '../../src/dns/record-set.ts';
import { rootCauseOf, type HttpReply } from '../../src/provider/http.ts';
import type { Caller, Send, Weight } from '../../src/provider/provider.ts';
import type { Config } from './config.ts';
import { FailedReply, failureOf, type Call } from './failures.ts';
import { jsonOf } from './json.ts';
import { MinuteRates } from './rates.ts';
import { addressOf, setSchema, toBody, toRecordSet, type ApiSet } from './records.ts';
import type { Client, Options, Pages, Service } from './services.ts';
import type { Tokens, Transport } from './tokens.ts';

const READ_DEADLINE_MS = 30_000;
const ZONES_PER_PAGE = 1000;
/** Far beyond any quota, so that a listing that never ends does not fill the memory. */
const MOST_ITEMS = 1_000_000;
const PERMISSIONS_API_VERSION = '2022-04-01';

const zoneSchema = z.object({
  id: z.string(),
  name: z.string(),
  maxNumberOfRecordSets: z.nullish(z.number()),
  numberOfVirtualNetworkLinks: z.nullish(z.number()),
});
const permissionSchema = z.object({ actions: z.array(z.string()), notActions: z.nullish(z.array(z.string())) });

export type ApiZone = z.infer<typeof zoneSchema>;
export type Permission = z.infer<typeof permissionSchema>;

/** A set as it was stored at one moment, with what a write needs to replace exactly that. */
export interface Version {
  readonly set: RecordSet;
  readonly etag: string;
  readonly metadata: ApiSet['metadata'];
}

/** One request that turns `current` into `wanted`, and fails if the set is no longer at `current`. */
export interface Write {
  readonly key: SetKey;
  readonly current: Version | undefined;
  readonly wanted: RecordSet | undefined;
}

type ReadPage = (link: string | undefined, signal: AbortSignal) => Promise<unknown>;

/** The requests that poddns sends to one of the two services, with checked replies and failures sorted by kind. */
export class AzureApi {
  private readonly client: Client;
  private readonly rates = new Map<string, MinuteRates>();

  constructor(
    readonly service: Service,
    readonly config: Config,
    readonly tokens: Tokens,
    private readonly transport: Transport,
    private readonly clock: Clock,
  ) {
    this.client = service.connect(config, {
      sendRequest: async (request) => {
        const { url, method, headers, body, abortSignal } = request;
        const reply = await this.exchange(url, headers.toJSON(), {
          method,
          body: body as string | undefined,
          signal: abortSignal as AbortSignal,
        });
        return { request, status: reply.status, headers: createHttpHeaders(), bodyAsText: reply.body.toString() };
      },
    });
  }

  ratesOf(zone: string): MinuteRates {
    const rates = this.rates.get(zone) ?? new MinuteRates(this.service.perMinute, this.config.rateShare, this.clock);
    this.rates.set(zone, rates);
    return rates;
  }

  listZones(caller: Caller): Promise<ApiZone[]> {
    const readPage = pagesOf(ZONES_PER_PAGE, (options) => this.client.listZones(options));
    return this.readAll({ verb: 'read' }, zoneSchema, readPage, (send) => caller.read('ListZones', send));
  }

  async listSets(zone: string, caller: Caller): Promise<RecordSet[]> {
    const readPage = pagesOf(this.config.setsPerPage, (options) => this.client.listSets(zone, options));
    const schema = z.pipe(
      setSchema,
      z.transform((set) => toRecordSet(zone, set)),
    );
    return this.readAll({ verb: 'read', zone, type: 'all' }, schema, readPage, (send) =>
      this.read('ListRecordSets', zone, { lists: 1 }, caller, send),
    );
  }

  /** What our roles allow on a zone. */
  listPermissions({ id, name }: ApiZone, caller: Caller): Promise<Permission[]> {
    const first = `${this.config.endpoint}${id}/providers/Microsoft.Authorization/permissions?api-version=${PERMISSIONS_API_VERSION}`;
    const readPage: ReadPage = async (link, signal) => jsonOf(await this.exchange(link ?? first, {}, { signal }));
    return this.readAll({ verb: 'read', zone: name }, permissionSchema, readPage, (send) =>
      caller.read('ListPermissions', send),
    );
  }

  get(zone: string, key: SetKey, caller: Caller): Promise<Version | undefined> {
    const call: Call = { verb: 'read', zone, name: key.name, type: key.type };
    return this.read('GetRecordSet', zone, { gets: 1 }, caller, (abortSignal) =>
      this.checked(call, () =>
        this.client.get(addressOf(zone, key), { abortSignal }).then(
          (reply) => versionOf(zone, reply),
          (error: unknown) => {
            if (error instanceof FailedReply && error.isAbsentSet) return undefined;
            throw error;
          },
        ),
      ),
    );
  }

  /** Sends at once. The caller sees to the rates, and to `Caller.write`. Returns the set as it is now stored. */
  write(zone: string, { key, current, wanted }: Write, abortSignal: AbortSignal): Promise<Version | undefined> {
    const address = addressOf(zone, key);
    const options = { abortSignal, ...(current ? { ifMatch: current.etag } : { ifNoneMatch: '*' }) };
    return this.checked({ verb: wanted ? 'write' : 'delete', zone, name: key.name, type: key.type }, async () => {
      if (wanted) return versionOf(zone, await this.client.put(address, toBody(wanted, current?.metadata), options));
      await this.client.delete(address, options);
      return undefined;
    });
  }

  /** The wait for the zone's rate is inside the call, so that it ends when poddns stops. */
  private read<Reply>(
    operation: string,
    zone: string,
    weight: Weight,
    caller: Caller,
    send: Send<Reply>,
  ): Promise<Reply> {
    const rates = this.ratesOf(zone);
    const deadlineMs = READ_DEADLINE_MS + rates.waitMs(weight, 'urgent');
    return caller.read(operation, (signal) => rates.spend(weight, () => send(signal), signal), deadlineMs);
  }

  private async readAll<Item>(
    call: Call,
    item: z.ZodMiniType<Item>,
    readPage: ReadPage,
    through: <Reply>(send: Send<Reply>) => Promise<Reply>,
  ): Promise<Item[]> {
    const schema = z.object({ value: z.array(item), nextLink: z.nullish(z.string()) });
    const items: Item[] = [];
    const followed = new Set<string | undefined>();
    let link: string | undefined;
    do {
      if (followed.has(link) || items.length + followed.size > MOST_ITEMS) {
        throw new ProviderError(
          'unavailable',
          `A listing from ${this.service.title} does not end; check any proxy on the way.`,
        );
      }
      followed.add(link);
      const page = await through((signal) =>
        this.checked(call, async () => schema.parse(await readPage(link, signal))),
      );
      items.push(...page.value);
      link = page.nextLink ?? undefined;
    } while (link);
    return items;
  }

  private async checked<Reply>(call: Call, request: () => Promise<Reply>): Promise<Reply> {
    try {
      return await request();
    } catch (error) {
      if (error instanceof ProviderError) throw error;
      if (error instanceof FailedReply) throw failureOf(error, call, this.service, this.config, this.tokens);
      const reason = error instanceof z.core.$ZodError ? 'its reply is not in the documented form' : rootCauseOf(error);
      // eslint-disable-next-line preserve-caught-error -- the cause may quote the token
      throw new Error(this.tokens.quote(reason));
    }
  }

  private async exchange(url: string, headers: Record<string, string>, init: RequestInit): Promise<HttpReply> {
    // The address of a next page comes from a reply, and the token must not follow it elsewhere.
    if (new URL(url).origin !== this.config.endpoint) throw new Error('its reply links to another host');
    const authorization = `Bearer ${await this.tokens.get()}`;
    const reply = await this.transport(url, {
      ...init,
      headers: { ...headers, authorization, 'user-agent': 'poddns' },
    });
    if (reply.status === 401) this.tokens.expire();
    if (reply.status >= 300) throw new FailedReply(reply);
    return reply;
  }
}

function versionOf(zone: string, reply: unknown): Version {
  const set = setSchema.parse(reply);
  return { set: toRecordSet(zone, set), etag: set.etag, metadata: set.metadata };
}

/** The library's iterator takes a reply with no list in it for an empty page, so the reply itself is returned. */
function pagesOf(top: number, list: (options: Options) => Pages): ReadPage {
  return async (continuationToken, abortSignal) => {
    let page: unknown;
    await list({ top, abortSignal, onResponse: (_, parsed) => (page = parsed) })
      .byPage({ continuationToken })
      .next();
    return page;
  };
}
