// Builders for the objects that a cluster would have, for tests that read manifests.

export interface PodSpec {
  name: string;
  ip: string;
  ready?: boolean;
  /** Null gives the pod no hostname, as in a Deployment. */
  hostname?: string | null;
  node?: string;
  zone?: string;
  labels?: object;
  annotations?: object;
  spec?: object;
  status?: object;
}

export interface AppSpec {
  name?: string;
  namespace?: string;
  /** Keys with no prefix get `poddns/`. The hostname is `<name>.example.com` unless given; null removes it. */
  annotations?: Record<string, unknown>;
  pods?: number | PodSpec[];
  ports?: { name?: string; port: number; targetPort?: number | string; nodePort?: number; protocol?: string }[];
  metadata?: object;
  spec?: object;
  status?: object;
}

/** A headless Service, its slices and its pods. */
export function app({
  name = 'kafka',
  namespace = 'data',
  pods = 2,
  ports = [{ name: 'kafka', port: 9092 }],
  ...more
}: AppSpec = {}) {
  const members: PodSpec[] =
    typeof pods === 'number'
      ? Array.from({ length: pods }, (_, index) => ({
          name: `${name}-${index}`,
          ip: `10.0.${(index + 1) >> 8}.${(index + 1) & 255}`,
        }))
      : pods;
  const annotations = Object.fromEntries(
    Object.entries({ hostname: `${name}.example.com`, ...more.annotations })
      .filter(([, value]) => value !== null)
      .map(([key, value]) => [key.includes('/') ? key : `poddns/${key}`, value]),
  );
  const hostnameOf = (pod: PodSpec) => (pod.hostname === null ? undefined : (pod.hostname ?? pod.name));
  const slice = (family: string) => ({
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name: `${name}-${family.toLowerCase()}`, namespace, labels: { 'kubernetes.io/service-name': name } },
    addressType: family,
    ports: ports.map((port) => ({ name: port.name, protocol: port.protocol, port: port.targetPort ?? port.port })),
    endpoints: members
      .filter(({ ip }) => ip.includes(':') === (family === 'IPv6'))
      .map((pod) => ({
        addresses: [pod.ip],
        conditions: { ready: pod.ready ?? true },
        hostname: hostnameOf(pod),
        nodeName: pod.node,
        zone: pod.zone,
        targetRef: { kind: 'Pod', name: pod.name },
      })),
  });
  return [
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name, namespace, annotations, ...more.metadata },
      spec: { clusterIP: 'None', selector: { app: name }, ports, ...more.spec },
      status: more.status,
    },
    slice('IPv4'),
    slice('IPv6'),
    ...members.map((pod) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: pod.name, namespace, labels: { app: name, ...pod.labels }, annotations: pod.annotations },
      spec: { hostname: hostnameOf(pod), nodeName: pod.node, ...pod.spec },
      status: pod.status,
    })),
  ];
}

export const node = (name: string, addresses: Record<string, string>) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name },
  status: { addresses: Object.entries(addresses).map(([address, type]) => ({ type, address })) },
});

export const statefulSet = (name: string, replicas: number, spec: object = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'StatefulSet',
  metadata: { name, namespace: 'data' },
  spec: { replicas, serviceName: name, template: { metadata: { labels: { app: name } } }, ...spec },
});

export const asYaml = (objects: object[]) => objects.map((object) => JSON.stringify(object)).join('\n---\n');
