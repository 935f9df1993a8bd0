import type { PublisherParts } from '../../controller/publisher.ts';
import { isWithin, parseName } from '../../dns/names.ts';
import { RECORD_TYPES } from '../../dns/record-set.ts';
import { describeExclusion } from '../../desired/annotations/service-config.ts';
import { noticesOfEndpoint } from '../../desired/endpoint-notices.ts';
import type { ResolvedEndpoint } from '../../desired/resolved-endpoint.ts';
import { distinctSpecs } from '../../desired/merge.ts';
import { namingOf } from '../../desired/naming.ts';
import { nameOf, namespaceOf, type ServiceKey } from '../../desired/objects.ts';
import type { ServiceState } from '../../desired/service-state.ts';
import { noticeOfDoubt } from '../../desired/doubt.ts';
import { sentenceOf } from '../../desired/notice.ts';
import { ruleAgainst } from '../../ownership/name-rules.ts';
import { subjectNameOf, isPooledRole, roleAskedFor, type HostnameSpec } from '../../desired/hostname-spec.ts';
import { EXTERNAL_DNS_PREFIXES } from '../../desired/settings.ts';
import { UsageError } from '../../base/errors.ts';
import { splitList } from '../../base/typed.ts';
import { someOf } from '../../base/wording.ts';
import { nameOrderOf, sortedBy } from '../output/report.ts';
import type { Finding } from './finding.ts';

const EXCLUSION_REMEDIES = {
  unannotated: 'add poddns/hostname, or check --annotation-prefix',
  'not-headless': 'add poddns/hostname, or set clusterIP: None',
  filtered: 'check --label-filter, --annotation-filter and --service-type-filter',
  'other-controller': 'remove its controller annotation, or set it to poddns',
};

export const NO_PODS = 'No pod of the Service has an address; check its selector, and that its pods are running.';

function roleOf(spec: HostnameSpec, name: string): ReturnType<typeof roleAskedFor> {
  return RECORD_TYPES.map((type) => roleAskedFor(spec, name, type)).find(Boolean);
}

/** The Services that ask for a name or, failing that, come closest to it. */
export function servicesBehind(name: string, { desired, source }: PublisherParts): ServiceKey[] {
  const keysOf = (specs: HostnameSpec[]): ServiceKey[] => [...new Set(specs.map(({ service }) => service.key))];
  const offering = keysOf(distinctSpecs(desired.candidatesAt(name)));
  if (offering.length > 0) return offering;
  const specs = [...desired.allServiceStates()].flatMap((it) => it.specs);
  const asking = keysOf(specs.filter((spec) => roleOf(spec, name)));
  if (asking.length > 0) return asking;

  const mentionsName = (key: ServiceKey): boolean =>
    Object.entries(source.service(key)?.annotations ?? {})
      .filter(([annotation]) =>
        [...desired.settings.annotationPrefixes, ...EXTERNAL_DNS_PREFIXES].some((it) => annotation.startsWith(it)),
      )
      .flatMap(([, value]) => splitList(value))
      .some((typed) => typed.includes('.') && isWithin(name, parseName(typed) ?? typed));
  const known = [
    ...[...desired.allServiceStates()].map(({ service }) => service.key),
    ...[...desired.allExclusions()].map(([key]) => key),
  ];
  return [
    ...new Set([...keysOf(specs.filter(({ hostname }) => isWithin(name, hostname))), ...known.filter(mentionsName)]),
  ];
}

/** The Service that a name with no namespace stands for. Published Services come before others. */
export function findService(name: string, { desired }: PublisherParts): ServiceKey {
  const published = [...desired.allServiceStates()].map(({ service }) => service.key);
  const others = [...desired.allExclusions()].map(([key]) => key);
  const [found = []] = [published, others]
    .map((keys) => keys.filter((key) => nameOf(key) === name).sort())
    .filter(({ length }) => length > 0);
  if (found.length > 1)
    throw new UsageError(`Several Services are named ${name} (${someOf(found, 10)}); pass one as namespace/service.`);
  if (found[0]) return found[0];
  throw new UsageError(`No Service is named ${name}; pass a full DNS name or namespace/service, or check --namespace.`);
}

