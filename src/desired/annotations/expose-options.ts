import ipaddr from 'ipaddr.js';
import { FAILSAFE_SCHEMA, load } from 'js-yaml';
import { parseAddress } from '../../dns/addresses.ts';
import { parseKeyword, parseWholeNumber, splitList } from '../../base/typed.ts';
import { anyOf, quoted } from '../../base/wording.ts';
import { AnnotationReader } from './reader.ts';
import { mayPassToRoute } from './route-annotations.ts';
import type { Labels, Service, ServicePort } from '../objects.ts';
import { EXTERNAL_DNS_PREFIXES, type RecordSettings } from '../settings.ts';

export const EXPOSE_KINDS = ['LoadBalancer', 'NodePort', 'Ingress', 'HTTPRoute', 'TLSRoute'] as const;
export type ExposeKind = (typeof EXPOSE_KINDS)[number];

/** The kinds that each option applies to. */
const OPTIONS: Readonly<Record<string, readonly ExposeKind[]>> = {
  'expose-ports': EXPOSE_KINDS,
  'expose-annotations': EXPOSE_KINDS,
  'expose-class': ['LoadBalancer', 'Ingress'],
  'expose-traffic-policy': ['LoadBalancer', 'NodePort'],
  'expose-node-ports': ['LoadBalancer', 'NodePort'],
  'expose-source-ranges': ['LoadBalancer'],
  'expose-tls-secret': ['Ingress'],
  'expose-gateway': ['HTTPRoute', 'TLSRoute'],
  'expose-listener': ['HTTPRoute', 'TLSRoute'],
  'expose-by': ['HTTPRoute'],
  'expose-hostname': ['Ingress', 'HTTPRoute', 'TLSRoute'],
};

export const RESOLVE_IN_CLUSTER = 'resolve-in-cluster';
export const EXPOSE_KEYS = ['expose', ...Object.keys(OPTIONS), RESOLVE_IN_CLUSTER];

/** The prefix of the annotations in which poddns keeps state on its own objects. */
export const STATE_PREFIX = 'expose.poddns/';
const SOURCE_RANGES_ANNOTATION = 'service.beta.kubernetes.io/load-balancer-source-ranges';
/** external-dns reads names from these under its `--compatibility` modes. */
const LEGACY_NAME_KEYS = ['zalando.org/dnsname', 'domainName', 'dns.alpha.kubernetes.io/'];

const SUBDOMAIN = '[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?';
const OBJECT_NAME = new RegExp(`^${SUBDOMAIN}$`);
const QUALIFIED_NAME = new RegExp(`^(?:${SUBDOMAIN}/)?[A-Za-z0-9](?:[\\w.-]{0,61}[A-Za-z0-9])?$`);
const GATEWAY = new RegExp(`^(?:([a-z0-9][a-z0-9-]{0,62}) ?/ ?)?(${SUBDOMAIN})$`);

export interface ExposeOptions {
  readonly kind: ExposeKind;
  /** Exactly one for the kinds that route by name. */
  readonly ports: readonly ServicePort[];
  /** By the port's name. A pod's node port is the base plus the pod's ordinal. */
  readonly nodePortBases: ReadonlyMap<string, number>;
  readonly annotations: Labels;
  readonly className: string | undefined;
  readonly trafficPolicy: 'Cluster' | 'Local' | undefined;
  readonly sourceRanges: readonly string[];
  readonly tlsSecret: string | undefined;
  readonly gateway: { readonly namespace: string; readonly name: string } | undefined;
  readonly listener: string | undefined;
  /** Pods are reached at `<hostname>/<pod>`. */
  readonly byPath: boolean;
  /** `<hostname>` is routed too, to the Service itself. */
  readonly routesHostname: boolean;
}

/** Whether clients share one address and are told apart by the name or path that they ask for. */
export function isRouted(kind: ExposeKind): kind is 'Ingress' | 'HTTPRoute' | 'TLSRoute' {
  return kind !== 'LoadBalancer' && kind !== 'NodePort';
}

