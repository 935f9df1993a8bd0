import { ClusterError } from '../cluster/api.ts';
import { ProviderError, UsageError } from '../provider/errors.ts';

/** An error whose message is meant for the user, rather than a bug. */
export function isExpected(error: unknown): error is Error {
  return error instanceof UsageError || error instanceof ClusterError || error instanceof ProviderError;
}
