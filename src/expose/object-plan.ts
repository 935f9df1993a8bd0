import { groupBy } from '../base/groups.ts';
import { someOf, timeOf } from '../base/wording.ts';
import type { ServiceKey } from '../desired/objects.ts';
import type { DesiredObjects, ReconcileContext } from './context.ts';
import type { ObjectAction } from './exposer.ts';
import { annotationOn, ANNOTATIONS, nodePortsOf, type Existing, type Wanted } from './objects.ts';
import type { Restriction } from './restrictions.ts';
import type { Obstacle, Task } from './writer.ts';

const MOST_NOTICES_OF_A_CAUSE = 3;
/** A Date cannot hold a later time, and anybody who can edit a Service can edit its deadline. */
const LAST_SECOND = 8.64e12;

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
  /** What is known to stand in the way of writing it, such as somebody else's object of that name. */
  obstacleTo(wanted: Wanted, existing: Existing | undefined): Obstacle | undefined;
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
  const missingBackends = new Set<string>();
  for (const wanted of [...inputs.pods.wanted, ...inputs.resolved.wanted]) {
    const { id } = wanted;
    const existing = unwanted.get(id);
    unwanted.delete(id);
    if (!existing) {
      const obstacle = inputs.obstacleTo(wanted, undefined);
      if (obstacle) skips.push({ id, ...obstacle });
      if (obstacle && wanted.kind === 'Service') missingBackends.add(wanted.name);
      if (!obstacle && !wanted.backends.some((name) => missingBackends.has(name)))
        tasks.push({ kind: 'create', id, service, wanted });
    } else if (existing.isTerminating) {
      skips.push({ id, cause: 'waiting', reason: 'the last one is still being deleted; check its finalizers.' });
    } else if (losesSelector(existing, wanted)) {
      tasks.push({ kind: 'delete', id, service, existing, reason: 'to be created again with no selector' });
    } else if (!inputs.isSettled(existing, wanted)) {
      const obstacle = inputs.obstacleTo(wanted, existing);
      if (obstacle) skips.push({ id, ...obstacle });
      // A change that cannot be made, such as to a taken node port, must not hold up one that closes something.
      const isRestricted = (obstacle !== undefined || inputs.wasRefused(id)) && restrict(existing);
      if (!obstacle && !isRestricted) tasks.push({ kind: 'update', id, service, wanted, existing });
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
  for (const [cause, ofCause] of groupBy(skips, (it) => it.cause)) {
    const byReason = [...groupBy(ofCause, (it) => it.reason)];
    for (const [reason, alike] of byReason.slice(0, MOST_NOTICES_OF_A_CAUSE)) {
      const ids = someOf(alike.map(({ id }) => id).sort());
      context.notice(cause, `${cause === 'held' ? 'keeping' : 'cannot write'} ${ids}: ${reason}`);
    }
    if (byReason.length > MOST_NOTICES_OF_A_CAUSE)
      context.notice(cause, 'more objects were refused than are shown; mend the causes that are named first.');
  }
}

export function actionOf(task: Task): ObjectAction {
  const { kind, service, id } = task;
  const reason = task.kind === 'delete' ? task.reason : detailsOf(task.wanted.body).join('; ') || undefined;
  return { kind, service, object: id, reason };
}

/** What a person needs to know about a pod's Service, and its name does not say. */
export function detailsOf(fields: Wanted['body'] | Existing['content']): string[] {
  const ports = [...new Set(nodePortsOf(fields))];
  const keepUntil = Number(fields.metadata?.annotations?.[ANNOTATIONS.keepUntil]);
  return [
    ...(ports.length > 0 ? [`node port${ports.length > 1 ? 's' : ''} ${ports.join(', ')}`] : []),
    ...(keepUntil > 0 && keepUntil < LAST_SECOND ? [`its pod is away, kept until ${timeOf(keepUntil)}`] : []),
  ];
}
