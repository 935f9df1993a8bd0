import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startProcess, type LabProcess } from '../lab/process.ts';
import { allPublished } from './backend.ts';
import { bindBackend } from './bind-backend.ts';
import { timeMoves, type MoveFigures } from './moves.ts';
import { nameCount, publishedPods, typicalLayout, ZONE, type Layout } from './objects.ts';
import { podPath } from './pod-copies.ts';
import { loopbackMetrics, OWNER, poddns } from './programs.ts';
import { count, duration, mebibytes, median, met, progress, rounded, times } from './report.ts';
import type { Options, Result, Table } from './report.ts';
import { stageFor, type Stage } from './stage.ts';
import { peakMiB, usageOf } from './usage.ts';

const STARTS = 7;
const DIFFS = 11;

/**
 * external-dns looks at the clock once a second and misses some of those turns with an interval of a whole second. Its
 * cache spares it a zone transfer on each turn, and a larger batch would not fit in a DNS message.
 */
export const FASTEST_PEER =
  '--interval=500ms --events --min-event-sync-interval=0s --txt-cache-interval=1h --rfc2136-batch-change-size=400';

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
  const { timeoutMs, moves = 30 } = options;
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
  for (let round = 1; round < STARTS; round++) {
    await Promise.all(backends.map((backend) => backend.stop()));
    backends = [];
    for (const trial of trials) await whileStarted(trial, (backend) => backends.push(backend));
  }
  for (let round = 0; round < DIFFS; round++) {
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
  { key: 'medianMs', label: 'Pod move to DNS answer, median', show: duration, targets: [20, 25] },
  { key: 'p95Ms', label: 'Pod move to DNS answer, 95th percentile', show: duration, targets: [] },
  { key: 'millicores', label: 'CPU while pods move', show: (it: number) => `${rounded(it)} mCPU`, targets: [5, 50] },
  { key: 'peakMiB', label: 'Peak memory', show: mebibytes, targets: [1, 4] },
  { key: 'diffMs', label: '`diff` with nothing to do', show: duration, targets: [1, 2] },
  { key: 'startMs', label: 'Start to everything published', show: duration, targets: [undefined, 1.5] },
] as const;

function tableOf({ pods, podBytes, poddns: own, externalDns: peer }: PeerFigures, tuning: string): Table {
  const isLarge = pods >= 10_000;
  const both = (show: (it: ProgramFigures) => string) => [own, peer].map((it) => (it ? show(it) : ''));
  const rows = COMPARED.map(({ key, label, show, targets }) => {
    const target = targets[Number(isLarge)];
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
        '15 ms',
        met(added <= 15),
      ],
      ['Updates, and reads, for a move', ...calls, '', '1, 0', met(own.writes <= 1 && own.reads === 0)],
      ['Peak memory, on its own', mebibytes(own.peakMiB), '', '', '200 MiB', met(own.peakMiB <= 200)],
    );
  }
  const moves = (own ?? peer)?.latenciesMs.length;
  return {
    title: `${count(pods)} published pods on BIND`,
    columns: ['', 'poddns', 'external-dns', 'Advantage', 'Target', 'Met'],
    rows,
    notes: [
      `Pods of ${count(podBytes)} bytes, 20 to a Service, in 20 namespaces, and as many unpublished ones in 20 others. ${moves} moves, about one a second; the median of ${STARTS} starts, each on an empty zone and up to the last marker, and of ${DIFFS} diffs.`,
      peer
        ? `external-dns ran with \`${tuning}\`. Only poddns also publishes SRV records.`
        : 'Set EXTERNAL_DNS_BIN to compare with external-dns.',
    ],
  };
}

export async function peer(options: Options): Promise<Result> {
  const path = process.env.EXTERNAL_DNS_BIN;
  const tuning = options.peerFlags ?? FASTEST_PEER;
  const figures: PeerFigures[] = [];
  for (const pods of options.pods ? [options.pods] : [1000, 10_000].map((it) => Math.ceil(it * options.scale))) {
    const layout = typicalLayout(pods);
    const { api } = await stageFor(layout);
    const podBytes = JSON.stringify(await api.get(podPath(publishedPods(layout)[0]))).length;
    const chosen = Object.entries({ poddns: ours, ...(path && { 'external-dns': externalDns(path, tuning) }) }).filter(
      ([name]) => options.only.test(name),
    );
    progress(`Measuring at ${count(pods)} pods`);
    const measured = await measure(
      chosen.map(([, contender]) => contender),
      layout,
      options,
    );
    const of = (wanted: string) => measured[chosen.findIndex(([name]) => name === wanted)];
    figures.push({ pods, podBytes, poddns: of('poddns'), externalDns: of('external-dns') });
  }
  return { figures, tables: figures.map((it) => tableOf(it, tuning)) };
}
