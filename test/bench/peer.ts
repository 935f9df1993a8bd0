import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startProcess, type LabProcess } from '../lab/process.ts';
import { allPublished } from './backend.ts';
import { bindBackend } from './bind-backend.ts';
import { timeMoves, type MoveFigures } from './moves.ts';
import { nameCount, publishedPods, typicalLayout, ZONE, type Layout } from './objects.ts';
import { podPath } from './pod-copies.ts';
import { loopbackMetrics, OWNER, poddns } from './programs.ts';
import { count, duration, mebibytes, median, met, progress, rounded, scaled, times } from './report.ts';
import type { Options, Result, Table } from './report.ts';
import { stageFor, type Stage } from './stage.ts';
import { peakMiB, usageOf } from './usage.ts';

const NAMESPACE_COUNTS = [5, 50, 500];
const [MOVES, ROUNDS] = [30, 5];
/** Lets the work that follows a first sync end, such as writing the Services' conditions. */
const SETTLE_MS = 15_000;
const MOST_ADDED_MS = 3;
const GOALS_FROM_PODS = 10_000;

/** external-dns then polls each second. A larger batch would not fit in a DNS message. */
export const PEER_FLAGS = '--interval=1s --events --min-event-sync-interval=0s --rfc2136-batch-change-size=400';

export type BindBackend = Awaited<ReturnType<typeof bindBackend>>;

export interface Contender {
  start(command: 'run' | 'diff', backend: BindBackend, stage: Stage): Promise<LabProcess>;
  nothingToDo: RegExp;
}

export interface ProgramFigures extends MoveFigures {
  peakMiB: number;
  diffMs: number;
  startMs: number;
}

export interface PeerFigures {
  pods: number;
  namespaces: number;
  podBytes: number;
  poddns?: ProgramFigures;
  externalDns?: ProgramFigures;
}

export const ours: Contender = {
  start: (command, backend, { kubeconfig }) => poddns(command, { backend, kubeconfig }),
  nothingToDo: /no changes|nothing/i,
};

export const externalDns = (path: string, tuning: string): Contender => ({
  async start(command, { bind }, { kubeconfig }) {
    const args = [
      '--source=service',
      `--kubeconfig=${kubeconfig}`,
      `--txt-owner-id=${OWNER}`,
      `--domain-filter=${ZONE}`,
      ...bind.flags,
      `--rfc2136-tsig-secret=${bind.key.secret}`,
      '--rfc2136-tsig-axfr',
      await loopbackMetrics(),
      ...tuning.split(' '),
      ...(command === 'run' ? ['--log-level=warning'] : ['--once', '--dry-run']),
    ];
    return startProcess(resolve(path), args);
  },
  nothingToDo: /All records are already up to date/,
});

/** The contenders take turns, which spreads the machine's slow spells over both. */
async function measure(contenders: Contender[], layout: Layout, options: Options): Promise<ProgramFigures[]> {
  const { timeoutMs, moves = MOVES, rounds = ROUNDS } = options;
  const stage = await stageFor(layout);
  const pods = publishedPods(layout);
  const trials = contenders.map((contender) => ({ contender, starts: [] as number[], diffs: [] as number[] }));
  const whileStarted = async <T>(
    trial: (typeof trials)[number],
    work: (...running: [BindBackend, LabProcess]) => T,
  ) => {
    const backend = await bindBackend();
    const program = await trial.contender.start('run', backend, stage);
    const startedAt = performance.now();
    try {
      trial.starts.push((await allPublished(backend, nameCount(layout), program, timeoutMs)) - startedAt);
      return await work(backend, program);
    } finally {
      await program.stop();
    }
  };

  const running = [];
  for (const trial of trials) {
    const figures = await whileStarted(trial, async (backend, program) => {
      await sleep(SETTLE_MS);
      const timed = await timeMoves({ stage, backend, program, pods, moves, gapMs: 1000 });
      const peak = peakMiB(program.pid);
      await program.stop();
      await backend.stop();
      return { ...timed, peakMiB: peak };
    });
    running.push(figures);
  }
  let backends: BindBackend[] = [];
  for (let round = 1; round < Math.max(2, rounds); round++) {
    await Promise.all(backends.map((backend) => backend.stop()));
    backends = [];
    for (const trial of trials) await whileStarted(trial, (backend) => backends.push(backend));
  }
  for (let round = 0; round < rounds; round++) {
    for (const [index, { contender, diffs }] of trials.entries()) {
      const { ms, stdout, stderr } = await usageOf(await contender.start('diff', backends[index], stage), timeoutMs);
      if (!contender.nothingToDo.test(stdout + stderr)) throw new Error(`The diff found work:\n${stdout}${stderr}`);
      diffs.push(ms);
    }
  }
  await Promise.all(backends.map((backend) => backend.stop()));
  return trials.map(({ starts, diffs }, index) => ({
    ...running[index],
    diffMs: median(diffs),
    startMs: median(starts),
  }));
}

