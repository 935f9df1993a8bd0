import type { Change } from '../../src/dns/change.ts';
import { NODE_NAMES } from './cluster.ts';
import { FAULTS, PROVIDER_KINDS, type DnsOptions, type Fault } from './dns-service.ts';
import { srvNameOf } from './oracle.ts';
import { HOSTNAMES, Referee, STEADY } from './referee.ts';
import type { Replica, ReplicaOptions, Sabotage } from './replica.ts';
import type { Dice, Host } from './time.ts';
import { World, writesIn, type Outcome } from './world.ts';

const SERVICES = ['red/one', 'red/two', 'blue/one'];
const POD_NAMES = ['web-0', 'web-1', 'web-2'];
const TARGETS = ['198.51.100.251', '2001:db8::7', 'lb-1.example.net', 'lb-2.example.net'];
const RESOURCES = ['services', 'endpointslices', 'pods', 'nodes'];
const INTERVAL_S = 40;
/** Longer than the longest back-off, a parking and two intervals together. */
const MOST_QUIET_ROUNDS = 12;
const MOST_RETRIES_IN_A_ROUND = 60;
const OTHER_CLAIMS = [
  'heritage=external-dns,external-dns/owner=other,external-dns/resource=service/red/one',
  'heritage=external-dns,external-dns/owner=main,external-dns/resource=ingress/red/one',
  'heritage=external-dns,external-dns/cluster=c2,external-dns/owner=poddns-main,external-dns/resource=service/red/one',
  ...SERVICES.map(
    (service) => `heritage=external-dns,external-dns/owner=main,external-dns/resource=service/${service}`,
  ),
];

function randomDns(dice: Dice): DnsOptions {
  const kind = dice.pick([...PROVIDER_KINDS, 'conditional'] as const);
  const isSmall = kind !== 'stepwise' && dice.chance(0.15);
  const capacity = isSmall ? { limit: dice.between(12, 30), counts: 'sets' as const } : undefined;
  const quota = { requests: { burst: 8, perSecond: 5, reserve: 2 }, changes: { burst: 40, perSecond: 20, reserve: 8 } };
  const hasQuota = dice.chance(0.3);
  return {
    kind,
    zones: dice.pick([
      [{ name: 'example.com', capacity }],
      [{ name: 'example.com', capacity }],
      [{ name: 'example.com', capacity }, { name: 'sub.example.com' }],
      [
        { name: 'example.com', id: 'private', visibility: 'private', capacity },
        { name: 'example.com', id: 'public', visibility: 'public' },
      ],
    ]),
    requestLimits: { changes: dice.pick([10, 16, 40]) },
    quotas: hasQuota ? quota : {},
    enforced: hasQuota ? quota : {},
    pageSize: dice.pick([12, 300]),
    latencyMs: dice.pick([5, 50, 400]),
    minTtl: dice.pick([0, 0, 60]),
    hasVersions: dice.chance(0.5),
  };
}

/** One random life of a controller: changes and faults, then quiet, then a restart. */
class History {
  private readonly world: World;
  private readonly referee: Referee;
  private readonly options: ReplicaOptions;
  private readonly replicas: Replica[] = [];
  private readonly oneOffs: Replica[] = [];
  /** Nothing edits the zones behind our back, so the controller must get by without reading them again. */
  private readonly isUndisturbed: boolean;
  private readonly elects: boolean;
  private readonly faults: readonly Fault[];
  private faultRate = 0;
  private requestsUntilCrash = Infinity;
  private cutOff: Replica | undefined;
  private generated = 0;

  constructor(seed: number, sabotage: Sabotage) {
    const { dice, dns, cluster } = (this.world = new World(randomDns, seed));
    const prefix = dice.pick(['', '', 'own.']);
    this.referee = new Referee(this.world, prefix);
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
      ...(prefix && { 'txt-prefix': prefix }),
    };
    this.options = { ...sabotage, flags, newEndpointsPerRound: dice.pick([1, undefined]) };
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
    const { world, referee } = this;
    const { dice, cluster } = world;
    cluster.deploy(STEADY.service, 2, { hostname: STEADY.hostname });
    for (const service of SERVICES.filter(() => dice.chance(0.7))) {
      for (const name of POD_NAMES.slice(0, dice.between(0, 3))) this.startPod(service, name);
      this.annotate(service, { hostname: dice.pick(HOSTNAMES) });
    }
    const steps = [this.changePod, this.changePod, this.changePod, this.changeService, this.changeService];
    steps.push(this.changeRest, this.breakProvider, this.breakApi, this.breakProcess);
    if (!this.isUndisturbed) steps.push(this.editZone, this.editZone);
    if (!this.isUndisturbed) for (let count = dice.between(0, 3); count > 0; count--) this.editZone();

