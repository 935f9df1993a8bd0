import { isIPv4, isIPv6 } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import type { ResourceRecordSet } from '@aws-sdk/client-route-53';

// One hosted zone by Route 53's rules. It shares no code with the provider, so that it can disagree with it.

export type WireSet = ResourceRecordSet & { Name: string; Type: string };

export interface WireChange {
  Action: string;
  ResourceRecordSet: WireSet;
}

export class AwsError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export interface ZoneSpec {
  name: string;
  id?: string;
  private?: boolean;
  tags?: Record<string, string>;
  /** The quota of record sets; 10,000 by default. */
  limit?: number;
}

/** A set in the API's form. Values are as Route 53 spells them, so TXT is quoted. */
export function wireSet(name: string, type: string, values: string[], more: Partial<ResourceRecordSet> = {}): WireSet {
  return { Name: name, Type: type, TTL: 300, ResourceRecords: values.map((Value) => ({ Value })), ...more } as WireSet;
}

export const invalidInput = (message: string) => new AwsError(400, 'InvalidInput', message);
const invalidBatch = (problems: string[]) => new AwsError(400, 'InvalidChangeBatch', `[${problems.join(', ')}]`);

const POLICIES = [
  'Weight',
  'Region',
  'Failover',
  'GeoLocation',
  'MultiValueAnswer',
  'GeoProximityLocation',
  'CidrRoutingConfig',
] as const;
const policiesOf = (set: WireSet) => POLICIES.filter((policy) => set[policy] !== undefined && set[policy] !== false);
const valuesOf = (set: WireSet) => set.ResourceRecords?.map(({ Value }) => Value ?? '') ?? [];
const unescaped = (text: string) =>
  text.replace(/\\([0-7]{3}|.)/g, (_, code) => (code.length === 3 ? String.fromCharCode(parseInt(code, 8)) : code));

