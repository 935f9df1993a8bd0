import { isSameData } from '../cluster/trim.ts';
import { isRouted, type ExposeOptions } from '../records/expose-options.ts';
import type { Slice, WayIn } from '../records/objects.ts';
import type { Publication } from '../records/publication.ts';
import { Groups } from '../util/groups.ts';
import { quoted } from '../util/wording.ts';
import { NO_WAY_IN, rejectionOf, throughGateway, throughIngress, throughService } from './addresses.ts';
import { only, STAY, type Design, type Site } from './design.ts';
import { asClause } from './feed.ts';
import { hostsOf, type Hosts } from './hosts.ts';
import type { WrittenKind } from './kinds.ts';
import { idOf, noteOn, type Existing, type Shape, type Wanted } from './objects.ts';
import { rosterOf, type Seat } from './roster.ts';
import { backendShapes, hostnameRouteName, ingressName, ingressShape, routeShape, type Door } from './shapes.ts';

interface Made {
  readonly inputs: readonly unknown[];
  readonly objects: readonly Wanted[];
}

/** One Service's ways in. A pod's objects are made again only when what they are made from has changed. */
export class Exposure {
  /** By pod. A pod that is missing is not known yet. */
  ways: ReadonlyMap<string, WayIn> = new Map();
  private seated: ReadonlySet<string> = new Set();
  private made = new Map<string, Made>();

  constructor(private readonly cap: number) {}

  /** For a Service that is published. */
  design(publication: Publication, options: ExposeOptions, slices: readonly Slice[], site: Site): Design {
    const { service } = publication;
    const { kind } = options;
    const kinds: WrittenKind[] = ['Service', 'EndpointSlice', ...(isRouted(kind) ? [kind] : [])];
    if (!kinds.every((it) => site.inventory.knows(it, service.namespace))) {
      for (const problem of kinds.flatMap((it) => site.inventory.problemWith(it, service.namespace) ?? []))
        site.notice('failed', `its pods cannot be exposed by ${kind}: ${asClause(problem)}`);
      this.adopt(new Map());
      return only(STAY);
    }

    const { seats, overCap } = rosterOf(publication, options, site, { cap: this.cap, seated: this.seated });
    this.seated = new Set(seats.map(({ pod }) => pod));
    const families = ['IPv4', 'IPv6'].filter((it) => slices.some(({ addressType }) => addressType === it)).join();
    const before = this.made;
    this.made = new Map();
    const make = (key: string, inputs: readonly unknown[], shapes: () => Shape[]): readonly Wanted[] => {
      const last = before.get(key);
      const all = [publication, ...inputs];
      const isCurrent = last?.inputs.length === all.length && all.every((it, index) => it === last.inputs[index]);
      const made = isCurrent ? last : { inputs: all, objects: shapes().map((it) => site.stamp.put(service, it)) };
      this.made.set(key, made);
      return made.objects;
    };

    const routing = isRouted(kind) ? new Routing(publication, options, seats, site) : undefined;
    const wanted: Wanted[] = [];
    const ways = new Map(overCap.map((pod) => [pod, NO_WAY_IN]));
    for (const seat of seats) {
      const way = routing
        ? routing.wayTo(seat)
        : throughService(options, live(site, publication, 'Service', seat.backend));
      if (way) ways.set(seat.pod, way);
      if (seat.isUnknown || routing?.hostsTo(seat).length === 0) continue;
      const inputs = [families, seat.statefulSet, ...seat.members.flatMap(({ endpoint, ports }) => [endpoint, ports])];
      const objects = make(`pod ${seat.pod}`, inputs, () => backendShapes(service, options, seat, families));
      // A slice or a route beside somebody else's Service would redirect or expose its traffic.
      const isAttainable = site.isAttainable(idOf('Service', service.namespace, seat.backend));
      wanted.push(...(isAttainable ? objects : objects.slice(0, 1)));
    }
    const doors = routing?.doors() ?? [];
    const inputsOf = ({ backend, hosts }: Door): string[] => [backend, ...hosts];
    if (kind !== 'Ingress') {
      for (const door of doors)
        wanted.push(...make(`route ${door.backend}`, inputsOf(door), () => [routeShape(service, options, door)]));
    } else if (doors.length > 0 || routing?.ingress) {
      wanted.push(...make('ingress', doors.flatMap(inputsOf), () => [ingressShape(service, options, doors)]));
    }
    this.adopt(ways);

    const unknown = new Set(seats.filter(({ isUnknown }) => isUnknown).map(({ pod }) => pod));
    return {
      wanted,
      verdictOn: (object) => {
        const pod = noteOn(object, 'pod');
        if (pod && unknown.has(pod)) return STAY;
        return { kind: 'delete', reason: pod && !this.seated.has(pod) ? 'pod gone' : 'no longer wanted' };
      },
    };
  }

