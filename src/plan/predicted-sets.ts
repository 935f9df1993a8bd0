import { addressingOf } from '../desired/addressing.ts';
import type { CandidateRecord } from '../desired/candidate.ts';
import { srvNamesOf } from '../desired/hostname-spec.ts';
import { distinctSpecs, type WantedSet } from '../desired/merge.ts';
import type { Listers } from '../desired/objects.ts';
import { isAddressType } from '../dns/addresses.ts';
import { answersWithAddresses, type RecordSet, type RecordType } from '../dns/record-set.ts';
import type { NameInZone } from './doubtful-services.ts';

/** A predicted pod has no node and no exposing object to look up. */
const NO_LISTERS: Listers = {
  pod: () => undefined,
  node: () => undefined,
  answer: () => undefined,
  externalEndpoint: () => undefined,
  externalAddresses: () => undefined,
};

/**
 * A set that rests on predicted pods has no values. It takes the published ones, unless the manifests show that those
 * will change. Then it keeps no values, and the plan shows an update to values that are not yet known.
 */
export function withPublishedValues(set: WantedSet, at: NameInZone): WantedSet[] {
  if (set.values.length > 0) return [set];
  const { name, contents } = at;
  const isAddress = answersWithAddresses(set.type);
  const standsFor = ({ type }: { type: string }): boolean =>
    isAddress ? answersWithAddresses(type) : type === set.type;
  const candidates = at.candidates.filter(standsFor);
  const isWantedFamily = ({ type }: RecordSet): boolean =>
    !isAddressType(type) || candidates.some(({ spec }) => spec.config.families.includes(type));
  const published = contents
    .at(name)
    .filter((it) => standsFor(it) && isWantedFamily(it) && !contents.ownedSetOf(it)?.claim.parkedUntil);
  if (published.length === 0) return [set];

  const changes = willChange(set, published, candidates, at);
  return published.map(({ type, setIdentifier, values }) => ({
    ...set,
    type: type as RecordType,
    // Under a multivalue policy each address has an identifier of its own.
    setIdentifier: candidates[0]?.spec.config.isMultiValue ? setIdentifier : set.setIdentifier,
    values: changes ? [] : values,
  }));
}

function willChange(
  set: WantedSet,
  published: readonly RecordSet[],
  candidates: readonly CandidateRecord[],
  at: NameInZone,
): boolean {
  const claim = published.flatMap((it) => at.contents.ownedSetOf(it)?.claim ?? [])[0];
  if (claim && claim.addressSource !== set.addressSource) return true;
  // Under --live, a new pod joins pods that exist.
  if (candidates.some(({ origin, value }) => origin.id && !origin.predicted && value !== undefined)) return true;
  // The other owners' values cannot be told from the manifests.
  if (set.shared || (set.setIdentifier && !candidates[0]?.spec.config.isMultiValue)) return false;

  const values = published.filter(({ type }) => type === published[0]?.type).flatMap((it) => it.values);
  if (set.type === 'SRV') {
    const ports = srvPortsAt(at);
    if (ports && values.some((value) => !ports.has(Number(value.split(' ')[2])))) return true;
  }
  const isOneForEachPod = candidates.every(
    ({ isPodAddress, spec }) =>
      (isPodAddress || set.type === 'SRV') && at.desired.serviceState(spec.service.key)?.hasUnknownPodCount === false,
  );
  const pods = new Set(candidates.map(({ origin }) => origin.id)).size;
  return isOneForEachPod && Math.min(pods, set.maxValues) !== values.length;
}

/** The ports that an SRV set's values will carry. Undefined if Kubernetes has yet to choose one. */
function srvPortsAt({ name, candidates, desired }: NameInZone): Set<number> | undefined {
  const numbers = new Set<number>();
  for (const spec of distinctSpecs(candidates)) {
    for (const { endpoint, pod, ports } of desired.serviceState(spec.service.key)?.resolvedEndpoints ?? []) {
      const subject = { endpoint, pod, target: undefined, podTargets: undefined, listers: NO_LISTERS };
      const addressing = addressingOf(spec, subject);
      for (const port of ports.filter((it) => srvNamesOf(spec, it).includes(name))) {
        const reached = addressing.kind === 'found' ? addressing.portFor(port) : undefined;
        if (reached?.kind !== 'port') return undefined;
        numbers.add(reached.port);
      }
    }
  }
  return numbers;
}
