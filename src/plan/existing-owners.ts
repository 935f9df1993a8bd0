import { namespaceOf } from '../desired/objects.ts';
import { isWithin } from '../dns/names.ts';
import type { ExistingOwners } from '../ownership/hostname-arbiter.ts';
import type { PlanZone, ZoneRouter } from './zones.ts';

/** Reads who was there first from the zones. A marker that external-dns hands over to us counts too. */
export function existingOwnersIn(router: ZoneRouter<PlanZone>): ExistingOwners {
  // Each replica's zones have a history of their own, and the replicas must agree. So the oldest Service wins.
  if (router.isPerReplica)
    return { owns: () => false, isEstablished: () => false, isApex: (name) => router.isApex(name) };
  const owns: ExistingOwners['owns'] = (name, namespace) =>
    router.routeOf(name).enclosing.some(({ contents }) => {
      const owned = contents?.ownedAt(name).map(({ service }) => service) ?? [];
      return [...owned, ...(contents?.migratingAt(name) ?? [])].some((service) => namespaceOf(service) === namespace);
    });
  return {
    owns,
    isApex: (name) => router.isApex(name),
    isEstablished({ service, hostname }) {
      for (const { contents } of router.routeOf(hostname).enclosing)
        for (const names of contents
          ? [contents.namesMarkedFor(service.key), contents.migratingNames(service.key)]
          : [])
          for (const name of names) if (isWithin(name, hostname)) return true;
      return owns(hostname, service.namespace);
    },
  };
}
