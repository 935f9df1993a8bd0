import type { ObjectAction } from '../expose/exposer.ts';
import type { ChangeGroup } from '../plan/plan.ts';
import type { ProviderError } from '../base/errors.ts';
import type { Zone } from '../provider/provider.ts';

export interface Written {
  readonly changeGroup: ChangeGroup;
  /** Since the cluster's change that caused it; absent for a first sync or a repair. */
  readonly latencyMs: number | undefined;
}

/** What the engine tells the outside: for logs, metrics, Events and progress. */
export interface Observer {
  onPlanned?(zone: Zone, changeGroup: ChangeGroup): void;
  onWritten?(zone: Zone, written: readonly Written[]): void;
  onObjectApplied?(action: ObjectAction): void;
  /** With no zone, the zones could not be listed. The engine tries again by itself. */
  onFailure?(zone: Zone | undefined, error: ProviderError): void;
  onResynced?(zone: Zone): void;
  onThrottled?(ms: number): void;
}
