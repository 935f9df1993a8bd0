import { rmSync } from 'node:fs';
import { node24Path, startProcess } from '../lab/process.ts';
import { allPublished, answered, type Backend, type Store, type Zones } from './backend.ts';
import { bindBackend } from './bind-backend.ts';
import { objectsOf, writeManifests } from './manifests.ts';
import { freshAddress, moveTogether, pick, timeMove, watchSlices } from './moves.ts';
import { HOSTNAME, membersOf, nameCount, publishedPods, ZONE, type Identity, type Layout } from './objects.ts';
import { poddns, whileRunning, type Setting } from './programs.ts';
import { count, duration, mebibytes, median, met, MOST_GROWTH, progress, range, scaled, times } from './report.ts';
import type { Options, Result, Table } from './report.ts';
import { SHAPES, type Shape } from './shape-list.ts';
import { stageFor, stopStage, type Stage } from './stage.ts';
import { cloudflareBackend, route53Backend, webhookStore, zonefileStore } from './stand-ins.ts';
import { cpuMs, peakMiB, usageOf, type Usage } from './usage.ts';

const HELP_TARGET_MS = 150;

const STORES: Record<string, (zones: Zones) => Promise<Store>> = {
  zonefile: zonefileStore,
  BIND: bindBackend,
  'Route 53': route53Backend,
  Cloudflare: cloudflareBackend,
  webhook: webhookStore,
};

type Outcome = Usage | { failure: string };
type Note = (step: string, usage: Usage) => void;

interface Trial {
  shape: Shape;
  layout: Layout;
  zones: Zones;
  options: Options;
}

function expectNames({ layout }: Trial, found: number): void {
  if (found !== nameCount(layout)) throw new Error(`${found} names, and not ${nameCount(layout)}`);
}

/** The largest shape is past the default limit. */
const ROOM_FOR_ALL = '--max-records=140000';

const once = async ({ options }: Trial, command: string, setting: Setting, code?: number) =>
  usageOf(
    await poddns(command, { ...setting, flags: [...(setting.flags ?? []), ROOM_FOR_ALL] }),
    options.timeoutMs,
    code,
  );

async function records(trial: Trial, { flags = [], kubeconfig }: Setting, note: Note): Promise<void> {
  const result = await once(trial, 'records', { kubeconfig, flags: [...flags, '--output=zone'] });
  expectNames(trial, new Set(result.stdout.match(/^\S+(?= \d+ IN A )/gm)).size);
  note('`records`', result);
}

async function syncAndDiff(trial: Trial, provider: string, source: Setting, note: Note, movedDir?: string) {
  const backend = await STORES[provider](trial.zones);
  const setting = { ...source, backend };
  try {
    // Printing a plan costs the same on every provider.
    if (provider === 'zonefile') note('`diff`, all new', await once(trial, 'diff', setting, 1));
    const sync = await once(trial, 'sync', setting);
    expectNames(trial, await backend.countNames());
    note('`sync`', sync);
    if (movedDir) {
      setting.flags = ['-f', movedDir];
      note('`sync`, all moved', await once(trial, 'sync', setting));
    }
    note('`diff`, nothing to do', await once(trial, 'diff', setting));
  } finally {
    await backend.stop();
  }
}

async function moveOne(
  { layout }: Trial,
  stage: Stage,
  backend: Backend,
  index: number,
  address: string,
): Promise<number> {
  const [group, [pod]] = pick(
    membersOf(layout).filter(([it]) => it.annotations),
    index,
  );
  const name = `${pod.name}.${group.annotations![HOSTNAME]}`;
  if (!layout.directSlices) return timeMove(stage, backend, pod, { name, address });
  const path = `/apis/discovery.k8s.io/v1/namespaces/${pod.namespace}/endpointslices/${group.name}-s0`;
  const sentAt = performance.now();
  const edit = stage.api.patch(path, [{ op: 'replace', path: '/endpoints/0/addresses/0', value: address }], 'json');
  return (await Promise.all([edit, answered(backend, name, address)]))[1] - sentAt;
}

async function run(trial: Trial, stage: Stage, note: Note): Promise<void> {
  const { shape, layout, zones, options } = trial;
  const backend = await bindBackend(zones);
  await whileRunning({ backend, kubeconfig: stage.kubeconfig }, async (program, startedAt) => {
    const noteTime = (step: string, ms: number) => note(`\`run\`, ${step}`, { ms, peakMiB: peakMiB(program.pid) });
    noteTime('start', (await allPublished(backend, nameCount(layout), program, options.timeoutMs)) - startedAt);
    const [toAnswer, toSlice] = [[], []] as number[][];
    const slices = await watchSlices(stage);
    for (const index of range(options.moves ?? 9)) {
      const [address, sentAt] = [freshAddress(), performance.now()];
      toAnswer.push(await moveOne(trial, stage, backend, index, address));
      toSlice.push((await slices.seen(address)) - sentAt);
    }
    await slices.stop();
    noteTime('one move', median(toAnswer));
    noteTime('one move, to a bare slice watcher', median(toSlice));
    if (!shape.movesAll) return;
    const cpuBefore = cpuMs(program.pid);
    const { ms, afterLastSliceMs } = await moveTogether(stage, backend, publishedPods(layout));
    noteTime('all moved', ms);
    noteTime('all moved, from the last slice', afterLastSliceMs);
    noteTime("all moved, poddns's CPU", cpuMs(program.pid) - cpuBefore);
  });
}

