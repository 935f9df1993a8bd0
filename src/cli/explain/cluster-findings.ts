import type { PublisherParts } from '../../controller/publisher.ts';
import { isWithin, parseName } from '../../dns/names.ts';
import { RECORD_TYPES } from '../../dns/record-set.ts';
import { describeExclusion } from '../../desired/annotations/service-config.ts';
import { noticesOfEndpoint } from '../../desired/endpoint-notices.ts';
import type { ResolvedEndpoint } from '../../desired/resolved-endpoint.ts';
import { distinctSpecs } from '../../desired/merge.ts';
import { namingOf } from '../../desired/naming.ts';
import { namespaceOf, type ServiceKey } from '../../desired/objects.ts';
import type { ServiceState } from '../../desired/service-state.ts';
import { roleAskedFor, type HostnameSpec } from '../../desired/hostname-spec.ts';
import { EXTERNAL_DNS_PREFIXES } from '../../desired/settings.ts';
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

export function serviceFinding(key: ServiceKey, { desired, source, board }: PublisherParts, name?: string): Finding {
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
  const { specs, notices, config } = serviceState;
  const isStopped = serviceState.isUnread || serviceState.doubt !== undefined;
  const facts = specs.map(
    ({ hostname, kinds }) => `${key} asks for ${hostname}, with ${config.expose?.kind ?? kinds.join(' or ')} addresses`,
  );
  const lookUps = board.current.filter(
    ({ service, kind, text }) => service === key && kind === 'failed' && text.includes('look-up'),
  );
  const remarks = [...notices.filter(({ kind }) => isStopped || kind === 'annotation'), ...lookUps].map(
    ({ text }) => `${key}: ${text}`,
  );
  if (isStopped) return { stage, facts: [...facts, ...remarks.slice(1)], problem: remarks[0] };
  const isAsked =
    name === undefined || desired.candidatesAt(name).length > 0 || specs.some((spec) => roleOf(spec, name));
  const problem = isAsked
    ? undefined
    : `${key} does not ask for ${name}; check its hostname, publish, pod-name and srv-ports annotations.`;
  return { stage, facts: [...facts, ...remarks], problem };
}

function describeEndpoint({ endpoint, pod }: ResolvedEndpoint): string {
  const node = endpoint.nodeName ?? pod?.nodeName;
  const who = endpoint.podName ? `${endpoint.podName} at ${endpoint.address}` : `the endpoint ${endpoint.address}`;
  return `${who}${node ? ` on ${node}` : ''}, ${endpoint.ready ? 'ready' : 'not ready'}${pod?.awaitsDns ? ', waiting at the readiness gate' : ''}`;
}

export function endpointFacts(resolvedEndpoints: readonly ResolvedEndpoint[]): string[] {
  return sortedBy(resolvedEndpoints, ({ endpoint }) => nameOrderOf(endpoint.podName ?? endpoint.address)).flatMap(
    (resolvedEndpoint) => [
      describeEndpoint(resolvedEndpoint),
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
  const roles = specs.map((spec) => roleOf(spec, name));
  if (!roles.some(Boolean)) return undefined;

  const gathers = roles.includes('service') || roles.includes('srv');
  const isNamedSo = ({ endpoint, pod }: ResolvedEndpoint, spec: HostnameSpec): boolean =>
    namingOf(spec, endpoint, pod).names.some((it) => it.name === name);
  const concerned = gathers
    ? resolvedEndpoints
    : published.flatMap((it) =>
        it.resolvedEndpoints.filter((resolvedEndpoint) => it.specs.some((spec) => isNamedSo(resolvedEndpoint, spec))),
      );
  const candidates = concerned
    .flatMap((resolvedEndpoint) => resolvedEndpoint.candidates)
    .filter((candidate) => candidate.name === name);
  const isInDoubt = !gathers && concerned.some(({ doubt }) => doubt);
  const facts = endpointFacts(concerned);
  if (candidates.length > 0 && !isInDoubt) return { stage, facts };

  const notice = concerned.flatMap(noticesOfEndpoint).find(({ kind }) => isInDoubt || kind !== 'annotation');
  if (notice) return { stage, facts, problem: notice.text };
  if (resolvedEndpoints.length === 0)
    return {
      stage,
      facts,
      problem: 'No pod of the Service has an address; check its selector, and that its pods are running.',
    };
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
