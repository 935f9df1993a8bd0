import ipaddr from 'ipaddr.js';
import { effectiveSourceRanges, readSourceRangesAlone } from '../desired/annotations/expose-options.ts';
import type { Service, Slice } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { parseAddress } from '../dns/addresses.ts';
import type { ReconcileContext } from './context.ts';
import { admitHost } from './host-admission.ts';
import { annotationOn, withFields, type Existing, type Wanted } from './objects.ts';
import { ingressHostsSpec } from './templates.ts';

// Doubt may keep an object, but not what is known to be wrong in it. Each change here only closes something.

export type Restriction =
  { readonly kind: 'update'; readonly wanted: Wanted } | { readonly kind: 'delete'; readonly reason: string };

/** Kubernetes reads an empty list of source ranges as "everyone", so these stand for nobody. */
const NOBODY = { ipv4: '0.0.0.0/32', ipv6: '::/128' };

/** For one Service's objects that cannot be written as it asks, and are not deleted either. */
export class Restrictions {
  /** Each is a pod's name and one of its addresses. */
  private podAddresses: Set<string> | undefined;

  /**
   * `slices` are those that list the Service's pods, or undefined if they have not arrived. `resolved` gives the
   * slices that `resolve-in-cluster` would write now.
   */
  constructor(
    private readonly service: Service,
    private readonly state: ServiceState | undefined,
    private readonly slices: readonly Slice[] | undefined,
    private readonly resolved: () => readonly Wanted[],
    private readonly context: ReconcileContext,
  ) {}

  /** Undefined if the object may stay as it is. */
  of(object: Existing): Restriction | undefined {
    if (object.kind === 'Service') return this.ofBalancer(object);
    return object.kind === 'EndpointSlice' ? this.ofSlice(object) : this.ofRoute(object);
  }

  private ofSlice(slice: Existing): Restriction | undefined {
    const pod = annotationOn(slice, 'pod');
    if (pod && !this.slices) return undefined;
    const answers = pod ? undefined : (this.resolved().find(({ id }) => id === slice.id)?.body.endpoints ?? []);
    const answered = new Set(answers?.flatMap(({ addresses }) => addresses));
    const isTrue = (address: string): boolean => (pod ? this.podHas(pod, address) : answered.has(address));
    const before = slice.content.endpoints ?? [];
    const endpoints = before.filter(({ addresses }) => addresses.every(isTrue));
    if (endpoints.length === before.length) return undefined;
    if (endpoints.length === 0) return { kind: 'delete', reason: 'the Service no longer has that address' };
    return { kind: 'update', wanted: withFields(slice, { endpoints }) };
  }

  private podHas(pod: string, address: string): boolean {
    if (!this.podAddresses) {
      const dangling = new Set(this.state?.resolvedEndpoints.flatMap((it) => (it.isDangling ? it.endpoint : [])));
      const live = this.slices?.flatMap(({ endpoints }) => endpoints).filter((it) => !dangling.has(it));
      this.podAddresses = new Set(live?.map((it) => `${it.podName} ${parseAddress(it.address)}`));
    }
    return this.podAddresses.has(`${pod} ${parseAddress(address)}`);
  }

  private ofBalancer(balancer: Existing): Restriction | undefined {
    const { spec, metadata } = balancer.content;
    if (spec?.type !== 'LoadBalancer') return undefined;
    const asked = readSourceRangesAlone(this.service, this.context.desired.settings);
    const current = effectiveSourceRanges(spec.loadBalancerSourceRanges ?? [], metadata?.annotations ?? {});
    const loadBalancerSourceRanges = narrowedRanges(current, asked);
    if (!loadBalancerSourceRanges) return undefined;
    return { kind: 'update', wanted: withFields(balancer, { spec: { ...spec, loadBalancerSourceRanges } }) };
  }

  private ofRoute(route: Existing): Restriction | undefined {
    const { spec = {} } = route.content;
    const hosts = spec.hostnames ?? spec.rules?.flatMap(({ host }) => host ?? []) ?? [];
    const isRefused = (host: string): boolean =>
      admitHost(host, this.service, undefined, this.context).kind === 'refused';
    const rules = route.kind === 'Ingress' ? (spec.rules?.filter(({ http }) => http) ?? []) : undefined;
    const refused = new Set((rules?.flatMap(({ host }) => host ?? []) ?? hosts).filter(isRefused));
    if (refused.size === 0) return undefined;
    if (rules) {
      const kept = rules.filter(({ host = '' }) => !refused.has(host));
      const changed = ingressHostsSpec(kept, spec.tls?.[0]?.secretName);
      return { kind: 'update', wanted: withFields(route, { spec: { ...spec, ...changed } }) };
    }
    const hostnames = hosts.filter((host) => !refused.has(host));
    if (hostnames.length === 0) return { kind: 'delete', reason: 'the Service may not publish its hosts' };
    return { kind: 'update', wanted: withFields(route, { spec: { ...spec, hostnames } }) };
  }
}

/** The networks that both lists admit, or undefined if that is all that `current` admits. An empty list admits all. */
export function narrowedRanges(current: readonly string[], asked: readonly string[]): readonly string[] | undefined {
  if (asked.length === 0) return undefined;
  if (current.length === 0) return asked;
  const isAmong = (range: string, others: readonly string[]): boolean => others.some((it) => contains(it, range));
  const open = current.filter((range) => !Object.values(NOBODY).includes(range));
  if (open.every((range) => isAmong(range, asked))) return undefined;
  const common = [...current.filter((it) => isAmong(it, asked)), ...asked.filter((it) => isAmong(it, current))];
  // kube-proxy does not filter an address family for which no range is listed.
  const familyOf = (range: string): keyof typeof NOBODY => (range.includes(':') ? 'ipv6' : 'ipv4');
  const emptied = current.map(familyOf).filter((family) => !common.some((range) => familyOf(range) === family));
  return [...new Set([...common, ...emptied.map((family) => NOBODY[family])])];
}

function contains(outer: string, inner: string): boolean {
  if (!ipaddr.isValidCIDR(outer.trim()) || !ipaddr.isValidCIDR(inner.trim())) return outer === inner;
  const [network, bits] = ipaddr.parseCIDR(outer.trim());
  const [address, innerBits] = ipaddr.parseCIDR(inner.trim());
  return network.kind() === address.kind() && innerBits >= bits && address.match(network, bits);
}
