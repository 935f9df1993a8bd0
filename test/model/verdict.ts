import { keyOf, type RecordSet, type SetKey } from '../../src/dns/record-set.ts';
import { hasOrdinal, namespaceIn, type ModelService } from './cluster.ts';
import { excludes, type StoredZone } from './dns-service.ts';
import { exposedDifferences, type HostsInDns } from './exposed-objects.ts';
import { featuresIn } from './features.ts';
import { fieldOf, isHandedOver, isOurClaim, isParking, serviceIn, type OurSet } from './markers.ts';
import {
  BAD_TARGET,
  contributionsOf,
  givesAddress,
  hasTypo,
  HOSTNAMES,
  hostnamesOf,
  inputsOf,
  isInDoubt,
  isPrivate,
  isUnder,
  mayUse,
  nameSetsOf,
  podNamesOf,
  pointsAtName,
  reverseNameOf,
  setsOf,
  targetIn,
  TEMPLATES,
  type Contribution,
  type Expected,
} from './oracle.ts';
import { STEADY, type Referee } from './referee.ts';
import type { World } from './world.ts';

/** By hostname, the namespace that publishes there. */
type Holders = Readonly<Record<string, string | undefined>>;

const isSameKey = (left: SetKey, right: SetKey) => keyOf(left) === keyOf(right);

/** Judges the zones once all is quiet. */
export class Verdict {
  private readonly services: ModelService[];
  private readonly ours: Map<StoredZone, OurSet[]>;

  constructor(
    private readonly world: World,
    private readonly referee: Referee,
    private readonly notices: readonly string[],
  ) {
    this.services = [...world.cluster.services.values()].sort((a, b) => a.createdAt - b.createdAt);
    const oursIn = (zone: StoredZone) =>
      [...zone.sets.values()].flatMap((set) => {
        const claim = referee.markers.claimOn(zone, set);
        return claim ? { ...set, service: serviceIn(claim)!, isParked: !!fieldOf(claim, 'parked-until') } : [];
      });
    this.ours = new Map(world.dns.zones.map((zone) => [zone, oursIn(zone)]));
  }

  /** How the zones differ from the wanted state, beyond what has a cause and is reported. */
  differences(): string[] {
    const ofObjects = this.services.flatMap((service) =>
      exposedDifferences(this.world.cluster, service, this.hostsInDns(service)),
    );
    if (this.referee.policy !== 'sync') return ofObjects;
    for (const feature of featuresIn(this.world, [...this.ours.values()].flat())) this.referee.seen.add(feature);
    const verdicts = this.possibleHolders().map((holders) => this.differencesUnder(holders));
    return [...this.wrongAddresses(), ...ofObjects, ...verdicts.sort((a, b) => a.length - b.length)[0]];
  }

  /** Each value of ours, as text. */
  records(isChosen: (set: OurSet) => boolean = () => true): string[] {
    return [...this.ours].flatMap(([zone, sets]) =>
      sets.filter(isChosen).flatMap((set) => set.values.map((value) => `${zone.zone.id}: ${keyOf(set)} ${value}`)),
    );
  }

  /** The same, at the names that only this Service fills and that the provider has taken as they are wanted. */
  recordsOfOnly(service: string): string[] {
    const others = this.services.filter(({ key }) => key !== service && namespaceIn(key) === namespaceIn(service));
    const isAlone = (name: string) => !others.some((it) => this.hasPartIn(it, name));
    const ours = [...this.ours.values()].flat();
    const isMarkedForOther = (name: string) => ours.some((it) => it.name === name && it.service !== service);
    // A Service with no route does not use the Gateway, so its hostname leads nowhere there.
    const { cluster } = this.world;
    if (
      cluster.services.get(service)?.annotations.expose === 'HTTPRoute' &&
      cluster.cloud.rulesOf(service).length === 0
    )
      return [];
    const isSound = (zone: StoredZone) => zone.limit - zone.sets.size >= 4;
    const isTaken = (name: string) => !this.world.dns.refuses({ name, type: 'A', ttl: 0, values: [] });
    return this.records((set) => {
      const names = [set.name, ...(pointsAtName(set) ? set.values.map(targetIn) : [])];
      const isSettled = !pointsAtName(set) || this.world.dns.zones.every(isSound);
      // A PTR is true only if its target holds that very address, which somebody else's claim can prevent.
      const leadsBack = (it: OurSet) => names.includes(it.name) && it.values.map(reverseNameOf).includes(set.name);
      if (set.type === 'PTR' && !ours.some(leadsBack)) return false;
      // An SRV set keeps an old value while the provider refuses the new one's target. That value is not true.
      const isLive = (value: string) => this.world.dns.zones.some((zone) => this.leadsSomewhere(value, zone, service));
      if (set.type === 'SRV' && !set.values.every(isLive)) return false;
      return (
        set.service === service &&
        isSettled &&
        names.every((name) => isAlone(name) && isTaken(name) && !isMarkedForOther(name))
      );
    });
  }

