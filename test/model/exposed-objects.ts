import { backendNameOf, type Cluster, type ModelService } from './cluster.ts';
import { BAD_TARGET, isInDoubt, isRouted, nameSetsOf, podNamesOf } from './oracle.ts';

/** What the zones say about a Service's hosts. */
export interface HostsInDns {
  /** Whether the name is somebody else's, or outside the namespace's domains. */
  isForbidden(host: string): boolean;
  /** Whether a name of ours leads to the Service's Ingress or Gateway. */
  leadsToProxy(host: string): boolean;
}

/** Judges a Service's exposing objects once all is quiet. */
export function exposedDifferences(cluster: Cluster, service: ModelService, dns: HostsInDns): string[] {
  const { cloud } = cluster;
  const { key, annotations } = service;
  const [backends, slices] = ['services', 'endpointslices'].map((it) => cloud.objectsOf(key, it));
  const rules = cloud.rulesOf(key);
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
    if (wrong?.length) problems.push(`a wrong address in a slice: ${metadata.name} of ${key} holds [${wrong}]`);
  }
  for (const { host } of rules) if (dns.isForbidden(host)) problems.push(`${key} routes ${host}, which is not its own`);
  if (isInDoubt(service)) return problems;

  const type = isRouted(annotations.expose) ? 'ClusterIP' : annotations.expose;
  for (const { metadata, spec } of backends) {
    const pod = podBehind(metadata.name);
    const isKept = pod && type && (spec?.type === type || pod.target === BAD_TARGET);
    if (!isKept) problems.push(`the Service ${metadata.name} of ${key} should be gone`);
  }
  for (const [kind, resource] of Object.entries({ Ingress: 'ingresses', HTTPRoute: 'httproutes' }))
    if (annotations.expose !== kind && cloud.objectsOf(key, resource).length > 0)
      problems.push(`the ${kind} of ${key} should be gone`);

  const outerNames = nameSetsOf(service).filter(({ isInner }) => !isInner);
  const hostsOf = (backend: string) => {
    const pod = podBehind(backend);
    return pod ? outerNames.flatMap((nameSet) => podNamesOf(service, nameSet, pod)) : [];
  };
  for (const { host, backend } of rules)
    if (!hostsOf(backend).includes(host)) problems.push(`${key} routes ${host} to ${backend}, whose name it is not`);
  for (const pod of type ? pods.filter(({ target }) => target !== BAD_TARGET) : []) {
    const name = backendNameOf(pod);
    const routed = rules.filter(({ backend }) => backend === name).map(({ host }) => host);
    for (const host of hostsOf(name).filter((it) => dns.leadsToProxy(it) && !routed.includes(it)))
      problems.push(`${host} leads to the proxy of ${key}, which does not route it`);
    // Behind a proxy, a pod with no host gets no Service.
    if (isRouted(annotations.expose) && routed.length === 0) continue;
    const isReached = backends.some(({ metadata }) => metadata.name === name) && addressesBehind(name).includes(pod.ip);
    if (!isReached) problems.push(`the pod ${pod.name} of ${key} is not exposed`);
  }
  return problems;
}
