import {
  hasRemarks,
  LANES,
  NO_PLAN,
  type Action,
  type Lane,
  type NamePlan,
  type Skip,
  type Unit,
} from '../plan/plan.ts';
import type { Weight } from '../provider/provider.ts';

/** A unit that is waiting to be sent. */
export interface Task {
  readonly unit: Unit;
  /** The agenda's unit, when `unit` is only as much of it as can be sent now. */
  readonly planned?: Unit;
  readonly lane: Lane;
  /** When the cluster's change that caused it was seen. */
  readonly since: number | undefined;
  weight: Weight | undefined;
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
    const { move, removal, bulk } = this.lanes;
    return move.size + removal.size + bulk.size;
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
    return this.plans.get(name)?.units.map(({ id }) => this.task(id) as Task) ?? [];
  }

  *tasks(lanes: readonly Lane[] = LANES): Iterable<Task> {
    for (const lane of lanes) yield* this.lanes[lane].values();
  }

  set(name: string, plan: NamePlan, cause: Cause): void {
    const before = this.plans.get(name) ?? NO_PLAN;
    if (plan.units.length > 0 || hasRemarks(plan)) this.plans.set(name, plan);
    else if (before !== NO_PLAN) this.plans.delete(name);
    for (const { kind } of before.skips) this.skipCounts[kind]--;
    for (const { kind } of plan.skips) this.skipCounts[kind]++;

    for (const { id } of before.units) if (!plan.units.some((unit) => unit.id === id)) this.drop(id);
    for (const unit of plan.units) {
      const earlier = before.units.length > 0 ? this.task(unit.id) : undefined;
      const wasPromoted = earlier !== undefined && earlier.lane !== earlier.unit.lane;
      const lane = cause.isPrompt || wasPromoted ? 'move' : unit.lane;
      // A task that stays in its lane keeps its place, so that a busy name is not starved.
      if (earlier && earlier.lane !== lane) this.drop(unit.id);
      this.lanes[lane].set(unit.id, { unit, lane, since: earlier?.since ?? cause.since, weight: undefined });
    }
  }

  /**
   * Strikes a name off if these units, stored just as they were sent, are its whole plan and only set its values. A
   * second pass changes nothing, so it need not be planned again. Returns whether that was so.
   */
  strikeOff(name: string, written: ReadonlySet<Unit>): boolean {
    const plan = this.plans.get(name);
    if (!plan || hasRemarks(plan) || plan.toConfirm.length > 0 || plan.isUndecided) return false;
    for (const unit of plan.units) if (!written.has(unit) || !unit.actions.every(onlySetsValues)) return false;
    for (const { id } of plan.units) this.drop(id);
    return this.plans.delete(name);
  }

  private drop(id: string): void {
    if (!this.lanes.bulk.delete(id) && !this.lanes.move.delete(id)) this.lanes.removal.delete(id);
  }
}

function onlySetsValues({ kind, reason }: Action): boolean {
  return (kind === 'create' || kind === 'update') && reason === undefined;
}
