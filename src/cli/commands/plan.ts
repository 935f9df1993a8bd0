import { createInterface } from 'node:readline';
import type { Engine } from '../../controller/engine.ts';
import type { Observer } from '../../controller/observer.ts';
import { noteServicesNotInInput, suggestLive } from '../output/manifest-hints.ts';
import type { Goal } from '../../plan/round.ts';
import { UsageError } from '../../base/errors.ts';
import { counted, quoted } from '../../base/wording.ts';
import type { Handler, Invocation } from '../command-table.ts';
import { entryAsJson, renderPlan } from '../output/render-plan.ts';
import { differs, reportOf, type Report } from '../output/report.ts';
import { print, reportNotices } from '../output/terminal.ts';
import { Session } from '../session.ts';
import { markerWord } from '../settings.ts';
import { checkCluster } from './handover.ts';

// Every command here makes one plan, shows it, and applies it or not.

export const diff: Handler = async (invocation) => {
  const session = new Session(invocation.flags, { predictions: true, speaksForAnyCluster: true });
  try {
    const engine = await planOnce(session);
    const report = reportOf(engine, invocation.flags);
    const code = show(engine, report, invocation) || Number(differs(report));
    suggestLive(engine.parts, invocation);
    return code;
  } finally {
    await session.close();
  }
};

export const sync: Handler = (invocation) => apply(invocation, { kind: 'sync' });
export const adopt: Handler = (invocation) => apply(invocation, { kind: 'adopt' });
export const purge: Handler = (invocation) => apply(invocation, { kind: 'purge' });

export const release: Handler = (invocation) => {
  const { to } = invocation.flags;
  if (!to) throw new UsageError("release needs the new owner; pass --to with external-dns's --txt-owner-id.");
  return apply(invocation, { kind: 'release', to: markerWord('to', to) });
};

export async function planOnce(session: Session): Promise<Engine> {
  const engine = await session.createEngine();
  engine.start();
  await session.guard(engine.settled());
  return engine;
}

function hasReadAnything({ errors, zones }: Engine): boolean {
  return errors.length === 0 || zones.some(({ contents }) => contents);
}

function show(engine: Engine, report: Report, invocation: Invocation): number {
  if (hasReadAnything(engine)) print(renderPlan(report, invocation.flags));
  return conclude(engine, report, invocation);
}

/** Prints notices and errors, and returns the exit code that they call for. */
function conclude(engine: Engine, { notices, notInInput }: Report, invocation: Invocation): number {
  noteServicesNotInInput(notInInput, invocation);
  const code = hasReadAnything(engine) ? reportNotices(notices, invocation) : 0;
  for (const message of new Set(engine.errors.map((error) => error.message))) invocation.log.error(message);
  return engine.errors.length > 0 ? 2 : code;
}

async function apply(invocation: Invocation, goal: Goal): Promise<number> {
  const { flags, log } = invocation;
  let applied = 0;
  let showProgress = (): void => undefined;
  const denials = new Set<string>();
  const observer: Observer = {
    onWritten(_zone, written) {
      for (const { changeGroup } of written) applied += changeGroup.actions.length;
      showProgress();
    },
    onObjectApplied: () => void applied++,
    onFailure(_zone, { message, mayConcernOneRecord }) {
      // A denied parking CNAME becomes a deletion, which leaves no notice behind to say so.
      if (mayConcernOneRecord && !denials.has(message)) log.warn(message);
      else log.debug(message);
      if (mayConcernOneRecord) denials.add(message);
    },
  };
  const session = new Session(flags, { goal, observer });
  try {
    const engine = await planOnce(session);
    const plan = reportOf(engine);
    const isHandover = goal.kind === 'purge' || goal.kind === 'release';
    const clusterToConfirm = isHandover ? checkCluster(engine, plan.hasChanges, invocation) : undefined;
    if (flags['dry-run'] || !plan.hasChanges) return show(engine, plan, invocation);
    const asks = goal.kind !== 'sync' && !flags.yes;
    const isJson = flags.output === 'json';
    if (!isJson) print(renderPlan(plan, flags));
    else if (asks) process.stderr.write(`${renderPlan(plan, { ...flags, output: 'text' }).join('\n')}\n`);
    if (asks) await confirm(clusterToConfirm);

    const total = plan.entries.filter(({ kind }) => kind !== 'skip').length;
    if (process.stderr.isTTY)
      showProgress = () => void process.stderr.write(`\r\x1b[KApplied ${applied} of ${Math.max(applied, total)}`);
    for (const signal of ['SIGTERM', 'SIGINT'] as const) process.once(signal, () => void session.close());
    engine.startWriting();
    await session.guard(engine.settled());
    if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');

    const left = reportOf(engine);
    const unapplied = engine.zones.reduce((sum, { queue }) => sum + queue.size, engine.parts.exposer?.failures ?? 0);
    const failed = left.entries.filter(({ kind, cause }) => kind !== 'skip' || cause === 'failed');
    if (isJson)
      print(renderPlan({ ...plan, notices: left.notices }, flags, { applied, failed: failed.map(entryAsJson) }));
    else print([`Applied ${counted(applied, 'change')}.`]);
    const code = conclude(engine, left, invocation);
    if (unapplied > 0)
      log.error(`${counted(unapplied, 'change')} could not be applied; fix any cause named above, and run it again.`);
    return unapplied > 0 ? 2 : code;
  } finally {
    await session.close();
  }
}

/** With `cluster`, the answer is that id. A script that answers yes to everything has not looked at it. */
async function confirm(cluster: string | undefined): Promise<void> {
  process.stderr.write(
    cluster === undefined
      ? 'Apply this plan? [y/N] '
      : `To apply this plan, type the cluster's id, ${quoted(cluster)}: `,
  );
  let answer = '';
  // `-f -` has already read standard input to its end.
  for await (answer of process.stdin.readable ? createInterface({ input: process.stdin }) : []) break;
  if (!process.stdin.isTTY) process.stderr.write('\n');
  if (cluster === undefined ? /^y(es)?$/i.test(answer.trim()) : answer.trim() === cluster) return;
  const remedy = cluster === undefined ? 'answer yes, or pass --yes' : "type the cluster's id, or pass --cluster-id";
  throw new UsageError(`Nothing was changed; ${remedy}, to apply the plan.`);
}
