import { GATEWAY } from './cloud.ts';
import { NODE_NAMES } from './cluster.ts';
import { BAD_TARGET, HOSTNAMES, isInDoubt, srvNameOf, TEMPLATES, TYPOS } from './oracle.ts';
import { STEADY, type Referee } from './referee.ts';
import type { World } from './world.ts';

type Annotations = Record<string, string | undefined>;

const SERVICES = ['red/one', 'red/two', 'blue/one'];
const POD_NAMES = ['web-0', 'web-1', 'web-2'];
const BALANCERS = ['lb-1.example.net', 'lb-2.example.net'];
export const EXPOSE_KINDS = ['LoadBalancer', 'NodePort', 'Ingress', 'HTTPRoute'];
const TARGETS = ['198.51.100.251', '2001:db8::7', ...BALANCERS];
const OTHER_CLAIMS = [
  'heritage=external-dns,external-dns/owner=other,external-dns/resource=service/red/one',
  'heritage=external-dns,external-dns/owner=main,external-dns/resource=ingress/red/one',
  'heritage=external-dns,external-dns/cluster=c2,external-dns/owner=poddns-main,external-dns/resource=service/red/one',
  ...SERVICES.map(
    (service) => `heritage=external-dns,external-dns/owner=main,external-dns/resource=service/${service}`,
  ),
];
const FOREIGN_VALUES: Record<string, string> = {
  A: '192.0.2.9',
  AAAA: '2001:db8::99',
  CNAME: 'theirs.example.net.',
  MX: '10 mail.example.net.',
  SRV: '1 1 1 theirs.example.net.',
  TXT: 'theirs',
  PTR: 'theirs.example.net.',
};

/** The random things that people and Kubernetes do to a cluster and its zones. */
export class Changes {
  private generated = 0;

  constructor(
    private readonly world: World,
    private readonly referee: Referee,
    private readonly mayExpose: boolean,
  ) {}

  populate(): void {
    const { dice, cluster } = this.world;
    if (this.mayExpose) cluster.cloud.putGateway();
    cluster.deploy(STEADY.service, 2, { hostname: STEADY.hostname });
    for (const service of SERVICES.filter(() => dice.chance(0.7))) {
      for (const name of POD_NAMES.slice(0, dice.between(0, 3))) this.startPod(service, name);
      const hostname = dice.pick(HOSTNAMES);
      const features = Array.from({ length: dice.between(0, 3) }, () => this.randomFeature(hostname));
      if (this.mayExpose && dice.chance(0.5)) features.push(this.randomExposure());
      this.annotate(service, Object.assign({ hostname }, ...features));
    }
  }

  changePod(service = this.world.dice.pick(SERVICES)): void {
    const { dice, cluster } = this.world;
    const pod = dice.pick(cluster.podsOf(service));
    const kinds = 'start start start generate delete delete ready ready target target txt dangle'.split(' ');
    const kind = pod ? dice.pick(kinds) : 'start';
    if (kind === 'start') return this.startPod(service, dice.pick(POD_NAMES));
    if (kind === 'generate') return this.startPod(service, `job-${++this.generated}x`);
    const change = {
      ready: { ready: !pod.ready },
      target: { target: pod.target ? undefined : dice.pick([...TARGETS, BAD_TARGET]) },
      txt: { txt: pod.txt ? undefined : `about=${pod.name}` },
    }[kind];
    this.world.note(`pod ${service} ${pod.name}: ${kind} ${Object.values(change ?? {})}`);
    if (change) cluster.putPod({ ...pod, ...change });
    else if (kind === 'dangle') cluster.dangle(pod);
    else cluster.deletePod(service, pod.name);
  }

  changeService(): void {
    const { dice, cluster } = this.world;
    const service = dice.pick(SERVICES);
    const current = cluster.services.get(service);
    if (current && dice.chance(0.15)) {
      this.world.note(`${service} is deleted`);
      cluster.deleteService(service);
      if (dice.chance(0.5)) this.annotate(service, { hostname: this.maybe(HOSTNAMES) });
    } else if (!current || dice.chance(0.2)) {
      this.annotate(service, { hostname: dice.pick(HOSTNAMES), controller: undefined });
    } else if (isInDoubt(current) && dice.chance(0.4)) {
      const typos = TYPOS.filter(([key, value]) => current.annotations[key] === value);
      this.annotate(service, Object.fromEntries([...typos, ['controller']].map(([key]) => [key, undefined])));
    } else if (dice.next() < 0.2) this.castDoubt(service);
    else if (dice.chance(0.1)) this.annotate(service, { hostname: this.maybe([HOSTNAMES.slice(0, 2).join()]) });
    else this.annotate(service, this.randomFeature(current.annotations.hostname));
  }

  healthyService(): string | undefined {
    const { dice, cluster } = this.world;
    return dice.pick(SERVICES.filter((key) => cluster.services.has(key) && !isInDoubt(cluster.services.get(key)!)));
  }

  /** Gives the Service a bad value that decides names or addresses, or gives it to another controller. */
  castDoubt(service: string): void {
    const { dice } = this.world;
    const [key, value] = dice.chance(0.4) ? ['controller', 'another'] : dice.pick(TYPOS);
    this.annotate(service, { [key]: value });
  }

