import type { AddressType } from '../../dns/addresses.ts';
import { parseName } from '../../dns/names.ts';
import type { Properties } from '../../dns/record-set.ts';
import { parseKeyword, parseMilliseconds, parseWholeNumber, splitList } from '../../base/typed.ts';
import { anyOf, quoted } from '../../base/wording.ts';
import { AnnotationReader } from './reader.ts';
import { EXPOSE_KEYS, readExposeOptions, readResolveInCluster, type ExposeOptions } from './expose-options.ts';
import type { Service } from '../objects.ts';
import { LIMITS, OWN_PREFIX, type RecordSettings } from '../settings.ts';
import {
  DEFAULT_POD_NAME,
  parseTemplate,
  PLACEHOLDERS,
  renderFqdnTemplate,
  RESERVED_LABEL_START,
  splitTemplates,
  type Template,
} from './template.ts';

const NAMED_KINDS = ['PodIP', 'HostIP', 'NodeExternalIP', 'NodeInternalIP'] as const;
export type AddressKind = (typeof NAMED_KINDS)[number] | `Network:${string}` | 'Balancer' | 'ExternalEndpoint';

const PARTS = ['pods', 'service', 'srv'] as const;
export const MULTI_VALUE = 'aws-multi-value-answer';

/** Passed to the provider, which checks their values. */
const PROPERTY_KEYS = [
  'aws-weight',
  'aws-region',
  'aws-failover',
  'aws-geolocation-continent-code',
  'aws-geolocation-country-code',
  'aws-geolocation-subdivision-code',
  'aws-health-check-id',
  MULTI_VALUE,
  'cloudflare-proxied',
];

export const KNOWN_KEYS = [
  'hostname',
  'internal-hostname',
  'ttl',
  'endpoints-type',
  'internal-endpoints-type',
  'target',
  'publish',
  'pod-name',
  'ip-families',
  'srv-ports',
  'max-values',
  'txt',
  'resolve',
  'shared',
  'controller',
  'set-identifier',
  ...PROPERTY_KEYS,
  ...EXPOSE_KEYS,
];

/** One hostname, and how its pods are addressed. */
export interface NameSet {
  readonly hostname: string;
  /** In fallback order. */
  readonly kinds: readonly AddressKind[];
  readonly usesTargets: boolean;
  /** From `internal-hostname`. */
  readonly internal: boolean;
}

export interface SrvPort {
  /** A port's name, or its number in the Service or in the pod. */
  readonly port: string | number;
  readonly label: string | undefined;
}

export interface ServiceConfig {
  readonly nameSets: readonly NameSet[];
  /** A name did not parse, so any record that looks unwanted may be that name's. */
  readonly hasBadName: boolean;
  readonly ttl: number;
  readonly targets: readonly string[] | undefined;
  readonly publish: Readonly<Record<(typeof PARTS)[number], boolean>>;
  readonly podNames: readonly Template[];
  /** Then `podNames` may not be those that it has published. */
  readonly hasBadPodName: boolean;
  readonly families: readonly AddressType[];
  readonly srvPorts: readonly SrvPort[] | undefined;
  readonly maxValues: number;
  readonly txt: readonly string[];
  readonly resolve: boolean;
  readonly shared: boolean;
  readonly expose: ExposeOptions | undefined;
  readonly publishNotReady: boolean;
  readonly setIdentifier: string | undefined;
  readonly properties: Properties | undefined;
}

export type Exclusion = 'unannotated' | 'not-headless' | 'filtered' | 'other-controller';

export type Reading =
  | { readonly excluded: Exclusion }
  | {
      readonly excluded?: undefined;
      /** With faults, this has defaults in place of the bad values, and only says which names are held. */
      readonly config: ServiceConfig;
      readonly faults: readonly string[];
      readonly remarks: readonly string[];
    };

/** Decides whether a Service is ours to publish, and reads its annotations. */
export function readService(service: Service, settings: RecordSettings): Reading {
  const reader = new AnnotationReader(service.annotations, settings.annotationPrefixes);
  const controller = reader.text('controller');
  if (controller && !parseKeyword(controller, ['dns-controller', 'poddns'])) return { excluded: 'other-controller' };
  if (!passesFilters(service, settings)) return { excluded: 'filtered' };

  reader.rejectUnknownKeys(KNOWN_KEYS);
  readResolveInCluster(reader, service, settings);
  const typed = typedHostnames(reader, service, settings);
  if (typed.outer.length + typed.inner.length === 0 && reader.faults.length === 0) {
    return { excluded: !service.headless && reader.text('hostname') ? 'not-headless' : 'unannotated' };
  }
  return { config: readConfig(reader, service, settings, typed), faults: reader.faults, remarks: reader.remarks };
}

