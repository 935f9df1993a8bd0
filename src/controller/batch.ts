import type { ChangeGroup } from '../plan/plan.ts';
import type { Constraints } from '../plan/planner.ts';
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
  /** Whether the provider has refused it too often for that to be chance. */
  readonly isHopeless: (task: Task) => boolean;
  readonly isComing: (target: string, srvName: string) => boolean;
  readonly replan: (name: string, constraints: Constraints) => readonly ChangeGroup[];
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
    const { mayJoin, isHopeless } = this.context;
    const { id, needs, actions } = task.changeGroup;
    if (this.seen.has(id) || !mayJoin(task)) return;
    this.seen.add(id);
    const missing = needs.length > 0 ? this.missingTargets(task) : needs;
    if (!missing) return;
    // A dead pod's address must go even where the parking address, or a set that comes with it, is not accepted.
    const noParking = isHopeless(task) && actions.some(({ kind }) => kind === 'park');
    let changeGroup = missing.length > 0 || noParking ? this.constrained(task, noParking, noParking) : task.changeGroup;
    // A full zone still takes changes of address.
    if (changeGroup && !this.fits(changeGroup))
      changeGroup = changeGroup.changes.some(({ before }) => before)
        ? this.constrained(task, true, noParking)
        : undefined;
    if (!changeGroup || !this.fits(changeGroup)) return;
    this.add(
      changeGroup === task.changeGroup ? task : { ...task, changeGroup, planned: task.changeGroup, weight: undefined },
    );
  }

  private fits(changeGroup: ChangeGroup): boolean {
    return this.room === Infinity || this.context.zone.growthOf(changeGroup) <= Math.max(0, this.room);
  }

  private constrained(
    { changeGroup: { id, name } }: Task,
    noGrowth: boolean,
    noParking: boolean,
  ): ChangeGroup | undefined {
    const { isComing, replan } = this.context;
    // A set with more values than it may hold fills the gap with other targets, which may be missing too.
    const without = { has: (target: string) => isComing(target, name) && !this.names.has(target) };
    return replan(name, { without, noGrowth, noParking }).find((it) => it.id === id);
  }

  /** Brings an SRV set's new targets in ahead of it. Returns those that it goes without, or undefined if it waits. */
  private missingTargets({ changeGroup, priority }: Task): readonly string[] | undefined {
    const { zone, isComing, isDelayed } = this.context;
    const coming = changeGroup.needs.filter((target) => !this.names.has(target) && isComing(target, changeGroup.name));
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
