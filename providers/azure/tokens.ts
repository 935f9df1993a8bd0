import { readFile } from 'node:fs/promises';
import {
  ConfidentialClientApplication,
  ManagedIdentityApplication,
  type AuthenticationResult,
  type INetworkModule,
  type NetworkRequestOptions,
  type NetworkResponse,
} from '@azure/msal-node';
import * as z from 'zod/mini';
import type { Clock } from '../../src/base/clock.ts';
import { messageOf, ProviderError } from '../../src/base/errors.ts';
import { quotable, retryAfterMs, rootCauseOf, type HttpReply } from '../../src/provider/http.ts';
import type { Config, Identity } from './config.ts';
import { jsonOf } from './json.ts';

export type Transport = (url: string, init: RequestInit) => Promise<HttpReply>;

/** Shorter than the deadline of the request that is waiting for the token. */
const SIGN_IN_DEADLINE_MS = 15_000;
const RENEW_AHEAD_MS = 10 * 60_000;
const RENEW_AGAIN_MS = 30_000;
/** A token must still be good when its request arrives. */
const EXPIRY_MARGIN_MS = 30_000;

const REMEDIES: Record<Identity['kind'], string> = {
  'service principal': 'check the tenant id, the client id and the secret, which may have expired',
  'workload identity':
    "check the client id, and that the identity has a federated credential for this cluster's issuer and this ServiceAccount",
  'managed identity': "check that the identity is assigned to the node's scale set, and give its client id",
};

const refusalSchema = z.object({ error: z.string(), error_description: z.nullish(z.string()) });

/** The access token for Azure Resource Manager. It is renewed in the background, so that a move does not wait for it. */
export class Tokens {
  /** Who we are, for messages. */
  readonly principal: string;
  private readonly acquire: () => Promise<AuthenticationResult | null>;
  private current: { readonly token: string; readonly expiresAt: number } | undefined;
  private renewAt = 0;
  private renewal: Promise<string> | undefined;
  private assertion = '';
  /** Why the sign-in at hand has failed. MSAL replaces an error from our code with one of its own. */
  private failure: ProviderError | undefined;

  constructor(
    private readonly config: Config,
    private readonly transport: Transport,
    private readonly clock: Clock,
  ) {
    const { identity } = config;
    this.principal = identity.clientId ? `the ${identity.kind} ${identity.clientId}` : "the node's managed identity";
    const networkClient: INetworkModule = {
      sendGetRequestAsync: (url, options) => this.exchange('GET', url, options),
      sendPostRequestAsync: (url, options) => this.exchange('POST', url, options),
    };
    this.acquire = this.acquirer(networkClient);
  }

  async get(): Promise<string> {
    const now = this.clock.elapsed();
    if (!this.current || now >= this.current.expiresAt) return this.renew();
    if (now >= this.renewAt) {
      this.renewAt = now + RENEW_AGAIN_MS;
      // If renewals keep failing, the failure is reported once the token has expired.
      this.renew().catch(() => undefined);
    }
    return this.current.token;
  }

  /** For a token that Azure has rejected. */
  expire(): void {
    this.current &&= { ...this.current, expiresAt: -Infinity };
  }

  /** A server's words, without any of our secrets. */
  quote(text: string): string {
    const { identity } = this.config;
    const secret = identity.kind === 'service principal' ? identity.secret : this.assertion;
    return quotable(text, [secret, encodeURIComponent(secret), this.current?.token ?? '']);
  }

  private renew(): Promise<string> {
    return (this.renewal ??= this.signIn().finally(() => (this.renewal = undefined)));
  }

  private async signIn(): Promise<string> {
    this.failure = undefined;
    const result = await this.acquire().catch((error: unknown) => {
      throw this.failure ?? this.outage(messageOf(error));
    });
    if (!result?.accessToken || !result.expiresOn) throw this.outage('the reply holds no token');
    const now = this.clock.elapsed();
    const expiresAt = now + result.expiresOn.getTime() - Date.now() - EXPIRY_MARGIN_MS;
    this.current = { token: result.accessToken, expiresAt };
    this.renewAt = Math.max(expiresAt - RENEW_AHEAD_MS, now + RENEW_AGAIN_MS);
    return result.accessToken;
  }

