import { GATEWAY_PORT } from './cloud.ts';
import {
  backendNameOf,
  dnsNameOf,
  HOST_PORT,
  hostIpOf,
  namespaceIn,
  PORT,
  type Cluster,
  type ModelPod,
  type ModelService,
} from './cluster.ts';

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
const HTTP_PORT = 80;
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
  /** Set if only the zones of that side of a split horizon get it. */
  readonly side: NameSet['side'];
}

/** One of a Service's hostnames. */
export interface NameSet {
  readonly hostname: string;
  /** From `internal-hostname`, and so with the pods' own addresses. */
  readonly isInner: boolean;
  readonly side: 'public' | 'private' | undefined;
}

export const srvNameOf = (hostname: string) => `_pg._tcp.${hostname}`;
export const isUnder = (name: string, domain: string) => name === domain || name.endsWith(`.${domain}`);
export const givesAddress = ({ type }: { type: string }) => ['A', 'AAAA', 'CNAME'].includes(type);
export const pointsAtName = ({ type }: { type: string }) => type === 'SRV' || type === 'PTR';
export const isRouted = (kind: string | undefined) => kind === 'Ingress' || kind === 'HTTPRoute';
export const isPrivate = (value: string) => /^(10\.|192\.168\.|fd00:)/.test(value);
/** The address or DNS name in an A, AAAA, CNAME, SRV or PTR value. */
export const targetIn = (value: string) => value.split(' ').at(-1)!.replace(/\.$/, '');

export const reverseNameOf = (address: string) => `${address.split('.').reverse().join('.')}.in-addr.arpa`;

export function nameSetsOf({ annotations }: ModelService): NameSet[] {
  const [outer, inner] = ['hostname', 'internal-hostname'].map((key) => annotations[key]?.split(',') ?? []);
  const all: NameSet[] = [
    ...outer.map((hostname): NameSet => ({
      hostname,
      isInner: false,
      side: inner.includes(hostname) ? 'public' : undefined,
    })),
    ...inner.map((hostname): NameSet => ({
      hostname,
      isInner: true,
      side: outer.includes(hostname) ? 'private' : undefined,
    })),
  ];
  return annotations.controller ? [] : all;
}

export const hostnamesOf = (service: ModelService) => [...new Set(nameSetsOf(service).map(({ hostname }) => hostname))];

export const hasTypo = ({ annotations }: ModelService) => TYPOS.some(([key, value]) => annotations[key] === value);

/** Whether it gets no new records, and keeps only those that are true. */
export const isInDoubt = (service: ModelService) => hasTypo(service) || hostnamesOf(service).length === 0;

/** `domains` are the values of `--namespace-domains`. */
export function mayUse(domains: readonly string[], namespace: string, name: string): boolean {
  const own = domains.map((it) => it.split('=')).filter(([whose]) => whose === namespace || whose === '*');
  return domains.length === 0 || own.some(([, domain]) => isUnder(name, domain.replace('{namespace}', namespace)));
}

function addressesOf(cluster: Cluster, kind: string | undefined, pod: ModelPod): string[] {
  if (!kind) return pod.ipv6 ? [pod.ip, pod.ipv6] : [pod.ip];
  if (kind === 'LoadBalancer')
    return [cluster.cloud.addressOf(pod.service, 'services', backendNameOf(pod)) ?? []].flat();
  if (kind === 'Ingress')
    return [cluster.cloud.addressOf(pod.service, 'ingresses', `${pod.service.split('/')[1]}-pods`) ?? []].flat();
  if (kind === 'HTTPRoute') return [cluster.cloud.gatewayAddress ?? []].flat();
  if (kind === 'HostIP') return [hostIpOf(pod.node)];
  const external = cluster.nodes.get(pod.node);
  return external ? [kind === 'NodeExternalIP' ? external : dnsNameOf(pod.node)] : [];
}

export function podNamesOf(service: ModelService, { hostname, isInner, side }: NameSet, pod: ModelPod): string[] {
  const ordinal = /-(\d+)$/.exec(pod.name)?.[1];
  const fields = { hostname, ordinal, pod: pod.name, node: pod.node, namespace: namespaceIn(service.key) };
  const typed = service.annotations['pod-name'];
  // A template that ignores the hostname is for the outer addresses, unless a split horizon keeps the two apart.
  const isForOuter = isInner && !side && service.annotations.hostname && !typed?.includes('{hostname}');
  return (typed && !isForOuter ? typed : '{pod}.{hostname}')
    .split(',')
    .filter((template) => ordinal || !template.includes('{ordinal}'))
    .map((template) => template.replace(/\{(\w+)\}/g, (_, field: keyof typeof fields) => fields[field] ?? field));
}