    for (let left = dice.between(10, 40); left > 0 && referee.violations.length === 0; left--) {
      await this.revive();
      dice.pick(steps).call(this);
      await world.pass(dice.between(0, dice.pick([0, 10, 100, 1000, 8000])));
    }
    if (referee.violations.length === 0) await this.calmDown();
    if (referee.violations.length === 0) await this.restartSilently();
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

  private annotate(service: string, changes: Record<string, string | undefined>): void {
    this.world.note(`${service} gets ${Object.entries(changes).map(([key, value]) => `${key}=${value}`)}`);
    this.world.cluster.annotate(service, changes);
  }

  private startPod(service: string, name: string): void {
    const { dice, cluster } = this.world;
    const ipv6 = dice.chance(0.15) ? `fd00::${++this.generated}` : undefined;
    const pod = cluster.startPod(service, name, { node: dice.pick(NODE_NAMES), ready: dice.chance(0.8), ipv6 });
    this.world.note(`pod starts: ${JSON.stringify(pod)}`);
  }

  private changePod(): void {
    const { dice, cluster } = this.world;
    const service = dice.pick(SERVICES);
    const pod = dice.pick(cluster.podsOf(service));
    const kind = pod ? dice.pick(['start', 'start', 'generate', 'delete', 'delete', 'ready', 'target']) : 'start';
    if (kind === 'start') return this.startPod(service, dice.pick(POD_NAMES));
    if (kind === 'generate') return this.startPod(service, `job-${++this.generated}x`);
    const change = kind === 'ready' ? { ready: !pod.ready } : { target: pod.target ? undefined : dice.pick(TARGETS) };
    this.world.note(`pod ${service} ${pod.name}: ${kind === 'delete' ? kind : `${kind} ${Object.values(change)}`}`);
    if (kind === 'delete') cluster.deletePod(service, pod.name);
    else cluster.putPod({ ...pod, ...change });
  }

  private changeService(): void {
    const { dice, cluster } = this.world;
    const service = dice.pick(SERVICES);
    const exists = cluster.services.has(service);
    const maybe = (values: readonly string[]) => dice.pick([undefined, ...values]);
    if (exists && dice.chance(0.2)) {
      this.world.note(`${service} is deleted`);
      cluster.deleteService(service);
      if (dice.chance(0.5)) this.annotate(service, { hostname: maybe(HOSTNAMES) });
      return;
    }
    const changes = [
      { hostname: dice.pick(HOSTNAMES), controller: undefined },
      { hostname: maybe([HOSTNAMES.slice(0, 2).join()]) },
      { ttl: maybe(['10', '90']) },
      { target: dice.chance(0.5) ? dice.pick(TARGETS) : undefined },
      { 'endpoints-type': maybe(['HostIP', 'NodeExternalIP']) },
      { 'max-values': maybe(['2']) },
      { controller: maybe(['another']) },
      { 'ip-families': maybe(['IPv5']) },
    ];
    this.annotate(service, exists ? dice.pick(changes) : changes[0]);
  }

  private changeRest(): void {
    const { dice, cluster } = this.world;
    const node = dice.pick(NODE_NAMES);
    const [what, change] = dice.pick<[string, () => unknown]>([
      [`${node} gets a new address`, () => cluster.putNode(node)],
      [`${node} is deleted`, () => cluster.deleteNode(node)],
      [`${STEADY.pod} moves`, () => cluster.startPod(STEADY.service, STEADY.pod)],
      ['steady-1 starts', () => cluster.startPod(STEADY.service, 'steady-1')],
      ['steady-1 is deleted', () => cluster.deletePod(STEADY.service, 'steady-1')],
    ]);
    this.world.note(what);
    change();
  }

  private randomName(): string {
    const { dice } = this.world;
    const hostname = dice.pick(HOSTNAMES);
    return dice.chance(0.3) ? hostname : `${dice.pick(POD_NAMES)}.${hostname}`;
  }

