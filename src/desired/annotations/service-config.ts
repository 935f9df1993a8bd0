import type { AddressType } from '../../dns/addresses.ts';
import { parseName } from '../../dns/names.ts';
import type { Doubt } from '../doubt.ts';
import { RECORD_TYPES, type Properties } from '../../dns/record-set.ts';
import { parseKeyword, parseMilliseconds, parseWholeNumber, splitList } from '../../base/typed.ts';
import { anyOf, quoted } from '../../base/wording.ts';
import { AnnotationReader } from './reader.ts';
import { EXPOSE_KEYS, readExposeOptions, readResolveInCluster, type ExposeOptions } from './expose-options.ts';
import type { Service } from '../objects.ts';
import { LIMITS, OWN_PREFIX, type Horizon, type RecordSettings } from '../settings.ts';
import {
  DEFAULT_POD_NAME,
  parseTemplate,
  PLACEHOLDERS,
  renderFqdnTemplate,
  RESERVED_LABEL_START,
  splitTemplates,
  type Template,
} from './template.ts';

const NAMED_KINDS = ['PodIP', 'HostIP', 'NodeExternalIP', 'NodeInternalIP', 'NodeExternalDNS'] as const;
export type AddressKind = (typeof NAMED_KINDS)[number] | `Network:${string}` | 'Balancer' | 'ExternalEndpoint';

const DEFAULT_PARTS = ['pods', 'service', 'srv'] as const;
const PARTS = [...DEFAULT_PARTS, 'pod-srv'] as const;

const COMMON_KEYS = [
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
  'linger',
  'access',
  'readiness',
  'annotate-pods',
  ...EXPOSE_KEYS,
];

export function knownKeysOf({ providerAnnotations }: RecordSettings): string[] {
  return [...COMMON_KEYS, ...providerAnnotations.keys()];
}

/** One hostname, and how its pods are addressed. */
export interface NameSet {
  readonly hostname: string;
  /** In fallback order. */
  readonly kinds: readonly AddressKind[];
  readonly usesTargets: boolean;
  /** From `internal-hostname`. */
  readonly internal: boolean;
  /** Set if the name is in both lists with different addresses. Then it says which zones get these. */
  readonly horizon: Horizon | undefined;
}

export interface SrvPort {
  /** A port's name. It can be a number only if the Service lists no ports. */
  readonly port: string | number;
  readonly label: string | undefined;
}

export interface ServiceConfig {
  readonly nameSets: readonly NameSet[];
  readonly ttl: number;
  readonly targets: readonly string[] | undefined;
  readonly publish: Readonly<Record<(typeof PARTS)[number], boolean>>;
  /** Undefined if `pod-name` has a bad value, so that the pods' names are not known. */
  readonly podNames: readonly Template[] | undefined;
  readonly lingerMs: number;
  readonly families: readonly AddressType[];
  readonly srvPorts: readonly SrvPort[] | undefined;
  readonly maxValues: number;
  readonly txt: readonly string[];
  readonly resolve: boolean;
  readonly shared: boolean;
  readonly expose: ExposeOptions | undefined;
  /** Which pods are in the hostname and SRV sets: `all`, or those whose endpoint has that condition. */
  readonly readiness: 'all' | 'ready' | 'serving';
  readonly annotatePods: boolean;
  readonly setIdentifier: string | undefined;
  /** The values of providers' own annotations. */
  readonly properties: Properties | undefined;
  /** The same, less those that need a set identifier. */
  readonly plainProperties: Properties | undefined;
  /** Each address of the hostname is a set of its own. */
  readonly isMultiValue: boolean;
}

export type Exclusion = 'unannotated' | 'not-headless' | 'filtered' | 'other-controller';

export interface Reading {
  /** It has defaults in place of bad values. */
  readonly config: ServiceConfig;
  readonly doubts: readonly Doubt[];
  readonly remarks: readonly string[];
}

const EXCLUSION_REASONS: Readonly<Record<Exclusion, string>> = {
  unannotated: 'the Service exists but has no hostname annotation',
  'not-headless': 'the Service is not headless and has no poddns/hostname annotation',
  filtered: 'the Service exists but a filter leaves it out',
  'other-controller': 'the Service is given to another controller',
};

