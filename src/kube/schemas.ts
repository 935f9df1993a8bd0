import * as z from 'zod/mini';

// The fields that poddns reads, as Kubernetes spells them. Manifests are checked against these schemas; what comes
// from an API server is trusted to have their types.

/** YAML writes an empty field as null. */
function optional<Schema extends z.ZodMiniType>(
  schema: Schema,
): z.ZodMiniOptional<z.ZodMiniType<z.output<Schema> | undefined>> {
  return z.optional(
    z.pipe(
      z.nullable(schema),
      z.transform((value) => value ?? undefined),
    ),
  );
}

function list<Schema extends z.ZodMiniType>(
  schema: Schema,
  most = 1000,
): ReturnType<typeof optional<z.ZodMiniArray<Schema>>> {
  return optional(z.array(schema).check(z.maxLength(most)));
}

// Manifests are read with every scalar as text, so that `ttl: 060` or `version: 1.10` is what was typed.
const text = optional(z.string());
const flag = optional(z.stringbool({ truthy: ['true', 'yes', 'on', 'y'], falsy: ['false', 'no', 'off', 'n'] }));
const whole = (most: number): z.ZodMiniType<number> =>
  z.pipe(
    z.pipe(z.string().check(z.regex(/^\d+(\.0+)?$/, 'expected a whole number')), z.transform(Number)),
    z.number().check(z.lte(most)),
  );
const port = whole(65_535);
const labels = optional(
  z.record(
    z.string(),
    z.pipe(
      z.nullable(z.string()),
      z.transform((value) => value ?? ''),
    ),
  ),
);
const objectName = z
  .string()
  .check(z.regex(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/, 'expected lower-case letters, digits, "-" and "."'));
const matching = (pattern: RegExp, expected: string): typeof text =>
  optional(z.string().check(z.regex(pattern, `expected ${expected}`)));
const namespace = matching(/^[a-z0-9-]{0,63}$/, 'lower-case letters, digits and "-"');
const protocol = matching(/^(TCP|UDP|SCTP|)$/, 'TCP, UDP or SCTP');
const serviceType = matching(
  /^(ClusterIP|NodePort|LoadBalancer|ExternalName|)$/,
  'ClusterIP, NodePort, LoadBalancer or ExternalName',
);
const clusterIP = matching(/^(None|[\d.]*|[\da-fA-F.]*:[\da-fA-F.:]*)$/, 'None or an IP address');

const metadata = z.object({
  name: objectName,
  namespace,
  uid: text,
  creationTimestamp: text,
  labels,
  annotations: labels,
});
const targetRef = optional(z.object({ kind: text, name: text, namespace: text, uid: text }));
const endpointPorts = list(z.object({ name: text, protocol, port: optional(port) }), 100);

export const serviceSchema = z.object({
  metadata,
  spec: optional(
    z.object({
      type: serviceType,
      clusterIP,
      clusterIPs: list(z.string()),
      selector: labels,
      ports: list(
        z.object({
          name: text,
          protocol,
          port,
          targetPort: optional(z.union([port, z.string()])),
          nodePort: optional(port),
          appProtocol: text,
        }),
      ),
      publishNotReadyAddresses: flag,
      externalName: text,
      externalIPs: list(z.string()),
      loadBalancerSourceRanges: list(z.string()),
    }),
  ),
  status: optional(
    z.object({ loadBalancer: optional(z.object({ ingress: list(z.object({ ip: text, hostname: text })) })) }),
  ),
});

const endpoint = z.object({
  addresses: list(z.string(), 100),
  conditions: optional(z.object({ ready: flag, serving: flag })),
  hostname: text,
  nodeName: text,
  zone: text,
  targetRef,
});
const MOST_ENDPOINTS = 100_000;
export const sliceSchema = z.object({
  metadata,
  addressType: text,
  ports: endpointPorts,
  endpoints: list(endpoint, MOST_ENDPOINTS),
});

const endpointAddresses = list(z.object({ ip: z.string(), hostname: text, nodeName: text, targetRef }), MOST_ENDPOINTS);
export const endpointsSchema = z.object({
  metadata,
  subsets: list(z.object({ addresses: endpointAddresses, notReadyAddresses: endpointAddresses, ports: endpointPorts })),
});

const containers = list(
  z.object({ ports: list(z.object({ name: text, containerPort: port, hostPort: optional(port), protocol })) }),
);
const podSpec = optional(
  z.object({
    hostname: text,
    nodeName: text,
    hostNetwork: flag,
    containers,
    initContainers: containers,
    readinessGates: list(z.object({ conditionType: z.string() })),
  }),
);
export const podSchema = z.object({
  metadata,
  spec: podSpec,
  status: optional(
    z.object({
      hostIP: text,
      hostIPs: list(z.object({ ip: z.string() })),
      conditions: list(z.object({ type: text, status: text })),
    }),
  ),
});

export const nodeSchema = z.object({
  metadata,
  status: optional(z.object({ addresses: list(z.object({ type: z.string(), address: z.string() })) })),
});

const MOST_REPLICAS = 100_000;
export const workloadSchema = z.object({
  kind: z.string(),
  metadata,
  spec: optional(
    z.object({
      replicas: optional(whole(MOST_REPLICAS)),
      ordinals: optional(z.object({ start: optional(whole(2 ** 31)) })),
      template: optional(z.object({ metadata: optional(z.object({ labels, annotations: labels })), spec: podSpec })),
    }),
  ),
});

export type RawService = z.output<typeof serviceSchema>;
export type RawEndpoint = z.output<typeof endpoint>;
export type RawSlice = z.output<typeof sliceSchema>;
export type RawEndpoints = z.output<typeof endpointsSchema>;
export type RawPod = z.output<typeof podSchema>;
export type RawNode = z.output<typeof nodeSchema>;
export type RawWorkload = z.output<typeof workloadSchema>;
