import { isAddressType } from '../dns/addresses.ts';
import { answersWithAddresses, type RecordSet, type RecordType } from '../dns/record-set.ts';
import { groupBy } from '../base/groups.ts';
import { someOf } from '../base/wording.ts';
import type { Notice } from './notice.ts';
import type { ServiceKey } from './objects.ts';
import { isPooledRole, olderFirst, type HostnameSpec } from './hostname-spec.ts';
import type { CandidateRecord } from './candidate.ts';

/** A record set that the cluster asks for. Its `values` are in order of preference, not sorted. */
export interface WantedSet extends RecordSet {
  readonly type: RecordType;
  /** Every Service that adds to it, oldest first. */
  readonly services: readonly [ServiceKey, ...ServiceKey[]];
  readonly maxValues: number;
  /** As in its marker. */
  readonly addressSource?: string | undefined;
  readonly ephemeral: boolean;
  readonly shared: boolean;
  /** It rests on pods that do not exist yet. Then it has no values if theirs cannot be known. */
  readonly predicted: boolean;
}

/** What one zone allows at one name. */
export interface Admission {
  readonly isApex: boolean;
  /** Without them, `set-identifier` and the split into one set for each address are ignored. */
  readonly setIdentifiers: boolean;
  readonly admits: (candidate: CandidateRecord) => boolean;
}

/** Turns the candidates at one name, in rank order, into record sets. What it leaves out is added to `notices`. */
export function mergeCandidates(
  name: string,
  candidates: readonly CandidateRecord[],
  admission: Admission,
  notices: Notice[],
): WantedSet[] {
  const sets: WantedSet[] = [];
  const chosen = candidates[0]?.role === 'ptr' ? onePointer(candidates, admission) : withoutUnreadyPods(candidates);
  for (const ofOneType of groupsOfOneType(chosen))
    for (const group of byRouting(name, ofOneType, admission, notices))
      sets.push(...setsOf(name, ofOneType[0].type, group, admission, notices));

  const alias = sets.find(isAlias);
  if (!alias || (!admission.isApex && sets.every(isAlias))) return sets;
  const obstacle = admission.isApex
    ? "a zone's apex cannot be a CNAME"
    : 'a CNAME cannot stand beside addresses or other data';
  const text = `${name} leaves out ${someOf(alias.values)}, because ${obstacle}; set poddns/resolve to publish addresses instead.`;
  notices.push({ service: alias.services[0], kind: 'skipped', text });
  return sets.filter((set) => !isAlias(set));
}

const isAlias = ({ type }: WantedSet): boolean => type === 'CNAME';
const isReady = ({ origin }: CandidateRecord): boolean => origin.ready;

type SomeCandidates = readonly [CandidateRecord, ...CandidateRecord[]];

function groupsOfOneType(candidates: readonly CandidateRecord[]): SomeCandidates[] {
  if (candidates.length === 1) return [candidates as SomeCandidates];
  return [...groupBy(candidates, ({ type }) => type).values()] as [CandidateRecord][];
}

/** An address has one PTR, to its pod's first name in the oldest Service. An address that pods share has none. */
function onePointer(candidates: readonly CandidateRecord[], { admits }: Admission): readonly CandidateRecord[] {
  if (candidates.some(({ origin }) => origin.id !== candidates[0]?.origin.id)) return [];
  const positionOf = ({ spec }: CandidateRecord): number =>
    spec.config.nameSets.findIndex((it) => it.hostname === spec.hostname);
  return candidates
    .filter(admits)
    .sort((a, b) => olderFirst(a.spec, b.spec) || positionOf(a) - positionOf(b))
    .slice(0, 1);
}

/** A name that several pods share holds the ready ones, if any is. */
function withoutUnreadyPods(candidates: readonly CandidateRecord[]): readonly CandidateRecord[] {
  if (candidates.every(isReady)) return candidates;
  const ready = new Set(candidates.filter(({ origin }) => origin.ready && origin.id).map(({ origin }) => origin.id));
  return ready.size === 0 ? candidates : candidates.filter(({ origin }) => origin.ready || ready.has(origin.id));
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
  return [...groups].flatMap(([identifier, origins]) => {
    if ((identifier === undefined) === (oldest === undefined)) {
      return {
        specs: origins,
        candidates: candidates.filter(({ spec }) => identifierOf(spec) === identifier),
      };
    }
    const text = `${name} is skipped, because only some of the Services that ask for it have a set-identifier; give one to all or to none.`;
    notices.push(...origins.map(({ service }) => ({ service: service.key, kind: 'conflict' as const, text })));
    return [];
  });
}

function addressSourceOf(specs: readonly HostnameSpec[]): string | undefined {
  if (specs.length === 1) return specs[0]?.addressSource;
  return [...new Set(specs.flatMap(({ addressSource }) => addressSource ?? []))].sort()[0];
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
  const skip = (text: string): number => notices.push({ service: service.key, kind: 'skipped', text, isAdvice: true });
  let { ttl, maxValues, shared } = config;
  for (const other of specs) {
    ttl = Math.min(ttl, other.config.ttl);
    maxValues = Math.min(maxValues, other.config.maxValues);
    shared &&= other.config.shared;
  }

  const chosen = new Set<string>();
  let hasUnknownValues = false;
  for (const candidate of candidates) {
    const { value } = candidate;
    if ((value !== undefined && chosen.has(value)) || !admission.admits(candidate)) continue;
    hasUnknownValues ||= value === undefined;
    if (value === undefined) continue;
    if (chosen.size === maxValues && type !== 'CNAME') {
      skip(
        `${name} ${type} has more than ${maxValues} values, so it holds a stable subset; raise max-values if your resolvers accept larger answers.`,
      );
      break;
    }
    chosen.add(value);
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
  if (values.length === 0 && !hasUnknownValues) return [];

  const isPooled = candidates.every(({ role }) => isPooledRole(role));
  const set: WantedSet = {
    name,
    type,
    setIdentifier: admission.setIdentifiers ? config.setIdentifier : undefined,
    ttl,
    values: hasUnknownValues ? [] : values,
    properties: config.properties,
    services: specs.length === 1 ? [service.key] : ([...new Set(specs.map((it) => it.service.key))] as [ServiceKey]),
    maxValues,
    addressSource: answersWithAddresses(type) ? addressSourceOf(specs) : undefined,
    ephemeral: candidates.every(({ ephemeral }) => ephemeral),
    shared: isPooled && shared,
    predicted: candidates.some(({ origin }) => origin.predicted),
  };
  // Routing policies and proxies are for the names that clients connect to.
  if (type === 'PTR') return [{ ...set, setIdentifier: undefined, properties: undefined }];
  if (!admission.setIdentifiers && (config.setIdentifier || config.isMultiValue)) {
    skip(
      'this provider has no routing policies, so its records are plain ones; remove set-identifier and the routing annotations.',
    );
    return [{ ...set, properties: config.plainProperties }];
  }
  if (!config.isMultiValue) return [set];
  if (isPooled && isAddressType(type)) {
    const prefix = config.setIdentifier ?? 'poddns';
    if (hasUnknownValues) return [{ ...set, setIdentifier: `${prefix}-<address>` }];
    return values.map((value) => ({ ...set, values: [value], setIdentifier: `${prefix}-${value}` }));
  }
  // As with external-dns, a set identifier puts the pods' addresses under the same policy.
  if (config.setIdentifier && isAddressType(type)) return [set];
  return [{ ...set, setIdentifier: undefined, properties: config.plainProperties }];
}
