import { quoted } from '../base/wording.ts';
import { addressType, parseAddress } from '../dns/addresses.ts';
import type { RecordType } from '../dns/record-set.ts';
import { parseTarget } from './annotations/reader.ts';
import type { AddressKind } from './annotations/service-config.ts';
import type { Doubt } from './doubt.ts';
import type { HostnameSpec } from './hostname-spec.ts';
import { GONE, NETWORK_STATUS_ANNOTATION, type Endpoint, type Listers, type Pod, type Port } from './objects.ts';

// Which addresses an endpoint's names hold, and which port its SRV values carry.

export interface Subject {
  readonly endpoint: Endpoint;
  /** The endpoint's address or DNS name, in canonical form. Undefined for a predicted pod. */
  readonly target: string | undefined;
  readonly pod: Pod | undefined;
  readonly podTargets: readonly string[] | undefined;
  readonly listers: Listers;
}

export interface Addressing {
  readonly kind: 'found';
  /** Addresses and DNS names, before any look-up. */
  readonly targets: readonly string[];
  /** Addresses, and the DNS names that become CNAMEs. Undefined if a predicted pod has yet to get them. */
  readonly values: readonly string[] | undefined;
  readonly isPodAddress: boolean;
  /** The Service's author wrote the values, in a `target` or in `spec.externalIPs`. */
  readonly isGiven: boolean;
  readonly portFor: (port: Port) => SrvPortNumber;
}

/** It is known not to exist. With `isComing`, Kubernetes is expected to supply it soon. */
type Missing = { readonly kind: 'missing'; readonly cause: string; readonly isComing?: boolean };
type InDoubt = { readonly kind: 'doubt'; readonly reason: Doubt['reason']; readonly cause: string };
type Targets = { readonly kind: 'targets'; readonly targets: readonly string[] | undefined };
type SrvPortNumber = { readonly kind: 'port'; readonly port: number } | { readonly kind: 'not-exposed' } | Missing;

/** For a target in canonical form. */
export function isDnsName(target: string): boolean {
  // A name's last label is never all digits, and it has no colon.
  return !/:|\.\d+$/.test(target);
}

export function recordFor(target: string): { type: RecordType; value: string } {
  return isDnsName(target) ? { type: 'CNAME', value: `${target}.` } : { type: addressType(target), value: target };
}

export function addressingOf(spec: HostnameSpec, subject: Subject): Addressing | Missing | InDoubt {
  const given = spec.usesTargets ? (subject.podTargets ?? spec.config.targets) : undefined;
  const [addressKind, found] = chooseKind(spec, subject);
  // A `target` replaces an exposed pod's address, but its port still comes from the exposing object.
  const isUnread = found.kind === 'doubt' && found.reason === 'unread';
  if (found.kind !== 'targets' && (!given || isUnread)) return found;

  const targets = given ?? (found as Targets).targets;
  const values = targets && valuesOf(spec, targets, subject.listers);
  if (values && 'kind' in values) return values;
  return {
    kind: 'found',
    targets: targets ?? [],
    values,
    isGiven: given !== undefined || (addressKind === 'Balancer' && spec.service.externalIPs.length > 0),
    isPodAddress: !given && addressKind === 'PodIP' && subject.pod?.hostNetwork === false,
    portFor: (port) => portFor(spec, subject, addressKind, port),
  };
}

/** The targets of the wanted address families, after any look-up. */
export function valuesOf(
  spec: HostnameSpec,
  targets: readonly string[],
  listers: Listers,
): readonly string[] | InDoubt {
  if (!spec.config.resolve) return inFamilies(spec, targets);
  const addresses: string[] = [];
  let doubt: InDoubt | undefined;
  for (const target of targets) {
    const answer = isDnsName(target) ? listers.answer(target) : [target];
    if (typeof answer === 'object') addresses.push(...answer);
    else doubt ??= lookUpDoubt(target, answer);
  }
  return doubt ?? inFamilies(spec, addresses);
}

