import { parentOf, passesFilter } from '../dns/names.ts';
import type { ResolvedEndpoint } from '../desired/resolved-endpoint.ts';
import { namingOf } from '../desired/naming.ts';
import type { ServiceState } from '../desired/service-state.ts';
import type { HostnameSpec } from '../desired/hostname-spec.ts';
import { someOf } from '../base/wording.ts';
import type { Site } from './design.ts';
import type { PodBackend } from './pod-backends.ts';

// Which hosts are routed: the names that DNS gets, where the namespace may have them.

export interface Hosts {
  /** For the Service as a whole. */
  readonly hostnames: readonly string[];
  readonly byPod: ReadonlyMap<string, readonly string[]>;
}

type Claim = readonly [spec: HostnameSpec, name: string | undefined];

const hostsByEndpoint = new WeakMap<ResolvedEndpoint, readonly Claim[]>();

/** `routed` are the hosts that have a route now. */
export function hostsOf(
  { specs, config }: ServiceState,
  podBackends: readonly PodBackend[],
  routed: ReadonlySet<string>,
  site: Site,
): Hosts {
  const exposed = specs.filter(({ kinds }) => kinds[0] === 'ExternalEndpoint');
  const notHeld = new Set<string>();
  const notHosts = new Set<string>();
  const taken = new Set<string>();
  const take = ([spec, name]: Claim): string[] => {
    if (name === undefined) return ['(not yet known)'];
    for (let above = name; above && !site.topics.has(above); above = parentOf(above)) site.topics.add(above);
    // A filter opens no route, but is no reason to close one: the name's records stay too.
    const isAllowed = routed.has(name) || passesFilter(name, site.desired.settings.domainFilter);
    // One bad host would have the API server refuse all the others with it.
    const refusals = name.includes('_')
      ? notHosts
      : isAllowed && (site.admission?.wouldAdmit(spec, name) ?? true)
        ? undefined
        : notHeld;
    refusals?.add(name);
    if (refusals || taken.has(name)) return [];
    taken.add(name);
    return [name];
  };

  const { byPath, routesHostname } = config.expose ?? {};
  const byPod = new Map<string, readonly string[]>();
  // A host leads to one pod. Of pods that share a name, that is a ready one.
  const isReady = ({ resolvedEndpoints }: PodBackend): boolean =>
    resolvedEndpoints.some(({ endpoint }) => endpoint.ready);
  for (const { pod, resolvedEndpoints } of byPath
    ? []
    : [...podBackends.filter(isReady), ...podBackends.filter((it) => !isReady(it))])
    byPod.set(pod, resolvedEndpoints.flatMap((resolvedEndpoint) => claimsOf(resolvedEndpoint, exposed)).flatMap(take));
  const routesWhole = (byPath || routesHostname) && config.publish.service;
  const hostnames = routesWhole ? exposed.flatMap((spec) => take([spec, spec.hostname])) : [];
  if (byPath) for (const { pod } of podBackends) byPod.set(pod, hostnames);

  if (notHeld.size > 0) {
    site.notice(
      'conflict',
      `nothing is routed for ${someOf([...notHeld])}, which another namespace holds or a domain filter leaves out; choose another name.`,
    );
  }
  if (notHosts.size > 0)
    site.notice('skipped', `nothing is routed for ${someOf([...notHosts])}, as a host cannot have "_"; remove it.`);
  const part = byPath || routesHostname ? 'service' : 'pods';
  if (!config.publish[part])
    site.notice('annotation', `a route needs a published name; add ${part} to the publish annotation.`);
  return { hostnames, byPod };
}

function claimsOf(resolvedEndpoint: ResolvedEndpoint, specs: readonly HostnameSpec[]): readonly Claim[] {
  const { endpoint, pod } = resolvedEndpoint;
  const claims =
    hostsByEndpoint.get(resolvedEndpoint) ??
    specs.flatMap((spec): Claim[] => {
      const { names, incomplete } = namingOf(spec, endpoint, pod);
      const isPredicted = incomplete && endpoint.isPredicted;
      return isPredicted ? [[spec, undefined]] : names.map(({ name }) => [spec, name]);
    });
  hostsByEndpoint.set(resolvedEndpoint, claims);
  return claims;
}
