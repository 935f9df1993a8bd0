import { parentOf } from '../../src/dns/names.ts';

// Cloudflare cannot be asked for a list of names. One request takes one filter of each of four kinds, joined by "or".

export interface NameQuery {
  exact?: string;
  startswith?: string;
  contains?: string;
  endswith?: string;
}

export interface Terms {
  readonly census: Census;
  readonly severalFilters: boolean;
  /** A further request is worth making when it saves reading this many records. */
  readonly recordsPerRequest: number;
}

/** Roughly how many records lie below each name of a zone. It only steers the choice of queries. */
export class Census {
  private readonly counts = new Map<string, number>();

  add(name: string, records: number): void {
    for (let parent = parentOf(name); parent; parent = parentOf(parent)) {
      this.counts.set(parent, this.below(parent) + records);
    }
  }

  below(name: string): number {
    return this.counts.get(name) ?? 0;
  }
}

interface Plan {
  readonly queries: NameQuery[];
  /** In records, with each request counted as `recordsPerRequest`. */
  readonly cost: number;
}

/** Queries whose replies together hold every record at `names`, and little else. */
export function queriesFor(names: Iterable<string>, terms: Terms): NameQuery[] {
  const reverse = (name: string): string => [...name].reverse().join('');
  // In this order, names that share an ending are neighbours.
  const sorted = [...names].map(reverse).sort().map(reverse);
  return sorted.length === 0 ? [] : cheapestPlan(sorted, terms).queries;
}

/** Whether a record with this name can only have come from a server that joined the filters by "or". */
export function failsSomeFilter(name: string, { exact, startswith, contains, endswith }: NameQuery): boolean {
  const passesAll =
    name === (exact ?? name) &&
    name.startsWith(startswith ?? '') &&
    name.includes(contains ?? '') &&
    name.endsWith(endswith ?? '');
  return !passesAll;
}

function cheapestPlan(names: string[], terms: Terms): Plan {
  const links = weakestLinksFirst(names);
  const plain = oneRequest(names, [], terms);
  const narrow = terms.severalFilters ? oneRequest(names, links.slice(0, 3), terms) : plain;
  // Overlapping filters count the same records twice, in which case a single filter is no worse.
  const whole = narrow.cost <= plain.cost ? narrow : plain;
  if (whole.cost <= 2 * terms.recordsPerRequest) return whole;
  const halves = cutAt(names, links.slice(0, 1)).map((half) => cheapestPlan(half, terms));
  const cost = halves.reduce((sum, half) => sum + half.cost, 0);
  return cost < whole.cost ? { queries: halves.flatMap((half) => half.queries), cost } : whole;
}

function oneRequest(names: string[], cuts: number[], terms: Terms): Plan {
  // Only `endswith` and `contains` can cover several names. `exact` and `startswith` go to the shortest single names,
  // because a wide filter on a short name would also return the many records below it.
  const groups = cutAt(names, cuts).map((group) => ({ size: group.length, ending: sharedEnding(group), group }));
  const singles = groups.filter(({ size }) => size === 1).sort((a, b) => a.ending.length - b.ending.length);
  const wide = [...groups.filter(({ size }) => size > 1), ...singles.slice(2)];
  if (wide.length > 2) return oneRequest(names, cuts.slice(0, -1), terms);

  const filters = { exact: singles[0], startswith: singles[1], endswith: wide[0], contains: wide[1] };
  const query = Object.fromEntries(Object.entries(filters).flatMap(([kind, it]) => (it ? [[kind, it.ending]] : [])));
  const records = wide.map(({ ending, group }) => terms.census.below(group[0] === ending ? ending : parentOf(ending)));
  return { queries: [query], cost: records.reduce((sum, count) => sum + count, terms.recordsPerRequest) };
}

/** Where the list could be split. Splits between the least alike names come first; ties go to the middle of the list. */
function weakestLinksFirst(names: string[]): number[] {
  return names
    .slice(1)
    .map((_, index) => ({
      place: index + 1,
      strength: sharedEnding(names.slice(index, index + 2)).length,
      offCentre: Math.abs(index + 1 - names.length / 2),
    }))
    .sort((a, b) => a.strength - b.strength || a.offCentre - b.offCentre)
    .map(({ place }) => place);
}

function cutAt(names: string[], places: number[]): string[][] {
  const starts = [0, ...places.toSorted((a, b) => a - b)];
  return starts.map((start, index) => names.slice(start, starts[index + 1]));
}

function sharedEnding(sorted: string[]): string {
  const [first = '', last = ''] = [sorted[0], sorted.at(-1)];
  let length = 0;
  while (length < first.length && first.at(-1 - length) === last.at(-1 - length)) length++;
  return first.slice(first.length - length);
}
