import { namespaceIn } from './cluster.ts';
import type { Edit } from './dns-service.ts';
import { isHandedOver, isOurClaim, serviceIn, type Markers } from './markers.ts';
import { hostnamesOf, isUnder, mayUse } from './oracle.ts';
import type { Host } from './time.ts';
import type { World } from './world.ts';

/** One Service asking for one hostname. */
interface Ask {
  readonly service: string;
  readonly hostname: string;
  readonly uid: string;
  readonly createdAt: number;
  readonly since: number;
  /** The claims whose writer may not have had its reply by then. */
  readonly inFlight: readonly Stay[];
  hasEnded: boolean;
}

/** One claim of a Service, in any zone. */
interface Stay {
  readonly zoneId: string;
  readonly name: string;
  readonly service: string;
  readonly from: number;
  readonly writer: Host | undefined;
  end?: { readonly at: number; readonly remover: Host | undefined };
}

/**
 * Follows who asked for each hostname and who had markers under it, and so knows when a name goes to the wrong
 * namespace. A process is held only to what it must have known: what happened before it started, and what it did.
 */
export class Tenancy {
  readonly asks: Ask[] = [];
  private readonly stays: Stay[] = [];
  private readonly open = new Map<string, Stay>();

  constructor(
    private readonly world: World,
    private readonly markers: Markers,
    private readonly domains: readonly string[],
  ) {}

  noteCluster(): void {
    const { cluster, dns, timeline } = this.world;
    for (const ask of this.asks) {
      const service = cluster.services.get(ask.service);
      ask.hasEnded ||= service?.uid !== ask.uid || !hostnamesOf(service).includes(ask.hostname);
    }
    for (const service of cluster.services.values()) {
      const { key, uid, createdAt } = service;
      for (const hostname of hostnamesOf(service)) {
        if (this.asks.some((it) => it.uid === uid && it.hostname === hostname && !it.hasEnded)) continue;
        const since = timeline.elapsed;
        const inFlight = [...this.open.values()].filter(
          ({ name, from }) => dns.isBeingWritten(name) || since - from <= (dns.options.latencyMs ?? 0),
        );
        this.asks.push({ service: key, hostname, uid, createdAt, since, inFlight, hasEnded: false });
      }
    }
  }

  /** Takes in one request's edits. `host` is undefined for a person's. Returns the names that changed hands wrongly. */
  noteEdits(zoneId: string, edits: readonly Edit[], host: Host | undefined): string[] {
    const claims = edits.flatMap(({ key, after }) => {
      const data = this.markers.markedBy(key);
      const service = serviceIn(after?.values.find((it) => isOurClaim(it) || isHandedOver(it)));
      return data ? { id: `${zoneId} ${key.name} ${key.setIdentifier}`, name: data.name, service } : [];
    });
    const thefts = claims.flatMap(({ name, service }) => {
      const holder = host && service && this.holderAgainst(name, namespaceIn(service), host, zoneId);
      return holder ? `${name} went to ${service}, while ${holder.service} holds ${holder.hostname}` : [];
    });
    const at = this.world.timeline.elapsed;
    for (const { id, name, service } of claims) {
      const before = this.open.get(id);
      if (before?.service === service) continue;
      if (before) before.end = { at, remover: host };
      this.open.delete(id);
      if (!service) continue;
      const stay = { zoneId, name, service, from: at, writer: host };
      this.open.set(id, stay);
      this.stays.push(stay);
    }
    return thefts;
  }

  /** Whether the namespace has a marker at or under the hostname now. */
  hasMarkers(namespace: string, hostname: string): boolean {
    return [...this.open.values()].some(
      ({ name, service }) => namespaceIn(service) === namespace && isUnder(name, hostname),
    );
  }

  private holderAgainst(name: string, namespace: string, host: Host, zoneId: string): Ask | undefined {
    const isOwn = ({ service }: Ask | Stay) => namespaceIn(service) === namespace;
    const wasBefore = (at: number) => at < host.startedAt || at === 0;
    return this.asks.find((ask) => {
      const { hostname, service } = ask;
      if (ask.hasEnded || isOwn(ask) || !isUnder(name, hostname)) return false;
      if (!mayUse(this.domains, namespaceIn(service), hostname)) return false;
      // The holder of a hostname above may keep this one's Service out.
      if (this.asks.some((it) => isOwn(it) && it.hostname !== hostname && isUnder(hostname, it.hostname))) return false;
      const under = this.stays.filter((it) => isUnder(it.name, hostname));
      if (under.some((it) => isOwn(it) && (!it.end || !(it.end.remover === host || wasBefore(it.end.at)))))
        return false;
      // A nested hostname was there first, even if its names have since been replaced one request after another.
      const isNestedAndLive = (it: Ask) =>
        isOwn(it) && !it.hasEnded && it.hostname !== hostname && isUnder(it.hostname, hostname);
      const hadMarker = (it: Ask) =>
        under.some((stay) => isOwn(stay) && stay.from >= it.since && isUnder(stay.name, it.hostname));
      if (this.asks.some((it) => isNestedAndLive(it) && isUnder(name, it.hostname) && hadMarker(it))) return false;

      const its = under.filter((it) => it.service === service);
      const isFirstAsk = !this.asks.some(
        (it) => it.service === service && it.hasEnded && isUnder(it.hostname, hostname),
      );
      const knowsAsk =
        wasBefore(ask.since) || (isFirstAsk && its.some((it) => it.writer === host && it.from > ask.since));
      // Each zone has its own writer, so a write to another zone may still be in flight.
      // A nested hostname is decided when it is asked for, so a write whose reply comes later does not count either.
      const wasKnown = (it: Stay, rival: Ask) =>
        it.writer === host &&
        it.zoneId === zoneId &&
        it.from < rival.since &&
        (rival.hostname === hostname || !rival.inFlight.includes(it));
      const hadMarkerBefore = (rival: Ask) => its.some((it) => !it.end && (wasKnown(it, rival) || it.from === 0));
      const rivals = this.asks.filter((it) => isOwn(it) && isUnder(name, it.hostname));
      return knowsAsk && rivals.every((rival) => rival.createdAt > ask.createdAt || hadMarkerBefore(rival));
    });
  }
}
