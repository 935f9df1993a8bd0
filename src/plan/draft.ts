import type { Notice } from '../desired/notice.ts';
import type { WantedSet } from '../desired/merge.ts';
import type { ServiceKey } from '../desired/objects.ts';
import { keyOf, recordSet, type RecordSet, type SetKey } from '../dns/record-set.ts';
import type { Lookup } from '../ownership/ownership.ts';
import type { OwnedSet } from '../ownership/zone-contents.ts';
import { STAY, type DeletionDecision } from './deletion.ts';
import { bareKey, Edits, type StoredForm } from './edits.ts';
import type { ChangeGroup, NamePlan, Policy } from './plan.ts';
import type { Skip } from './skip.ts';
import type { WantedName } from './wanted-name.ts';

/** One zone, and the rules for writing to it. */
export interface DiffContext extends Lookup {
  readonly zoneName: string;
  readonly policy: Policy;
  readonly storedForm: StoredForm;
  readonly sharedSets: boolean;
  readonly adoptsUnowned: boolean;
  /** Parking needs CNAME among the managed record types. */
  readonly mayWriteCname: boolean;
  /** The zone is full: nothing may be created, and no set may gain a value. */
  readonly noGrowth: boolean;
}

/** One name's plan while it is being made. */
export class Draft {
  readonly name: string;
  readonly skips: Skip[];
  readonly notices: Notice[];
  readonly toInspect: ServiceKey[] = [];
  /** Sets of ours that must go or be parked, even though a set of their type is wanted. */
  readonly yielded: OwnedSet[] = [];
  /** Sets that are deleted to make way for a wanted one. */
  readonly replaced: RecordSet[] = [];
  wakeAt: number | undefined;
  publishedFor: ServiceKey | undefined;
  isUndecided: boolean;
  private readonly withdrawn: OwnedSet[] = [];
  private readonly edits: Edits[] = [];

  /** With `isOneGroup` all types land together, as a change of type must. Otherwise each fails alone. */
  constructor(
    readonly wanted: WantedName,
    readonly context: DiffContext,
    private readonly isOneGroup: boolean,
  ) {
    this.name = wanted.name;
    this.skips = wanted.skips.slice();
    this.notices = wanted.notices.slice();
    this.isUndecided = wanted.isWaiting;
  }

  decisionOn(owned: OwnedSet): DeletionDecision {
    const decision = this.wanted.decisions.get(keyOf(owned.key));
    const isWithdrawn = this.withdrawn.includes(owned) && (!decision || decision.kind === 'park');
    if (isWithdrawn) return { kind: 'delete', reason: 'the name belongs to somebody else' };
    // A hold that reaches this point is for a Service whose inputs nobody has read.
    if (decision?.kind === 'confirm' || decision?.kind === 'hold') this.toInspect.push(owned.service);
    return decision ?? STAY;
  }

  /** Leaves a wanted set out because the name is somebody else's, and withdraws any that we have. */
  yieldTo(reason: string, set: WantedSet): void {
    this.skip('conflict', set.services[0], set, reason);
    const owned = this.context.contents.ownedSetOf(set);
    if (!owned) return;
    this.yielded.push(owned);
    this.withdrawn.push(owned);
  }

  editsFor({ type }: SetKey): Edits {
    const { name, isOneGroup, context } = this;
    const id = isOneGroup ? name : `${name} ${type}`;
    for (const edits of this.edits) if (edits.id === id) return edits;
    const edits = new Edits(id, context.contents, context.storedForm);
    this.edits.push(edits);
    return edits;
  }

  /** Whether anything is to be written or stays at the name, apart from `leaving`. */
  hasOtherData(leaving: readonly SetKey[]): boolean {
    const keys = new Set(leaving.map(keyOf));
    const stays = (set: RecordSet): boolean => !keys.has(keyOf(set)) && !BESIDE_CNAME.includes(set.type);
    return this.context.contents.at(this.name).some(stays) || this.edits.some((edits) => edits.writesAt(this.name));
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

  /** A set with these values as the provider would store it, or undefined after saying why it cannot. */
  stored(set: RecordSet, values: readonly string[], service: ServiceKey): RecordSet | undefined {
    const stored = this.context.storedForm(recordSet(set, set.ttl, values, set.properties));
    if (typeof stored !== 'string') return stored;
    this.skip('failed', service, set, stored.replace(/\.$/, ''));
    return undefined;
  }

  finish(needs: readonly string[] = []): NamePlan {
    const { wanted, skips, notices, toInspect, wakeAt, publishedFor, isUndecided } = this;
    const changeGroups: ChangeGroup[] = [];
    for (const edits of this.edits) if (edits.actions.length > 0) changeGroups.push(edits.toChangeGroup(wanted, needs));
    return { changeGroups, skips, notices, toInspect, wakeAt, publishedFor, isUndecided };
  }
}

/** Types that DNSSEC adds beside a CNAME. */
export const BESIDE_CNAME = ['RRSIG', 'NSEC', 'NSEC3'];
