import { PriorityQueue } from '../base/priority-queue.ts';
import { hasRemarks, PRIORITIES, NO_PLAN, type Priority, type NamePlan, type ChangeGroup } from '../plan/plan.ts';
import type { Skip } from '../plan/skip.ts';
import type { Weight } from '../provider/provider.ts';

/** A change group that is waiting to be sent. */
export interface Task {
  readonly changeGroup: ChangeGroup;
  /** The whole change group, if `changeGroup` is only the part of it that can be sent now. */
  readonly planned?: ChangeGroup;
  readonly priority: Priority;
  /** When the cluster's change that caused it was seen. */
  readonly since: number | undefined;
  weight: Weight | undefined;
}

/** Why a name was planned again. */
export interface Cause {
  readonly since: number | undefined;
  /** A single pod changed, so even a new record has the priority of a move. */
  readonly isPrompt: boolean;
}

/** One zone's current plan, in the order in which it is sent. It is replaced a name at a time. */
export class WorkQueue {
  readonly skipCounts: Record<Skip['kind'], number> = { conflict: 0, held: 0, policy: 0, failed: 0 };
  private readonly plans = new Map<string, NamePlan>();
  private readonly queue = new PriorityQueue<Priority, Task>(PRIORITIES);

  /** The id of each bulk SRV change group, by the name of its last target. */
  private readonly srvAfter = new Map<string, string>();

  get size(): number {
    return this.queue.size;
  }

  sizeOf(priority: Priority): number {
    return this.queue.sizeOf(priority);
  }

  planAt(name: string): NamePlan | undefined {
    return this.plans.get(name);
  }

  /** Each name that has a change, a skip, a notice or a deadline. */
  entries(): Iterable<[string, NamePlan]> {
    return this.plans.entries();
  }

  task(id: string): Task | undefined {
    return this.queue.get(id);
  }

  tasksAt(name: string): Task[] {
    return this.plans.get(name)?.changeGroups.map(({ id }) => this.task(id) as Task) ?? [];
  }

  /**
   * The bulk tasks, with each SRV set just after its targets, and perhaps again later. SRV sets are long and address
   * sets are many, so a mix of the two makes better use of a request's limits than a run of either.
   */
  *mixedBulkTasks(): Iterable<Task> {
    for (const task of this.queue.values(['bulk'])) {
      yield task;
      const srv = this.queue.get(this.srvAfter.get(task.changeGroup.name) ?? '');
      if (srv?.priority === 'bulk') yield srv;
    }
  }

  tasks(priorities?: readonly Priority[]): Iterable<Task> {
    return this.queue.values(priorities);
  }

  set(name: string, plan: NamePlan, cause: Cause): void {
    const before = this.plans.get(name) ?? NO_PLAN;
    if (plan.changeGroups.length > 0 || hasRemarks(plan)) this.plans.set(name, plan);
    else if (before !== NO_PLAN) this.plans.delete(name);
    for (const { kind } of before.skips) this.skipCounts[kind]--;
    for (const { kind } of plan.skips) this.skipCounts[kind]++;

    for (const { needs } of before.changeGroups) this.srvAfter.delete(needs.at(-1) ?? '');
    for (const { id } of before.changeGroups)
      if (!plan.changeGroups.some((changeGroup) => changeGroup.id === id)) this.queue.delete(id);
    for (const changeGroup of plan.changeGroups) {
      const earlier = before.changeGroups.length > 0 ? this.task(changeGroup.id) : undefined;
      const wasPromoted = earlier !== undefined && earlier.priority !== earlier.changeGroup.priority;
      const priority = cause.isPrompt || wasPromoted ? 'move' : changeGroup.priority;
      const lastTarget = changeGroup.needs.at(-1);
      if (lastTarget && priority === 'bulk') this.srvAfter.set(lastTarget, changeGroup.id);
      this.queue.set(changeGroup.id, priority, {
        changeGroup,
        priority,
        since: earlier?.since ?? cause.since,
        weight: undefined,
      });
    }
  }
}
