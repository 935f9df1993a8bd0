import { addressType, parseAddress } from '../dns/addresses.ts';
import { quoted } from '../base/wording.ts';
import { parseTarget } from './annotations/reader.ts';
import {
  PREDICTED_ADDRESS,
  NETWORK_STATUS_ANNOTATION,
  type Endpoint,
  type Pod,
  type Port,
  type Listers,
} from './objects.ts';
import type { HostnameSpec } from './hostname-spec.ts';
import type { AddressKind } from './annotations/service-config.ts';

// How each member is addressed: which addresses its names hold, and which port its SRV values carry.

export interface Subject {
  readonly endpoint: Endpoint;
  /** The endpoint's address or DNS name, in canonical form. */
  readonly target: string;
  readonly pod: Pod | undefined;
  readonly podTargets: readonly string[] | undefined;
  readonly listers: Listers;
}

export interface Addressing {
  /** Addresses and DNS names, before any look-up. */
  readonly targets: readonly string[];
  /** Addresses, and the DNS names that become CNAMEs. */
  readonly values: readonly string[];
  readonly arePodAddresses: boolean;
  /** The port for SRV, or the reason that there is none. */
  readonly portFor: (port: Port) => number | string;
}

/** `unknown` leaves records as they are, and `missing` leaves the member out. Each holds the reason. */
export type Gap = { readonly unknown: string } | { readonly missing: string; readonly isComing?: boolean };

/** For a target in canonical form. */
export function isDnsName(target: string): boolean {
  // A name's last label is never all digits, and it has no colon.
  return target !== PREDICTED_ADDRESS && !/:|\.\d+$/.test(target);
}

export function addressingOf(spec: HostnameSpec, subject: Subject): Addressing | Gap {
  const { config, usesTargets } = spec;
  const given = usesTargets ? (subject.podTargets ?? config.targets) : undefined;
  const choice = chooseKind(spec, subject);
  if (!given && 'gap' in choice) return choice.gap;

  const targets = inFamilies(spec, given ?? ('targets' in choice ? choice.targets : []));
  const values = config.resolve ? resolveAll(targets, subject.listers) : targets;
  if (!('length' in values)) return values;
  return {
    targets,
    values: inFamilies(spec, values),
    arePodAddresses: !given && choice.kind === 'PodIP' && subject.pod?.hostNetwork === false,
    portFor: (port) => portFor(spec, subject, choice.kind, port),
  };
}

type Choice = { kind: AddressKind } & ({ targets: readonly string[] } | { gap: Gap });

function chooseKind(spec: HostnameSpec, subject: Subject): Choice {
  const { kinds } = spec;
  if (kinds[0] === 'ExternalEndpoint') return chooseExternalEndpoint(spec, subject);
  // A DNS name is on no node and no network of the cluster.
  if (isDnsName(subject.target) && kinds[0] !== 'Balancer') return { kind: 'PodIP', targets: [subject.target] };
  return firstWithAddresses(spec, subject, kinds);
}

function chooseExternalEndpoint(spec: HostnameSpec, subject: Subject): Choice {
  const kind = 'ExternalEndpoint';
  if (subject.target === PREDICTED_ADDRESS) return { kind, targets: [PREDICTED_ADDRESS] };
  if (!subject.pod) return { kind, gap: { missing: 'it is not a pod, and only pods are exposed' } };
  const externalEndpoint = subject.listers.externalEndpoint(subject.pod.name);
  if (!externalEndpoint) return { kind, gap: { unknown: `its ${spec.config.expose?.kind} has not been seen yet` } };
  if (externalEndpoint.addresses === 'node') return { ...firstWithAddresses(spec, subject, spec.kinds.slice(1)), kind };
  const targets = canonical(externalEndpoint.addresses);
  if (targets.length > 0) return { kind, targets };
  return {
    kind,
    gap: {
      missing: `its ${spec.config.expose?.kind} has no address yet; check that object's status`,
      isComing: true,
    },
  };
}

function firstWithAddresses(spec: HostnameSpec, subject: Subject, kinds: readonly AddressKind[]): Choice {
  const reasons: string[] = [];
  for (const kind of kinds) {
    if (kind === 'PodIP' || subject.target === PREDICTED_ADDRESS) return { kind, targets: [subject.target] };
    const found = addressesOfKind(kind, spec, subject);
    if ('unknown' in found) return { kind, gap: found };
    const targets = inFamilies(spec, canonical(found.addresses));
    if (targets.length > 0) return { kind, targets };
    reasons.push(found.otherwise);
  }
  const remedy =
    kinds[0] === 'Balancer'
      ? "check the Service's status"
      : 'add a fallback to endpoints-type, or give the pod a target';
  return { kind: kinds[0] ?? 'PodIP', gap: { missing: `${reasons.join(' and ')}; ${remedy}` } };
}

