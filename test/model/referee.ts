import type { RecordSet, SetKey } from '../../src/dns/record-set.ts';
import { hostIpOf, namespaceIn } from './cluster.ts';
import type { Edit, StoredZone } from './dns-service.ts';
import { expectedUnder, hostnamesOf, type Expected } from './oracle.ts';
import { START } from './time.ts';
import type { World } from './world.ts';

export const HOSTNAMES = ['db.example.com', 'mq.example.com', 'kv.sub.example.com'];
/** This Service is never edited, and its first pod only ever moves, so its records must never go. */
export const STEADY = { service: 'calm/steady', hostname: 'steady.example.com', pod: 'steady-0' };
export const PARKING = ['203.0.113.123', '100::'];

export const fieldOf = (claim: string | undefined, field: string) =>
  new RegExp(`external-dns/${field}=([^,]*)`).exec(claim ?? '')?.[1];
const srvTarget = (value: string) => value.split(' ').at(-1)!.replace(/\.$/, '');
const isUnder = (name: string, hostname: string) => name === hostname || name.endsWith(`.${hostname}`);

export function describeEdit({ key, before, after }: Edit): string {
  const shown = (set: RecordSet | undefined) =>
    set ? `${set.ttl} [${set.values.join(' | ').replace(/heritage=external-dns,|external-dns\//g, '')}]` : 'none';
  return `${key.name} ${key.type}: ${shown(before)} -> ${shown(after)}`;
}

