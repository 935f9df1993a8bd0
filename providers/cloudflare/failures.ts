import * as z from 'zod/mini';
import { ProviderError } from '../../src/base/errors.ts';
import { quotable, retryAfterMs } from '../../src/provider/http.ts';

export interface Call {
  readonly operation: 'ListZones' | 'GetUsage' | 'ListRecords' | 'Batch';
  readonly zoneName?: string;
}

const PERMISSION = { ListZones: 'Zone Read', GetUsage: 'DNS Read', ListRecords: 'DNS Read', Batch: 'DNS Edit' };

const BAD_TOKEN = [1000, 6003, 6111, 9106];
/** Cloudflare uses this code both for an invalid token and for a zone that the token may not use. */
const BAD_TOKEN_OR_ZONE = [9109];
const NOT_PERMITTED = [...BAD_TOKEN_OR_ZONE, 10000];
const NO_SUCH_ZONE = [1001, 7000, 7003];
const SLOW_DOWN = [971];
const RECORD_GONE = [81044];
const QUOTA_EXCEEDED = [81045];
const RECORD_IN_THE_WAY = [81053, 81054, 81057, 81058];

const WINDOW_MS = 300_000;
const WAIT_WITHOUT_ADVICE_MS = 60_000;
/** Requests of other zones may be in flight, and one too many blocks the account for five minutes. */
const SPARE_REQUESTS = 5;

const problem = z.object({ code: z.number(), message: z.string() });
const failureBody = z.object({
  errors: z.array(z.extend(problem, { error_chain: z.nullish(z.array(problem)) })),
});

/** Cloudflare refused a write because a record exists. If that record is new, another writer got there first. */
export class RecordInTheWay extends ProviderError {}

/** How long to hold back, by a header such as `"default";r=50;t=30` (requests remaining, seconds until reset). */
export function rateLimitPauseMs(headers: Headers | undefined): number {
  const pauses = (headers?.get('ratelimit') ?? '').split(',').map((policy) => {
    const [remaining, seconds] = [/;\s*r=(\d+)/, /;\s*t=(\d+)/].map((field) => Number(field.exec(policy)?.[1]));
    return Number(remaining) <= SPARE_REQUESTS && seconds ? Math.min(seconds * 1000, WINDOW_MS) : 0;
  });
  return Math.max(...pauses);
}

export function failureOf(
  { operation, zoneName }: Call,
  status: number,
  headers: Headers | undefined,
  body: unknown,
  token: string,
): ProviderError {
  const problems = failureBody.safeParse(body).data?.errors.flatMap((it) => [it, ...(it.error_chain ?? [])]) ?? [];
  const has = (codes: readonly number[]): boolean => problems.some(({ code }) => codes.includes(code));
  const said = quotable(problems.map(({ code, message }) => `${code} ${message}`).join(', '), [token]);
  const detail = said || `HTTP ${status}`;

  if (status === 429 || has(SLOW_DOWN)) {
    const message = `Cloudflare is limiting requests (${detail}); lower --cloudflare-request-limit if other programs use the same Cloudflare user.`;
    const wait = retryAfterMs(headers) ?? (rateLimitPauseMs(headers) || WAIT_WITHOUT_ADVICE_MS);
    return new ProviderError('throttled', message, { retryAfterMs: wait });
  }
  const outage = new ProviderError(
    'unavailable',
    `Cloudflare did not complete ${operation} (${detail}); check its status page if this lasts.`,
  );
  if (status >= 500 || status === 408 || status === 409) return outage;
  if (has(RECORD_GONE)) {
    return new ProviderError('stale', `A record in ${zoneName} was removed since it was read, so it is planned again.`);
  }
  if (has(QUOTA_EXCEEDED)) {
    const message = `The Cloudflare zone ${zoneName} has reached its quota of records; remove some or move it to a larger plan.`;
    return new ProviderError('full', message);
  }
  if (status === 401 || has(BAD_TOKEN) || (!zoneName && has(BAD_TOKEN_OR_ZONE))) {
    const message = `Cloudflare rejected the API token as wrong or expired (${detail}); put a valid one in CF_API_TOKEN.`;
    return new ProviderError('denied', message);
  }
  if (status === 403 || has(NOT_PERMITTED)) {
    const scope = zoneName ? ` on ${zoneName}, or it has expired, or that zone was deleted` : '';
    const message = `The Cloudflare API token lacks the ${PERMISSION[operation]} permission${scope} (${detail}); grant the token Zone Read and DNS Edit.`;
    return new ProviderError('denied', message);
  }
  if (zoneName && has(NO_SUCH_ZONE)) {
    const message = `The Cloudflare zone ${zoneName} no longer exists (${detail}); restore it or take it out of --domain-filter.`;
    return new ProviderError('denied', message);
  }
  // A failure with no Cloudflare error code may come from a proxy, so the write may have landed.
  if (operation !== 'Batch' || problems.length === 0) return outage;
  const message = `Cloudflare refused a record in ${zoneName} (${detail}); correct the name or value that it objects to.`;
  return has(RECORD_IN_THE_WAY) ? new RecordInTheWay('refused', message) : new ProviderError('refused', message);
}