type Found = { addresses: readonly string[]; otherwise: string } | { unknown: string };

function addressesOfKind(kind: AddressKind, { service }: HostnameSpec, { endpoint, pod, listers }: Subject): Found {
  if (kind === 'Balancer') return { addresses: service.balancer, otherwise: 'the load balancer has no address yet' };
  if (kind === 'NodeExternalIP' || kind === 'NodeInternalIP') {
    const nodeName = endpoint.nodeName ?? pod?.nodeName;
    if (!nodeName) return { addresses: [], otherwise: `it is on no node, so it has no ${kind}` };
    const node = listers.node(nodeName);
    if (!node) return { unknown: `its Node ${nodeName} has not been seen yet` };
    const addresses = kind === 'NodeExternalIP' ? node.externalAddresses : node.internalAddresses;
    return { addresses, otherwise: `its node ${nodeName} has no ${kind.slice('Node'.length)}` };
  }
  if (!pod) return { addresses: [], otherwise: `it is not a pod, so it has no ${kind}` };
  if (kind === 'HostIP') {
    // A pod has its host's address before its own, so our copy of the pod is behind the slice.
    if (pod.hostAddresses.length === 0) return { unknown: 'its status.hostIP has not been seen yet' };
    return { addresses: pod.hostAddresses, otherwise: 'it has no HostIP of the wanted family' };
  }
  return networkAddresses(pod, kind.slice('Network:'.length), service.namespace);
}

function networkAddresses(pod: Pod, network: string, namespace: string): Found {
  const qualified = (name: string): string => (name.includes('/') ? name : `${namespace}/${name}`);
  const status = pod.annotations[NETWORK_STATUS_ANNOTATION] ?? '[]';
  try {
    const attachments = JSON.parse(status) as { name: string; ips?: string[] }[];
    const addresses = attachments
      .filter(({ name }) => qualified(name) === qualified(network))
      .flatMap(({ ips }) => ips ?? [])
      .filter((address) => parseAddress(address));
    return { addresses, otherwise: `it has no address on the network ${qualified(network)}` };
  } catch {
    return { unknown: `its ${NETWORK_STATUS_ANNOTATION} annotation ${quoted(status)} is not a JSON list of networks` };
  }
}

function canonical(targets: readonly string[]): string[] {
  return targets.flatMap((target) => parseTarget(target) ?? []);
}

function inFamilies({ config: { families } }: HostnameSpec, targets: readonly string[]): readonly string[] {
  if (families.length > 1) return targets;
  return targets.filter((target) => !parseAddress(target) || families.includes(addressType(target)));
}

function resolveAll(targets: readonly string[], listers: Listers): string[] | Gap {
  const answers = targets.map((target) => (isDnsName(target) ? listers.answer(target) : [target]));
  const forbidden = targets[answers.indexOf('forbidden')];
  if (forbidden)
    return { unknown: `${forbidden} may not be looked up until the operator lists its domain in --resolve-domains` };
  const unanswered = targets[answers.indexOf(undefined)];
  return unanswered
    ? { unknown: `the look-up of ${unanswered} has had no answer yet` }
    : (answers as string[][]).flat();
}

function portFor({ service }: HostnameSpec, { pod, listers }: Subject, kind: AddressKind, port: Port): number | string {
  if (kind === 'PodIP' || kind.startsWith('Network:')) return port.port;
  const servicePort = service.ports.find(({ name }) => name === port.name);
  if (kind === 'ExternalEndpoint') return (pod && listers.externalEndpoint(pod.name)?.ports[port.name]) ?? '';
  if (kind === 'Balancer') return servicePort?.port ?? 'the Service does not list that port; add it';
  if (service.type === 'NodePort')
    return servicePort?.nodePort ?? 'it has no nodePort yet; apply the Service, or set one';
  if (pod?.hostNetwork) return port.port;
  const mapping = pod?.hostPorts.find((it) => it.containerPort === port.port && it.protocol === port.protocol);
  return mapping?.hostPort ?? 'it has no hostPort; set one, or leave the port out of srv-ports';
}
