import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import {
  Compute,
  gaxios,
  gcpMetadata,
  GoogleAuth,
  Impersonated,
  type AuthClient,
  type JWTInput,
} from 'google-auth-library';
import { ProviderError } from '../../src/base/errors.ts';
import { quotable, type HttpReply } from '../../src/provider/http.ts';

// The library's errors can quote a key file, a token or a signed assertion. So only their status and code are
// reported, and they are never kept as a cause.

const SCOPES = ['https://www.googleapis.com/auth/ndev.clouddns.readwrite'];
const IMPERSONATION_SCOPES = ['https://www.googleapis.com/auth/cloud-platform'];
const USUAL_TOKEN_URL = 'https://oauth2.googleapis.com/token';
const TOKEN_TIMEOUT_MS = 10_000;
const KEY_FILE_VARIABLE = 'GOOGLE_APPLICATION_CREDENTIALS';
const SET_UP = `set up Workload Identity, or set ${KEY_FILE_VARIABLE} to the path of a key file`;

export type Transport = (url: string, init: RequestInit) => Promise<HttpReply>;

/** Who poddns is to Google, and the project in which it works. */
export interface Identity {
  readonly principal: string;
  readonly project: string;
}

export interface Authorization extends Identity {
  readonly headers: Headers;
}

interface Login extends Identity {
  readonly client: AuthClient;
  readonly explain: (error: unknown) => ProviderError;
}

interface KeyFile extends JWTInput {
  readonly token_uri?: string;
  readonly service_account_impersonation_url?: string;
  readonly source_credentials?: KeyFile;
  readonly delegates?: string[];
}

/**
 * Application Default Credentials: a key file, then gcloud's login, then the metadata server. The library's own
 * search is not used, because it runs `gcloud` and remembers for ever that the metadata server once gave no answer.
 */
export class Credentials {
  private login: Promise<Login> | undefined;

  constructor(
    private readonly project: string | undefined,
    private readonly transport: Transport,
  ) {}

  /** The library caches the token, so this sends a request only about once an hour. */
  authorize(signal: AbortSignal): Promise<Authorization> {
    return new Promise<Authorization>((resolve, reject) => {
      const late =
        "Google credentials did not arrive in time; check that the metadata server or Google's token service can be reached.";
      signal.addEventListener('abort', () => reject(new ProviderError('unavailable', late)), { once: true });
      this.fetchToken().then(resolve, reject);
    }).catch((error: unknown) => {
      this.forget();
      throw error;
    });
  }

  /** The next request starts again from the key file, which may have been replaced. */
  forget(): void {
    this.login = undefined;
  }

  private async fetchToken(): Promise<Authorization> {
    const { client, explain, principal, project } = await (this.login ??= this.logIn());
    const headers = await client.getRequestHeaders().catch((error: unknown) => Promise.reject(explain(error)));
    return { headers, principal, project };
  }

  private async logIn(): Promise<Login> {
    const { [KEY_FILE_VARIABLE]: keyFile, CLOUDSDK_CONFIG, APPDATA, METADATA_SERVER_DETECTION } = process.env;
    if (keyFile) return this.logInWithFile(keyFile, `the file that ${KEY_FILE_VARIABLE} names`);
    const gcloudFolder = CLOUDSDK_CONFIG || join(APPDATA ?? join(homedir(), '.config'), 'gcloud');
    const gcloudFile = join(gcloudFolder, 'application_default_credentials.json');
    if (existsSync(gcloudFile)) return this.logInWithFile(gcloudFile, "gcloud's application default credentials");
    if (METADATA_SERVER_DETECTION?.trim().toLowerCase() === 'none') {
      throw new ProviderError('denied', `No Google credentials were found; ${SET_UP}.`);
    }
    return this.logInWithMetadata().catch((error: unknown) => Promise.reject(metadataFailure(error)));
  }

  private logInWithFile(path: string, source: string): Login {
    const file = readKeyFile(path, source);
    const principal = quotable(impersonatedBy(file) ?? String(file.client_email ?? `the identity in ${source}`), []);
    const explain = (error: unknown): ProviderError => tokenFailure(error, principal, source);
    let client: AuthClient;
    try {
      client = this.clientFor(file, SCOPES);
    } catch (error) {
      throw explain(error);
    }
    const project = this.project ?? file.project_id;
    if (!project) throw new ProviderError('denied', `There is no project in ${source}; pass --google-project.`);
    return { client, explain, principal, project };
  }

