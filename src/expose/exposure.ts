import { isSameData } from '../kube/trim.ts';
import { isRouted, type ExposeOptions } from '../desired/annotations/expose-options.ts';
import type { Slice, ExternalEndpoint } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { Groups } from '../base/groups.ts';
import { quoted } from '../base/wording.ts';
import { NO_EXTERNAL_ENDPOINT, rejectionOf, throughGateway, throughIngress, throughService } from './addresses.ts';
import { only, type Design, type Site } from './design.ts';
import { STAY } from '../plan/deletion.ts';
import { asClause } from './optional-informer.ts';
import { hostsOf, type Hosts } from './hosts.ts';
import type { WrittenKind } from './kinds.ts';
import { idOf, noteOn, type Existing, type Shape, type Wanted } from './objects.ts';
import { rosterOf, type PodBackend } from './pod-backends.ts';
import { backendShapes, hostnameRouteName, ingressName, ingressShape, routeShape, type RouteRule } from './shapes.ts';

interface Made {
  readonly inputs: readonly unknown[];
  readonly objects: readonly Wanted[];
}

/** One Service's ways in. A pod's objects are made again only when what they are made from has changed. */
export class Exposure {
  /** By pod. A pod that is missing is not known yet. */
  externalEndpoints: ReadonlyMap<string, ExternalEndpoint> = new Map();
  private exposedPods: ReadonlySet<string> = new Set();
  private made = new Map<string, Made>();

  constructor(private readonly cap: number) {}

  /** For a Service that is published. */
  design(serviceState: ServiceState, options: ExposeOptions, slices: readonly Slice[], site: Site): Design {
    const { service } = serviceState;
    const { kind } = options;
    const kinds: WrittenKind[] = ['Service', 'EndpointSlice', ...(isRouted(kind) ? [kind] : [])];
    if (!kinds.every((it) => site.inventory.knows(it, service.namespace))) {
      for (const problem of kinds.flatMap((it) => site.inventory.problemWith(it, service.namespace) ?? []))
        site.notice('failed', `its pods cannot be exposed by ${kind}: ${asClause(problem)}`);
      this.adopt(new Map());
      return only(STAY);
    }

    const { podBackends, overCap } = rosterOf(serviceState, options, site, {
      cap: this.cap,
      exposedPods: this.exposedPods,
    });
    this.exposedPods = new Set(podBackends.map(({ pod }) => pod));
    const families = ['IPv4', 'IPv6'].filter((it) => slices.some(({ addressType }) => addressType === it)).join();
    const before = this.made;
    this.made = new Map();
    const make = (key: string, inputs: readonly unknown[], shapes: () => Shape[]): readonly Wanted[] => {
      const last = before.get(key);
      const all = [serviceState, ...inputs];
      const isCurrent = last?.inputs.length === all.length && all.every((it, index) => it === last.inputs[index]);
      const made = isCurrent ? last : { inputs: all, objects: shapes().map((it) => site.ownerLabels.put(service, it)) };
      this.made.set(key, made);
      return made.objects;
    };

    const routing = isRouted(kind) ? new Routing(serviceState, options, podBackends, site) : undefined;
    const wanted: Wanted[] = [];
    const externalEndpoints = new Map(overCap.map((pod) => [pod, NO_EXTERNAL_ENDPOINT]));
    for (const podBackend of podBackends) {
      const externalEndpoint = routing
        ? routing.externalEndpointOf(podBackend)
        : throughService(options, live(site, serviceState, 'Service', podBackend.backend));
      if (externalEndpoint) externalEndpoints.set(podBackend.pod, externalEndpoint);
      if (podBackend.isUnknown || routing?.hostsTo(podBackend).length === 0) continue;
      const inputs = [
        families,
        podBackend.statefulSet,
        ...podBackend.resolvedEndpoints.flatMap(({ endpoint, ports }) => [endpoint, ports]),
      ];
      const objects = make(`pod ${podBackend.pod}`, inputs, () =>
        backendShapes(service, options, podBackend, families),
      );
      // A slice or a route beside somebody else's Service would redirect or expose its traffic.
      const isAttainable = site.isAttainable(idOf('Service', service.namespace, podBackend.backend));
      wanted.push(...(isAttainable ? objects : objects.slice(0, 1)));
    }
    const rules = routing?.rules() ?? [];
    const inputsOf = ({ backend, hosts }: RouteRule): string[] => [backend, ...hosts];
    if (kind !== 'Ingress') {
      for (const rule of rules)
        wanted.push(...make(`route ${rule.backend}`, inputsOf(rule), () => [routeShape(service, options, rule)]));
    } else if (rules.length > 0 || routing?.ingress) {
      wanted.push(...make('ingress', rules.flatMap(inputsOf), () => [ingressShape(service, options, rules)]));
    }
    this.adopt(externalEndpoints);

    const unknown = new Set(podBackends.filter(({ isUnknown }) => isUnknown).map(({ pod }) => pod));
    return {
      wanted,
      decideOn: (object) => {
        const pod = noteOn(object, 'pod');
        if (pod && unknown.has(pod)) return STAY;
        return { kind: 'delete', reason: pod && !this.exposedPods.has(pod) ? 'pod gone' : 'no longer wanted' };
      },
    };
  }

