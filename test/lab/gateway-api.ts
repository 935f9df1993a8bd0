import type { Json } from './api.ts';
import type { Cluster } from './cluster.ts';
import { waitFor } from './process.ts';

const group = 'gateway.networking.k8s.io';

/** The versions of each kind that Traefik watches. */
const allKinds: Record<string, string[]> = {
  GatewayClass: ['v1'],
  Gateway: ['v1'],
  HTTPRoute: ['v1'],
  GRPCRoute: ['v1'],
  TLSRoute: ['v1'],
  BackendTLSPolicy: ['v1'],
  ReferenceGrant: ['v1', 'v1beta1'],
};

const pluralOf = (kind: string): string => `${kind.toLowerCase().replace(/cy$/, 'cie').replace(/ss$/, 'sse')}s`;

function definition(kind: string, versions: string[]): Json {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: {
      name: `${pluralOf(kind)}.${group}`,
      annotations: { 'api-approved.kubernetes.io': 'unapproved, a test' },
    },
    spec: {
      group,
      names: { kind, plural: pluralOf(kind) },
      scope: kind === 'GatewayClass' ? 'Cluster' : 'Namespaced',
      versions: versions.map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        schema,
        subresources: { status: {} },
      })),
    },
  };
}

/** Stands in for the Gateway API's CRDs: the same kinds, which accept any field and fill in no default. */
export async function installGatewayApi({ api }: Cluster, kinds = allKinds): Promise<void> {
  for (const [kind, versions] of Object.entries(kinds))
    await api.post('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', definition(kind, versions));
  for (const [kind, [version]] of Object.entries(kinds))
    await waitFor(`the ${kind} API`, () => api.get(`/apis/${group}/${version}/${pluralOf(kind)}`));
}
