import { MANAGED_BY_LABEL, SERVICE_NAME_LABEL } from '../kube/trim.ts';
import { addressType } from '../dns/addresses.ts';
import { isRouted, type ExposeOptions } from '../desired/annotations/expose-options.ts';
import type { Labels, Port, Service } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { groupBy } from '../base/groups.ts';
import { compareText } from '../base/wording.ts';
import { GATEWAY_GROUP } from './kinds.ts';
import { MANAGER, ANNOTATIONS, type IngressRule, type ObjectTemplate } from './objects.ts';
import { ordinalOf, POD_NAME_LABEL, serviceTypeFor, type PodBackend } from './pod-backends.ts';

// Each kind of object, as Kubernetes spells it.

/** An Ingress must have a rule. One that has no pods gets this host, so that it can stay and keep its address. */
const NO_HOST = 'no-pods.invalid';

export type IpFamily = 'IPv4' | 'IPv6';

export function familyOf(address: string): IpFamily {
  return addressType(address) === 'A' ? 'IPv4' : 'IPv6';
}

export function ingressName({ name }: Service): string {
  return `${name}-pods`;
}

/** No pod's route has a dot in its name. */
export function hostnameRouteName({ name }: Service): string {
  return `${name}.hostname`;
}

function passedOn({ annotations }: ExposeOptions, pod: string): Labels {
  return Object.fromEntries(Object.entries(annotations).map(([key, value]) => [key, value.replaceAll('{pod}', pod)]));
}

/**
 * A pod's own Service. A StatefulSet's pod has a label of its own, so Kubernetes follows it even while poddns is down;
 * any other pod needs slices of ours.
 */
export function backendTemplates(
  { service, specs }: ServiceState,
  options: ExposeOptions,
  podBackend: PodBackend,
  families: string,
): ObjectTemplate[] {
  const { kind, ports, className, trafficPolicy, sourceRanges, nodePortBases } = options;
  const { pod, backend, statefulSet, hasStableName, keepUntil } = podBackend;
  const ordinal = ordinalOf(pod);
  const nodePortOf = (portName: string): number | undefined => {
    const base = nodePortBases.get(portName);
    return base === undefined || ordinal === undefined ? undefined : base + ordinal;
  };
  // The slice controller marks an unready pod as not serving, and proxies such as Traefik then drop it.
  const isSelected = statefulSet && service.selector && !isRouted(kind);
  const selector = isSelected ? { ...service.selector, [POD_NAME_LABEL]: pod } : undefined;
  const spec = {
    type: serviceTypeFor(kind),
    selector,
    // A pod that is not ready is the one that people need to look at.
    publishNotReadyAddresses: true,
    ports: ports.map((port) => ({ ...port, name: port.name || undefined, nodePort: nodePortOf(port.name) })),
    ...(families === 'IPv6' && { ipFamilies: ['IPv6'] }),
    ...(families === 'IPv4,IPv6' && { ipFamilyPolicy: 'PreferDualStack' }),
    externalTrafficPolicy: trafficPolicy,
    loadBalancerClass: kind === 'LoadBalancer' ? className : undefined,
    loadBalancerSourceRanges: sourceRanges.length > 0 ? sourceRanges : undefined,
  };
  const hostnames = specs.filter(({ kinds }) => kinds[0] === 'ExternalEndpoint').map(({ hostname }) => hostname);
  const annotations = {
    ...(!isRouted(kind) && passedOn(options, pod)),
    [ANNOTATIONS.pod]: pod,
    ...(statefulSet && { [ANNOTATIONS.statefulSet]: statefulSet }),
    ...(hasStableName && ordinal === undefined && { [ANNOTATIONS.stableName]: 'true' }),
    ...(keepUntil && { [ANNOTATIONS.keepUntil]: String(keepUntil) }),
    ...(hostnames.length > 0 && { [ANNOTATIONS.hostnames]: hostnames.join() }),
  };
  const own: ObjectTemplate = { kind: 'Service', name: backend, annotations, fields: { spec }, backends: [] };
  return [own, ...(selector ? [] : podSlices(service, options, podBackend))];
}

