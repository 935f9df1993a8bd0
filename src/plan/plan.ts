import type { Change } from '../dns/change.ts';
import type { RecordSet, SetKey } from '../dns/record-set.ts';
import type { Notice } from '../desired/notice.ts';
import type { ServiceKey } from '../desired/objects.ts';
import type { Skip } from './skip.ts';
import type { WantedName } from './wanted-name.ts';

/** `marker` changes only a marker; `park` makes a name give no address while its pod is away. */
export type ActionKind = 'create' | 'update' | 'park' | 'delete' | 'adopt' | 'release' | 'marker';

/** One line of a plan, as a person reads it. */
export interface Action {
  readonly kind: ActionKind;
  readonly service: ServiceKey;
  readonly key: SetKey;
  readonly before?: RecordSet | undefined;
  readonly after?: RecordSet | undefined;
  readonly reason?: string | undefined;
  /** It rests on pods that do not exist yet, and is only ever shown. */
  readonly predicted?: boolean | undefined;
}

/** In the order in which they are sent. */
export const PRIORITIES = ['move', 'removal', 'bulk'] as const;
export type Priority = (typeof PRIORITIES)[number];

/** Changes at one name that land together or not at all, markers and guards included. */
export interface ChangeGroup {
  readonly id: string;
  readonly name: string;
  /** What it was planned from, so that the writer can plan a smaller group if this one cannot be sent. */
  readonly wanted: WantedName;
  readonly priority: Priority;
  readonly changes: readonly Change[];
  readonly actions: readonly Action[];
  /** SRV targets, which must be written with or before it if they do not exist by then. */
  readonly needs: readonly string[];
  /** It rests on a set being absent, which only a read of that very name can show. */
  readonly needsFreshRead: boolean;
}

/** All that there is to do or say about one name in one zone. */
export interface NamePlan {
  readonly changeGroups: readonly ChangeGroup[];
  readonly skips: readonly Skip[];
  readonly notices: readonly Notice[];
  /** When a parked set's time is up, in milliseconds since 1970. */
  readonly wakeAt?: number | undefined;
  /** Services in markers that are not published. The cluster must show whether they exist, and what addresses they have. */
  readonly toInspect: readonly ServiceKey[];
  /** The Service whose addresses the name holds once the changes are written. */
  readonly publishedFor?: ServiceKey | undefined;
  /** Whose it will be depends on a Service that is not known well enough yet. */
  readonly isUndecided?: boolean;
}

export const NO_PLAN: NamePlan = { changeGroups: [], skips: [], notices: [], toInspect: [] };

/** Whether there is something to say, or to come back for. */
export function hasRemarks({ skips, notices, wakeAt }: NamePlan): boolean {
  return skips.length + notices.length > 0 || wakeAt !== undefined;
}

export const POLICIES = ['sync', 'upsert-only', 'create-only'] as const;
export type Policy = (typeof POLICIES)[number];