export function readExposeOptions(
  reader: AnnotationReader,
  service: Service,
  settings: RecordSettings,
): ExposeOptions | undefined {
  const kind = reader.keyword('expose', EXPOSE_KINDS);
  if (!kind) return undefined;
  requireAllowed(reader, 'expose', kind, settings);
  // An option that is silently dropped, such as source ranges, could leave a port open to all.
  for (const [key, kinds] of Object.entries(OPTIONS)) {
    if (!kinds.includes(kind) && reader.text(key) !== undefined)
      reader.fault(key, `${reader.fullName(key)} applies only to ${anyOf(kinds)}, not to ${kind}; remove it`);
  }
  if (service.type === 'ExternalName')
    reader.fault('expose', `${reader.fullName('expose')} needs pods, and an ExternalName Service has none; remove it`);
  if ((kind === 'HTTPRoute' || kind === 'TLSRoute') && reader.text('expose-gateway') === undefined)
    reader.fault(
      'expose-gateway',
      `${kind} needs a Gateway; name one in poddns/expose-gateway, as name or namespace/name`,
    );

  const named = (key: string, pattern: RegExp, expected: string): string | undefined =>
    reader.value(key, (typed) => pattern.exec(typed)?.[0], expected);
  const parseGateway = (typed: string): ExposeOptions['gateway'] => {
    const [, namespace = service.namespace, name] = GATEWAY.exec(typed) ?? [];
    return name ? { namespace, name } : undefined;
  };
  const byPath = reader.keyword('expose-by', ['host', 'path']) === 'path';
  const routesHostname = reader.isTrue('expose-hostname');
  if (byPath && routesHostname)
    reader.fault(
      'expose-hostname',
      `${reader.fullName('expose-hostname')} would answer for unknown pods' paths too; remove it`,
    );
  const ports = readPorts(reader, service, kind);
  return {
    kind,
    ports,
    nodePortBases: readNodePortBases(reader, ports),
    annotations: readAnnotations(reader, kind, settings),
    className: named('expose-class', kind === 'Ingress' ? OBJECT_NAME : QUALIFIED_NAME, "a class's name"),
    trafficPolicy: reader.keyword('expose-traffic-policy', ['Cluster', 'Local']),
    sourceRanges: readSourceRanges(reader, service, kind),
    tlsSecret: named('expose-tls-secret', OBJECT_NAME, "the name of a Secret in the Service's namespace"),
    gateway: reader.value('expose-gateway', parseGateway, "a Gateway's name or namespace/name"),
    listener: named('expose-listener', OBJECT_NAME, "the name of one of the Gateway's listeners"),
    byPath,
    routesHostname,
  };
}

/** Whether a Service may mean to be exposed, even if the key is misspelled or has a prefix that is not read. */
export function mayAskToExpose({ annotations }: Service, { annotationPrefixes }: RecordSettings): boolean {
  const reader = new AnnotationReader(annotations, annotationPrefixes);
  reader.rejectUnknownKeys(EXPOSE_KEYS);
  // Other tools have a key called `expose` too, with values such as "true".
  const namesKind = ([key, value]: [string, string]): boolean =>
    key.endsWith('/expose') && parseKeyword(value.trim(), EXPOSE_KINDS) !== undefined;
  return (
    reader.text('expose') !== undefined || reader.hasFault('expose') || Object.entries(annotations).some(namesKind)
  );
}

/** A balancer's source ranges, whatever else is wrong with the Service. Empty if they have a bad value themselves. */
export function readSourceRangesAlone(service: Service, { annotationPrefixes }: RecordSettings): readonly string[] {
  const reader = new AnnotationReader(service.annotations, annotationPrefixes);
  reader.rejectUnknownKeys(EXPOSE_KEYS);
  const ranges = readSourceRanges(reader, service, 'LoadBalancer');
  if (reader.hasFault('expose-source-ranges')) return [];
  return effectiveSourceRanges(ranges, parseTextMap(reader.text('expose-annotations') ?? '') ?? {});
}

/** The ranges that a balancer enforces. Kubernetes reads the annotation only if the field is empty. */
export function effectiveSourceRanges(field: readonly string[], annotations: Labels): readonly string[] {
  const annotated = annotations[SOURCE_RANGES_ANNOTATION]?.split(',').map((it) => it.trim());
  return field.length > 0 ? field : (annotated?.filter(Boolean) ?? []);
}

/** It needs no hostname, so it is read apart from the rest. */
export function readResolveInCluster(reader: AnnotationReader, service: Service, settings: RecordSettings): boolean {
  if (!reader.isTrue(RESOLVE_IN_CLUSTER)) return false;
  requireAllowed(reader, RESOLVE_IN_CLUSTER, 'EndpointSlice', settings);
  if (service.selector || service.type === 'ExternalName') {
    reader.fault(
      RESOLVE_IN_CLUSTER,
      `${reader.fullName(RESOLVE_IN_CLUSTER)} is for a Service with no selector and no externalName; remove those, and list the name in an FQDN EndpointSlice`,
    );
  }
  return true;
}

function requireAllowed(reader: AnnotationReader, key: string, kind: string, { allowExpose }: RecordSettings): void {
  if (allowExpose.includes(kind)) return;
  reader.fault(
    key,
    `${reader.fullName(key)} asks for ${kind}, which is not allowed; have the administrator add it to --allow-expose`,
  );
}

function readPorts(reader: AnnotationReader, service: Service, kind: ExposeKind): readonly ServicePort[] {
  const usable = service.ports.filter(({ protocol }) => !isRouted(kind) || protocol === 'TCP');
  if (usable.length === 0) {
    reader.fault('expose', `${kind} needs a ${isRouted(kind) ? 'TCP ' : ''}port; add one to the Service`);
    return [];
  }
  const choices = describePorts(usable);
  const parse = (typed: string): ServicePort[] | undefined => portsCalled(typed, usable);
  const asked = reader.list('expose-ports', parse, choices)?.flat();
  const ports = usable.filter((port) => asked?.includes(port) ?? true);
  if (isRouted(kind) && ports.length > 1 && !reader.hasFault('expose-ports'))
    reader.fault('expose-ports', `${kind} carries one port; set ${reader.fullName('expose-ports')} to ${choices}`);
  return ports;
}

