import { Groups } from '../base/groups.ts';
import { someOf } from '../base/wording.ts';
import type { HostnameSpec } from '../desired/hostname-spec.ts';
import { namingOf } from '../desired/naming.ts';
import type { ResolvedEndpoint } from '../desired/resolved-endpoint.ts';
import type { ServiceState } from '../desired/service-state.ts';
import type { ReconcileContext } from './context.ts';
import { admitHost } from './host-admission.ts';
import type { PodBackend } from './pod-backends.ts';

// Which hosts lead to which pod.

export interface Hosts {
  /** For the Service as a whole. */
  readonly hostnames: readonly string[];
  readonly byPod: ReadonlyMap<string, readonly string[]>;
  /** Predicted pods that will have a host, which cannot be known until they exist. */
  readonly unnamedPods: ReadonlySet<string>;
}

interface PodNames {
  readonly names: readonly { readonly spec: HostnameSpec; readonly name: string }[];
  readonly isIncomplete: boolean;
}

const namesByEndpoint = new WeakMap<ResolvedEndpoint, PodNames>();

/** `routed` are the hosts that have a route now. */
export function hostsOf(
  { service, specs, config }: ServiceState,
  podBackends: readonly PodBackend[],
  routed: ReadonlySet<string>,
  context: ReconcileContext,
): Hosts {
  const exposed = specs.filter(({ kinds }) => kinds[0] === 'ExternalEndpoint');
  const refusedByReason = new Groups<string, string>();
  const taken = new Set<string>();
  const take = ({ spec, name }: PodNames['names'][number]): string[] => {
    if (taken.has(name)) return [];
    const decision = admitHost(name, service, spec, context);
    if (decision.kind === 'refused' || (decision.kind === 'unverified' && !routed.has(name))) {
      refusedByReason.add(decision.reason, name);
      return [];
    }
    taken.add(name);
    return [name];
  };

  const { byPath, routesHostname } = config.expose ?? {};
  const byPod = new Map<string, readonly string[]>();
  const unnamedPods = new Set<string>();
  // A host leads to one pod. Of pods that share a name, that is a ready one.
  const isReady = ({ resolvedEndpoints }: PodBackend): boolean =>
    resolvedEndpoints.some(({ endpoint }) => endpoint.ready);
  const readyFirst = [...podBackends.filter(isReady), ...podBackends.filter((it) => !isReady(it))];
  for (const { pod, resolvedEndpoints } of byPath ? [] : readyFirst) {
    const all = resolvedEndpoints.map((resolved) => podNamesOf(resolved, exposed));
    byPod.set(pod, all.flatMap(({ names }) => names).flatMap(take));
    if (all.some(({ isIncomplete }) => isIncomplete)) unnamedPods.add(pod);
  }
  const routesWhole = (byPath || routesHostname) && config.publish.service;
  const hostnames = routesWhole ? exposed.flatMap((spec) => take({ spec, name: spec.hostname })) : [];
  if (byPath) for (const { pod, presence } of podBackends) if (presence !== 'away') byPod.set(pod, hostnames);

  for (const reason of refusedByReason.keys())
    context.notice('conflict', `nothing is routed for ${someOf([...refusedByReason.get(reason)])}: ${reason}.`);
  const part = byPath || routesHostname ? 'service' : 'pods';
  if (!config.publish[part])
    context.notice('annotation', `a route needs a published name; add ${part} to the publish annotation.`);
  return { hostnames, byPod, unnamedPods };
}

function podNamesOf(resolved: ResolvedEndpoint, specs: readonly HostnameSpec[]): PodNames {
  const known = namesByEndpoint.get(resolved);
  if (known) return known;
  const { endpoint, pod } = resolved;
  const namings = specs.map((spec) => ({ spec, ...namingOf(spec, endpoint, pod) }));
  const podNames = {
    names: namings.flatMap(({ spec, names }) => names.map(({ name }) => ({ spec, name }))),
    isIncomplete: endpoint.isPredicted === true && namings.some(({ incomplete }) => incomplete),
  };
  namesByEndpoint.set(resolved, podNames);
  return podNames;
}
