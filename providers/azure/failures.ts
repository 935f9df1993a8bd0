import * as z from 'zod/mini';
import { ProviderError } from '../../src/base/errors.ts';
import { retryAfterMs, type HttpReply } from '../../src/provider/http.ts';
import type { Config } from './config.ts';
import { jsonOf } from './json.ts';
import type { Service } from './services.ts';
import type { Tokens } from './tokens.ts';

export interface Call {
  readonly verb: 'read' | 'write' | 'delete';
  readonly zone?: string;
  /** A record type, or `all` for a listing, as in the actions of a role. */
  readonly type?: string;
  /** The set's full name, if the call is about one set. */
  readonly name?: string;
}

const WRONG_SUBSCRIPTION = ['SubscriptionNotFound', 'InvalidSubscriptionId', 'InvalidAuthenticationTokenTenant'];
const NO_SUCH_PARENT = ['ResourceGroupNotFound', 'ParentResourceNotFound'];
const SUBSCRIPTION_UNUSABLE = [
  'ReadOnlyDisabledSubscription',
  'DisabledSubscription',
  'MissingSubscriptionRegistration',
];
const WAIT_WITHOUT_ADVICE_MS = 10_000;

const problem = z.object({
  code: z.string(),
  message: z.nullish(z.string()),
  details: z.nullish(z.array(z.object({ code: z.nullish(z.string()) }))),
});
/** Resource Manager wraps its errors in `error`. The DNS services behind it do not. */
const problemSchema = z.union([
  problem,
  z.pipe(
    z.object({ error: problem }),
    z.transform(({ error }) => error),
  ),
]);

/** A reply that is not a success, on its way out through the library. */
export class FailedReply extends Error {
  readonly problem: z.infer<typeof problem> | undefined;

  constructor(readonly reply: HttpReply) {
    super(`HTTP ${reply.status}`);
    this.problem = problemSchema.safeParse(jsonOf(reply)).data;
  }

  /** Whether Azure says that the zone exists and the set does not. A proxy's 404 says neither. */
  get isAbsentSet(): boolean {
    return this.reply.status === 404 && !!this.problem && !this.has(...NO_SUCH_PARENT, ...WRONG_SUBSCRIPTION);
  }

  has(...codes: string[]): boolean {
    return [this.problem, ...(this.problem?.details ?? [])].some((it) => codes.includes(it?.code ?? ''));
  }
}

export function actionOf({ resourceType }: Service, { type, verb }: Call): string {
  return type ? `${resourceType}/${type}/${verb}` : `${resourceType}/${verb}`;
}

export function failureOf(
  failed: FailedReply,
  call: Call,
  service: Service,
  config: Config,
  tokens: Tokens,
): ProviderError {
  const { status, headers } = failed.reply;
  const { code, message } = failed.problem ?? {};
  const { title, role } = service;
  const brief = tokens.quote(code ?? failed.message);
  const detail = message ? tokens.quote(`${code}: ${message}`).replace(/\.$/, '') : brief;
  const group = `the resource group ${config.resourceGroup}`;
  const subject = call.name
    ? `${call.name} ${call.type}`
    : call.zone
      ? `the zone ${call.zone}`
      : `the zones of ${group}`;
  const outage = new ProviderError(
    'unavailable',
    `${title} could not ${call.verb} ${subject} (${detail}); check Azure's status page, and any proxy on the way, if this lasts.`,
    { retryAfterMs: retryAfterMs(headers) },
  );

  if (status === 429) {
    const text = `${title} is limiting requests (${detail}); lower --azure-rate-percent if other programs use the same zone or identity.`;
    return new ProviderError('throttled', text, { retryAfterMs: retryAfterMs(headers) ?? WAIT_WITHOUT_ADVICE_MS });
  }
  if (status === 412) return overtaken(subject);
  // Without Azure's own word for it, a failed write may have landed.
  if (!code || status >= 500 || status === 408 || status < 400) return outage;
  if (failed.has(...WRONG_SUBSCRIPTION)) {
    const text = `The subscription ${config.subscriptionId} is not in the tenant of ${tokens.principal} (${brief}); correct the subscription id or the tenant id.`;
    return new ProviderError('denied', text);
  }
  if (status === 401) {
    const text = `Azure rejected the token of ${tokens.principal} (${detail}); check cloud and resourceManagerAudience in azure.json.`;
    return new ProviderError('denied', text);
  }
  if (failed.has(...SUBSCRIPTION_UNUSABLE)) {
    return new ProviderError(
      'denied',
      `The subscription ${config.subscriptionId} cannot be used (${detail}); enable it.`,
    );
  }
  if (failed.has('AuthorizationFailed')) {
    const remedy = call.zone ? `the role ${role} on the zone ${call.zone}` : `the role Reader on ${group}`;
    const text = `Azure does not allow ${tokens.principal} the action ${actionOf(service, call)}; give it ${remedy}.`;
    // A custom role may leave out one type, which must cost only that type. Without TXT no name can be claimed.
    return new ProviderError(call.verb === 'read' || call.type === 'TXT' ? 'denied' : 'refused', text);
  }
  if (status === 404) {
    if (call.name && failed.isAbsentSet) return overtaken(subject);
    const missing = call.zone && !failed.has('ResourceGroupNotFound') ? `the zone ${call.zone}` : group;
    const text = `Azure cannot find ${missing} in the subscription ${config.subscriptionId} (${brief}); restore it, or correct --azure-resource-group.`;
    return new ProviderError('denied', text);
  }
  if (call.verb === 'read') {
    return status === 403
      ? new ProviderError('denied', `Azure does not let ${tokens.principal} read ${subject} (${detail}); allow it.`)
      : outage;
  }
  if (failed.has('MaximumNumberOfRecordSetsReached')) {
    const text = `The ${title} zone ${call.zone} has reached its quota of record sets; remove some, or ask Azure Support to raise it.`;
    return new ProviderError('full', text);
  }
  if (failed.has('ScopeLocked')) {
    const text = `A resource lock does not let poddns ${call.verb} ${subject}; remove the lock from the set, its zone or ${group}.`;
    return new ProviderError('refused', text);
  }
  // A CNAME is in the way, or another write to the set is still running. Both call for a fresh read.
  if (status === 409) {
    return new ProviderError(
      'stale',
      `${title} reports a conflict at ${subject} (${detail}); remove what is in the way if this lasts.`,
    );
  }
  return new ProviderError('refused', `${title} refused ${subject} (${detail}); correct what it objects to.`);
}

export function overtaken(subject: string): ProviderError {
  return new ProviderError('stale', `Someone else changed ${subject} since it was read, so it is planned again.`);
}
