import { createHash } from 'node:crypto';
import { Cluster } from './cluster.ts';
import { FAULTS, type Edit } from './dns-service.ts';
import { fieldOf, isParking } from './markers.ts';
import { contributionsOf, nameSetsOf, setsOf, srvNameOf } from './oracle.ts';
import { describeEdit } from './referee.ts';
import type { Replica, Sabotage } from './replica.ts';
import { World, writesIn, type Outcome } from './world.ts';

const HOSTNAME = 'seed.example.com';
const SERVICE = 'data/db';
const SHARED_SETS = [
  { name: HOSTNAME, type: 'A' },
  { name: srvNameOf(HOSTNAME), type: 'SRV' },
];
/** Any owner's pod may stand behind it, so that two owners can hold one value. */
const PROXY = '198.51.100.251';
const ROUND_MS = 45_000;
const MOST_QUIET_ROUNDS = 10;

const digestOf = (value: string) => createHash('sha256').update(value).digest('base64url').slice(0, 8);

interface Member {
  readonly id: string;
  readonly cluster: Cluster;
  replica?: Replica;
  /** Its cluster is gone, and `purge` runs in place of the controller. */
  isDead: boolean;
  /** Every value that it has wanted. */
  readonly wanted: Set<string>;
  /** The values that it has put in a set, or claimed there, and not taken back. */
  readonly placed: Set<string>;
}

/** Three clusters that share one name, with no link between them but DNS. */
class Sharing {
  private readonly world: World;
  private readonly members: Member[];
  private readonly maxValues: number;
  private readonly violations: string[] = [];
  private readonly seen = new Set<string>();
  private faultRate = 0;
  private requestsUntilCrash = Infinity;

  constructor(
    seed: number,
    private readonly sabotage: Sabotage,
  ) {
    const world = (this.world = new World(
      (dice) => ({
        kind: dice.pick(['conditional', 'atomic'] as const),
        latencyMs: dice.pick([5, 100, 400]),
        pageSize: dice.pick([8, 300]),
      }),
      seed,
    ));
    const { dice, dns, timeline } = world;
    this.maxValues = dice.pick([100, 3, 4]);
    world.note(JSON.stringify({ ...dns.options, maxValues: this.maxValues }));
    this.seen.add(`${dns.kind} provider`);
    this.members = ['a', 'b', 'c'].map((id, index) => {
      const cluster = new Cluster(timeline, dice, index + 1);
      const member = { id, cluster, isDead: false, wanted: new Set<string>(), placed: new Set<string>() };
      cluster.onChange = () => {
        for (const key of SHARED_SETS)
          for (const value of this.wantOf(member, key)?.values ?? []) member.wanted.add(value);
      };
      return member;
    });
    const faults = FAULTS.filter((it) => it !== 'late' || dns.kind === 'conditional');
    dns.faultFor = (_operation, host) => {
      if (--this.requestsUntilCrash === 0) {
        this.seen.add('crash in mid-request');
        host.isAlive = false;
      }
      return dice.chance(this.faultRate) ? dice.pick(faults) : undefined;
    };
    dns.onEdits = (_zone, edits, host) => {
      for (const edit of edits) {
        world.note(`  ${host.name}: ${describeEdit(edit)}`);
        this.judge(
          this.members.find(({ id }) => host.name.startsWith(id))!,
          edit,
        );
      }
    };
  }

  async play(): Promise<Outcome> {
    const { world, violations } = this;
    const { dice } = world;
    for (const member of this.members) {
      for (let ordinal = dice.between(0, 2); ordinal > 0; ordinal--) this.startPod(member);
      this.join(member);
    }
    for (let left = dice.between(10, 40); left > 0 && violations.length === 0; left--) {
      await this.revive();
      this.step(dice.pick(this.members));
      await world.pass(dice.between(0, dice.pick([0, 0, 10, 300, 6000])));
    }

    world.note('the faults end');
    this.faultRate = 0;
    this.requestsUntilCrash = Infinity;
    let problems = ['it never ran'];
    for (let round = 0; round < MOST_QUIET_ROUNDS && problems.length > 0 && violations.length === 0; round++) {
      await this.revive();
      const writes = writesIn(await world.pass(ROUND_MS));
      problems = [...this.differences(), ...(writes.length > 0 || round === 0 ? ['writes go on'] : [])];
    }
    if (violations.length === 0) violations.push(...problems.map((problem) => `after quiet, ${problem}`));
    world.timeline.end();
    return { violations, trace: world.trace, seen: this.seen };
  }

