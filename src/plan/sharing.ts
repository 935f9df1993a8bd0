import { sortedValues, type RecordSet } from '../dns/record-set.ts';
import { digestOf, type Claim } from '../ownership/marker.ts';

// In a shared set each owner's claim lists its own values. An owner removes a value only if no other claim lists it.

function listedBy(claims: readonly Claim[]): (value: string) => boolean {
  const digests = new Set(claims.flatMap(({ share }) => share?.digests ?? []));
  return (value) => digests.size > 0 && digests.has(digestOf(value));
}

export function isLive(claim: Claim): boolean {
  return claim.parkedUntil === undefined;
}

export function shareOf(ttl: number, values: readonly string[]): Claim['share'] {
  return { ttl, digests: values.map(digestOf).sort() };
}

/** The lowest that anyone asks for, so that every owner works out the same. */
export function agreedTtl(claims: readonly Claim[], ownTtl = Infinity): number {
  return Math.min(ownTtl, ...claims.filter(isLive).map(({ share }) => share?.ttl ?? Infinity));
}

/** The values that are not ours to remove. What a parked claim left behind makes way for real values. */
export function valuesOfOthers(
  current: RecordSet | undefined,
  own: readonly Claim[],
  others: readonly Claim[],
): string[] {
  const isOthers = listedBy(others.filter(isLive));
  const isClaimed = listedBy([...own, ...others]);
  // A claim that does not share covers the whole set.
  const coversAll = own.some(({ share }) => !share);
  return (current?.values ?? []).filter((value) => isOthers(value) || (!coversAll && !isClaimed(value)));
}

/** As many of our values as fit beside the others', in order of preference. */
export function valuesThatFit(
  wanted: readonly string[],
  kept: readonly string[],
  maxValues: number,
): readonly string[] {
  if (kept.length + wanted.length <= maxValues) return wanted;
  const free = new Set(kept);
  let room = maxValues - kept.length;
  return wanted.filter((value) => free.has(value) || room-- > 0);
}

/** The set once we have left it to the others. */
export function afterLeaving(
  current: RecordSet,
  own: readonly Claim[],
  others: readonly Claim[],
): RecordSet | undefined {
  const isOthers = listedBy(others);
  const values = others.some(isLive) ? valuesOfOthers(current, own, others) : current.values.filter(isOthers);
  if (values.length === 0) return undefined;
  const ttl = agreedTtl(others);
  const { name, type, setIdentifier, properties } = current;
  return {
    name,
    type,
    setIdentifier,
    properties,
    ttl: ttl === Infinity ? current.ttl : ttl,
    values: sortedValues(values),
  };
}
