import type { DesiredState } from '../desired/desired-state.ts';
import type { NoticeKind } from '../desired/notice.ts';
import type { ServiceDecision } from '../plan/deletion.ts';
import type { Planning } from '../plan/round.ts';
import type { PlanZone } from '../plan/zones.ts';
import type { Inventory } from './inventory.ts';
import type { Existing, OwnerLabels, Wanted } from './objects.ts';
import type { Gateway, Lookup, StatefulSet } from './referenced-objects.ts';

export type ZonePlanning = Planning<PlanZone>;

/** The objects that one annotation of one Service asks for. */
export interface DesiredObjects {
  readonly wanted: readonly Wanted[];
  /** What becomes of an existing object that is not among the wanted ones. */
  decideOn(unwanted: Existing): ServiceDecision;
}

export function wantNothing(decision: ServiceDecision): DesiredObjects {
  return { wanted: [], decideOn: () => decision };
}

/** What one reconciliation of one Service reads, and where it reports. */
export interface ReconcileContext {
  readonly desired: DesiredState;
  /** Undefined until the zones have been tried, and in a command that reads no zones. */
  readonly planning: ZonePlanning | undefined;
  readonly inventory: Inventory;
  readonly ownerLabels: OwnerLabels;
  /** The objects that exist for this Service. */
  readonly objects: readonly Existing[];
  /** Milliseconds since 1970. */
  readonly now: number;
  /** DNS names and ids of objects. The Service is reconciled again when one of them changes. */
  readonly dependencies: Set<string>;
  /** Set this, in milliseconds since 1970, to have the Service reconciled again then. */
  requeueAt: number;
  gateway(namespace: string, name: string): Lookup<Gateway>;
  statefulSet(name: string): Lookup<StatefulSet>;
  /** Whether the pod's Service of that name is ours, or can be expected to be soon. */
  canHaveBackend(name: string): boolean;
  notice(kind: NoticeKind, text: string): void;
}
