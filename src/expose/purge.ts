import { someOf } from '../base/wording.ts';
import type { Notice } from '../desired/notice.ts';
import { passesFilter } from '../dns/names.ts';
import { STAY } from '../plan/deletion.ts';
import type { DesiredObjects, ReconcileContext } from './context.ts';
import type { Inventory } from './inventory.ts';
import { writtenKinds } from './kinds.ts';
import { annotationOn, OWNED_OBJECTS, type Installation } from './objects.ts';
import { asClause } from './optional-informer.ts';

// `purge` deletes the objects of every kind, whatever `--allow-expose` says, and reports what it could not look for.

/** Takes the place of a Service's name in the notices of a purge. */
export const PURGE_SUBJECT = 'purge';

export function desiredInPurge({ objects, desired }: ReconcileContext, installation: Installation): DesiredObjects {
  const hostnames = new Set(objects.flatMap((object) => annotationOn(object, 'hostnames')?.split(',') ?? []));
  const remaining = [...hostnames].filter((name) => !passesFilter(name, desired.settings.domainFilter));
  return {
    wanted: [],
    decideOn: (object) => {
      // Purging a dead cluster's records must not cost its successor, which has the same owner id, its balancers.
      if (!installation.anyCluster && annotationOn(object, 'cluster') !== installation.cluster) return STAY;
      if (remaining.length === 0) return { kind: 'delete', reason: 'purged' };
      const reason = `the domain filters leave out ${someOf(remaining)}, which may still lead here; to delete these too, widen the filters`;
      return { kind: 'hold', reason };
    },
  };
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