function podSlices(
  { namespace }: Service,
  options: ExposeOptions,
  { pod, backend, resolvedEndpoints }: PodBackend,
): ObjectTemplate[] {
  return [...groupBy(resolvedEndpoints, ({ endpoint }) => familyOf(endpoint.address))].map(([family, listed]) => {
    const byAddress = new Map(listed.map(({ endpoint }) => [endpoint.address, endpoint]));
    const endpoints = [...byAddress.values()]
      .sort((left, right) => compareText(left.address, right.address))
      .map(({ address, nodeName, zone, podUid }) => ({
        addresses: [address],
        conditions: { ready: true },
        nodeName,
        zone,
        targetRef: { kind: 'Pod', namespace, name: pod, uid: podUid },
      }));
    const offered = listed.flatMap(({ ports }) => ports);
    const ports = options.ports.flatMap(({ name }) => offered.find((it) => it.name === name) ?? []);
    const template = sliceTemplate({ name: backend, service: backend, family, ports, endpoints });
    return { ...template, annotations: { [ANNOTATIONS.pod]: pod }, backends: [backend] };
  });
}

export interface SliceParts {
  /** The family is added to it. */
  readonly name: string;
  readonly service: string;
  readonly family: IpFamily;
  readonly ports: readonly Port[];
  readonly endpoints: readonly object[];
}

export function sliceTemplate({ name, service, family, ports, endpoints }: SliceParts): ObjectTemplate {
  return {
    kind: 'EndpointSlice',
    name: `${name}-${family.toLowerCase()}`,
    labels: { [SERVICE_NAME_LABEL]: service, [MANAGED_BY_LABEL]: MANAGER },
    annotations: {},
    fields: { addressType: family, ports, endpoints },
    backends: [],
  };
}

/** Hosts that lead to one Service: a pod's own, or with no pod, the exposed Service itself. */
export interface RouteRule {
  readonly backend: string;
  readonly pod: string | undefined;
  readonly hosts: readonly string[];
}

export function ingressTemplate(
  service: Service,
  options: ExposeOptions,
  routeRules: readonly RouteRule[],
): ObjectTemplate {
  const { className, tlsSecret, ports, annotations } = options;
  const port = { number: ports[0]?.port };
  const rules = routeRules.flatMap(({ backend, hosts }) => {
    const paths = [{ path: '/', pathType: 'Prefix', backend: { service: { name: backend, port } } }];
    return hosts.map((host) => ({ host, http: { paths } }));
  });
  const spec = { ingressClassName: className, ...ingressHostsSpec(rules, tlsSecret) };
  const backends = routeRules.flatMap(({ pod, backend }) => (pod ? backend : []));
  return { kind: 'Ingress', name: ingressName(service), annotations, fields: { spec }, backends };
}

/** The fields of an Ingress's spec that list its hosts. */
export function ingressHostsSpec(rules: readonly IngressRule[], secretName: string | undefined): object {
  const hosts = rules.map(({ host }) => host);
  return {
    tls: secretName && hosts.length > 0 ? [{ hosts, secretName }] : undefined,
    rules: rules.length > 0 ? rules : [{ host: NO_HOST }],
  };
}

/** One for each pod: a route's hostnames apply to all its rules, and it can have only 16. */
export function routeTemplate(
  service: Service,
  options: ExposeOptions,
  { backend, pod, hosts }: RouteRule,
): ObjectTemplate {
  const { kind, gateway, listener, byPath, ports } = options;
  const stripPrefix = {
    type: 'URLRewrite',
    urlRewrite: { path: { type: 'ReplacePrefixMatch', replacePrefixMatch: '/' } },
  };
  const rule = {
    ...(kind === 'HTTPRoute' && { matches: [{ path: { type: 'PathPrefix', value: byPath ? `/${pod}` : '/' } }] }),
    ...(byPath && { filters: [stripPrefix] }),
    backendRefs: [{ group: '', kind: 'Service', name: backend, port: ports[0]?.port, weight: 1 }],
  };
  const spec = {
    parentRefs: [{ group: GATEWAY_GROUP, kind: 'Gateway', ...gateway, sectionName: listener }],
    hostnames: hosts,
    rules: [rule],
  };
  return {
    kind: kind === 'TLSRoute' ? 'TLSRoute' : 'HTTPRoute',
    name: pod ? backend : hostnameRouteName(service),
    annotations: { ...passedOn(options, pod ?? service.name), ...(pod && { [ANNOTATIONS.pod]: pod }) },
    fields: { spec },
    backends: pod ? [backend] : [],
  };
}
