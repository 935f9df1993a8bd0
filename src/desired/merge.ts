import { isAddressType } from '../dns/addresses.ts';
import type { Properties, RecordSet, RecordType } from '../dns/record-set.ts';
import { groupBy } from '../base/groups.ts';
import { someOf } from '../base/wording.ts';
import type { Notice } from './notice.ts';
import type { ServiceKey } from './objects.ts';
import { olderFirst, type CandidateRecord, type HostnameSpec } from './hostname-spec.ts';
import { MULTI_VALUE } from './annotations/service-config.ts';

/** A record set that the cluster asks for. Its `values` are in order of preference, not sorted. */
export interface WantedSet extends RecordSet {
  readonly type: RecordType;
  /** Every Service that adds to it, oldest first. */
  readonly services: readonly [ServiceKey, ...ServiceKey[]];
  readonly maxValues: number;
  readonly ephemeral: boolean;
  readonly shared: boolean;
  readonly predicted: boolean;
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
  admits(candidate: CandidateRecord): boolean;
}

/** Turns the candidates at one name, in rank order, into record sets. */
export function mergeCandidates(
  name: string,
  candidates: readonly CandidateRecord[],
  admission: Admission,
): WantedName {
  const byType = groupsOfOneType(withoutUnreadyCoTenants(withHoldsSettled(candidates)));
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
const isReady = ({ resolvedEndpoint }: CandidateRecord): boolean => resolvedEndpoint.ready;

type SomeCandidates = readonly [CandidateRecord, ...CandidateRecord[]];

function groupsOfOneType(candidates: readonly CandidateRecord[]): SomeCandidates[] {
  if (candidates.length === 1) return [candidates as SomeCandidates];
  return [...groupBy(candidates, ({ type }) => type).values()] as [CandidateRecord][];
}

const isHold = ({ type }: CandidateRecord): boolean => type === 'held';

/** One Service's bad annotation must not keep another from following a pod that they share. */
function withHoldsSettled(candidates: readonly CandidateRecord[]): readonly CandidateRecord[] {
  if (!candidates.some(isHold)) return candidates;
  const others = candidates.filter((candidate) => !isHold(candidate));
  const followed = new Set(others.map(({ resolvedEndpoint }) => resolvedEndpoint.id));
  const holds = candidates.filter((candidate) => isHold(candidate) && !followed.has(candidate.resolvedEndpoint.id));
  return [...others, ...holds.map((candidate): CandidateRecord => ({ ...candidate, type: 'frozen' }))];
}

/** A name that several pods share holds the ready ones, if any is. */
function withoutUnreadyCoTenants(candidates: readonly CandidateRecord[]): readonly CandidateRecord[] {
  if (candidates.every(isReady)) return candidates;
  const ready = new Set(
    candidates
      .filter(({ resolvedEndpoint }) => resolvedEndpoint.ready && resolvedEndpoint.id)
      .map(({ resolvedEndpoint }) => resolvedEndpoint.id),
  );
  return ready.size === 0
    ? candidates
    : candidates.filter(({ resolvedEndpoint }) => resolvedEndpoint.ready || ready.has(resolvedEndpoint.id));
}

/** Oldest first. */
export function distinctSpecs(candidates: readonly CandidateRecord[]): HostnameSpec[] {
  const first = candidates[0]?.spec;
  if (!first) return [];
  let all: Set<HostnameSpec> | undefined;
  for (const { spec } of candidates) if (spec !== first) (all ??= new Set([first])).add(spec);
  return all ? [...all].sort(olderFirst) : [first];
}

const identifierOf = ({ config }: HostnameSpec): string | undefined => config.setIdentifier;

interface RoutingGroup {
  readonly candidates: readonly CandidateRecord[];
  readonly specs: readonly HostnameSpec[];
}

/** One group for each set identifier. Sets with and without one cannot share a name, so the oldest Service decides. */
function byRouting(
  name: string,
  candidates: readonly CandidateRecord[],
  admission: Admission,
  notices: Notice[],
): RoutingGroup[] {
  const specs = distinctSpecs(candidates);
  if (!admission.setIdentifiers || !specs.some(identifierOf)) return [{ candidates, specs }];
  const groups = groupBy(specs, identifierOf);
  const [oldest] = groups.keys();
  return [...groups].flatMap(([identifier, resolvedEndpoints]) => {
    if ((identifier === undefined) === (oldest === undefined)) {
      return {
        specs: resolvedEndpoints,
        candidates: candidates.filter(({ spec }) => identifierOf(spec) === identifier),
      };
    }
    const text = `${name} is skipped, because only some of the Services that ask for it have a set-identifier; give one to all or to none.`;
    notices.push(
      ...resolvedEndpoints.map(({ service }) => ({ service: service.key, kind: 'conflict' as const, text })),
    );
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
  const { candidates, specs } = group;
  const { config, service } = specs[0] as HostnameSpec;
  const skip = (text: string): number => notices.push({ service: service.key, kind: 'skipped', text });
  let { ttl, maxValues, shared } = config;
  for (const other of specs) {
    ttl = Math.min(ttl, other.config.ttl);
    maxValues = Math.min(maxValues, other.config.maxValues);
    shared &&= other.config.shared;
  }

  const chosen = new Set<string>();
  for (const candidate of candidates) {
    if (chosen.has(candidate.value) || !admission.admits(candidate)) continue;
    if (chosen.size === maxValues && type !== 'CNAME') {
      skip(
        `${name} ${type} has more than ${maxValues} values, so it holds a stable subset; raise max-values if your resolvers accept larger answers.`,
      );
      break;
    }
    chosen.add(candidate.value);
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
  let ephemeral = true;
  let predicted = false;
  for (const candidate of candidates) {
    gathers &&= candidate.role !== 'pod';
    ephemeral &&= candidate.ephemeral === true;
    predicted ||= candidate.resolvedEndpoint.predicted;
  }
  const set: WantedSet = {
    name,
    type,
    setIdentifier: admission.setIdentifiers ? config.setIdentifier : undefined,
    ttl,
    values,
    properties: config.properties,
    services: specs.length === 1 ? [service.key] : ([...new Set(specs.map((it) => it.service.key))] as [ServiceKey]),
    maxValues,
    ephemeral,
    shared: gathers && shared,
    predicted,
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
