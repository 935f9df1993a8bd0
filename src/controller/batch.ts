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
  /** The most that the batch may weigh. It always takes a first change group, if that fits in a request. */
  readonly budget: Weight;
  readonly mayJoin: (task: Task) => boolean;
  /** Whether a task that may not join is still going to be sent soon. */
  readonly isDelayed: (task: Task) => boolean;
  /** The provider refuses these tasks, so only the addresses that they remove are tried. */
  readonly isRemovalsOnly: boolean;
  /** Whether an SRV target does not hold the namespace's addresses yet. */
  readonly isMissing: (target: string, namespace: string, srvName: string) => boolean;
  readonly diffContext: () => DiffContext;
}

/** The tasks for one request. */
export class Batch {
  readonly tasks: Task[] = [];
  readonly load = new Load();
  /** Change groups that are too large for any request. */
  readonly oversized: ChangeGroup[] = [];
  isFull = false;
  private readonly seen = new Set<string>();
  /** The names at which this batch writes data that an SRV value can point at. */
  private readonly names = new Set<string>();
  /** Maps each name that is written or guarded, marker names included, to the name of its change group. */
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
    const { mayJoin, isRemovalsOnly } = this.context;
    const planned = task.changeGroup;
    if (this.seen.has(planned.id) || !mayJoin(task)) return;
    this.seen.add(planned.id);
    const missing = planned.needs.length > 0 ? this.missingTargets(task) : planned.needs;
    if (!missing) return;

    let { wanted } = planned;
    if (missing.length > 0) wanted = withoutSrvTargets(wanted, new Set(missing));
    // A dead pod's address must go even where its replacement, or the parking CNAME, is not accepted.
    if (isRemovalsOnly && planned.priority !== 'bulk') wanted = this.removalsOf(wanted) ?? wanted;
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

  /** The name without the addresses that must go, and with nothing new. Undefined if no address must go. */
  private removalsOf(wanted: WantedName): WantedName | undefined {
    const context = this.context.diffContext();
    const deletion = { kind: 'delete', reason: 'the provider refuses what should replace it' } as const;
    const removals = withOnlyRemovals(
      wanted,
      context.contents,
      () => true,
      () => deletion,
    );
    const { changeGroups } = diffName(removals, context);
    return changeGroups.some(({ changes }) => changes.some(({ key }) => answersWithAddresses(key.type)))
      ? removals
      : undefined;
  }

  /** Plans a smaller change group for one that cannot be sent whole. Both have one id, so a refusal counts for both. */
  private replan({ id, changes }: ChangeGroup, wanted: WantedName, noGrowth: boolean): ChangeGroup | undefined {
    const { changeGroups } = diffName(wanted, { ...this.context.diffContext(), noGrowth });
    const types = changes.flatMap(({ key, markerOf }) => (markerOf ? [] : key.type));
    const smaller = changeGroups.find(({ actions }) => actions.some(({ key }) => types.includes(key.type)));
    return smaller && { ...smaller, id };
  }

  /**
   * Adds an SRV set's new targets to the batch before the set. Returns the targets that could not be added, which the
   * set must leave out, or undefined if the set should wait for them.
   */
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
    // One name's marker can be at another name that has data. The later group is planned again after this request.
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

/** The change groups, in sending order, for which a zone's quota has no room. */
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
