import { isAddressType } from '../dns/addresses.ts';
import type { Properties, RecordSet, RecordType } from '../dns/record-set.ts';
import { groupBy } from '../util/groups.ts';
import { someOf } from '../util/wording.ts';
import type { Notice } from './notice.ts';
import type { ServiceKey } from './objects.ts';
import { olderFirst, type Offer, type Request } from './request.ts';
import { MULTI_VALUE } from './service-config.ts';

/** A record set that the cluster asks for. Its `values` are in order of preference, not sorted. */
export interface WantedSet extends RecordSet {
  readonly type: RecordType;
  /** Every Service that adds to it, oldest first. */
  readonly services: readonly [ServiceKey, ...ServiceKey[]];
  readonly maxValues: number;
  readonly fleeting: boolean;
  readonly shared: boolean;
  readonly forecast: boolean;
}

export interface WantedName {
  readonly sets: readonly WantedSet[];
  /** `unknown` keeps all but TXT as it is, and `frozen` keeps everything. */
  readonly doubt: 'unknown' | 'frozen' | undefined;
  /** Types that are wanted, but of which this zone may hold no value. */
  readonly withheld: readonly string[];
  readonly notices: readonly Notice[];
}

/** What one zone allows at one name. */
export interface Admission {
  readonly isApex: boolean;
  /** Without them, `set-identifier` and the split into one set for each address are ignored. */
  readonly setIdentifiers: boolean;
  admits(offer: Offer): boolean;
}

/** Turns the offers at one name, in rank order, into record sets. */
export function mergeOffers(name: string, offers: readonly Offer[], admission: Admission): WantedName {
  const byType = groupsOfOneType(withoutUnreadyCoTenants(withHoldsSettled(offers)));
  let doubt: WantedName['doubt'];
  for (const { 0: first } of byType)
    if (first.type === 'frozen' || first.type === 'unknown') doubt = doubt === 'frozen' ? doubt : first.type;
  const notices: Notice[] = [];
  const withheld: string[] = [];
  let sets: WantedSet[] = [];
  for (const offered of byType) {
    const { type } = offered[0];
    if (type === 'frozen' || type === 'held' || type === 'unknown' || doubt === 'frozen' || (doubt && type !== 'TXT'))
      continue;
    const before = sets.length;
    for (const group of byRouting(name, offered, admission, notices))
      for (const set of setsOf(name, type, group, admission, notices)) sets.push(set);
    if (sets.length === before) withheld.push(type);
  }

  const alias = sets.find(isAlias);
  const obstacle = !alias
    ? undefined
    : admission.isApex
      ? "a zone's apex cannot be a CNAME"
      : !sets.every(isAlias) && 'a CNAME cannot stand beside addresses or other data';
  if (alias && obstacle) {
    const text = `${name} leaves out ${someOf(alias.values)}, because ${obstacle}; set poddns/resolve to publish addresses instead.`;
    notices.push({ service: alias.services[0], kind: 'skipped', text });
    sets = sets.filter((set) => !isAlias(set));
    withheld.push('CNAME');
  }
  return { sets, doubt, withheld, notices };
}

const isAlias = ({ type }: WantedSet): boolean => type === 'CNAME';
const isReady = ({ member }: Offer): boolean => member.ready;

type SomeOffers = readonly [Offer, ...Offer[]];

function groupsOfOneType(offers: readonly Offer[]): SomeOffers[] {
  if (offers.length === 1) return [offers as SomeOffers];
  return [...groupBy(offers, ({ type }) => type).values()] as [Offer][];
}

const isHold = ({ type }: Offer): boolean => type === 'held';

/** One Service's bad annotation must not keep another from following a pod that they share. */
function withHoldsSettled(offers: readonly Offer[]): readonly Offer[] {
  if (!offers.some(isHold)) return offers;
  const others = offers.filter((offer) => !isHold(offer));
  const followed = new Set(others.map(({ member }) => member.id));
  const holds = offers.filter((offer) => isHold(offer) && !followed.has(offer.member.id));
  return [...others, ...holds.map((offer): Offer => ({ ...offer, type: 'frozen' }))];
}

/** A name that several pods share holds the ready ones, if any is. */
function withoutUnreadyCoTenants(offers: readonly Offer[]): readonly Offer[] {
  if (offers.every(isReady)) return offers;
  const ready = new Set(offers.filter(({ member }) => member.ready && member.id).map(({ member }) => member.id));
  return ready.size === 0 ? offers : offers.filter(({ member }) => member.ready || ready.has(member.id));
}