  /** No name of ours may hold an address that the cluster does not give to a Service behind that name. */
  private wrongAddresses(): string[] {
    return [...this.ours].flatMap(([zone, sets]) =>
      sets.flatMap((set) => {
        if (set.type === 'PTR' && !this.isTruePointer(set))
          return `a wrong address: ${keyOf(set)} holds [${set.values}]`;
        if (!givesAddress(set) || isParking(set)) return [];
        // A set that cannot be written keeps its marker, even once the name and the address are another namespace's.
        const heirs = this.isRefused(set) ? this.services.filter((it) => this.hasPartIn(it, set.name)) : [];
        const inputs = [...this.servicesBehind(set), ...heirs].flatMap((service) =>
          this.inputsAt(service, set.name, true),
        );
        const wrong = set.values.filter((value) => !inputs.includes(targetIn(value)));
        // To cut a set down is to write it, so a provider that refuses the name lets only the whole set go.
        if (wrong.length === 0 || (wrong.length < set.values.length && this.isRefused(set))) return [];
        return `a wrong address: ${zone.zone.id}: ${keyOf(set)} holds [${wrong}]`;
      }),
    );
  }

  private hostsInDns({ key, annotations }: ModelService): HostsInDns {
    const { cluster, dns } = this.world;
    const { markers, domains, policy } = this.referee;
    const addressesAt = (host: string) =>
      [...this.ours.values()].flat().filter((set) => set.name === host && givesAddress(set) && !set.isParked);
    const isForeignIn = (zone: StoredZone, host: string) =>
      this.homeOf(host, zone) === zone &&
      zone
        .at(host)
        .some((set) => givesAddress(set) && markers.isForeign(zone, set) && !this.isAdoptable(zone, set, key)) &&
      // Whether an address of ours may stand beside it is judged with the records.
      !this.ours.get(zone)!.some((set) => set.name === host && givesAddress(set));
    const proxy =
      annotations.expose === 'HTTPRoute'
        ? cluster.cloud.gatewayAddress
        : cluster.cloud.addressOf(key, 'ingresses', `${key.split('/')[1]}-pods`);
    return {
      isForbidden: (host) =>
        !mayUse(domains, namespaceIn(key), host) ||
        dns.zones.some((zone) => isForeignIn(zone, host)) ||
        (policy === 'sync' && addressesAt(host).some(({ service }) => namespaceIn(service) !== namespaceIn(key))),
      leadsToProxy: (host) =>
        policy === 'sync' &&
        addressesAt(host).some((set) => set.service === key && set.values.includes(proxy!)) &&
        // A host that is somebody else's in one half of a split horizon is not routed, but the other half has the name.
        !dns.zones.some((zone) => this.isObstructed(zone, { name: host, type: 'A', services: [key] })),
    };
  }

  private isAdoptable(zone: StoredZone, key: SetKey, service: string): boolean {
    return this.referee.markers.claimsOn(zone, key).some((it) => isHandedOver(it) && serviceIn(it) === service);
  }

  private isTruePointer({ name, service }: OurSet): boolean {
    return this.world.cluster.podsOf(service).some(({ ip }) => reverseNameOf(ip) === name);
  }

  private hasPartIn(service: ModelService, name: string): boolean {
    const pods = this.world.cluster.podsOf(service.key);
    // With a bad template, the pods' names may be those of any template under the hostname.
    const withTemplate = (template: string) => ({ ...service, annotations: { 'pod-name': template } });
    const isUnknown = service.annotations['pod-name']?.includes('{nope}');
    const spellings = isUnknown ? TEMPLATES.filter((it) => it.endsWith('{hostname}')).map(withTemplate) : [service];
    const subject = name.replace(/^_pg\._tcp\./, '');
    return nameSetsOf(service).some(
      (nameSet) =>
        subject === nameSet.hostname ||
        pods.some((pod) => spellings.some((it) => podNamesOf(it, nameSet, pod).includes(subject))),
    );
  }

  private servicesBehind({ name, service }: OurSet): ModelService[] {
    return this.services.filter(
      (it) => it.key === service || (namespaceIn(it.key) === namespaceIn(service) && this.hasPartIn(it, name)),
    );
  }

