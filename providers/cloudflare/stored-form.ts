import { isGloballyRoutable } from '../../src/dns/addresses.ts';
import { isWithin } from '../../src/dns/names.ts';
import { txtStrings } from '../../src/dns/presentation.ts';
import type { RecordSet } from '../../src/dns/record-set.ts';
import { isParkingCname } from '../../src/dns/parked-name.ts';
import type { Zone } from '../../src/provider/provider.ts';
import { contentOf, isProxiableType, PROXIED, PROXIED_ON } from './records.ts';

export interface PlanLimits {
  readonly shortestTtl: number;
  readonly batchOperations: number;
}

const AUTOMATIC_TTL = 1;
const LONGEST_TTL = 86_400;
const MOST_SET_CHARACTERS = 8192;
const MOST_RECORD_BYTES = 4096;
/** A set and its markers are written in one batch. */
const OPERATIONS_FOR_MARKERS = 20;

/** An unknown plan gets the limits of the Free plan, which every plan allows. */
export function limitsOfPlan(plan?: string | null): PlanLimits {
  const isPaid = /pro|business|enterprise/.test(plan ?? '');
  return { shortestTtl: plan === 'enterprise' ? 30 : 60, batchOperations: isPaid ? 3500 : 200 };
}

export function storedForm(
  zone: Zone,
  set: RecordSet,
  limits: PlanLimits,
  proxiedByDefault: boolean,
): RecordSet | string {
  const { properties, ...plain } = set;
  if (!isWithin(set.name, zone.name)) return `${set.name} is outside the zone ${zone.name}; choose a name within it.`;
  if (set.setIdentifier) return 'Cloudflare has no routing policies; remove the set-identifier annotation.';
  const typed = properties?.[PROXIED]?.trim() ?? String(proxiedByDefault);
  const wantsProxy = /^(true|t|1)$/i.test(typed);
  if (!wantsProxy && !/^(false|f|0)$/i.test(typed)) {
    return `The ${PROXIED} annotation is ${JSON.stringify(typed)}; set it to "true" or "false".`;
  }
  if (set.type === 'TXT' && set.values.some((text) => wireBytes(text) > MOST_RECORD_BYTES)) {
    return `A TXT value is longer than the ${MOST_RECORD_BYTES} bytes that Cloudflare stores; shorten it.`;
  }

  let characters = 0;
  const values = set.values
    .slice(0, limits.batchOperations - OPERATIONS_FOR_MARKERS)
    .filter((value) => (characters += contentOf(set.type, value).length) <= MOST_SET_CHARACTERS);
  if (values.length === 0 && set.values.length > 0) {
    return `A value takes more than the ${MOST_SET_CHARACTERS} characters that Cloudflare allows a set; shorten it.`;
  }
  if (wantsProxy && canBeProxied(zone, { ...plain, values })) {
    return { ...plain, values, ttl: AUTOMATIC_TTL, properties: PROXIED_ON };
  }
  return { ...plain, values, ttl: Math.min(Math.max(set.ttl, limits.shortestTtl), LONGEST_TTL) };
}

function wireBytes(text: string): number {
  return txtStrings(text).reduce((bytes, string) => bytes + 1 + string.length, 0);
}

/** A proxied name answers with Cloudflare's addresses, and a parked name must answer with none. */
function canBeProxied(zone: Zone, set: RecordSet): boolean {
  if (zone.visibility === 'private' || !isProxiableType(set.type)) return false;
  return set.type === 'CNAME' ? !isParkingCname(set) : set.values.every(isGloballyRoutable);
}
