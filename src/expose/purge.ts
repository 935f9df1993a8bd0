import { anyOf, someOf } from '../base/wording.ts';
import type { Notice } from '../desired/notice.ts';
import type { ServiceKey } from '../desired/objects.ts';
import { passesFilter } from '../dns/names.ts';
import { answersWithAddresses, type RecordType } from '../dns/record-set.ts';
import { STAY } from '../plan/deletion.ts';
import type { DesiredObjects, ReconcileContext } from './context.ts';
import type { Inventory } from './inventory.ts';
import { writtenKinds } from './kinds.ts';
import { annotationOn, OWNED_OBJECTS, type Installation } from './objects.ts';
import { asClause } from './optional-informer.ts';

// `purge` deletes the objects of every kind, whatever `--allow-expose` says, and reports what it could not look for.

/** Takes the place of a Service's name in the notices of a purge. */
export const PURGE_SUBJECT = 'purge';

export function desiredInPurge(key: ServiceKey, context: ReconcileContext, installation: Installation): DesiredObjects {
  const reason = reasonToKeep(key, context);
  return {
    wanted: [],
    decideOn: (object) => {
      // Purging a dead cluster's records must not cost its successor, which has the same owner id, its balancers.
      if (!installation.anyCluster && annotationOn(object, 'cluster') !== installation.cluster) return STAY;
      return reason ? { kind: 'hold', reason } : { kind: 'delete', reason: 'purged' };
    },
  };
}

/** A name that outlives its balancer leads to whoever gets that address next. */
function reasonToKeep(key: ServiceKey, { objects, desired, planning }: ReconcileContext): string | undefined {
  const { domainFilter, recordTypes } = desired.settings;
  if (!recordTypes.some(answersWithAddresses))
    return 'no address record is purged; to delete these too, purge every record type';
  const router = planning?.view.router;
  const owned = (router?.zones ?? []).flatMap(({ contents }) =>
    [...(contents?.namesMarkedFor(key) ?? [])].flatMap((name) => contents?.ownedAt(name) ?? []),
  );
  const addressSets = owned.flatMap((it) => (it.service === key && answersWithAddresses(it.key.type) ? it.key : []));
  const typesLeft = new Set(addressSets.flatMap(({ type }) => (recordTypes.includes(type as RecordType) ? [] : type)));
  if (typesLeft.size > 0)
    return `no ${anyOf([...typesLeft])} record is purged, and one may still lead here; to delete these too, purge every record type`;

  const hostnames = [...new Set(objects.flatMap((object) => annotationOn(object, 'hostnames')?.split(',') ?? []))];
  const filteredOut = hostnames.filter((name) => !passesFilter(name, domainFilter));
  if (filteredOut.length > 0)
    return `the domain filters leave out ${someOf(filteredOut)}, which may still lead here; to delete these too, widen the filters`;
  const unread = hostnames.filter((name) => {
    const zones = router?.routeOf(name).chosen ?? [];
    return zones.length === 0 || zones.some(({ contents }) => !contents);
  });
  if (unread.length === 0) return undefined;
  return `no zone was read for ${someOf(unread)}, which may still lead here; check the provider's flags, or delete these with kubectl`;
}

/** A purge must not pass for complete when it could not look everywhere. */
export class PurgeReport {
  /** A pod's Service of type ClusterIP stands behind an Ingress or a route. */
  private hasSeenRouteBackend = false;

  /** `inventory` is undefined when there is no cluster to read. */
  constructor(
    private readonly inventory: Inventory | undefined,
    private readonly allowExpose: readonly string[],
  ) {}

  noteObjects({ objects }: ReconcileContext): void {
    this.hasSeenRouteBackend ||= objects.some(({ content }) => content.spec?.type === 'ClusterIP');
  }

  /** A notice is a failure only where there is a sign that objects of that kind exist. */
  notices(): Notice[] {
    const remedy = `Find them with: kubectl get ${OWNED_OBJECTS}`;
    const notice = (kind: Notice['kind'], problem: string): Notice => ({
      service: PURGE_SUBJECT,
      kind,
      text: `some objects may be left, such as open balancers and node ports: ${asClause(problem)} ${remedy}`,
    });
    if (!this.inventory) return [notice('skipped', 'No cluster was read; pass its --kubeconfig.')];
    const allowed = writtenKinds(this.allowExpose);
    return this.inventory.unreadable.flatMap(({ kind, problem }) => {
      const isRoute = kind !== 'Service' && kind !== 'EndpointSlice';
      if (allowed.includes(kind) || (isRoute && this.hasSeenRouteBackend)) return notice('failed', problem);
      return kind === 'Service' ? notice('skipped', problem) : [];
    });
  }
}
