import type { Unit } from '../plan/plan.ts';
import type { Constraints } from '../plan/planner.ts';
import { Load } from '../provider/load.ts';
import type { Provider, Weight } from '../provider/provider.ts';
import type { Task } from './agenda.ts';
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
  readonly replan: (name: string, constraints: Constraints) => readonly Unit[];
}

/** The tasks for one request. */
export class Batch {
  readonly tasks: Task[] = [];
  readonly load = new Load();
  /** Units that no request can hold. */
  readonly oversized: Unit[] = [];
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
      this.offer(task);
    }
    return this;
  }

  private offer(task: Task): void {
    const { mayJoin, isHopeless } = this.context;
    const { id, needs, actions } = task.unit;
    if (this.seen.has(id) || !mayJoin(task)) return;
    this.seen.add(id);
    const missing = needs.length > 0 ? this.missingTargets(task) : needs;
    if (!missing) return;
    // A dead pod's address must go even where the parking address, or a set that comes with it, is not accepted.
    const noParking = isHopeless(task) && actions.some(({ kind }) => kind === 'park');
    let unit = missing.length > 0 || noParking ? this.constrained(task, noParking, noParking) : task.unit;
    // A full zone still takes changes of address.
    if (unit && !this.fits(unit))
      unit = unit.changes.some(({ before }) => before) ? this.constrained(task, true, noParking) : undefined;
    if (!unit || !this.fits(unit)) return;
    this.add(unit === task.unit ? task : { ...task, unit, planned: task.unit, weight: undefined });
  }

  private fits(unit: Unit): boolean {
    return this.room === Infinity || this.context.zone.growthOf(unit) <= Math.max(0, this.room);
  }

  private constrained({ unit: { id, name } }: Task, noGrowth: boolean, noParking: boolean): Unit | undefined {
    const { isComing, replan } = this.context;
    // A set with more values than it may hold fills the gap with other targets, which may be missing too.
    const without = { has: (target: string) => isComing(target, name) && !this.names.has(target) };
    return replan(name, { without, noGrowth, noParking }).find((it) => it.id === id);
  }

  /** Brings an SRV set's new targets in ahead of it. Returns those that it goes without, or undefined if it waits. */
  private missingTargets({ unit, lane }: Task): readonly string[] | undefined {
    const { zone, isComing, isDelayed } = this.context;
    const coming = unit.needs.filter((target) => !this.names.has(target) && isComing(target, unit.name));
    for (const target of coming) this.fill(zone.agenda.tasksAt(target));
    const missing = coming.filter((target) => !this.names.has(target));
    const isWorthWaiting =
      missing.length > 0 && (this.isFull || missing.some((target) => zone.agenda.tasksAt(target).some(isDelayed)));
    return lane === 'bulk' && isWorthWaiting ? undefined : missing;
  }

  private add(task: Task): void {
    const { provider, budget, zone } = this.context;
    const { unit } = task;
    // One name's marker can be another's data. The second is planned again once the first has landed.
    for (const { key } of unit.changes) if ((this.touched.get(key.name) ?? unit.name) !== unit.name) return;
    const weight = (task.weight ??= weightOf(unit, provider));
    if (this.tasks.length === 0 || !this.load.hasRoomFor(weight, budget)) {
      if (!new Load().hasRoomFor(weight, zone.zone.requestLimits)) return void this.oversized.push(unit);
      if (this.tasks.length > 0) return void (this.isFull = true);
    }
    this.tasks.push(task);
    this.load.add(weight);
    if (this.room < Infinity) this.room -= zone.growthOf(unit);
    for (const { key, after, markerOf } of unit.changes) {
      this.touched.set(key.name, unit.name);
      if (after && !markerOf && key.type !== 'TXT') this.names.add(unit.name);
    }
  }
}

function weightOf({ changes }: Unit, provider: Provider): Weight {
  const load = new Load();
  for (const change of changes) load.add(provider.weigh(change));
  return load.total;
}

/** The units, in sending order, for which a zone's quota has no room. */
export function unitsBeyondQuota(zone: ManagedZone): Unit[] {
  let { room } = zone;
  if (room === Infinity) return [];
  const beyond: Unit[] = [];
  for (const { unit } of zone.agenda.tasks()) {
    const growth = zone.growthOf(unit);
    if (growth > Math.max(0, room)) beyond.push(unit);
    else room -= growth;
  }
  return beyond;
}

export function describeFullZone({ name, zone, foundFullAt }: ManagedZone): string {
  const limit = foundFullAt === undefined ? `quota of ${zone.capacity?.limit} records` : 'quota of records';
  return `it will not fit the zone ${name}'s ${limit}; raise the quota, or publish less`;
}
