import { setTimeout as sleep } from 'node:timers/promises';
import type { LabProcess } from '../lab/process.ts';
import { allPublished, callsPerMove, type Backend } from './backend.ts';
import { bindBackend } from './bind-backend.ts';
import { moveTogether, pick, timeMove, timeMoves } from './moves.ts';
import { nameCount, podHost, publishedPods, typicalLayout, ZONE, type Identity } from './objects.ts';
import { whileRunning } from './programs.ts';
import { count, duration, median, met, progress, range, scaled, times, type Options, type Result } from './report.ts';
import { stageFor, type Stage } from './stage.ts';
import { cloudflareBackend, route53Backend } from './stand-ins.ts';

const CHANGE_BURST = 1500;
const CHANGES_PER_SECOND = 100;
const ZONES_OWN_SETS = 2;
const MOVES_DURING_SYNC = 5;
const MOVES_TOGETHER = 50;

type Route53 = Awaited<ReturnType<typeof route53Backend>>;

/** Moves pods that already have their names, while others still wait for the quota. */
async function movesDuringSync(stage: Stage, backend: Route53, program: LabProcess, pods: Identity[]) {
  const hasName = (pod: Identity) => backend.addressesAt(podHost(pod)).length > 0;
  await program.waitFor('its first names', () => pods.some(hasName));
  const latenciesMs: number[] = [];
  for (const index of range(MOVES_DURING_SYNC)) {
    await sleep(1700);
    if (pods.every(hasName)) break;
    latenciesMs.push(await timeMove(stage, backend, pick(pods.filter(hasName), index)));
  }
  return latenciesMs;
}

export async function providers(options: Options): Promise<Result> {
  const layout = typicalLayout(options.pods ?? scaled(5000, options.scale));
  const pods = publishedPods(layout);
  const stage = await stageFor(layout);
  const zones = { names: [ZONE] };
  // Addresses, an SRV set for each Service, and a marker for each of them.
  const sets = 2 * (nameCount(layout) + layout.groups.filter((it) => it.annotations).length);
  const together = pods.filter((_, index) => index % Math.ceil(pods.length / MOVES_TOGETHER) === 0);

  async function measure<Server extends Backend, Extra>(
    name: string,
    start: () => Promise<Server>,
    duringSync?: (backend: Server, program: LabProcess) => Promise<Extra>,
  ) {
    if (!options.only.test(name)) return undefined;
    progress(`${name} at ${count(pods.length)} pods`);
    const backend = await start();
    return whileRunning({ backend, kubeconfig: stage.kubeconfig }, async (program, startedAt) => {
      const during = await duringSync?.(backend, program);
      const syncMs = (await allPublished(backend, nameCount(layout), program, options.timeoutMs, 2000)) - startedAt;
      const moves = await timeMoves({ stage, backend, program, pods, moves: options.moves ?? 20, gapMs: 1000 });
      const [{ ms }, calls] = await callsPerMove(backend, 1, () => moveTogether(stage, backend, together));
      return { backend, figures: { name, syncMs, during, ...moves, together: { ms, ...calls } } };
    });
  }

  const bind = await measure('BIND', bindBackend);
  const route53 = await measure(
    'Route 53 stand-in',
    () => route53Backend(zones, true),
    async (backend, program) => {
      const during = await movesDuringSync(stage, backend, program, pods);
      // The last requests can be many seconds apart, so silence does not show that the sync is over.
      const isFull = () => backend.server.zone.size === sets + ZONES_OWN_SETS;
      await program.waitFor('every record set', isFull, {
        timeoutMs: options.timeoutMs + (1000 * sets) / CHANGES_PER_SECOND,
      });
      return during;
    },
  );
  const cloudflare = await measure('Cloudflare stand-in', () => cloudflareBackend(zones, true));

  const targets: string[][] = [];
  for (const [{ figures } = { figures: undefined }, mostCalls] of [
    [route53, 1],
    [cloudflare, 2],
  ] as const) {
    if (!figures) continue;
    const calls = figures.writes + figures.reads;
    const ratio = bind && figures.medianMs / bind.figures.medianMs;
    if (ratio) targets.push([`${figures.name}: a move, over one on BIND`, times(ratio), '3×', met(ratio <= 3)]);
    targets.push([`${figures.name}: calls for a move`, count(calls), count(mostCalls), met(calls <= mostCalls)]);
  }
  if (cloudflare) {
    const calls = cloudflare.figures.together.writes + cloudflare.figures.together.reads;
    const label = `Cloudflare stand-in: calls for ${together.length} moves together`;
    targets.push([label, count(calls), 'fewer than moves', met(calls < together.length)]);
  }
  let quota;
  if (route53) {
    const { syncMs, during = [] } = route53.figures;
    const { throttled } = route53.backend.server;
    const boundMs = (1000 * (sets - CHANGE_BURST)) / CHANGES_PER_SECOND;
    quota = { sets, boundMs, throttled };
    targets.push(['Route 53 stand-in: throttled requests', count(throttled), '0', met(throttled === 0)]);
    if (boundMs > 0) {
      const label = `Route 53 stand-in: first sync of ${count(sets)} sets`;
      targets.push([label, duration(syncMs), `${duration(boundMs)} + 10%`, met(syncMs <= 1.1 * boundMs)]);
    }
    if (during.length > 0) {
      const slowest = Math.max(...during);
      const label = `Route 53 stand-in: slowest of ${during.length} moves during it (median ${duration(median(during))})`;
      targets.push([label, duration(slowest), '1 s', met(slowest <= 1000)]);
    }
  }

  const measured = [bind, route53, cloudflare].flatMap((it) => it?.figures ?? []);
  return {
    figures: { pods: pods.length, providers: measured, quota },
    tables: [
      {
        title: `${count(pods.length)} published pods on each provider`,
        columns: [
          '',
          'First sync',
          'Move, median',
          '95th percentile',
          'Writes, reads',
          `${together.length} moves together`,
          'Writes, reads',
        ],
        rows: measured.map((it) => [
          it.name,
          ...[it.syncMs, it.medianMs, it.p95Ms].map(duration),
          `${count(it.writes)}, ${count(it.reads)}`,
          duration(it.together.ms),
          `${it.together.writes}, ${it.together.reads}`,
        ]),
        notes: [
          'The stand-ins enforce the documented rate limits, with their quotas of records raised. They answer over loopback, and a move ends when they store it: a real service adds its round trips and its propagation.',
        ],
      },
      { title: 'Targets', columns: ['', 'Measured', 'Target', 'Met'], rows: targets },
    ],
  };
}
