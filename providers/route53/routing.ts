import type { ResourceRecordSet } from '@aws-sdk/client-route-53';
import type { Properties, RecordSet } from '../../src/dns/record-set.ts';

const WEIGHT = 'aws-weight';
const REGION = 'aws-region';
const FAILOVER = 'aws-failover';
const CONTINENT = 'aws-geolocation-continent-code';
const COUNTRY = 'aws-geolocation-country-code';
const SUBDIVISION = 'aws-geolocation-subdivision-code';
const MULTI_VALUE = 'aws-multi-value-answer';
const HEALTH_CHECK = 'aws-health-check-id';

/** Each of these chooses a routing policy, and a set has at most one. */
const POLICIES = [WEIGHT, REGION, FAILOVER, CONTINENT, COUNTRY, MULTI_VALUE];

interface Setting {
  readonly valid: RegExp;
  readonly canonical: (typed: string) => string;
  readonly expected: string;
}

const upper = (typed: string): string => typed.toUpperCase();
const lower = (typed: string): string => typed.toLowerCase();

const SETTINGS: Readonly<Record<string, Setting>> = {
  [WEIGHT]: {
    valid: /^(25[0-5]|2[0-4]\d|1?\d?\d)$/,
    canonical: (typed) => typed.replace(/^\+?0*(?=\d)/, ''),
    expected: 'a whole number from 0 to 255',
  },
  // A pattern, since AWS opens regions more often than poddns is released.
  [REGION]: { valid: /^[a-z]{2,4}(-[a-z]+){1,2}-\d\d?$/, canonical: lower, expected: 'a region such as eu-west-1' },
  [FAILOVER]: { valid: /^(PRIMARY|SECONDARY)$/, canonical: upper, expected: 'PRIMARY or SECONDARY' },
  [CONTINENT]: { valid: /^(AF|AN|AS|EU|NA|OC|SA)$/, canonical: upper, expected: 'AF, AN, AS, EU, NA, OC or SA' },
  [COUNTRY]: { valid: /^([A-Z]{2}|\*)$/, canonical: upper, expected: 'a two-letter code such as DE, or *' },
  [SUBDIVISION]: { valid: /^[A-Z\d]{1,3}$/, canonical: upper, expected: 'a code such as CA' },
  // external-dns takes the annotation's presence as true, so manifests written for it leave the value empty.
  [MULTI_VALUE]: { valid: /^(true|false)$/, canonical: (typed) => lower(typed) || 'true', expected: 'true or false' },
  [HEALTH_CHECK]: { valid: /^[a-z\d-]{1,64}$/, canonical: lower, expected: 'the id of a Route 53 health check' },
};

function quoted(typed: string): string {
  return JSON.stringify(typed.length > 80 ? `${typed.slice(0, 80)}…` : typed);
}

/** The properties that Route 53 keeps for a wanted set, or a sentence if they make no routing policy. */
export function canonicalRouting({ type, setIdentifier, properties }: RecordSet): Properties | undefined | string {
  if (!properties && !setIdentifier) return undefined;
  const routing: Record<string, string> = {};
  for (const [key, typed] of Object.entries(properties ?? {})) {
    if (key.startsWith('aws-geoproximity-')) {
      return `poddns does not write geoproximity records; replace ${quoted(key)} with ${REGION} or a geolocation.`;
    }
    const setting = Object.hasOwn(SETTINGS, key) ? SETTINGS[key] : undefined;
    if (!setting) continue;
    const value = setting.canonical(typed.trim());
    if (!setting.valid.test(value)) return `${key} is ${quoted(typed)}; set it to ${setting.expected}.`;
    routing[key] = value;
  }
  // Multivalue answers apply to the sets that were split by address, which have identifiers; the rest stay simple.
  if (routing[MULTI_VALUE] === 'false' || !setIdentifier) delete routing[MULTI_VALUE];

  const [policy, rival] = POLICIES.filter((key) => key in routing);
  if (rival) return `${policy} and ${rival} choose different routing policies; keep one of them.`;
  if (SUBDIVISION in routing && (routing[COUNTRY] ?? '*') === '*') {
    return `${SUBDIVISION} needs a country; add ${COUNTRY}, such as US.`;
  }
  if (!setIdentifier) {
    // A health check alone is dropped: Route 53 answers with a simple set whatever its health.
    return policy && `${policy} needs a set identifier; add the set-identifier annotation.`;
  }
  if (!/^(?!\s)\P{C}{1,128}(?<!\s)$/u.test(setIdentifier)) {
    return `The set identifier ${quoted(setIdentifier)} does not suit Route 53; use 1 to 128 printable characters.`;
  }
  if (!policy) {
    return `The set identifier ${quoted(setIdentifier)} needs a routing policy; remove it, or add one of ${POLICIES.join(', ')}.`;
  }
  if (policy === MULTI_VALUE && type === 'CNAME') {
    return `Route 53 has no multivalue CNAME; remove ${MULTI_VALUE}, or publish addresses.`;
  }
  return routing;
}

export function hasPolicy(properties: Properties = {}): boolean {
  return POLICIES.some((key) => key in properties);
}

export function routingOf(wire: ResourceRecordSet): Properties | undefined {
  if (wire.SetIdentifier === undefined && wire.HealthCheckId === undefined) return undefined;
  const present = Object.entries({
    [WEIGHT]: wire.Weight?.toString(),
    [REGION]: wire.Region,
    [FAILOVER]: wire.Failover,
    [CONTINENT]: wire.GeoLocation?.ContinentCode,
    [COUNTRY]: wire.GeoLocation?.CountryCode,
    [SUBDIVISION]: wire.GeoLocation?.SubdivisionCode,
    [MULTI_VALUE]: wire.MultiValueAnswer ? 'true' : undefined,
    [HEALTH_CHECK]: wire.HealthCheckId,
  }).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return present.length > 0 ? Object.fromEntries(present) : undefined;
}

export function routingFields(routing: Properties): Partial<ResourceRecordSet> {
  const place = {
    ContinentCode: routing[CONTINENT],
    CountryCode: routing[COUNTRY],
    SubdivisionCode: routing[SUBDIVISION],
  };
  return {
    Weight: WEIGHT in routing ? Number(routing[WEIGHT]) : undefined,
    Region: routing[REGION] as ResourceRecordSet['Region'],
    Failover: routing[FAILOVER] as ResourceRecordSet['Failover'],
    GeoLocation: place.ContinentCode || place.CountryCode ? place : undefined,
    MultiValueAnswer: MULTI_VALUE in routing ? true : undefined,
    HealthCheckId: routing[HEALTH_CHECK],
  };
}
