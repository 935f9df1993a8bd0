import { parentOf } from '../dns/names.ts';
import type { DesiredState } from '../desired/desired-state.ts';
import { namespaceOf, type ServiceKey } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { hasStableAddresses, roleAskedFor, type HostnameSpec } from '../desired/hostname-spec.ts';
import type { Exclusion } from '../desired/annotations/service-config.ts';
import type { OwnedSet } from '../ownership/zone-contents.ts';

/** What the cluster has shown about Services that are not published. */
export interface Evidence {
  coversNamespace(namespace: string): boolean;
  /** For a Service that we do not have: whether the API server has said that it does not exist. */
  absence(service: ServiceKey): 'confirmed' | 'unconfirmed' | 'not-in-input';
  sawAnnotationGo(service: ServiceKey): boolean;
}

/** What becomes of a set of ours that is no longer wanted. */
export type DeletionDecision =
  | { readonly kind: 'stay' | 'confirm' }
  | { readonly kind: 'hold'; readonly reason: string; readonly mayBeReplaced?: boolean }
  | { readonly kind: 'delete'; readonly reason: string; readonly predicted?: boolean }
  | {
      readonly kind: 'park';
      readonly service: ServiceKey;
      /** Whether a last address can stay without leading to a stranger. */
      readonly keepsValue: (value: string) => boolean;
      readonly until: number;
    };

export interface DeletionSettings {
  readonly lingerMs: number;
  readonly prune: boolean;
}

const EXCLUSION_REASONS: Readonly<Record<Exclusion, string>> = {
  unannotated: 'the Service exists but has no hostname annotation',
  'not-headless': 'the Service is not headless and has no poddns/hostname annotation',
  filtered: 'the Service exists but a filter leaves it out',
  'other-controller': 'the Service is given to another controller',
};

export function describeExclusion(exclusion: Exclusion): string {
  return EXCLUSION_REASONS[exclusion];
}

export function decideDeletion(
  owned: OwnedSet,
  desired: DesiredState,
  evidence: Evidence,
  settings: DeletionSettings,
  now: number,
): DeletionDecision {
  const { service, key, claim } = owned;
  if (!evidence.coversNamespace(namespaceOf(service))) return { kind: 'stay' };
  const decision = decideForService(service, desired, evidence, settings.prune);
  if (decision.kind === 'stay' || decision.kind === 'confirm' || (decision.kind === 'hold' && !decision.mayBeReplaced))
    return decision;

  const asker = askerOf(owned, desired);
  if (!asker) return decision;
  const serviceState = desired.serviceState(asker.service.key);
  const isPodName = roleAskedFor(asker, key.name, key.type) === 'pod';
  if (serviceState?.state !== 'published' || (isPodName && serviceState.hasUnknownNames)) return { kind: 'stay' };
  if (serviceState.isPredicted)
    return decision.kind === 'delete' ? { ...decision, reason: 'no such pod in the manifests' } : decision;

  const until = claim.parkedUntil ?? Math.ceil((now + settings.lingerMs) / 1000);
  if (claim.ephemeral || settings.lingerMs === 0 || until * 1000 <= now) {
    if (decision.kind === 'delete')
      return {
        ...decision,
        reason: claim.parkedUntil ? 'parked for long enough' : isPodName ? 'pod gone' : 'no ready pod',
      };
    // Held, but a dead pod's address must still go.
    if (claim.parkedUntil) return decision;
  }
  return {
    kind: 'park',
    service: asker.service.key,
    keepsValue: (value) => isStableAddress(value, asker, serviceState),
    until,
  };
}

export function decideForService(
  service: ServiceKey,
  desired: DesiredState,
  evidence: Evidence,
  prune: boolean,
): DeletionDecision {
  const serviceState = desired.serviceState(service);
  if (serviceState) {
    if (serviceState.state !== 'published') return { kind: 'stay' };
    if (!serviceState.config.hasBadName)
      return { kind: 'delete', reason: 'no longer wanted', predicted: serviceState.isPredicted };
    return { kind: 'hold', reason: 'one of its hostnames is not valid; correct it', mayBeReplaced: true };
  }
  const held = (reason: string): DeletionDecision =>
    prune
      ? { kind: 'delete', reason: `pruned: ${reason}` }
      : { kind: 'hold', reason: `${reason}; if that is meant, delete them with --prune` };
  const exclusion = desired.exclusion(service);
  if (exclusion) {
    const wasRemoved =
      (exclusion === 'unannotated' || exclusion === 'not-headless') && evidence.sawAnnotationGo(service);
    return wasRemoved ? { kind: 'delete', reason: 'annotation removed' } : held(describeExclusion(exclusion));
  }
  const absence = evidence.absence(service);
  if (absence === 'not-in-input') return held('the Service is not in the manifests');
  return absence === 'confirmed' ? { kind: 'delete', reason: 'Service deleted' } : { kind: 'confirm' };
}

/** What a set holds may date from before its Service had a proxy or a balancer, and so be a pod's own address. */
function isStableAddress(address: string, asker: HostnameSpec, { resolvedEndpoints }: ServiceState): boolean {
  const { targets, resolve } = asker.config;
  if (asker.usesTargets && targets && !resolve) return targets.includes(address);
  return hasStableAddresses(asker) && !resolvedEndpoints.some(({ endpoint }) => endpoint.address === address);
}

/** The marker names one Service, but a merged set lives on while any Service of that namespace asks for it. */
function askerOf({ service, key: { name, type } }: OwnedSet, desired: DesiredState): HostnameSpec | undefined {
  const own = desired.serviceState(service)?.specs.find((spec) => roleAskedFor(spec, name, type));
  if (own) return own;
  for (const spec of desired.arbiter.specsFor(type === 'SRV' ? parentOf(parentOf(name)) : name)) {
    if (spec.service.namespace === namespaceOf(service) && roleAskedFor(spec, name, type)) return spec;
  }
  return undefined;
}