/** Every step's outcome, by its label. A failure ends only the steps that build on it. */
async function measure(shape: Shape, size: number, options: Options): Promise<Record<string, Outcome>> {
  const layout = { groups: shape.groups(size), nodes: 20, directSlices: shape.cluster === 'direct' };
  const trial = { shape, layout, options, zones: shape.zones?.(size) ?? { names: [ZONE] } };
  const title = shape.name.replace(/\bN\b/, count(size));
  const outcomes: Record<string, Outcome> = {};
  async function attempt(via: string, work: (note: Note) => Promise<void>): Promise<void> {
    if (!options.via.test(via)) return;
    const note: Note = (step, { ms, peakMiB, cpuMs }) => {
      outcomes[`${via}: ${step}`] = { ms, peakMiB, cpuMs };
      const cpu = cpuMs ? ` (CPU ${duration(cpuMs)})` : '';
      progress(`${title}, ${via}: ${step}: ${duration(ms)}${cpu}, ${mebibytes(peakMiB)}`);
    };
    await work(note).catch((error: Error) => {
      progress(`${title}, ${via}: ${error.message}`);
      process.exitCode = 1;
      outcomes[`${via}: the next step`] = { failure: error.message.split('\n')[0] };
    });
  }

  await stopStage();
  const objects = objectsOf(layout);
  const moved = (pod: Identity) => ({ ...pod, address: pod.secondAddress });
  const dir = writeManifests(objects, 'json');
  const movedDir = shape.movesAll ? writeManifests(objectsOf(layout, moved), 'json') : undefined;
  const files = { flags: ['-f', dir] };
  await attempt('YAML', (note) => records(trial, { flags: ['-f', writeManifests(objects, 'yaml')] }, note));
  await attempt('JSON', (note) => records(trial, files, note));
  for (const provider of Object.keys(STORES)) {
    await attempt(`JSON to ${provider}`, (note) => syncAndDiff(trial, provider, files, note, movedDir));
  }
  rmSync(dir, { recursive: true });
  if (shape.cluster === 'none') return outcomes;
  await attempt('Cluster to BIND', async (note) => {
    const stage = await stageFor(layout);
    const source = { kubeconfig: stage.kubeconfig };
    await records(trial, source, note);
    await syncAndDiff(trial, 'BIND', source, note);
    await run(trial, stage, note);
  });
  return outcomes;
}

function tableOf(shape: Shape, sizes: number[], [small, large]: Record<string, Outcome>[]): Table {
  const show = (it: Outcome | undefined) =>
    !it ? '' : 'failure' in it ? it.failure : `${duration(it.ms)}, ${mebibytes(it.peakMiB)}`;
  const rows = Object.keys({ ...small, ...large }).map((step) => {
    const [before, after] = [small[step], large[step]];
    if (!(before && 'ms' in before && after && 'ms' in after)) return [step, show(before), show(after), '', met(false)];
    const growth = [after.ms / Math.max(1, before.ms), after.peakMiB / before.peakMiB];
    return [step, show(before), show(after), growth.map(times).join(', '), met(Math.max(...growth) <= MOST_GROWTH)];
  });
  return {
    title: shape.name,
    columns: ['', ...sizes.map((size) => `N = ${count(size)}`), 'Growth', `Within ${MOST_GROWTH}×`],
    rows,
    notes: shape.cluster === 'direct' ? ['The slices were written directly, and not by their controller.'] : [],
  };
}

async function timeHelp({ timeoutMs }: Options) {
  const [help, node] = [[], []] as number[][];
  while (help.length < 11) {
    help.push((await usageOf(await poddns('--help', {}), timeoutMs)).ms);
    node.push((await usageOf(startProcess(node24Path(), ['--eval', '0']), timeoutMs)).ms);
  }
  return { helpMs: median(help), nodeMs: median(node) };
}

export async function shapes(options: Options): Promise<Result> {
  const help = await timeHelp(options);
  const tables: Table[] = [
    {
      title: 'Start-up',
      columns: ['', 'Median', 'Target', 'Met'],
      rows: [
        ['`poddns --help`', duration(help.helpMs), duration(HELP_TARGET_MS), met(help.helpMs <= HELP_TARGET_MS)],
        ['Node with nothing to do', duration(help.nodeMs), '', ''],
      ],
      notes: [
        "Below, each cell is one run's time and peak memory. Pods in manifests have only the fields that matter here; those in the cluster are about 6 KB. Route 53, Cloudflare and the webhook are stand-ins with no rate limit, whose own time counts, and poddns's pacing is lifted for them.",
      ],
    },
  ];
  const measured = [];
  for (const shape of SHAPES.filter(({ name }) => options.only.test(name))) {
    const tenth = scaled(shape.size / 10, options.scale);
    const sizes = [tenth, tenth * 10];
    const outcomes = [await measure(shape, sizes[0], options), await measure(shape, sizes[1], options)];
    measured.push({ shape: shape.name, sizes, outcomes });
    tables.push(tableOf(shape, sizes, outcomes));
  }
  return { figures: { ...help, shapes: measured }, tables };
}