  /** Ways, and the map itself, keep their identity until they change. */
  private adopt(externalEndpoints: Map<string, ExternalEndpoint>): void {
    let hasChanged = externalEndpoints.size !== this.externalEndpoints.size;
    for (const [pod, externalEndpoint] of externalEndpoints) {
      const last = this.externalEndpoints.get(pod);
      if (last && isSameData(last, externalEndpoint)) externalEndpoints.set(pod, last);
      else hasChanged = true;
    }
    if (hasChanged) this.externalEndpoints = externalEndpoints;
  }
}

/** The Service's own object of that name, unless it is on its way out. */
function live(site: Site, { service }: ServiceState, kind: WrittenKind, name: string): Existing | undefined {
  const object = site.inventory.get(idOf(kind, service.namespace, name));
  return object?.service === service.key && !object.isTerminating ? object : undefined;
}

/** For the kinds that route by name: the hosts that should lead to each pod, and those that do. */
class Routing {
  readonly ingress: Existing | undefined;
  private readonly hosts: Hosts;
  /** By backend. */
  private readonly routed = new Groups<string, string>();
  private readonly entrance: ((hosts: readonly string[]) => ExternalEndpoint) | undefined;

  constructor(
    private readonly serviceState: ServiceState,
    options: ExposeOptions,
    private readonly podBackends: readonly PodBackend[],
    private readonly site: Site,
  ) {
    const { service } = serviceState;
    if (options.kind === 'Ingress') {
      this.ingress = live(site, serviceState, 'Ingress', ingressName(service));
      for (const { host, http } of this.ingress?.content.spec?.rules ?? []) {
        const backend = http?.paths?.[0]?.backend?.service?.name;
        if (host && backend) this.routed.add(backend, host);
      }
      const externalEndpoint = throughIngress(options, this.ingress);
      this.entrance = () => externalEndpoint;
    } else {
      this.entrance = throughGateway(options, site);
      this.readRoutes(options);
    }
    const routed = [...this.routed.keys()].flatMap((backend) => [...this.routed.get(backend)]);
    this.hosts = hostsOf(serviceState, podBackends, new Set(routed), site);
  }

  private readRoutes(options: ExposeOptions): void {
    const { site } = this;
    const { service } = this.serviceState;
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

  hostsTo({ pod, backend, isUnknown }: PodBackend): readonly string[] {
    return this.withKept(backend, this.hosts.byPod.get(pod) ?? [], isUnknown);
  }

  /** A pod with no host of its own has the common address, and the path to DNS decides what that is good for. */
  externalEndpointOf(podBackend: PodBackend): ExternalEndpoint | undefined {
    const hosts = this.hostsTo(podBackend);
    const externalEndpoint = this.entrance?.(hosts);
    const isRouted = hosts.length === 0 || this.routed.get(podBackend.backend).size > 0;
    return externalEndpoint && (isRouted ? externalEndpoint : NO_EXTERNAL_ENDPOINT);
  }

  rules(): RouteRule[] {
    const { service, config } = this.serviceState;
    const isOpen = ({ backend, isUnknown }: PodBackend): boolean =>
      isUnknown
        ? live(this.site, this.serviceState, 'Service', backend) !== undefined
        : this.site.isAttainable(idOf('Service', service.namespace, backend));
    const rules: RouteRule[] = this.podBackends
      .filter(isOpen)
      .map((podBackend) => ({ backend: podBackend.backend, pod: podBackend.pod, hosts: this.hostsTo(podBackend) }));
    if (config.expose?.routesHostname)
      rules.push({ backend: service.name, pod: undefined, hosts: this.withKept(service.name, this.hosts.hostnames) });
    return rules.filter(({ hosts }) => hosts.length > 0);
  }

  /** A host that looks unwanted may be that of a hostname that does not parse. */
  private withKept(backend: string, hosts: readonly string[], isUnknown = false): readonly string[] {
    const keeps = isUnknown || this.serviceState.doubts.some(({ types }) => types?.includes('A'));
    return keeps ? [...new Set([...this.routed.get(backend), ...hosts])] : hosts;
  }
}
