import { AzureWorld, FAULTS, writesIn } from '../fakes/azure-world.ts';
import type { Edit } from '../fakes/azure-zone.ts';
import { Cluster, PORT } from '../model/cluster.ts';
import type { Replica } from '../model/replica.ts';

// One random life of two controllers on the Azure stand-in: changes and faults, then quiet, then a restart.

const SOLE = { service: 'data/db', hostname: 'db.example.com' };
/** Both clusters publish this name. */
const SHARED = { service: 'data/seed', hostname: 'seed.example.com' };
const ORDINALS = [0, 1, 2];
const STRANGER = '192.0.2.77';
const TARGET = 'lb.example.net';
const ROUND_MS = 6 * 60_000;
const MOST_ROUNDS = 5;

interface Owner {
  readonly id: string;
  readonly cluster: Cluster;
  replica?: Replica;
}

const markerNameOf = (name: string, type: string) => `${type.toLowerCase()}-${name}`;

export class AzureHistory {
  readonly violations: string[] = [];
  readonly seen = new Set<string>();
  readonly trace: string[] = [];
  private readonly world: AzureWorld;
  private readonly owners: Owner[];
  /** The names at which someone else holds an address. */
  private readonly foreign = new Set<string>();
  /** By name, each address that its pods have had. */
  private readonly had = new Map<string, Set<string>>();
  private faultRate = 0;
  private touchRate = 0;
  private requestsUntilCrash = Infinity;

  constructor(
    seed: number,
    private readonly sabotage?: Parameters<AzureWorld['start']>[2],
  ) {
    const world = (this.world = new AzureWorld({ kind: seed % 2 ? 'public' : 'private' }, seed));
    const { dice, timeline, zone } = world;
    this.owners = [
      { id: 'main', cluster: world.cluster },
      { id: 'west', cluster: new Cluster(timeline, dice, 1) },
    ];
    const slowest = dice.pick([5, 100, 600]);
    world.legMs = () => dice.between(1, slowest);
    world.faultFor = ({ operation, url }, host) => {
      const isWrite = operation === 'Put' || operation === 'Delete';
      if (isWrite && --this.requestsUntilCrash === 0) {
        this.note(`${host.name} is killed`, 'crash between writes');
        host.isAlive = false;
      }
      // A write follows several reads, so it would seldom be reached if they failed as often.
      const fault = dice.chance(this.faultRate / (isWrite ? 1 : 8)) ? dice.pick(FAULTS) : undefined;
      if (fault)
        this.note(
          `${host.name}: ${operation} ${url.pathname.split('/').slice(-2)} is ${fault}`,
          `${fault} ${operation}`,
        );
      return fault;
    };
    world.onArrival = ({ url, headers }) => {
      const [type, name] = url.pathname.split('/').slice(-2);
      const set = headers['if-match'] && dice.chance(this.touchRate) && zone.find(`${name}.${zone.name}`, type);
      if (!set) return;
      this.note(`someone saves ${name} ${type} again`, 'stale ETag');
      set.etag += '+';
    };
    zone.onEdit = (edit) => this.judge(edit);
  }

  async play(): Promise<this> {
    const { world, owners } = this;
    const { dice } = world;
    for (const ordinal of ORDINALS) this.startPod(owners[0], SOLE, ordinal);
    world.cluster.annotate(SOLE.service, { hostname: SOLE.hostname });
    for (const owner of owners) {
      this.startPod(owner, SHARED, 0);
      owner.cluster.annotate(SHARED.service, { hostname: SHARED.hostname, shared: 'true', publish: 'service' });
    }
    const steps = [this.changePod, this.changePod, this.changePod, this.changeType, this.editByHand, this.breakThings];
    this.breakThings();
    for (let left = dice.between(15, 35); left > 0 && this.violations.length === 0; left--) {
      await this.revive();
      dice.pick(steps).call(this);
      await world.pass(dice.between(0, dice.pick([100, 2000, 20_000])));
    }
    if (this.violations.length === 0) await this.calmDown();
    if (world.azure.unconditional > 0) this.violations.push('a write had no precondition');
    return this;
  }

  private note(text: string, feature?: string): void {
    this.trace.push(`${(this.world.timeline.elapsed / 1000).toFixed(3)} ${text}`);
    if (feature) this.seen.add(feature);
  }

  private async revive(): Promise<void> {
    for (const owner of this.owners.filter(({ replica }) => !replica?.host.isAlive)) {
      // A process takes longer to start than its predecessor's last request takes to land.
      if (owner.replica) await this.world.pass(1000);
      const flags = { 'txt-owner-id': owner.id, 'cluster-id': owner.id, linger: '20s', 'azure-sets-per-page': '12' };
      owner.replica = this.world.start({ ...flags, 'leader-elect': 'false' }, owner.cluster, this.sabotage);
    }
  }

  private startPod({ cluster, id }: Owner, { service, hostname }: typeof SOLE, ordinal: number): void {
    const { name, ip } = cluster.startPod(service, `pod-${ordinal}`);
    for (const it of [hostname, `${name}.${hostname}`]) this.had.set(it, (this.had.get(it) ?? new Set()).add(ip));
    this.note(`${id}: ${service} ${name} starts at ${ip}`);
  }

  private changePod(): void {
    const { dice } = this.world;
    const [owner, subject] = dice.chance(0.5) ? [this.owners[0], SOLE] : [dice.pick(this.owners), SHARED];
    const ordinal = dice.pick(ORDINALS);
    if (dice.chance(0.65)) return this.startPod(owner, subject, ordinal);
    this.note(`${owner.id}: ${subject.service} pod-${ordinal} is deleted`);
    owner.cluster.deletePod(subject.service, `pod-${ordinal}`);
  }

