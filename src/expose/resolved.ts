import { isDnsName } from '../desired/addressing.ts';
import { AnnotationReader, parseTarget } from '../desired/annotations/reader.ts';
import { readResolveInCluster, RESOLVE_IN_CLUSTER } from '../desired/annotations/expose-options.ts';
import { nameOf, type Answer, type Service, type Slice } from '../desired/objects.ts';
import { exclusionOf } from '../desired/annotations/service-config.ts';
import { groupBy } from '../base/groups.ts';
import { compareText, quoted } from '../base/wording.ts';
import { wantNothing, type DesiredObjects, type ReconcileContext } from './context.ts';
import { STAY, type ServiceDecision } from '../plan/deletion.ts';
import { asClause } from './optional-informer.ts';
import { distinctLabel, ANNOTATIONS, annotationOn, type Wanted } from './objects.ts';
import { familyOf, sliceTemplate } from './templates.ts';

// `resolve-in-cluster`: slices of addresses beside a Service's slices of DNS names.

/** All that the API server accepts in one slice. */
const MOST_ENDPOINTS = 1000;

type LookUp = (name: string) => Answer | undefined;

/** `whenExcluded` is the decision for a Service that is gone, or is not this installation's. */
export function desiredResolvedSlices(
  service: Service | undefined,
  slices: readonly Slice[],
  context: ReconcileContext,
  { answer, whenExcluded }: { answer: LookUp; whenExcluded: ServiceDecision },
): DesiredObjects {
  const { settings } = context.desired;
  const exclusion = service && exclusionOf(service, settings);
  if (!service || exclusion === 'filtered' || exclusion === 'other-controller') return wantNothing(whenExcluded);
  if (context.desired.serviceState(service.key)?.doubt?.reason === 'invalid') return wantNothing(STAY);
  const reader = new AnnotationReader(service.annotations, settings.annotationPrefixes);
  if (!readResolveInCluster(reader, service, settings)) {
    // Under a prefix that is not read, it is what a wrong --annotation-prefix looks like.
    const isHidden = reader.text(RESOLVE_IN_CLUSTER) === undefined && mentions(service, RESOLVE_IN_CLUSTER);
    const reason = `${RESOLVE_IN_CLUSTER} has a prefix that is not read; check --annotation-prefix, or remove it`;
    return wantNothing(isHidden ? { kind: 'hold', reason } : { kind: 'delete', reason: 'annotation removed' });
  }
  if (!context.inventory.knows('EndpointSlice', service.namespace)) {
    const problem = context.inventory.problemWith('EndpointSlice', service.namespace);
    if (problem) context.notice('failed', `its DNS names cannot be resolved in the cluster: ${asClause(problem)}`);
    return wantNothing(STAY);
  }

  const named = slices.filter(({ addressType }) => addressType === 'FQDN');
  if (named.length === 0)
    context.notice(
      'waiting',
      `${RESOLVE_IN_CLUSTER} has nothing to resolve; add an EndpointSlice of addressType FQDN.`,
    );
  return {
    wanted: resolveSlices(service, named, context, answer),
    decideOn: () => ({ kind: 'delete', reason: 'no such address any more' }),
  };
}

/** Whether the Service has the annotation, under any prefix at all. */
export function mentions({ annotations }: Service, key: string): boolean {
  return Object.entries(annotations).some(([name, value]) => name.endsWith(`/${key}`) && value.trim() !== '');
}

/** The slices of addresses that a Service's slices of DNS names give now. */
export function resolveSlices(
  service: Service,
  slices: readonly Slice[],
  context: ReconcileContext,
  answer: LookUp,
): Wanted[] {
  return slices.flatMap((slice) => (slice.addressType === 'FQDN' ? resolve(service, slice, context, answer) : []));
}

function resolve(service: Service, slice: Slice, context: ReconcileContext, answer: LookUp): Wanted[] {
  const source = nameOf(slice.key);
  // Each endpoint's hostname says which name it came from, so a name that fails keeps its addresses through a restart.
  const written = groupBy(
    context.objects
      .filter((it) => annotationOn(it, 'resolves') === source)
      .flatMap(({ content }) => content.endpoints ?? []),
    ({ hostname }) => hostname,
  );
  const found = new Map<string, { addresses: [string]; conditions: { ready: boolean }; hostname: string }>();
  for (const { address: typed, ready } of slice.endpoints) {
    const name = parseTarget(typed);
    if (!name || !isDnsName(name)) {
      context.notice('skipped', `${quoted(typed)} is not a full DNS name; correct the EndpointSlice ${source}.`);
      continue;
    }
    const hostname = distinctLabel(name);
    const answered = answer(name);
    if (answered === 'forbidden') {
      context.notice(
        'skipped',
        `${name} is not looked up; have the administrator list its domain in --resolve-domains.`,
      );
      continue;
    }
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
      context.notice('skipped', `only ${MOST_ENDPOINTS} addresses of the EndpointSlice ${source} are used; split it.`);
    const template = sliceTemplate({
      name: `${distinctLabel(source)}-resolved`,
      service: service.name,
      family,
      ports: slice.ports,
      endpoints: endpoints.slice(0, MOST_ENDPOINTS),
    });
    return context.ownerLabels.put(service, { ...template, annotations: { [ANNOTATIONS.resolves]: source } });
  });
}
