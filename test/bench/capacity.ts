import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { load } from 'js-yaml';
import type { Json } from '../lab/api.ts';
import type { LabProcess } from '../lab/process.ts';
import { allPublished, answered, type Backend } from './backend.ts';
import { bindBackend } from './bind-backend.ts';
import { startLightApi, type LightApi } from './light-api.ts';
import { objectsOf } from './manifests.ts';
import { freshAddress, pick } from './moves.ts';
import { endpointOf, HOSTNAME, membersOf, nameCount, placeInSlices, published, servicesOf20 } from './objects.ts';
import { sliceObjects, slimPod, type Group, type Layout } from './objects.ts';
import { poddns, type Setting } from './programs.ts';
import { count, duration, mebibytes, median, met, progress, range, scaled } from './report.ts';
import type { Options, Result } from './report.ts';
import { calm, cpuMs, peakMiB } from './usage.ts';

const values: Json = load(readFileSync('charts/poddns/values.yaml', 'utf8'));
const LIMIT_MIB = Number(/^(\d+)Mi$/.exec(values.resources.limits.memory)![1]);
const WARM_UP_MOVES = 10;

const servicesOf = (size: number, services: number): Group[] =>
  range(services).map((index) => published(`team-${index % 50}`, `app-${index}`, size));

/** The last two are nearly all that the default `--max-records` allows. */
const SHAPES: { name: string; size: number; groups(size: number): Group[]; flags?: string[] }[] = [
  { name: 'N pods, 20 to a Service', size: 1000, groups: (size) => servicesOf20(size, 50) },
  {
    name: 'N pods, 20 to a Service',
    size: 100_000,
    groups: (size) => servicesOf20(size, 50),
    flags: ['--max-records=140000'],
  },
  { name: 'One Service of N pods', size: 5000, groups: (size) => servicesOf(size, 1) },
  { name: 'Four Services of N pods', size: 12_000, groups: (size) => servicesOf(size, 4) },
  { name: 'N Services of one pod', size: 18_000, groups: (size) => servicesOf(1, size) },
];

/** Times moves from the slice's event to BIND's answer. */
async function timeMoves(api: LightApi, backend: Backend, program: LabProcess, layout: Layout, moves: number) {
  const members = membersOf(layout);
  const all = [];
  for (const index of range(WARM_UP_MOVES + moves)) {
    const [group, pods] = pick(members, index);
    const pod = Object.assign(pick(pods, index), { address: freshAddress() });
    const slice = sliceObjects(group, pods.map(endpointOf))[placeInSlices(pods.indexOf(pod)).slice];
    const [sentAt, cpuBefore] = [performance.now(), cpuMs(program.pid)];
    api.send('MODIFIED', slimPod(pod));
    api.send('MODIFIED', slice);
    const ms = (await answered(backend, `${pod.name}.${group.annotations![HOSTNAME]}`, pod.address)) - sentAt;
    await sleep(30);
    all.push({ ms, cpuMs: cpuMs(program.pid) - cpuBefore });
  }
  const timed = all.slice(WARM_UP_MOVES);
  return { moveMs: median(timed.map((it) => it.ms)), moveCpuMs: median(timed.map((it) => it.cpuMs)) };
}

async function measure(layout: Layout, flags: string[], { timeoutMs, moves = 30 }: Options) {
  const api = await startLightApi(objectsOf(layout));
  const backend = await bindBackend();
  const setting: Setting = {
    backend,
    kubeconfig: api.kubeconfig,
    flags: ['--cluster-id=bench', ...flags],
    limitMiB: LIMIT_MIB,
  };
  let program = await poddns('run', setting);
  const settle = async () => {
    await calm(program.pid);
    return peakMiB(program.pid);
  };
  try {
    const startedAt = performance.now();
    const syncMs = (await allPublished(backend, nameCount(layout), program, timeoutMs, 2000)) - startedAt;
    const syncMiB = await settle();
    progress(`First sync: ${duration(syncMs)}, CPU ${duration(cpuMs(program.pid))}, ${mebibytes(syncMiB)}`);
    await program.stop();

    // The most memory is needed while a second copy of the zone and of every watched object is being read.
    const interval = `--interval=${Math.ceil(syncMs / 1000) + 4}s`;
    program = await poddns('run', { ...setting, flags: [...setting.flags!, interval] });
    const restartMiB = await settle();
    progress(`Restart: CPU ${duration(cpuMs(program.pid))}, ${mebibytes(restartMiB)}`);
    const moved = await timeMoves(api, backend, program, layout, moves);
    const { reads } = await backend.calls();
    await program.waitFor('its next transfer', async () => (await backend.calls()).reads > reads, { timeoutMs });
    api.expireWatches();
    await sleep(500);
    const rereadMiB = await settle();
    await timeMoves(api, backend, program, layout, 0);
    return { syncMs, syncMiB, restartMiB, rereadMiB, ...moved };
  } catch (error) {
    throw new Error(`${(error as Error).message}\npoddns last said:\n${program.output().slice(-1500)}`, {
      cause: error,
    });
  } finally {
    await program.stop();
    await backend.stop();
    api.stop();
  }
}

/** Whether large clusters fit the chart's memory limit, and whether a move's cost grows with them. */
export async function capacity(options: Options): Promise<Result> {
  const figures = [];
  for (const { name, size, groups, flags = [] } of SHAPES) {
    const shape = name.replace(/\bN\b/, count(scaled(size, options.scale)));
    if (!options.only.test(shape)) continue;
    progress(shape);
    figures.push({
      shape,
      ...(await measure({ groups: groups(scaled(size, options.scale)), nodes: 1000 }, flags, options)),
    });
  }
  const table = {
    title: `Within the chart's ${LIMIT_MIB} MiB, on BIND and a stand-in API server`,
    columns: ['', 'First sync', 'Its peak', 'Restart', 'Reading all again', 'Fits', 'Move', 'Its CPU'],
    rows: figures.map(({ shape, syncMs, syncMiB, restartMiB, rereadMiB, moveMs, moveCpuMs }) => [
      shape,
      duration(syncMs),
      ...[syncMiB, restartMiB, rereadMiB].map(mebibytes),
      met(Math.max(syncMiB, rereadMiB) <= LIMIT_MIB),
      ...[moveMs, moveCpuMs].map(duration),
    ]),
    notes: ["Memory is the resident peak. A move is timed from its slice's event, so it is all poddns's and BIND's."],
  };
  return { figures, tables: [table] };
}
