import { groupBy } from '../base/groups.ts';
import { someOf } from '../base/wording.ts';
import type { ServiceKey } from '../desired/objects.ts';
import type { DesiredObjects, ReconcileContext } from './context.ts';
import type { ObjectAction } from './exposer.ts';
import { annotationOn, type Existing, type Wanted } from './objects.ts';
import type { Restriction } from './restrictions.ts';
import { NAME_TAKEN, type Obstacle, type Task } from './writer.ts';

const MOST_FAILURE_NOTICES = 3;

export interface Skip extends Obstacle {
  readonly id: string;
}

/** The difference between the objects that one Service asks for and those that it has. */
export interface ObjectPlan {
  readonly tasks: readonly Task[];
  readonly skips: readonly Skip[];
  /** The Service is not published, so its inputs must be read, or its absence confirmed. */
  readonly needsInspection: boolean;
}

export interface PlanInputs {
  readonly pods: DesiredObjects;
  readonly resolved: DesiredObjects;
  /** Whether somebody else's object has that name. */
  isTaken(wanted: Wanted): boolean;
  /** Whether writing it again would change nothing. */
  isSettled(existing: Existing, wanted: Wanted): boolean;
  wasRefused(id: string): boolean;
  restrictionOf(existing: Existing): Restriction | undefined;
}

export function planObjects(service: ServiceKey, objects: readonly Existing[], inputs: PlanInputs): ObjectPlan {
  const tasks: Task[] = [];
  const skips: Skip[] = [];
  const restrict = (existing: Existing): boolean => {
    const restriction = inputs.restrictionOf(existing);
    if (!restriction || (restriction.kind === 'update' && inputs.isSettled(existing, restriction.wanted))) return false;
    tasks.push({ ...restriction, id: existing.id, service, existing });
    return true;
  };

  const unwanted = new Map(objects.map((object) => [object.id, object]));
  for (const wanted of [...inputs.pods.wanted, ...inputs.resolved.wanted]) {
    const { id } = wanted;
    const existing = unwanted.get(id);
    unwanted.delete(id);
    if (!existing) {
      if (inputs.isTaken(wanted)) skips.push({ id, ...NAME_TAKEN });
      else tasks.push({ kind: 'create', id, service, wanted });
    } else if (existing.isTerminating) {
      skips.push({ id, cause: 'waiting', reason: 'the last one is still being deleted; check its finalizers.' });
    } else if (losesSelector(existing, wanted)) {
      tasks.push({ kind: 'delete', id, service, existing, reason: 'to be created again with no selector' });
    } else if (!inputs.isSettled(existing, wanted)) {
      // A change that the API server refuses, such as a taken node port, must not hold up one that closes something.
      if (!inputs.wasRefused(id) || !restrict(existing)) tasks.push({ kind: 'update', id, service, wanted, existing });
    }
  }

  let needsInspection = false;
  for (const [id, existing] of unwanted) {
    if (existing.isTerminating) continue;
    const decision = (annotationOn(existing, 'resolves') ? inputs.resolved : inputs.pods).decideOn(existing);
    if (decision.kind === 'delete') tasks.push({ kind: 'delete', id, service, existing, reason: decision.reason });
    else if (!restrict(existing) && decision.kind === 'hold')
      skips.push({ id, cause: 'held', reason: `${decision.reason}.` });
    needsInspection ||= decision.kind === 'confirm' || decision.kind === 'hold';
  }
  return { tasks, skips, needsInspection };
}

/** Kubernetes neither updates nor deletes its slices of a Service that loses its selector, so they would go stale. */
function losesSelector(existing: Existing, { body }: Wanted): boolean {
  const hasOurSelector = existing.content.spec?.selector && annotationOn(existing, 'statefulSet');
  return Boolean(hasOurSelector && !body.spec?.selector);
}

/** A quota that refuses 200 objects, each in its own words, is not 200 notices. */
export function reportSkips(skips: readonly Skip[], context: ReconcileContext): void {
  let failures = 0;
  for (const [reason, alike] of groupBy(skips, (it) => it.reason)) {
    const { cause } = alike[0] as Skip;
    if (cause === 'failed' && ++failures > MOST_FAILURE_NOTICES) continue;
    const ids = someOf(alike.map(({ id }) => id).sort());
    context.notice(cause, `${cause === 'held' ? 'keeping' : 'cannot write'} ${ids}: ${reason}`);
  }
  if (failures > MOST_FAILURE_NOTICES)
    context.notice('failed', 'more objects were refused than are shown; mend the causes that are named first.');
}

export function actionOf(task: Task): ObjectAction {
  const { kind, service, id } = task;
  return { kind, service, object: id, reason: task.kind === 'delete' ? task.reason : undefined };
}
