import type { Change } from '../../src/dns/change.ts';
import { Changes, EXPOSE_KINDS } from './changes.ts';
import { NODE_NAMES } from './cluster.ts';
import { FAULTS, PROVIDER_KINDS, type DnsOptions, type Fault } from './dns-service.ts';
import { Referee, STEADY } from './referee.ts';
import type { Replica, ReplicaOptions, Sabotage } from './replica.ts';
import type { Dice, Host } from './time.ts';
import { Verdict } from './verdict.ts';
import { World, writesIn, type Outcome } from './world.ts';

const RESOURCES = ['services', 'endpointslices', 'pods', 'nodes'];
const EXPOSING_RESOURCES = ['ingresses', 'httproutes', 'gateways'];
const INTERVAL_S = 40;
/** Longer than the longest back-off, a parking and two intervals together. */
const MOST_QUIET_ROUNDS = 12;
const MOST_RETRIES_IN_A_ROUND = 60;
const REVERSE_ZONE = '10.in-addr.arpa';
const NAMESPACE_DOMAINS = [
  'red=db.example.com',
  'red=mq.example.com',
  'blue=mq.example.com',
  'blue=in.db.example.com',
  'blue=sub.example.com',
  `calm=${STEADY.hostname}`,
  '*={namespace}.example.com',
];

const changesData = ({ markerOf, before, after }: Change) => !markerOf && before !== after;

function randomDns(dice: Dice): DnsOptions {
  const kind = dice.pick([...PROVIDER_KINDS, 'conditional'] as const);
  const isSmall = kind !== 'stepwise' && dice.chance(0.15);
  const capacity = isSmall ? { limit: dice.between(12, 30), counts: 'sets' as const } : undefined;
  const quota = { requests: { burst: 8, perSecond: 5, reserve: 2 }, changes: { burst: 40, perSecond: 20, reserve: 8 } };
  const hasQuota = dice.chance(0.3);
  const zones = dice.pick<NonNullable<DnsOptions['zones']>>([
    [{ name: 'example.com', capacity }],
    [{ name: 'example.com', capacity }],
    [{ name: 'example.com', capacity }, { name: 'sub.example.com' }],
    [
      { name: 'example.com', id: 'private', visibility: 'private', capacity },
      { name: 'example.com', id: 'public', visibility: 'public' },
    ],
  ]);
  return {
    kind,
    zones: dice.chance(0.25) ? [...zones, { name: REVERSE_ZONE, visibility: zones[0].visibility }] : zones,
    requestLimits: { changes: dice.pick([10, 16, 40]) },
    quotas: hasQuota ? quota : {},
    enforced: hasQuota ? quota : {},
    pageSize: dice.pick([12, 300]),
    latencyMs: dice.pick([5, 50, 400]),
    minTtl: dice.pick([0, 0, 60]),
    hasVersions: dice.chance(0.5),
    setIdentifiers: kind === 'conditional' && dice.chance(0.4),
  };
}

/** One random life of a controller: changes and faults, then quiet, then a restart. */
class History {
  private readonly world: World;
  private readonly referee: Referee;
  private readonly changes: Changes;
  private options: ReplicaOptions;
  private readonly replicas: Replica[] = [];
  private readonly oneOffs: Replica[] = [];
  /** Nothing edits the zones behind our back, so the controller must get by without reading them again. */
  private readonly isUndisturbed: boolean;
  private readonly resources: readonly string[];
  private elects: boolean;
  private readonly faults: readonly Fault[];
  private faultRate = 0;
  private requestsUntilCrash = Infinity;
  private cutOff: Replica | undefined;

