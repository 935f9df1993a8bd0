import { once } from 'node:events';
import { unescape } from 'node:querystring';
import * as z from 'zod/mini';
import { ProviderError } from '../../src/base/errors.ts';
import { fetchBounded, quotable, retryAfterMs, rootCauseOf, type HttpReply } from '../../src/provider/http.ts';
import type { Caller } from '../../src/provider/provider.ts';

const MEDIA_TYPE = 'application/external.dns.webhook+json;version=1';

/** One reply holds every record of every zone. */
export const LARGEST_REPLY_BYTES = 128 * 2 ** 20;

const strings = z.nullish(z.array(z.string()));
// Loose, so that an endpoint goes back to the sidecar with every field that it came with.
const endpointSchema = z.looseObject({
  dnsName: z.string(),
  recordType: z.string(),
  targets: strings,
  setIdentifier: z.nullish(z.string()),
  recordTTL: z.nullish(z.number()),
  labels: z.nullish(z.record(z.string(), z.string())),
  providerSpecific: z.nullish(z.array(z.looseObject({ name: z.optional(z.string()), value: z.optional(z.string()) }))),
});
const endpointsSchema = z.nullable(z.array(endpointSchema));
const isNamed = (it: Partial<Endpoint> | null): boolean =>
  typeof it?.dnsName === 'string' && typeof it.recordType === 'string';
const namedSchema = z.nullable(z.custom<Endpoint[]>((list) => Array.isArray(list) && list.every(isNamed)));
const filterSchema = z.nullable(
  z.object({
    include: strings,
    exclude: strings,
    regexInclude: z.nullish(z.string()),
    regexExclude: z.nullish(z.string()),
  }),
);

export type Endpoint = z.infer<typeof endpointSchema>;
export type SidecarFilter = NonNullable<z.infer<typeof filterSchema>>;
export type EndpointChanges = Record<'create' | 'updateOld' | 'updateNew' | 'delete', Endpoint[]>;

/** Everything that a sidecar serves. A write needs few of the endpoints, so only the selected ones are validated. */
export interface Records {
  readonly types: ReadonlySet<string>;
  /** Whether some set has this TTL or a lower one, which proves that the service accepts it. */
  hasTtlUpTo(ttl: number): boolean;
  select(isWanted: (endpoint: Pick<Endpoint, 'dnsName' | 'recordType'>) => boolean): Endpoint[];
}

/** `answered` means that the sidecar has finished with the write. After `cut`, it may still be applying it. */
export type WriteEnd = 'answered' | 'cut';

/** A proxy answers with these when it loses the sidecar or stops waiting for it. */
const GATEWAY_FAILURES = [502, 504];
const NEVER_CONNECTED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

/** A call that failed before the sidecar could have received it. */
class NotSent extends ProviderError {}

interface Timeouts {
  readonly readMs: number;
  readonly writeMs: number;
}

/** The four calls of external-dns's webhook protocol. */
export class Sidecar {
  /** Without credentials or query, so that it can be shown. */
  readonly address: string;
  private readonly headers: Record<string, string> = { accept: MEDIA_TYPE };
  private readonly secrets: string[];
  private readonly openWrites = new Set<AbortController>();
  private hasShownNameServers = false;

  constructor(
    private readonly url: URL,
    private readonly timeouts: Timeouts,
  ) {
    this.address = url.origin;
    const [user, password] = [unescape(url.username), unescape(url.password)];
    const basic = user || password ? Buffer.from(`${user}:${password}`).toString('base64') : '';
    if (basic) this.headers.authorization = `Basic ${basic}`;
    this.secrets = [basic, password || user, url.password, url.search, ...url.searchParams.values()];
  }

  negotiate(caller: Caller): Promise<SidecarFilter> {
    return this.read('Negotiate', caller, '/', undefined, (reply) => {
      this.expectSuccess('Negotiate', reply);
      if (reply.headers.get('content-type')?.replace(/\s|;\s*charset=[\w-]+/gi, '') !== MEDIA_TYPE) {
        const message = `${this.address} does not answer with ${MEDIA_TYPE}; point --webhook-provider-url at an external-dns webhook provider.`;
        throw new ProviderError('unavailable', message);
      }
      return this.parse('Negotiate', reply, filterSchema) ?? {};
    });
  }

  records(caller: Caller): Promise<Records> {
    return this.read('Records', caller, '/records', undefined, (reply) => {
      this.expectSuccess('Records', reply);
      const endpoints = this.parse('Records', reply, namedSchema) ?? [];
      // external-dns's RFC 2136 provider reports a failed transfer as no records, but a zone keeps its name servers.
      if (endpoints.length === 0 && this.hasShownNameServers) {
        const message = `The webhook at ${this.address} no longer returns any record; check its log, and that its zones still exist.`;
        throw new ProviderError('unavailable', message);
      }
      const types = new Set(endpoints.map(({ recordType }) => recordType));
      this.hasShownNameServers = types.has('NS');
      return {
        types,
        // 0 means unset, and some services use 1 for "automatic".
        hasTtlUpTo: (ttl) => endpoints.some(({ recordTTL }) => !!recordTTL && recordTTL > 1 && recordTTL <= ttl),
        select: (isWanted) => {
          const selected = endpoints.filter(isWanted);
          if (selected.every((endpoint) => endpointSchema.safeParse(endpoint).success)) return selected;
          throw this.breach('Records');
        },
      };
    });
  }