  private async revive(): Promise<void> {
    for (const member of this.members.filter(({ replica }) => !replica?.host.isAlive)) {
      const { id, cluster, isDead } = member;
      if (member.replica) await this.world.pass(500);
      const flags = { 'txt-owner-id': id, 'cluster-id': id, linger: '10s', interval: '30s' };
      member.replica = this.world.start(
        { ...this.sabotage, flags, goal: isDead ? { kind: 'purge' } : undefined },
        cluster,
      );
    }
  }

  private join({ cluster, id }: Member): void {
    const ttl = this.world.dice.pick(['10', '30', '90']);
    this.world.note(`${id} asks for the name with the TTL ${ttl}`);
    cluster.annotate(SERVICE, { hostname: HOSTNAME, shared: 'true', ttl, 'max-values': String(this.maxValues) });
  }

  private startPod({ cluster, id }: Member): void {
    const { dice } = this.world;
    const pod = cluster.startPod(SERVICE, `${id}-${dice.between(0, 2)}`, {
      target: dice.chance(0.3) ? PROXY : undefined,
    });
    this.world.note(`${pod.name} starts at ${pod.target ?? pod.ip}`);
  }

  private step(member: Member): void {
    const { dice } = this.world;
    const { cluster, id } = member;
    const pod = dice.pick(cluster.podsOf(SERVICE));
    const kind = dice.pick(
      'start start start stop stop unready join join leave crash crash-soon faults die'.split(' '),
    );
    if (member.isDead || (kind === 'die' && dice.chance(0.7))) return;
    this.world.note(`${id}: ${kind} ${kind === 'stop' || kind === 'unready' ? pod?.name : ''}`);
    if (kind === 'start') this.startPod(member);
    if (kind === 'stop' && pod) cluster.deletePod(SERVICE, pod.name);
    if (kind === 'unready' && pod) cluster.putPod({ ...pod, ready: !pod.ready });
    if (kind === 'join') this.join(member);
    if (kind === 'leave' || kind === 'die') cluster.deleteService(SERVICE);
    if (kind === 'crash' || kind === 'die') member.replica?.kill();
    if (kind === 'crash-soon') this.requestsUntilCrash = dice.between(1, 6);
    if (kind === 'faults') this.faultRate = dice.pick([0, 0.1, 0.4]);
    member.isDead = kind === 'die';
    if (kind === 'leave' || kind === 'die') this.seen.add(kind === 'die' ? 'purge' : 'leaving');
  }

  private wantOf({ cluster }: Member, { name, type }: { name: string; type: string }) {
    const service = cluster.services.get(SERVICE);
    const sets = service ? setsOf(contributionsOf(cluster, service, nameSetsOf(service)[0])) : [];
    return sets.find((it) => it.name === name && it.type === type);
  }

  private claimsOn({ name, type }: { name: string; type: string }): readonly string[] {
    return this.world.zone.get(`${type.toLowerCase()}-${name}`, 'TXT')?.values ?? [];
  }

