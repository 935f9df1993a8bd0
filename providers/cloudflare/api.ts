import { APIError } from 'cloudflare/core/error';
import { BaseRecords, type RecordBatchParams } from 'cloudflare/resources/dns/records';
import { BaseZone as BaseUsage } from 'cloudflare/resources/dns/usage/zone';
import { BaseZones, type ZoneListParams } from 'cloudflare/resources/zones/zones';
import { createClient } from 'cloudflare/tree-shakable';
import * as z from 'zod/mini';
import { ProviderError } from '../../src/base/errors.ts';
import { fetchBounded, quotable, rootCauseOf } from '../../src/provider/http.ts';
import type { Caller, Zone } from '../../src/provider/provider.ts';
import { failureOf, rateLimitPauseMs, type Call } from './failures.ts';
import type { NameQuery } from './name-queries.ts';
import { readAllPages } from './paging.ts';

const ZONES_PER_PAGE = 50;

const zoneSchema = z.object({
  id: z.string(),
  name: z.string(),
  status: z.optional(z.string()),
  type: z.nullish(z.string()),
  plan: z.nullish(z.object({ legacy_id: z.nullish(z.string()) })),
});
const recordSchema = z.object({
  id: z.string(),
  name: z.string(),
  type: z.string(),
  ttl: z.number(),
  content: z.nullish(z.string()),
  proxied: z.nullish(z.boolean()),
  data: z.optional(z.unknown()),
  comment: z.nullish(z.string()),
  tags: z.nullish(z.array(z.string())),
});
const pageInfo = z.object({ per_page: z.number(), total_count: z.number() });
const zonePage = z.object({ result: z.array(zoneSchema), result_info: pageInfo });
const recordPage = z.object({ result: z.array(recordSchema), result_info: pageInfo });
const usageReply = z.object({ result: z.object({ record_quota: z.nullish(z.number()) }) });
const anyReply = z.object({ success: z.literal(true) });

export type ApiZone = z.infer<typeof zoneSchema>;
export type ApiRecord = z.infer<typeof recordSchema>;
export type Batch = Required<Pick<RecordBatchParams, 'deletes' | 'patches' | 'posts'>>;

type Request = (options: { signal: AbortSignal }) => { asResponse(): Promise<Response> };

/** The four Cloudflare calls that poddns makes, with checked replies and failures sorted by kind. */
export class CloudflareApi {
  private readonly client;

  constructor(
    private readonly token: string,
    baseURL: string,
    private readonly recordsPerPage: number,
  ) {
    this.client = createClient({
      resources: [BaseZones, BaseRecords, BaseUsage],
      baseURL,
      apiToken: token,
      // Left unset, these are taken from the environment and sent beside the token.
      apiKey: null,
      apiEmail: null,
      userServiceKey: null,
      maxRetries: 0,
      logLevel: 'off',
      fetch: async (url, init) => {
        const { body, status, headers } = await fetchBounded(url, init);
        return new Response(body.length > 0 ? body : null, { status, headers });
      },
    });
  }

  /**
   * Cloudflare lists Internal DNS zones only when asked for that type. They get a listing of their own, because the
   * API documents several types as `a,b` while the SDK sends them as repeated parameters.
   */
  async listZones(caller: Caller): Promise<ApiZone[]> {
    const list = (filter: ZoneListParams): Promise<ApiZone[]> =>
      readAllPages('the list of zones', ZONES_PER_PAGE, (page) =>
        this.call({ operation: 'ListZones' }, caller, zonePage, (options) =>
          this.client.zones.list({ ...filter, ...page }, options),
        ),
      );
    const zones = [...(await list({})), ...(await list({ type: ['internal'] }))];
    return [...new Map(zones.map((zone) => [zone.id, zone])).values()];
  }

  /** Undefined if the quota applies to the whole account and not to this zone. */
  async recordQuota(zone: Pick<Zone, 'id' | 'name'>, caller: Caller): Promise<number | undefined> {
    const { result } = await this.call({ operation: 'GetUsage', zoneName: zone.name }, caller, usageReply, (options) =>
      this.client.dns.usage.zone.get({ zone_id: zone.id }, options),
    );
    return result.record_quota ?? undefined;
  }

  listRecords(zone: Zone, caller: Caller, name?: NameQuery): Promise<ApiRecord[]> {
    const filter = name && { name, match: 'any' as const };
    return readAllPages(`the zone ${zone.name}`, this.recordsPerPage, (page) =>
      this.call({ operation: 'ListRecords', zoneName: zone.name }, caller, recordPage, (options) =>
        this.client.dns.records.list({ zone_id: zone.id, ...filter, ...page }, options),
      ),
    );
  }

  async batch(zone: Zone, batch: Batch, caller: Caller): Promise<void> {
    await this.call({ operation: 'Batch', zoneName: zone.name }, caller, anyReply, (options) =>
      this.client.dns.records.batch({ zone_id: zone.id, ...batch }, options),
    );
  }

  private call<Reply>(call: Call, caller: Caller, schema: z.ZodMiniType<Reply>, request: Request): Promise<Reply> {
    const send = async (signal: AbortSignal): Promise<Reply> => {
      const { status, headers, body } = await this.exchange(request, signal);
      caller.pause(rateLimitPauseMs(headers));
      if (status >= 300 || !anyReply.safeParse(body).success) throw failureOf(call, status, headers, body, this.token);
      const reply = schema.safeParse(body);
      if (reply.success) return reply.data;
      const message = `Cloudflare's reply to ${call.operation} is not in the documented form; check --cloudflare-base-url and any proxy on the way.`;
      throw new ProviderError('unavailable', message);
    };
    return call.operation === 'Batch' ? caller.write(call.operation, send) : caller.read(call.operation, send);
  }

  private async exchange(
    request: Request,
    signal: AbortSignal,
  ): Promise<{ status: number; headers: Headers | undefined; body: unknown }> {
    try {
      const response = await request({ signal }).asResponse();
      return { status: response.status, headers: response.headers, body: await response.json().catch(() => undefined) };
    } catch (error) {
      if (!(error instanceof APIError) || error.status === undefined) {
        // eslint-disable-next-line preserve-caught-error -- the cause may quote the token
        throw new Error(quotable(rootCauseOf(error), [this.token]));
      }
      const { status, headers, error: body } = error as APIError<number>;
      return { status, headers, body };
    }
  }
}
