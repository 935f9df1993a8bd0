import { parentOf, passesFilter } from '../dns/names.ts';
import { parseTarget } from '../records/annotation-reader.ts';
import type { Catalog } from '../records/catalog.ts';
import type { Member } from '../records/member.ts';
import { distinctRequests } from '../records/merge.ts';
import { namingOf } from '../records/naming.ts';
import { FORECAST_ADDRESS } from '../records/objects.ts';
import type { Publication } from '../records/publication.ts';
import type { Request } from '../records/request.ts';
import { mayCoexist } from '../records/tenancy.ts';
import { someOf } from '../util/wording.ts';
import type { Site } from './design.ts';
import type { Seat } from './roster.ts';

// Which hosts are routed: the names that DNS gets, where the namespace may have them.

export interface Hosts {
  /** For the Service as a whole. */
  readonly hostnames: readonly string[];
  readonly byPod: ReadonlyMap<string, readonly string[]>;
}

type Claim = readonly [request: Request, name: string];

const claimsByMember = new WeakMap<Member, readonly Claim[]>();

/** `routed` are the hosts that have a route now. */
export function hostsOf(
  { requests, config }: Publication,
  seats: readonly Seat[],
  routed: ReadonlySet<string>,
  site: Site,
): Hosts {
  const exposed = requests.filter(({ kinds }) => kinds[0] === 'WayIn');
  const notHeld = new Set<string>();
  const notHosts = new Set<string>();
  const taken = new Set<string>();
  const take = ([request, name]: Claim): string[] => {
    if (name === FORECAST_ADDRESS) return [name];
    for (let above = name; above && !site.topics.has(above); above = parentOf(above)) site.topics.add(above);
    // A filter opens no route, but is no reason to close one: the name's records stay too.
    const isAllowed = routed.has(name) || passesFilter(name, site.catalog.settings.domainFilter);
    // One bad host would have the API server refuse all the others with it.
    const refusals = name.includes('_')
      ? notHosts
      : isAllowed && holds(site.catalog, request, name)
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
  const isReady = ({ members }: Seat): boolean => members.some(({ endpoint }) => endpoint.ready);
  for (const { pod, members } of byPath ? [] : [...seats.filter(isReady), ...seats.filter((it) => !isReady(it))])
    byPod.set(pod, members.flatMap((member) => claimsOf(member, exposed)).flatMap(take));
  const routesWhole = (byPath || routesHostname) && config.publish.service;
  const hostnames = routesWhole ? exposed.flatMap((request) => take([request, request.hostname])) : [];
  if (byPath) for (const { pod } of seats) byPod.set(pod, hostnames);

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

function claimsOf(member: Member, requests: readonly Request[]): readonly Claim[] {
  const { endpoint, pod } = member;
  const claims =
    claimsByMember.get(member) ??
    requests.flatMap((request): Claim[] => {
      const { names, incomplete } = namingOf(request, endpoint, parseTarget(endpoint.address) ?? FORECAST_ADDRESS, pod);
      const isForecast = incomplete && endpoint.address === FORECAST_ADDRESS;
      return isForecast ? [[request, FORECAST_ADDRESS]] : names.map(({ name }) => [request, name]);
    });
  claimsByMember.set(member, claims);
  return claims;
}

/** The catalog's own verdict needs an offer at the name, and a pod has none until its route has an address. */
function holds(catalog: Catalog, request: Request, name: string): boolean {
  const { tenancy } = catalog;
  if (tenancy.blockerOf(request, name)) return false;
  const { namespace } = request.service;
  const askers = distinctRequests(catalog.offersAt(name)).filter((it) => !tenancy.blockerOf(it, name));
  const holder = tenancy.strongest([...askers, request], name) ?? request;
  return holder.service.namespace === namespace || (name === request.hostname && mayCoexist(holder, request));
}
