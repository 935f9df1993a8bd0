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
function valuesOfOthers(current: RecordSet | undefined, own: readonly Claim[], others: readonly Claim[]): string[] {
  const isOthers = listedBy(others.filter(isLive));
  const isClaimed = listedBy([...own, ...others]);
  // A claim that does not share covers the whole set.
  const coversAll = own.some(({ share }) => !share);
  return (current?.values ?? []).filter((value) => isOthers(value) || (!coversAll && !isClaimed(value)));
}

/** The values of a set that these claims of ours cover. A claim that does not share covers them all. */
export function valuesClaimedBy({ values }: RecordSet, claims: readonly Claim[]): readonly string[] {
  return claims.some(({ share }) => !share) ? values : values.filter(listedBy(claims));
}

/**
 * Divides a set's room between us and the other owners. We take what is free, and at least an equal share. Only an
 * owner that has more than its share gives values up for that, so a dead cluster cannot keep the live ones out.
 */
export function divide(
  current: RecordSet | undefined,
  wanted: readonly string[],
  maxValues: number,
  own: readonly Claim[],
  others: readonly Claim[],
): { theirs: readonly string[]; fitting: readonly string[] } {
  const theirs = current ? valuesOfOthers(current, own, others) : [];
  if (theirs.length + wanted.length <= maxValues) return { theirs, fitting: wanted };
  const live = others.filter(isLive);
  const share = Math.floor(maxValues / (live.length + 1));
  const isWanted = new Set(wanted);
  const spare = live.flatMap((claim) => {
    const isAlsoListed = listedBy(live.filter((it) => it !== claim));
    const listed = theirs.filter(listedBy([claim]));
    return listed.filter((it) => !isAlsoListed(it) && !isWanted.has(it)).slice(0, Math.max(0, listed.length - share));
  });
  // Owners can differ in max-values. Never shrinking the set keeps the stricter one from undoing the other for ever.
  const free = Math.max(maxValues, current?.values.length ?? 0) - theirs.length;
  const costsNothing = new Set(theirs);
  const alreadyIn = wanted.filter((value) => costsNothing.has(value)).length;
  const room = Math.max(0, maxValues - theirs.length, Math.min(share - alreadyIn, free + spare.length));
  const added = new Set(wanted.filter((value) => !costsNothing.has(value)).slice(0, room));
  const evicted = new Set(spare.slice(0, Math.max(0, added.size - free)));
  return {
    theirs: theirs.filter((value) => !evicted.has(value)),
    fitting: wanted.filter((value) => costsNothing.has(value) || added.has(value)),
  };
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