function lookUpDoubt(name: string, answer: 'forbidden' | 'failed' | undefined): InDoubt {
  if (answer !== 'forbidden')
    return {
      kind: 'doubt',
      reason: answer ? 'unanswered' : 'unread',
      cause: `the look-up of ${name} has had no answer yet`,
    };
  const cause = `${name} may not be looked up; have the administrator list its domain in --resolve-domains`;
  return { kind: 'doubt', reason: 'invalid', cause };
}

type Choice = readonly [AddressKind, Targets | Missing | InDoubt];

function chooseKind(spec: HostnameSpec, subject: Subject): Choice {
  const { kinds } = spec;
  const { target } = subject;
  if (kinds[0] === 'ExternalEndpoint') return [kinds[0], externalTargets(spec, subject)];
  // A DNS name is on no node and no network of the cluster.
  if (target && isDnsName(target) && kinds[0] !== 'Balancer') return ['PodIP', { kind: 'targets', targets: [target] }];
  return firstWithAddresses(spec, subject, kinds);
}

function externalTargets(spec: HostnameSpec, subject: Subject): Choice[1] {
  if (!subject.target) return { kind: 'targets', targets: undefined };
  if (!subject.pod) return { kind: 'missing', cause: 'it is not a pod, and only pods are exposed' };
  const what = spec.config.expose?.kind;
  const external = subject.listers.externalEndpoint(subject.pod.name);
  if (!external) return { kind: 'doubt', reason: 'unread', cause: `its ${what} has not been seen yet` };
  if (external.addresses === 'node') return firstWithAddresses(spec, subject, spec.kinds.slice(1))[1];
  const targets = canonicalTargets(external.addresses);
  if (targets.length > 0) return { kind: 'targets', targets };
  return { kind: 'missing', cause: `its ${what} has no address yet; check that object's status`, isComing: true };
}

function firstWithAddresses(spec: HostnameSpec, subject: Subject, kinds: readonly AddressKind[]): Choice {
  const causes: string[] = [];
  for (const kind of kinds) {
    if (!subject.target) return [kind, { kind: 'targets', targets: undefined }];
    if (kind === 'PodIP') return [kind, { kind: 'targets', targets: [subject.target] }];
    const found = addressesOfKind(kind, spec, subject);
    if ('kind' in found) return [kind, found];
    const targets = inFamilies(spec, canonicalTargets(found.addresses));
    if (targets.length > 0) return [kind, { kind: 'targets', targets }];
    causes.push(found.otherwise);
  }
  const remedy =
    kinds[0] === 'Balancer'
      ? "check the Service's status"
      : 'add a fallback to endpoints-type, or give the pod a target';
  return [kinds[0] ?? 'PodIP', { kind: 'missing', cause: `${causes.join(' and ')}; ${remedy}` }];
}

type Found = { addresses: readonly string[]; otherwise: string } | InDoubt;

function addressesOfKind(kind: AddressKind, { service }: HostnameSpec, { endpoint, pod, listers }: Subject): Found {
  if (kind === 'Balancer') {
    const addresses = service.externalIPs.length > 0 ? service.externalIPs : service.balancer;
    return { addresses, otherwise: 'the load balancer has no address yet' };
  }
  if (kind === 'NodeExternalIP' || kind === 'NodeInternalIP' || kind === 'NodeExternalDNS') {
    const nodeName = endpoint.nodeName ?? pod?.nodeName;
    if (!nodeName) return { addresses: [], otherwise: `it is on no node, so it has no ${kind}` };
    const node = listers.node(nodeName);
    if (!node) return { kind: 'doubt', reason: 'unseen', cause: `its Node ${nodeName} has not been seen yet` };
    if (node === GONE) return { addresses: [], otherwise: 'its Node no longer exists' };
    const addresses = {
      NodeExternalIP: node.externalAddresses,
      NodeInternalIP: node.internalAddresses,
      NodeExternalDNS: node.externalNames,
    }[kind];
    return { addresses, otherwise: `its node ${nodeName} has no ${kind.slice('Node'.length)}` };
  }
  if (!pod) return { addresses: [], otherwise: `it is not a pod, so it has no ${kind}` };
  if (kind === 'HostIP') {
    // A pod has its host's address before its own, so our copy of the pod is behind the slice.
    if (pod.hostAddresses.length === 0)
      return { kind: 'doubt', reason: 'unseen', cause: 'its status.hostIP has not been seen yet' };
    return { addresses: pod.hostAddresses, otherwise: 'it has no HostIP of the wanted family' };
  }
  return networkAddresses(pod, kind.slice('Network:'.length), service.namespace);
}

