import { generateKeyPairSync, randomUUID, verify } from 'node:crypto';
import type { Reply, Request } from './http-stand-in.ts';

export const PROJECT = 'dns-project';
export const ACCOUNT = `poddns@${PROJECT}.iam.gserviceaccount.com`;
export const CLUSTER_PROJECT = 'cluster-project';
export const WORKLOAD = `${CLUSTER_PROJECT}.svc.id.goog`;
export const REFRESH_TOKEN = 'dummy-refresh-token';
export const KUBERNETES_TOKEN = 'dummy-kubernetes-token';

const DNS_SCOPE = 'https://www.googleapis.com/auth/ndev.clouddns.readwrite';

export const newKey = () =>
  generateKeyPairSync('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  });
let sharedKey: ReturnType<typeof newKey> | undefined;

/** Google's token service, its token exchange for other clouds, and GKE's metadata server. */
export class FakeIdentity {
  key = (sharedKey ??= newKey());
  /** The access tokens that the API accepts. */
  readonly tokens = new Set<string>();
  lifetimeSeconds = 3599;

  keyFile(tokenUrl: string) {
    return {
      type: 'service_account',
      project_id: PROJECT,
      private_key_id: 'dummy',
      private_key: this.key.privateKey,
      client_email: ACCOUNT,
      token_uri: tokenUrl,
    };
  }

  token({ body }: Request): Reply {
    const form = new URLSearchParams(body);
    const isGranted = {
      'urn:ietf:params:oauth:grant-type:jwt-bearer': () => this.isSigned(form.get('assertion')!),
      'urn:ietf:params:oauth:grant-type:token-exchange': () => form.get('subject_token') === KUBERNETES_TOKEN,
      refresh_token: () => form.get('refresh_token') === REFRESH_TOKEN,
    }[form.get('grant_type')!];
    // The description repeats the request, so that tests notice if it is shown.
    if (!isGranted?.()) return { status: 400, body: { error: 'invalid_grant', error_description: body } };
    return { status: 200, body: this.issue() };
  }

  impersonate({ url, headers }: Request): Reply {
    if (!this.tokens.has(headers.authorization!.replace('Bearer ', '')) || !url.pathname.includes(`/${ACCOUNT}:`))
      return { status: 403, body: { error: { code: 403, status: 'PERMISSION_DENIED', message: 'Permission denied' } } };
    const expireTime = new Date(Date.now() + this.lifetimeSeconds * 1000).toISOString();
    return { status: 200, body: { accessToken: this.issue().access_token, expireTime } };
  }

  metadata({ url, headers }: Request): Reply {
    const answer = {
      '/computeMetadata/v1/instance/service-accounts/default/token': () => this.issue(),
      '/computeMetadata/v1/instance/service-accounts/default/email': () => WORKLOAD,
      '/computeMetadata/v1/project/project-id': () => CLUSTER_PROJECT,
    }[url.pathname];
    const status = headers['metadata-flavor'] !== 'Google' ? 403 : answer ? 200 : 404;
    return { status, headers: { 'metadata-flavor': 'Google' }, body: status === 200 ? answer!() : '' };
  }

  private issue() {
    const token = `ya29.${randomUUID()}`;
    this.tokens.add(token);
    return { access_token: token, expires_in: this.lifetimeSeconds, token_type: 'Bearer' };
  }

  private isSigned(jwt: string): boolean {
    const [header, claims, signature] = jwt.split('.');
    const { iss, aud, scope, exp } = JSON.parse(Buffer.from(claims, 'base64url').toString());
    return (
      verify('sha256', Buffer.from(`${header}.${claims}`), this.key.publicKey, Buffer.from(signature, 'base64url')) &&
      [iss, aud, scope].join() === [ACCOUNT, 'https://oauth2.googleapis.com/token', DNS_SCOPE].join() &&
      exp * 1000 > Date.now()
    );
  }
}
