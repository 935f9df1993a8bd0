import type { Json } from './api.ts';

export interface WorkloadOptions {
  name: string;
  namespace?: string;
  kind?: 'StatefulSet' | 'Deployment' | 'DaemonSet';
  replicas?: number;
  /** On the Service. */
  annotations?: Record<string, string>;
  /** Port numbers by name. */
  ports?: Record<string, number>;
  /** Added to the pod's and the Service's spec. */
  podSpec?: Json;
  serviceSpec?: Json;
}

export const namespaceObject = (name: string, labels?: Record<string, string>): Json => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, labels },
});

/** A headless Service and the workload behind it, for `cluster.apply`. The pods are labelled `app=<name>`. */
export function workload(options: WorkloadOptions): [service: Json, workload: Json] {
  const { name, namespace = 'default', kind = 'StatefulSet', replicas = 3, annotations } = options;
  const labels = { app: name };
  const ports = Object.entries(options.ports ?? { main: 9092 });
  const container = {
    name,
    image: 'registry.example.com/never-pulled',
    ports: ports.map(([name, containerPort]) => ({ name, containerPort })),
  };
  return [
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name, namespace, annotations },
      spec: {
        clusterIP: 'None',
        selector: labels,
        ports: ports.map(([name, port]) => ({ name, port })),
        ...options.serviceSpec,
      },
    },
    {
      apiVersion: 'apps/v1',
      kind,
      metadata: { name, namespace },
      spec: {
        ...(kind !== 'DaemonSet' && { replicas }),
        ...(kind === 'StatefulSet' && { serviceName: name, podManagementPolicy: 'Parallel' }),
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [container], ...options.podSpec } },
      },
    },
  ];
}
