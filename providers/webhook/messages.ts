import { ProviderError } from '../../src/base/errors.ts';
import type { Change } from '../../src/dns/change.ts';
import type { SetKey } from '../../src/dns/record-set.ts';
import { needsFinalDot, type Dialect } from './endpoints.ts';

export const TXT_IS_REQUIRED =
  "poddns keeps its ownership markers in TXT records and publishes nothing without them, so it cannot use a sidecar such as Pi-hole's or OPNsense's";

export const remedyForType = (type: string): string => `pass --exclude-record-types=${type} to do without them`;

export function describeDropped({ name, type }: SetKey): string {
  return `The webhook's sidecar does not store ${name} ${type}; if it has no ${type} records, ${remedyForType(type)}.`;
}

export function describeNotShown({ key, after, markerOf }: Change, returnedTypes: ReadonlySet<string>): string {
  const { name, type } = key;
  const accepted = `The webhook's sidecar reported success for ${name} ${type}`;
  if (!after || returnedTypes.has(type)) {
    return `${accepted} but does not show the change; some sidecars only log a failed write, so look for the cause in its log.`;
  }
  const remedy = markerOf ? TXT_IS_REQUIRED : `if it cannot store them, ${remedyForType(type)}`;
  return `${accepted} but returns no ${type} record at all; ${remedy}.`;
}

interface Evidence {
  readonly returnedTypes: ReadonlySet<string>;
  isKnownToAccept(ttl: number): boolean;
}

/** A sidecar's refusal seldom has a reason. This adds the known causes that fit the set and are not ruled out. */
export function withLikelyCauses(
  refusal: ProviderError,
  request: readonly Change[],
  dialect: Dialect,
  evidence: Evidence,
): ProviderError {
  const { after, markerOf } = request[0] ?? {};
  if (!after || request.length > 1) return refusal;
  const ttl = Math.max(after.ttl, dialect.minTtl);
  const causes = [
    needsFinalDot(after.type) &&
      !dialect.omitsFinalDot &&
      "If it refuses a target's final dot, as MikroTik's does, pass --webhook-omit-final-dot.",
    markerOf && !evidence.returnedTypes.has('TXT') && `It returns no TXT record at all; ${TXT_IS_REQUIRED}.`,
    !evidence.isKnownToAccept(ttl) && `No record that it returns has a TTL as low as ${ttl}, so that may be too low.`,
  ];
  return new ProviderError('refused', [refusal.message, ...causes].filter(Boolean).join(' '));
}
