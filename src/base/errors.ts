/**
 * | Kind          | Means                                                | What happens next                    |
 * | ------------- | ---------------------------------------------------- | ------------------------------------ |
 * | `stale`       | A precondition failed                                | Re-read those names, plan again      |
 * | `refused`     | Some record in the batch is not accepted             | Split the batch; back off that name  |
 * | `full`        | The zone has no room for more records                | Hold what grows it; the rest goes on |
 * | `throttled`   | Too many requests; nothing was written               | Wait, then send the batch whole      |
 * | `denied`      | The credentials, a permission or the zone is missing | Back off this zone; others go on     |
 * | `unavailable` | No reply or a broken one; a write may have landed    | Back off, re-read, plan again        |
 */
export type FailureKind = 'stale' | 'refused' | 'full' | 'throttled' | 'denied' | 'unavailable';

/** A failed call to a DNS provider. The message gives the cause and the remedy, and holds no secret. */
export class ProviderError extends Error {
  readonly kind: FailureKind;
  readonly retryAfterMs: number | undefined;
  /**
   * For a `denied` write, where permissions can depend on a record's name or type and the reply does not say whether
   * they did. The batch is then split, as a refused one is.
   */
  readonly mayConcernOneRecord: boolean;

  constructor(
    kind: FailureKind,
    message: string,
    options: { retryAfterMs?: number | undefined; mayConcernOneRecord?: boolean; cause?: unknown } = {},
  ) {
    super(message, { cause: options.cause });
    this.kind = kind;
    this.retryAfterMs = options.retryAfterMs;
    this.mayConcernOneRecord = options.mayConcernOneRecord ?? false;
  }
}

/** A mistake in flags or input that the user must correct. The message gives the cause and the remedy. */
export class UsageError extends Error {}

export function messageOf(error: unknown): string {
  const { message, code } = (error ?? {}) as Partial<NodeJS.ErrnoException>;
  // A failed connection to a name with several addresses has a code and an empty message.
  return message || code || String(error);
}
