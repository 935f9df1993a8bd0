import { backendNameOf, type Cluster, type ModelService } from './cluster.ts';
import { BAD_TARGET, isInDoubt } from './oracle.ts';

/**
 * Judges a Service's exposing objects once all is quiet. `mayRoute` says whether the Service's namespace is free to
 * publish a name.
 */
export function exposedDifferences(
  cluster: Cluster,
  service: ModelService,
  mayRoute: (host: string) => boolean,
): string[] {
  const { key, annotations } = service;
  const [backends, slices, ingresses] = ['services', 'endpointslices', 'ingresses'].map((it) =>
    cluster.cloud.objectsOf(key, it),
  );
  const pods = cluster.podsOf(key);
  const podBehind = (backend: string | undefined) => pods.find((pod) => backendNameOf(pod) === backend);
  const addressesBehind = (backend: string) =>
    slices
      .filter(({ metadata }) => metadata.labels?.['kubernetes.io/service-name'] === backend)
      .flatMap(({ endpoints }) => endpoints?.flatMap(({ addresses }) => addresses) ?? []);
  const problems: string[] = [];

  for (const { metadata, endpoints } of slices) {
    const pod = podBehind(metadata.labels?.['kubernetes.io/service-name']);
    const wrong = endpoints?.flatMap(({ addresses }) => addresses).filter((it) => it !== pod?.ip && it !== pod?.ipv6);
    if (wrong?.length) problems.push(`a wrong address: the slice ${metadata.name} of ${key} holds [${wrong}]`);
  }
  for (const { host } of ingresses.flatMap(({ spec }) => spec?.rules ?? []))
    if (!host.endsWith('.invalid') && !mayRoute(host)) problems.push(`${key} routes ${host}, which it may not publish`);
  if (isInDoubt(service)) return problems;

  const type = annotations.expose === 'Ingress' ? 'ClusterIP' : annotations.expose;
  for (const { metadata, spec } of backends) {
    const pod = podBehind(metadata.name);
    const isKept = pod && type && (spec?.type === type || pod.target === BAD_TARGET);
    if (!isKept) problems.push(`the Service ${metadata.name} of ${key} should be gone`);
  }
  if (ingresses.length > 0 && annotations.expose !== 'Ingress') problems.push(`the Ingress of ${key} should be gone`);
  for (const pod of type ? pods.filter(({ target }) => target !== BAD_TARGET) : []) {
    const name = backendNameOf(pod);
    const isReached = backends.some(({ metadata }) => metadata.name === name) && addressesBehind(name).includes(pod.ip);
    if (!isReached) problems.push(`the pod ${pod.name} of ${key} is not exposed`);
  }
  return problems;
}
