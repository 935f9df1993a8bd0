import { HOST_PORT, hostIpOf, namespaceIn, PORT, type Cluster, type ModelPod, type ModelService } from './cluster.ts';

// What DNS should hold for a cluster, worked out from the manual alone. Nothing here may come from src.

export interface Expected {
  readonly name: string;
  readonly type: string;
  readonly ttl: number;
  readonly values: readonly string[];
  /** With more values than this, any subset of this size is right. */
  readonly most: number;
}

interface Contribution {
  readonly name: string;
  readonly type: string;
  readonly value: string;
  readonly service: ModelService;
  readonly ready: boolean;
  readonly isPrivate: boolean;
}

export const srvNameOf = (hostname: string) => `_pg._tcp.${hostname}`;

export function hostnamesOf({ annotations }: ModelService): string[] {
  return annotations.controller ? [] : (annotations.hostname?.split(',') ?? []);
}

function targetsOf(cluster: Cluster, { annotations }: ModelService, pod: ModelPod): string[] {
  const target = pod.target ?? annotations.target;
  if (target) return [target];
  if (annotations['endpoints-type'] === 'HostIP') return [hostIpOf(pod.node)];
  if (annotations['endpoints-type'] === 'NodeExternalIP') return [cluster.nodes.get(pod.node)!];
  return pod.ipv6 ? [pod.ip, pod.ipv6] : [pod.ip];
}

function contributionsOf(cluster: Cluster, service: ModelService, hostname: string): Contribution[] {
  return cluster.podsOf(service.key).flatMap((pod) => {
    const podName = `${pod.name}.${hostname}`;
    const common = { service, ready: pod.ready };
    const addresses = targetsOf(cluster, service, pod).flatMap((target) => {
      const type = target.includes(':') ? 'AAAA' : /^[\d.]+$/.test(target) ? 'A' : 'CNAME';
      const value = type === 'CNAME' ? `${target}.` : target;
      const isPrivate = /^(10\.|192\.168\.|fd00:)/.test(target);
      return (pod.ready ? [podName, hostname] : [podName]).map((name) => ({ ...common, name, type, value, isPrivate }));
    });
    const port = service.annotations['endpoints-type'] ? HOST_PORT : PORT;
    const srv = {
      ...common,
      name: srvNameOf(hostname),
      type: 'SRV',
      value: `0 50 ${port} ${podName}.`,
      isPrivate: false,
    };
    return pod.ready ? [...addresses, srv] : addresses;
  });
}

export interface View {
  /** The public zone of a split horizon. */
  readonly isPublicHalf: boolean;
  readonly minTtl: number;
  /** Whether SRV may point at a name. */
  readonly isPublished: (name: string) => boolean;
}

/** The sets at and under a hostname while `namespace` holds it. */
export function expectedUnder(cluster: Cluster, hostname: string, namespace: string, view: View): Expected[] {
  const all = [...cluster.services.values()]
    .filter((service) => namespaceIn(service.key) === namespace && hostnamesOf(service).includes(hostname))
    .flatMap((service) => contributionsOf(cluster, service, hostname));
  const isAllowed = ({ type, value, isPrivate }: Contribution) =>
    type === 'SRV' ? view.isPublished(value.split(' ')[3].slice(0, -1)) : !(view.isPublicHalf && isPrivate);

  return [...new Set(all.map(({ name }) => name))].flatMap((name) => {
    const here = all.filter((it) => it.name === name);
    const chosen = here.some(({ ready }) => ready) ? here.filter(({ ready }) => ready) : here;
    const sets = ['A', 'AAAA', 'SRV', 'CNAME'].flatMap((type): Expected[] => {
      const ofType = chosen.filter((it) => it.type === type);
      const values = [...new Set(ofType.filter(isAllowed).map(({ value }) => value))].sort();
      const least = (key: string, usual: number) =>
        Math.min(...ofType.map(({ service }) => Number(service.annotations[key] ?? usual)));
      if (values.length === 0) return [];
      const ttl = Math.max(view.minTtl, least('ttl', 30));
      return [{ name, type, ttl, values: type === 'CNAME' ? [values[0]] : values, most: least('max-values', 100) }];
    });
    return sets.length > 1 ? sets.filter(({ type }) => type !== 'CNAME') : sets;
  });
}
