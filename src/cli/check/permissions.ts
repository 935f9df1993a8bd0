import pLimit from 'p-limit';
import {
  describePermission,
  EVENTS,
  groupOf,
  LEASES,
  NODES,
  PODS,
  SERVICES,
  SLICES,
  type Collection,
  type KubeApi,
} from '../../kube/api.ts';
import type { ServiceState } from '../../desired/service-state.ts';
import { exposePermissions } from '../../expose/kinds.ts';
import type { Flags } from '../flags.ts';
import { leaseOf, namespacesOf } from '../settings.ts';

const REVIEWS: Collection = { apiVersion: 'authorization.k8s.io/v1', resource: 'selfsubjectaccessreviews' };
const REVIEWS_AT_ONCE = 8;

export interface Permission {
  readonly verb: string;
  readonly collection: Collection;
  readonly subresource?: string;
  readonly name?: string;
}

function verbs(words: string, collection: Collection, more: Partial<Permission> = {}): Permission[] {
  return words.split(' ').map((verb) => ({ verb, collection, ...more }));
}

function inEachNamespace(permissions: readonly Permission[], flags: Flags): Permission[] {
  const namespaces = namespacesOf(flags);
  return (namespaces.length > 0 ? namespaces : [undefined]).flatMap((namespace) =>
    permissions.map((it) => ({ ...it, collection: { ...it.collection, namespace } })),
  );
}

/** What the Services' `poddns/Published` condition needs. A run works without it. */
export function conditionPermissions(flags: Flags): Permission[] {
  return flags['dry-run'] ? [] : inEachNamespace(verbs('patch', SERVICES, { subresource: 'status' }), flags);
}

/** What a run with these flags asks of the API server, given the Services that it publishes. */
export function permissionsFor(
  flags: Flags,
  ownNamespace: string | undefined,
  serviceStates: readonly ServiceState[],
): Permission[] {
  const writes = !flags['dry-run'];
  const hasGates = serviceStates.some(({ resolvedEndpoints }) => resolvedEndpoints.some(({ pod }) => pod?.awaitsDns));
  const namespaced = [
    ...verbs('get list watch', SERVICES),
    ...verbs('list watch', SLICES),
    ...verbs('list watch', PODS),
    ...(writes ? verbs('create', EVENTS) : []),
    ...(writes && hasGates ? verbs('patch', PODS, { subresource: 'status' }) : []),
    ...(writes && flags['allow-annotate-pods'] ? verbs('patch', PODS) : []),
    ...exposePermissions(flags['allow-expose']).filter(({ verb }) => writes || ['get', 'list', 'watch'].includes(verb)),
  ];
  const permissions = inEachNamespace(namespaced, flags);
  if (serviceStates.some(({ nodeUse }) => nodeUse === 'needed')) permissions.push(...verbs('list watch', NODES));
  if (writes && flags['leader-elect'] && flags['txt-owner-id']) {
    const { namespace, name } = leaseOf(flags, ownNamespace);
    permissions.push(
      ...verbs('create', { ...LEASES, namespace }),
      ...verbs('get update watch', { ...LEASES, namespace }, { name }),
    );
  }
  return permissions;
}

/** A sentence for each permission that is missing. The API server does not store these reviews. */
export async function missingPermissions(api: KubeApi, permissions: readonly Permission[]): Promise<string[]> {
  const inTurn = pLimit(REVIEWS_AT_ONCE);
  const sentences = await inTurn.map(permissions, async ({ verb, collection, subresource, name }) => {
    const { namespace, resource } = collection;
    const resourceAttributes = { verb, group: groupOf(collection), resource, subresource, namespace, name };
    const body = { apiVersion: REVIEWS.apiVersion, kind: 'SelfSubjectAccessReview', spec: { resourceAttributes } };
    const { status } = await api.call<{ status?: { allowed?: boolean } }>({
      verb: 'create',
      collection: REVIEWS,
      body,
    });
    return status?.allowed
      ? []
      : [`Not allowed to ${describePermission(verb, collection, subresource)}; grant the RBAC verb "${verb}" for it.`];
  });
  return sentences.flat();
}