  adjust(endpoints: Endpoint[], caller: Caller): Promise<Endpoint[]> {
    return this.read('AdjustEndpoints', caller, '/adjustendpoints', endpoints, (reply) => {
      if (reply.status === 404) return endpoints;
      this.expectSuccess('AdjustEndpoints', reply, true);
      return this.parse('AdjustEndpoints', reply, endpointsSchema) ?? [];
    });
  }

  /**
   * A sidecar goes on applying a write after its client has left. So at the deadline this call fails but the request
   * stays open, and the promise that `onSent` gets says when it ends.
   */
  applyChanges(changes: EndpointChanges, caller: Caller, onSent: (end: Promise<WriteEnd>) => void): Promise<void> {
    return caller.write('ApplyChanges', async (signal) => {
      const connection = new AbortController();
      this.openWrites.add(connection);
      const request = this.send('/records', changes, connection.signal).finally(() =>
        this.openWrites.delete(connection),
      );
      onSent(
        request.then(
          ({ status }) => (GATEWAY_FAILURES.includes(status) ? 'cut' : 'answered'),
          (error) => (error instanceof NotSent ? 'answered' : 'cut'),
        ),
      );
      const deadline = AbortSignal.timeout(this.timeouts.writeMs);
      const reply = await Promise.race([
        request,
        ...[signal, deadline].map((it) => once(it, 'abort').then(() => undefined)),
      ]);
      if (!reply) throw this.timedOut();
      this.expectSuccess('ApplyChanges', reply, true);
    });
  }

  /** Drops the writes that are still open. */
  close(): void {
    for (const connection of this.openWrites) connection.abort();
  }

  private read<Result>(
    operation: string,
    caller: Caller,
    path: string,
    body: unknown,
    interpret: (reply: HttpReply) => Result,
  ): Promise<Result> {
    return caller.read(
      operation,
      async (signal) => interpret(await this.send(path, body, signal)),
      this.timeouts.readMs,
    );
  }

  private async send(path: string, body: unknown, signal: AbortSignal): Promise<HttpReply> {
    const target = this.address + this.url.pathname.replace(/\/$/, '') + path + this.url.search;
    const post = body !== undefined && {
      method: 'POST',
      headers: { ...this.headers, 'content-type': MEDIA_TYPE },
      body: JSON.stringify(body),
    };
    try {
      return await fetchBounded(target, { headers: this.headers, signal, ...post }, LARGEST_REPLY_BYTES);
    } catch (error) {
      if (signal.aborted) throw this.timedOut();
      const { code = '' } = ((error as Error).cause ?? {}) as NodeJS.ErrnoException;
      const Failure = NEVER_CONNECTED.includes(code) ? NotSent : ProviderError;
      throw new Failure('unavailable', this.describeFailedCall(quotable(rootCauseOf(error), this.secrets)));
    }
  }

  private timedOut(): ProviderError {
    return new ProviderError('unavailable', this.describeFailedCall('no reply came in time'));
  }

  private describeFailedCall(reason: string): string {
    return `The call to the webhook at ${this.address} failed (${reason}); check the sidecar and --webhook-provider-url.`;
  }

  /** The reference server answers 500 to a bad record and to an outage alike; only a later read tells them apart. */
  private expectSuccess(operation: string, { status, headers, body }: HttpReply, carriesRecords = false): void {
    if (status >= 200 && status < 300) return;
    const detail = `HTTP ${status} ${quotable(body.toString(), this.secrets)}`.trim();
    const failed = `The webhook at ${this.address} answered ${operation} with ${detail}`;
    if (status === 429) {
      throw new ProviderError('throttled', `${failed}; poddns waits.`, { retryAfterMs: retryAfterMs(headers) });
    }
    if (status === 401 || status === 403) {
      throw new ProviderError(
        'denied',
        `${failed}; check the credentials in --webhook-provider-url and the sidecar's.`,
      );
    }
    const kind = carriesRecords && [400, 409, 413, 422, 500].includes(status) ? 'refused' : 'unavailable';
    throw new ProviderError(
      kind,
      `${failed}; the sidecar's log has the cause, such as its credentials or a bad record.`,
    );
  }

  private parse<Reply>(operation: string, { body }: HttpReply, schema: z.ZodMiniType<Reply>): Reply {
    try {
      return schema.parse(JSON.parse(body.toString()));
    } catch {
      throw this.breach(operation);
    }
  }

  private breach(operation: string): ProviderError {
    const message = `The reply of the webhook at ${this.address} to ${operation} does not follow the protocol; check the sidecar's version and log.`;
    return new ProviderError('unavailable', message);
  }
}
