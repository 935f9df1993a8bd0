import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { createInterface } from 'node:readline';
import { json, text } from 'node:stream/consumers';
import { checkServerIdentity, createSecureContext } from 'node:tls';
import pLimit from 'p-limit';
import { systemClock } from '../base/clock.ts';
import { withDeadline } from '../base/deadline.ts';
import { messageOf } from '../base/errors.ts';
import {
  ClusterError,
  describePermission,
  groupOf,
  isNamespaceTerminating,
  type Call,
  type Collection,
  type KubeApi,
  type Query,
  type WatchEvent,
  type WatchHandlers,
} from './api.ts';
import { loadKubeconfig, type ContextConfig, type KubeconfigChoice } from './kubeconfig.ts';

const METHODS = {
  get: 'GET',
  list: 'GET',
  watch: 'GET',
  create: 'POST',
  update: 'PUT',
  patch: 'PATCH',
  delete: 'DELETE',
};
const PROTOBUF = 'application/vnd.kubernetes.protobuf';
const CALL_DEADLINE_MS = 30_000;
const CREDENTIALS_LIFE_MS = 60_000;
/** Shorter than the time after which servers and load balancers drop an idle connection. */
const IDLE_CONNECTION_MS = 20_000;
const KEEPALIVE_AFTER_MS = 5000;
/** A page of pods takes megabytes of memory, here and in the API server. */
const PAGES_AT_ONCE = 3;

const ACCESS_REVIEWS: Collection = { apiVersion: 'authorization.k8s.io/v1', resource: 'selfsubjectaccessreviews' };

/** The body of a refusal. */
interface Status {
  message?: string;
  details?: { causes?: { reason?: string }[] | null } | null;
}

type Request = Omit<Call, 'verb'> & { readonly verb: keyof typeof METHODS };

/** The API server, over kept-alive connections. The client library supplies certificates, tokens and proxies. */
export class HttpApi implements KubeApi {
  readonly server: string;
  /** The context's namespace; in a pod, the pod's own. */
  readonly namespace: string | undefined;
  private config: ContextConfig;
  private credentials: { options: Promise<RequestOptions>; madeAt: number } | undefined;
  private agent: http.Agent | undefined;
  private readonly inTurn = pLimit(PAGES_AT_ONCE);

  constructor(private readonly choice: KubeconfigChoice) {
    this.config = loadKubeconfig(choice);
    this.server = this.config.getCurrentCluster()?.server ?? '';
    this.namespace = this.config.getContextObject(this.config.currentContext)?.namespace?.trim();
  }

  call<Reply>(call: Call): Promise<Reply> {
    return call.verb === 'list' ? this.inTurn(() => this.exchange<Reply>(call)) : this.exchange(call);
  }

  private exchange<Reply>(call: Call): Promise<Reply> {
    return withDeadline(systemClock, CALL_DEADLINE_MS, call.signal, async (signal) => {
      try {
        const response = await this.open({ ...call, signal });
        const decode = response.headers['content-type']?.startsWith(PROTOBUF) ? call.decodeProtobuf : undefined;
        return (await (decode ?? json)(response)) as Reply;
      } catch (error) {
        throw this.failure(error, signal);
      }
    });
  }

  async watch<Raw>(
    collection: Collection,
    query: Query,
    handlers: WatchHandlers<Raw>,
    signal: AbortSignal,
  ): Promise<void> {
    try {
      const response = await this.open({ verb: 'watch', collection, query: { ...query, watch: 'true' }, signal });
      // The kernel notices a server that has vanished long before the watch is due to end.
      response.socket.setKeepAlive(true, KEEPALIVE_AFTER_MS);
      handlers.onOpen();
      await new Promise((resolve, reject: (error: Error) => void) => {
        const onLine = (line: string): void => {
          try {
            if (line && !response.errored) handlers.onEvent(JSON.parse(line) as WatchEvent<Raw>);
          } catch (error) {
            reject(error as Error);
            response.destroy(error as Error);
          }
        };
        createInterface({ input: response })
          .on('line', onLine)
          .on('close', () => resolve(undefined))
          .on('error', reject);
      });
    } catch (error) {
      throw this.failure(error, signal);
    }
  }

