import type { Json } from '../lab/api.ts';
import { bindBackend, countRecords } from './bind-backend.ts';
import { objectsOf, writeManifests } from './manifests.ts';
import { REVERSE_ZONE, servicesOf20, ZONE } from './objects.ts';
import { poddns } from './programs.ts';
import { count, duration, mebibytes, met, MOST_GROWTH, progress, scaled, times } from './report.ts';
import type { Options, Result } from './report.ts';
import { usageOf, type Usage } from './usage.ts';

const withoutPods = (objects: Json[]): Json[] =>
  objects.filter(({ kind }) => kind !== 'Pod').map((it) => (it.endpoints ? { ...it, endpoints: [] } : it));

/** Each step starts from the zones that the one before has left. */
async function measure(pods: number, { timeoutMs }: Options): Promise<Record<string, Usage>> {
  const layout = { groups: servicesOf20(pods), nodes: 20 };
  const objects = objectsOf(layout);
  const running = writeManifests(objects, 'json');
  const away = writeManifests(withoutPods(objects), 'json');
  const moved = writeManifests(
    objectsOf(layout, (pod) => ({ ...pod, address: pod.secondAddress })),
    'json',
  );
  const backend = await bindBackend({ names: [ZONE, REVERSE_ZONE] });
  const usages: Record<string, Usage> = {};
  async function step(label: string, [command, ...flags]: string[], expected: { parked: number; reverse: number }) {
    const { ms, peakMiB } = await usageOf(await poddns(command, { backend, flags }), timeoutMs);
    progress(`${count(pods)} pods, ${label}: ${duration(ms)}`);
    const parked = (await backend.bind.dump(ZONE)).filter((line) => /^app-\d+-\d+\..* IN CNAME /.test(line)).length;
    const reverse = await countRecords(backend.bind, REVERSE_ZONE, 'PTR');
    if (parked !== expected.parked || reverse !== expected.reverse)
      throw new Error(`After "${label}", ${parked} pods' names are parked and ${reverse} have a PTR.`);
    usages[label] = { ms, peakMiB };
  }
  try {
    await step('Publish', ['sync', '-f', running], { parked: 0, reverse: 0 });
    await step('Park every name', ['sync', '-f', away], { parked: pods, reverse: 0 });
    await step('Bring them back', ['sync', '-f', running], { parked: 0, reverse: 0 });
    await step('Add PTR records', ['sync', '-f', running, '--create-ptr'], { parked: 0, reverse: pods });
    await step('Move every pod, with PTR', ['sync', '-f', moved, '--create-ptr'], { parked: 0, reverse: pods });
  } finally {
    await backend.stop();
  }
  return usages;
}

/** Parking and reverse names, for some pods and for ten times as many. */
export async function parking(options: Options): Promise<Result> {
  const sizes = [1, 10].map((factor) => factor * scaled(1000, options.scale));
  const [small, large] = [await measure(sizes[0], options), await measure(sizes[1], options)];
  const rows = Object.keys(small).map((step) => {
    const growth = [large[step].ms / small[step].ms, large[step].peakMiB / small[step].peakMiB];
    const cells = [small[step], large[step]].map(({ ms, peakMiB }) => `${duration(ms)}, ${mebibytes(peakMiB)}`);
    return [step, ...cells, growth.map(times).join(', '), met(Math.max(...growth) <= MOST_GROWTH)];
  });
  const columns = ['', ...sizes.map((size) => `${count(size)} pods`), 'Growth', `Within ${MOST_GROWTH}×`];
  return { figures: { sizes, small, large }, tables: [{ title: '`sync` from manifests to BIND', columns, rows }] };
}
