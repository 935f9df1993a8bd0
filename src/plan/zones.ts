import { parentOf } from '../dns/names.ts';
import { groupBy } from '../base/groups.ts';
import type { StoredForm } from './edits.ts';
import { isCut, type ZoneContents } from '../ownership/zone-contents.ts';

/** A zone as planning sees it. */
export interface PlanZone {
  readonly id: string;
  readonly name: string;
  readonly visibility: 'public' | 'private' | undefined;
  /** Undefined until the zone has been read whole. */
  readonly contents: ZoneContents | undefined;
  readonly storedForm: StoredForm;
  readonly capabilities: {
    readonly sharedSets: boolean;
    readonly setIdentifiers: boolean;
    readonly isPerReplica?: boolean;
  };
}

export interface Route<Zone> {
  /** Every zone that could hold the name, deepest first. */
  readonly enclosing: readonly Zone[];
  /** The deepest public and the deepest private ones. */
  readonly chosen: readonly Zone[];
  /** Both kinds are chosen, so the public ones get only what may be public. */
  readonly isSplit: boolean;
}

const NO_ROUTE: Route<never> = { enclosing: [], chosen: [], isSplit: false };

/** Finds the zones for a name, at a cost that does not depend on how many there are. */
export class ZoneRouter<Zone extends PlanZone> {
  private readonly byName: Map<string, Zone[]>;
  private readonly routes: Map<string, Route<Zone>>;
  private readonly longestApex: number;

  constructor(readonly zones: readonly Zone[]) {
    this.byName = groupBy(zones, ({ name }) => name);
    this.routes = new Map(zones.map(({ name }) => [name, this.routeUnder(name)]));
    this.longestApex = zones.reduce((longest, { name }) => Math.max(longest, name.length), 0);
  }

  get isPerReplica(): boolean {
    return this.zones.some(({ capabilities }) => capabilities.isPerReplica);
  }

  isApex(name: string): boolean {
    return this.byName.has(name);
  }

  routeOf(name: string): Route<Zone> {
    for (let apex = name; apex; apex = parentOf(apex)) {
      const route = apex.length <= this.longestApex && this.routes.get(apex);
      if (route) return route;
    }
    return NO_ROUTE;
  }

  private routeUnder(apex: string): Route<Zone> {
    const enclosing: Zone[] = [];
    for (let name = apex; name; name = parentOf(name)) enclosing.push(...(this.byName.get(name) ?? []));
    const kinds = [...groupBy(enclosing, ({ visibility }) => visibility === 'private').values()];
    const chosen = kinds.flatMap((zones) => zones.filter(({ name }) => name === zones[0]?.name));
    return { enclosing, chosen, isSplit: kinds.length > 1 };
  }
}

/** The name below which a zone has handed `name` to other servers, if it has. */
export function delegationAbove(name: string, zoneName: string, contents: ZoneContents): string | undefined {
  const { cuts } = contents.counts;
  // Most zones delegate nothing.
  if (cuts === 0 || (cuts === 1 && contents.at(zoneName).some(isCut))) return undefined;
  for (let above = name; above !== zoneName && above; above = parentOf(above)) {
    for (const { type } of contents.at(above)) if (type === 'NS' || (type === 'DNAME' && above !== name)) return above;
  }
  return undefined;
}
