import { keyOf, type RecordSet, type SetKey } from '../../src/dns/record-set.ts';
import { GATEWAY } from './cloud.ts';
import { dnsNameOf, hostIpOf, namespaceIn } from './cluster.ts';
import type { Edit, StoredZone } from './dns-service.ts';
import { fieldOf, isHandedOver, isParking, Markers, serviceIn } from './markers.ts';
import { givesAddress, isUnder, mayUse, targetIn } from './oracle.ts';
import { Tenancy } from './tenancy.ts';
import { START, type Host } from './time.ts';
import type { World } from './world.ts';

/** This Service is never edited, and its first pod only ever moves, so its records must not go without a cause. */
export const STEADY = { service: 'calm/steady', hostname: 'steady.example.com', pod: 'steady-0' };
/** After this many refusals of a change, only its removals are tried. */
const REFUSALS_BEFORE_FALLBACK = 3;

export function describeEdit({ key, before, after }: Edit): string {
  const shown = (set: RecordSet | undefined) =>
    set ? `${set.ttl} [${set.values.join(' | ').replace(/heritage=external-dns,|external-dns\//g, '')}]` : 'none';
  return `${keyOf(key)}: ${shown(before)} -> ${shown(after)}`;
}

/** Watches every write for a broken promise. */
export class Referee {
  readonly violations: string[] = [];
  readonly seen = new Set<string>();
  readonly markers: Markers;
  readonly tenancy: Tenancy;
  /** Whether our copy of a zone is always right, so that an SRV value can never be ahead of its target. */
  checksSrvOrder = false;
  /** Under any other, zones are not judged against the wanted state. */
  policy = 'sync';
  /** By Service and pod name, every address, target and node that it has had; by Service, Node or target, the same. */
  private readonly had = new Map<string, Set<string>>();
  private readonly typedIn = new Set<string>();
  /** Processes that asked the API server for the steady pod, and so may have heard that their slice is out of date. */
  private readonly askedForSteadyPod = new Set<Host>();

  /** `domains` are the values of `--namespace-domains`. */
  constructor(
    private readonly world: World,
    markerPrefix: string,
    readonly domains: readonly string[],
  ) {
    this.markers = new Markers(markerPrefix);
    this.tenancy = new Tenancy(world, this.markers, domains);
    world.cluster.onChange = () => this.remember();
    world.cluster.api.onDirectRead = (host, name) => name === STEADY.pod && this.askedForSteadyPod.add(host);
    world.cluster.cloud.onAddress = (service, objectName, address) => {
      const pod = /(web-\d|job-\d+x)$/.exec(objectName)?.[0];
      world.note(`${objectName} of ${service} gets ${address}`);
      this.add(pod ? `${service} ${pod}` : service, [address]);
    };
    world.dns.onEdits = (zone, edits, host) => {
      for (const edit of edits) {
        world.note(`  ${host.name} in ${zone.zone.id}: ${describeEdit(edit)}`);
        const broken = this.promiseBrokenBy(zone, edit, edits) ?? this.lossIn(zone, edit, edits, host);
        if (broken) this.violations.push(`${broken}: ${describeEdit(edit)}`);
      }
      const thefts = this.tenancy.noteEdits(zone.zone.id, edits, host);
      this.violations.push(...thefts.map((theft) => `a name passed to the wrong namespace: ${theft}`));
    };
  }

  /** A person's or another owner's edit. Data that our marker vouches for stays ours, whoever wrote it. */
  editByHand(zone: StoredZone, key: SetKey, values: readonly string[]): void {
    const { markers } = this;
    this.world.note(`someone in ${zone.zone.id}: ${keyOf(key)} = [${values.join(' | ')}]`);
    const edit = {
      key,
      before: zone.sets.get(keyOf(key)),
      after: values[0] ? { ...key, ttl: 300, values } : undefined,
    };
    zone.set(key, edit.after);
    this.tenancy.noteEdits(zone.zone.id, [edit], undefined);
    for (const value of values) this.typedIn.add(`${key.name} ${value}`);
    const vouchedFor = markers.markedBy(key);
    for (const it of vouchedFor ? [key, vouchedFor] : [key])
      markers.setForeign(zone, it, zone.sets.has(keyOf(it)) && !markers.claimOn(zone, it));
  }

  private add(key: string, values: (string | undefined)[]): void {
    const set = this.had.get(key) ?? this.had.set(key, new Set()).get(key)!;
    for (const value of values) if (value) set.add(value);
  }

  private remember(): void {
    const { cluster } = this.world;
    const add = this.add.bind(this);
    for (const [node, address] of cluster.nodes) add(node, [address, hostIpOf(node), dnsNameOf(node)]);
    for (const [name, address] of cluster.answers) add(name, [address]);
    for (const { key, annotations } of cluster.services.values())
      add(key, [annotations.target, annotations['expose-gateway']]);
    add(GATEWAY, [cluster.cloud.gatewayAddress]);
    for (const { service, name, ip, ipv6, target, node } of cluster.allPods())
      add(`${service} ${name}`, [ip, ipv6, target, node, service]);
    this.tenancy.noteCluster();
  }

