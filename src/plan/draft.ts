import { recordSet, type RecordSet, type SetKey } from '../dns/record-set.ts';
import type { Notice } from '../desired/notice.ts';
import type { ServiceKey } from '../desired/objects.ts';
import { bareKey, Edits, type StoredForm } from './edits.ts';
import type { DeletionDecision } from './deletion.ts';
import type { NamePlan, Policy, Skip, ChangeGroup } from './plan.ts';
import type { Lookup, MarkerValue } from '../ownership/ownership.ts';
import type { OwnedSet } from '../ownership/zone-contents.ts';

/** All that planning one name in one zone may ask. */
export interface PlanContext extends Lookup {
  readonly policy: Policy;
  readonly storedForm: StoredForm;
  readonly sharedSets: boolean;
  readonly adoptsUnowned: boolean;
  /** The zone is full: nothing may be created, and no set may gain a value. */
  readonly noGrowth: boolean;
  readonly isInZone: (markerName: string) => boolean;
  decideDeletion(owned: OwnedSet): DeletionDecision;
}

/** One name's plan while it is being made. */
export class Draft {
  readonly skips: Skip[] = [];
  readonly notices: Notice[] = [];
  readonly toConfirm: ServiceKey[] = [];
  /** Sets that another namespace wants, but that are still their own Service's. */
  readonly yielded: OwnedSet[] = [];
  wakeAt: number | undefined;
  publishedFor: string | undefined;
  isUndecided = false;
  private readonly edits: Edits[] = [];

  /** With `isOneUnit` all types land together, as a change of type must. Otherwise each fails alone. */
  constructor(
    readonly name: string,
    readonly context: PlanContext,
    private readonly isOneGroup: boolean,
  ) {}

  editsFor({ type }: SetKey): Edits {
    const { name, isOneGroup, context } = this;
    const id = isOneGroup ? name : `${name} ${type}`;
    for (const edits of this.edits) if (edits.id === id) return edits;
    const edits = new Edits(id, context.contents, context.storedForm);
    this.edits.push(edits);
    return edits;
  }

  skip(kind: Skip['kind'], service: ServiceKey, key: SetKey, reason: string): void {
    this.skips.push({ kind, service, key: bareKey(key), reason });
  }

  /** Returns whether the policy forbids it, and says so. */
  isForbidden(what: 'update' | 'removal', service: ServiceKey, key: SetKey): boolean {
    const { policy } = this.context;
    if (policy === 'sync' || (policy === 'upsert-only' && what === 'update')) return false;
    this.skip('policy', service, key, `--policy=${policy} allows no ${what}`);
    return true;
  }

  dropMarkerValues(key: SetKey, values: readonly MarkerValue[]): void {
    for (const { marker, value } of values) this.editsFor(key).editMarker(marker, key, { drop: [value] });
  }

  /** A set with these values as the provider would store it, or undefined after saying why it cannot. */
  stored(set: RecordSet, values: readonly string[], service: ServiceKey): RecordSet | undefined {
    const stored = this.context.storedForm(recordSet(set, set.ttl, values, set.properties));
    if (typeof stored !== 'string') return stored;
    this.skip('failed', service, set, stored.replace(/\.$/, ''));
    return undefined;
  }

  finish(needs: readonly string[] = []): NamePlan {
    const { name, skips, notices, toConfirm, wakeAt, publishedFor, isUndecided } = this;
    const changeGroups: ChangeGroup[] = [];
    for (const edits of this.edits) if (edits.actions.length > 0) changeGroups.push(edits.toChangeGroup(name, needs));
    return { changeGroups, skips, notices, toConfirm, wakeAt, publishedFor, isUndecided };
  }
}