  private clientFor(file: KeyFile, scopes: string[]): AuthClient {
    // Left to itself, the library would not pass our transport on to the credentials that do the impersonating.
    if (file.source_credentials) {
      return new Impersonated({
        sourceClient: this.clientFor(file.source_credentials, IMPERSONATION_SCOPES),
        endpoint: new URL(file.service_account_impersonation_url ?? '').origin,
        targetPrincipal: impersonatedBy(file),
        targetScopes: scopes,
        delegates: file.delegates,
      });
    }
    const transporterOptions = sendingWith(async (url, init) => {
      // Google's libraries for other languages honour `token_uri`, which may name a private endpoint.
      const { body, ...reply } = await this.transport(url === USUAL_TOKEN_URL ? (file.token_uri ?? url) : url, init);
      return new Response(new Uint8Array(body), reply);
    });
    return new GoogleAuth({ scopes }).fromJSON(file, { transporterOptions });
  }

  private async logInWithMetadata(): Promise<Login> {
    // The metadata server is on the node, so a proxy cannot reach it. The library would use one all the same.
    gaxios.instance.defaults = sendingWith(fetch);
    const principal = quotable(String(await gcpMetadata.instance('service-accounts/default/email')), []);
    const project = this.project ?? String(await gcpMetadata.project('project-id'));
    return { client: new Compute({ scopes: SCOPES }), explain: metadataFailure, principal, project };
  }
}

function impersonatedBy(file: KeyFile): string | undefined {
  return /([^/]+):generateAccessToken$/.exec(file.service_account_impersonation_url ?? '')?.[1];
}

/** Options that make the library send through `send`, with a deadline and without its own handling of proxies. */
function sendingWith(send: (url: string, init: RequestInit) => Promise<Response>): gaxios.GaxiosOptions {
  return {
    noProxy: [/./],
    fetchImplementation: (url, { method, headers, body, signal } = {}) =>
      send((url as URL).href, { method, headers, body, signal: signal ?? AbortSignal.timeout(TOKEN_TIMEOUT_MS) }),
  };
}

/** The path is left out of messages, in case the key itself was put in the variable by mistake. */
function readKeyFile(path: string, source: string): KeyFile {
  try {
    // TextDecoder drops a byte order mark.
    return { ...(JSON.parse(new TextDecoder().decode(readFileSync(path))) as KeyFile) };
  } catch (error) {
    const reason = (error as NodeJS.ErrnoException).code ?? 'it is not JSON in UTF-8';
    throw new ProviderError('denied', `Cannot read ${source} (${reason}); give the path of a Google key file in JSON.`);
  }
}

function tokenFailure(error: unknown, principal: string, source: string): ProviderError {
  const { config: request, response } = error as Partial<gaxios.GaxiosError<{ error?: unknown } | undefined>>;
  if (!request) {
    const remedy = 'replace it with a whole key file, or check the token file that it names';
    return new ProviderError('denied', `Cannot make Google credentials from ${source}; ${remedy}.`);
  }
  if (!response || response.status === 429 || response.status >= 500) {
    const reason = response ? `HTTP ${response.status}` : 'no reply';
    const message = `Google's token service failed (${reason}); check that it can be reached, and HTTPS_PROXY.`;
    return new ProviderError('unavailable', message);
  }
  const code = response.data?.error;
  const reason = typeof code === 'string' && /^[a-z_]{1,40}$/.test(code) ? code : `HTTP ${response.status}`;
  const remedy =
    response.status === 403
      ? 'to impersonate it, grant roles/iam.serviceAccountTokenCreator or roles/iam.workloadIdentityUser on it'
      : "check that the account and its key or login are still valid, and the system's clock";
  return new ProviderError('denied', `Google rejected the credentials of ${principal} (${reason}); ${remedy}.`);
}

function metadataFailure(error: unknown): ProviderError {
  const status = (error as Partial<gaxios.GaxiosError>).response?.status;
  if (status === undefined) {
    const found = 'there is no key file, and no Google metadata server answers';
    return new ProviderError('denied', `No Google credentials were found: ${found}; ${SET_UP}.`);
  }
  const remedy =
    "on GKE, check the ServiceAccount's iam.gke.io/gcp-service-account annotation and its roles/iam.workloadIdentityUser binding";
  return new ProviderError(
    status === 429 || status >= 500 ? 'unavailable' : 'denied',
    `The metadata server gave no Google credentials (HTTP ${status}); ${remedy}, or elsewhere set ${KEY_FILE_VARIABLE}.`,
  );
}