  /** Ways, and the map itself, keep their identity until they change. */
  private adopt(ways: Map<string, WayIn>): void {
    let hasChanged = ways.size !== this.ways.size;
    for (const [pod, way] of ways) {
      const last = this.ways.get(pod);
      if (last && isSameData(last, way)) ways.set(pod, last);
      else hasChanged = true;
    }
    if (hasChanged) this.ways = ways;
  }
}

/** The Service's own object of that name, unless it is on its way out. */
function live(site: Site, { service }: Publication, kind: WrittenKind, name: string): Existing | undefined {
  const object = site.inventory.get(idOf(kind, service.namespace, name));
  return object?.service === service.key && !object.isTerminating ? object : undefined;
}

/** For the kinds that route by name: the hosts that should lead to each pod, and those that do. */
class Routing {
  readonly ingress: Existing | undefined;
  private readonly hosts: Hosts;
  /** By backend. */
  private readonly routed = new Groups<string, string>();
  private readonly entrance: ((hosts: readonly string[]) => WayIn) | undefined;

  constructor(
    private readonly publication: Publication,
    options: ExposeOptions,
    private readonly seats: readonly Seat[],
    private readonly site: Site,
  ) {
    const { service } = publication;
    if (options.kind === 'Ingress') {
      this.ingress = live(site, publication, 'Ingress', ingressName(service));
      for (const { host, http } of this.ingress?.content.spec?.rules ?? []) {
        const backend = http?.paths?.[0]?.backend?.service?.name;
        if (host && backend) this.routed.add(backend, host);
      }
      const way = throughIngress(options, this.ingress);
      this.entrance = () => way;
    } else {
      this.entrance = throughGateway(options, site);
      this.readRoutes(options);
    }
    const routed = [...this.routed.keys()].flatMap((backend) => [...this.routed.get(backend)]);
    this.hosts = hostsOf(publication, seats, new Set(routed), site);
  }

  private readRoutes(options: ExposeOptions): void {
    const { site } = this;
    const { service } = this.publication;
    for (const route of site.objects.filter(({ kind, isTerminating }) => kind === options.kind && !isTerminating)) {
      const backend = route.name === hostnameRouteName(service) ? service.name : route.name;
      for (const host of route.content.spec?.hostnames ?? []) this.routed.add(backend, host);
      const reason = rejectionOf(route);
      if (reason) {
        site.notice(
          'failed',
          `its Gateway has turned down a ${route.kind} (${quoted(reason)}); check the listener's hostname and allowedRoutes.`,
        );
      }
    }
  }

  hostsTo({ pod, backend, isUnknown }: Seat): readonly string[] {
    return this.withKept(backend, this.hosts.byPod.get(pod) ?? [], isUnknown);
  }

  /** A pod with no host of its own has the common address, and the path to DNS decides what that is good for. */
  wayTo(seat: Seat): WayIn | undefined {
    const hosts = this.hostsTo(seat);
    const way = this.entrance?.(hosts);
    const isRouted = hosts.length === 0 || this.routed.get(seat.backend).size > 0;
    return way && (isRouted ? way : NO_WAY_IN);
  }

  doors(): Door[] {
    const { service, config } = this.publication;
    const isOpen = ({ backend, isUnknown }: Seat): boolean =>
      isUnknown
        ? live(this.site, this.publication, 'Service', backend) !== undefined
        : this.site.isAttainable(idOf('Service', service.namespace, backend));
    const doors: Door[] = this.seats
      .filter(isOpen)
      .map((seat) => ({ backend: seat.backend, pod: seat.pod, hosts: this.hostsTo(seat) }));
    if (config.expose?.routesHostname)
      doors.push({ backend: service.name, pod: undefined, hosts: this.withKept(service.name, this.hosts.hostnames) });
    return doors.filter(({ hosts }) => hosts.length > 0);
  }

  /** A host that looks unwanted may be that of a hostname that does not parse. */
  private withKept(backend: string, hosts: readonly string[], isUnknown = false): readonly string[] {
    const keeps = isUnknown || this.publication.config.hasBadName;
    return keeps ? [...new Set([...this.routed.get(backend), ...hosts])] : hosts;
  }
}