  constructor(seed: number, sabotage: Sabotage) {
    const { dice, dns, cluster } = (this.world = new World(randomDns, seed));
    const prefix = dice.pick(['', '', 'own.']);
    const domains = dice.chance(0.2) ? NAMESPACE_DOMAINS : [];
    this.referee = new Referee(this.world, prefix, domains);
    const mayExpose = dice.chance(0.35);
    this.resources = mayExpose ? [...RESOURCES, ...EXPOSING_RESOURCES] : RESOURCES;
    this.changes = new Changes(this.world, this.referee, mayExpose);
    this.isUndisturbed = dice.chance(0.3);
    this.elects = !this.isUndisturbed && dice.chance(0.4);
    this.referee.checksSrvOrder = this.isUndisturbed && dns.kind !== 'stepwise';
    // With no preconditions, nothing can stop a write that lands long after its check.
    this.faults = FAULTS.filter((it) => it !== 'late' || (dns.kind === 'conditional' && !this.isUndisturbed));
    // Without preconditions, taking back a failed claim is a deletion.
    const isCautious = dns.kind === 'conditional' && dice.chance(0.15);
    this.referee.policy = isCautious ? dice.pick(['upsert-only', 'create-only']) : 'sync';
    this.referee.seen.add(`${this.referee.policy} policy`);
    const flags = {
      policy: this.referee.policy,
      linger: `${dice.pick([5, 25])}s`,
      interval: this.isUndisturbed ? '24h' : `${INTERVAL_S}s`,
      'leader-elect': String(this.elects),
      'leader-elect-lease-duration': '30s',
      'create-ptr': String(dns.zones.some(({ zone }) => zone.name === REVERSE_ZONE)),
      ...(mayExpose && { 'allow-expose': EXPOSE_KINDS }),
      'resolve-domains': 'example.net',
      ...(domains.length > 0 && { 'namespace-domains': domains }),
      ...(prefix && { 'txt-prefix': prefix }),
    };
    this.options = {
      ...sabotage,
      flags: { ...flags, ...sabotage.flags },
      newEndpointsPerRound: dice.pick([1, undefined]),
    };
    this.world.note(JSON.stringify({ ...dns.options, ...flags }));
    this.referee.seen.add(`${dns.kind} provider`);

    cluster.api.pageSize = dice.pick([3, 500]);
    cluster.api.rejects = (host, _verb, resource) =>
      host === this.cutOff?.host && resource === 'leases' ? 0 : undefined;
    let lastWriter: Host | undefined;
    dns.faultFor = (operation, host) => {
      if (operation === 'write' && lastWriter?.isAlive && lastWriter !== host)
        this.referee.seen.add('change of leader');
      if (operation === 'write') lastWriter = host;
      if (--this.requestsUntilCrash === 0) {
        this.world.note(`${host.name} is killed with a request in flight`);
        this.referee.seen.add('crash in mid-request');
        host.isAlive = false;
      }
      const fault = dice.chance(this.faultRate) ? dice.pick(this.faults) : undefined;
      if (fault) this.world.note(`  ${host.name}: ${operation} is ${fault}`);
      if (fault) this.referee.seen.add(`${fault} request`);
      return fault;
    };
  }

  async play(): Promise<Outcome> {
    const { world, referee, changes } = this;
    const { dice } = world;
    changes.populate();
    const times = (count: number, step: () => void) => Array.from({ length: count }, () => step);
    const steps = [
      ...times(4, () => changes.changePod()),
      ...times(3, () => changes.changeService()),
      ...times(this.isUndisturbed ? 0 : 2, () => changes.editZone()),
      () => changes.changeRest(),
      () => this.breakProvider(),
      () => this.breakApi(),
      () => this.breakProcess(),
    ];
    if (!this.isUndisturbed) for (let count = dice.between(0, 3); count > 0; count--) changes.editZone();

    for (let left = dice.between(10, 40); left > 0 && referee.violations.length === 0; left--) {
      await this.revive();
      dice.pick(steps)();
      await world.pass(dice.between(0, dice.pick([0, 10, 100, 1000, 8000])));
    }
    if (referee.violations.length === 0) await this.calmDown();
    if (referee.violations.length === 0) await this.restartSilently();
    if (referee.violations.length === 0 && dice.chance(0.5)) await this.castDoubt();
    world.timeline.end();
    return { violations: referee.violations, trace: world.trace, seen: referee.seen };
  }

