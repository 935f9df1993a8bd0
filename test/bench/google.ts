import { GoogleWorld } from '../fakes/google-world.ts';
import { bytesIn } from '../fakes/google-zone.ts';
import { count, duration, met, progress, range, scaled, type Options, type Result } from './report.ts';

// The real controller, provider and Google library against the Cloud DNS stand-in, on a simulated clock.

const PODS_IN_SERVICE = 10;
const ROUND_TRIP_MS = 200;
/** The zones, the project's limits and the records. */
const READS_AT_START = 3;
const MOVES = 20;
const MOVES_DURING_SYNC = 5;
const GIVE_UP_MS = 3_600_000;

const USUAL = { name: 'Usual', perMinute: 300, additions: 1000 };
/** Under the usual quotas a first sync ends before the rate matters. Under these it takes minutes. */
const TIGHT = { name: 'Tight', perMinute: 60, additions: 40 };

const cpuMs = (): number => (process.cpuUsage().user + process.cpuUsage().system) / 1000;
const hostOf = (service: number) => `s${service}-0.s${service}.example.com`;

function tally({ calls }: GoogleWorld) {
  const writes = calls.filter(({ operation }) => operation === 'changes.create').length;
  return { writes, reads: calls.length - writes };
}

async function move(world: GoogleWorld, service: number): Promise<number> {
  const { cluster, timeline } = world.model;
  const began = timeline.elapsed;
  const { ip } = cluster.startPod(`data/s${service}`, `s${service}-0`);
  await timeline.pass(GIVE_UP_MS, () => world.addressesAt(hostOf(service)).includes(ip));
  return timeline.elapsed - began;
}

async function firstSync(services: number, { perMinute, additions }: typeof USUAL, moves: number) {
  const quota = { rrsetsPerManagedZone: 1e9, rrsetAdditionsPerChange: additions };
  const world = new GoogleWorld({ quota, requestsPerMinute: perMinute });
  const { cluster, timeline } = world.model;
  const { zone } = world.dns;
  world.latencyMs = () => ROUND_TRIP_MS / 2;
  for (const index of range(services))
    cluster.deploy(`data/s${index}`, PODS_IN_SERVICE, { hostname: `s${index}.example.com` });
  // Each pod's address, each Service's address and SRV sets, and a marker for each of them.
  const sets = 2 * services * (PODS_IN_SERVICE + 2);
  const ownSets = zone.all();
  const isSynced = () => zone.size === ownSets.length + sets;

  const cpuBefore = cpuMs();
  world.start({ flags: { interval: '24h' } }, { 'google-requests-per-minute': perMinute });
  await timeline.pass(GIVE_UP_MS, () => world.addressesAt(hostOf(0)).length > 0);
  const movesMs: number[] = [];
  while (movesMs.length < moves && !isSynced()) {
    // The move arrives just after the next change may have been sent, and then has to wait for all of it.
    await timeline.pass(ROUND_TRIP_MS / 2 + 1);
    movesMs.push(await move(world, 0));
    const { size } = zone;
    await timeline.pass(GIVE_UP_MS, () => zone.size > size || isSynced());
  }
  await timeline.pass(GIVE_UP_MS, isSynced);
  if (!isSynced()) throw new Error(`The first sync stopped at ${zone.size} of ${sets} sets.`);

  const bytes = bytesIn(zone.all()) - bytesIn(ownSets);
  const fewestWrites = Math.ceil(Math.max(sets / additions, bytes / world.dns.quota.totalRrdataSizePerChange));
  // A zone takes one change at a time, and the last one is stored half-way through its round trip.
  const boundMs = (READS_AT_START + fewestWrites - 0.5) * Math.max(ROUND_TRIP_MS, 60_000 / perMinute);
  const sync = { sets, fewestWrites, boundMs, syncMs: timeline.elapsed, cpuMs: cpuMs() - cpuBefore, ...tally(world) };
  return { world, movesMs, sync };
}

async function measure(services: number, quotas: typeof USUAL) {
  const pods = services * PODS_IN_SERVICE;
  progress(`Cloud DNS stand-in at ${count(pods)} pods, ${quotas.perMinute} requests a minute`);
  const { world, sync } = await firstSync(services, quotas, 0);
  await world.model.pass(10_000);
  world.calls.length = 0;
  const cpuBefore = cpuMs();
  for (const index of range(MOVES)) {
    await move(world, index % services);
    await world.model.pass(1000);
  }
  const { writes, reads } = tally(world);
  const perMove = { writes: writes / MOVES, reads: reads / MOVES, cpuMs: (cpuMs() - cpuBefore) / MOVES };
  const busy = await firstSync(services, quotas, MOVES_DURING_SYNC);
  const throttled = world.dns.throttled + busy.world.dns.throttled;
  return { quotas: quotas.name, pods, ...sync, perMove, movesMs: busy.movesMs, throttled };
}

function targetsOf({ quotas, perMove, syncMs, boundMs, movesMs, throttled }: Awaited<ReturnType<typeof measure>>) {
  const { writes, reads } = perMove;
  const slowest = Math.max(...movesMs);
  const moves = [`slowest of ${movesMs.length} moves during it`, duration(slowest), '1 s', met(slowest <= 1000)];
  return [
    ['writes and reads for a move', `${writes}, ${reads}`, '1, 0', met(writes === 1 && reads === 0)],
    ['throttled requests', count(throttled), '0', met(throttled === 0)],
    ['first sync', duration(syncMs), `${duration(boundMs)} + 10%`, met(syncMs <= 1.1 * boundMs)],
    ...(movesMs.length > 0 ? [moves] : []),
  ].map(([label, ...rest]) => [`${quotas} quotas: ${label}`, ...rest]);
}

export async function google(options: Pick<Options, 'pods' | 'scale'>): Promise<Result> {
  const services = Math.ceil((options.pods ?? scaled(5000, options.scale)) / PODS_IN_SERVICE);
  const small = await measure(Math.ceil(services / 10), USUAL);
  const large = [await measure(services, USUAL), await measure(services, TIGHT)];
  const described = [USUAL, TIGHT].map(
    (it) => `${it.name} quotas are ${it.perMinute} requests a minute and ${count(it.additions)} additions a change.`,
  );

  return {
    figures: [small, ...large],
    tables: [
      {
        title: 'Cloud DNS stand-in',
        columns: ['Quotas', 'Pods', 'First sync', 'Writes', 'Fewest possible', 'CPU', 'Move: writes, reads', 'CPU'],
        rows: [small, ...large].map((it) => [
          it.quotas,
          count(it.pods),
          duration(it.syncMs),
          count(it.writes),
          count(it.fewestWrites),
          duration(it.cpuMs),
          `${count(it.perMove.writes)}, ${count(it.perMove.reads)}`,
          duration(it.perMove.cpuMs),
        ]),
        notes: [
          `Times are simulated, with ${ROUND_TRIP_MS} ms for each request and none for computing. CPU is real, and includes the stand-in and the simulated cluster. ${described.join(' ')} The quota of sets is raised.`,
        ],
      },
      {
        title: `Targets at ${count(large[0].pods)} pods`,
        columns: ['', 'Measured', 'Target', 'Met'],
        rows: large.flatMap(targetsOf),
        notes: ['The bound on a first sync is the fewest requests, sent evenly at the rate that the quota allows.'],
      },
    ],
  };
}