export const COMPARED = [
  { key: 'medianMs', label: 'Pod move to DNS answer, median', show: duration, target: 50 },
  { key: 'p95Ms', label: 'Pod move to DNS answer, 95th percentile', show: duration, target: undefined },
  { key: 'millicores', label: 'CPU while pods move', show: (it: number) => `${rounded(it)} mCPU`, target: 200 },
  { key: 'peakMiB', label: 'Peak memory', show: mebibytes, target: 4 },
  { key: 'diffMs', label: '`diff` with nothing to do', show: duration, target: 3 },
  { key: 'startMs', label: 'Start to everything published', show: duration, target: 1.5 },
] as const;

function tableOf(figures: PeerFigures[], tuning: string, { moves = MOVES, rounds = ROUNDS }: Options): Table {
  const [{ pods, podBytes, externalDns: peer }] = figures;
  const cells = (show: (it: ProgramFigures) => string) =>
    figures.map((it) => [it.poddns, it.externalDns].flatMap((program) => (program ? show(program) : [])).join(' / '));
  const rows = COMPARED.map(({ key, label, show, target }) => {
    const ratios = figures.flatMap((it) => (it.poddns && it.externalDns ? it.externalDns[key] / it.poddns[key] : []));
    const shown = cells((it) => show(it[key]));
    if (ratios.length === 0) return [label, ...shown, '', ''];
    const goal = target && pods >= GOALS_FROM_PODS ? [times(target), met(Math.min(...ratios) >= target)] : ['', ''];
    return [label, ...shown.map((cell, index) => `${cell}, ${times(ratios[index])}`), ...goal];
  });
  const ownRow = (
    label: string,
    measure: (it: ProgramFigures) => number,
    show: (it: number) => string,
    most: number,
  ) => {
    const holds = figures.every((it) => it.poddns && measure(it.poddns) <= most);
    return [label, ...cells((it) => show(measure(it))), show(most), met(holds)];
  };
  rows.push(
    ownRow('Move, beyond a bare slice watcher', (it) => it.medianMs - it.sliceMedianMs, duration, MOST_ADDED_MS),
    ownRow('DNS requests for a move', (it) => it.writes + it.reads, count, 1),
  );
  return {
    title: `poddns / external-dns, with ${count(pods)} published pods on BIND`,
    columns: ['', ...figures.map(({ namespaces }) => `${namespaces} namespaces`), 'Goal', 'Met in all'],
    rows,
    notes: [
      `Pods of ${count(podBytes)} bytes, 20 to a Service, and as many unpublished ones in as many other namespaces. ${moves} moves, about one a second; medians of ${rounds} for a diff, and for a start from an empty zone up to the last marker.`,
      peer
        ? `external-dns ran with \`${tuning}\`. Only poddns also publishes SRV records.`
        : 'Set EXTERNAL_DNS_BIN to compare with external-dns.',
    ],
  };
}

export async function peer(options: Options): Promise<Result> {
  const path = process.env.EXTERNAL_DNS_BIN;
  const tuning = options.peerFlags ?? PEER_FLAGS;
  const figures: PeerFigures[] = [];
  const pods = options.pods ?? scaled(10_000, options.scale);
  for (const namespaces of options.namespaces ?? NAMESPACE_COUNTS) {
    const layout = typicalLayout(pods, namespaces);
    const { api } = await stageFor(layout);
    const podBytes = JSON.stringify(await api.get(podPath(publishedPods(layout)[0]))).length;
    const chosen = Object.entries({ poddns: ours, ...(path && { 'external-dns': externalDns(path, tuning) }) }).filter(
      ([name]) => options.only.test(name),
    );
    progress(`Measuring at ${count(pods)} pods in ${namespaces} namespaces`);
    const measured = await measure(
      chosen.map(([, contender]) => contender),
      layout,
      options,
    );
    const of = (wanted: string) => measured[chosen.findIndex(([name]) => name === wanted)];
    figures.push({ pods, namespaces, podBytes, poddns: of('poddns'), externalDns: of('external-dns') });
  }
  return { figures, tables: [tableOf(figures, tuning, options)] };
}