  private judge(writer: Member, edit: Edit): void {
    const { key, before, after } = edit;
    const fail = (promise: string) => this.violations.push(`${promise}: ${writer.id}: ${describeEdit(edit)}`);
    const removed = before?.values.filter((value) => !after?.values.includes(value)) ?? [];
    const added = after?.values.filter((value) => !before?.values.includes(value)) ?? [];
    const isConditional = this.world.dns.kind === 'conditional';
    if (key.type === 'TXT') {
      const isOthers = (claim: string) => fieldOf(claim, 'owner') !== `poddns-${writer.id}`;
      // An owner that has a pod replaces the parking CNAME of a shared name, whoever wrote it.
      const isOpen = (claim: string) => key.name === `cname-${HOSTNAME}` && fieldOf(claim, 'parked-until');
      if (removed.some((it) => isOthers(it) && isOpen(it))) this.seen.add("another owner's parking replaced");
      if (added.some(isOthers) || removed.some((it) => isOthers(it) && !isOpen(it)))
        fail("another owner's claim changed");
      return;
    }
    if (after && this.claimsOn(key).length === 0) fail('a record lacks its marker');
    if (!SHARED_SETS.some(({ name }) => name === key.name)) {
      if (!key.name.startsWith(`${writer.id}-`)) fail("another owner's pod name changed");
      return;
    }
    if (isParking(after) || isParking(before)) return void this.seen.add('parking');
    if (added.some((value) => !writer.wanted.has(value))) fail('a value came from nowhere');
    // With no preconditions, owners that create a set at once can overfill it for a moment.
    if (isConditional && added.length > 0 && after!.values.length > this.maxValues) fail('the union is over its cap');
    for (const other of this.members.filter((it) => it !== writer)) {
      const isLive = this.claimsOn(key).some(
        (claim) => fieldOf(claim, 'owner') === `poddns-${other.id}` && !fieldOf(claim, 'parked-until'),
      );
      const wasOthers = (value: string) =>
        value === PROXY ? this.listedBy(other, key, [value]).length > 0 : other.placed.has(value);
      if (!isLive || !removed.some(wasOthers)) continue;
      // A full set makes room for a newcomer, but only from an owner that has more than its share.
      const share = Math.floor(this.maxValues / this.members.length);
      const makesRoom = added.length > 0 && after!.values.length >= this.maxValues;
      if (makesRoom && this.listedBy(other, key, after!.values).length >= share)
        this.seen.add('room made for a newcomer');
      else fail(`a value of ${other.id} was lost`);
    }
    for (const value of removed) for (const { placed } of this.members) placed.delete(value);
    for (const value of added) writer.placed.add(value);
  }

  /** Those of `values` that the member's claim lists. */
  private listedBy({ id }: Member, key: { name: string; type: string }, values: readonly string[]): string[] {
    const claim = this.claimsOn(key).find((it) => fieldOf(it, 'owner') === `poddns-${id}`);
    return values.filter((value) => fieldOf(claim, 'shared-values')?.split('.').includes(digestOf(value)));
  }

  private differences(): string[] {
    const { zone } = this.world;
    const problems: string[] = [];
    for (const key of SHARED_SETS) {
      const report = (what: string) => problems.push(`${key.name} ${key.type} ${what}`);
      const { values = [], ttl } = zone.get(key.name, key.type) ?? {};
      const wants = this.members.flatMap((member) => ({ member, want: this.wantOf(member, key) }));
      const all = wants.flatMap(({ want }) => want?.values ?? []);
      const union = new Set(all);
      if (union.size < all.length) this.seen.add('equal values');
      if (union.size > this.maxValues) this.seen.add('union over the cap');
      if (values.some((value) => !union.has(value)) || values.length !== Math.min(union.size, this.maxValues))
        report(`holds [${values}], where [${[...union]}] are wanted`);

      const share = Math.floor(this.maxValues / wants.filter(({ want }) => want).length);
      for (const { member, want } of wants) {
        const present = want?.values.filter((value) => values.includes(value)) ?? [];
        if (want && present.length < Math.min(share, want.values.length)) report(`denies ${member.id} its share`);
      }

      const holders = wants.filter(({ want }) => want?.values.some((value) => values.includes(value)));
      const claimants = this.claimsOn(key).map((claim) => fieldOf(claim, 'owner')!.slice('poddns-'.length));
      if (claimants.sort().join() !== holders.map(({ member }) => member.id).join())
        report(`is claimed by [${claimants}]`);
      const ttls = holders.map(({ want }) => want!.ttl);
      if (new Set(ttls).size > 1) this.seen.add('differing TTLs');
      if (values.length > 0 && ttl !== Math.min(...ttls)) report(`has the TTL ${ttl}, where [${ttls}] are wanted`);
    }
    const pods = this.members.flatMap(({ cluster }) => (cluster.services.has(SERVICE) ? cluster.podsOf(SERVICE) : []));
    const wanted = pods.map(({ name, ip, target }) => `${name}.${HOSTNAME} ${target ?? ip}`).sort();
    const found = [...zone.sets.values()].filter(
      ({ name, type }) => type === 'CNAME' || (type === 'A' && name !== HOSTNAME),
    );
    const published = found.map(({ name, values }) => `${name} ${values}`).sort();
    if (wanted.join() !== published.join()) problems.push(`the pod names are [${published}], not [${wanted}]`);
    return problems;
  }
}

export function playSharing(seed: number, sabotage: Sabotage = {}): Promise<Outcome> {
  return new Sharing(seed, sabotage).play();
}
