import type { DesiredState } from '../desired/desired-state.ts';
import type { NoticeKind } from '../desired/notice.ts';
import type { Existing, OwnerLabels, Wanted } from './objects.ts';
import type { Inventory } from './inventory.ts';
import type { Gateway, Sighting, StatefulSet } from './neighbours.ts';

/** What becomes of objects of ours that are not wanted. */
export type DeletionDecision =
  { readonly kind: 'stay' | 'confirm' } | { readonly kind: 'hold' | 'delete'; readonly reason: string };

export const STAY: DeletionDecision = { kind: 'stay' };

/** The objects that one annotation of one Service calls for. */
export interface Design {
  readonly wanted: readonly Wanted[];
  decideOn(unwanted: Existing): DeletionDecision;
}

/** Wants nothing, and says the same of every object. */
export function only(decision: DeletionDecision): Design {
  return { wanted: [], decideOn: () => decision };
}

/** What a design is made from, for one Service and one pass. */
export interface Site {
  readonly desired: DesiredState;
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
