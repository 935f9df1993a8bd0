import type { ChangeGroup } from '../plan/plan.ts';
import { diffName } from '../plan/differ.ts';
import type { DiffContext } from '../plan/draft.ts';
import { withOnlyRemovals, withoutSrvTargets, type WantedName } from '../plan/wanted-name.ts';
import { answersWithAddresses } from '../dns/record-set.ts';
import { Load } from '../provider/load.ts';
import type { Provider, Weight } from '../provider/provider.ts';
import type { Task } from './work-queue.ts';
import type { ManagedZone } from './managed-zone.ts';

export interface BatchContext {
  readonly zone: ManagedZone;
  readonly provider: Provider;
  /** The most that it may weigh, though it always takes one unit that fits a request. */
  readonly budget: Weight;
  readonly mayJoin: (task: Task) => boolean;
  /** Whether a task that may not join is still going to be sent soon. */
  readonly isDelayed: (task: Task) => boolean;
  /** Whether the provider has refused it so often that only its removals should be tried. */
  readonly needsFallback: (task: Task) => boolean;
  /** Whether an SRV target does not hold the namespace's addresses yet. */
  readonly isMissing: (target: string, namespace: string, srvName: string) => boolean;
  readonly diffContext: () => DiffContext;
}

/** The tasks for one request. */
export class Batch {
  readonly tasks: Task[] = [];
  readonly load = new Load();
  /** Units that no request can hold. */
  readonly oversized: ChangeGroup[] = [];
  isFull = false;
  private readonly seen = new Set<string>();
  private readonly names = new Set<string>();
  /** By each name that is written or guarded, the planned name that it is for. */
  private readonly touched = new Map<string, string>();
  private room: number;

  constructor(private readonly context: BatchContext) {
    this.room = context.zone.room;
  }

  fill(tasks: Iterable<Task>): this {
    for (const task of tasks) {
      if (this.isFull) break;
      this.consider(task);
    }
    return this;
  }

  private consider(task: Task): void {
    const { mayJoin, needsFallback } = this.context;
    const planned = task.changeGroup;
    if (this.seen.has(planned.id) || !mayJoin(task)) return;
    this.seen.add(planned.id);
    const missing = planned.needs.length > 0 ? this.missingTargets(task) : planned.needs;
    if (!missing) return;

    let { wanted } = planned;
    if (missing.length > 0) wanted = withoutSrvTargets(wanted, new Set(missing));
    // A dead pod's address must go even where its replacement, or the parking CNAME, is not accepted.
    if (needsFallback(task) && planned.priority !== 'bulk') wanted = this.removalsOf(wanted) ?? wanted;
    let changeGroup = wanted === planned.wanted ? planned : this.replan(planned, wanted, false);
    // A full zone still takes changes of address.
    if (changeGroup && !this.fits(changeGroup))
      changeGroup = changeGroup.changes.some(({ before }) => before) ? this.replan(planned, wanted, true) : undefined;
    if (!changeGroup || !this.fits(changeGroup)) return;
    this.add(changeGroup === planned ? task : { ...task, changeGroup, planned, weight: undefined });
  }

  private fits(changeGroup: ChangeGroup): boolean {
    return this.room === Infinity || this.context.zone.growthOf(changeGroup) <= Math.max(0, this.room);
  }

  /** Undefined if the name holds no address that must go. */
  private removalsOf(wanted: WantedName): WantedName | undefined {
    const context = this.context.diffContext();
    const deletion = { kind: 'delete', reason: 'the provider refuses what should replace it' } as const;
    const removals = withOnlyRemovals(wanted, context.contents, answersWithAddresses, () => deletion);
    const { changeGroups } = diffName(removals, context);
    return changeGroups.some(({ changes }) => changes.some(({ key }) => answersWithAddresses(key.type)))
      ? removals
      : undefined;
  }

  /** A smaller group in place of one that cannot be sent whole. It keeps the id, so that its outcome counts for that one. */
  private replan({ id, changes }: ChangeGroup, wanted: WantedName, noGrowth: boolean): ChangeGroup | undefined {
    const { changeGroups } = diffName(wanted, { ...this.context.diffContext(), noGrowth });
    const types = changes.flatMap(({ key, markerOf }) => (markerOf ? [] : key.type));
    const smaller = changeGroups.find(({ actions }) => actions.some(({ key }) => types.includes(key.type)));
    return smaller && { ...smaller, id };
  }

  /** Brings an SRV set's new targets in ahead of it. Returns those that it goes without, or undefined if it waits. */
  private missingTargets({ changeGroup: { name, needs, wanted }, priority }: Task): readonly string[] | undefined {
    const { zone, isMissing, isDelayed } = this.context;
    const coming = needs.filter((it) => !this.names.has(it) && isMissing(it, wanted.srvTargets.get(it) ?? '', name));
    for (const target of coming) this.fill(zone.queue.tasksAt(target));
    const missing = coming.filter((target) => !this.names.has(target));
    const isWorthWaiting =
      missing.length > 0 && (this.isFull || missing.some((target) => zone.queue.tasksAt(target).some(isDelayed)));
    return priority === 'bulk' && isWorthWaiting ? undefined : missing;
  }

  private add(task: Task): void {
    const { provider, budget, zone } = this.context;
    const { changeGroup } = task;
    // One name's marker can be another's data. The second is planned again once the first has landed.
    for (const { key } of changeGroup.changes)
      if ((this.touched.get(key.name) ?? changeGroup.name) !== changeGroup.name) return;
    const weight = (task.weight ??= weightOf(changeGroup, provider));
    if (this.tasks.length === 0 || !this.load.hasRoomFor(weight, budget)) {
      if (!new Load().hasRoomFor(weight, zone.zone.requestLimits)) return void this.oversized.push(changeGroup);
      if (this.tasks.length > 0) return void (this.isFull = true);
    }
    this.tasks.push(task);
    this.load.add(weight);
    if (this.room < Infinity) this.room -= zone.growthOf(changeGroup);
    for (const { key, after, markerOf } of changeGroup.changes) {
      this.touched.set(key.name, changeGroup.name);
      if (after && !markerOf && key.type !== 'TXT') this.names.add(changeGroup.name);
    }
  }
}

function weightOf({ changes }: ChangeGroup, provider: Provider): Weight {
  const load = new Load();
  for (const change of changes) load.add(provider.weigh(change));
  return load.total;
}

/** The units, in sending order, for which a zone's quota has no room. */
export function groupsBeyondQuota(zone: ManagedZone): ChangeGroup[] {
  let { room } = zone;
  if (room === Infinity) return [];
  const beyond: ChangeGroup[] = [];
  for (const { changeGroup } of zone.queue.tasks()) {
    const growth = zone.growthOf(changeGroup);
    if (growth > Math.max(0, room)) beyond.push(changeGroup);
    else room -= growth;
  }
  return beyond;
}

export function describeFullZone({ name, zone, foundFullAt }: ManagedZone): string {
  const limit = foundFullAt === undefined ? `quota of ${zone.capacity?.limit} records` : 'quota of records';
  return `it will not fit the zone ${name}'s ${limit}; raise the quota, or publish less`;
}
