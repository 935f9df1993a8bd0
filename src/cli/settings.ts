import { isIP } from 'node:net';
import { crc32 } from 'node:zlib';
import { PROVIDERS } from '../../providers/index.ts';
import type { ProviderDefinition } from '../provider/definition.ts';
import { isLegalName, parseName, type DomainFilter } from '../dns/names.ts';
import { RECORD_TYPES } from '../dns/record-set.ts';
import { Owner } from '../ownership/owner.ts';
import { TYPE_PLACEHOLDER } from '../ownership/marker-names.ts';
import { UsageError } from '../base/errors.ts';
import { parseSelector, type Selector } from '../desired/selector.ts';
import { EXTERNAL_DNS_PREFIXES, OWN_PREFIX, type NamespaceDomain, type RecordSettings } from '../desired/settings.ts';
import { asLabel, renderFqdnTemplate } from '../desired/annotations/template.ts';
import { splitList } from '../base/typed.ts';
import { quoted } from '../base/wording.ts';
import type { Config } from '../controller/assembly.ts';
import type { Goal } from '../plan/round.ts';
import type { Flags } from './flags.ts';

// Flags, checked and turned into what each layer takes.

function reject(flag: string, value: string, expected: string): never {
  throw new UsageError(`--${flag} has the bad value ${quoted(value)}; use ${expected}.`);
}

export function providerOf({ provider: name }: Flags): ProviderDefinition & { readonly name: string } {
  if (name === undefined) {
    throw new UsageError(`--provider is missing; pass one of ${PROVIDERS.flatMap(({ names }) => names).join(', ')}.`);
  }
  return { ...(PROVIDERS.find(({ names }) => names.includes(name)) as ProviderDefinition), name };
}

export function domainsOf(flags: Flags, flag: 'domain-filter' | 'exclude-domains' | 'resolve-domains'): string[] {
  return flags[flag].flatMap(splitList).map((typed) => {
    const [, below, rest = ''] = /^(\*?\.)?(.*)$/s.exec(typed) ?? [];
    return (below ? '.' : '') + (parseName(rest) ?? reject(flag, typed, 'a domain such as example.com'));
  });
}

export function domainFilterOf(flags: Flags): DomainFilter {
  return { include: domainsOf(flags, 'domain-filter'), exclude: domainsOf(flags, 'exclude-domains') };
}

export function namespacesOf(flags: Flags): string[] {
  const check = (name: string): string =>
    /^[a-z0-9][a-z0-9-]{0,62}$/.test(name) ? name : reject('namespace', name, "a namespace's name");
  return [...new Set(flags.namespace.flatMap(splitList).map(check))];
}

export function resolversOf(flags: Flags): string[] {
  return flags.resolver.map((typed) => {
    const [, bracketed, plain, port = '53'] = /^(?:\[(.+)\]|([^:]+))(?::(\d{1,5}))?$/.exec(typed) ?? [];
    const isValid =
      isIP(typed) > 0 || (isIP(bracketed ?? plain ?? '') > 0 && Number(port) >= 1 && Number(port) <= 65_535);
    return isValid ? typed : reject('resolver', typed, 'an IP address with an optional port, such as 10.0.0.2:53');
  });
}

function selectorOf(flags: Flags, flag: 'label-filter' | 'annotation-filter'): Selector | undefined {
  const typed = flags[flag];
  return typed === undefined
    ? undefined
    : (parseSelector(typed) ?? reject(flag, typed, 'a selector such as "tier=db,env in (prod,test)"'));
}

function parseNamespaceDomain(typed: string): NamespaceDomain {
  const [, namespace, rest = ''] = /^(\*|[a-z0-9][a-z0-9-]{0,62})=(.+)$/.exec(typed.toLowerCase()) ?? [];
  // Each label is checked alone, since a label with the placeholder is not a legal name yet.
  const labels = rest.replace(/\.$/, '').split('.');
  const domain = labels.map((label) => (/^[\x21-\x7e]*$/.test(label) ? label : parseName(label))).join('.');
  if (namespace && parseName(domain.replaceAll('{namespace}', 'a'))) return { namespace, domain };
  return reject(
    'namespace-domains',
    typed,
    'NAMESPACE=DOMAIN, such as data=db.example.com or *={namespace}.example.com',
  );
}

export function configOf(flags: Flags, goal: Goal = { kind: 'sync' }): Config {
  return {
    records: recordSettingsOf(flags),
    plan: { goal, policy: flags.policy, prune: flags.prune },
    namespaces: namespacesOf(flags),
    resolveDomains: domainsOf(flags, 'resolve-domains'),
    exposeMaxPods: flags['expose-max-pods'],
  };
}

