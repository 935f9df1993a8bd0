import { FAULTS, GoogleWorld } from '../fakes/google-world.ts';
import { READINGS } from '../fakes/google-zone.ts';

// Seeded histories of moves, faults, crashes and other people's edits, through the real provider.

const HISTORIES = Number(process.env.PODDNS_HISTORIES ?? 30);
const SERVICES = { 'data/db': 'db.example.com', 'data/mq': 'mq.example.com' };
const PODS = ['web-0', 'web-1', 'web-2', 'web-3'];
const THEIR_MARKER = '"heritage=external-dns,external-dns/owner=other,external-dns/resource=service/x/y"';
const FLAGS = { linger: '5s', interval: '40s' };
const QUIET_MS = 300_000;

const markerOf = (name, type = 'A') => `${type.toLowerCase()}-${name}`;

class History {
  violations = [];
  seen = new Set();
  /** The names whose marker another owner has taken. */
  taken = new Set();
  /** By name, the addresses that may ever stand there. */
  allowed = new Map();
  faultRate = 0;
  requestsUntilCrash = Infinity;
  others = [];

  constructor(seed, tamper) {
    const quota = { rrsetAdditionsPerChange: [8, 1000][seed % 2], totalRrdataSizePerChange: 2000 };
    const options = {
      reading: READINGS[seed % 3],
      pageSize: [7, 1000][(seed >> 1) % 2],
      quota,
      requestsPerMinute: 300,
    };
    const world = (this.world = new GoogleWorld(options, seed));
    const { dice } = world.model;
    const slowest = dice.pick([5, 50, 400]);
    world.latencyMs = () => dice.between(1, slowest);
    world.dns.onChange = (_, deletions, additions) => this.judge(deletions, additions);
    world.faultFor = (host) => {
      if (--this.requestsUntilCrash === 0) {
        host.isAlive = false;
        this.seen.add('crash in mid-request');
      }
      const fault = dice.chance(this.faultRate) ? dice.pick(FAULTS) : undefined;
      this.seen.add(fault);
      return fault;
    };
    tamper?.(world.dns.zone);
  }

  judge(deletions, additions) {
    const { zone } = this.world.dns;
    const isOurs = (name, type) => zone.get(markerOf(name, type), 'TXT')?.rrdatas[0].includes('owner=poddns-main');
    for (const { name, type } of [...deletions, ...additions]) {
      const dataName = type === 'TXT' ? name.replace(/^a-/, '') : name;
      if (this.taken.has(dataName)) this.violations.push(`a foreign record changed: ${name} ${type}`);
      else if (type !== 'TXT' && zone.get(name, type) && !isOurs(name, type))
        this.violations.push(`${name} ${type} lacks its marker`);
    }
    for (const { name, rrdatas } of additions.filter(({ type }) => type === 'A')) {
      const strays = rrdatas.filter((it) => it.startsWith('10.') && !this.allowed.get(name)?.has(it));
      if (strays.length > 0) this.violations.push(`${name} never had ${strays}`);
    }
  }

  startPod(service, pod) {
    const { ip } = this.world.model.cluster.startPod(service, pod);
    for (const name of [`${SERVICES[service]}.`, `${pod}.${SERVICES[service]}.`])
      this.allowed.set(name, (this.allowed.get(name) ?? new Set()).add(ip));
  }

  /** Edits that poddns has not read, so that its next write at the name has a stale precondition. */
  editByHand(name) {
    const { dns, model } = this.world;
    const data = dns.zone.get(name, 'A');
    if (!data || this.taken.has(name)) return;
    const edit = model.dice.pick(['address', 'ttl', 'deletion', 'takeover', 'takeover']);
    if (edit === 'address') dns.zone.put({ ...data, rrdatas: ['192.0.2.1'] });
    if (edit === 'ttl') dns.zone.put({ ...data, ttl: 77 });
    if (edit === 'deletion') dns.zone.delete(data);
    if (edit !== 'takeover') return;
    // The data stays as it was, so only the guard on the marker can stop the next move.
    dns.zone.put({ name: markerOf(name), type: 'TXT', ttl: 300, rrdatas: [THEIR_MARKER] });
    this.taken.add(name);
    this.seen.add(edit);
  }