function networkAddresses(pod: Pod, network: string, namespace: string): Found {
  const qualified = (name: string): string => (name.includes('/') ? name : `${namespace}/${name}`);
  const attachments = networkAttachmentsOf(pod);
  if (!attachments) {
    const status = quoted(pod.annotations[NETWORK_STATUS_ANNOTATION] ?? '');
    const cause = `its ${NETWORK_STATUS_ANNOTATION} annotation ${status} is not a JSON list of networks; correct it`;
    return { kind: 'doubt', reason: 'invalid', cause };
  }
  const addresses = attachments.flatMap((it) => (qualified(it.name) === qualified(network) ? it.addresses : []));
  return { addresses, otherwise: `it has no address on the network ${qualified(network)}` };
}

/** The pod's Multus networks. Undefined if the annotation is not a list of networks. */
export function networkAttachmentsOf(pod: Pod): { name: string; addresses: string[] }[] | undefined {
  try {
    const attachments = JSON.parse(pod.annotations[NETWORK_STATUS_ANNOTATION] ?? '[]') as {
      name: string;
      ips?: string[];
    }[];
    return attachments.map(({ name, ips }) => ({ name: name.trim(), addresses: ips?.filter(parseAddress) ?? [] }));
  } catch {
    return undefined;
  }
}

export function canonicalTargets(targets: readonly string[]): string[] {
  return targets.flatMap((target) => parseTarget(target) ?? []);
}

function inFamilies({ config: { families } }: HostnameSpec, targets: readonly string[]): readonly string[] {
  if (families.length > 1) return targets;
  return targets.filter((target) => isDnsName(target) || families.includes(addressType(target)));
}

function portFor({ service }: HostnameSpec, { pod, listers }: Subject, kind: AddressKind, port: Port): SrvPortNumber {
  const either = (number: number | undefined, otherwise: SrvPortNumber): SrvPortNumber =>
    number === undefined ? otherwise : { kind: 'port', port: number };
  const servicePort = (): (typeof service.ports)[number] | undefined =>
    service.ports.find(({ name }) => name === port.name);
  if (kind === 'PodIP' || kind.startsWith('Network:')) return { kind: 'port', port: port.port };
  if (kind === 'ExternalEndpoint')
    return either(pod && listers.externalEndpoint(pod.name)?.ports[port.name], { kind: 'not-exposed' });
  if (kind === 'Balancer')
    return either(servicePort()?.port, { kind: 'missing', cause: 'the Service does not list that port; add it' });
  if (service.type === 'NodePort') {
    const cause = 'it has no nodePort yet; apply the Service, or set one';
    return either(servicePort()?.nodePort, { kind: 'missing', cause, isComing: true });
  }
  if (pod?.hostNetwork) return { kind: 'port', port: port.port };
  const mapping = pod?.hostPorts.find((it) => it.containerPort === port.port && it.protocol === port.protocol);
  const cause = 'it has no hostPort; set one, or turn SRV off with poddns/publish: pods, service';
  return either(mapping?.hostPort, { kind: 'missing', cause });
}
