import { AzureWorld, writesIn, type Served } from '../fakes/azure-world.ts';
import type { Kind } from '../fakes/azure-zone.ts';
import { PROVIDER_NAMES } from '../fakes/azure.ts';
import { count, duration, median, met, progress, range, rounded, scaled, type Options, type Result } from './report.ts';

// The controller, the provider and Microsoft's libraries on a simulated clock, since Azure's rates make hours of this.

const PODS_IN_A_SERVICE = 20;
/** A Service has its pods' names, its own name and an SRV set, each with a marker. */
const SETS_OF_A_SERVICE = (PODS_IN_A_SERVICE + 2) * 2;
const ROUND_TRIP_MS = 100;

const cpuMs = () => (({ user, system }) => (user + system) / 1000)(process.cpuUsage());
const minutes = (ms: number) => `${rounded(ms / 60_000)} min`;
const among = (served: Served[], operation: string) => served.filter((it) => it.operation === operation).length;

export async function measureAzure(kind: Kind, pods: number, moves: number) {
  const world = new AzureWorld({ kind });
  const { cluster, zone, timeline, dice } = world;
  const services = Math.ceil(pods / PODS_IN_A_SERVICE);
  const sets = services * SETS_OF_A_SERVICE;
  const setsWhenDone = zone.sets.size + sets;
  zone.mostSets = Math.max(zone.mostSets, setsWhenDone);
  world.legMs = () => ROUND_TRIP_MS / 2;
  for (const index of range(services))
    cluster.deploy(`data/s${index}`, PODS_IN_A_SERVICE, { hostname: `s${index}.example.com` });

  /** Moves a published pod, and waits until its own name and its Service's have the new address. */
  async function move(): Promise<{ ms: number; served: Served[] } | undefined> {
    const isPublished = (index: number) =>
      [`s${index}`, `s${index}-0.s${index}`].every((name) => zone.find(`${name}.example.com`, 'A'));
    const index = dice.pick(range(services).filter(isPublished));
    if (index === undefined) return undefined;
    const began = timeline.elapsed;
    const { ip, name } = cluster.startPod(`data/s${index}`, `s${index}-0`);
    const hasLanded = () =>
      [`s${index}`, `${name}.s${index}`].every((it) => zone.values(`${it}.example.com`, 'A')?.includes(ip));
    const served = await world.pass(120_000, hasLanded);
    if (!hasLanded()) throw new Error(`The move of ${name} did not land.`);
    return { ms: timeline.elapsed - began, served };
  }

  // The first minute's worth can be sent at once, and each further one needs a minute.
  const limit = zone.service.perMinute.create;
  const boundMs = (Math.ceil(sets / limit) - 1) * 60_000;
  const cpuAtStart = cpuMs();
  const replica = world.start({ 'leader-elect': 'false' });
  const isSynced = () => zone.sets.size === setsWhenDone;
  const during: number[] = [];
  while (!isSynced()) {
    if (timeline.elapsed > 2 * boundMs + 120_000) throw new Error('The first sync did not end.');
    await world.pass(dice.between(0, 1000) + Math.max(5000, boundMs / moves), isSynced);
    const moved = isSynced() ? undefined : await move();
    if (moved) during.push(moved.ms);
  }
  const syncMs = timeline.elapsed;
  const syncCpuMs = cpuMs() - cpuAtStart;

  // With no periodic listing, whatever is read from here on is read for a move.
  replica.kill();
  await world.pass(60_000);
  world.start({ 'leader-elect': 'false', interval: '24h' });
  const restartWrites = writesIn(await world.pass(60_000)).length;
  const after: { ms: number; cpuMs: number; served: Served[] }[] = [];
  for (let left = moves; left > 0; left--) {
    const cpuBefore = cpuMs();
    const { ms, served } = (await move())!;
    after.push({ ms, served: [...served, ...(await world.pass(3000))], cpuMs: cpuMs() - cpuBefore });
  }
  const most = (operation: string) => Math.max(...after.map(({ served }) => among(served, operation)));
  return {
    kind,
    pods: services * PODS_IN_A_SERVICE,
    sets,
    syncMs,
    boundMs,
    throttled: world.azure.throttled,
    restartWrites,
    movesDuringSync: during.length,
    slowestMoveDuringSyncMs: Math.max(...during),
    moveMs: median(after.map(({ ms }) => ms)),
    moveWrites: most('Put') + most('Delete'),
    moveGets: most('Get'),
    moveListings: most('List') + most('ListZones'),
    syncCpuMsPerSet: syncCpuMs / sets,
    moveCpuMs: median(after.map((it) => it.cpuMs)),
  };
}

export async function azure({ pods, scale, moves = 50, only }: Options): Promise<Result> {
  const large = pods ?? scaled(5000, scale);
  const figures: Awaited<ReturnType<typeof measureAzure>>[] = [];
  for (const kind of (['public', 'private'] as const).filter((it) => only.test(PROVIDER_NAMES[it]))) {
    for (const size of [scaled(large, 0.1), large]) {
      progress(`${PROVIDER_NAMES[kind]}, ${count(size)} pods`);
      figures.push(await measureAzure(kind, size, moves));
    }
  }
  const row = (title: string, cell: (it: (typeof figures)[number]) => string) => [title, ...figures.map(cell)];
  const table = {
    title: 'Azure, on a stand-in and a simulated clock',
    columns: row('', ({ kind, pods }) => `${PROVIDER_NAMES[kind]}, ${count(pods)} pods`),
    rows: [
      row('Sets', (it) => count(it.sets)),
      row('First sync', (it) => minutes(it.syncMs)),
      row('The least that the rate allows', (it) => minutes(it.boundMs)),
      row(
        'Within 10% of that',
        (it) => `${met(it.syncMs <= it.boundMs * 1.1)}, +${rounded((it.syncMs / it.boundMs - 1) * 100)}%`,
      ),
      row('Requests throttled', (it) => count(it.throttled)),
      row('Slowest move during it', (it) => `${duration(it.slowestMoveDuringSyncMs)} of ${it.movesDuringSync}`),
      row('Writes on a restart', (it) => count(it.restartWrites)),
      row('A move afterwards', (it) => duration(it.moveMs)),
      row('Its writes, gets and listings', (it) => `${it.moveWrites}, ${it.moveGets}, ${it.moveListings}`),
      row('CPU for each set of the first sync', (it) => duration(it.syncCpuMsPerSet)),
      row('CPU for a move', (it) => duration(it.moveCpuMs)),
    ],
    notes: [
      `Services have ${PODS_IN_A_SERVICE} pods, and a move changes two sets. Each request takes ${ROUND_TRIP_MS} ms. A zone's quota of sets is raised where it is too small. CPU is real, and includes the stand-ins.`,
    ],
  };
  return { tables: [table], figures };
}
