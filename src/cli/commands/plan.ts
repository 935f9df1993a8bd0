import { createInterface } from 'node:readline';
import type { Engine } from '../../controller/engine.ts';
import type { Observer } from '../../controller/observer.ts';
import type { Goal } from '../../plan/round.ts';
import { UsageError } from '../../base/errors.ts';
import { counted, quoted, someOf } from '../../base/wording.ts';
import type { Handler, Invocation } from '../command-table.ts';
import { entryAsJson, renderPlan } from '../output/render-plan.ts';
import { reportOf, type Report } from '../output/report.ts';
import { print, reportNotices } from '../output/terminal.ts';
import { Session } from '../session.ts';
import { markerWord } from '../settings.ts';

// Every command here makes one plan, shows it, and applies it or not.

export const diff: Handler = async (invocation) => {
  const session = new Session(invocation.flags, { predictions: true, speaksForAnyCluster: true });
  try {
    const engine = await planOnce(session);
    const report = reportOf(engine);
    return show(engine, report, invocation) || Number(report.hasChanges);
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
function conclude(engine: Engine, { notices }: Report, invocation: Invocation): number {
  const code = hasReadAnything(engine) ? reportNotices(notices, invocation) : 0;
  for (const message of new Set(engine.errors.map((error) => error.message))) invocation.log.error(message);
  return engine.errors.length > 0 ? 2 : code;
}

async function apply(invocation: Invocation, goal: Goal): Promise<number> {
  const { flags, log } = invocation;
  let applied = 0;
  let showProgress = (): void => undefined;
  const observer: Observer = {
    onWritten(_zone, written) {
      for (const { changeGroup } of written) applied += changeGroup.actions.length;
      showProgress();
    },
    onObjectApplied: () => void applied++,
    onFailure: (_zone, error) => log.debug(error.message),
  };
  const session = new Session(flags, { goal, observer });
  try {
    const engine = await planOnce(session);
    const plan = reportOf(engine);
    if (goal.kind === 'purge' || goal.kind === 'release') requireOneCluster(engine, invocation);
    if (flags['dry-run'] || !plan.hasChanges) return show(engine, plan, invocation);
    const asks = goal.kind !== 'sync' && !flags.yes;
    const isJson = flags.output === 'json';
    if (!isJson) print(renderPlan(plan, flags));
    else if (asks) process.stderr.write(`${renderPlan(plan, { ...flags, output: 'text' }).join('\n')}\n`);
    if (asks) await confirm();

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
      log.error(`${counted(unapplied, 'change')} could not be applied; mend any cause named above, and run it again.`);
    return unapplied > 0 ? 2 : code;
  } finally {
    await session.close();
  }
}

/** An owner id that two clusters use by mistake must not cost the wrong one its records. */
function requireOneCluster({ parts: { owner }, zones }: Engine, { log }: Invocation): void {
  const clusters = new Set<string>();
  for (const { queue, contents } of zones) {
    for (const [name] of queue.entries()) {
      const claims =
        contents?.ownedAt(name).flatMap(({ marker }) => marker.values.flatMap((value) => owner.read(value) ?? [])) ??
        [];
      for (const claim of claims) if (owner.holds(claim)) clusters.add(quoted(claim.cluster ?? ''));
    }
  }
  if (clusters.size === 1) log.info(`These are the records of ${owner.name} in the cluster ${[...clusters].join()}.`);
  if (clusters.size <= 1) return;
  throw new UsageError(
    `The owner id ${owner.settings.id} has records from several clusters (${someOf([...clusters].sort(), 10)}); choose one with --cluster-id.`,
  );
}

async function confirm(): Promise<void> {
  process.stderr.write('Apply this plan? [y/N] ');
  let answer = '';
  // `-f -` has already read standard input to its end.
  for await (answer of process.stdin.readable ? createInterface({ input: process.stdin }) : []) break;
  if (!process.stdin.isTTY) process.stderr.write('\n');
  if (!/^y(es)?$/i.test(answer.trim()))
    throw new UsageError('Nothing was changed; answer yes, or pass --yes, to apply the plan.');
}
