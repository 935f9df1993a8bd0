import type { HostnameSpec } from '../desired/hostname-spec.ts';
import type { WantedSet } from '../desired/merge.ts';
import { namespaceOf, type Service, type ServiceKey } from '../desired/objects.ts';
import { parentOf, passesFilter } from '../dns/names.ts';
import { answersWithAddresses } from '../dns/record-set.ts';
import { ruleAgainst } from '../ownership/name-rules.ts';
import { diffName } from '../plan/differ.ts';
import { diffContextOf } from '../plan/round.ts';
import { delegationAbove, type PlanZone } from '../plan/zones.ts';
import type { ReconcileContext, ZonePlanning } from './context.ts';

// A host is routed only if the Service may publish that name. The rules are those of the records.

/**
 * `refused` closes an existing route. `unverified` opens none but closes none, because a wrong filter or a provider's
 * outage would look the same. Each reason is a clause with the remedy.
 */
export type HostDecision =
  { readonly kind: 'allowed' } | { readonly kind: 'refused' | 'unverified'; readonly reason: string };

/** Stands for the proxy's address, which is not known until the route exists. It is never written. */
const SAMPLE_ADDRESS = '192.0.2.1';

/** There is no `spec` for a host that the Service has a route for, but may no longer ask for. */
export function admitHost(
  name: string,
  service: Service,
  spec: HostnameSpec | undefined,
  { desired, planning, dependencies, now }: ReconcileContext,
): HostDecision {
  const refused = (reason: string): HostDecision => ({ kind: 'refused', reason });
  const unverified = (reason: string): HostDecision => ({ kind: 'unverified', reason });
  const { namespaceDomains, domainFilter } = desired.settings;
  for (const start of [name, spec?.hostname])
    for (let above = start; above && !dependencies.has(above); above = parentOf(above)) dependencies.add(above);

  // One bad host would make the API server refuse the whole Ingress.
  if (name.includes('_')) return refused('a host cannot have "_"; remove it');
  const rule = ruleAgainst(name, 'A', service.namespace, namespaceDomains);
  if (rule) return refused(rule);
  if (spec && planning?.view.admission.wouldAdmit(spec, name) === false)
    return refused('another namespace holds the name; choose another name');
  if (!passesFilter(name, domainFilter))
    return unverified('the domain filters leave the name out; choose another name');
  if (!planning) return { kind: 'allowed' };

  const zones = planning.view.router.routeOf(name).chosen;
  for (const zone of zones) {
    const conflict = conflictIn(zone, name, service, planning, now);
    if (conflict) return refused(`the name is somebody else's in DNS: ${conflict}`);
  }
  if (zones.some(({ contents }) => !contents)) return unverified('the zone has not been read yet; run poddns check');
  const hasZone = zones.some((zone) => zone.contents && !delegationAbove(name, zone.name, zone.contents));
  return hasZone ? { kind: 'allowed' } : unverified('no zone holds the name; create the zone, or check the filters');
}

/** Asks the differ why the Service could not publish an address at the name, if it could not. */
function conflictIn(
  zone: PlanZone,
  name: string,
  service: Service,
  planning: ZonePlanning,
  now: number,
): string | undefined {
  const { contents } = zone;
  if (!contents) return undefined;
  const { view } = planning;
  const present = contents.at(name).filter(({ type }) => answersWithAddresses(type));
  const holders = present.map((set) => contents.ownedSetOf(set)?.service);
  // In a replica's own zone, a record gives its namespace no right to the name.
  const isNoRival = (holder: ServiceKey | undefined): boolean =>
    holder !== undefined && (view.router.isPerReplica || namespaceOf(holder) === service.namespace);
  if (holders.every(isNoRival)) return undefined;

  const wanted = view.wantedAt(zone, name, now);
  const config = view.desired.serviceState(service.key)?.config;
  const sample: WantedSet = {
    name,
    type: 'A',
    setIdentifier: zone.capabilities.setIdentifiers ? config?.setIdentifier : undefined,
    ttl: view.desired.settings.ttl,
    values: [SAMPLE_ADDRESS],
    services: [service.key],
    maxValues: view.desired.settings.maxValues,
    ephemeral: false,
    shared: config?.shared ?? false,
    predicted: false,
  };
  const own = wanted.sets.filter(({ type, services }) => answersWithAddresses(type) && services.includes(service.key));
  const { skips } = diffName(
    { ...wanted, sets: own.length > 0 ? own : [sample], migrating: [] },
    diffContextOf(planning, zone, contents),
  );
  // A conflict over a set that several Services add to is reported to the oldest, but it stops them all.
  const affected = [service.key, ...own.flatMap(({ services }) => services)];
  return skips.find((skip) => skip.kind === 'conflict' && affected.includes(skip.service))?.reason;
}