/** Watches every write for a broken promise, and judges the zones once all is quiet. It reads markers by itself. */
export class Referee {
  readonly violations: string[] = [];
  readonly seen = new Set<string>();
  /** Whether our copy of a zone is always right, so that an SRV value can never be ahead of its target. */
  checksSrvOrder = false;
  /** Under any other, zones are not judged against the wanted state. */
  policy = 'sync';
  private readonly foreign = new Set<string>();
  /** By Service and pod name, every address and node that it has had; by Service or Node, every address. */
  private readonly had = new Map<string, Set<string>>();
  private readonly askers = new Map<string, Set<string>>();
  private readonly typedIn = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly markerPrefix: string,
  ) {
    world.cluster.onChange = () => this.remember();
    world.dns.onEdits = (zone, edits, host) => {
      for (const edit of edits) {
        world.note(`  ${host.name} in ${zone.zone.id}: ${describeEdit(edit)}`);
        this.judge(zone, edit, edits);
      }
    };
  }

  markerNameOf({ name, type }: SetKey): string {
    return `${this.markerPrefix}${type.toLowerCase()}-${name}`;
  }

  claimOn(zone: StoredZone, key: SetKey): string | undefined {
    return zone.get(this.markerNameOf(key), 'TXT')?.values.find(isOurClaim);
  }

  isForeign(zone: StoredZone, { name, type }: SetKey): boolean {
    return this.foreign.has(`${zone.zone.id} ${name} ${type}`);
  }

  /** A person's or another owner's edit. Data that our marker vouches for stays ours, whoever wrote it. */
  editByHand(zone: StoredZone, key: SetKey, values: readonly string[]): void {
    this.world.note(`someone in ${zone.zone.id}: ${key.name} ${key.type} = [${values.join(' | ')}]`);
    zone.put(key.name, key.type, values);
    for (const value of values) this.typedIn.add(`${key.name} ${value}`);
    const vouchedFor = this.markedBy(key);
    for (const it of vouchedFor ? [key, vouchedFor] : [key]) {
      const isForeign = zone.get(it.name, it.type) !== undefined && !this.claimOn(zone, it);
      this.foreign[isForeign ? 'add' : 'delete'](`${zone.zone.id} ${it.name} ${it.type}`);
    }
  }

  /** How the zones differ from the wanted state, beyond what has a cause and is reported in `notices`. */
  differences(notices: readonly string[]): string[] {
    if (this.policy !== 'sync') return [];
    const services = [...this.world.cluster.services.values()];
    return [...HOSTNAMES, STEADY.hostname].flatMap((hostname) => {
      const askers = services.filter((it) => hostnamesOf(it).includes(hostname));
      const namespaces = [...new Set(askers.map(({ key }) => namespaceIn(key)))];
      if (namespaces.length > 1) this.seen.add('contested hostname');
      if (askers.length > namespaces.length) this.seen.add('merged Services');
      // Which namespace came first depends on timing, but it must be one and the same for all of the names.
      const verdicts = (namespaces.length > 0 ? namespaces : ['']).map((namespace) =>
        this.world.dns.zones.flatMap((zone) => this.differencesUnder(zone, hostname, namespace, notices)),
      );
      return verdicts.sort((a, b) => a.length - b.length)[0];
    });
  }

  private markedBy({ name, type }: SetKey): SetKey | undefined {
    const [, word, marked] = /^(a|aaaa|cname|srv)-(.+)$/.exec(name.slice(this.markerPrefix.length)) ?? [];
    return type === 'TXT' && word ? { name: marked, type: word.toUpperCase() } : undefined;
  }

  private remember(): void {
    const { cluster } = this.world;
    const add = (map: Map<string, Set<string>>, key: string, values: (string | undefined)[]) => {
      const set = map.get(key) ?? map.set(key, new Set()).get(key)!;
      for (const value of values) if (value) set.add(value);
    };
    for (const [node, address] of cluster.nodes) add(this.had, node, [address, hostIpOf(node)]);
    for (const service of cluster.services.values()) {
      add(this.had, service.key, [service.annotations.target]);
      for (const hostname of hostnamesOf(service)) add(this.askers, hostname, [service.key]);
    }
    for (const { service, name, ip, ipv6, target, node } of cluster.allPods())
      add(this.had, `${service} ${name}`, [ip, ipv6, target, node]);
  }

  private everHad(name: string, address: string): boolean {
    const hostname = [...this.askers.keys()].find((it) => isUnder(name, it)) ?? '';
    return [...this.had].some(([key, had]) => {
      const [service, pod] = key.split(' ');
      if (!pod || !this.askers.get(hostname)?.has(service)) return false;
      if (name !== hostname && name !== `${pod}.${hostname}`) return false;
      return had.has(address) || [service, ...had].some((it) => this.had.get(it)?.has(address));
    });
  }

  /** Whether external-dns marked it under our id, for a Service that has asked for its name. */
  private isHandedOver(zone: StoredZone, data: SetKey, request: readonly Edit[]): boolean {
    const name = this.markerNameOf(data);
    const [claim] = (request.find(({ key }) => key.name === name)?.before ?? zone.get(name, 'TXT'))?.values ?? [];
    const service = fieldOf(claim, 'resource')?.replace(/^service\//, '') ?? '';
    const hasAsked = [...this.askers].some(([hostname, askers]) => isUnder(data.name, hostname) && askers.has(service));
    return fieldOf(claim, 'owner') === 'main' && hasAsked;
  }

  private judge(zone: StoredZone, edit: Edit, request: readonly Edit[]): void {
    const { key, before, after } = edit;
    const fail = (promise: string) => this.violations.push(`${promise}: ${describeEdit(edit)}`);
    const data = this.markedBy(key) ?? key;
    if (this.isHandedOver(zone, data, request)) {
      this.seen.add('adoption');
      for (const it of [data, { name: this.markerNameOf(data), type: 'TXT' }])
        this.foreign.delete(`${zone.zone.id} ${it.name} ${it.type}`);
    }
    if (this.isForeign(zone, key) || (after && this.isForeign(zone, data)))
      return void fail('a foreign record changed');
    if (zone.get(data.name, data.type) && !this.isForeign(zone, data) && !this.claimOn(zone, data))
      fail('a record lacks its marker');
    if (key !== data) return;
    if (before && (this.policy === 'create-only' || (this.policy === 'upsert-only' && !after)))
      fail(`--policy=${this.policy} was broken`);

    const added = after?.values.filter((value) => !before?.values.includes(value)) ?? [];
    for (const value of added.filter((it) => !PARKING.includes(it) && !this.typedIn.has(`${key.name} ${it}`))) {
      const target = srvTarget(value);
      if (key.type !== 'SRV' && !this.everHad(key.name, target)) fail('its pod never had that address');
      if (key.type === 'SRV' && this.checksSrvOrder && zone.at(target).length === 0) fail('SRV is ahead of its target');
    }
    const parks = added.some((value) => PARKING.includes(value));
    if (parks) this.seen.add('parking');
    if (!before && request.some((it) => it.key.name === key.name && !it.after)) this.seen.add('change of type');

    if (!isUnder(key.name, STEADY.hostname) || (after && !parks)) return;
    if (!key.name.startsWith('steady-') || key.name.startsWith(`${STEADY.pod}.`)) fail('a wanted record was lost');
    const marker = request.find((it) => it.key.name === this.markerNameOf(key))?.before?.values[0];
    const until = Number(fieldOf(marker ?? this.claimOn(zone, key), 'parked-until'));
    if (after || until * 1000 <= START + this.world.timeline.elapsed) return;
    const refusals = this.world.dns.requests.filter(
      ({ outcome, changes }) =>
        outcome === 'refused' && changes.some((it) => (it.markerOf ?? it.key).name === key.name),
    );
    if (refusals.length < 3) fail('deleted before its parking ended');
  }

  private differencesUnder(
    zone: StoredZone,
    hostname: string,
    namespace: string,
    notices: readonly string[],
  ): string[] {
    const { cluster, dns } = this.world;
    const holding = dns.zones.filter((it) => isUnder(hostname, it.zone.name));
    const isHome = holding.findLast((it) => it.zone.visibility === zone.zone.visibility) === zone;
    const ours = [...zone.sets.values()].filter((set) => isUnder(set.name, hostname) && this.claimOn(zone, set));
    const serviceOf = (set: SetKey) => fieldOf(this.claimOn(zone, set), 'resource')?.slice('service/'.length) ?? '';
    const isHeld = (set: SetKey) => {
      const service = cluster.services.get(serviceOf(set));
      return service !== undefined && hostnamesOf(service).length === 0;
    };
    const isPublished = (name: string) =>
      ours.some((set) => set.name === name && namespaceIn(serviceOf(set)) === namespace && !isHeld(set));
    const view = { isPublicHalf: zone.zone.visibility === 'public', minTtl: dns.options.minTtl ?? 0, isPublished };
    const expected = isHome ? expectedUnder(cluster, hostname, namespace, view) : [];

    const problems: string[] = [];
    const report = (what: string, { name, type }: SetKey) => problems.push(`${zone.zone.id}: ${name} ${type} ${what}`);
    const isReported = (kind: string, text: string) => {
      this.seen.add(`reported ${kind}`);
      return notices.some((notice) => notice.startsWith(kind) && notice.includes(text));
    };
    const isExpected = (key: SetKey) => expected.some(({ name, type }) => name === key.name && type === key.type);
    // A change of type lands whole, so while the new type is refused, the old one stays.
    const changesType = ({ name }: SetKey) =>
      expected.some((it) => it.name === name && dns.refuses(it)) && isReported('failed', ` ${name} `);
    // An SRV set keeps what it had while a target that it should point at cannot be written, which is reported.
    const waitsForTarget = ({ name, type, values }: RecordSet) => {
      if (type !== 'SRV') return false;
      const whole = expectedUnder(cluster, hostname, namespace, { ...view, isPublished: () => true });
      const late = (whole.find((it) => it.name === name)?.values ?? []).filter(
        (value) => expected.some((it) => it.name === srvTarget(value)) && !isPublished(srvTarget(value)),
      );
      const sound = expected.find((it) => it.name === name)?.values;
      return late.length > 0 && (!sound || values.every((value) => late.includes(value) || sound.includes(value)));
    };
    for (const want of expected) {
      const set = ours.find(({ name, type }) => name === want.name && type === want.type);
      if (set && matches(set, want) && !fieldOf(this.claimOn(zone, set), 'parked-until') && !isHeld(set)) continue;
      if (set && waitsForTarget(set)) continue;
      const isInTheWay = (it: RecordSet) =>
        (it.type === want.type || it.type === 'CNAME' || want.type === 'CNAME') &&
        (this.isForeign(zone, it) || isHeld(it));
      const isBlocked =
        zone.at(want.name).some(isInTheWay) || this.isForeign(zone, { name: this.markerNameOf(want), type: 'TXT' });
      if (isBlocked && isReported('conflict', ` ${want.name} ${want.type} is skipped`)) continue;
      if (dns.refuses(want) && isReported('failed', ` ${want.name} `)) continue;
      const lacksRoom = !set && zone.limit - zone.sets.size < 4;
      if (lacksRoom && isReported('failed', 'will not fit')) continue;
      report(`should be ${want.ttl} [${want.values}], but is ${set ? `${set.ttl} [${set.values}]` : 'not ours'}`, want);
    }
    for (const set of ours) {
      if (isExpected(set) || waitsForTarget(set) || changesType(set)) continue;
      if (!(isHeld(set) && isReported('held', ` ${serviceOf(set)}:`))) report(`[${set.values}] should be gone`, set);
    }
    for (const marker of zone.sets.values()) {
      const data = this.markedBy(marker);
      if (!data || !isUnder(data.name, hostname) || !this.claimOn(zone, data) || isExpected(data)) continue;
      if (changesType(data) || waitsForTarget({ ...data, ttl: 0, values: [] })) continue;
      if (!zone.get(data.name, data.type)) report('is an orphaned marker', marker);
    }
    return problems;
  }
}

function isOurClaim(value: string): boolean {
  return value.includes('external-dns/owner=poddns-main,') && value.includes('external-dns/cluster=c1,');
}

function matches({ ttl, values }: RecordSet, want: Expected): boolean {
  const size = Math.min(want.most, want.values.length);
  return ttl === want.ttl && values.length === size && values.every((value) => want.values.includes(value));
}
