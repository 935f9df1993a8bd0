import type { Quota, Weight } from '../../src/provider/provider.ts';

export const MAX_VALUES_IN_SET = 400;
export const MAX_CHARACTERS_IN_VALUE = 4000;
const MAX_VALUES_IN_REQUEST = 1000;
const MAX_CHARACTERS_IN_REQUEST = 32_000;
/** A rewrite sends a set twice, and its marker, which may be a value of full length, twice as well. */
export const MAX_CHARACTERS_IN_SET = MAX_CHARACTERS_IN_REQUEST / 2 - MAX_CHARACTERS_IN_VALUE;

/** A move deletes and creates four sets: the pod's, the Service's, and the marker of each. */
const CHANGES_IN_MOVE = 8;

export function requestLimits(batchSize: number): Weight {
  return {
    changes: Math.min(batchSize, MAX_VALUES_IN_REQUEST),
    values: MAX_VALUES_IN_REQUEST,
    characters: MAX_CHARACTERS_IN_REQUEST,
  };
}

/**
 * The account's buckets hold 50 requests and 1,500 changes, and refill at 10 and 100 a second. Ours are smaller by
 * over half a second's refill, because requests that were sent evenly can arrive bunched.
 */
export function quotas(requestsPerSecond = 10, changesPerSecond = 100): Record<string, Quota> {
  return {
    requests: shareOf({ burst: 44, perSecond: 9.8, reserve: 4 }, requestsPerSecond / 10, 1),
    changes: shareOf({ burst: 1420, perSecond: 99, reserve: 80 }, changesPerSecond / 100, CHANGES_IN_MOVE),
  };
}

function shareOf({ burst, perSecond, reserve }: Quota, share: number, leastReserve: number): Quota {
  return {
    burst: Math.floor(burst * share),
    perSecond: perSecond * share,
    reserve: Math.max(leastReserve, Math.floor(reserve * share)),
  };
}
