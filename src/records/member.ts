import { crc32 } from 'node:zlib';
import { addressType } from '../dns/addresses.ts';
import { isLegalName } from '../dns/names.ts';
import { formatSrv } from '../dns/record-set.ts';
import { quoted } from '../util/wording.ts';
import { addressingOf, isDnsName, type Addressing, type Subject } from './addressing.ts';
import { AnnotationReader, parseTarget } from './annotation-reader.ts';
import { namingOf, type Naming } from './naming.ts';
import type { Notice } from './notice.ts';
import { FORECAST_ADDRESS, type Endpoint, type Pod, type Port, type Surroundings } from './objects.ts';
import { srvNamesOf, type Identity, type Offer, type Request, type Role } from './request.ts';
import { KNOWN_KEYS } from './service-config.ts';

const SRV_PRIORITY = 0;
const SRV_WEIGHT = 50;

/** One endpoint of a Service, and all that it adds to DNS. */
export interface Member {
  readonly endpoint: Endpoint;
  readonly ports: readonly Port[];
  readonly pod: Pod | undefined;
  readonly offers: readonly Offer[];
  readonly notices: readonly Omit<Notice, 'service'>[];
  /** Bad annotations on its pod, which freeze the Service. */
  readonly faults: readonly string[];
  /** It may have names that cannot be worked out yet. */
  readonly hasUnknownNames: boolean;
  /** For some hostname, its address is missing or not known yet. */
  readonly isUnaddressed: boolean;
}

export interface MemberContext {
  readonly requests: readonly Request[];
  readonly annotationPrefixes: readonly string[];
  readonly surroundings: Surroundings;
}

const NONE: readonly never[] = [];

export function memberOf(endpoint: Endpoint, ports: readonly Port[], context: MemberContext): Member {
  const { requests, surroundings } = context;
  const pod = podOf(endpoint, surroundings);
  const target = targetOf(endpoint);
  const who = endpoint.podName ? `pod ${endpoint.podName}` : `the endpoint ${quoted(endpoint.address)}`;
  const own = readPod(pod, context.annotationPrefixes);
  const draft = new Draft(who, ports, own.txt);
  for (const text of own.remarks) draft.notices.push({ kind: 'annotation', text: `on ${who}, ${text}` });
  const faults = own.faults.map((fault) => `on ${who}, ${fault}`);
  if (!target) faults.push(`${who} has no valid IP address or DNS name; correct its EndpointSlice`);

  for (const request of target ? requests : NONE) {
    const subject: Subject = { endpoint, target: target ?? '', pod, podTargets: own.targets, surroundings };
    const identity = identityOf(endpoint, subject.target, request);
    const naming = namingOf(request, endpoint, subject.target, pod);
    const addressing =
      endpoint.podName !== undefined && !pod
        ? { unknown: 'its Pod has not been seen yet' }
        : addressingOf(request, subject);
    draft.hasUnknownNames ||= naming.incomplete;
    draft.isUnaddressed ||= !('values' in addressing);
    if ('missing' in addressing)
      draft.notices.push({
        kind: addressing.isComing ? 'waiting' : 'skipped',
        text: `${who} is skipped: ${addressing.missing}.`,
      });
    else if ('unknown' in addressing) draft.addUnknown(request, identity, naming, addressing.unknown);
    else draft.add(request, identity, naming, addressing);
  }
  const { offers, notices, hasUnknownNames, isUnaddressed } = draft;
  // Copying drops the spare room that a growing array keeps.
  return {
    endpoint,
    ports,
    pod,
    offers: offers.slice(),
    notices: orNone(notices),
    faults: orNone(faults),
    hasUnknownNames,
    isUnaddressed,
  };
}

/** For a frozen Service: offers that keep an endpoint's names as they are, whichever Service their markers name. */
export function holdsFor(endpoint: Endpoint, requests: readonly Request[], surroundings: Surroundings): Offer[] {
  const target = targetOf(endpoint);
  if (!target) return [];
  return requests.flatMap((request) => {
    const member = identityOf(endpoint, target, request);
    const { names } = namingOf(request, endpoint, target, podOf(endpoint, surroundings));
    return names.map(({ name }): Offer => ({ name, request, role: 'pod', type: 'held', value: '', member }));
  });
}

