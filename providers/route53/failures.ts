import { messageOf, ProviderError } from '../../src/base/errors.ts';
import { quotable } from '../../src/provider/http.ts';
import type { Zone } from '../../src/provider/provider.ts';

// What AWS says about credentials can quote a session token, an external id or a credential process's output. So
// those errors are known by their code alone, and are not kept as a cause.

type SdkError = Error & { code?: unknown; $metadata?: { httpStatusCode?: number } };

/** Where credentials come from, as far as flags say. */
export interface Identity {
  readonly profile: string | undefined;
  readonly role: string | undefined;
  readonly externalId: string | undefined;
}

const THROTTLED = /^(Throttling|ThrottlingException|PriorRequestNotComplete)$/;
const BAD_BATCH = /^(InvalidChangeBatch|InvalidInput|NoSuchHealthCheck)$/;
const EXPIRED = /^(ExpiredToken|TokenRefreshRequired)/;
const BAD_KEY = /^(InvalidClientTokenId|UnrecognizedClient|MissingAuthenticationToken)/;
const BAD_SIGNATURE = /^(SignatureDoesNotMatch|InvalidSignature|IncompleteSignature|RequestExpired)/;

/** The zone is not as it was read. Clashes of routing policy are left out, since a new plan would meet them again. */
const STALE =
  /Tried to (create|delete) resource record set \[.{0,600}?\] but (it already exists|it was not found|the values provided do not match)|conflicting RRSet of type CNAME|conflicts with other records/;

export function isAccessDenied(error: unknown): boolean {
  return (error as SdkError).name?.startsWith('AccessDenied');
}

/**
 * Says what a failed call means. An error with no HTTP status is left for the caller to report. `types` are the record
 * types in a write.
 */
export function callFailure(cause: unknown, operation: string, zone?: Zone, types?: readonly string[]): Error {
  const error = cause as SdkError;
  const status = statusOf(error);
  // The SDK appends a second line of advice for programmers.
  if (status === undefined) return new Error(messageOf(error).split('\n')[0]);
  const where = zone ? ` for the zone ${zone.name} (${zone.id})` : '';
  const general = throttling(error) ?? rejectedCredentials(error);
  if (general) return general;

  if (error.name === 'NoSuchHostedZone') {
    const which = zone ? `The hosted zone ${zone.name} (${zone.id})` : 'A hosted zone that was just listed';
    return new ProviderError('denied', `${which} no longer exists; create it again, or filter it out.`);
  }
  if (isAccessDenied(error) || status === 401 || status === 403) {
    const principal = /^User: (arn:[\w+=,.@:/-]+)/.exec(error.message)?.[1] ?? "poddns's AWS identity";
    // IAM gives the same reply for a missing permission as for a condition on the records' names or types.
    if (types && isAccessDenied(error)) {
      const remedy = `check that ${principal} has route53:${operation} there, and that the IAM policy's conditions allow these types and the names of both the record and its marker`;
      const message = `Route 53 denied a change of ${types.join(', ')} records${where}; ${remedy}.`;
      return new ProviderError('denied', message, { mayConcernOneRecord: true });
    }
    return new ProviderError('denied', `Route 53 denied access${where}; grant route53:${operation} to ${principal}.`);
  }
  if (operation === 'ChangeResourceRecordSets' && BAD_BATCH.test(error.name)) return rejectedBatch(error, where);
  const reason = status < 300 ? 'a reply that is broken or too large' : `HTTP ${status}, ${codeOf(error)}`;
  return new ProviderError(
    'unavailable',
    `The Route 53 call ${operation} failed${where} (${reason}); if this lasts, check the endpoint and AWS's status.`,
  );
}

function rejectedBatch(error: SdkError, where: string): ProviderError {
  const { messages } = error as { messages?: string[] };
  const text = messages?.length ? messages.join(', ') : error.message;
  const said = quotable(text, []);
  if (STALE.test(text)) {
    return new ProviderError('stale', `Records changed since they were read${where}, so read them again: ${said}`);
  }
  if (text.includes('MAX_RRSETS_BY_ZONE')) {
    const remedy = 'remove some, or raise its quota of records in AWS Service Quotas';
    return new ProviderError('full', `Route 53 has no room for more record sets${where}; ${remedy}.`);
  }
  return new ProviderError('refused', `Route 53 refused a change${where}, so correct what it names: ${said}`);
}

/** Says why no credentials could be had. Nothing has been sent to Route 53. */
export function credentialsFailure(cause: unknown, { profile, role }: Identity): ProviderError {
  const error = cause as SdkError;
  const general = throttling(error) ?? rejectedCredentials(error);
  if (general) return general;

  const status = statusOf(error);
  if (status !== undefined && status >= 400 && status < 500) {
    const remedy = role
      ? `let poddns assume ${role} (${codeOf(error)}); check sts:AssumeRole, the role's trust policy and the external id`
      : `give poddns its role (${codeOf(error)}); check the role's trust policy and the service account's annotation`;
    return new ProviderError('denied', `AWS STS did not ${remedy}.`);
  }
  if (status !== undefined || error.name === 'TimeoutError' || /^E(CONN|NOTFOUND|AI_|HOST|NET)/.test(codeOf(error))) {
    const message = `AWS credentials could not be fetched (${codeOf(error)}); check that AWS STS can be reached.`;
    return new ProviderError('unavailable', message);
  }
  return new ProviderError(
    'denied',
    profile
      ? `The AWS profile ${JSON.stringify(profile)} gave no credentials; check that it exists and, for SSO, log in again.`
      : 'No usable AWS credentials were found; set up IRSA or Pod Identity, pass --aws-profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.',
  );
}

function throttling(error: SdkError): ProviderError | undefined {
  if (!THROTTLED.test(error.name) && statusOf(error) !== 429) return undefined;
  const remedy = 'if others share the account, lower --aws-requests-per-second and --aws-changes-per-second';
  return new ProviderError('throttled', `AWS asked poddns to slow down (${codeOf(error)}); ${remedy}.`);
}

function rejectedCredentials({ name }: SdkError): ProviderError | undefined {
  const denied = (what: string, remedy: string): ProviderError =>
    new ProviderError('denied', `${what} (${name}); ${remedy}.`);
  if (EXPIRED.test(name)) return denied('The AWS credentials have expired', 'renew them');
  if (BAD_KEY.test(name)) return denied('AWS does not know these credentials', 'check the key id and session token');
  if (BAD_SIGNATURE.test(name)) {
    return denied('AWS rejected the signature made with these credentials', 'check the secret key and the clock');
  }
  return undefined;
}

function statusOf({ $metadata }: SdkError): number | undefined {
  return $metadata?.httpStatusCode;
}

function codeOf({ code, name }: SdkError): string {
  return (typeof code === 'string' ? code : name).replace(/\W/g, '').slice(0, 60);
}
