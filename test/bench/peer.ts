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
const [MOVES, ROUNDS] = [15, 5];
const MOST_ADDED_MS = 3;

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
      await sleep(2000);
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

function tableOf(figures: PeerFigures, tuning: string, rounds: number): Table {
  const { pods, namespaces, podBytes, poddns: own, externalDns: peer } = figures;
  const isLarge = pods >= 10_000;
  const both = (show: (it: ProgramFigures) => string) => [own, peer].map((it) => (it ? show(it) : ''));
  const rows = COMPARED.map(({ key, label, show, target: goal }) => {
    const target = isLarge ? goal : undefined;
    const ratio = own && peer && peer[key] / own[key];
    const verdict = target && ratio ? met(ratio >= target) : '';
    return [label, ...both((it) => show(it[key])), ratio ? times(ratio) : '', target ? times(target) : '', verdict];
  });
  rows.push(['The same move to a bare slice watcher', ...both((it) => duration(it.sliceMedianMs)), '', '', '']);
  if (own) {
    const added = own.medianMs - own.sliceMedianMs;
    const calls = both(({ writes, reads }) => `${count(writes)}, ${count(reads)}`);
    rows.push(
      [
        'From there to the answer',
        ...both((it) => duration(it.medianMs - it.sliceMedianMs)),
        '',
        duration(MOST_ADDED_MS),
        met(added <= MOST_ADDED_MS),
      ],
      ['Updates, and reads, for a move', ...calls, '', '1, 0', met(own.writes <= 1 && own.reads === 0)],
    );
  }
  const moves = (own ?? peer)?.latenciesMs.length;
  return {
    title: `${count(pods)} published pods in ${namespaces} namespaces, on BIND`,
    columns: ['', 'poddns', 'external-dns', 'Advantage', 'Target', 'Met'],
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
  return { figures, tables: figures.map((it) => tableOf(it, tuning, options.rounds ?? ROUNDS)) };
}
