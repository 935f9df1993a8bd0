import { Resolver } from 'node:dns/promises';
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startLoopbackReplica } from '../lab/embedded.ts';
import { freePort, node24Path, outputOf, startProcess, tempDir } from '../lab/process.ts';
import { podHost, publishedPods, servicesOf20, ZONE, type Identity, type Layout } from './objects.ts';
import { imageFlags, nodeArgs } from './programs.ts';
import { count, duration, mebibytes, median, met, progress, range, rounded, scaled, times } from './report.ts';
import type { Options, Result } from './report.ts';
import { stageFor } from './stage.ts';
import { calm, cpuMs, peakMiB } from './usage.ts';

// One embedded replica in a large cluster: how soon it is ready, its memory, and how fast it answers beside CoreDNS.

const ROUNDS = 3;
const ROUND_SECONDS = 4;
/** The chart's limit for poddns's container. */
const LIMIT_MIB = 512;

interface NameServer {
  pid: number;
  port: number;
  nameOf(pod: Identity): string;
}

async function hasPods({ port, nameOf }: NameServer, pods: readonly Identity[]): Promise<boolean> {
  const resolver = new Resolver({ timeout: 1000 });
  resolver.setServers([`127.0.0.1:${port}`]);
  for (const pod of pods) if ((await resolver.resolve4(nameOf(pod))).join() !== pod.address) return false;
  return true;
}

async function load({ pid, port, nameOf }: NameServer, pods: readonly Identity[]) {
  const input = pods.map((pod) => `${nameOf(pod)} A\n`).join('');
  const file = join(tempDir('dnsperf'), 'queries');
  writeFileSync(file, input);
  const cpuBefore = cpuMs(pid);
  const report = await outputOf(
    'dnsperf',
    `-s 127.0.0.1 -p ${port} -d ${file} -l ${ROUND_SECONDS} -c 8 -q 100 -t 1`.split(' '),
  );
  const read = (pattern: RegExp) => Number(pattern.exec(report)?.[1]);
  const answered = read(/Queries completed:\s+(\d+)/);
  if (read(/NOERROR (\d+)/) !== answered) throw new Error(`Not every answer was NOERROR:\n${report}`);
  return {
    perSecond: read(/Queries per second:\s+([\d.]+)/),
    cpuMicroseconds: ((cpuMs(pid) - cpuBefore) * 1000) / answered,
  };
}

async function startCoreDns(kubeconfig: string) {
  const [port, corefile] = [await freePort(), join(tempDir('coredns'), 'Corefile')];
  writeFileSync(
    corefile,
    `cluster.local:${port} {\n bind 127.0.0.1\n kubernetes {\n kubeconfig ${kubeconfig} lab\n }\n}\n`,
  );
  const nameOf = ({ name, group, namespace }: Identity) => `${name}.${group}.${namespace}.svc.cluster.local`;
  return { ...startProcess('coredns', ['-conf', corefile]), port, nameOf };
}

export async function replica(options: Options): Promise<Result> {
  const size = options.pods ?? scaled(10_000, options.scale);
  const layout: Layout = { groups: servicesOf20(size), nodes: Math.ceil(size / 25), directSlices: true };
  const { kubeconfig } = await stageFor(layout);
  const pods = publishedPods(layout);
  const sample = pods.filter((_, index) => index % 20 === 19);
  const values = { provider: { name: 'embedded' }, domainFilters: [ZONE] };

  const readyMs: number[] = [];
  const startCpuMs = { poddns: 0, bind: 0 };
  const start = async () => {
    const started = await startLoopbackReplica(kubeconfig, values, {
      node: node24Path(),
      nodeArgs: [...imageFlags(LIMIT_MIB), ...nodeArgs],
    });
    await started.poddns.ready();
    readyMs.push(performance.now() - started.startedAt);
    Object.assign(startCpuMs, { poddns: cpuMs(started.poddns.pid), bind: cpuMs(started.bind.pid) });
    const server = { ...started, pid: started.bind.pid, nameOf: podHost };
    if (!(await hasPods(server, sample.toReversed())))
      throw new Error('The replica was ready before its zone was complete.');
    return server;
  };
  while (readyMs.length < ROUNDS - 1) await (await start()).stop();
  const ours = await start();
  const coreDns = await startCoreDns(kubeconfig);
  try {
    await coreDns.waitFor('every name', () => hasPods(coreDns, sample));
    await Promise.all([calm(coreDns.pid), calm(ours.poddns.pid)]);
    progress('Sending queries');
    const rounds = [[], []] as Awaited<ReturnType<typeof load>>[][];
    for (const turn of range(2 * ROUNDS)) rounds[turn % 2].push(await load([ours, coreDns][turn % 2], pods));
    const [embedded, plugin] = rounds.map((all) => ({
      perSecond: median(all.map((it) => it.perSecond)),
      cpuMicroseconds: median(all.map((it) => it.cpuMicroseconds)),
    }));

    const files = readdirSync(ours.dataDir).reduce((sum, name) => sum + statSync(join(ours.dataDir, name)).size, 0);
    const memory = { poddns: peakMiB(ours.poddns.pid), bind: peakMiB(ours.pid), files: files / 2 ** 20 };
    const total = memory.poddns + memory.bind + memory.files;
    const ratio = embedded.perSecond / plugin.perSecond;
    const rows = [
      ['Start to ready', duration(median(readyMs)), '', '3 s', met(median(readyMs) <= 3000)],
      ['CPU until then', `${duration(startCpuMs.poddns)} and ${duration(startCpuMs.bind)}`, '', '', ''],
      ['Peak memory', mebibytes(total), mebibytes(peakMiB(coreDns.pid)), '200 MiB', met(total <= 200)],
      [
        'Queries a second',
        `${rounded(embedded.perSecond)} (${times(ratio)})`,
        rounded(plugin.perSecond),
        '2×',
        met(ratio >= 2),
      ],
      ['CPU for a query', ...[embedded, plugin].map((it) => `${rounded(it.cpuMicroseconds)} µs`), '', ''],
    ];
    const notes = [
      `The memory is poddns's ${mebibytes(memory.poddns)}, BIND's ${mebibytes(memory.bind)} and ${mebibytes(memory.files)} of zone files. Start to ready is the median of ${ROUNDS} starts of both containers, with no wait for the kubelet's probes.`,
      `dnsperf asks for every pod in turn over UDP, on the same cores as the server: the median of ${ROUNDS} rounds of ${ROUND_SECONDS} s. BIND has the chart's configuration, rate limit included. ${/CoreDNS-\S+/.exec(coreDns.output())?.[0]} has only its \`kubernetes\` plugin.`,
      ...(embedded.perSecond / size > 100
        ? ['With so few names the rate limit truncated answers, so the rate means little.']
        : []),
    ];
    const columns = ['', 'poddns and BIND', 'CoreDNS', 'Goal', 'Met'];
    return {
      figures: { pods: size, readyMs, startCpuMs, memory, embedded, coreDns: plugin },
      tables: [{ title: `An embedded replica with ${count(size)} pods`, columns, rows, notes }],
    };
  } finally {
    await Promise.all([ours.stop(), coreDns.stop()]);
  }
}