  private hasAskedFor(service: string, name: string): boolean {
    const isNamespaces = isUnder(name, `${namespaceIn(service)}.example.com`);
    return this.tenancy.asks.some((it) => it.service === service && (isNamespaces || isUnder(name, it.hostname)));
  }

  private everHad(name: string, address: string): boolean {
    const leadsTo = (key: string): boolean => key === address || [...(this.had.get(key) ?? [])].some(leadsTo);
    const isPooled = this.tenancy.asks.some(({ hostname }) => hostname === name);
    const podInName = name.split('.')[0].replace(/^n(?=\d)/, 'web-');
    return [...this.had.keys()].some((key) => {
      const [service, pod] = key.split(' ');
      return (isPooled || pod === podInName) && this.hasAskedFor(service, name) && leadsTo(key);
    });
  }

  /** What a marker held before this request. */
  private markerBefore(zone: StoredZone, data: SetKey, request: readonly Edit[]): string | undefined {
    const id = keyOf(this.markers.usualKeyOf(data));
    return (request.find(({ key }) => keyOf(key) === id)?.before ?? zone.sets.get(id))?.values[0];
  }

  private promiseBrokenBy(
    zone: StoredZone,
    { key, before, after }: Edit,
    request: readonly Edit[],
  ): string | undefined {
    const { markers, policy } = this;
    const data = markers.markedBy(key) ?? key;
    const earlier = this.markerBefore(zone, data, request) ?? '';
    if (isHandedOver(earlier) && (data.type === 'PTR' || this.hasAskedFor(serviceIn(earlier)!, data.name))) {
      this.seen.add('adoption');
      for (const it of [data, markers.usualKeyOf(data)]) markers.setForeign(zone, it, false);
    }
    if (markers.isForeign(zone, key) || (after && markers.isForeign(zone, data))) return 'a foreign record changed';
    // A provider that writes in steps takes an adoption back when the record is refused.
    const isUntouched = zone.sets.get(keyOf(data))?.values.every((it) => this.typedIn.has(`${data.name} ${it}`));
    if (key !== data && after?.values.every(isHandedOver) && isUntouched)
      for (const it of [data, key]) markers.setForeign(zone, it, true);
    const claim = markers.claimOn(zone, data);
    if (zone.sets.has(keyOf(data)) && !markers.isForeign(zone, data) && !claim) return 'a record lacks its marker';
    if (after && claim && data.type !== 'PTR' && !mayUse(this.domains, namespaceIn(serviceIn(claim)!), data.name))
      return '--namespace-domains was broken';
    if (key.name.startsWith('_poddns-')) this.seen.add('marker at its reserved name');
    if (key !== data) return undefined;
    if (before && (policy === 'create-only' || (policy === 'upsert-only' && !after)))
      return `--policy=${policy} was broken`;

    if (!before && request.some((it) => it.key.name === key.name && !it.after)) this.seen.add('change of type');
    if (isParking(after)) return void this.seen.add('parking');
    const added = (after?.values ?? [])
      .filter((value) => !before?.values.includes(value) && !this.typedIn.has(`${key.name} ${value}`))
      .map(targetIn);
    if (givesAddress(key) && !added.every((it) => this.everHad(key.name, it))) return 'its pod never had that address';
    const address = key.name.split('.').slice(0, 4).reverse().join('.');
    if (key.type === 'PTR' && !added.every((it) => this.everHad(it, address))) return 'its pod never had that address';
    const exists = (target: string) =>
      this.world.cluster.answers.has(target) ||
      this.world.dns.zones.some((it) => it.at(target).some((set) => givesAddress(set) && !isParking(set)));
    return key.type === 'SRV' && this.checksSrvOrder && !added.every(exists) ? 'SRV is ahead of its target' : undefined;
  }

  /** Judges a deletion among the steady Service's records. */
  private lossIn(
    zone: StoredZone,
    { key, before, after }: Edit,
    request: readonly Edit[],
    host: Host,
  ): string | undefined {
    const { dns, timeline } = this.world;
    if (after || key.type === 'TXT' || !isUnder(key.name, STEADY.hostname)) return undefined;
    const refusals = dns.requests.filter(
      ({ outcome, changes }) =>
        (outcome === 'refused' || outcome === 'stale' || outcome === 'full') &&
        changes.some((it) => (it.markerOf ?? it.key).name === key.name),
    );
    if (refusals.length >= REFUSALS_BEFORE_FALLBACK) return undefined;
    const mustStay = !key.name.startsWith('steady-1.') && !isParking(before) && !this.askedForSteadyPod.has(host);
    if (mustStay) return 'a wanted record was lost';
    // A stepwise provider shows each half of a swap by itself.
    if (dns.kind === 'stepwise' || zone.at(key.name).length > 0) return undefined;
    const until = Number(fieldOf(this.markerBefore(zone, key, request), 'parked-until'));
    return until * 1000 <= START + timeline.elapsed ? undefined : 'deleted before its parking ended';
  }
}