/** Oldest first. */
export function distinctRequests(offers: readonly Offer[]): Request[] {
  const first = offers[0]?.request;
  if (!first) return [];
  let all: Set<Request> | undefined;
  for (const { request } of offers) if (request !== first) (all ??= new Set([first])).add(request);
  return all ? [...all].sort(olderFirst) : [first];
}

const identifierOf = ({ config }: Request): string | undefined => config.setIdentifier;

interface RoutingGroup {
  readonly offers: readonly Offer[];
  readonly requests: readonly Request[];
}

/** One group for each set identifier. Sets with and without one cannot share a name, so the oldest Service decides. */
function byRouting(name: string, offers: readonly Offer[], admission: Admission, notices: Notice[]): RoutingGroup[] {
  const requests = distinctRequests(offers);
  if (!admission.setIdentifiers || !requests.some(identifierOf)) return [{ offers, requests }];
  const groups = groupBy(requests, identifierOf);
  const [oldest] = groups.keys();
  return [...groups].flatMap(([identifier, members]) => {
    if ((identifier === undefined) === (oldest === undefined)) {
      return { requests: members, offers: offers.filter(({ request }) => identifierOf(request) === identifier) };
    }
    const text = `${name} is skipped, because only some of the Services that ask for it have a set-identifier; give one to all or to none.`;
    notices.push(...members.map(({ service }) => ({ service: service.key, kind: 'conflict' as const, text })));
    return [];
  });
}

function setsOf(
  name: string,
  type: RecordType,
  group: RoutingGroup,
  admission: Admission,
  notices: Notice[],
): WantedSet[] {
  const { offers, requests } = group;
  const { config, service } = requests[0] as Request;
  const skip = (text: string): number => notices.push({ service: service.key, kind: 'skipped', text });
  let { ttl, maxValues, shared } = config;
  for (const other of requests) {
    ttl = Math.min(ttl, other.config.ttl);
    maxValues = Math.min(maxValues, other.config.maxValues);
    shared &&= other.config.shared;
  }

  const chosen = new Set<string>();
  for (const offer of offers) {
    if (chosen.has(offer.value) || !admission.admits(offer)) continue;
    if (chosen.size === maxValues && type !== 'CNAME') {
      skip(
        `${name} ${type} has more than ${maxValues} values, so it holds a stable subset; raise max-values if your resolvers accept larger answers.`,
      );
      break;
    }
    chosen.add(offer.value);
  }
  if (type === 'CNAME' && chosen.delete(`${name}.`)) skip(`${name} cannot be a CNAME to itself; change the target.`);
  let values = [...chosen];
  if (type === 'CNAME' && values.length > 1) {
    const [first, ...others] = values.sort();
    skip(
      `${name} can be a CNAME to only one name, so it points at ${first} and leaves out ${someOf(others)}; set poddns/resolve to publish every address.`,
    );
    values = values.slice(0, 1);
  }
  if (values.length === 0) return [];

  let gathers = true;
  let fleeting = true;
  let forecast = false;
  for (const offer of offers) {
    gathers &&= offer.role !== 'pod';
    fleeting &&= offer.fleeting === true;
    forecast ||= offer.member.forecast;
  }
  const set: WantedSet = {
    name,
    type,
    setIdentifier: admission.setIdentifiers ? config.setIdentifier : undefined,
    ttl,
    values,
    properties: config.properties,
    services:
      requests.length === 1 ? [service.key] : ([...new Set(requests.map((it) => it.service.key))] as [ServiceKey]),
    maxValues,
    fleeting,
    shared: gathers && shared,
    forecast,
  };
  if (!admission.setIdentifiers && (config.setIdentifier || config.properties?.[MULTI_VALUE])) {
    skip(
      'this provider has no routing policies, so its records are plain ones; remove set-identifier and the aws- annotations.',
    );
    return [{ ...set, properties: withoutRouting(config.properties ?? {}) }];
  }
  if (!config.properties?.[MULTI_VALUE]) return [set];
  if (gathers && isAddressType(type)) {
    const prefix = config.setIdentifier ?? 'poddns';
    return values.map((value) => ({ ...set, values: [value], setIdentifier: `${prefix}-${value}` }));
  }
  // As with external-dns, a set identifier puts the pods' addresses under the same policy.
  if (config.setIdentifier && isAddressType(type)) return [set];
  return [{ ...set, setIdentifier: undefined, properties: withoutRouting(config.properties) }];
}

function withoutRouting(properties: Properties): Properties {
  return Object.fromEntries(Object.entries(properties).filter(([key]) => !key.startsWith('aws-')));
}