  private async open(request: Request): Promise<IncomingMessage> {
    const used = this.currentCredentials();
    let response = await this.send(request, await this.inTime(used, request.signal));
    if (response.statusCode === 401) {
      // The token may have been rotated or revoked, and the library caches it.
      response.resume();
      if (this.credentials?.options === used) this.reload();
      response = await this.send(request, await this.inTime(this.currentCredentials(), request.signal));
    }
    if ((response.statusCode ?? 0) >= 300) throw await this.refusal(request, response);
    return response;
  }

  private send(request: Request, options: RequestOptions): Promise<IncomingMessage> {
    const { verb, collection, name, subresource, query = {}, body, contentType, decodeProtobuf, signal } = request;
    const { apiVersion, namespace, resource } = collection;
    const url = new URL(this.server);
    const parts = [namespace && 'namespaces', namespace, resource, name, subresource].flatMap((it) =>
      it ? encodeURIComponent(it) : [],
    );
    url.pathname = [
      url.pathname.replace(/\/$/, ''),
      apiVersion.includes('/') ? 'apis' : 'api',
      apiVersion,
      ...parts,
    ].join('/');
    for (const [key, value] of Object.entries(query)) if (value) url.searchParams.set(key, value);
    const headers = {
      ...(options.headers as http.OutgoingHttpHeaders),
      ...this.config.impersonation,
      Accept: decodeProtobuf ? `${PROTOBUF}, application/json` : 'application/json',
      'User-Agent': 'poddns',
      ...(body !== undefined && { 'Content-Type': contentType ?? 'application/json' }),
    };
    const payload = body === undefined ? undefined : Buffer.from(JSON.stringify(body));
    if (payload) Object.assign(headers, { 'Content-Length': payload.length });
    return new Promise((resolve, reject) => {
      (url.protocol === 'http:' ? http : https)
        .request(url, { ...options, method: METHODS[verb], headers, signal }, resolve)
        .on('error', reject)
        .end(payload);
    });
  }

  private currentCredentials(): Promise<RequestOptions> {
    if (!this.credentials || performance.now() - this.credentials.madeAt > CREDENTIALS_LIFE_MS) {
      this.credentials = { options: this.makeCredentials(), madeAt: performance.now() };
    }
    return this.credentials.options;
  }

