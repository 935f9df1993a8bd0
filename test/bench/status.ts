import type { Json } from '../lab/api.ts';
import { bindBackend } from './bind-backend.ts';
import { writeManifests } from './manifests.ts';
import { serviceObject, servicesOf20, type Group } from './objects.ts';
import { poddns } from './programs.ts';
import { count, duration, mebibytes, median, progress, scaled, type Options, type Result } from './report.ts';
import { stageFor } from './stage.ts';
import { usageOf, type Usage } from './usage.ts';

const SIZES = [100, 10_000];
const RUNS = 3;

const statefulSetOf = ({ namespace, name, pods }: Group): Json => ({
  apiVersion: 'apps/v1',
  kind: 'StatefulSet',
  metadata: { namespace, name },
  spec: {
    replicas: pods,
    serviceName: name,
    selector: { matchLabels: { app: name } },
    template: {
      metadata: { labels: { app: name } },
      spec: { containers: [{ name: 'main', image: 'registry.example.com/store:4.2.1' }] },
    },
  },
});

/** A rendered chart in which each StatefulSet gains a pod. */
const chartOf = (groups: Group[]): string =>
  writeManifests(
    groups.flatMap((group) => [serviceObject(group), statefulSetOf({ ...group, pods: group.pods + 1 })]),
    'yaml',
  );

/** How long `status` and `diff --live` take on a cluster that is in sync, beside a plain `diff`. */
export async function status({ scale, timeoutMs }: Options): Promise<Result> {
  const figures: ({ pods: number; command: string } & Usage)[] = [];
  for (const pods of SIZES.map((size) => scaled(size, scale))) {
    const groups = servicesOf20(pods);
    const { kubeconfig } = await stageFor({ groups, nodes: 50, extras: groups.map(statefulSetOf) });
    const backend = await bindBackend();
    const run = async (command: string, flags: string[], code: number) =>
      usageOf(await poddns(command, { backend, kubeconfig, flags }), timeoutMs, code);
    const commands: [label: string, command: string, flags: string[], code: number, says: RegExp][] = [
      ['`diff`', 'diff', [], 0, /^No changes/],
      ['`status`', 'status', [], 0, /in sync/],
      ['`diff --live`, one Service', 'diff', ['--live', '-f', chartOf(groups.slice(0, 1))], 1, /^1 to create/m],
      [
        '`diff --live`, every Service',
        'diff',
        ['--live', '-f', chartOf(groups)],
        1,
        RegExp(`^${groups.length} to create`, 'm'),
      ],
    ];
    try {
      await run('sync', [], 0);
      for (const [label, command, flags, code, says] of commands) {
        progress(`${label} with ${count(pods)} pods`);
        const usages: Usage[] = [];
        while (usages.length < RUNS) {
          const usage = await run(command, flags, code);
          if (!says.test(usage.stdout)) throw new Error(`${label} printed:\n${usage.stdout.slice(-600)}`);
          usages.push(usage);
        }
        const [ms, peakMiB] = [median(usages.map((it) => it.ms)), median(usages.map((it) => it.peakMiB))];
        figures.push({ pods, command: label, ms, peakMiB });
      }
    } finally {
      await backend.stop();
    }
  }
  const table = {
    title: 'Status and previews',
    columns: ['Command', 'Pods', 'Time', 'Peak memory'],
    rows: figures.map(({ command, pods, ms, peakMiB }) => [command, count(pods), duration(ms), mebibytes(peakMiB)]),
    notes: [`Services of 20 pods, on a real API server and BIND. The median of ${RUNS} runs.`],
  };
  return { tables: [table], figures };
}