  step() {
    const { dice, cluster, timeline } = this.world.model;
    const [service, pod] = [dice.pick(Object.keys(SERVICES)), dice.pick(PODS)];
    const move = () => this.startPod(service, pod);
    dice.pick([
      move,
      move,
      move,
      () => cluster.deletePod(service, pod),
      () => (this.editByHand(`${pod}.${SERVICES[service]}.`), move()),
      () => (this.faultRate = dice.pick([0, 0.1, 0.3, 0.6])),
      dice.pick([
        () => this.replica.kill(),
        () => (this.requestsUntilCrash = dice.between(1, 6)),
        () => (this.replica.host.frozenUntil = timeline.elapsed + dice.between(1000, 45_000)),
        () => this.others.push(this.world.start({ flags: FLAGS, goal: { kind: 'sync' } })),
      ]),
    ])();
  }

  revive() {
    if (!this.replica?.host.isAlive) this.replica = this.world.start({ flags: FLAGS });
  }

  /** The zone's addresses and aliases must be exactly those of the running pods, other owners' names apart. */
  compare() {
    const { dns, model } = this.world;
    const wanted = Object.entries(SERVICES).flatMap(([service, hostname]) =>
      model.cluster.podsOf(service).flatMap(({ name, ip }) => [`${hostname}. ${ip}`, `${name}.${hostname}. ${ip}`]),
    );
    const stored = dns.zone
      .all()
      .flatMap(({ name, type, rrdatas }) =>
        ['A', 'CNAME'].includes(type) ? rrdatas.map((it) => `${name} ${it}`) : [],
      );
    const [left, right] = [wanted, stored].map((all) => all.filter((it) => !this.taken.has(it.split(' ')[0])).sort());
    if (left.join() !== right.join()) this.violations.push(`after quiet, [${right}] should be [${left}]`);
  }

  async play() {
    const { model, calls } = this.world;
    const { dice, cluster } = model;
    for (const [service, hostname] of Object.entries(SERVICES)) {
      for (const pod of PODS.slice(0, 3)) this.startPod(service, pod);
      cluster.annotate(service, { hostname });
    }
    for (let left = dice.between(15, 40); left > 0; left--) {
      this.revive();
      this.step();
      await model.pass(dice.between(0, dice.pick([10, 100, 1000, 8000])));
    }
    this.faultRate = 0;
    this.requestsUntilCrash = Infinity;
    this.revive();
    await model.pass(QUIET_MS);
    this.compare();
    for (const { status } of calls) this.seen.add(status);

    const writes = () => calls.filter(({ operation }) => operation === 'changes.create').length;
    const before = writes();
    this.replica.kill();
    this.revive();
    await model.pass(50_000);
    if (writes() > before) this.violations.push('a restart wrote');
    return this;
  }
}

test("no history changes another owner's record, and each ends with the right addresses", async () => {
  const failures = [];
  const seen = new Set();
  for (let seed = 1; seed <= HISTORIES; seed++) {
    const history = await new History(seed).play();
    for (const feature of history.seen) seen.add(feature);
    if (history.violations.length > 0) failures.push(`seed ${seed}: ${history.violations[0]}`);
  }
  expect(failures).toEqual([]);
  expect([...seen]).toEqual(
    expect.arrayContaining([...FAULTS, 'crash in mid-request', 'takeover', 400, 404, 409, 412]),
  );
});

test('the histories catch a guard that leaves its marker as it was, where the service skips such a pair', async () => {
  const withoutCounting = (zone) => {
    const change = zone.change.bind(zone);
    const uncounted = (set) => (set.type === 'TXT' ? { ...set, ttl: 300 } : set);
    zone.change = (deletions, additions) => change(deletions.map(uncounted), additions.map(uncounted));
  };
  const violations = [];
  for (let seed = 3; seed <= 60 && violations.length === 0; seed += 3)
    violations.push(...(await new History(seed, withoutCounting).play()).violations);
  expect(violations[0]).toContain('a foreign record changed');
});