function describePorts(ports: readonly ServicePort[]): string {
  return anyOf(ports.map(({ name, port }) => (name ? `${name} (${port})` : String(port))));
}

/** A number can stand for two ports, one for TCP and one for UDP. */
function portsCalled(typed: string, ports: readonly ServicePort[]): ServicePort[] | undefined {
  const matches = ports.filter(({ name, port }) => name === typed.toLowerCase() || String(port) === typed);
  return matches.length > 0 ? matches : undefined;
}

function readNodePortBases(reader: AnnotationReader, ports: readonly ServicePort[]): Map<string, number> {
  const key = 'expose-node-ports';
  const parse = (typed: string): (readonly [string, number])[] | undefined => {
    const [, port, digits = ''] = /^(?:(.+)=)?(\d+)$/.exec(typed) ?? [];
    const base = parseWholeNumber(digits, 1, 65535);
    const named = port ? portsCalled(port, ports) : ports.length === 1 ? ports : undefined;
    return base === undefined ? undefined : named?.map(({ name }) => [name, base] as const);
  };
  const split = (text: string): string[] => splitList(text.replace(/\s+/g, ' ').replace(/ ?= ?/g, '='));
  const expected = `port=base, such as ${ports[0]?.name || ports[0]?.port}=31000, for ${describePorts(ports)}`;
  const entries = reader.list(key, parse, expected, { split })?.flat() ?? [];
  const bases = new Map(entries);
  if (entries.some(([name, base]) => bases.get(name) !== base))
    reader.fault(key, `${reader.fullName(key)} gives one port two bases; remove one`);
  return bases;
}

function readSourceRanges(reader: AnnotationReader, service: Service, kind: ExposeKind): readonly string[] {
  const parse = (typed: string): string | undefined => {
    const [, text = '', bits] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(typed) ?? [];
    const address = parseAddress(text);
    const range = address && `${address}/${Number(bits ?? (address.includes(':') ? 128 : 32))}`;
    if (!range || !ipaddr.isValidCIDR(range)) return undefined;
    // With host bits set, it is unclear whether the host or its network is meant.
    const network = (range.includes(':') ? ipaddr.IPv6 : ipaddr.IPv4).networkAddressFromCIDR(range);
    return parseAddress(network.toString()) === address ? range : undefined;
  };
  const asked = reader.list('expose-source-ranges', parse, 'networks such as 192.0.2.0/24, or single addresses');
  const own = effectiveSourceRanges(service.sourceRanges, service.annotations);
  if (own.length > 0 && kind !== 'LoadBalancer')
    reader.fault(
      'expose-source-ranges',
      `${kind} cannot enforce the Service's source ranges; expose it by LoadBalancer, or remove them`,
    );
  return asked ?? own;
}

function readAnnotations(reader: AnnotationReader, kind: ExposeKind, settings: RecordSettings): Labels {
  const { annotationPrefixes, exposeAnnotationPrefixes } = settings;
  const key = 'expose-annotations';
  const annotations = reader.value(key, parseTextMap, 'one "key: value" a line, or a JSON object of strings') ?? {};
  const reserved = [...annotationPrefixes, ...EXTERNAL_DNS_PREFIXES, ...LEGACY_NAME_KEYS, STATE_PREFIX];
  for (const [name, value] of Object.entries(annotations)) {
    if (!QUALIFIED_NAME.test(name)) reader.reject(key, name, 'annotation keys such as example.com/key');
    else if (reserved.some((start) => name.startsWith(start)))
      reader.fault(
        key,
        `${reader.fullName(key)} passes on ${quoted(name)}, but only this Service may ask for DNS records; remove that key`,
      );
    // Dropping only that key could open the route without its authentication, so the whole Service waits.
    else if (isRouted(kind) && !mayPassToRoute(name, value, exposeAnnotationPrefixes)) {
      const refused = mayPassToRoute(name, '', exposeAnnotationPrefixes) ? 'whose value' : 'which';
      reader.fault(
        key,
        `${reader.fullName(key)} passes on ${quoted(name)}, ${refused} is not allowed on ${kind} objects; remove that key, or have the administrator add it to --expose-annotation-prefixes`,
      );
    }
  }
  return annotations;
}

function parseTextMap(typed: string): Labels | undefined {
  try {
    // Every scalar stays text, as an annotation's value must.
    const map: unknown = load(typed, { schema: FAILSAFE_SCHEMA });
    const isMap = typeof map === 'object' && map !== null && !Array.isArray(map);
    if (!isMap) return undefined;
    // The parser gives null for an empty value.
    const entries = Object.entries(map).map(([key, value]: [string, unknown]) => [key, value ?? ''] as const);
    return entries.every(([, value]) => typeof value === 'string')
      ? (Object.fromEntries(entries) as Labels)
      : undefined;
  } catch {
    return undefined;
  }
}