export function passesFilters(
  service: Service,
  { labelFilter, annotationFilter, serviceTypes }: RecordSettings,
): boolean {
  return (
    (labelFilter?.(service.labels) ?? true) &&
    (annotationFilter?.(service.annotations) ?? true) &&
    (serviceTypes.length === 0 || serviceTypes.includes(service.type))
  );
}

interface TypedHostnames {
  readonly outer: readonly string[];
  readonly inner: readonly string[];
}

function typedHostnames(reader: AnnotationReader, service: Service, settings: RecordSettings): TypedHostnames {
  // Other Services keep the names that they ask of external-dns.
  const prefixes = service.headless ? settings.annotationPrefixes : [OWN_PREFIX];
  const read = (key: string): string[] => {
    const text = settings.hostnameAnnotation === 'ignored' ? undefined : reader.text(key, prefixes);
    const names = splitList(text ?? '');
    if (names.length <= LIMITS.hostnames) return text && names.length === 0 ? [text] : names;
    reader.reject(key, text ?? '', `at most ${LIMITS.hostnames} names`);
    return [];
  };
  const outer = read('hostname');
  const inner = read('internal-hostname');
  if (service.headless && (outer.length + inner.length === 0 || settings.hostnameAnnotation === 'adds')) {
    outer.push(...settings.fqdnTemplates.flatMap((it) => renderFqdnTemplate(it, service.name, service.namespace)));
  }
  return { outer, inner };
}

function readConfig(
  reader: AnnotationReader,
  service: Service,
  settings: RecordSettings,
  typed: TypedHostnames,
): ServiceConfig {
  let hasBadName = false;
  const parseHostnames = (names: readonly string[]): string[] =>
    names.flatMap((name) => {
      const hostname = parseName(name);
      if (hostname?.includes('.') && !hostname.startsWith(RESERVED_LABEL_START)) return [hostname];
      hasBadName = true;
      reader.remarks.push(
        `the hostname ${quoted(name)} is not a valid, full DNS name, so it is skipped and no record of this Service is deleted; correct it or remove it.`,
      );
      return [];
    });

  const expose = readExposeOptions(reader, service, settings);
  const outerKinds = readOuterKinds(reader, service, settings, expose);
  const innerKinds = readKinds(reader, 'internal-endpoints-type');
  const outer = new Set(parseHostnames(typed.outer));
  const inner = new Set(parseHostnames(typed.inner));
  for (const both of [...inner].filter((hostname) => innerKinds && outer.has(hostname))) {
    reader.reject('internal-hostname', both, 'a name that is not also in the hostname annotation');
  }
  const parts = reader.keywords('publish', PARTS) ?? (expose?.byPath ? ['service'] : PARTS);
  const families = reader.keywords('ip-families', ['IPv4', 'IPv6']) ?? ['IPv4', 'IPv6'];
  const parseMaxValues = (text: string): number | undefined => parseWholeNumber(text, 1, LIMITS.maxValues);
  const nameSets = [
    ...[...outer].map((hostname) => ({ hostname, kinds: outerKinds, usesTargets: true, internal: false })),
    ...[...inner]
      .filter((hostname) => !outer.has(hostname))
      .map((hostname) => ({ hostname, kinds: innerKinds ?? outerKinds, usesTargets: !innerKinds, internal: true })),
  ];
  return {
    nameSets,
    hasBadName,
    ttl: readTtl(reader, settings.ttl),
    targets: reader.targets(),
    publish: { pods: parts.includes('pods'), service: parts.includes('service'), srv: parts.includes('srv') },
    ...readPodNames(reader, settings),
    families: families.map((family) => (family === 'IPv4' ? 'A' : 'AAAA')),
    srvPorts: readSrvPorts(reader, service),
    maxValues:
      reader.value('max-values', parseMaxValues, `a whole number from 1 to ${LIMITS.maxValues}`) ?? settings.maxValues,
    txt: reader.txtValues(),
    resolve: reader.isTrue('resolve'),
    shared: reader.isTrue('shared'),
    expose,
    publishNotReady: service.publishNotReadyAddresses || settings.alwaysPublishNotReady,
    setIdentifier: reader.value(
      'set-identifier',
      (text) => (/^[\x20-\x7e]{1,80}$/.test(text) ? text : undefined),
      'at most 80 ASCII characters',
    ),
    properties: readProperties(reader),
  };
}