  /** `web-0` may never lead to the pod `web-1`. Without `withHealthy`, only the inputs that are in doubt count. */
  private inputsAt(service: ModelService, name: string, withHealthy: boolean): string[] {
    const { cluster } = this.world;
    const label = name.split('.')[0];
    const isWhole = withHealthy || isInDoubt(service);
    const pods = cluster
      .podsOf(service.key)
      .filter((pod) => !hasOrdinal(label) || !hasOrdinal(pod.name) || pod.name === label)
      .filter((pod) => isWhole || pod.target === BAD_TARGET);
    return isWhole || pods.length > 0 ? inputsOf(cluster, service, pods) : [];
  }

  /**
   * Which namespace came first depends on timing, and the referee has judged each change of hands. Now a hostname must
   * be with its oldest Service, or with a namespace that has markers there.
   */
  private possibleHolders(): Holders[] {
    const { tenancy, domains, seen } = this.referee;
    let all: Holders[] = [{ [STEADY.hostname]: namespaceIn(STEADY.service) }];
    for (const hostname of HOSTNAMES) {
      const askers = this.services
        .filter((it) => hostnamesOf(it).includes(hostname))
        .map(({ key }) => namespaceIn(key));
      const allowed = askers.filter((namespace) => mayUse(domains, namespace, hostname));
      const namespaces = [...new Set(allowed)];
      if (allowed.length < askers.length) seen.add('hostname outside its domains');
      if (namespaces.length > 1) seen.add('contested hostname');
      if (allowed.length > namespaces.length) seen.add('merged Services');
      all = all.flatMap((holders) => {
        const parent = HOSTNAMES.find((it) => it !== hostname && isUnder(hostname, it)) ?? '';
        const above = holders[parent];
        if (above && namespaces.length > 0) seen.add('nested hostnames');
        const choices = namespaces.filter(
          (it, index) => index === 0 || it === above || tenancy.hasMarkers(it, hostname),
        );
        const mayBeEmpty =
          namespaces.length === 0 ||
          (above &&
            !namespaces.includes(above) &&
            (tenancy.hasMarkers(above, parent) || this.oldest(above, parent) < this.oldest(namespaces[0], hostname)));
        return [...choices, ...(mayBeEmpty ? [undefined] : [])].map((it) => ({ ...holders, [hostname]: it }));
      });
    }
    return all;
  }

  /** The place, by age, of the namespace's first Service that asks for the hostname. */
  private oldest(namespace: string, hostname: string): number {
    return this.services.findIndex((it) => namespaceIn(it.key) === namespace && hostnamesOf(it).includes(hostname));
  }

  /** The zone in which those who use `zone` find a name. */
  private homeOf(name: string, { zone }: StoredZone): StoredZone | undefined {
    return this.world.dns.zones.findLast((it) => isUnder(name, it.zone.name) && it.zone.visibility === zone.visibility);
  }

  private differencesUnder(holders: Holders): string[] {
    const { cluster, dns } = this.world;
    const contributions = this.services
      .filter((service) => !isInDoubt(service))
      .flatMap((service) => {
        const namespace = namespaceIn(service.key);
        const isAllowed = (name: string) => mayUse(this.referee.domains, namespace, name);
        return nameSetsOf(service)
          .filter(({ hostname }) => holders[hostname] === namespace || !isAllowed(hostname))
          .flatMap((nameSet) => contributionsOf(cluster, service, nameSet))
          .filter(({ name, type, value }) => isAllowed(type === 'PTR' ? targetIn(value) : name));
      });
    const contributionsTo = (zone: StoredZone) =>
      contributions.filter(
        ({ name, side }) => this.homeOf(name, zone) === zone && (!side || side === (zone.zone.visibility ?? 'public')),
      );
    const setsIn = (zone: StoredZone, arePointers: boolean, admits: (it: Contribution) => boolean) =>
      setsOf(
        contributionsTo(zone).filter((it) => pointsAtName(it) === arePointers),
        { minTtl: dns.options.minTtl ?? 0, admits },
      );
    const others = new Map(
      dns.zones.map((zone) => [
        zone,
        setsIn(zone, false, ({ value }) => zone.zone.visibility !== 'public' || !isPrivate(value)),
      ]),
    );

    return dns.zones.flatMap((zone) => {
      const wantedAt = (target: string) =>
        others.get(this.homeOf(target, zone)!)?.filter((it) => it.name === target && givesAddress(it)) ?? [];
      const isClear = (want: Expected) => {
        const home = this.homeOf(want.name, zone)!;
        return !this.isObstructed(home, want) && !dns.refuses(want) && home.limit - home.sets.size >= 4;
      };
      // Only where somebody else's record or the provider is in a target's way does the zone say how that came out.
      const hasTarget = ({ value, service }: Contribution) =>
        cluster.answers.has(targetIn(value)) ||
        this.isKeptInDoubt(targetIn(value), zone, service.key) ||
        wantedAt(targetIn(value)).some((want) => isClear(want) || this.leadsSomewhere(value, zone, service.key));
      const srv = setsIn(zone, true, hasTarget);
      const late = contributionsTo(zone).filter(
        (it) =>
          pointsAtName(it) &&
          !hasTarget(it) &&
          wantedAt(targetIn(it.value)).some((want) => {
            const home = this.homeOf(want.name, zone)!;
            return (
              !this.isObstructed(home, want) || (this.isAdoptable(home, want, it.service.key) && dns.refuses(want))
            );
          }),
      );
      return this.differencesIn(zone, [...others.get(zone)!, ...srv], late);
    });
  }

