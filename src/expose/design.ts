import type { DesiredState } from '../desired/desired-state.ts';
import type { NoticeKind } from '../desired/notice.ts';
import type { ServiceDecision } from '../plan/deletion.ts';
import type { NameAdmission } from '../plan/name-admission.ts';
import type { Existing, OwnerLabels, Wanted } from './objects.ts';
import type { Inventory } from './inventory.ts';
import type { Gateway, Sighting, StatefulSet } from './neighbours.ts';

/** The objects that one annotation of one Service calls for. */
export interface Design {
  readonly wanted: readonly Wanted[];
  decideOn(unwanted: Existing): ServiceDecision;
}

/** Wants nothing, and says the same of every object. */
export function only(decision: ServiceDecision): Design {
  return { wanted: [], decideOn: () => decision };
}

/** What a design is made from, for one Service and one pass. */
export interface Site {
  readonly desired: DesiredState;
  /** Undefined until the zones have been tried. */
  readonly admission: NameAdmission | undefined;
  readonly inventory: Inventory;
  readonly ownerLabels: OwnerLabels;
  /** The Service's own. */
  readonly objects: readonly Existing[];
  /** DNS names and objects, a change to any of which calls for another pass. */
  readonly topics: Set<string>;
  gateway(namespace: string, name: string): Sighting<Gateway>;
  statefulSet(name: string): Sighting<StatefulSet>;
  /** Whether the object is ours, or can be expected to be soon. */
  isAttainable(id: string): boolean;
  notice(kind: NoticeKind, text: string): void;
}