function readKinds(reader: AnnotationReader, key: string): AddressKind[] | undefined {
  const parse = (typed: string): AddressKind | undefined => {
    const network = /^network:((?:[a-z0-9-]+\/)?[a-z0-9.-]+)$/.exec(typed.toLowerCase())?.[1];
    return network ? `Network:${network}` : parseKeyword(typed, NAMED_KINDS);
  };
  const split = (text: string): string[] => splitList(text.replace(/:\s+/g, ':'));
  return reader.list(key, parse, anyOf([...NAMED_KINDS, 'Network:<name>']), { split });
}

function readOuterKinds(
  reader: AnnotationReader,
  service: Service,
  settings: RecordSettings,
  expose: ExposeOptions | undefined,
): AddressKind[] {
  const asked = readKinds(reader, 'endpoints-type');
  if (expose)
    return ['ExternalEndpoint', ...(expose.kind === 'NodePort' ? (asked ?? ['NodeExternalIP' as const]) : [])];
  if (service.type === 'NodePort') return asked ?? ['NodeExternalIP'];
  if (service.type !== 'LoadBalancer') return asked ?? [settings.publishHostIp ? 'HostIP' : 'PodIP'];
  if (asked) {
    reader.remarks.push(
      `${reader.fullName('endpoints-type')} is ignored, because a LoadBalancer Service's pods have the balancer's address; for other addresses, use internal-hostname with internal-endpoints-type.`,
    );
  }
  return ['Balancer'];
}

function readTtl(reader: AnnotationReader, fallback: number): number {
  const typed = reader.text('ttl');
  if (typed === undefined) return fallback;
  const seconds = Math.floor((parseMilliseconds(typed) ?? 0) / 1000);
  if (seconds >= 1 && seconds <= LIMITS.ttl) return seconds;
  reader.remarks.push(
    `${reader.fullName('ttl')} has the bad value ${quoted(typed)}, so the TTL is ${fallback}; use seconds or a duration such as 1m.`,
  );
  return fallback;
}

function readPodNames(
  reader: AnnotationReader,
  settings: RecordSettings,
): Pick<ServiceConfig, 'podNames' | 'hasBadPodName'> {
  const faultsBefore = reader.faults.length;
  const templates = reader.list('pod-name', parseTemplate, `a full DNS name with any of ${PLACEHOLDERS.join(', ')}`, {
    most: LIMITS.podNameTemplates,
    split: splitTemplates,
  });
  if (!settings.clusterName && templates?.some(({ fields }) => fields.includes('cluster'))) {
    reader.faults.push(`${reader.fullName('pod-name')} uses {cluster}, which has no value; set --cluster-name`);
  }
  return { podNames: templates ?? [DEFAULT_POD_NAME], hasBadPodName: reader.faults.length > faultsBefore };
}

function readSrvPorts(reader: AnnotationReader, { ports }: Service): SrvPort[] | undefined {
  const parse = (typed: string): SrvPort | undefined => {
    const [, label, text = ''] =
      /^(?:_?([a-z0-9](?:[a-z0-9-]{0,60}[a-z0-9])?)=)?([a-z0-9-]+)$/.exec(typed.toLowerCase()) ?? [];
    const port = parseWholeNumber(text, 1, 65535) ?? text;
    const match = ports.find((it) => (it.name && it.name === port) || it.port === port || it.targetPort === port);
    // Hand-written slices can have ports that their Service does not list.
    if (!match) return ports.length === 0 && text ? { port, label } : undefined;
    return label || match.name
      ? { port: port === match.targetPort && typeof port === 'string' ? match.name || match.port : port, label }
      : undefined;
  };
  const valid = ports.map(({ name, port }) => (name ? `${name} (${port})` : `<label>=${port}`));
  const split = (text: string): string[] => splitList(text.replace(/\s+/g, ' ').replace(/ ?= ?/g, '='));
  const expected = `port or label=port${valid.length > 0 ? `, of ${anyOf(valid)}` : ''}`;
  return reader.list('srv-ports', parse, expected, { most: LIMITS.srvPorts, split });
}

function readProperties(reader: AnnotationReader): Properties | undefined {
  const isSwitch = (key: string): boolean => key === MULTI_VALUE || key === 'cloudflare-proxied';
  const entries = reader
    .keysStartingWith('')
    .filter((key) => PROPERTY_KEYS.includes(key))
    .map((key) => [key, isSwitch(key) ? reader.keyword(key, ['true', 'false']) : reader.text(key)])
    .filter(([key, value]) => value !== undefined && !(key === MULTI_VALUE && value === 'false'));
  return entries.length > 0 ? (Object.fromEntries(entries) as Properties) : undefined;
}
