import { describeExclusion } from '../desired/annotations/service-config.ts';
import type { DesiredState } from '../desired/desired-state.ts';
import { subjectNameOf, isPooledRole, roleAskedFor, type HostnameSpec } from '../desired/hostname-spec.ts';
import { namingOf } from '../desired/naming.ts';
import { namespaceOf, type ServiceKey } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import type { RecordType } from '../dns/record-set.ts';
import type { OwnedSet } from '../ownership/zone-contents.ts';
import { awaitsValues } from './still-true.ts';

/** Long enough for `kubectl replace --force` to bring a Service back. */
export const DELETED_SERVICE_LINGER_MS = 60_000;

/** What the cluster has shown about Services that are not published. */
export interface Evidence {
  coversNamespace(namespace: string): boolean;
  /** For a Service that we do not have: whether the API server has said that it does not exist. */
  absence(service: ServiceKey): 'confirmed' | 'unconfirmed' | 'not-in-input';
  sawAnnotationGo(service: ServiceKey): boolean;
}

/**
 * What becomes of a record set or a Kubernetes object of ours that its Service no longer asks for.
 *
 * | Kind      | Means                                                                       |
 * | --------- | --------------------------------------------------------------------------- |
 * | `stay`    | It is out of scope, or its inputs are being read                            |
 * | `confirm` | The Service seems to be gone, and the API server must be asked              |
 * | `hold`    | A wrong flag would look the same, so it is not deleted without `--prune`    |
 * | `delete`  | There is evidence                                                           |
 * | `park`    | Its pod may be back before `until`, in seconds since 1970. Records only     |
 */
export type DeletionDecision =
  | { readonly kind: 'stay' | 'confirm' }
  | { readonly kind: 'hold'; readonly reason: string }
  | { readonly kind: 'delete'; readonly reason: string; readonly predicted?: boolean }
  | {
      readonly kind: 'park';
      readonly service: ServiceKey;
      readonly until: number;
      /** Addresses and DNS names that outlive the pod, such as its balancer's. The set may go on holding these. */
      readonly lastingValues: readonly string[];
    };

export type ServiceDecision = Exclude<DeletionDecision, { kind: 'park' }>;

export const STAY = { kind: 'stay' } as const;

export interface DeletionContext {
  readonly desired: DesiredState;
  readonly evidence: Evidence;
  readonly prune: boolean;
}

/** The decision that follows from the Service alone. Records and exposing objects share it. */
export function decideForService(service: ServiceKey, { desired, evidence, prune }: DeletionContext): ServiceDecision {
  const state = desired.serviceState(service);
  if (state) {
    return state.isUnread || state.doubt
      ? STAY
      : { kind: 'delete', reason: 'no longer wanted', predicted: state.isPredicted };
  }
  const held = (reason: string): ServiceDecision =>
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

/** The state against whose inputs a marked set's values are checked. A held Service has one once it has been read. */
export function stateInCharge(service: ServiceKey, context: DeletionContext): ServiceState | undefined {
  const { desired } = context;
  const held = desired.heldState(service);
  return (
    desired.serviceState(service) ?? (held && decideForService(service, context).kind === 'hold' ? held : undefined)
  );
}

/** When a linger ends, in seconds since 1970. A stored deadline stands, unless it is further off than the linger. */
export function lingerDeadline(stored: number | undefined, lingerMs: number, now: number): number {
  return Math.min(stored ?? Infinity, Math.ceil((now + lingerMs) / 1000));
}

/** For a set that has no value left that its Service wants or keeps. */
export function decideForSet(owned: OwnedSet, context: DeletionContext, now: number): DeletionDecision {
  const { desired, evidence } = context;
  const { service, key, claim } = owned;
  const isManaged = desired.settings.recordTypes.includes(key.type as RecordType) || claim.parkedUntil !== undefined;
  if (!isManaged || !evidence.coversNamespace(namespaceOf(service))) return STAY;
  const state = stateInCharge(service, context);
  const decision = decideForService(service, context);
  if (state ? state.isUnread : decision.kind !== 'delete') return state ? STAY : decision;

  const parkFor = (lingerMs: number, asker: ServiceState | undefined, reason: string): DeletionDecision => {
    const until = lingerDeadline(claim.parkedUntil, lingerMs, now);
    if (desired.settings.neverParks || claim.ephemeral || lingerMs === 0 || key.type === 'TXT')
      return { kind: 'delete', reason };
    if (until * 1000 <= now) return { kind: 'delete', reason: 'parked for long enough' };
    return { kind: 'park', service: asker?.service.key ?? service, until, lastingValues: asker?.inputs.values ?? [] };
  };
  const spec = askerOf(owned, desired);
  const asker = spec ? desired.serviceState(spec.service.key) : state?.doubtOver(key) && state;
  if (asker) {
    if (asker.isUnread || awaitsValues(asker, key) || (asker.isPredicted && asker.doubtOver(key))) return STAY;
    const role = spec && roleAskedFor(spec, key.name, key.type);
    const isPodName = !role || !isPooledRole(role);
    if (asker.isPredicted && isPodName && claim.parkedUntil === undefined && hasUnknownNames(asker)) return STAY;
    return parkFor(asker.config.lingerMs, asker, isPodName ? 'pod gone' : 'no ready pod');
  }
  if (state && key.type === 'TXT' && awaitsValues(state, key)) return STAY;
  // A reverse name depends on an address, which a prediction does not have.
  if (state?.isPredicted && key.type === 'PTR') return STAY;

  const deleted = desired.deletedState(service);
  const isGone = !state && !desired.exclusion(service) && evidence.absence(service) === 'confirmed';
  // A set that is parked already keeps its short deadline through a restart.
  if (!isGone || !(deleted || owned.isInherited || claim.parkedUntil !== undefined)) return decision;
  const lingerMs = Math.min(DELETED_SERVICE_LINGER_MS, (deleted?.config ?? desired.settings).lingerMs);
  return parkFor(lingerMs, undefined, 'Service deleted');
}

/** A name that depends on a generated pod name, a node or an address cannot be predicted, so it is not called gone. */
function hasUnknownNames({ resolvedEndpoints, specs }: ServiceState): boolean {
  return resolvedEndpoints.some(({ endpoint, pod }) => specs.some((spec) => namingOf(spec, endpoint, pod).incomplete));
}

/** The marker names one Service, but a merged set lives on while any Service of that namespace asks for it. */
function askerOf({ service, key: { name, type }, claim }: OwnedSet, desired: DesiredState): HostnameSpec | undefined {
  const asks = (spec: HostnameSpec): boolean =>
    // Whatever family it had, a parked name is a CNAME.
    roleAskedFor(spec, name, claim.parkedUntil !== undefined && type !== 'SRV' ? 'CNAME' : type) !== undefined &&
    spec.service.namespace === namespaceOf(service) &&
    desired.serviceState(spec.service.key) !== undefined;
  return desired.serviceState(service)?.specs.find(asks) ?? [...desired.specsFor(subjectNameOf(name, type))].find(asks);
}
