import { HOST_PORT, hostIpOf, namespaceIn, PORT, type Cluster, type ModelPod, type ModelService } from './cluster.ts';

// What DNS should hold for a cluster, worked out from the manual alone. Nothing here may come from src or from a zone.

export const HOSTNAMES = ['db.example.com', 'mq.example.com', 'kv.sub.example.com', 'in.db.example.com'];
export const TEMPLATES = [
  'n{ordinal}.{hostname}',
  '{pod}.{hostname},{pod}.{node}.{hostname}',
  '{pod}.{namespace}.example.com',
];
/** Bad values that decide names or addresses. */
export const TYPOS = [
  ['ip-families', 'IPv5'],
  ['pod-name', '{nope}.{hostname}'],
  ['traget', '192.0.2.200'],
];
export const BAD_TARGET = '10.0.0.300';

export interface Expected {
  readonly name: string;
  readonly type: string;
  readonly setIdentifier: string | undefined;
  readonly ttl: number;
  readonly values: readonly string[];
  /** With more values than this, any subset of this size is right. */
  readonly most: number;
  readonly services: readonly string[];
}

export interface Contribution {
  readonly name: string;
  readonly type: string;
  readonly value: string;
  readonly service: ModelService;
  readonly ready: boolean;
}

export const srvNameOf = (hostname: string) => `_pg._tcp.${hostname}`;
export const isUnder = (name: string, domain: string) => name === domain || name.endsWith(`.${domain}`);
export const givesAddress = ({ type }: { type: string }) => ['A', 'AAAA', 'CNAME'].includes(type);
export const isPrivate = (value: string) => /^(10\.|192\.168\.|fd00:)/.test(value);
/** The address or DNS name in an A, AAAA, CNAME or SRV value. */
export const targetIn = (value: string) => value.split(' ').at(-1)!.replace(/\.$/, '');

export function hostnamesOf({ annotations }: ModelService): string[] {
  return annotations.controller ? [] : (annotations.hostname?.split(',') ?? []);
}

export const hasTypo = ({ annotations }: ModelService) => TYPOS.some(([key, value]) => annotations[key] === value);

/** Whether it gets no new records, and keeps only those that are true. */
export const isInDoubt = (service: ModelService) => hasTypo(service) || hostnamesOf(service).length === 0;

/** `domains` are the values of `--namespace-domains`. */
export function mayUse(domains: readonly string[], namespace: string, name: string): boolean {
  const own = domains.map((it) => it.split('=')).filter(([whose]) => whose === namespace || whose === '*');
  return domains.length === 0 || own.some(([, domain]) => isUnder(name, domain.replace('{namespace}', namespace)));
}

function targetsOf(cluster: Cluster, { annotations }: ModelService, pod: ModelPod): string[] {
  const target = pod.target ?? annotations.target;
  if (target) return [target];
  if (annotations['endpoints-type'] === 'HostIP') return [hostIpOf(pod.node)];
  if (annotations['endpoints-type'] === 'NodeExternalIP') return [cluster.nodes.get(pod.node) ?? []].flat();
  return pod.ipv6 ? [pod.ip, pod.ipv6] : [pod.ip];
}

export function podNamesOf(service: ModelService, hostname: string, pod: ModelPod): string[] {
  const ordinal = /-(\d+)$/.exec(pod.name)?.[1];
  const fields = { hostname, ordinal, pod: pod.name, node: pod.node, namespace: namespaceIn(service.key) };
  return (service.annotations['pod-name'] ?? '{pod}.{hostname}')
    .split(',')
    .filter((template) => ordinal || !template.includes('{ordinal}'))
    .map((template) => template.replace(/\{(\w+)\}/g, (_, field: keyof typeof fields) => fields[field] ?? field));
}