  private async revive(): Promise<void> {
    for (let index = 0; index < (this.elects ? 2 : 1); index++) {
      if (this.replicas[index]?.host.isAlive) continue;
      // A process takes longer to start than its predecessor's last request takes to land.
      if (this.replicas[index]) await this.world.pass(500);
      this.replicas[index] = this.world.start(this.options);
      this.world.note(`${this.replicas[index].host.name} starts`);
    }
  }

  private breakProvider(): void {
    const { dice, dns, zone } = this.world;
    const kind = dice.pick(['faults', 'faults', 'faults', 'refusal', 'limit']);
    if (kind === 'faults') this.faultRate = dice.pick([0, 0.1, 0.3, 0.6]);
    const refused = this.changes.randomName();
    if (kind === 'refusal') dns.refuses = ({ name }) => name === refused;
    if (kind === 'limit' && dns.kind !== 'stepwise' && !zone.zone.capacity)
      zone.limit = dice.pick([Infinity, zone.sets.size + dice.between(0, 4)]);
    this.world.note(`provider: ${kind} ${{ faults: this.faultRate, refusal: refused, limit: zone.limit }[kind]}`);
  }

  private breakApi(): void {
    const { dice, cluster } = this.world;
    const { api } = cluster;
    const resource = dice.pick(this.resources);
    const watchers = [...api.watchers].filter((it) => it.resource === resource);
    const drop = () => watchers.forEach((it) => it.drop());
    const [what, change] = dice.pick<[string, () => unknown]>([
      ['dropped watch', drop],
      ['expired watch', () => (drop(), api.compact())],
      ['silent watch', () => watchers.forEach((it) => (it.isSilent = true))],
      ['lagging watch', () => (api.lagMs[resource] = dice.pick([2, 500, 4000]))],
      ['lagging slices', () => (cluster.sliceLagMs = dice.pick([0, 50, 3000]))],
      ['failing API', () => (api.failureRate = dice.pick([0, 0.2, 0.6]))],
    ]);
    this.world.note(`${what} (${resource})`);
    this.referee.seen.add(what);
    change();
  }

  private breakProcess(): void {
    const { dice, timeline } = this.world;
    const replica = this.replicas.find(({ isWriter }) => isWriter) ?? this.replicas[0];
    const [what, change] = dice.pick<[string, () => unknown]>([
      ['crash', () => replica.kill()],
      ['crash soon', () => (this.requestsUntilCrash = dice.between(1, 6))],
      ['stop', () => replica.stop()],
      ['freeze', () => (replica.host.frozenUntil = timeline.elapsed + dice.between(1000, 45_000))],
      ['second writer', () => this.startSecondWriter()],
      ['lease out of reach', () => (this.cutOff = this.cutOff ? undefined : replica)],
    ]);
    this.world.note(`${replica.host.name}: ${what}`);
    change();
  }

  /** Someone runs `poddns sync` beside the controller, which only preconditions make safe. */
  private startSecondWriter(): void {
    if (this.isUndisturbed || this.world.dns.kind !== 'conditional') return;
    const flags = { ...this.options.flags, 'leader-elect': 'false' };
    this.oneOffs.push(this.world.start({ ...this.options, flags, goal: { kind: 'sync' } }));
    this.referee.seen.add('two writers at once');
  }

  private async calmDown(): Promise<void> {
    const { world } = this;
    const { cluster, dns, dice } = world;
    world.note('the faults end');
    this.faultRate = cluster.api.failureRate = 0;
    this.requestsUntilCrash = Infinity;
    this.cutOff = undefined;
    if (dice.chance(0.5)) dns.refuses = () => false;
    for (const resource of this.resources) delete cluster.api.lagMs[resource];
    for (const node of NODE_NAMES) if (!cluster.nodes.has(node) && dice.chance(0.5)) cluster.putNode(node);
    await this.awaitQuiet();
  }