function podOf({ podName, podUid }: Endpoint, surroundings: Surroundings): Pod | undefined {
  const seen = podName === undefined ? undefined : surroundings.pod(podName);
  return !podUid || !seen?.uid || seen.uid === podUid ? seen : undefined;
}

function targetOf({ address }: Endpoint): string | undefined {
  return address === FORECAST_ADDRESS ? address : parseTarget(address);
}

function identityOf({ podName, podUid, ready }: Endpoint, target: string, { config }: Request): Identity {
  return {
    id: podUid ?? podName ?? target,
    // Small enough to be stored in place, rather than as a heap number.
    rank: crc32(podName ?? target) >>> 2,
    ready: ready || config.publishNotReady,
    forecast: target === FORECAST_ADDRESS,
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
export function gatheringNames(request: Request, ports: readonly Port[]): { name: string; role: Role }[] {
  return [
    ...(request.config.publish.service ? [{ name: request.hostname, role: 'service' as const }] : []),
    ...ports.flatMap((port) => srvNamesOf(request, port)).map((name) => ({ name, role: 'srv' as const })),
  ];
}

class Draft {
  readonly offers: Offer[] = [];
  readonly notices: Omit<Notice, 'service'>[] = [];
  hasUnknownNames = false;
  isUnaddressed = false;

  constructor(
    private readonly who: string,
    private readonly ports: readonly Port[],
    private readonly txt: readonly string[],
  ) {}

  addUnknown(request: Request, member: Identity, naming: Naming, reason: string): void {
    for (const { name } of naming.names) this.offer(request, member, name, 'pod', 'frozen', '');
    for (const { name, role } of member.ready ? gatheringNames(request, this.ports) : NONE) {
      this.offer(request, member, name, role, 'unknown', '');
    }
    this.notices.push({ kind: 'waiting', text: `the records of ${this.who} stay as they are, because ${reason}.` });
  }

  add(request: Request, member: Identity, naming: Naming, addressing: Addressing): void {
    if (addressing.values.length === 0) return;
    for (const problem of naming.problems)
      this.notices.push({ kind: 'skipped', text: `${this.who} lacks a name: ${problem}.` });
    for (const target of addressing.values) {
      const isName = isDnsName(target);
      const type = isName
        ? 'CNAME'
        : member.forecast && target === FORECAST_ADDRESS
          ? (request.config.families[0] ?? 'A')
          : addressType(target);
      const value = isName ? `${target}.` : target;
      const isPodAddress = addressing.arePodAddresses;
      for (const { name, fleeting } of naming.names) {
        this.offer(request, member, name, 'pod', type, value, isPodAddress, fleeting);
      }
      // Behind a path, a pod that is not ready has no other name.
      if ((member.ready || request.config.expose?.byPath) && request.config.publish.service) {
        this.offer(request, member, request.hostname, 'service', type, value, isPodAddress);
      }
    }
    const first = naming.names[0];
    if (first) for (const value of this.txt) this.offer(request, member, first.name, 'pod', 'TXT', value);
    if (member.ready) for (const port of this.ports) this.addSrv(request, member, naming, addressing, port);
  }

  private addSrv(request: Request, member: Identity, naming: Naming, addressing: Addressing, port: Port): void {
    for (const name of srvNamesOf(request, port)) {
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
      if (member.forecast && (!target || typeof number === 'string'))
        this.offer(request, member, name, 'srv', 'SRV', FORECAST_ADDRESS);
      else if (!isLegalName(name))
        skip(`${quoted(name)} is not a valid DNS name; give it a shorter label in srv-ports`);
      else if (typeof number === 'string') skip(number);
      else if (!target) skip('it has no name for SRV to point at; publish pods too, or leave srv out of publish');
      else {
        const value = formatSrv({ priority: SRV_PRIORITY, weight: SRV_WEIGHT, port: number, target });
        this.offer(request, member, name, 'srv', 'SRV', value, false, false, podName);
      }
    }
  }

  private offer(
    request: Request,
    member: Identity,
    name: string,
    role: Role,
    type: Offer['type'],
    value: string,
    isPodAddress = false,
    fleeting = false,
    podName?: string,
  ): void {
    this.offers.push({ name, request, role, type, value, member, isPodAddress, fleeting, podName });
  }
}
