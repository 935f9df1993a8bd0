import { namespaceOf } from '../desired/objects.ts';
import type { ServiceKey } from '../desired/objects.ts';
import type { PlanZone } from './zones.ts';

/**
 * What an SRV value may expect of its target: the Service whose addresses the name will hold, or `none`. While it is
 * `undecided`, SRV sets neither gain nor lose a value for it.
 */
export type TargetStatus =
  { readonly kind: 'published'; readonly service: ServiceKey } | { readonly kind: 'undecided' | 'none' };

export const NOT_PUBLISHED: TargetStatus = { kind: 'none' };

/** How the last plan of each asked-for name came out in each zone. SRV sets depend on that for their targets. */
export class SrvIndex {
  private readonly byZone = new WeakMap<PlanZone, Map<string, TargetStatus>>();

  statusOf(zone: PlanZone, target: string): TargetStatus {
    return this.byZone.get(zone)?.get(target) ?? NOT_PUBLISHED;
  }

  /** The names that are asked of a zone. */
  namesIn(zone: PlanZone): Iterable<string> {
    return this.byZone.get(zone)?.keys() ?? [];
  }

  /** Returns whether SRV sets that point at the name must be planned again. */
  set(zone: PlanZone, name: string, status: TargetStatus): boolean {
    let statuses = this.byZone.get(zone);
    if (!statuses) this.byZone.set(zone, (statuses = new Map<string, TargetStatus>()));
    const before = statuses.get(name);
    statuses.set(name, status);
    if (before?.kind !== 'published' || status.kind !== 'published') return before?.kind !== status.kind;
    return namespaceOf(before.service) !== namespaceOf(status.service);
  }

  delete(zone: PlanZone, name: string): void {
    this.byZone.get(zone)?.delete(name);
  }
}
