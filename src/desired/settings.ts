import type { DomainFilter } from '../dns/names.ts';
import type { AnnotationRole, RecordType } from '../dns/record-set.ts';
import type { Selector } from './selector.ts';

export const OWN_PREFIX = 'poddns/';
export const EXTERNAL_DNS_PREFIXES = ['external-dns.kubernetes.io/', 'external-dns.alpha.kubernetes.io/'];

/** An annotation that some provider declares. */
export interface ProviderAnnotation {
  readonly role: AnnotationRole;
  /** Whether that provider is the chosen one. */
  readonly isInUse: boolean;
}

/** One side of a split horizon. */
export type Horizon = 'public' | 'private';

/** One entry of `--namespace-domains`. */
export interface NamespaceDomain {
  /** A name, or `*` for every namespace. */
  readonly namespace: string;
  /** It may hold `{namespace}`. */
  readonly domain: string;
}

/** The administrator's choices that shape records. */
export interface RecordSettings {
  /** In order of precedence, starting with our own. */
  readonly annotationPrefixes: readonly string[];
  readonly ttl: number;
  readonly maxValues: number;
  readonly maxRecords: number;
  readonly lingerMs: number;
  /** No name outlasts its pod or its Service, whatever the linger. Exposing objects still do. */
  readonly neverParks?: boolean;
  readonly publishHostIp: boolean;
  readonly alwaysPublishNotReady: boolean;
  readonly clusterName: string | undefined;
  readonly fqdnTemplates: readonly string[];
  /** What a hostname annotation does to the templates' names. */
  readonly hostnameAnnotation: 'replaces' | 'adds' | 'ignored';
  readonly labelFilter: Selector | undefined;
  readonly annotationFilter: Selector | undefined;
  /** Empty allows every type. */
  readonly serviceTypes: readonly string[];
  readonly recordTypes: readonly RecordType[];
  readonly domainFilter: DomainFilter;
  /** Empty lets every namespace use every domain. */
  readonly namespaceDomains: readonly NamespaceDomain[];
  readonly providerAnnotations: ReadonlyMap<string, ProviderAnnotation>;
  /** The values of `--allow-expose`. */
  readonly allowExpose: readonly string[];
  /** Empty stands for the default list. */
  readonly exposeAnnotationPrefixes: readonly string[];
  readonly allowAnnotatePods: boolean;
  readonly createPtr: boolean;
  /** Who reads this installation's zones, if the administrator has said. */
  readonly zoneVisibility: Horizon | undefined;
}

/** Input past these is refused, so that one tenant cannot exhaust the controller. */
export const LIMITS = {
  annotationLength: 8192,
  hostnames: 32,
  podNameTemplates: 8,
  srvPorts: 32,
  targets: 100,
  maxValues: 4000,
  ttl: 2 ** 31 - 1,
  lingerMs: 365 * 86_400_000,
} as const;