export function serviceFinding(key: ServiceKey, { desired, source, resolver }: PublisherParts, name?: string): Finding {
  const stage = 'Service';
  const serviceState = desired.serviceState(key);
  const exclusion = desired.exclusion(key);
  if (exclusion)
    return {
      stage,
      facts: [],
      problem: `${key} is not published: ${describeExclusion(exclusion)}; ${EXCLUSION_REMEDIES[exclusion]}.`,
    };
  if (!serviceState) {
    const reason = source.coversNamespace(namespaceOf(key))
      ? 'was not found; check its name and namespace'
      : 'is outside --namespace';
    return { stage, facts: [], problem: `The Service ${key} ${reason}.` };
  }
  const { specs, notices, doubts, doubt } = serviceState;
  const asked = specs.map(
    ({ hostname, addressSource = 'PodIP', horizon }) =>
      `${key} asks for ${hostname}, with ${addressSource.replaceAll('+', ', ')} addresses${horizon ? ` in ${horizon} zones` : ''}`,
  );
  const sentences = [
    ...doubts.filter(({ scope }) => scope !== 'endpoint').map((it) => noticeOfDoubt(key, it)),
    ...notices.filter(({ kind }) => kind === 'annotation'),
  ].map(sentenceOf);
  const lookUps = resolver.problemsOf(key).map((text) => `${key}: ${text}`);
  const refusals = specs.flatMap(({ hostname }) => {
    const rule = ruleAgainst(hostname, 'A', namespaceOf(key), desired.settings.namespaceDomains);
    return rule ? { hostname, text: `${hostname} is refused: ${rule}.` } : [];
  });
  const isAsked =
    name === undefined || desired.candidatesAt(name).length > 0 || specs.some((spec) => roleOf(spec, name));
  // For one name, only a doubt about the whole Service is the problem, unless nothing else accounts for the name.
  const chief =
    doubt ?? (name === undefined || !isAsked ? doubts.find(({ scope }) => scope !== 'endpoint') : undefined);
  const problem =
    (chief && sentenceOf(noticeOfDoubt(key, chief))) ??
    refusals.find(({ hostname }) => name === undefined || isWithin(name, hostname))?.text ??
    (isAsked
      ? undefined
      : `${key} does not ask for ${name}; check its hostname, publish, pod-name and srv-ports annotations.`);
  const facts = [...new Set([...asked, ...sentences, ...lookUps, ...refusals.map(({ text }) => text)])];
  return { stage, facts: facts.filter((it) => it !== problem), problem };
}

function describeEndpoint(resolved: ResolvedEndpoint): string {
  const { endpoint, pod } = resolved;
  if (endpoint.isPredicted) return `${pod?.hostname ?? 'a pod'}, predicted from its workload`;
  const node = endpoint.nodeName ?? pod?.nodeName;
  const who = endpoint.podName ? `${endpoint.podName} at ${endpoint.address}` : `the endpoint ${endpoint.address}`;
  return `${who}${node ? ` on ${node}` : ''}, ${describeReadiness(resolved)}${pod?.awaitsDns ? ', waiting at the readiness gate' : ''}`;
}

/** With publishNotReadyAddresses a slice calls every pod ready, and only `serving` tells whether it is. */
function describeReadiness({ endpoint: { ready, serving = ready }, candidates }: ResolvedEndpoint): string {
  if (ready && serving) return 'ready';
  const state = serving ? 'terminating' : 'not ready';
  const [first] = candidates;
  if (!first) return state;
  const { service, config } = first.spec;
  if (!first.origin.ready) return `${state}, so it has only its own records`;
  if (config.readiness === 'serving') return `${state}, but published because of the readiness annotation`;
  const setting = service.publishNotReadyAddresses
    ? 'publishNotReadyAddresses'
    : '--always-publish-not-ready-addresses';
  return `${state}, but published because of ${setting}`;
}

