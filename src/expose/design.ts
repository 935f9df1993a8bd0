import type { Catalog } from '../records/catalog.ts';
import type { NoticeKind } from '../records/notice.ts';
import type { Existing, Stamp, Wanted } from './objects.ts';
import type { Inventory } from './inventory.ts';
import type { Gateway, Sighting, StatefulSet } from './neighbours.ts';

/** What becomes of objects of ours that are not wanted. */
export type Verdict =
  { readonly kind: 'stay' | 'confirm' } | { readonly kind: 'hold' | 'delete'; readonly reason: string };

export const STAY: Verdict = { kind: 'stay' };

/** The objects that one annotation of one Service calls for. */
export interface Design {
  readonly wanted: readonly Wanted[];
  verdictOn(unwanted: Existing): Verdict;
}

/** Wants nothing, and says the same of every object. */
export function only(verdict: Verdict): Design {
  return { wanted: [], verdictOn: () => verdict };
}

/** What a design is made from, for one Service and one pass. */
export interface Site {
  readonly catalog: Catalog;
  readonly inventory: Inventory;
  readonly stamp: Stamp;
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
