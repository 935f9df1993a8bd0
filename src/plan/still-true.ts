import { couldRender } from '../desired/annotations/template.ts';
import type { DesiredState } from '../desired/desired-state.ts';
import { awaitsAnswer } from '../desired/doubt.ts';
import { roleAskedFor } from '../desired/hostname-spec.ts';
import { namingOf } from '../desired/naming.ts';
import type { ResolvedEndpoint } from '../desired/resolved-endpoint.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { isAddressType, reverseNameOf } from '../dns/addresses.ts';
import { firstLabelOf, parentOf } from '../dns/names.ts';
import { srvTargetOf, type RecordSet, type SetKey } from '../dns/record-set.ts';

// Doubt may keep a name, never an address. These rules say which stored values a Service in doubt keeps.

export interface Question {
  readonly state: ServiceState;
  readonly key: SetKey;
  /** Whether the set's marker names this Service. */
  readonly isMarked: boolean;
  readonly desired: DesiredState;
  /** The other Services that have a part in the name. */
  readonly others: readonly ServiceState[];
  /** Our sets at an SRV target, each with whether its marker names this Service. */
  readonly storedAt: (target: string) => readonly (readonly [set: RecordSet | undefined, isMarked: boolean])[];
}

export function isStillTrue(question: Question, value: string): boolean {
  const { state, key, isMarked } = question;
  const isCovered = state.doubtOver(key) !== undefined;
  const hasPart = isMarked || isPooled(state, key);
  // A manifest says nothing about the addresses that its pods have now.
  if (isCovered && hasPart && state.isPredicted) return true;
  if (key.type === 'TXT') {
    const isOfDoubtfulPod = (it: ResolvedEndpoint): boolean =>
      it.doubt !== undefined && hasName(state, it, key.name) === true;
    return isMarked && (isCovered || state.uncertain.some(isOfDoubtfulPod));
  }
  if (key.type === 'PTR') return isMarked && isPointerTrue(question, srvTargetOf(value));
  if (key.type === 'SRV') return hasPart && isTargetTrue(question, srvTargetOf(value), isCovered);
  return isAddressTrue(question, value.replace(/\.$/, ''), isCovered);
}

function isAddressTrue(question: Question, address: string, isCovered: boolean): boolean {
  const { state, key, isMarked, others } = question;
  const hasPart = isMarked || isPooled(state, key);
  if (isCovered && hasPart && (!state.inputs.isComplete || state.inputs.values.includes(address))) return true;

  const mayHaveIt = [...state.endpointsWith(address), ...state.uncertain.filter(({ inputs }) => !inputs?.isComplete)];
  return mayHaveIt.some(
    (resolved) =>
      (isCovered || resolved.doubt) &&
      mayBeAt(question, resolved, address) &&
      // A Service that follows the same pod knows better, for instance that the pod has stopped being the primary.
      !others.some((other) => follows(other, resolved, address)),
  );
}

/** A PTR stays while the name that it points at keeps that very address. */
function isPointerTrue(question: Question, target: string): boolean {
  return question
    .storedAt(target)
    .some(([set, isMarked]) =>
      set?.values.some(
        (address) =>
          isAddressType(set.type) &&
          reverseNameOf(address) === question.key.name &&
          isStillTrue({ ...question, key: set, isMarked }, address),
      ),
    );
}

/** An SRV value holds no address. It stays for as long as its target does. */
function isTargetTrue(question: Question, target: string, isCovered: boolean): boolean {
  const { state, desired, storedAt } = question;
  if (isAddressTrue(question, target, isCovered) && !storedAt(target).length) return true;
  if (isCovered && desired.candidatesAt(target).some(({ spec }) => spec.service === state.service)) return true;
  return storedAt(target).some(
    ([set, isMarked]) =>
      // A listing can miss a record. Its marker goes once a read of that very name has shown that it is gone.
      set?.values.some((value) => isStillTrue({ ...question, key: set, isMarked }, value)) ?? isCovered,
  );
}

/** Whether the endpoint could be the one that put the address at this name. */
function mayBeAt({ state, key, isMarked, desired }: Question, resolved: ResolvedEndpoint, address: string): boolean {
  if (key.type === 'SRV' || isPooled(state, key)) return true;
  const { endpoint, pod } = resolved;
  const known = hasName(state, resolved, key.name);
  if (known !== undefined) return known;
  // An address can pass to another pod of the same Service. `db-0` is never the name of the pod `db-1`.
  const podName = endpoint.hostname ?? pod?.hostname ?? endpoint.podName ?? '';
  const [stem, ordinal] = splitOrdinal(firstLabelOf(key.name));
  const [podStem, podOrdinal] = splitOrdinal(podName);
  if (stem !== undefined && stem === podStem && ordinal !== podOrdinal) return false;
  if (isMarked) return true;

  // The marker names another Service, whose dead pod may have left the address behind. So the name itself must speak
  // for this pod. A node's address or a target says nothing, since it may be the other Service's as well.
  if (endpoint.address !== address) return false;
  if (state.config.podNames) return state.specs.some((spec) => roleAskedFor(spec, key.name, 'CNAME'));
  let hostname = parentOf(key.name);
  while (hostname && desired.specsFor(hostname).size === 0) hostname = parentOf(hostname);
  const ownPart = key.name.slice(0, -hostname.length);
  const mentionsPod = ownPart.includes(podName) || /\d+(?=[.-])/.exec(ownPart)?.[0] === (podOrdinal ?? '');
  return mentionsPod && state.specs.some((spec) => spec.hostname === hostname);
}

/** Undefined if the Service's templates cannot tell. */
function hasName(state: ServiceState, { endpoint, pod }: ResolvedEndpoint, name: string): boolean | undefined {
  if (!state.config.podNames) return undefined;
  const specs = state.specs.filter(({ podNames }) => podNames.some((template) => couldRender(template, name)));
  const namings = specs.map((spec) => namingOf(spec, endpoint, pod));
  if (namings.some(({ names }) => names.some((it) => it.name === name))) return true;
  return namings.length === 0 || namings.some(({ incomplete }) => incomplete) ? undefined : false;
}

function splitOrdinal(label: string): (string | undefined)[] {
  return /^(.+)-(\d+)$/.exec(label)?.slice(1) ?? [];
}

function isPooled({ specs }: ServiceState, { name, type }: SetKey): boolean {
  return specs.some((spec) => (type === 'SRV' ? roleAskedFor(spec, name, type) : spec.hostname === name));
}

function follows(other: ServiceState, { endpoint }: ResolvedEndpoint, address: string): boolean {
  if (other.doubt || endpoint.podName === undefined) return false;
  return other.resolvedEndpoints.some(
    (it) =>
      !it.doubt &&
      it.endpoint.podName === endpoint.podName &&
      it.candidates.some(({ value }) => value === address || value === `${address}.`),
  );
}

/** Whether an endpoint that waits for an answer may turn out to have values for this set. */
export function awaitsValues(state: ServiceState, key: SetKey): boolean {
  const isSetPooled = isPooled(state, key);
  if (isSetPooled) return state.doubts.some(awaitsAnswer);
  return state.uncertain.some((it) => it.doubt && awaitsAnswer(it.doubt) && hasName(state, it, key.name) !== false);
}
