import { SERVICES, SLICES, type Collection } from '../kube/api.ts';

export const GATEWAY_GROUP = 'gateway.networking.k8s.io';

/** Each kind that is written or read, in every version that will do, the newest first. */
export const KINDS = {
  Service: { resource: SERVICES.resource, apiVersions: [SERVICES.apiVersion] },
  EndpointSlice: { resource: SLICES.resource, apiVersions: [SLICES.apiVersion] },
  Ingress: { resource: 'ingresses', apiVersions: ['networking.k8s.io/v1'] },
  HTTPRoute: { resource: 'httproutes', apiVersions: [`${GATEWAY_GROUP}/v1`] },
  TLSRoute: {
    resource: 'tlsroutes',
    apiVersions: ['v1', 'v1alpha3', 'v1alpha2'].map((it) => `${GATEWAY_GROUP}/${it}`),
  },
  Gateway: { resource: 'gateways', apiVersions: [`${GATEWAY_GROUP}/v1`] },
  StatefulSet: { resource: 'statefulsets', apiVersions: ['apps/v1'] },
} as const;

export type Kind = keyof typeof KINDS;
export type WrittenKind = Exclude<Kind, 'Gateway' | 'StatefulSet'>;

const BACKENDS = ['Service', 'EndpointSlice'] as const;

/** By value of `--allow-expose`. */
const NEEDS: Readonly<Record<string, { writes: readonly WrittenKind[]; reads: readonly Kind[] }>> = {
  LoadBalancer: { writes: BACKENDS, reads: ['StatefulSet'] },
  NodePort: { writes: BACKENDS, reads: ['StatefulSet'] },
  Ingress: { writes: [...BACKENDS, 'Ingress'], reads: [] },
  HTTPRoute: { writes: [...BACKENDS, 'HTTPRoute'], reads: ['Gateway'] },
  TLSRoute: { writes: [...BACKENDS, 'TLSRoute'], reads: ['Gateway'] },
  EndpointSlice: { writes: ['EndpointSlice'], reads: [] },
};

export const EVERY_WRITTEN_KIND = writtenKinds(Object.keys(NEEDS));

export function writtenKinds(allowExpose: readonly string[]): WrittenKind[] {
  return [...new Set(allowExpose.flatMap((it) => NEEDS[it]?.writes ?? []))];
}

export function collectionOf(kind: Kind): Collection {
  return { apiVersion: KINDS[kind].apiVersions[0] ?? '', resource: KINDS[kind].resource };
}

/** An apply that makes a new object needs `create` as well as `patch`. */
export function exposePermissions(allowExpose: readonly string[]): { verb: string; collection: Collection }[] {
  const read = new Set(allowExpose.flatMap((it) => NEEDS[it]?.reads ?? []));
  const grant = (kinds: Iterable<Kind>, verbs: string[]): { verb: string; collection: Collection }[] =>
    [...kinds].flatMap((kind) => verbs.map((verb) => ({ verb, collection: collectionOf(kind) })));
  return [
    ...grant(writtenKinds(allowExpose), ['list', 'watch', 'create', 'patch', 'delete']),
    ...grant(read, ['list', 'watch']),
  ];
}
