import type { IncomingHttpHeaders } from 'node:http';
import { DUMMY_KEY_ID } from './route53-env.ts';
import { AwsError } from './route53-zone.ts';

export interface Key {
  arn: string;
  sessionToken?: string;
  expired?: boolean;
}

export interface Role {
  externalId?: string;
  webIdentityToken?: string;
  /** How long its credentials last; an hour by default. */
  lifetimeMs?: number;
}

/** Who may call, and STS. Keys and session tokens are checked; signatures are not. */
export class FakeIdentities {
  readonly keys = new Map<string, Key>([[DUMMY_KEY_ID, { arn: 'arn:aws:iam::123456789012:user/poddns' }]]);
  /** By ARN. */
  readonly roles = new Map<string, Role>();

  /** The caller's ARN. */
  authenticate(headers: IncomingHttpHeaders): string {
    const keyId = /^AWS4-HMAC-SHA256 Credential=(\w+)\//.exec(headers.authorization ?? '')?.[1];
    if (!keyId) throw new AwsError(403, 'MissingAuthenticationToken', 'Request is missing Authentication Token');
    const key = this.keys.get(keyId);
    if (!key || key.sessionToken !== headers['x-amz-security-token']) {
      throw new AwsError(403, 'InvalidClientTokenId', 'The security token included in the request is invalid.');
    }
    if (key.expired) throw new AwsError(403, 'ExpiredToken', 'The security token included in the request is expired');
    return key.arn;
  }

  /** AssumeRole and AssumeRoleWithWebIdentity. */
  assume(form: URLSearchParams, headers: IncomingHttpHeaders): object {
    const action = form.get('Action');
    const arn = form.get('RoleArn') ?? '';
    const externalId = form.get('ExternalId') ?? undefined;
    const caller = action === 'AssumeRole' ? this.authenticate(headers) : 'web identity';
    if (externalId !== undefined && !/^[\w+=,.@:/-]{2,1224}$/.test(externalId)) {
      throw new AwsError(400, 'ValidationError', `Value '${externalId}' at 'externalId' failed to satisfy constraint`);
    }
    const role = this.roles.get(arn);
    const trusted =
      action === 'AssumeRole'
        ? role?.externalId === undefined || role.externalId === externalId
        : role?.webIdentityToken === form.get('WebIdentityToken');
    if (!role || !trusted) {
      throw new AwsError(403, 'AccessDenied', `User: ${caller} is not authorized to perform: sts:${action} on ${arn}`);
    }
    return { [`${action}Result`]: { Credentials: this.issue(arn, role.lifetimeMs) } };
  }

  issue(arn: string, lifetimeMs = 3_600_000) {
    const AccessKeyId = `ASIADUMMY${this.keys.size}`;
    const SessionToken = `dummy-session-token-${this.keys.size}`;
    this.keys.set(AccessKeyId, { arn, sessionToken: SessionToken });
    const Expiration = new Date(Date.now() + lifetimeMs).toISOString();
    return { AccessKeyId, SecretAccessKey: 'dummy-temporary-secret', SessionToken, Expiration };
  }
}