/** What `poddns/annotate-pods` tells the pod. */
function annotationFacts({ advertised }: ResolvedEndpoint): string[] {
  if (!advertised) return [];
  const pending = advertised.isWritten ? '' : ' (run writes it once the name is live)';
  return Object.entries(advertised.annotations).map(([key, value]) => `  ${key}: ${value}${pending}`);
}

export function endpointFacts(resolvedEndpoints: readonly ResolvedEndpoint[]): string[] {
  return sortedBy(resolvedEndpoints, ({ endpoint }) => nameOrderOf(endpoint.podName ?? endpoint.address)).flatMap(
    (resolvedEndpoint) => [
      describeEndpoint(resolvedEndpoint),
      ...annotationFacts(resolvedEndpoint),
      ...new Set(noticesOfEndpoint(resolvedEndpoint).map(({ text }) => `  ${text}`)),
    ],
  );
}

/** The pods behind a name. Undefined where the Service has already said why there are none. */
export function podFinding(name: string, serviceStates: readonly ServiceState[]): Finding | undefined {
  const stage = 'Pod';
  const published = serviceStates.filter(({ isUnread, doubt }) => !isUnread && !doubt);
  const specs = published.flatMap((it) => it.specs);
  const resolvedEndpoints = published.flatMap((it) => it.resolvedEndpoints);
  const hasCandidate = ({ candidates }: ResolvedEndpoint): boolean => candidates.some((it) => it.name === name);
  const roles = specs.flatMap((spec) => roleOf(spec, name) ?? []);
  if (roles.length === 0 && !resolvedEndpoints.some(hasCandidate)) return undefined;

  const gathers = roles.some(isPooledRole);
  const podName = roles.includes('pod-srv') ? subjectNameOf(name, 'SRV') : name;
  const isNamedSo = ({ endpoint, pod }: ResolvedEndpoint, spec: HostnameSpec): boolean =>
    namingOf(spec, endpoint, pod).names.some((it) => it.name === podName);
  const concerned = gathers
    ? resolvedEndpoints
    : published.flatMap((it) =>
        it.resolvedEndpoints.filter(
          (resolved) => hasCandidate(resolved) || it.specs.some((spec) => isNamedSo(resolved, spec)),
        ),
      );
  // A Service's own target stands at its hostname whatever its pods do.
  const hasOwnRecords = specs.some(({ hostname, config }) => hostname === name && config.targets !== undefined);
  const isInDoubt = !gathers && concerned.some(({ doubt }) => doubt);
  const facts = endpointFacts(concerned);
  if (concerned.some(hasCandidate) && !isInDoubt) return { stage, facts };
  if (hasOwnRecords && !concerned.some(({ doubt }) => doubt)) return facts.length > 0 ? { stage, facts } : undefined;

  const notice = concerned.flatMap(noticesOfEndpoint).find(({ kind }) => isInDoubt || kind !== 'annotation');
  if (notice) return { stage, facts, problem: notice.text };
  if (resolvedEndpoints.length === 0) return { stage, facts, problem: NO_PODS };
  if (gathers && !resolvedEndpoints.some(({ endpoint }) => endpoint.ready))
    return { stage, facts, problem: 'No pod is ready, and this name holds only ready ones.' };
  if (concerned.length > 0)
    return { stage, facts, problem: 'No pod has an address or port for this name; check ip-families and srv-ports.' };
  const names = [
    ...new Set(
      resolvedEndpoints.flatMap((resolvedEndpoint) =>
        resolvedEndpoint.candidates.filter(({ role }) => role === 'pod').map((candidate) => candidate.name),
      ),
    ),
  ];
  const others = names.length > 0 ? `; the pods' names are ${someOf(sortedBy(names, nameOrderOf), 5)}` : '';
  return { stage, facts, problem: `No pod with an address has this name${others}.` };
}
