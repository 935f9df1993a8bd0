import { Groups } from '../base/groups.ts';
import { quoted } from '../base/wording.ts';
import type { ExposeOptions } from '../desired/annotations/expose-options.ts';
import type { ExternalEndpoint } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { NO_EXTERNAL_ENDPOINT, rejectionOf, throughGateway, throughIngress } from './addresses.ts';
import type { ReconcileContext } from './context.ts';
import { admitHost } from './host-admission.ts';
import { hostsOf, type Hosts } from './hosts.ts';
import type { Existing } from './objects.ts';
import type { PodBackend } from './pod-backends.ts';
import { hostnameRouteName, ingressName, type RouteRule } from './templates.ts';

/** For an Ingress or routes: the hosts that should lead to each pod, and those that do. */
export class Routing {
  readonly ingress: Existing | undefined;
  private readonly hosts: Hosts;
  /** The hosts that have a rule now, by backend. */
  private readonly routed = new Groups<string, string>();
  /** Undefined while the Gateway is being read. */
  private readonly endpointFor: ((hosts: readonly string[]) => ExternalEndpoint) | undefined;

  constructor(
    private readonly state: ServiceState,
    options: ExposeOptions,
    private readonly podBackends: readonly PodBackend[],
    private readonly context: ReconcileContext,
  ) {
    const { service } = state;
    if (options.kind === 'Ingress') {
      this.ingress = context.inventory.liveObject(service, 'Ingress', ingressName(service));
      for (const { host, http } of this.ingress?.content.spec?.rules ?? []) {
        const backend = http?.paths?.[0]?.backend?.service?.name;
        if (host && backend) this.routed.add(backend, host);
      }
      const externalEndpoint = throughIngress(options, this.ingress);
      this.endpointFor = () => externalEndpoint;
    } else {
      this.endpointFor = throughGateway(options, context);
      this.readRoutes(options);
    }
    const routed = [...this.routed.keys()].flatMap((backend) => [...this.routed.get(backend)]);
    this.hosts = hostsOf(state, podBackends, new Set(routed), context);
  }

  hasHost(podBackend: PodBackend): boolean {
    return this.hostsTo(podBackend).length > 0 || this.hosts.unnamedPods.has(podBackend.pod);
  }

  /** A pod with no host gets the proxy's address too. The rules for records then refuse its names, and say why. */
  externalEndpointOf(podBackend: PodBackend): ExternalEndpoint | undefined {
    const hosts = this.hostsTo(podBackend);
    const externalEndpoint = this.endpointFor?.(hosts);
    const isRouted = hosts.length === 0 || this.routed.get(podBackend.backend).size > 0;
    return externalEndpoint && (isRouted ? externalEndpoint : NO_EXTERNAL_ENDPOINT);
  }

  rules(): RouteRule[] {
    const { context } = this;
    const { service, config } = this.state;
    const hasBackend = ({ backend, presence }: PodBackend): boolean =>
      presence === 'unseen'
        ? context.inventory.liveObject(service, 'Service', backend) !== undefined
        : context.canHaveBackend(backend);
    const rules: RouteRule[] = this.podBackends
      .filter((it) => this.hasHost(it) && hasBackend(it))
      .map((it) => ({ backend: it.backend, pod: it.pod, hosts: this.hostsTo(it) }));
    const hosts = config.expose?.routesHostname ? this.withKeptHosts(service.name, this.hosts.hostnames, false) : [];
    return hosts.length > 0 ? [...rules, { backend: service.name, pod: undefined, hosts }] : rules;
  }

  private readRoutes(options: ExposeOptions): void {
    const { context } = this;
    const { service } = this.state;
    for (const route of context.objects.filter(({ kind, isTerminating }) => kind === options.kind && !isTerminating)) {
      const backend = route.name === hostnameRouteName(service) ? service.name : route.name;
      for (const host of route.content.spec?.hostnames ?? []) this.routed.add(backend, host);
      const reason = rejectionOf(route);
      if (!reason) continue;
      context.notice(
        'failed',
        `its Gateway has turned down a ${route.kind} (${quoted(reason)}); check the listener's hostname and allowedRoutes.`,
      );
    }
  }

  private hostsTo({ pod, backend, presence }: PodBackend): readonly string[] {
    if (presence === 'away') return [];
    return this.withKeptHosts(backend, this.hosts.byPod.get(pod) ?? [], presence === 'unseen');
  }

  /** A routed host that looks unwanted may belong to a hostname that does not parse, or to a Pod not seen yet. */
  private withKeptHosts(backend: string, hosts: readonly string[], isUnseen: boolean): readonly string[] {
    const { service, doubts } = this.state;
    if (!isUnseen && !doubts.some(({ types }) => types?.includes('A'))) return hosts;
    const isKept = (host: string): boolean =>
      hosts.includes(host) || admitHost(host, service, undefined, this.context).kind !== 'refused';
    return [...new Set([...[...this.routed.get(backend)].filter(isKept), ...hosts])];
  }
}