export function describeExclusion(exclusion: Exclusion): string {
  return EXCLUSION_REASONS[exclusion];
}

/** Why a Service is not ours to publish, if it is not. */
export function exclusionOf(service: Service, settings: RecordSettings): Exclusion | undefined {
  const reader = new AnnotationReader(service.annotations, settings.annotationPrefixes);
  const controller = reader.text('controller');
  if (controller && !parseKeyword(controller, ['dns-controller', 'poddns'])) return 'other-controller';
  if (!passesFilters(service, settings)) return 'filtered';
  const { outer, inner } = readAsking(reader, service, settings);
  // A bad value that decides names may be a misspelled hostname.
  if (outer.length + inner.length > 0 || reader.faults.some(({ key }) => scopeOf(key, settings).scope === 'service'))
    return undefined;
  return !service.headless && reader.text('hostname') ? 'not-headless' : 'unannotated';
}

/** Reads the annotations of a Service that is ours to publish. */
export function readService(service: Service, settings: RecordSettings): Reading {
  const reader = new AnnotationReader(service.annotations, settings.annotationPrefixes);
  const typed = readAsking(reader, service, settings);
  const badNames: string[] = [];
  const config = readConfig(reader, service, settings, typed, badNames);
  const invalid = { reason: 'invalid', object: `Service ${service.key}` } as const;
  const doubts: Doubt[] = [
    ...reader.faults.map(({ key, text }) => ({ ...invalid, ...scopeOf(key, settings), text })),
    ...badNames.map((name): Doubt => {
      const text = `the hostname ${quoted(name)} is not a valid, full DNS name; correct it or remove it`;
      return { ...invalid, scope: 'records', types: RECORD_TYPES, text };
    }),
  ];
  return { config, doubts, remarks: reader.remarks };
}

/** For a Service that has records but is not ours to publish. None of its annotations is trusted. */
export function readHeldService(service: Service, settings: RecordSettings): Reading {
  const config = readConfig(new AnnotationReader({}, []), service, settings, { outer: [], inner: [] }, []);
  const text = describeExclusion(exclusionOf(service, settings) ?? 'unannotated');
  return {
    config,
    doubts: [{ scope: 'service', reason: 'held', object: `Service ${service.key}`, text }],
    remarks: [],
  };
}

/** What a bad value costs. Any key that is not named here decides names, addresses or exposure. */
function scopeOf(key: string, { providerAnnotations }: RecordSettings): Pick<Doubt, 'scope' | 'types'> {
  if (key === 'txt') return { scope: 'records', types: ['TXT'] };
  if (key === 'srv-ports') return { scope: 'records', types: ['SRV'] };
  const hasSafeDefault = ['ttl', 'max-values', 'linger', 'annotate-pods'].includes(key);
  return { scope: hasSafeDefault || providerAnnotations.get(key)?.isInUse === false ? 'setting' : 'service' };
}

/** Reads the annotations by which a Service asks for anything at all. */
function readAsking(reader: AnnotationReader, service: Service, settings: RecordSettings): TypedHostnames {
  reader.rejectUnknownKeys(knownKeysOf(settings));
  readResolveInCluster(reader, service, settings);
  return typedHostnames(reader, service, settings);
}

