import { crc32 } from 'node:zlib';
import { addressType } from '../dns/addresses.ts';
import { isLegalName } from '../dns/names.ts';
import { formatSrv } from '../dns/record-set.ts';
import { quoted } from '../base/wording.ts';
import { addressingOf, isDnsName, type Addressing, type Subject } from './addressing.ts';
import { AnnotationReader, parseTarget } from './annotations/reader.ts';
import { namingOf, type Naming } from './naming.ts';
import type { Notice } from './notice.ts';
import { PREDICTED_ADDRESS, type Endpoint, type Pod, type Port, type Listers } from './objects.ts';
import { srvNamesOf, type Identity, type CandidateRecord, type HostnameSpec, type Role } from './hostname-spec.ts';
import { KNOWN_KEYS } from './annotations/service-config.ts';

const SRV_PRIORITY = 0;
const SRV_WEIGHT = 50;

/** One endpoint of a Service, and all that it adds to DNS. */
export interface ResolvedEndpoint {
  readonly endpoint: Endpoint;
  readonly ports: readonly Port[];
  readonly pod: Pod | undefined;
  readonly candidates: readonly CandidateRecord[];
  readonly notices: readonly Omit<Notice, 'service'>[];
  /** Bad annotations on its pod, which freeze the Service. */
  readonly faults: readonly string[];
  /** It may have names that cannot be worked out yet. */
  readonly hasUnknownNames: boolean;
  /** For some hostname, its address is missing or not known yet. */
  readonly isUnaddressed: boolean;
}

export interface EndpointContext {
  readonly specs: readonly HostnameSpec[];
  readonly annotationPrefixes: readonly string[];
  readonly listers: Listers;
}

const NONE: readonly never[] = [];

export function resolveEndpoint(
  endpoint: Endpoint,
  ports: readonly Port[],
  context: EndpointContext,
): ResolvedEndpoint {
  const { specs, listers } = context;
  const pod = podOf(endpoint, listers);
  const target = targetOf(endpoint);
  const who = endpoint.podName ? `pod ${endpoint.podName}` : `the endpoint ${quoted(endpoint.address)}`;
  const own = readPod(pod, context.annotationPrefixes);
  const draft = new Draft(who, ports, own.txt);
  for (const text of own.remarks) draft.notices.push({ kind: 'annotation', text: `on ${who}, ${text}` });
  const faults = own.faults.map((fault) => `on ${who}, ${fault}`);
  if (!target) faults.push(`${who} has no valid IP address or DNS name; correct its EndpointSlice`);

  for (const spec of target ? specs : NONE) {
    const subject: Subject = { endpoint, target: target ?? '', pod, podTargets: own.targets, listers };
    const identity = identityOf(endpoint, subject.target, spec);
    const naming = namingOf(spec, endpoint, subject.target, pod);
    const addressing =
      endpoint.podName !== undefined && !pod
        ? { unknown: 'its Pod has not been seen yet' }
        : addressingOf(spec, subject);
    draft.hasUnknownNames ||= naming.incomplete;
    draft.isUnaddressed ||= !('values' in addressing);
    if ('missing' in addressing)
      draft.notices.push({
        kind: addressing.isComing ? 'waiting' : 'skipped',
        text: `${who} is skipped: ${addressing.missing}.`,
      });
    else if ('unknown' in addressing) draft.addUnknown(spec, identity, naming, addressing.unknown);
    else draft.add(spec, identity, naming, addressing);
  }
  const { candidates, notices, hasUnknownNames, isUnaddressed } = draft;
  // Copying drops the spare room that a growing array keeps.
  return {
    endpoint,
    ports,
    pod,
    candidates: candidates.slice(),
    notices: orNone(notices),
    faults: orNone(faults),
    hasUnknownNames,
    isUnaddressed,
  };
}

/** For a frozen Service: candidates that keep an endpoint's names as they are, whichever Service their markers name. */
export function holdsFor(endpoint: Endpoint, specs: readonly HostnameSpec[], listers: Listers): CandidateRecord[] {
  const target = targetOf(endpoint);
  if (!target) return [];
  return specs.flatMap((spec) => {
    const resolvedEndpoint = identityOf(endpoint, target, spec);
    const { names } = namingOf(spec, endpoint, target, podOf(endpoint, listers));
    return names.map(({ name }): CandidateRecord => ({
      name,
      spec,
      role: 'pod',
      type: 'held',
      value: '',
      resolvedEndpoint,
    }));
  });
}

function podOf({ podName, podUid }: Endpoint, listers: Listers): Pod | undefined {
  const seen = podName === undefined ? undefined : listers.pod(podName);
  return !podUid || !seen?.uid || seen.uid === podUid ? seen : undefined;
}

function targetOf({ address }: Endpoint): string | undefined {
  return address === PREDICTED_ADDRESS ? address : parseTarget(address);
}

function identityOf({ podName, podUid, ready }: Endpoint, target: string, { config }: HostnameSpec): Identity {
  return {
    id: podUid ?? podName ?? target,
    // Small enough to be stored in place, rather than as a heap number.
    rank: crc32(podName ?? target) >>> 2,
    ready: ready || config.publishNotReady,
    predicted: target === PREDICTED_ADDRESS,
  };
}

function orNone<Item>(items: readonly Item[]): readonly Item[] {
  return items.length > 0 ? items : NONE;
}