/** What a Service that is not in doubt adds for one of its hostnames. */
export function contributionsOf(cluster: Cluster, service: ModelService, hostname: string): Contribution[] {
  const { annotations } = service;
  const all: Contribution[] = [];
  const add = (name: string, type: string, value: string, ready = true) =>
    all.push({ name, type, value, service, ready });
  const addTarget = (name: string, typed: string, ready = true) => {
    const target = (annotations.resolve && cluster.answers.get(typed)) || typed;
    if (cluster.answers.has(target)) add(name, 'CNAME', `${target}.`, ready);
    else add(name, target.includes(':') ? 'AAAA' : 'A', target, ready);
  };
  if (annotations.target) addTarget(hostname, annotations.target);
  if (annotations.txt) add(hostname, 'TXT', annotations.txt);

  for (const pod of cluster.podsOf(service.key).filter(({ target }) => target !== BAD_TARGET)) {
    const names = podNamesOf(service, hostname, pod);
    const targets = targetsOf(cluster, service, pod);
    if (targets.length === 0) continue;
    for (const name of pod.ready ? [...names, hostname] : names)
      for (const target of targets) addTarget(name, target, pod.ready);
    if (pod.txt && names[0]) add(names[0], 'TXT', pod.txt, pod.ready);
    const srvTarget = names[0] ?? targets.find((it) => cluster.answers.has(it));
    const port = annotations['endpoints-type'] ? HOST_PORT : PORT;
    if (pod.ready && srvTarget) add(srvNameOf(hostname), 'SRV', `0 50 ${port} ${srvTarget}.`);
  }
  return all;
}

export interface View {
  readonly minTtl: number;
  /** Whether the zone takes the value. */
  readonly admits: (contribution: Contribution) => boolean;
}

/** Merges contributions into record sets. */
export function setsOf(all: readonly Contribution[], view: View = { minTtl: 0, admits: () => true }): Expected[] {
  return [...new Set(all.map(({ name }) => name))].flatMap((name) => {
    const here = all.filter((it) => it.name === name);
    const chosen = here.some(({ ready }) => ready) ? here.filter(({ ready }) => ready) : here;
    const sets = [...new Set(chosen.map(({ type }) => type))].flatMap((type) => {
      const ofType = chosen.filter((it) => it.type === type).sort((a, b) => a.service.createdAt - b.service.createdAt);
      const identifiers = [...new Set(ofType.map(identifierOf))];
      // Sets with and without an identifier cannot share a name, so the oldest Service decides.
      return identifiers
        .filter((identifier) => !identifier === !identifiers[0])
        .flatMap((identifier) =>
          merged(
            ofType.filter((it) => identifierOf(it) === identifier),
            view,
          ),
        );
    });
    const others = sets.filter(({ type }) => type !== 'CNAME');
    return others.length > 0 ? others : sets;
  });
}

const identifierOf = ({ service }: Contribution) => service.annotations['set-identifier'];

function merged(group: readonly Contribution[], { minTtl, admits }: View): Expected[] {
  const [{ name, type }] = group;
  const values = [...new Set(group.filter(admits).map(({ value }) => value))].sort();
  const least = (key: string, usual: number) =>
    Math.min(...group.map(({ service }) => Number(service.annotations[key] ?? usual)));
  const expected = {
    name,
    type,
    setIdentifier: identifierOf(group[0]),
    ttl: Math.max(minTtl, least('ttl', 30)),
    values: type === 'CNAME' ? values.slice(0, 1) : values,
    most: least('max-values', 100),
    services: [...new Set(group.map(({ service }) => service.key))],
  };
  return values.length > 0 ? [expected] : [];
}

/** Every address and DNS name that the cluster gives a Service through `pods`, whatever it asks for. */
export function inputsOf(cluster: Cluster, service: ModelService, pods: readonly ModelPod[]): string[] {
  const ofPods = pods.flatMap(({ ip, ipv6, target, node }) => [
    ip,
    ipv6,
    target,
    hostIpOf(node),
    cluster.nodes.get(node),
  ]);
  return [service.annotations.target, ...ofPods]
    .flatMap((input) => [input, cluster.answers.get(input ?? '')])
    .filter((input) => input !== undefined);
}