  /** Whether an SRV value's target is a balancer's name, or holds addresses of the Service's namespace. */
  private leadsSomewhere(value: string, zone: StoredZone, service: string): boolean {
    const target = targetIn(value);
    const isTarget = (set: OurSet) =>
      set.name === target && givesAddress(set) && !set.isParked && namespaceIn(set.service) === namespaceIn(service);
    return (
      this.world.cluster.answers.has(target) || (this.ours.get(this.homeOf(target, zone)!)?.some(isTarget) ?? false)
    );
  }

  /** Whether the name keeps an address that the cluster gives to a Service of this one's namespace that is in doubt. */
  private isKeptInDoubt(name: string, zone: StoredZone, service: string): boolean {
    const home = this.homeOf(name, zone)!;
    const isOfNamespace = (set: OurSet) =>
      set.name === name && givesAddress(set) && namespaceIn(set.service) === namespaceIn(service);
    return this.ours.get(home)?.some((set) => isOfNamespace(set) && this.keptIn(home, set).length > 0) ?? false;
  }

  /** The values that a Service in doubt may keep in a set. */
  private keptIn(zone: StoredZone, set: OurSet): string[] {
    const { cluster } = this.world;
    const hasDoubt = (it: ModelService) =>
      isInDoubt(it) || cluster.podsOf(it.key).some(({ target }) => target === BAD_TARGET);
    const doubtful = set.isParked ? [] : this.servicesBehind(set).filter(hasDoubt);
    const inputs = doubtful.flatMap((service) => this.inputsAt(service, set.name, false));
    if (doubtful.length === 0) return [];
    if (set.type === 'PTR')
      return set.values.filter((value) => this.isTruePointer(set) && this.leadsSomewhere(value, zone, set.service));
    return set.values.filter((value) => {
      const isOutside = set.type !== 'SRV' || cluster.answers.has(targetIn(value));
      return (
        set.type === 'TXT' ||
        (isOutside ? inputs.includes(targetIn(value)) : this.leadsSomewhere(value, zone, set.service))
      );
    });
  }

  /** Foreign sets that make the name somebody else's, though ours could be stored beside them. */
  private foreignClaimants(zone: StoredZone, key: SetKey): RecordSet[] {
    const claimsName = ({ type, setIdentifier }: RecordSet) =>
      type !== key.type &&
      !(setIdentifier && key.setIdentifier) &&
      (type === 'A' || type === 'AAAA' || (type === 'MX' && key.type === 'TXT'));
    return zone.at(key.name).filter((set) => this.referee.markers.isForeign(zone, set) && claimsName(set));
  }

  private isObstructed(zone: StoredZone, want: SetKey & Pick<Expected, 'services'>): boolean {
    const { markers } = this.referee;
    const isHeldByNeighbour = (set: OurSet) =>
      set.name === want.name &&
      namespaceIn(set.service) !== namespaceIn(want.services[0]) &&
      this.keptIn(zone, set).length > 0;
    return (
      zone.at(want.name).some((set) => markers.isForeign(zone, set) && (isSameKey(set, want) || excludes(set, want))) ||
      this.foreignClaimants(zone, want).length > 0 ||
      !markers.claimsOn(zone, want).every(isOurClaim) ||
      this.ours.get(zone)!.some(isHeldByNeighbour)
    );
  }

  private isReported(kind: string, text: string): boolean {
    this.referee.seen.add(`reported ${kind}`);
    return this.notices.some((notice) => notice.startsWith(kind) && notice.includes(text));
  }