  private changeType(): void {
    const { cluster, dice } = this.world;
    const pod = dice.pick(cluster.podsOf(SOLE.service));
    if (pod) this.note(`${pod.name} ${pod.target ? 'loses its' : 'gets a'} target`);
    if (pod) cluster.putPod({ ...pod, target: pod.target ? undefined : TARGET });
  }

  /** Someone adds or removes an address of their own at a pod's name, behind the back of our copy of the zone. */
  private editByHand(): void {
    const { zone, dice, served, timeline } = this.world;
    const pod = `pod-${dice.pick(ORDINALS)}`;
    const name = `${pod}.${SOLE.hostname}`;
    const isTaken = ['A', 'CNAME'].some((type) => zone.find(name, type) ?? zone.find(markerNameOf(name, type), 'TXT'));
    // A set that appears after our read and before our marker is a limit that docs/providers/azure.md gives.
    const isBeingClaimed = served.some(({ set, at }) => set.includes(pod) && at > timeline.elapsed - 100_000);
    if (this.foreign.delete(name)) zone.seed(name, 'A', undefined);
    else if (isTaken || isBeingClaimed) return;
    else {
      this.foreign.add(name);
      zone.seed(name, 'A', [STRANGER]);
    }
    this.note(`someone edits ${name}`, 'foreign record');
  }

  private breakThings(): void {
    const { dice, zone } = this.world;
    this.faultRate = dice.pick([0, 0.1, 0.3]);
    this.touchRate = dice.pick([0, 0.2]);
    this.requestsUntilCrash = dice.pick([Infinity, dice.between(1, 8)]);
    zone.refusedNames.clear();
    if (dice.chance(0.2)) zone.refusedNames.add(`pod-${dice.pick(ORDINALS)}.${SOLE.hostname}`);
    this.note(`faults ${this.faultRate}, refused: ${[...zone.refusedNames]}`);
  }

  /** Holds after every single request, since a process can die after any of them. */
  private judge({ name, type, before, after }: Edit): void {
    const { zone } = this.world;
    const fail = (promise: string) => this.violations.push(`${promise}: ${name} ${type}`);
    this.note(`  ${name} ${type}: ${before} -> ${after}`.replace(/heritage=external-dns,|external-dns\//g, ''));
    if (type === 'CNAME' && after) this.seen.add('change of type');
    if (type === 'TXT' && after && after.length > 2) this.seen.add('old claim beside the new');
    for (const it of this.foreign) {
      if (zone.values(it, 'A')?.join() !== STRANGER) fail('a foreign record changed');
      if (after && name === markerNameOf(it, 'A')) fail('a foreign record was claimed');
    }
    for (const set of zone.all().filter((it) => it.type !== 'TXT' && !this.foreign.has(it.name)))
      if (!zone.find(markerNameOf(set.name, set.type), 'TXT')) fail(`${set.name} ${set.type} lacks its marker`);
    // Addresses outside 10.0.0.0/8 are not a pod's.
    if (type === 'A' && after?.some((it) => it.startsWith('10.') && !this.had.get(name)?.has(it)))
      fail('its pod never had that address');
  }

  /** What the zone should hold, as `name type value`, markers by name only. */
  private expected(): string[] {
    const pods = this.world.cluster.podsOf(SOLE.service);
    const named = pods
      .map((pod) => ({ ...pod, name: `${pod.name}.${SOLE.hostname}` }))
      .filter(({ name }) => !this.foreign.has(name));
    const addresses = pods.filter(({ target }) => !target).map(({ ip }) => `${SOLE.hostname} A ${ip}`);
    const data = [
      ...named.map(({ name, ip, target }) => (target ? `${name} CNAME ${target}.` : `${name} A ${ip}`)),
      ...named.map(({ name }) => `_pg._tcp.${SOLE.hostname} SRV 0 50 ${PORT} ${name}.`),
      ...(addresses.length === 0 && pods.length > 0 ? [`${SOLE.hostname} CNAME ${TARGET}.`] : addresses),
      ...this.owners.flatMap(({ cluster }) =>
        cluster.podsOf(SHARED.service).map(({ ip }) => `${SHARED.hostname} A ${ip}`),
      ),
    ];
    const markers = data.map((line) => `${markerNameOf(...(line.split(' ') as [string, string]))} TXT`);
    return [...data, ...new Set(markers), ...[...this.foreign].map((name) => `${name} A ${STRANGER}`)];
  }

  private differences(): string[] {
    const expected = this.expected();
    const actual = this.world.zone
      .all()
      .flatMap(({ name, type, values }) =>
        type === 'TXT' ? `${name} TXT` : values.map((it) => `${name} ${type} ${it}`),
      );
    return [
      ...expected.filter((line) => !actual.includes(line)).map((line) => `${line} is missing`),
      ...actual.filter((line) => !expected.includes(line)).map((line) => `${line} should be gone`),
    ];
  }

  private async calmDown(): Promise<void> {
    const { world } = this;
    this.note('the faults end');
    this.faultRate = this.touchRate = 0;
    this.requestsUntilCrash = Infinity;
    world.zone.refusedNames.clear();
    let problems: string[] = [];
    for (let round = 0; round < MOST_ROUNDS && (round === 0 || problems.length > 0); round++) {
      await this.revive();
      const writes = writesIn(await world.pass(ROUND_MS));
      problems = [...this.differences(), ...(writes.length > 0 ? ['writes go on'] : [])];
    }
    this.violations.push(...problems.map((problem) => `after quiet, ${problem}`));
    for (const { replica } of this.owners) replica?.kill();
    await this.revive();
    if (writesIn(await world.pass(20_000)).length > 0) this.violations.push('a restart wrote');
  }
}