  /** Stops waiting when `signal` aborts: an exec plugin can hang on a login prompt or on its own network calls. */
  private inTime(credentials: Promise<RequestOptions>, signal: AbortSignal | undefined): Promise<RequestOptions> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void => reject(this.noCredentials('its plugin did not finish in time'));
      signal?.addEventListener('abort', giveUp);
      void credentials.then(resolve, reject).then(() => signal?.removeEventListener('abort', giveUp));
    });
  }

  private noCredentials(reason: string): ClusterError {
    return new ClusterError(`Cannot get credentials for ${this.server} (${reason}); check the kubeconfig's user.`, 401);
  }

  private async makeCredentials(): Promise<RequestOptions> {
    const options: RequestOptions & { headers: Record<string, string> } = { headers: {}, timeout: IDLE_CONNECTION_MS };
    try {
      await this.config.applyToHTTPSOptions(options);
      // Otherwise every connection parses the certificates again.
      Object.assign(options, { secureContext: createSecureContext(options) });
    } catch (error) {
      this.credentials = undefined;
      const isUnreadable = error instanceof SyntaxError || error instanceof TypeError;
      const lastLine = (error as Error).message.trim().split('\n').at(-1) || 'its plugin failed';
      throw this.noCredentials(isUnreadable ? 'its plugin did not print an ExecCredential' : lastLine);
    }
    if (this.config.getCurrentCluster()?.proxyUrl?.startsWith('socks')) {
      // For a server that is an IP address, the SOCKS agent would have the certificate checked against "localhost".
      const name = options.servername || new URL(this.server).hostname.replace(/^\[|\]$/g, '');
      options.checkServerIdentity = (_host, certificate) => checkServerIdentity(name, certificate);
    }
    // A token file usually ends with a line break.
    for (const [name, value] of Object.entries<string>(options.headers)) options.headers[name] = value.trim();
    this.agent = Object.assign(options.agent as http.Agent, { keepAlive: true });
    return options;
  }

  /** The context stays the one that we started with, whatever `kubectl config use-context` has done since. */
  private reload(): void {
    const config = loadKubeconfig({ ...this.choice, context: this.config.currentContext });
    if (config.getCurrentCluster()?.server === this.server) this.config = config;
    this.credentials = undefined;
  }

  private async refusal(request: Request, response: IncomingMessage): Promise<ClusterError> {
    const { verb, collection, subresource } = request;
    const status = response.statusCode ?? 0;
    const body = await text(response);
    if (status === 401) {
      const remedy = this.config.usesOidc
        ? 'if the OIDC token has expired, run any kubectl command to renew it'
        : 'renew the token or certificate, or log in again';
      return new ClusterError(`The API server at ${this.server} rejected our credentials; ${remedy}.`, status);
    }
    const { message, details } = (response.headers['content-type']?.includes('json') ? JSON.parse(body) : {}) as Status;
    const what = describePermission(verb, collection, subresource);
    const refusal = new ClusterError(
      `The API server refused to ${what} (${status}: ${message || response.statusMessage}).`,
      status,
      Number(response.headers['retry-after']) * 1000 || undefined,
      details?.causes?.flatMap(({ reason }) => reason ?? []),
    );
    if (status !== 403 || isNamespaceTerminating(refusal) || (await this.isAuthorized(request))) return refusal;
    const andImpersonate =
      'Impersonate-User' in this.config.impersonation ? ', and "impersonate" for the kubeconfig\'s "as"' : '';
    return new ClusterError(`Not allowed to ${what}; grant the RBAC verb "${verb}" for it${andImpersonate}.`, status);
  }

  /** A quota or an admission policy refuses a write with 403, as RBAC does. Only an access review tells them apart. */
  private async isAuthorized({ verb, collection, name, subresource, signal }: Request): Promise<boolean> {
    if (METHODS[verb] === 'GET' || collection.resource === ACCESS_REVIEWS.resource) return false;
    const { namespace, resource } = collection;
    const spec = { resourceAttributes: { verb, group: groupOf(collection), resource, subresource, namespace, name } };
    const review: Call = { verb: 'create', collection: ACCESS_REVIEWS, body: { spec }, signal };
    // If the review fails too, the server's own message is the best explanation.
    const reply = await this.exchange<{ status?: { allowed?: boolean } }>(review).catch(() => undefined);
    return reply?.status?.allowed !== false;
  }

  private failure(error: unknown, signal: AbortSignal): ClusterError {
    if (error instanceof ClusterError) return error;
    // Close the idle connections: they are probably broken too, and a request on one would wait for its deadline.
    for (const socket of Object.values(this.agent?.freeSockets ?? {}).flat()) socket?.destroy();
    const reason = signal.aborted ? 'no reply came in time' : messageOf(error);
    const isDistrusted = /CERT|SIGNATURE/.test(String((error as NodeJS.ErrnoException).code));
    const proxyUrl = this.config.getCurrentCluster()?.proxyUrl;
    const suspects = isDistrusted
      ? "the kubeconfig's certificate-authority"
      : `${proxyUrl ? 'the proxy, NO_PROXY' : 'the network'}, --kubeconfig and --context`;
    const route = proxyUrl ? ` through the proxy ${new URL(proxyUrl).host}` : '';
    return new ClusterError(`Cannot reach the cluster at ${this.server}${route} (${reason}); check ${suspects}.`);
  }
}
