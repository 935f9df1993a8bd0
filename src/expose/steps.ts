import type { ObjectAction } from './exposer.ts';
import type { ServiceKey } from '../desired/objects.ts';
import { groupBy } from '../base/groups.ts';
import { printable, someOf } from '../base/wording.ts';
import type { Design, Site } from './design.ts';
import { asClause } from './optional-informer.ts';
import { noteOn, type Existing, type Wanted } from './objects.ts';
import { NAME_TAKEN, type Task } from './writer.ts';

const MOST_FAILURE_NOTICES = 3;

export interface Skip {
  readonly id: string;
  readonly cause: 'conflict' | 'held' | 'failed' | 'waiting';
  /** A whole sentence, less its capital. */
  readonly reason: string;
}

/** The difference between what one Service calls for and what it has. */
export interface Steps {
  readonly tasks: readonly Task[];
  readonly skips: readonly Skip[];
  /** Objects are left of a Service that may be gone, and the API server must say so. */
  readonly needsConfirmation: boolean;
}

export interface Judges {
  isTaken(id: string): boolean;
  isSettled(existing: Existing, wanted: Wanted): boolean;
}

export function stepsFor(
  service: ServiceKey,
  designs: { readonly pods: Design; readonly resolved: Design },
  site: Site,
  judges: Judges,
): Steps {
  const tasks: Task[] = [];
  const skips: Skip[] = [];
  const unwanted = new Map(site.objects.map((object) => [object.id, object]));
  for (const wanted of [...designs.pods.wanted, ...designs.resolved.wanted]) {
    const { id } = wanted;
    const existing = unwanted.get(id);
    unwanted.delete(id);
    if (existing?.isTerminating)
      skips.push({ id, cause: 'waiting', reason: 'the last one is still being deleted; check its finalizers.' });
    else if (existing && !judges.isSettled(existing, wanted))
      tasks.push({ kind: 'update', id, service, wanted, existing });
    else if (!existing && judges.isTaken(id)) skips.push({ id, cause: 'conflict', reason: NAME_TAKEN });
    else if (!existing) tasks.push({ kind: 'create', id, service, wanted });
  }

  let needsConfirmation = false;
  for (const [id, existing] of unwanted) {
    if (existing.isTerminating) continue;
    const decision = designs[noteOn(existing, 'resolves') ? 'resolved' : 'pods'].decideOn(existing);
    if (decision.kind === 'delete') tasks.push({ kind: 'delete', id, service, existing, reason: decision.reason });
    if (decision.kind === 'hold') skips.push({ id, cause: 'held', reason: `${decision.reason}.` });
    needsConfirmation ||= decision.kind === 'confirm';
  }
  return { tasks, skips, needsConfirmation };
}

export function refusalOf({ id }: Task, message: string): Skip {
  return { id, cause: message === NAME_TAKEN ? 'conflict' : 'failed', reason: asClause(printable(message)) };
}

/** A quota that refuses 200 objects, each in its own words, is not 200 notices. */
export function reportSkips(skips: readonly Skip[], site: Site): void {
  let failures = 0;
  for (const [reason, alike] of groupBy(skips, (it) => it.reason)) {
    const { cause } = alike[0] as Skip;
    if (cause === 'failed' && ++failures > MOST_FAILURE_NOTICES) continue;
    const ids = someOf(alike.map(({ id }) => id).sort());
    site.notice(cause, `${cause === 'held' ? 'keeping' : 'cannot write'} ${ids}: ${reason}`);
  }
  if (failures > MOST_FAILURE_NOTICES)
    site.notice('failed', 'more objects were refused than are shown; mend the causes that are named first.');
}

export function actionOf(task: Task): ObjectAction {
  const { kind, service, id } = task;
  return { kind, service, object: id, reason: task.kind === 'delete' ? task.reason : undefined };
}
