import { parentOf } from '../dns/names.ts';
import type { Catalog } from '../records/catalog.ts';
import { namespaceOf, type ServiceKey } from '../records/objects.ts';
import type { Publication } from '../records/publication.ts';
import { hasStableAddresses, roleAskedFor, type Request } from '../records/request.ts';
import type { Exclusion } from '../records/service-config.ts';
import type { Mark } from './zone-contents.ts';

/** What the cluster has shown about Services that are not published. */
export interface Evidence {
  coversNamespace(namespace: string): boolean;
  /** For a Service that we do not have: whether the API server has said that it does not exist. */
  absence(service: ServiceKey): 'confirmed' | 'unconfirmed' | 'not-in-input';
  sawAnnotationGo(service: ServiceKey): boolean;
}

/** What becomes of a set of ours that is no longer wanted. */
export type Fate =
  | { readonly kind: 'stay' | 'confirm' }
  | { readonly kind: 'hold'; readonly reason: string; readonly mayBeReplaced?: boolean }
  | { readonly kind: 'delete'; readonly reason: string; readonly forecast?: boolean }
  | {
      readonly kind: 'park';
      readonly service: ServiceKey;
      /** Whether a last address can stay without leading to a stranger. */
      readonly keepsValue: (value: string) => boolean;
      readonly until: number;
    };

export interface FateSettings {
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

export function fateOf(mark: Mark, catalog: Catalog, evidence: Evidence, settings: FateSettings, now: number): Fate {
  const { service, key, claim } = mark;
  if (!evidence.coversNamespace(namespaceOf(service))) return { kind: 'stay' };
  const fate = fateOfService(service, catalog, evidence, settings.prune);
  if (fate.kind === 'stay' || fate.kind === 'confirm' || (fate.kind === 'hold' && !fate.mayBeReplaced)) return fate;

  const asker = askerOf(mark, catalog);
  if (!asker) return fate;
  const publication = catalog.publication(asker.service.key);
  const isPodName = roleAskedFor(asker, key.name, key.type) === 'pod';
  if (publication?.state !== 'published' || (isPodName && publication.hasUnknownNames)) return { kind: 'stay' };
  if (publication.isForecast)
    return fate.kind === 'delete' ? { ...fate, reason: 'no such pod in the manifests' } : fate;

  const until = claim.parkedUntil ?? Math.ceil((now + settings.lingerMs) / 1000);
  if (claim.fleeting || settings.lingerMs === 0 || until * 1000 <= now) {
    if (fate.kind === 'delete')
      return {
        ...fate,
        reason: claim.parkedUntil ? 'parked for long enough' : isPodName ? 'pod gone' : 'no ready pod',
      };
    // Held, but a dead pod's address must still go.
    if (claim.parkedUntil) return fate;
  }
  return {
    kind: 'park',
    service: asker.service.key,
    keepsValue: (value) => isStableAddress(value, asker, publication),
    until,
  };
}

export function fateOfService(service: ServiceKey, catalog: Catalog, evidence: Evidence, prune: boolean): Fate {
  const publication = catalog.publication(service);
  if (publication) {
    if (publication.state !== 'published') return { kind: 'stay' };
    if (!publication.config.hasBadName)
      return { kind: 'delete', reason: 'no longer wanted', forecast: publication.isForecast };
    return { kind: 'hold', reason: 'one of its hostnames is not valid; correct it', mayBeReplaced: true };
  }
  const held = (reason: string): Fate =>
    prune
      ? { kind: 'delete', reason: `pruned: ${reason}` }
      : { kind: 'hold', reason: `${reason}; if that is meant, delete them with --prune` };
  const exclusion = catalog.exclusion(service);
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
function isStableAddress(address: string, asker: Request, { members }: Publication): boolean {
  const { targets, resolve } = asker.config;
  if (asker.usesTargets && targets && !resolve) return targets.includes(address);
  return hasStableAddresses(asker) && !members.some(({ endpoint }) => endpoint.address === address);
}

/** The marker names one Service, but a merged set lives on while any Service of that namespace asks for it. */
function askerOf({ service, key: { name, type } }: Mark, catalog: Catalog): Request | undefined {
  const own = catalog.publication(service)?.requests.find((request) => roleAskedFor(request, name, type));
  if (own) return own;
  for (const request of catalog.tenancy.requestsFor(type === 'SRV' ? parentOf(parentOf(name)) : name)) {
    if (request.service.namespace === namespaceOf(service) && roleAskedFor(request, name, type)) return request;
  }
  return undefined;
}