  private async awaitQuiet(): Promise<void> {
    const { world, referee } = this;
    let problems: string[] = [];
    for (let round = 0; round < MOST_QUIET_ROUNDS && referee.violations.length === 0; round++) {
      await this.revive();
      problems = await this.quietRound(INTERVAL_S * 1000 + 10_000);
      if (problems.length === 0 && round > 0) return;
    }
    referee.violations.push(...problems.map((problem) => `after quiet, ${problem}`));
    for (const notice of this.replicas.find(({ isWriter }) => isWriter)?.notices ?? []) world.note(notice);
  }

  private async quietRound(ms: number): Promise<string[]> {
    const { world, referee } = this;
    const versions = () => world.dns.zones.map(({ version }) => version).join();
    const before = versions();
    const writes = writesIn(await world.pass(ms));
    const writer = this.replicas.find(({ isWriter }) => isWriter);
    if (!writer) return ['nobody leads'];
    if (this.oneOffs.some(({ host }) => host.isAlive)) return ['a one-off sync has not ended'];
    // Trying a refused record again means, on a stepwise provider, writing its marker and taking it back.
    const retries = writes.some(({ outcome }) => outcome === 'refused' || outcome === 'full');
    const goOn = retries
      ? writes.length > MOST_RETRIES_IN_A_ROUND || (world.dns.kind !== 'stepwise' && versions() !== before)
      : writes.length > 0;
    return [
      ...new Verdict(world, referee, writer.notices).differences(),
      ...(goOn ? [`writes go on (${writes.length})`] : []),
    ];
  }

  private async restartSilently(): Promise<void> {
    const { world, referee } = this;
    world.note('a restart with nothing changed');
    this.restartAlone();
    const writes = writesIn(await world.pass(8000));
    const retries = world.dns.kind === 'stepwise' && writes.some(({ outcome }) => outcome === 'refused');
    // A name that the provider refuses still has work outstanding, such as another Service's record to clear away.
    const isSettled = ({ key, markerOf }: Change) => !world.dns.refuses({ ...(markerOf ?? key), ttl: 0, values: [] });
    // A policy can strand a deleted Service's set. Its marker may then pass to a Service in doubt with that hostname.
    const counts = (change: Change) => isSettled(change) && (referee.policy === 'sync' || changesData(change));
    if (!retries && writes.some(({ outcome, changes }) => outcome === 'ok' && changes.some(counts)))
      referee.violations.push('a restart wrote');
  }

  private restartAlone(): void {
    for (const replica of this.replicas.splice(0)) replica.kill();
    this.elects = false;
    this.options = { ...this.options, flags: { ...this.options.flags, 'leader-elect': 'false' } };
    this.replicas.push(this.world.start(this.options));
  }

  /** A typo or a hold must break no name that works. Then the Service's pods go on changing. */
  private async castDoubt(): Promise<void> {
    const { world, referee, changes } = this;
    const verdict = () => new Verdict(world, referee, []);
    const service = changes.healthyService();
    if (!service || referee.policy !== 'sync') return;
    const before = verdict().recordsOfOnly(service);
    changes.castDoubt(service);
    if (world.dice.chance(0.5)) this.restartAlone();
    await world.pass(15_000);
    const after = verdict().records();
    referee.violations.push(
      ...before.filter((it) => !after.includes(it)).map((it) => `doubt lost a true value: ${it}`),
    );
    for (let left = world.dice.between(1, 4); left > 0; left--) changes.changePod(service);
    changes.changePod();
    if (referee.violations.length === 0) await this.awaitQuiet();
  }
}

export function playHistory(seed: number, sabotage: Sabotage = {}): Promise<Outcome> {
  return new History(seed, sabotage).play();
}