export function recordSettingsOf(flags: Flags): RecordSettings {
  const prefix = flags['annotation-prefix'];
  const fqdnTemplates = flags['fqdn-template'];
  for (const template of fqdnTemplates) {
    if (renderFqdnTemplate(template, 'a', 'b').every((name) => parseName(name)?.includes('.'))) continue;
    reject('fqdn-template', template, 'a full DNS name with only {{.Name}} and {{.Namespace}} in it');
  }
  if (flags['ignore-hostname-annotation'] && fqdnTemplates.length === 0) {
    throw new UsageError(
      '--ignore-hostname-annotation would leave no Service with a name; add --fqdn-template, or remove it.',
    );
  }
  const managed: readonly string[] = flags['managed-record-types'];
  return {
    annotationPrefixes: [...new Set([OWN_PREFIX, ...(prefix ? [prefix.replace(/\/?$/, '/')] : EXTERNAL_DNS_PREFIXES)])],
    ttl: Math.floor(flags.ttl / 1000),
    maxValues: flags['max-values'],
    maxRecords: flags['max-records'],
    lingerMs: flags.linger,
    publishHostIp: flags['publish-host-ip'],
    alwaysPublishNotReady: flags['always-publish-not-ready-addresses'],
    clusterName: flags['cluster-name'] ?? flags['txt-owner-id'],
    fqdnTemplates,
    hostnameAnnotation: flags['ignore-hostname-annotation']
      ? 'ignored'
      : flags['combine-fqdn-annotation']
        ? 'adds'
        : 'replaces',
    labelFilter: selectorOf(flags, 'label-filter'),
    annotationFilter: selectorOf(flags, 'annotation-filter'),
    serviceTypes: flags['service-type-filter'],
    recordTypes: RECORD_TYPES.filter(
      (type) => (managed.length === 0 || managed.includes(type)) && !flags['exclude-record-types'].includes(type),
    ),
    domainFilter: domainFilterOf(flags),
    namespaceDomains: flags['namespace-domains']
      .flatMap((it) => splitList(it.replace(/\s*=\s*/g, '=')))
      .map(parseNamespaceDomain),
    providerAnnotations: new Map(
      PROVIDERS.flatMap(({ names, annotations = {} }) =>
        Object.entries(annotations).map(([key, role]) => [
          key,
          { role, isInUse: names.includes(flags.provider ?? '') },
        ]),
      ),
    ),
    exposeAnnotationPrefixes: flags['expose-annotation-prefixes'],
    allowAnnotatePods: flags['allow-annotate-pods'],
    createPtr: flags['create-ptr'],
    zoneVisibility: flags['zone-visibility'],
    allowExpose: flags['allow-expose'],
  };
}

/** A marker has no escaping, so its separators cannot be in a value. */
export function markerWord(flag: string, value: string): string {
  return /^[\x21-\x7e]{1,128}$/.test(value) && !/[,="\\]/.test(value)
    ? value
    : reject(flag, value, 'up to 128 ASCII characters with no space, comma, quote, backslash or equals sign');
}

export function ownerIdOf(flags: Flags): string {
  const id = flags['txt-owner-id'];
  if (id) return markerWord('txt-owner-id', id);
  throw new UsageError(
    'An owner id is required, to tell our records from all others; pass --txt-owner-id with a name that no other cluster uses.',
  );
}

export function ownerOf(flags: Flags, cluster: string, anyCluster: boolean): Owner {
  const [prefix = '', suffix = '', wildcardReplacement = ''] = [
    flags['txt-prefix'],
    flags['txt-suffix'],
    flags['txt-wildcard-replacement'],
  ].map((value) => value?.toLowerCase());
  if (prefix && suffix) throw new UsageError('--txt-prefix and --txt-suffix cannot both be set; remove one.');
  const legal = "letters, digits, '-', '_', '.' and %{record_type}";
  if (!isLegalName(`${prefix}a`.replaceAll(TYPE_PLACEHOLDER, 'a'))) reject('txt-prefix', prefix, legal);
  if (!isLegalName(`a${suffix}`.replaceAll(TYPE_PLACEHOLDER, 'a'))) reject('txt-suffix', suffix, legal);
  if (!/^[\w-]{0,63}$/.test(wildcardReplacement))
    reject('txt-wildcard-replacement', wildcardReplacement, 'one DNS label');
  return new Owner({
    id: ownerIdOf(flags),
    cluster: markerWord('cluster-id', cluster),
    anyCluster,
    prefix,
    suffix,
    wildcardReplacement,
    migrateFrom: flags['migrate-from-txt-owner'],
    aesKey: aesKeyOf(flags['txt-encrypt-aes-key']),
  });
}

function aesKeyOf(typed: string | undefined): Buffer | undefined {
  if (typed === undefined) return undefined;
  const key = [Buffer.from(typed), Buffer.from(typed, 'base64')].find(({ length }) => length === 32);
  if (!key)
    throw new UsageError(
      'The key of --txt-encrypt-aes-key is not 32 bytes, raw or in base64; use the one that external-dns has.',
    );
  return key;
}

/** `ownNamespace` is the pod's, or else the kubeconfig context's. */
export function leaseOf(flags: Flags, ownNamespace: string | undefined): { namespace: string; name: string } {
  const id = ownerIdOf(flags);
  // Owner ids that differ only in what a name cannot hold must not share a lease.
  const name = asLabel(id) === id ? id : [asLabel(id), crc32(id).toString(16)].filter(Boolean).join('-');
  return { namespace: flags['leader-elect-namespace'] ?? ownNamespace ?? 'default', name: `poddns-${name}` };
}