function passesFilters(service: Service, { labelFilter, annotationFilter, serviceTypes }: RecordSettings): boolean {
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
  badNames: string[],
): ServiceConfig {
  const parseHostnames = (names: readonly string[]): string[] =>
    names.flatMap((name) => {
      const hostname = parseName(name);
      if (hostname?.includes('.') && !hostname.startsWith(RESERVED_LABEL_START)) return [hostname];
      badNames.push(name);
      return [];
    });

  const innerKinds = readKinds(reader, 'internal-endpoints-type');
  // An installation for private zones that exposes nothing leaves the outside names, and their objects, to another.
  const leavesExposing =
    settings.zoneVisibility === 'private' &&
    settings.allowExpose.length === 0 &&
    innerKinds !== undefined &&
    typed.inner.length > 0 &&
    reader.text('expose') !== undefined;
  const expose = leavesExposing ? undefined : readExposeOptions(reader, service, settings);
  const outerKinds = readOuterKinds(reader, service, settings, expose);
  const outer = new Set(parseHostnames(typed.outer));
  const inner = new Set(parseHostnames(typed.inner));
  const parts: readonly string[] = reader.keywords('publish', PARTS) ?? (expose?.byPath ? ['service'] : DEFAULT_PARTS);
  const families = reader.keywords('ip-families', ['IPv4', 'IPv6']) ?? ['IPv4', 'IPv6'];
  const parseMaxValues = (text: string): number | undefined => parseWholeNumber(text, 1, LIMITS.maxValues);
  const isSplit = (hostname: string): boolean => innerKinds !== undefined && inner.has(hostname) && outer.has(hostname);
  const nameSets = [
    ...[...(leavesExposing ? [] : outer)].map((hostname): NameSet => ({
      hostname,
      kinds: outerKinds,
      usesTargets: true,
      internal: false,
      horizon: isSplit(hostname) ? 'public' : undefined,
    })),
    ...[...inner]
      .filter((hostname) => !outer.has(hostname) || isSplit(hostname))
      .map((hostname): NameSet => ({
        hostname,
        kinds: innerKinds ?? outerKinds,
        usesTargets: !innerKinds,
        internal: true,
        horizon: isSplit(hostname) ? 'private' : undefined,
      })),
  ].filter(({ horizon }) => !horizon || horizon === (settings.zoneVisibility ?? horizon));
  if (parts.includes('pod-srv') && !parts.includes('pods'))
    reader.remarks.push(`pod-srv in ${reader.fullName('publish')} does nothing while pods have no names; add pods.`);
  return {
    nameSets,
    ttl: reader.value('ttl', parseTtl, 'seconds or a duration such as 1m') ?? settings.ttl,
    lingerMs: reader.value('linger', parseLinger, 'a duration such as 10m, or 0') ?? settings.lingerMs,
    targets: reader.targets(),
    publish: {
      pods: parts.includes('pods'),
      service: parts.includes('service'),
      srv: parts.includes('srv'),
      'pod-srv': parts.includes('pod-srv'),
    },
    podNames: readPodNames(reader, settings),
    families: families.map((family) => (family === 'IPv4' ? 'A' : 'AAAA')),
    srvPorts: readSrvPorts(reader, service),
    maxValues:
      reader.value('max-values', parseMaxValues, `a whole number from 1 to ${LIMITS.maxValues}`) ?? settings.maxValues,
    txt: reader.txtValues(),
    resolve: reader.isTrue('resolve'),
    shared: reader.isTrue('shared'),
    expose,
    readiness: readReadiness(reader, service, settings),
    annotatePods: readAnnotatePods(reader, settings),
    setIdentifier: reader.value(
      'set-identifier',
      (text) => (/^[\x20-\x7e]{1,80}$/.test(text) ? text : undefined),
      'at most 80 ASCII characters',
    ),
    ...readProperties(reader, settings),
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
  // external-dns reads `access` only for node ports.
  const onNode = (): AddressKind[] =>
    asked ?? [reader.keyword('access', ['public', 'private']) === 'private' ? 'NodeInternalIP' : 'NodeExternalIP'];
  if (expose) return ['ExternalEndpoint', ...(expose.kind === 'NodePort' ? onNode() : [])];
  if (service.type === 'NodePort') return onNode();
  if (service.type !== 'LoadBalancer') return asked ?? [settings.publishHostIp ? 'HostIP' : 'PodIP'];
  if (asked) {
    reader.remarks.push(
      `${reader.fullName('endpoints-type')} is ignored, because a LoadBalancer Service's pods have the balancer's address; for other addresses, use internal-hostname with internal-endpoints-type.`,
    );
  }
  return ['Balancer'];
}

function readReadiness(
  reader: AnnotationReader,
  service: Service,
  settings: RecordSettings,
): ServiceConfig['readiness'] {
  if (reader.keyword('readiness', ['ready', 'serving']) === 'serving') return 'serving';
  return service.publishNotReadyAddresses || settings.alwaysPublishNotReady ? 'all' : 'ready';
}

function readAnnotatePods(reader: AnnotationReader, { allowAnnotatePods }: RecordSettings): boolean {
  const key = 'annotate-pods';
  const isAsked = reader.isTrue(key);
  if (isAsked && !allowAnnotatePods)
    reader.remarks.push(`${reader.fullName(key)} is ignored; have the administrator pass --allow-annotate-pods.`);
  return isAsked && allowAnnotatePods;
}

function parseTtl(typed: string): number | undefined {
  const seconds = Math.floor((parseMilliseconds(typed) ?? 0) / 1000);
  return seconds >= 1 && seconds <= LIMITS.ttl ? seconds : undefined;
}

function parseLinger(typed: string): number | undefined {
  const ms = parseMilliseconds(typed);
  return ms !== undefined && ms <= LIMITS.lingerMs ? ms : undefined;
}

function readPodNames(reader: AnnotationReader, settings: RecordSettings): ServiceConfig['podNames'] {
  const key = 'pod-name';
  const templates = reader.list(key, parseTemplate, `a full DNS name with any of ${PLACEHOLDERS.join(', ')}`, {
    most: LIMITS.podNameTemplates,
    split: splitTemplates,
  });
  if (!settings.clusterName && templates?.some(({ fields }) => fields.includes('cluster')))
    reader.fault(key, `${reader.fullName(key)} uses {cluster}, which has no value; set --cluster-name`);
  return reader.hasFault(key) ? undefined : (templates ?? [DEFAULT_POD_NAME]);
}

function readSrvPorts(reader: AnnotationReader, { ports }: Service): SrvPort[] | undefined {
  const parse = (typed: string): SrvPort | undefined => {
    const [, label, text = ''] =
      /^(?:_?([a-z0-9](?:[a-z0-9-]{0,60}[a-z0-9])?)=)?([a-z0-9-]+)$/.exec(typed.toLowerCase()) ?? [];
    const port = parseWholeNumber(text, 1, 65535) ?? text;
    const match =
      ports.find((it) => (it.name && it.name === port) || it.port === port) ??
      ports.find((it) => it.targetPort === port);
    // Hand-written slices can have ports that their Service does not list.
    if (!match) return ports.length === 0 && text ? { port, label } : undefined;
    return label || match.name ? { port: match.name, label } : undefined;
  };
  const valid = ports.map(({ name, port }) => (name ? `${name} (${port})` : `<label>=${port}`));
  const split = (text: string): string[] => splitList(text.replace(/\s+/g, ' ').replace(/ ?= ?/g, '='));
  const expected = `port or label=port${valid.length > 0 ? `, of ${anyOf(valid)}` : ''}`;
  const asked = reader.list('srv-ports', parse, expected, { most: LIMITS.srvPorts, split, keepsGoodItems: true });
  // The default is every named port, which would publish ports that the list was meant to leave out.
  return asked ?? (reader.hasFault('srv-ports') ? [] : undefined);
}

function readProperties(
  reader: AnnotationReader,
  { providerAnnotations }: RecordSettings,
): Pick<ServiceConfig, 'properties' | 'plainProperties' | 'isMultiValue'> {
  const given = reader.keysStartingWith('').flatMap((key) => {
    const role = providerAnnotations.get(key)?.role;
    const value = role && (role === 'routing' ? reader.text(key) : reader.keyword(key, ['true', 'false']));
    return value === undefined || (role === 'multi-value' && value === 'false') ? [] : { key, role, value };
  });
  const asProperties = (some: typeof given): Properties | undefined =>
    some.length > 0 ? Object.fromEntries(some.map(({ key, value }) => [key, value])) : undefined;
  return {
    properties: asProperties(given),
    plainProperties: asProperties(given.filter(({ role }) => role === 'proxy')),
    isMultiValue: given.some(({ role }) => role === 'multi-value'),
  };
}