/** What a Service that is not in doubt adds for one of its hostnames. */
export function contributionsOf(cluster: Cluster, service: ModelService, nameSet: NameSet): Contribution[] {
  const { annotations } = service;
  const { hostname, isInner, side } = nameSet;
  const parts = (annotations.publish ?? 'pods,service,srv').split(',');
  const hasNodePorts = !isInner && annotations.expose === 'NodePort';
  const outerKind = hasNodePorts
    ? (annotations['endpoints-type'] ?? 'NodeExternalIP')
    : (annotations.expose ?? annotations['endpoints-type']);
  const kind = isInner ? undefined : outerKind;
  const ports = { PodIP: PORT, LoadBalancer: PORT, Ingress: HTTP_PORT, HTTPRoute: GATEWAY_PORT };
  const all: Contribution[] = [];
  const add = (name: string, type: string, value: string, ready = true) =>
    all.push({ name, type, value, service, ready, side });
  const addTarget = (name: string, typed: string, ready = true) => {
    const target = (annotations.resolve && cluster.answers.get(typed)) || typed;
    if (cluster.answers.has(target)) add(name, 'CNAME', `${target}.`, ready);
    else add(name, target.includes(':') ? 'AAAA' : 'A', target, ready);
  };
  if (annotations.target && !isInner) addTarget(hostname, annotations.target);
  if (annotations.txt) add(hostname, 'TXT', annotations.txt);

  for (const pod of cluster.podsOf(service.key).filter(({ target }) => target !== BAD_TARGET)) {
    const names = parts.includes('pods') ? podNamesOf(service, nameSet, pod) : [];
    const given = isInner ? undefined : (pod.target ?? annotations.target);
    const targets = given ? [given] : addressesOf(cluster, kind, pod);
    const ready = pod.ready || (annotations.readiness === 'serving' && pod.drains === true);
    if (targets.length === 0) continue;
    for (const name of ready ? [...names, hostname] : names)
      for (const target of targets) addTarget(name, target, ready);
    if (pod.txt && names[0]) add(names[0], 'TXT', pod.txt, ready);
    if (names[0] && targets.includes(pod.ip)) add(reverseNameOf(pod.ip), 'PTR', `${names[0]}.`);

    const port = hasNodePorts
      ? cluster.cloud.nodePortOf(service.key, backendNameOf(pod))
      : (ports[(kind ?? 'PodIP') as keyof typeof ports] ?? HOST_PORT);
    const srvTo = (target: string) => `0 50 ${port} ${target}.`;
    const srvTarget = names[0] ?? targets.find((it) => cluster.answers.has(it));
    // A Service with no host to route gets no Ingress, and so has no port, even with a `target`.
    if (kind === 'Ingress' && cluster.cloud.objectsOf(service.key, 'ingresses').length === 0) continue;
    if (ready && srvTarget && parts.includes('srv')) add(srvNameOf(hostname), 'SRV', srvTo(srvTarget));
    for (const name of parts.includes('pod-srv') ? names : []) add(srvNameOf(name), 'SRV', srvTo(name), ready);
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

const identifierOf = ({ service, type }: Contribution) =>
  type === 'PTR' ? undefined : service.annotations['set-identifier'];

function merged(group: readonly Contribution[], { minTtl, admits }: View): Expected[] {
  const [{ name, type }] = group;
  const admitted = group.filter(admits).map(({ value }) => value);
  const values = [...new Set(admitted)].sort();
  const least = (key: string, usual: number) =>
    Math.min(...group.map(({ service }) => Number(service.annotations[key] ?? usual)));
  const expected = {
    name,
    type,
    setIdentifier: identifierOf(group[0]),
    ttl: Math.max(minTtl, least('ttl', 30)),
    // An address has one PTR, for its Service's first hostname.
    values: type === 'PTR' ? admitted.slice(0, 1) : type === 'CNAME' ? values.slice(0, 1) : values,
    most: least('max-values', 100),
    services: [...new Set(group.map(({ service }) => service.key))],
  };
  return values.length > 0 ? [expected] : [];
}

/** Every address and DNS name that the cluster gives a Service through `pods`, whatever it asks for. */
export function inputsOf(cluster: Cluster, service: ModelService, pods: readonly ModelPod[]): string[] {
  const kinds = [undefined, 'HostIP', 'NodeExternalIP', 'NodeExternalDNS'];
  const ofPods = pods.flatMap((pod) => [pod.target, ...kinds.flatMap((kind) => addressesOf(cluster, kind, pod))]);
  const { cloud } = cluster;
  const usesGateway = service.annotations['expose-gateway'] ?? cloud.objectsOf(service.key, 'httproutes').at(0);
  const gateway = usesGateway ? cloud.gatewayAddress : undefined;
  return [service.annotations.target, gateway, ...cloud.addressesOf(service.key), ...ofPods]
    .flatMap((input) => [input, cluster.answers.get(input ?? '')])
    .filter((input) => input !== undefined);
}
