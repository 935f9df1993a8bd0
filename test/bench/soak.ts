import { randomUUID } from 'node:crypto';
import { allPublished, answered } from './backend.ts';
import { bindBackend } from './bind-backend.ts';
import { startLightApi } from './light-api.ts';
import { objectsOf } from './manifests.ts';
import { freshAddress, pick } from './moves.ts';
import { endpointOf, membersOf, nameCount, podHost, servicesOf20, sliceObjects, slimPod } from './objects.ts';
import { whileRunning } from './programs.ts';
import { count, duration, mebibytes, median, met, progress, range, scaled } from './report.ts';
import type { Options, Result } from './report.ts';
import { cpuMs, peakMiB, residentMiB } from './usage.ts';

const PODS = 1000;
const MOVES_AT_ONCE = 25;
const LONGEST_MS = 240_000;
const PARTS = 5;
const MOST_GROWTH = 0.1;

export async function soak(options: Options): Promise<Result> {
  const wanted = Math.max(PARTS * MOVES_AT_ONCE, scaled(100_000, options.scale));
  const layout = { groups: servicesOf20(PODS, 1), nodes: 40 };
  const members = membersOf(layout);
  const api = await startLightApi(objectsOf(layout));
  const backend = await bindBackend();

  /** The pod is replaced by one with a new uid and address, so anything kept under either piles up. */
  function replacePod(move: number) {
    const [group, pods] = members[move % members.length];
    const pod = pick(pods, move);
    api.send('DELETED', slimPod(pod));
    Object.assign(pod, { uid: randomUUID(), address: freshAddress() });
    api.send('ADDED', slimPod(pod));
    api.send('MODIFIED', sliceObjects(group, pods.map(endpointOf))[0]);
    return pod;
  }

  const setting = { backend, kubeconfig: api.kubeconfig, flags: ['--cluster-id=soak'] };
  const figures = await whileRunning(setting, async (program) => {
    await allPublished(backend, nameCount(layout), program, options.timeoutMs);
    progress(`Making ${count(wanted)} moves`);
    const [startedAt, cpuBefore] = [performance.now(), cpuMs(program.pid)];
    const samples: number[] = [];
    let moves = 0;
    while (moves < wanted && performance.now() - startedAt < LONGEST_MS) {
      const moved = range(MOVES_AT_ONCE).map(() => replacePod(moves++));
      for (const pod of moved.reverse()) await answered(backend, podHost(pod), pod.address);
      samples.push(residentMiB(program.pid));
    }
    const partsOf = (parts: number) =>
      range(parts).map((index) =>
        median(samples.slice((index * samples.length) / parts, ((index + 1) * samples.length) / parts)),
      );
    return {
      moves,
      ms: performance.now() - startedAt,
      cpuMsPerMove: (cpuMs(program.pid) - cpuBefore) / moves,
      peakMiB: peakMiB(program.pid),
      partsMiB: partsOf(PARTS),
      samplesMiB: partsOf(Math.min(100, samples.length)),
    };
  }).finally(api.stop);

  const { moves, ms, partsMiB } = figures;
  // In the first part the heap is still growing to its working size.
  const growth = partsMiB[PARTS - 1] / partsMiB[1] - 1;
  const table = {
    title: `Soak: ${count(PODS)} pods on BIND`,
    columns: ['', 'Measured', 'Target', 'Met'],
    rows: [
      [`Moves, in ${duration(ms)}`, count(moves), count(wanted), met(moves >= wanted)],
      ["poddns's CPU for a move", duration(figures.cpuMsPerMove), '', ''],
      ['Resident memory, median of each fifth', partsMiB.map(Math.round).join(', ') + ' MiB', '', ''],
      ['Peak memory', mebibytes(figures.peakMiB), '', ''],
      [
        'Growth from the second fifth to the last',
        `${(100 * growth).toFixed(1)}%`,
        `${100 * MOST_GROWTH}%`,
        met(growth <= MOST_GROWTH),
      ],
    ],
    notes: [
      `The real \`poddns run\` and BIND, with a stand-in API server. Each move replaces a pod; ${MOVES_AT_ONCE} are made at once, and BIND must answer for each before the next.`,
    ],
  };
  return { figures, tables: [table] };
}
