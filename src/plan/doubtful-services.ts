import type { CandidateRecord } from '../desired/candidate.ts';
import { subjectNameOf, roleAskedFor } from '../desired/hostname-spec.ts';
import type { WantedSet } from '../desired/merge.ts';
import { namespaceOf, type ServiceKey } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { answersWithAddresses, isSameSlot, type RecordSet, type RecordType } from '../dns/record-set.ts';
import { rulingOnStored } from '../ownership/name-rules.ts';
import type { OwnedSet, ZoneContents } from '../ownership/zone-contents.ts';
import { stateInCharge, type DeletionContext } from './deletion.ts';
import { isStillTrue } from './still-true.ts';
import { keptSet } from './wanted-name.ts';

// Services in doubt have no candidates for what is in doubt. Their part in a name is found from what the zone holds.

export interface NameInZone extends DeletionContext {
  readonly name: string;
  readonly contents: ZoneContents;
  readonly candidates: readonly CandidateRecord[];
}

/** The Services in doubt that may have a part in a name. */
export function doubtfulServicesAt(at: NameInZone): Set<ServiceState> {
  const { name, contents, candidates, desired } = at;
  const found = new Set<ServiceState>();
  const note = (state: ServiceState | undefined): unknown => state?.isInDoubt && found.add(state);
  const owned = contents.ownedAt(name);
  const type = candidates[0]?.type ?? owned[0]?.key.type ?? 'A';
  const isAmong = (namespace: string): boolean =>
    candidates.some(({ spec }) => spec.service.namespace === namespace) ||
    owned.some(({ service }) => namespaceOf(service) === namespace);

  for (const { service, config } of desired.specsFor(subjectNameOf(name, type))) {
    const state = desired.serviceState(service.key);
    if (state?.isInDoubt && (config.shared || isAmong(service.namespace))) found.add(state);
  }
  for (const { service } of owned) {
    note(stateInCharge(service, at));
    // Another Service's hostname is unlikely to be one of their pods' names too.
    if (type !== 'SRV' && desired.specsFor(name).size === 0)
      for (const state of desired.inDoubtAbove(name, namespaceOf(service))) note(state);
  }
  for (const { spec } of isNewAndUnready(at) || candidates[0]?.role === 'pod-srv' ? candidates : [])
    for (const state of desired.inDoubtAbove(name, spec.service.namespace)) if (state.isUnread) found.add(state);
  return found;
}

/** A ready pod of a Service that has not been read would take the place of these pods. */
function isNewAndUnready({ name, contents, candidates }: NameInZone): boolean {
  return candidates.length > 0 && !candidates.some(({ origin }) => origin.ready) && contents.ownedAt(name).length === 0;
}

/** Whether the name must stay as it is until a Service has been read, since that Service may have values in it. */
export function mustWaitFor(state: ServiceState, at: NameInZone, isPublicHalf: boolean): boolean {
  const { name, contents, candidates, desired } = at;
  if (!state.isUnread) return false;
  const roles = state.specs.flatMap((spec) => ['CNAME', 'SRV'].map((type) => roleAskedFor(spec, name, type)));
  const owned = contents.ownedAt(name);
  if (owned.some(({ service }) => service === state.service.key)) return true;
  if (roles.includes('service') || roles.includes('srv')) return true;
  if (roles.includes('pod-srv') && (isNewAndUnready(at) || owned.length > 0)) return true;
  if (!roles.includes('pod') && state.config.podNames) return false;
  if (isNewAndUnready(at)) return true;
  return owned.some(({ key, service }) => {
    // A pod's name with one value has it from the Service in its marker, unless that Service's address is left out.
    const isMarkersOwn =
      !isPublicHalf && contents.get(key)?.values.length === 1 && desired.serviceState(service) !== undefined;
    return !isMarkersOwn || candidates.some(({ spec }) => spec.service.key !== service);
  });
}

/** Our sets at the name, cut to the values that are still true for a Service in doubt. */
export function keptSetsAt(
  at: NameInZone,
  doubtful: readonly ServiceState[],
  contentsOf: (srvTarget: string) => ZoneContents | undefined,
): WantedSet[] {
  const { name, contents, candidates, desired } = at;
  const { recordTypes, namespaceDomains } = desired.settings;
  const wantedValues = new Set(candidates.map(({ value }) => value));
  const involved = new Set([
    ...candidates.map(({ spec }) => spec.service.key),
    ...contents.ownedAt(name).map((it) => it.service),
  ]);
  const healthy = [...involved].flatMap((service) => desired.serviceState(service) ?? []);

  return contents.ownedAt(name).flatMap((owned) => {
    const { key } = owned;
    const current = contents.get(key);
    if (!current || !recordTypes.includes(key.type as RecordType)) return [];
    const keepers = new Set<ServiceKey>();
    const isKeptBy = (state: ServiceState, value: string): boolean => {
      const { key: service, namespace } = state.service;
      const isMarked = owned.service === service;
      if (namespace !== namespaceOf(owned.service) && !owned.claim.share) return false;
      if (rulingOnStored(key, namespace, namespaceDomains, at.prune) === 'refused') return false;
      const storedAt = (target: string): [RecordSet | undefined, boolean][] =>
        storedAddresses(contentsOf(target), target, state);
      // What another Service still wants needs no second look. It only matters for whose name stays in the marker.
      const others = wantedValues.has(value) ? [] : healthy.filter((it) => it !== state);
      return isStillTrue({ state, key, isMarked, desired, others, storedAt }, value) && Boolean(keepers.add(service));
    };
    // Every Service is asked, so that the marker goes on naming its Service for as long as that one keeps a value.
    const set = keptSet(owned, current, (value) => doubtful.filter((state) => isKeptBy(state, value)).length > 0);
    return set ? { ...set, services: [...keepers] as [ServiceKey] } : [];
  });
}

function storedAddresses(
  contents: ZoneContents | undefined,
  name: string,
  { service }: ServiceState,
): [RecordSet | undefined, boolean][] {
  const isOfNamespace = ({ key, service: marked }: OwnedSet): boolean =>
    answersWithAddresses(key.type) && namespaceOf(marked) === service.namespace;
  return (
    contents
      ?.ownedAt(name)
      .filter(isOfNamespace)
      .map((it) => [contents.get(it.key), it.service === service.key]) ?? []
  );
}

/** Adds the kept values to the wanted sets. Where the two cannot stand together, the wanted sets win. */
export function withKeptSets(wanted: readonly WantedSet[], kept: readonly WantedSet[]): WantedSet[] {
  const excludes = (left: WantedSet, right: WantedSet): boolean =>
    isSameSlot(left, right) ||
    left.type === 'CNAME' ||
    right.type === 'CNAME' ||
    (left.type === right.type && !left.setIdentifier !== !right.setIdentifier);
  const merged = wanted.map((set) => {
    const same = kept.find((it) => isSameSlot(it, set));
    const hasOneValue = set.type === 'CNAME' || set.type === 'PTR';
    if (!same || (hasOneValue && set.values[0] !== same.values[0]) || set.values.length === 0) return set;
    const hasOthers = same.services.some((it) => !set.services.includes(it));
    return {
      ...set,
      // The Service in doubt may have asked for the lower TTL.
      ttl: hasOthers ? Math.min(set.ttl, same.ttl) : set.ttl,
      values: [...new Set([...set.values, ...same.values])],
      services: [...new Set([...set.services, ...same.services])] as [ServiceKey],
    };
  });
  return [...merged, ...kept.filter((set) => !wanted.some((it) => excludes(it, set)))];
}
