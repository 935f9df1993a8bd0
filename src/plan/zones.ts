import { parentOf } from '../dns/names.ts';
import { groupBy } from '../util/groups.ts';
import type { StoredForm } from './edits.ts';
import type { ZoneContents } from './zone-contents.ts';

/** A zone as the planner sees it. */
export interface PlanZone {
  readonly id: string;
  readonly name: string;
  readonly visibility: 'public' | 'private' | undefined;
  /** Undefined until the zone has been read whole. */
  readonly contents: ZoneContents | undefined;
  readonly storedForm: StoredForm;
  readonly capabilities: { readonly sharedSets: boolean; readonly setIdentifiers: boolean };
}

export interface Route<Zone> {
  /** Every zone that could hold the name, deepest first. */
  readonly enclosing: readonly Zone[];
  /** The deepest public and the deepest private ones. */
  readonly chosen: readonly Zone[];
  /** Both kinds are chosen, so the public ones get only what may be public. */
  readonly isSplit: boolean;
}

/** Finds the zones for a name, at a cost that does not depend on how many there are. */
export class ZoneRouter<Zone extends PlanZone> {
  private readonly byName: Map<string, Zone[]>;
  private readonly routes = new Map<string, Route<Zone>>();

  constructor(readonly zones: readonly Zone[]) {
    this.byName = groupBy(zones, ({ name }) => name);
  }

  isApex(name: string): boolean {
    return this.byName.has(name);
  }

  routeOf(name: string): Route<Zone> {
    let apex = name;
    while (apex && !this.byName.has(apex)) apex = parentOf(apex);
    let route = this.routes.get(apex);
    if (!route) this.routes.set(apex, (route = this.routeUnder(apex)));
    return route;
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
  for (let above = name; above !== zoneName && above; above = parentOf(above)) {
    if (contents.at(above).some(({ type }) => type === 'NS' || (type === 'DNAME' && above !== name))) return above;
  }
  return undefined;
}
