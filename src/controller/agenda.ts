import { LANES, type Lane, type NamePlan, type Skip, type Unit } from '../plan/plan.ts';
import type { Weight } from '../provider/provider.ts';

/** A unit that is waiting to be sent. */
export interface Task {
  readonly unit: Unit;
  /** The agenda's unit, when `unit` is only as much of it as can be sent now. */
  readonly planned?: Unit;
  readonly lane: Lane;
  /** When the cluster's change that caused it was seen. */
  readonly since: number | undefined;
  weight?: Weight;
}

export interface Cause {
  readonly since: number | undefined;
  readonly isPrompt: boolean;
}

/** One zone's current plan, in the order in which it is sent. It is replaced a name at a time. */
export class Agenda {
  readonly skipCounts: Record<Skip['kind'], number> = { conflict: 0, held: 0, policy: 0, failed: 0 };
  private readonly plans = new Map<string, NamePlan>();
  private readonly lanes: Record<Lane, Map<string, Task>> = { move: new Map(), removal: new Map(), bulk: new Map() };

  get size(): number {
    return LANES.reduce((sum, lane) => sum + this.lanes[lane].size, 0);
  }

  sizeOf(lane: Lane): number {
    return this.lanes[lane].size;
  }

  planAt(name: string): NamePlan | undefined {
    return this.plans.get(name);
  }

  /** Each name that has something to do or to say. */
  entries(): Iterable<[string, NamePlan]> {
    return this.plans.entries();
  }

  task(id: string): Task | undefined {
    return this.lanes.move.get(id) ?? this.lanes.removal.get(id) ?? this.lanes.bulk.get(id);
  }

  tasksAt(name: string): Task[] {
    return (this.plans.get(name)?.units ?? []).map(({ id }) => this.task(id)).filter((task) => task !== undefined);
  }

  *tasks(lanes: readonly Lane[] = LANES): Iterable<Task> {
    for (const lane of lanes) yield* this.lanes[lane].values();
  }

  set(name: string, plan: NamePlan, cause: Cause): void {
    const isEmpty = plan.units.length + plan.skips.length + plan.notices.length === 0 && plan.wakeAt === undefined;
    if (isEmpty && !this.plans.has(name)) return;
    const earlier = this.tasksAt(name);
    for (const { kind } of this.plans.get(name)?.skips ?? []) this.skipCounts[kind]--;
    for (const { kind } of plan.skips) this.skipCounts[kind]++;
    if (isEmpty) this.plans.delete(name);
    else this.plans.set(name, plan);

    const tasks = plan.units.map((unit): Task => {
      const before = earlier.find((task) => task.unit.id === unit.id);
      const wasPromoted = before !== undefined && before.lane !== before.unit.lane;
      return { unit, lane: cause.isPrompt || wasPromoted ? 'move' : unit.lane, since: before?.since ?? cause.since };
    });
    // A task that stays in its lane keeps its place, so that a busy name is not starved.
    for (const { unit, lane } of earlier) {
      if (!tasks.some((task) => task.unit.id === unit.id && task.lane === lane)) this.lanes[lane].delete(unit.id);
    }
    for (const task of tasks) this.lanes[task.lane].set(task.unit.id, task);
  }
}
