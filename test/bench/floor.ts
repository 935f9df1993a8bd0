import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { encodeRequest } from '../../providers/rfc2136/request.ts';
import { SignedExchange } from '../../providers/rfc2136/tsig.ts';
import { ADDITIONAL_COUNT_OFFSET, decodeMessage, OPCODE, TYPE, uint16s } from '../../providers/rfc2136/wire.ts';
import { groupBy } from '../../src/base/groups.ts';
import { node24Path, startProcess, tempDir } from '../lab/process.ts';
import { startProxy } from '../lab/proxy.ts';
import { allPublished } from './backend.ts';
import { bindBackend } from './bind-backend.ts';
import { nameCount, typicalLayout, ZONE, type Layout } from './objects.ts';
import { externalDns, ours, PEER_FLAGS, type BindBackend, type Contender } from './peer.ts';
import { imageFlags, poddns } from './programs.ts';
import { count, duration, median, progress, scaled, type Options, type Result, type Table } from './report.ts';
import { ALL_SLICES, stageFor, type Stage } from './stage.ts';
import { coarseCpuMs, machineCpuMs, usageOf } from './usage.ts';

const ROUNDS = 5;
const BARE = 'The requests alone';

/** The updates of a first sync, without their signatures. */
async function recordUpdates({ kubeconfig }: Stage, { timeoutMs }: Options): Promise<Buffer[]> {
  const backend = await bindBackend();
  const proxy = await startProxy(backend.bind.port);
  const pieces: Buffer[] = [];
  proxy.onRequest = (bytes) => void pieces.push(bytes);
  await usageOf(await poddns('sync', { backend, kubeconfig, flags: [`--rfc2136-port=${proxy.port}`] }), timeoutMs);
  proxy.stop();
  await backend.stop();
  const updates = [];
  for (let rest = Buffer.concat(pieces); rest.length > 0; rest = rest.subarray(2 + rest.readUInt16BE(0))) {
    const { opcode, bytes, additionals } = decodeMessage(rest.subarray(2, 2 + rest.readUInt16BE(0)));
    bytes.writeUInt16BE(0, ADDITIONAL_COUNT_OFFSET);
    if (opcode === OPCODE.UPDATE) updates.push(bytes.subarray(0, additionals[0].start));
  }
  return updates;
}

/** With `zoneRecords`, the one request is for a transfer of that many. */
function replaying(requests: Buffer[], { groups }: Layout, zoneRecords?: number): Contender['start'] {
  const byNamespace = groupBy(
    groups.filter(({ annotations }) => annotations),
    ({ namespace }) => namespace,
  );
  const podLists = [...byNamespace].map(([namespace, own]) => {
    const query = new URLSearchParams({ labelSelector: `app in (${own.map(({ name }) => name)})` });
    return `/api/v1/namespaces/${namespace}/pods?${query}`;
  });
  return async (_command, { bind }, { kubeconfig }) => {
    const key = { ...bind.key, secret: Buffer.from(bind.key.secret, 'base64') };
    const signed = requests.map((request) => new SignedExchange(key, request, '').request);
    const requestsFile = join(tempDir('replay'), 'requests');
    writeFileSync(requestsFile, Buffer.concat(signed.flatMap((request) => [uint16s(request.length), request])));
    const { clusters, users } = JSON.parse(readFileSync(kubeconfig, 'utf8'));
    const { server, 'certificate-authority': ca } = clusters[0].cluster;
    const lists = { firstLists: ['/api/v1/services', ALL_SLICES], podLists };
    const script = { server, ca, token: users[0].user.token, ...lists, dnsPort: bind.port, requestsFile, zoneRecords };
    return startProcess(node24Path(), [...imageFlags(), 'test/bench/replay.js', JSON.stringify(script)]);
  };
}