  private acquirer(networkClient: INetworkModule): Tokens['acquire'] {
    const { identity, authority, audience } = this.config;
    const system = { networkClient, disableInternalRetries: true };
    if (identity.kind === 'managed identity') {
      const managedIdentityIdParams = { userAssignedClientId: identity.clientId };
      const application = new ManagedIdentityApplication({ managedIdentityIdParams, system });
      return () => application.acquireToken({ resource: audience, forceRefresh: true });
    }
    const tenant = `${authority}/${identity.tenantId}`;
    const { host } = new URL(authority);
    const application = new ConfidentialClientApplication({
      auth: {
        clientId: identity.clientId,
        ...(identity.kind === 'service principal'
          ? { clientSecret: identity.secret }
          : { clientAssertion: () => this.readAssertion(identity.tokenFile) }),
        authority: `https://${host}/${identity.tenantId}`,
        // Given these, MSAL sends no discovery requests, which would go to the public cloud whatever the authority is.
        knownAuthorities: [host],
        authorityMetadata: JSON.stringify({
          issuer: `${tenant}/v2.0`,
          token_endpoint: `${tenant}/oauth2/v2.0/token`,
          authorization_endpoint: `${tenant}/oauth2/v2.0/authorize`,
          jwks_uri: `${tenant}/discovery/v2.0/keys`,
        }),
      },
      system,
    });
    return () => application.acquireTokenByClientCredential({ scopes: [`${audience}/.default`], skipCache: true });
  }

  /** The kubelet replaces the file before its token expires, so it is read for each sign-in. */
  private async readAssertion(path: string): Promise<string> {
    const text = await readFile(path, 'utf8').catch((error: NodeJS.ErrnoException) => {
      const message = `Cannot read the file that AZURE_FEDERATED_TOKEN_FILE names (${error.code}); check that Workload Identity has mounted it.`;
      throw (this.failure = new ProviderError('denied', message));
    });
    return (this.assertion = text.trim());
  }

  private async exchange<Body>(
    method: string,
    url: string,
    { headers, body }: NetworkRequestOptions = {},
  ): Promise<NetworkResponse<Body>> {
    const request = new AbortController();
    const cancelDeadline = this.clock.after(SIGN_IN_DEADLINE_MS, () => request.abort());
    const reply = await this.transport(url, { method, headers, body, signal: request.signal })
      .catch((error: unknown) => {
        const reason = request.signal.aborted ? 'no reply came in time' : rootCauseOf(error);
        throw (this.failure = this.outage(`${new URL(url).host}: ${reason}`));
      })
      .finally(cancelDeadline);
    if (reply.status !== 200) throw (this.failure = this.failureOf(reply));
    return { status: reply.status, headers: Object.fromEntries(reply.headers), body: (jsonOf(reply) ?? {}) as Body };
  }

  private failureOf(reply: HttpReply): ProviderError {
    const refusal = refusalSchema.safeParse(jsonOf(reply)).data;
    // What follows the first sentence is general advice and trace ids.
    const detail = (refusal?.error_description ?? refusal?.error)?.split(/\.\s|[\r\n]/)[0] ?? `HTTP ${reply.status}`;
    if (!refusal || ![400, 401, 403].includes(reply.status)) return this.outage(detail, retryAfterMs(reply.headers));
    const remedy = REMEDIES[this.config.identity.kind];
    return new ProviderError(
      'denied',
      `Azure did not let ${this.principal} sign in (${this.quote(detail)}); ${remedy}.`,
    );
  }

  private outage(detail: string, waitMs?: number): ProviderError {
    const remedy =
      this.config.identity.kind === 'managed identity'
        ? 'check that the pod can reach the instance metadata service'
        : `check that the pod can reach ${this.config.authority}`;
    const message = `Signing in to Azure as ${this.principal} failed (${this.quote(detail)}); ${remedy}.`;
    return new ProviderError('unavailable', message, { retryAfterMs: waitMs });
  }
}