  private editZone(): void {
    const { referee, world } = this;
    const { dice, dns } = world;
    const zone = dice.pick(dns.zones);
    const existing = [...zone.sets.values()].filter(({ type, name }) => type !== 'TXT' && !name.includes('steady'));
    const fresh = dice.chance(0.15)
      ? { name: srvNameOf(dice.pick(HOSTNAMES)), type: 'SRV' }
      : { name: this.randomName(), type: dice.pick(['A', 'A', 'CNAME', 'MX']) };
    const { name, type } = (dice.chance(0.6) && dice.pick(existing)) || fresh;
    // With no preconditions, an edit between the check and the write cannot be seen in time.
    if (!name.endsWith(zone.zone.name) || (dns.kind !== 'conditional' && dns.isBeingWritten(name))) return;
    const key = { name, type };
    const marker = { name: referee.markerNameOf(key), type: 'TXT' };
    const values = {
      A: `192.0.2.${dice.between(1, 9)}`,
      AAAA: '2001:db8::99',
      CNAME: 'theirs.example.net.',
      MX: '10 mail.example.net.',
      SRV: '1 1 1 theirs.example.net.',
    };
    const data = zone.clashes(key) ? [] : [values[type as 'A']];
    const [newMarker, newData] = dice.pick<(string[] | undefined)[]>([
      [undefined, data],
      [undefined, []],
      [[], undefined],
      [[], []],
      [[], data],
      [[dice.pick(OTHER_CLAIMS)], data],
      [[dice.pick([...OTHER_CLAIMS, 'v=spf1 -all'])], undefined],
    ]);
    if (newMarker && type !== 'MX') referee.editByHand(zone, marker, newMarker);
    if (newData) referee.editByHand(zone, key, newData);
  }

  private breakProvider(): void {
    const { dice, dns, zone } = this.world;
    const kind = dice.pick(['faults', 'faults', 'faults', 'refusal', 'limit']);
    if (kind === 'faults') this.faultRate = dice.pick([0, 0.1, 0.3, 0.6]);
    const refused = this.randomName();
    if (kind === 'refusal') dns.refuses = ({ name }) => name === refused;
    if (kind === 'limit' && dns.kind !== 'stepwise' && !zone.zone.capacity)
      zone.limit = dice.pick([Infinity, zone.sets.size + dice.between(0, 4)]);
    this.world.note(`provider: ${kind} ${{ faults: this.faultRate, refusal: refused, limit: zone.limit }[kind]}`);
  }

  private breakApi(): void {
    const { dice, cluster } = this.world;
    const { api } = cluster;
    const resource = dice.pick(RESOURCES);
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
    const { world, referee } = this;
    const { cluster, dns, dice } = world;
    world.note('the faults end');
    this.faultRate = cluster.api.failureRate = 0;
    this.requestsUntilCrash = Infinity;
    this.cutOff = undefined;
    if (dice.chance(0.5)) dns.refuses = () => false;
    for (const resource of RESOURCES) delete cluster.api.lagMs[resource];
    for (const node of NODE_NAMES) if (!cluster.nodes.has(node)) cluster.putNode(node);
    for (const { key, annotations } of cluster.services.values())
      if (annotations['ip-families']) this.annotate(key, { 'ip-families': undefined });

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
    return [...referee.differences(writer.notices), ...(goOn ? [`writes go on (${writes.length})`] : [])];
  }

  private async restartSilently(): Promise<void> {
    const { world, referee } = this;
    world.note('a restart with nothing changed');
    for (const replica of this.replicas) replica.kill();
    world.start({ ...this.options, flags: { ...this.options.flags, 'leader-elect': 'false' } });
    const writes = writesIn(await world.pass(8000));
    const retries = world.dns.kind === 'stepwise' && writes.some(({ outcome }) => outcome === 'refused');
    // A name that the provider refuses still has work outstanding, such as another Service's record to clear away.
    const isSettled = ({ key, markerOf }: Change) => !world.dns.refuses({ ...(markerOf ?? key), ttl: 0, values: [] });
    if (!retries && writes.some(({ outcome, changes }) => outcome === 'ok' && changes.some(isSettled)))
      referee.violations.push('a restart wrote');
  }
}

export function playHistory(seed: number, sabotage: Sabotage = {}): Promise<Outcome> {
  return new History(seed, sabotage).play();
}
