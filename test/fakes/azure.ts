import { randomUUID } from 'node:crypto';
import { dnsError, FakeAzureZone, SERVICES, type Kind } from './azure-zone.ts';
import type { Reply, Request } from './http-stand-in.ts';

// Microsoft Entra ID, the instance metadata service, Resource Manager and both DNS services, with no server around them.

export const ACCOUNT = {
  tenantId: '11111111-1111-4111-8111-111111111111',
  subscriptionId: '22222222-2222-4222-8222-222222222222',
  resourceGroup: 'dns',
  clientId: '33333333-3333-4333-8333-333333333333',
  secret: 'dummy~secret+of/the=stand-in',
};
export const PROVIDER_NAMES = { public: 'azure', private: 'azure-private-dns' };

const GROUP_ID = `/subscriptions/${ACCOUNT.subscriptionId}/resourceGroups/${ACCOUNT.resourceGroup}`;
const AUDIENCE = 'https://management.azure.com';
const TOKEN_SECONDS = 3600;
const ROUTE =
  /^\/subscriptions\/([^/]+)\/resourceGroups\/([^/]+)\/providers\/Microsoft\.Network\/(\w+)(?:\/([^/]+)\/(\w+)(?:\/(.+))?)?$/i;
/** Resource Manager's token buckets, as size and refill a second. */
const BUCKETS = { read: [250, 25], write: [200, 10], delete: [200, 10] };

export interface AzureOptions {
  kind: Kind;
  zones?: string[];
  /** Whether the documented rates are enforced. */
  throttle?: boolean;
  now?: () => number;
}

export const armError = (status: number, code: string, message = code): Reply => ({
  status,
  body: { error: { code, message } },
});
export const THROTTLED: Reply = { ...armError(429, 'TooManyRequests'), headers: { 'retry-after': '10' } };

export function operationOf(method: string, path: string): string {
  if (path.includes('/oauth2/')) return method === 'POST' ? 'SignIn' : 'ManagedSignIn';
  const [, , , , zone, , name] = ROUTE.exec(path) ?? [];
  if (name === 'Microsoft.Authorization/permissions') return 'Permissions';
  if (name) return { GET: 'Get', PUT: 'Put', DELETE: 'Delete' }[method] ?? 'Unknown';
  return zone ? 'List' : 'ListZones';
}

export class FakeAzure {
  readonly zones: FakeAzureZone[];
  /** The one role of the one identity. */
  role = { actions: ['Microsoft.Network/*'], notActions: [] as string[] };
  /** The ServiceAccount token that the federated credential accepts. */
  assertion = 'dummy.serviceaccount.token';
  /** Each access token, with when it expires. */
  readonly tokens = new Map<string, number>();
  throttled = 0;
  /** Writes that carried no precondition. */
  unconditional = 0;
  private readonly now: () => number;
  private readonly minutes = new Map<string, number[]>();
  private readonly buckets = new Map<string, { tokens: number; at: number }>();

  constructor(readonly options: AzureOptions) {
    this.now = options.now ?? Date.now;
    this.zones = (options.zones ?? ['example.com']).map((name) => new FakeAzureZone(options.kind, name, GROUP_ID));
  }

  get zone(): FakeAzureZone {
    return this.zones[0];
  }

  handle(request: Request): Reply {
    if (request.operation === 'SignIn') return this.signIn(request);
    if (request.operation === 'ManagedSignIn') return this.signInManaged(request);
    const expiresAt = this.tokens.get(request.headers.authorization?.replace(/^Bearer /, '') ?? '');
    if (expiresAt === undefined) return armError(401, 'InvalidAuthenticationToken', 'The access token is invalid.');
    return expiresAt <= this.now() ? armError(401, 'ExpiredAuthenticationToken') : this.manage(request);
  }

  private signIn({ url, body }: Request): Reply {
    const form = Object.fromEntries(new URLSearchParams(body));
    const refuse = (status: number, error: string, text: string): Reply => ({
      status,
      body: { error, error_description: `${text} Trace ID: ${randomUUID()}` },
    });
    if (url.pathname !== `/${ACCOUNT.tenantId}/oauth2/v2.0/token`)
      return refuse(400, 'invalid_request', 'AADSTS90002: Tenant not found.');
    if (form.grant_type !== 'client_credentials') return refuse(400, 'unsupported_grant_type', 'AADSTS70003: No.');
    if (form.client_id !== ACCOUNT.clientId)
      return refuse(400, 'unauthorized_client', 'AADSTS700016: Application was not found in the directory.');
    if (form.scope !== `${AUDIENCE}/.default`)
      return refuse(400, 'invalid_scope', 'AADSTS70011: The scope is not valid.');
    const isFederated = form.client_assertion_type === 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer';
    if (isFederated && form.client_assertion !== this.assertion)
      return refuse(401, 'invalid_client', 'AADSTS700213: No matching federated identity record found.');
    if (!isFederated && form.client_secret !== ACCOUNT.secret)
      return refuse(401, 'invalid_client', 'AADSTS7000215: Invalid client secret provided.');
    return { status: 200, body: { token_type: 'Bearer', expires_in: TOKEN_SECONDS, access_token: this.newToken() } };
  }