async function timeStart(start: Contender['start'], layout: Layout, { timeoutMs }: Options) {
  const [stage, backend] = [await stageFor(layout), await bindBackend()];
  const program = await start('run', backend, stage);
  const [startedAt, machineBefore] = [performance.now(), machineCpuMs()];
  let [ownMs, allMs] = [0, 0];
  backend.writes.onEach = () => ([ownMs, allMs] = [coarseCpuMs(program.pid), machineCpuMs() - machineBefore]);
  try {
    const ms = (await allPublished(backend, nameCount(layout), program, timeoutMs)) - startedAt;
    return { ms, ownMs, othersMs: allMs - ownMs };
  } finally {
    await program.stop();
    await backend.stop();
  }
}

type Sample = Awaited<ReturnType<typeof timeStart>>;

/** Taking turns spreads the machine's slow spells over all of them. */
async function tableOf(
  title: string,
  programs: Record<string, () => Promise<Sample>>,
  { rounds = ROUNDS }: Options,
): Promise<Table> {
  progress(title);
  const trials = Object.entries(programs).map(([name, run]) => ({ name, run, samples: [] as Sample[] }));
  for (let round = 0; round < rounds; round++) for (const { run, samples } of trials) samples.push(await run());
  const rows = trials.map(({ name, samples }) => [
    name,
    ...(['ms', 'ownMs', 'othersMs'] as const).map((key) => duration(median(samples.map((it) => it[key])))),
  ]);
  const notes = [`Medians of ${rounds}. CPU is counted in ticks of 10 ms; the other CPU is nearly all the servers'.`];
  return { title, columns: ['', 'Time', 'Its CPU', 'All other CPU'], rows, notes };
}

function contenders({ peerFlags = PEER_FLAGS }: Options): [string, Contender['start']][] {
  const path = process.env.EXTERNAL_DNS_BIN;
  return Object.entries({ poddns: ours.start, ...(path && { 'external-dns': externalDns(path, peerFlags).start }) });
}

async function firstSync(pods: number, options: Options): Promise<Table> {
  const layout = typicalLayout(pods);
  const replay = replaying(await recordUpdates(await stageFor(layout), options), layout);
  const programs = [[BARE, replay] as const, ...contenders(options)];
  return tableOf(
    `Start to everything published, at ${count(pods)} pods`,
    Object.fromEntries(programs.map(([name, start]) => [name, () => timeStart(start, layout, options)])),
    options,
  );
}

async function quietDiff(pods: number, options: Options): Promise<Table> {
  const layout = typicalLayout(pods);
  const stage = await stageFor(layout);
  const programs: Record<string, () => Promise<Sample>> = {};
  const timing = (start: Contender['start'], backend: BindBackend) => async () => {
    const machineBefore = machineCpuMs();
    const { ms, cpuMs = 0 } = await usageOf(await start('diff', backend, stage), options.timeoutMs);
    return { ms, ownMs: cpuMs, othersMs: machineCpuMs() - machineBefore - cpuMs };
  };
  const backends = [];
  for (const [name, start] of contenders(options)) {
    const backend = await bindBackend();
    const program = await start('run', backend, stage);
    await allPublished(backend, nameCount(layout), program, options.timeoutMs);
    await program.stop();
    if (backends.push(backend) === 1) {
      const transfer = encodeRequest({ opcode: OPCODE.QUERY, name: ZONE, type: TYPE.AXFR });
      programs[BARE] = timing(replaying([transfer], layout, (await backend.bind.dump()).length), backend);
    }
    programs[name] = timing(start, backend);
  }
  const table = await tableOf(`\`diff\` with nothing to do, at ${count(pods)} pods`, programs, options);
  await Promise.all(backends.map((backend) => backend.stop()));
  return table;
}

/** How much of the two hardest figures any program must spend, given these servers and consistent lists. */
export async function floor(options: Options): Promise<Result> {
  const pods = options.pods ?? scaled(10_000, options.scale);
  const tables = [await quietDiff(pods, options), await firstSync(pods, options)];
  return { tables, figures: tables };
}
