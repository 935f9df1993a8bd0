import type { PublisherParts } from '../../controller/publisher.ts';
import { isWithin, parseName } from '../../dns/names.ts';
import { RECORD_TYPES } from '../../dns/record-set.ts';
import { describeExclusion } from '../../plan/fate.ts';
import { parseTarget } from '../../records/annotation-reader.ts';
import type { Member } from '../../records/member.ts';
import { distinctRequests } from '../../records/merge.ts';
import { namingOf } from '../../records/naming.ts';
import { namespaceOf, type ServiceKey } from '../../records/objects.ts';
import type { Publication } from '../../records/publication.ts';
import { roleAskedFor, type Request } from '../../records/request.ts';
import { EXTERNAL_DNS_PREFIXES } from '../../records/settings.ts';
import { splitList } from '../../util/typed.ts';
import { someOf } from '../../util/wording.ts';
import { nameOrderOf, sortedBy } from '../output/report.ts';
import type { Finding } from './finding.ts';

const EXCLUSION_REMEDIES = {
  unannotated: 'add poddns/hostname, or check --annotation-prefix',
  'not-headless': 'add poddns/hostname, or set clusterIP: None',
  filtered: 'check --label-filter, --annotation-filter and --service-type-filter',
  'other-controller': 'remove its controller annotation, or set it to poddns',
};

function roleOf(request: Request, name: string): ReturnType<typeof roleAskedFor> {
  return RECORD_TYPES.map((type) => roleAskedFor(request, name, type)).find(Boolean);
}

/** The Services that ask for a name or, failing that, come closest to it. */
export function servicesBehind(name: string, { catalog, source }: PublisherParts): ServiceKey[] {
  const keysOf = (requests: Request[]): ServiceKey[] => [...new Set(requests.map(({ service }) => service.key))];
  const offering = keysOf(distinctRequests(catalog.offersAt(name)));
  if (offering.length > 0) return offering;
  const requests = [...catalog.allPublications()].flatMap((it) => it.requests);
  const asking = keysOf(requests.filter((request) => roleOf(request, name)));
  if (asking.length > 0) return asking;

  const mentionsName = (key: ServiceKey): boolean =>
    Object.entries(source.service(key)?.annotations ?? {})
      .filter(([annotation]) =>
        [...catalog.settings.annotationPrefixes, ...EXTERNAL_DNS_PREFIXES].some((it) => annotation.startsWith(it)),
      )
      .flatMap(([, value]) => splitList(value))
      .some((typed) => typed.includes('.') && isWithin(name, parseName(typed) ?? typed));
  const known = [
    ...[...catalog.allPublications()].map(({ service }) => service.key),
    ...[...catalog.allExclusions()].map(([key]) => key),
  ];
  return [
    ...new Set([...keysOf(requests.filter(({ hostname }) => isWithin(name, hostname))), ...known.filter(mentionsName)]),
  ];
}

export function serviceFinding(key: ServiceKey, { catalog, source, board }: PublisherParts, name?: string): Finding {
  const stage = 'Service';
  const publication = catalog.publication(key);
  const exclusion = catalog.exclusion(key);
  if (exclusion)
    return {
      stage,
      facts: [],
      problem: `${key} is not published: ${describeExclusion(exclusion)}; ${EXCLUSION_REMEDIES[exclusion]}.`,
    };
  if (!publication) {
    const reason = source.coversNamespace(namespaceOf(key))
      ? 'was not found; check its name and namespace'
      : 'is outside --namespace';
    return { stage, facts: [], problem: `The Service ${key} ${reason}.` };
  }
  const { requests, state, notices, config } = publication;
  const facts = requests.map(
    ({ hostname, kinds }) => `${key} asks for ${hostname}, with ${config.expose?.kind ?? kinds.join(' or ')} addresses`,
  );
  const lookUps = board.current.filter(
    ({ service, kind, text }) => service === key && kind === 'failed' && text.includes('look-up'),
  );
  const remarks = [...notices.filter(({ kind }) => state !== 'published' || kind === 'annotation'), ...lookUps].map(
    ({ text }) => `${key}: ${text}`,
  );
  if (state !== 'published') return { stage, facts: [...facts, ...remarks.slice(1)], problem: remarks[0] };
  const isAsked =
    name === undefined || catalog.offersAt(name).length > 0 || requests.some((request) => roleOf(request, name));
  const problem = isAsked
    ? undefined
    : `${key} does not ask for ${name}; check its hostname, publish, pod-name and srv-ports annotations.`;
  return { stage, facts: [...facts, ...remarks], problem };
}

function describeMember({ endpoint, pod }: Member): string {
  const node = endpoint.nodeName ?? pod?.nodeName;
  const who = endpoint.podName ? `${endpoint.podName} at ${endpoint.address}` : `the endpoint ${endpoint.address}`;
  return `${who}${node ? ` on ${node}` : ''}, ${endpoint.ready ? 'ready' : 'not ready'}${pod?.awaitsDns ? ', waiting at the readiness gate' : ''}`;
}

export function memberFacts(members: readonly Member[]): string[] {
  return sortedBy(members, ({ endpoint }) => nameOrderOf(endpoint.podName ?? endpoint.address)).flatMap((member) => [
    describeMember(member),
    ...new Set(member.notices.map(({ text }) => `  ${text}`)),
  ]);
}

/** The pods behind a name. Undefined where the Service has already said why there are none. */
export function podFinding(name: string, publications: readonly Publication[]): Finding | undefined {
  const stage = 'Pod';
  const published = publications.filter(({ state }) => state === 'published');
  const requests = published.flatMap((it) => it.requests);
  const members = published.flatMap((it) => it.members);
  const roles = requests.map((request) => roleOf(request, name));
  if (!roles.some(Boolean)) return undefined;

  const gathers = roles.includes('service') || roles.includes('srv');
  const isNamedSo = ({ endpoint, pod }: Member, request: Request): boolean =>
    namingOf(request, endpoint, parseTarget(endpoint.address) ?? endpoint.address, pod).names.some(
      (it) => it.name === name,
    );
  const concerned = gathers
    ? members
    : published.flatMap((it) =>
        it.members.filter((member) => it.requests.some((request) => isNamedSo(member, request))),
      );
  const offers = concerned.flatMap((member) => member.offers).filter((offer) => offer.name === name);
  const isInDoubt = offers.some(({ type }) => ['unknown', 'frozen', 'held'].includes(type));
  const facts = memberFacts(concerned);
  if (offers.length > 0 && !isInDoubt) return { stage, facts };

  const notice = concerned
    .flatMap(({ notices }) => notices)
    .find(({ kind }) => (isInDoubt ? kind === 'waiting' : kind !== 'annotation'));
  if (notice) return { stage, facts, problem: notice.text };
  if (members.length === 0)
    return {
      stage,
      facts,
      problem: 'No pod of the Service has an address; check its selector, and that its pods are running.',
    };
  if (gathers && !members.some(({ endpoint }) => endpoint.ready))
    return { stage, facts, problem: 'No pod is ready, and this name holds only ready ones.' };
  if (concerned.length > 0)
    return { stage, facts, problem: 'No pod has an address or port for this name; check ip-families and srv-ports.' };
  const names = [
    ...new Set(
      members.flatMap((member) => member.offers.filter(({ role }) => role === 'pod').map((offer) => offer.name)),
    ),
  ];
  const others = names.length > 0 ? `; the pods' names are ${someOf(sortedBy(names, nameOrderOf), 5)}` : '';
  return { stage, facts, problem: `No pod with an address has this name${others}.` };
}