  changeRest(): void {
    const { dice, cluster } = this.world;
    const node = dice.pick(NODE_NAMES);
    const balancer = dice.pick(BALANCERS);
    const [what, change] = dice.pick<[string, () => unknown]>([
      [`${node} gets a new address`, () => cluster.putNode(node)],
      [`${node} is deleted`, () => cluster.deleteNode(node)],
      [`${balancer} gets a new address`, () => cluster.changeAnswer(balancer)],
      ['the Gateway gets a new address', () => (cluster.cloud.putGateway(), cluster.onChange())],
      [`${STEADY.pod} moves`, () => cluster.startPod(STEADY.service, STEADY.pod)],
      ['steady-1 starts', () => cluster.startPod(STEADY.service, 'steady-1')],
      ['steady-1 is deleted', () => cluster.deletePod(STEADY.service, 'steady-1')],
    ]);
    this.world.note(what);
    change();
  }

  randomName(): string {
    const { dice } = this.world;
    const hostname = dice.pick(HOSTNAMES);
    return dice.chance(0.3) ? hostname : `${dice.pick(POD_NAMES)}.${hostname}`;
  }

  editZone(): void {
    const { dice, dns } = this.world;
    const { markers } = this.referee;
    const zone = dice.pick(dns.zones);
    const existing = [...zone.sets.values()].filter((set) => !markers.markedBy(set) && !set.name.includes('steady'));
    const fresh = dice.chance(0.15)
      ? { name: srvNameOf(dice.pick(HOSTNAMES)), type: 'SRV' }
      : { name: this.randomName(), type: dice.pick(['A', 'A', 'AAAA', 'CNAME', 'MX', 'TXT']) };
    const { name, type, setIdentifier } = {
      setIdentifier: undefined,
      ...((dice.chance(0.5) && dice.pick(existing)) || fresh),
    };
    // With no preconditions, an edit between the check and the write cannot be seen in time.
    if (!name.endsWith(zone.zone.name) || (dns.kind !== 'conditional' && dns.isBeingWritten(name))) return;
    const key = { name, type, setIdentifier };
    const marker = markers.usualKeyOf(key);
    const data = zone.clashes(key) ? [] : [FOREIGN_VALUES[type]];
    const [newMarker, newData] = dice.pick<(string[] | undefined)[]>([
      [undefined, data],
      [undefined, []],
      [[], undefined],
      [[], []],
      [[], data],
      [[dice.pick(OTHER_CLAIMS)], data],
      [[dice.pick([...OTHER_CLAIMS, 'v=spf1 -all', 'v=spf1 -all'])], undefined],
    ]);
    if (newMarker && type !== 'MX' && !zone.clashes(marker)) this.referee.editByHand(zone, marker, newMarker);
    if (newData) this.referee.editByHand(zone, key, newData);
  }

  private maybe(values: readonly string[]): string | undefined {
    return this.world.dice.pick([undefined, ...values]);
  }

  private randomExposure(): Annotations {
    const expose = this.maybe(EXPOSE_KINDS);
    return { expose, 'expose-gateway': expose === 'HTTPRoute' ? GATEWAY : undefined };
  }

  /** `hostname` is the Service's own, which a split horizon lists twice. */
  private randomFeature(hostname = HOSTNAMES[0]): Annotations {
    const { dice, dns } = this.world;
    const expose = this.randomExposure();
    const split = {
      'internal-hostname': hostname,
      'internal-endpoints-type': 'PodIP',
      'endpoints-type': 'NodeExternalIP',
    };
    const identifier = { 'set-identifier': this.maybe(['east', 'west']) };
    return dice.pick<Annotations>([
      { ttl: this.maybe(['10', '90']), tll: undefined },
      { ttl: undefined, tll: '60' },
      { target: dice.chance(0.6) ? dice.pick(TARGETS) : undefined },
      { target: dice.pick(BALANCERS), resolve: this.maybe(['true', 'true']) },
      { 'endpoints-type': this.maybe(['HostIP', 'NodeExternalIP', 'NodeExternalDNS']) },
      { publish: this.maybe(['pods,service,srv,pod-srv', 'pods,service,pod-srv', 'service,srv']) },
      { readiness: this.maybe(['serving', 'serving']) },
      { readiness: 'serving', 'endpoints-type': undefined, target: undefined },
      {
        'internal-hostname': this.maybe([hostname, hostname, dice.pick(HOSTNAMES)]),
        'internal-endpoints-type': 'PodIP',
      },
      { 'max-values': this.maybe(['2']) },
      { 'pod-name': this.maybe(TEMPLATES) },
      { 'pod-name': this.maybe(TEMPLATES) },
      { txt: this.maybe(['team=one', 'team=two']) },
      ...(this.mayExpose ? [expose, expose, expose, expose] : []),
      ...(dns.zones[0].zone.visibility ? [split, split] : []),
      ...(dns.options.setIdentifiers ? [identifier, identifier, identifier] : []),
    ]);
  }

  private annotate(service: string, changes: Annotations): void {
    this.world.note(`${service} gets ${Object.entries(changes).map(([key, value]) => `${key}=${value}`)}`);
    this.world.cluster.annotate(service, changes);
  }

  private startPod(service: string, name: string): void {
    const { dice, cluster } = this.world;
    const ipv6 = dice.chance(0.15) ? `fd00::${++this.generated}` : undefined;
    const ip = dice.chance(0.5) ? cluster.freedAddresses().at(-1) : undefined;
    if (ip) this.referee.seen.add('reused address');
    const fields = {
      node: dice.pick(NODE_NAMES),
      ready: dice.chance(0.75),
      drains: dice.chance(0.7),
      ipv6,
      ...(ip && { ip }),
    };
    this.world.note(`pod starts: ${JSON.stringify(cluster.startPod(service, name, fields))}`);
  }
}