  private isRefused(set: RecordSet): boolean {
    return this.world.dns.refuses(set) && this.isReported('failed', ` ${set.name} `);
  }

  /** `late` are SRV values whose target the provider has refused or has no room for. */
  private differencesIn(zone: StoredZone, expected: readonly Expected[], late: readonly Contribution[]): string[] {
    const { markers } = this.referee;
    const ours = this.ours.get(zone)!;
    const problems: string[] = [];
    const report = (what: string, key: SetKey) => problems.push(`${zone.zone.id}: ${keyOf(key)} ${what}`);
    const isExpected = (key: SetKey) => expected.some((it) => isSameKey(it, key));
    // An SRV set that would be left empty keeps what it had while its targets cannot be written, which is reported.
    const waitsForTarget = (key: SetKey) => late.some(({ name }) => name === key.name) && !isExpected(key);

    for (const want of expected) {
      const set = ours.find((it) => isSameKey(it, want));
      const lateValues = late.filter(({ name, value }) => name === want.name && set?.values.includes(value));
      const missing = late.filter(({ name }) => name === want.name).length - lateValues.length;
      const withLate = { ...want, values: [...new Set([...want.values, ...lateValues.map(({ value }) => value)])] };
      if (set && !set.isParked && matches(set, withLate, this.keptIn(zone, set), missing)) continue;
      // A PTR waits for the pod's first name, and does not fall back on a later one.
      if (!set && want.type === 'PTR' && late.some(({ name }) => name === want.name)) continue;
      const isSkipped = () => this.isReported('conflict', ` ${want.name} ${want.type} is skipped`);
      if (this.foreignClaimants(zone, want).length > 0)
        this.referee.seen.add('name with a foreign record of another type');
      if ((this.isObstructed(zone, want) && isSkipped()) || this.isRefused(want)) continue;
      // Sets of one name and type land together, so one that does not fit keeps the others from growing.
      const lacksSibling = expected.some(
        (it) => it.name === want.name && it.type === want.type && !ours.some((other) => isSameKey(other, it)),
      );
      const cannotGrow = lacksSibling && (set?.values ?? []).every((value) => want.values.includes(value));
      if (cannotGrow && zone.limit - zone.sets.size < 4 && this.isReported('failed', 'will not fit')) continue;
      report(`should be ${want.ttl} [${want.values}], but is ${set ? `${set.ttl} [${set.values}]` : 'not ours'}`, want);
    }
    for (const set of ours) {
      // Of two installations with one owner id, the lower cluster id stays. external-dns's own sets are handed over.
      const mayStandBeside = (other: RecordSet) =>
        markers.claimsOn(zone, other).some((it) => fieldOf(it, 'cluster') === 'c2' || isHandedOver(it));
      const claimants = pointsAtName(set) ? [] : this.foreignClaimants(zone, set);
      if (!claimants.every(mayStandBeside)) report("stands beside somebody else's record", set);
      if (isExpected(set) || waitsForTarget(set)) continue;
      const kept = this.keptIn(zone, set);
      const service = this.world.cluster.services.get(set.service);
      const isHeld = !set.isParked && service && hostnamesOf(service).length === 0 && !hasTypo(service);
      if (isHeld && !this.isReported('held', ` ${set.service}:`)) report('is held with no notice', set);
      const awaitsRefused = expected.some((it) => it.name === set.name && this.isRefused(it));
      if (awaitsRefused || (kept.length > 0 && this.isRefused(set))) continue;
      if (kept.length < set.values.length) report(`[${set.values}] should be gone`, set);
    }
    for (const marker of zone.sets.values()) {
      const data = markers.markedBy(marker);
      if (!data || !marker.values.some(isOurClaim) || zone.sets.has(keyOf(data))) continue;
      const awaitsRefused = expected.some((it) => it.name === data.name && this.isRefused(it));
      if (!isExpected(data) && !waitsForTarget(data) && !awaitsRefused) report('is an orphaned marker', marker);
    }
    return problems;
  }
}

/**
 * `kept` are the set's values that a Service in doubt may keep, and with them its TTL. `missing` counts the SRV
 * values whose targets cannot be written, which may be among those that `max-values` chose.
 */
function matches({ ttl, values }: RecordSet, want: Expected, kept: readonly string[], missing: number): boolean {
  const wanted = values.filter((value) => want.values.includes(value));
  return (
    (ttl === want.ttl || (kept.length > 0 && ttl < want.ttl)) &&
    wanted.length <= want.most &&
    wanted.length >= Math.min(want.most - missing, want.values.length) &&
    values.every((value) => wanted.includes(value) || kept.includes(value))
  );
}
