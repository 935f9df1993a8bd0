import { ProviderError } from '../../src/base/errors.ts';
import { quotable, retryAfterMs, type HttpReply } from '../../src/provider/http.ts';
import type { Zone } from '../../src/provider/provider.ts';
import type { Identity } from './credentials.ts';

/** The IAM permissions that each API method needs. */
export const PERMISSIONS = {
  'projects.get': ['dns.projects.get'],
  'managedZones.list': ['dns.managedZones.list'],
  'managedZones.testIamPermissions': ['dns.managedZones.list'],
  'resourceRecordSets.list': ['dns.resourceRecordSets.list'],
  'changes.create': [
    'dns.changes.create',
    'dns.resourceRecordSets.create',
    'dns.resourceRecordSets.update',
    'dns.resourceRecordSets.delete',
  ],
  'changes.get': ['dns.changes.get'],
} as const;

export type Operation = keyof typeof PERMISSIONS;

interface FailedCall extends Identity {
  readonly operation: Operation;
  readonly zone?: Zone;
  /** Masked, in case the reply repeats it. */
  readonly token: string;
}

/** Google gives a reason in `errors`, in `details`, or in both. */
interface ErrorReply {
  readonly error?: { readonly message?: unknown; readonly errors?: unknown; readonly details?: unknown };
}

const RATE_LIMITED = ['rateLimitExceeded', 'userRateLimitExceeded', 'dailyLimitExceeded', 'RATE_LIMIT_EXCEEDED'];
const NOT_AS_READ = ['conditionNotMet', 'preconditionFailed', 'alreadyExists', 'notFound'];
const CNAME_CONFLICT = 'cnameResourceRecordSetConflict';

export function callFailure(call: FailedCall, { status, headers }: HttpReply, json: unknown): ProviderError {
  const { operation, zone, principal, project, token } = call;
  const { message, errors, details } = (json as ErrorReply | null | undefined)?.error ?? {};
  const reasons = [errors, details].flat().map((it) => (it as { reason?: unknown } | null | undefined)?.reason);
  const hasReason = (...wanted: string[]): boolean => wanted.some((reason) => reasons.includes(reason));
  const said = typeof message === 'string' ? quotable(message, [token]) : `HTTP ${status}`;
  const where = `${zone ? `the zone ${zone.name} (${zone.id}) of ` : ''}the project ${project}`;
  const denied = (text: string): ProviderError => new ProviderError('denied', text);
  const isWrite = operation === 'changes.create';
  const isOverLimit = isWrite && hasReason('quotaExceeded');

  if (hasReason(...RATE_LIMITED) || (status === 429 && !isOverLimit)) {
    const remedy = "lower --google-requests-per-minute, or raise the project's Cloud DNS quota";
    return new ProviderError('throttled', `Google asked poddns to slow down; ${remedy}.`, {
      retryAfterMs: retryAfterMs(headers),
    });
  }
  // A proxy's own 4xx has no Google error in it, and says nothing about the zone or the roles.
  if (status < 400 || status >= 500 || status === 408 || status === 499 || message === undefined) {
    const remedy = "if this lasts, check --google-endpoint, HTTPS_PROXY and Google Cloud's status";
    return new ProviderError('unavailable', `The call ${operation} failed in ${where} (${said}); ${remedy}.`);
  }
  if (status === 401) return denied(`Cloud DNS did not accept the credentials of ${principal}; renew them.`);
  if (hasReason('accessNotConfigured', 'SERVICE_DISABLED')) {
    return denied(`The Cloud DNS API is not enabled; run gcloud services enable dns.googleapis.com. ${said}`);
  }
  if (hasReason('inactiveBillingState', 'BILLING_DISABLED')) {
    return denied(`Cloud DNS does not serve the project ${project} while its billing is off; enable billing.`);
  }
  if (hasReason('ACCESS_TOKEN_SCOPE_INSUFFICIENT')) {
    const remedy = "use Workload Identity, or add the scope ndev.clouddns.readwrite to the node's access scopes";
    return denied(`The token of ${principal} has no scope for Cloud DNS; ${remedy}.`);
  }
  // The reason does not say which limit was met. The writer splits the batch, which also cures one that is too large.
  if (isOverLimit) return new ProviderError('full', `A change exceeds a quota of ${where}; raise it: ${said}`);

  // Google documents the reasons for a failed precondition but not their statuses, so either one counts. If a 404
  // means that the zone itself is gone, the read that follows reports that.
  if (isWrite && (hasReason(...NOT_AS_READ, CNAME_CONFLICT) || [404, 409, 412].includes(status))) {
    return new ProviderError('stale', `Records in ${where} changed since they were read, so read them again: ${said}`);
  }
  if (status === 403) {
    const role = isWrite ? 'roles/dns.admin' : 'roles/dns.reader';
    const remedy = `grant ${PERMISSIONS[operation].join(', ')} (all in ${role}) to ${principal}`;
    return denied(`Cloud DNS denied access to ${where} (${said}); ${remedy}.`);
  }
  if (isWrite)
    return new ProviderError('refused', `Cloud DNS refused a change in ${where}, so mend what it names: ${said}`);
  const remedy = zone ? 'create the zone again, or filter it out' : 'check --google-project';
  return denied(`The call ${operation} failed in ${where} (${said}); ${remedy}.`);
}