interface PodAnnotations {
  readonly targets?: readonly string[] | undefined;
  readonly txt: readonly string[];
  readonly faults: readonly string[];
  readonly remarks: readonly string[];
}

const UNANNOTATED: PodAnnotations = { targets: undefined, txt: NONE, faults: NONE, remarks: NONE };

function readPod(pod: Pod | undefined, prefixes: readonly string[]): PodAnnotations {
  if (!pod || Object.keys(pod.annotations).length === 0) return UNANNOTATED;
  const reader = new AnnotationReader(pod.annotations, prefixes);
  reader.rejectUnknownKeys(KNOWN_KEYS);
  return { targets: reader.targets(), txt: reader.txtValues(), faults: reader.faults, remarks: reader.remarks };
}

/** The names at which a request gathers its ready members. */
export function gatheringNames(spec: HostnameSpec, ports: readonly Port[]): { name: string; role: Role }[] {
  return [
    ...(spec.config.publish.service ? [{ name: spec.hostname, role: 'service' as const }] : []),
    ...ports.flatMap((port) => srvNamesOf(spec, port)).map((name) => ({ name, role: 'srv' as const })),
  ];
}

class Draft {
  readonly candidates: CandidateRecord[] = [];
  readonly notices: Omit<Notice, 'service'>[] = [];
  hasUnknownNames = false;
  isUnaddressed = false;

  constructor(
    private readonly who: string,
    private readonly ports: readonly Port[],
    private readonly txt: readonly string[],
  ) {}

  addUnknown(spec: HostnameSpec, resolvedEndpoint: Identity, naming: Naming, reason: string): void {
    for (const { name } of naming.names) this.candidate(spec, resolvedEndpoint, name, 'pod', 'frozen', '');
    for (const { name, role } of resolvedEndpoint.ready ? gatheringNames(spec, this.ports) : NONE) {
      this.candidate(spec, resolvedEndpoint, name, role, 'unknown', '');
    }
    this.notices.push({ kind: 'waiting', text: `the records of ${this.who} stay as they are, because ${reason}.` });
  }

  add(spec: HostnameSpec, resolvedEndpoint: Identity, naming: Naming, addressing: Addressing): void {
    if (addressing.values.length === 0) return;
    for (const problem of naming.problems)
      this.notices.push({ kind: 'skipped', text: `${this.who} lacks a name: ${problem}.` });
    for (const target of addressing.values) {
      const isName = isDnsName(target);
      const type = isName
        ? 'CNAME'
        : resolvedEndpoint.predicted && target === PREDICTED_ADDRESS
          ? (spec.config.families[0] ?? 'A')
          : addressType(target);
      const value = isName ? `${target}.` : target;
      const isPodAddress = addressing.arePodAddresses;
      for (const { name, ephemeral } of naming.names) {
        this.candidate(spec, resolvedEndpoint, name, 'pod', type, value, isPodAddress, ephemeral);
      }
      // Behind a path, a pod that is not ready has no other name.
      if ((resolvedEndpoint.ready || spec.config.expose?.byPath) && spec.config.publish.service) {
        this.candidate(spec, resolvedEndpoint, spec.hostname, 'service', type, value, isPodAddress);
      }
    }
    const first = naming.names[0];
    if (first) for (const value of this.txt) this.candidate(spec, resolvedEndpoint, first.name, 'pod', 'TXT', value);
    if (resolvedEndpoint.ready)
      for (const port of this.ports) this.addSrv(spec, resolvedEndpoint, naming, addressing, port);
  }

  private addSrv(
    spec: HostnameSpec,
    resolvedEndpoint: Identity,
    naming: Naming,
    addressing: Addressing,
    port: Port,
  ): void {
    for (const name of srvNamesOf(spec, port)) {
      const podName = naming.names[0]?.name;
      const target = podName ?? addressing.targets.filter(isDnsName).sort()[0];
      const number = addressing.portFor(port);
      const skip = (reason: string): void => {
        // An empty reason is a port that the way in was not asked to carry.
        if (reason)
          this.notices.push({
            kind: 'skipped',
            text: `${this.who} has no SRV value for port ${port.name || port.port}: ${reason}.`,
          });
      };
      if (resolvedEndpoint.predicted && (!target || typeof number === 'string'))
        this.candidate(spec, resolvedEndpoint, name, 'srv', 'SRV', PREDICTED_ADDRESS);
      else if (!isLegalName(name))
        skip(`${quoted(name)} is not a valid DNS name; give it a shorter label in srv-ports`);
      else if (typeof number === 'string') skip(number);
      else if (!target) skip('it has no name for SRV to point at; publish pods too, or leave srv out of publish');
      else {
        const value = formatSrv({ priority: SRV_PRIORITY, weight: SRV_WEIGHT, port: number, target });
        this.candidate(spec, resolvedEndpoint, name, 'srv', 'SRV', value, false, false, podName);
      }
    }
  }

  private candidate(
    spec: HostnameSpec,
    resolvedEndpoint: Identity,
    name: string,
    role: Role,
    type: CandidateRecord['type'],
    value: string,
    isPodAddress = false,
    ephemeral = false,
    podName?: string,
  ): void {
    this.candidates.push({ name, spec, role, type, value, resolvedEndpoint, isPodAddress, ephemeral, podName });
  }
}
