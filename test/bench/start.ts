import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SignedExchange } from '../../providers/rfc2136/tsig.ts';
import { ADDITIONAL_COUNT_OFFSET, decodeMessage, OPCODE, uint16s } from '../../providers/rfc2136/wire.ts';
import { groupBy } from '../../src/util/groups.ts';
import { startProcess, tempDir } from '../lab/process.ts';
import { startProxy } from '../lab/proxy.ts';
import { allPublished } from './backend.ts';
import { bindBackend } from './bind-backend.ts';
import { nameCount, typicalLayout, type Layout } from './objects.ts';
import { externalDns, FASTEST_PEER, ours, type Contender } from './peer.ts';
import { poddns } from './programs.ts';
import { count, duration, median, progress, range, scaled, type Options, type Result } from './report.ts';
import { ALL_SLICES, stageFor, type Stage } from './stage.ts';
import { coarseCpuMs, machineCpuMs, usageOf } from './usage.ts';

const ROUNDS = 9;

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

function replaying(updates: Buffer[], { groups }: Layout): Contender['start'] {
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
    const signed = updates.map((update) => new SignedExchange(key, update, '').request);
    const updatesFile = join(tempDir('replay'), 'updates');
    writeFileSync(updatesFile, Buffer.concat(signed.flatMap((update) => [uint16s(update.length), update])));
    const { clusters, users } = JSON.parse(readFileSync(kubeconfig, 'utf8'));
    const { server, 'certificate-authority': ca } = clusters[0].cluster;
    const lists = { firstLists: ['/api/v1/services', ALL_SLICES], podLists, listsAtOnce: 3 };
    const script = { server, ca, token: users[0].user.token, ...lists, dnsPort: bind.port, updatesFile };
    return startProcess(process.execPath, ['test/bench/replay.js', JSON.stringify(script)]);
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

/** Where a first sync's time goes, and how much of it is the servers' own. */
export async function start(options: Options): Promise<Result> {
  const pods = options.pods ?? scaled(10_000, options.scale);
  const layout = typicalLayout(pods);
  const path = process.env.EXTERNAL_DNS_BIN;
  const programs = Object.entries({
    'Lists and updates alone': replaying(await recordUpdates(await stageFor(layout), options), layout),
    poddns: ours.start,
    ...(path && { 'external-dns': externalDns(path, options.peerFlags ?? FASTEST_PEER).start }),
  }).map(([name, start]) => ({ name, start, runs: [] as Awaited<ReturnType<typeof timeStart>>[] }));
  // Taking turns spreads the machine's slow spells over all of them.
  for (const round of range(ROUNDS)) {
    progress(`Round ${round + 1} of ${ROUNDS}`);
    for (const { start, runs } of programs) runs.push(await timeStart(start, layout, options));
  }
  const rows = programs.map(({ name, runs }) => [
    name,
    ...(['ms', 'ownMs', 'othersMs'] as const).map((key) => duration(median(runs.map((run) => run[key])))),
  ]);
  const columns = ['', 'Start to everything published', 'Its CPU', 'All other CPU'];
  const notes = [`Medians of ${ROUNDS}. The other CPU is nearly all the API server's, etcd's and BIND's.`];
  return {
    figures: programs.map(({ name, runs }) => ({ name, runs })),
    tables: [{ title: `A first sync of ${count(pods)} pods`, columns, rows, notes }],
  };
}