function storedName(name: string): string {
  const octal = (character: string) => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`;
  return `${unescaped(name)
    .toLowerCase()
    .replace(/\.$/, '')
    .replace(/[^a-z0-9._-]/g, octal)}.`;
}

const placeOf = (name: string) => `${unescaped(name).slice(0, -1).split('.').reverse().join('.')}.`;
const rankOf = (type = '', identifier = '') => `${type} ${identifier}`;
const rankOfSet = (set: WireSet) => rankOf(set.Type, set.SetIdentifier);
const described = ({ Name, Type, SetIdentifier }: WireSet) =>
  `[name='${Name}', type='${Type}'${SetIdentifier ? `, set-identifier='${SetIdentifier}'` : ''}]`;

export class FakeZone {
  readonly name: string;
  limit: number;
  size = 0;
  /** Names whose records no batch may touch. */
  private readonly protectedNames = new Set<string>();
  private readonly byPlace = new Map<string, WireSet[]>();
  private readonly places: string[] = [];

  constructor(
    readonly id: string,
    readonly spec: ZoneSpec,
  ) {
    this.name = storedName(spec.name);
    this.limit = spec.limit ?? 10_000;
    this.seed([
      wireSet(this.name, 'NS', ['ns-2.example.net.', 'ns-1.example.net.'], { TTL: 172_800 }),
      wireSet(this.name, 'SOA', ['ns-1.example.net. hostmaster.example.net. 1 7200 900 1209600 86400'], { TTL: 900 }),
    ]);
  }

  /** Puts sets in, or replaces them, past every rule and quota. */
  seed(sets: Iterable<WireSet>): void {
    for (const given of sets) {
      const set = { ...given, Name: storedName(given.Name) };
      this.store(set.Name, [...this.at(set.Name).filter((it) => rankOfSet(it) !== rankOfSet(set)), set]);
    }
  }

  remove(name: string, type: string): void {
    const others = this.at(name).filter((set) => set.Type !== type);
    this.store(storedName(name), others);
  }

  protect(name: string): void {
    this.protectedNames.add(storedName(name));
  }

  at(name: string): WireSet[] {
    return this.byPlace.get(placeOf(storedName(name))) ?? [];
  }

  values(name: string, type: string): string[] {
    return this.at(name).flatMap((set) => (set.Type === type ? valuesOf(set) : []));
  }

  /** Everything but the apex's SOA and NS, in listing order. */
  dump(): WireSet[] {
    return this.list(Infinity).filter((set) => set.Name !== this.name || !['NS', 'SOA'].includes(set.Type));
  }

  list(count: number, name?: string, type?: string, identifier?: string): WireSet[] {
    const start = name ? placeOf(storedName(name)) : '';
    const sets: WireSet[] = [];
    for (let at = this.indexOf(start); at < this.places.length && sets.length < count; at++) {
      const place = this.places[at];
      const here = this.byPlace.get(place)!;
      sets.push(...(place === start ? here.filter((set) => rankOfSet(set) >= rankOf(type, identifier)) : here));
    }
    return sets.slice(0, count);
  }

  /** All or nothing, in the order given. */
  change(changes: WireChange[]): void {
    checkRequest(changes);
    const draft = new Map<string, WireSet[]>();
    const problems: string[] = [];
    const done = new Map<string, WireChange>();
    let size = this.size;

    for (const change of changes) {
      const { Action, ResourceRecordSet: set } = change;
      set.Name = storedName(set.Name);
      const key = `${set.Name} ${rankOfSet(set)}`;
      // AWS does not say that a pair which changes nothing is allowed, so nothing may depend on it.
      const undoes = isDeepStrictEqual(done.get(`DELETE ${key}`)?.ResourceRecordSet, set);
      if (done.has(`${Action} ${key}`) || undoes) {
        throw invalidBatch([`The request contains an invalid set of changes for a resource record set '${key}'`]);
      }
      done.set(`${Action} ${key}`, change);

      const here = draft.get(set.Name) ?? this.at(set.Name);
      const existing = here.find((it) => rankOfSet(it) === rankOfSet(set));
      const others = here.filter((it) => it !== existing);
      const problem = this.problemWith(Action, set, existing, others);
      if (problem) {
        problems.push(problem);
        continue;
      }
      const next = Action === 'DELETE' ? others : [...others, set];
      size += next.length - here.length;
      draft.set(set.Name, next);
    }
    if (problems.length > 0) throw invalidBatch(problems);
    if (size > this.limit && size > this.size) {
      throw invalidBatch([`Limit exceeded: MAX_RRSETS_BY_ZONE of ${this.limit} for the hosted zone ${this.id}`]);
    }
    for (const [name, sets] of draft) this.store(name, sets);
  }

  private problemWith(action: string, set: WireSet, existing: WireSet | undefined, others: WireSet[]) {
    const subject = `RRSet with DNS name ${set.Name}`;
    if (!`.${set.Name}`.endsWith(`.${this.name}`)) return `${subject} is not permitted in zone ${this.name}`;
    if (this.protectedNames.has(set.Name)) return `${subject} is protected from changes`;
    if (action === 'DELETE') {
      const tried = `Tried to delete resource record set ${described(set)} but`;
      if (!existing) return `${tried} it was not found`;
      // The order of values counts here, since AWS does not promise otherwise.
      return isDeepStrictEqual(existing, set) ? '' : `${tried} the values provided do not match the current values`;
    }
    if (action === 'CREATE' && existing) {
      return `Tried to create resource record set ${described(set)} but it already exists`;
    }
    if (set.Type === 'CNAME' && set.Name === this.name) return `${subject} of type CNAME is not permitted at apex`;
    return problemWithValues(set) || problemWithNeighbours(set, others);
  }

  private store(name: string, sets: WireSet[]): void {
    const place = placeOf(name);
    const before = this.byPlace.get(place);
    this.size += sets.length - (before?.length ?? 0);
    if (sets.length > 0) {
      if (!before) this.places.splice(this.indexOf(place), 0, place);
      sets.sort((left, right) => (rankOfSet(left) < rankOfSet(right) ? -1 : 1));
      this.byPlace.set(place, sets);
    } else if (before) {
      this.places.splice(this.indexOf(place), 1);
      this.byPlace.delete(place);
    }
  }

  private indexOf(place: string): number {
    let [low, high] = [0, this.places.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.places[middle] < place) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function checkRequest(changes: WireChange[]): void {
  if (changes.length === 0) throw invalidInput("Invalid XML ; The content of element 'Changes' is not complete.");
  let [records, characters] = [0, 0];
  for (const { Action, ResourceRecordSet: set } of changes) {
    if (!['CREATE', 'DELETE', 'UPSERT'].includes(Action)) throw invalidInput(`Invalid XML ; unknown action ${Action}`);
    const values = valuesOf(set);
    const plain = set.TTL !== undefined && values.length > 0;
    if (set.AliasTarget ? set.TTL !== undefined || set.ResourceRecords : !plain) {
      throw invalidInput('Invalid request: Expected exactly one of [AliasTarget, all of [TTL, and ResourceRecords]]');
    }
    if (policiesOf(set).length !== (set.SetIdentifier ? 1 : 0)) {
      throw invalidInput(`Invalid request: Expected a SetIdentifier and exactly one of [${POLICIES.join(', ')}]`);
    }
    const within = (value = 0, most: number) => Number.isInteger(value) && value >= 0 && value <= most;
    if (!within(set.Weight, 255) || !within(set.TTL, 2 ** 31 - 1) || !within(set.SetIdentifier?.length, 128)) {
      throw invalidInput(`Invalid XML ; a field of ${described(set)} is out of range`);
    }
    const times = Action === 'UPSERT' ? 2 : 1;
    records += times * Math.max(1, values.length);
    characters += times * values.join('').length;
  }
  if (records > 1000) throw invalidBatch(['Number of records limit of 1000 exceeded.']);
  if (characters > 32_000) throw invalidBatch(['RDATA character limit of 32000 exceeded.']);
}

const TXT_STRING = /"((?:[\x20\x21\x23-\x5b\x5d-\x7e]|\\[0-3][0-7]{2}|\\\D)*)"(?: |$)/g;
const VALID: Record<string, (value: string) => boolean> = {
  A: isIPv4,
  AAAA: isIPv6,
  CNAME: (value) => /^\S+$/.test(value),
  PTR: (value) => /^\S+$/.test(value),
  SRV: (value) => /^(\d+ ){3}\S+$/.test(value) && value.split(' ', 3).every((number) => Number(number) < 65_536),
  TXT: (value) => value.replace(TXT_STRING, (all, text) => (unescaped(text).length <= 255 ? '' : all)) === '',
};

function problemWithValues(set: WireSet): string {
  const values = valuesOf(set);
  const bad = values.find((value) => value.length > 4000 || VALID[set.Type]?.(value) === false);
  if (bad !== undefined) return `Invalid Resource Record: 'FATAL problem: not ${set.Type} data' at '${bad}'`;
  if (new Set(values).size < values.length) return `Duplicate Resource Record in ${described(set)}`;
  const most = set.Type === 'CNAME' || set.MultiValueAnswer ? 1 : 400;
  if (values.length > most) return `${described(set)} has more than ${most} resource records`;
  if (set.Type === 'CNAME' && set.MultiValueAnswer) return `${described(set)} cannot be a multivalue answer`;
  const labels = unescaped(set.Name).slice(0, -1).split('.');
  return labels.some((label) => label === '' || label.length > 63) ? `DomainLabelTooLong in ${set.Name}` : '';
}

function problemWithNeighbours(set: WireSet, others: WireSet[]): string {
  const subject = `RRSet of type ${set.Type} with DNS name ${set.Name}`;
  if (others.some(({ Type }) => Type !== set.Type && [Type, set.Type].includes('CNAME'))) {
    return set.Type === 'CNAME'
      ? `${subject} is not permitted as it conflicts with other records with the same DNS name in zone`
      : `${subject} is not permitted because a conflicting RRSet of type CNAME with the same DNS name already exists`;
  }
  const group = others.filter(({ Type }) => Type === set.Type);
  const [policy] = policiesOf(set);
  if (group.some((other) => policiesOf(other)[0] !== policy)) {
    return policy === 'MultiValueAnswer'
      ? `${subject} cannot be created because a non multivalue answer rrset exists with the same name and type`
      : `${subject} cannot be created as other RRSets exist with the same name and type`;
  }
  if (group.length >= 100) return `${subject} cannot be created as 100 sets have the same name and type`;
  if (policy === 'Weight' && !set.AliasTarget && group.some(({ TTL }) => TTL !== undefined && TTL !== set.TTL)) {
    return `${subject} cannot be created as weighted sets must contain the same TTL`;
  }
  const exclusive = policy === 'Region' || policy === 'Failover' || policy === 'GeoLocation';
  if (exclusive && group.some((other) => isDeepStrictEqual(other[policy], set[policy]))) {
    return `${subject} cannot be created because a set with the same ${policy} exists`;
  }
  return '';
}
