import { ClusterError } from '../kube/api.ts';
import { ProviderError, UsageError } from '../base/errors.ts';

/** An error whose message is meant for the user, rather than a bug. */
export function isExpected(error: unknown): error is Error {
  return error instanceof UsageError || error instanceof ClusterError || error instanceof ProviderError;
}
