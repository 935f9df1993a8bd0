import { isDnsName } from '../desired/addressing.ts';
import { AnnotationReader, parseTarget } from '../desired/annotations/reader.ts';
import { readResolveInCluster, RESOLVE_IN_CLUSTER } from '../desired/annotations/expose-options.ts';
import { nameOf, type Answer, type Service, type Slice } from '../desired/objects.ts';
import { exclusionOf } from '../desired/annotations/service-config.ts';
import { groupBy } from '../base/groups.ts';
import { compareText, quoted } from '../base/wording.ts';
import { only, type Design, type Site } from './design.ts';
import { STAY, type ServiceDecision } from '../plan/deletion.ts';
import { asClause } from './optional-informer.ts';
import { distinctLabel, NOTES, noteOn, type Wanted } from './objects.ts';
import { familyOf, sliceShape } from './shapes.ts';

// `resolve-in-cluster`: slices of addresses beside a Service's slices of DNS names.

/** All that the API server accepts in one slice. */
const MOST_ENDPOINTS = 1000;

type LookUp = (name: string) => Answer | undefined;

/** `whenExcluded` is the verdict on a Service that is gone, or is not this installation's. */
export function designResolved(
  service: Service | undefined,
  slices: readonly Slice[],
  site: Site,
  { answer, whenExcluded }: { answer: LookUp; whenExcluded: ServiceDecision },
): Design {
  const { settings } = site.desired;
  const exclusion = service && exclusionOf(service, settings);
  if (!service || exclusion === 'filtered' || exclusion === 'other-controller') return only(whenExcluded);
  if (site.desired.serviceState(service.key)?.doubt?.reason === 'invalid') return only(STAY);
  const reader = new AnnotationReader(service.annotations, settings.annotationPrefixes);
  if (!readResolveInCluster(reader, service, settings)) {
    // Under a prefix that is not read, it is what a wrong --annotation-prefix looks like.
    const isHidden = reader.text(RESOLVE_IN_CLUSTER) === undefined && mentions(service, RESOLVE_IN_CLUSTER);
    const reason = `${RESOLVE_IN_CLUSTER} has a prefix that is not read; check --annotation-prefix, or remove it`;
    return only(isHidden ? { kind: 'hold', reason } : { kind: 'delete', reason: 'annotation removed' });
  }
  if (!site.inventory.knows('EndpointSlice', service.namespace)) {
    const problem = site.inventory.problemWith('EndpointSlice', service.namespace);
    if (problem) site.notice('failed', `its DNS names cannot be resolved in the cluster: ${asClause(problem)}`);
    return only(STAY);
  }

  const named = slices.filter(({ addressType }) => addressType === 'FQDN');
  if (named.length === 0)
    site.notice('waiting', `${RESOLVE_IN_CLUSTER} has nothing to resolve; add an EndpointSlice of addressType FQDN.`);
  return {
    wanted: named.flatMap((slice) => resolve(service, slice, site, answer)),
    decideOn: () => ({ kind: 'delete', reason: 'no such address any more' }),
  };
}

/** Whether the Service has the annotation, under any prefix at all. */
export function mentions({ annotations }: Service, key: string): boolean {
  return Object.entries(annotations).some(([name, value]) => name.endsWith(`/${key}`) && value.trim() !== '');
}

function resolve(service: Service, slice: Slice, site: Site, answer: LookUp): Wanted[] {
  const source = nameOf(slice.key);
  // Each endpoint's hostname says which name it came from, so a name that fails keeps its addresses through a restart.
  const written = groupBy(
    site.objects.filter((it) => noteOn(it, 'resolves') === source).flatMap(({ content }) => content.endpoints ?? []),
    ({ hostname }) => hostname,
  );
  const found = new Map<string, { addresses: [string]; conditions: { ready: boolean }; hostname: string }>();
  for (const { address: typed, ready } of slice.endpoints) {
    const name = parseTarget(typed);
    if (!name || !isDnsName(name)) {
      site.notice('skipped', `${quoted(typed)} is not a full DNS name; correct the EndpointSlice ${source}.`);
      continue;
    }
    const hostname = distinctLabel(name);
    const answered = answer(name);
    if (answered === 'forbidden')
      site.notice('skipped', `${name} is not looked up; have the operator list its domain in --resolve-domains.`);
    const addresses =
      typeof answered === 'object' ? answered : (written.get(hostname) ?? []).flatMap((it) => it.addresses);
    // The API server refuses an IPv4 address in IPv6 form, and the slice with it.
    for (const address of addresses.filter((it) => !/^::ffff:[^:]*:?[^:]*$/.test(it)))
      if (!found.get(address)?.conditions.ready)
        found.set(address, { addresses: [address], conditions: { ready }, hostname });
  }

  const sorted = [...found].sort(([left], [right]) => compareText(left, right)).map(([, endpoint]) => endpoint);
  return [...groupBy(sorted, ({ addresses }) => familyOf(addresses[0]))].map(([family, endpoints]) => {
    if (endpoints.length > MOST_ENDPOINTS)
      site.notice('skipped', `only ${MOST_ENDPOINTS} addresses of the EndpointSlice ${source} are used; split it.`);
    const shape = sliceShape({
      name: `${distinctLabel(source)}-resolved`,
      service: service.name,
      family,
      ports: slice.ports,
      endpoints: endpoints.slice(0, MOST_ENDPOINTS),
    });
    return site.ownerLabels.put(service, { ...shape, annotations: { [NOTES.resolves]: source } });
  });
}