  private signInManaged({ url, headers }: Request): Reply {
    const { resource, client_id: clientId = ACCOUNT.clientId } = Object.fromEntries(url.searchParams);
    const refuse = (text: string) => ({ status: 400, body: { error: 'invalid_request', error_description: text } });
    if (headers.metadata !== 'true') return refuse('Required metadata header not specified');
    if (clientId !== ACCOUNT.clientId) return refuse('Identity not found');
    if (resource !== AUDIENCE) return refuse('The resource is not valid');
    const expiry = String(Math.floor(Date.now() / 1000) + TOKEN_SECONDS);
    return { status: 200, body: { token_type: 'Bearer', resource, expires_on: expiry, access_token: this.newToken() } };
  }

  private newToken(): string {
    const token = `dummy-access-token-${randomUUID()}`;
    this.tokens.set(token, this.now() + TOKEN_SECONDS * 1000);
    return token;
  }

  private manage({ operation, url, headers, body }: Request): Reply {
    const [, subscription, group, path = '', zoneName, type, name] = ROUTE.exec(decodeURIComponent(url.pathname)) ?? [];
    const service = Object.values(SERVICES).find((it) => it.path.toLowerCase() === path.toLowerCase());
    if (!service) return armError(404, 'InvalidResourceType');
    if (subscription !== ACCOUNT.subscriptionId) return armError(404, 'SubscriptionNotFound');
    const apiVersion = operation === 'Permissions' ? '2022-04-01' : service.apiVersion;
    if (url.searchParams.get('api-version') !== apiVersion) return armError(400, 'InvalidApiVersionParameter');
    const verb = { Put: 'write', Delete: 'delete' }[operation] ?? 'read';
    if (!this.takeToken(verb)) return this.throttle();
    if (operation === 'Permissions') return { status: 200, body: { value: [this.role] } };
    if (!this.allows(['Microsoft.Network', path, type, verb].filter(Boolean).join('/')))
      return armError(403, 'AuthorizationFailed', 'The client does not have authorization to perform the action.');
    if (group.toLowerCase() !== ACCOUNT.resourceGroup) return armError(404, 'ResourceGroupNotFound');
    const top = Number(url.searchParams.get('$top') ?? 100);
    if (!(top >= 1 && top <= 1000)) return dnsError(400, 'BadRequest', '$top must be between 1 and 1000.');

    const zones = this.zones.filter((it) => it.service === service);
    if (!zoneName) return { status: 200, body: { value: zones.map((zone) => zone.describe()) } };
    const zone = zones.find((it) => it.name === zoneName.toLowerCase());
    if (!zone) return armError(404, 'ParentResourceNotFound');
    if (name ? !(type in service.fields) : type.toLowerCase() !== 'all') return armError(404, 'InvalidResourceType');
    const exists = operation === 'Put' && zone.get(name, type).status === 200;
    const rate = operation === 'Put' ? (exists ? 'update' : 'create') : operation.toLowerCase();
    if (!this.count(`${zone.name} ${rate}`, service.perMinute[rate])) return this.throttle();
    if (verb !== 'read' && !headers['if-match'] && !headers['if-none-match']) this.unconditional++;
    if (operation === 'Put') return zone.put(name, type, body, headers);
    if (operation === 'Delete') return zone.delete(name, type, headers);
    return name ? zone.get(name, type) : zone.list(url, top);
  }

  private allows(action: string): boolean {
    const covers = (pattern: string) => new RegExp(`^${pattern.replaceAll('*', '.*')}$`, 'i').test(action);
    return this.role.actions.some(covers) && !this.role.notActions.some(covers);
  }

  private throttle(): Reply {
    this.throttled++;
    return THROTTLED;
  }

  /** The strictest reading of "a minute": any 60 seconds. */
  private count(key: string, limit: number): boolean {
    if (!this.options.throttle) return true;
    const times = (this.minutes.get(key) ?? []).filter((at) => at > this.now() - 60_000);
    this.minutes.set(key, times);
    return times.length < limit && times.push(this.now()) > 0;
  }

  private takeToken(verb: string): boolean {
    if (!this.options.throttle) return true;
    const [size, perSecond] = BUCKETS[verb];
    const { tokens, at } = this.buckets.get(verb) ?? { tokens: size, at: this.now() };
    const left = Math.min(size, tokens + ((this.now() - at) / 1000) * perSecond) - 1;
    if (left >= 0) this.buckets.set(verb, { tokens: left, at: this.now() });
    return left >= 0;
  }
}
