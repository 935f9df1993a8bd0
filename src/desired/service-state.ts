import { gatheringNames, holdsFor, resolveEndpoint, type ResolvedEndpoint } from './resolved-endpoint.ts';
import type { Notice } from './notice.ts';
import type { Endpoint, Port, Service, Slice, Listers } from './objects.ts';
import { specsOf, THE_SERVICE, type CandidateRecord, type HostnameSpec } from './hostname-spec.ts';
import type { Reading, ServiceConfig } from './annotations/service-config.ts';
import { LIMITS, type RecordSettings } from './settings.ts';

const MOST_ENDPOINT_NOTICES = 10;
const TOO_MANY_RECORDS = `it asks for more than ${LIMITS.recordsPerService} records; use fewer hostnames, pod names, targets or ports, or split it`;

/** `pending` waits for its inputs, and `frozen` for a bad value to be mended. Both keep their records as they are. */
export type ServicePhase = 'published' | 'pending' | 'frozen';

/** Undefined while some watch that the Service needs has not synced. */
export type Inputs = { readonly slices: readonly Slice[]; readonly listers: Listers } | undefined;

/** `unread` passes in a moment. `unnamed` may last: it has no slice, or is frozen before its pods' names are known. */
type PendingCause = 'unread' | 'unnamed' | undefined;

export interface CandidateSink {
  add(candidate: CandidateRecord): void;
  remove(candidate: CandidateRecord): void;
  setPending(serviceState: ServiceState, cause: PendingCause): void;
}

type Endpoints = Pick<Slice, 'ports' | 'endpoints'>;

interface Entry {
  readonly resolvedEndpoint: ResolvedEndpoint;
  /** What it read from the listers: method, argument and result, in turn. */
  readonly reads: readonly unknown[];
  round: number;
}

/** One version of one Service, turned into candidates. Only the members whose inputs changed are worked out again. */
export class ServiceState {
  readonly config: ServiceConfig;
  readonly specs: readonly HostnameSpec[];
  state: ServicePhase = 'pending';
  /** Some pod's names are unknown, so none of the Service's pod names can be called unwanted. */
  hasUnknownNames = false;
  /** Its pods come from a workload's manifest, and do not exist yet. */
  isPredicted = false;
  notices: readonly Notice[] = [];
  /** Members whose pods wait at the readiness gate. */
  gated: readonly ResolvedEndpoint[] = [];

  private readonly entries = new Map<Endpoint, Entry>();
  /** By name and member, while it is frozen. */
  private holds = new Map<string, CandidateRecord>();
  private ownCandidates: readonly CandidateRecord[] = [];
  private readonly externalName: Endpoints | undefined;
  private pendingCause: PendingCause;
  private round = 0;
  private candidateCount = 0;
  /** The estimate at which it is too large. Pods' own targets can lower it, so that refusing again costs nothing. */
  private refusedSize = LIMITS.recordsPerService + 1;

  constructor(
    readonly service: Service,
    private readonly reading: Reading & { excluded?: undefined },
    private readonly settings: RecordSettings,
    private readonly sink: CandidateSink,
  ) {
    this.config = reading.config;
    this.specs = specsOf(service, reading.config, settings.clusterName);
    this.externalName = service.type === 'ExternalName' ? externalNameSlice(service) : undefined;
    this.replaceOwnCandidates();
  }

  get needsNodes(): boolean {
    return this.specs.some(({ kinds }) => kinds.includes('NodeExternalIP') || kinds.includes('NodeInternalIP'));
  }

  get resolvedEndpoints(): ResolvedEndpoint[] {
    return [...this.entries.values()].map(({ resolvedEndpoint }) => resolvedEndpoint);
  }

  /** Returns the members that are new or changed. */
  update(inputs: Inputs): readonly ResolvedEndpoint[] {
    const { service } = this;
    const slices = this.externalName ? [this.externalName] : (inputs?.slices ?? []);
    const size = this.estimateRecords(slices);
    const mayBuild = inputs && this.reading.faults.length === 0 && size < this.refusedSize;
    const lacksSlices = inputs !== undefined && service.selector !== undefined && slices.length === 0;
    const added = mayBuild ? this.refreshEndpoints(slices, inputs.listers, size) : this.dropEndpoints();
    const faults = [...this.reading.faults, ...(size < this.refusedSize ? [] : [TOO_MANY_RECORDS])];

    const endpointNotices = new Map<string, Omit<Notice, 'service'>>();
    const gated: ResolvedEndpoint[] = [];
    this.hasUnknownNames = false;
    this.isPredicted = inputs?.slices.some(({ isPredicted }) => isPredicted) ?? false;
    for (const { resolvedEndpoint } of this.entries.values()) {
      if (resolvedEndpoint.faults.length > 0 && faults.length < MOST_ENDPOINT_NOTICES)
        faults.push(...resolvedEndpoint.faults);
      for (const { kind, text } of resolvedEndpoint.notices) {
        const isOneTooMany = endpointNotices.size >= MOST_ENDPOINT_NOTICES && !endpointNotices.has(text);
        const shown = isOneTooMany ? `more pods have notices than are shown; see poddns explain ${service.key}.` : text;
        endpointNotices.set(shown, { kind, text: shown });
      }
      if (resolvedEndpoint.pod?.awaitsDns) gated.push(resolvedEndpoint);
      this.hasUnknownNames ||= resolvedEndpoint.hasUnknownNames;
    }
    this.gated = gated;
    this.enter(faults.length > 0 ? 'frozen' : !inputs || lacksSlices ? 'pending' : 'published', added);
    const knowsNames = inputs && !lacksSlices && size < this.refusedSize && !this.config.hasBadPodName;
    this.notePending(knowsNames ? undefined : !inputs && this.state === 'pending' ? 'unread' : 'unnamed');
    const isHolding = this.state === 'frozen' && knowsNames;
    if (isHolding || this.holds.size > 0) this.hold(isHolding ? { ...inputs, slices } : undefined);

    const remarks = [
      ...faults.map((fault) => `${fault}. Until then its records stay as they are.`),
      ...this.reading.remarks,
    ];
    const waitingFor = this.state === 'frozen' ? undefined : this.describeMissingInput(inputs, slices);
    const notices = [
      ...remarks.map((text) => ({ kind: 'annotation' as const, text })),
      ...(waitingFor ? [{ kind: 'waiting' as const, text: waitingFor }] : []),
      ...(this.state === 'frozen' ? [] : endpointNotices.values()),
    ];
    this.notices = notices.map((notice) => ({ ...notice, service: service.key }));
    return added;
  }

  /** Takes back all of its candidates. */
  withdraw(): void {
    this.dropEndpoints();
    this.hold(undefined);
    this.notePending(undefined);
    for (const candidate of this.ownCandidates) this.sink.remove(candidate);
  }

  private notePending(cause: PendingCause): void {
    if (cause !== this.pendingCause) this.sink.setPending(this, (this.pendingCause = cause));
  }

  private hold(inputs: { slices: readonly Endpoints[]; listers: Listers } | undefined): void {
    const before = this.holds;
    this.holds = new Map();
    const candidates = inputs?.slices.flatMap(({ endpoints }) =>
      endpoints.flatMap((endpoint) => holdsFor(endpoint, this.specs, inputs.listers)),
    );
    for (const candidate of candidates ?? []) {
      const key = `${candidate.name} ${candidate.resolvedEndpoint.id} ${candidate.resolvedEndpoint.ready}`;
      if (this.holds.has(key)) continue;
      this.holds.set(key, before.get(key) ?? candidate);
      if (!before.delete(key)) this.sink.add(candidate);
    }
    for (const candidate of before.values()) this.sink.remove(candidate);
  }

  private describeMissingInput(inputs: Inputs, slices: readonly Endpoints[]): string | undefined {
    const { selector, name } = this.service;
    const kinds = this.needsNodes ? 'Pods and Nodes' : 'Pods';
    if (!inputs)
      return `the ${kinds} that it needs have not been read yet, so its records stay as they are; run poddns check.`;
    if (slices.length > 0) return undefined;
    if (selector) return 'it has a selector but no EndpointSlice yet, so its records stay as they are.';
    if (this.config.txt.length > 0) return undefined;
    return `it has no selector and no EndpointSlice, so it has no addresses; add a selector, or a slice labelled kubernetes.io/service-name=${name}.`;
  }

  private estimateRecords(slices: readonly Endpoints[]): number {
    const { podNames, srvPorts, targets } = this.config;
    const namesEach = (ports: readonly Port[]): number => podNames.length + 1 + (srvPorts ?? ports).length;
    const perHostname = slices.reduce((sum, { endpoints, ports }) => sum + endpoints.length * namesEach(ports), 0);
    return perHostname * this.specs.length * (targets?.length ?? 1);
  }

  /** Returns the new members, whose candidates are not out yet. */
  private refreshEndpoints(slices: readonly Endpoints[], listers: Listers, size: number): ResolvedEndpoint[] {
    const round = ++this.round;
    const added: ResolvedEndpoint[] = [];
    const reads: unknown[] = [];
    const { annotationPrefixes } = this.settings;
    const context = { specs: this.specs, annotationPrefixes, listers: recording(listers, reads) };
    for (const { endpoints, ports } of slices) {
      for (const endpoint of endpoints) {
        const entry = this.entries.get(endpoint);
        if (
          entry &&
          (entry.round === round || (entry.resolvedEndpoint.ports === ports && isCurrent(entry.reads, listers)))
        ) {
          entry.round = round;
          continue;
        }
        if (entry) this.drop(entry.resolvedEndpoint);
        const resolvedEndpoint = resolveEndpoint(endpoint, ports, context);
        this.entries.set(endpoint, { resolvedEndpoint, reads: reads.splice(0), round });
        added.push(resolvedEndpoint);
        if ((this.candidateCount += resolvedEndpoint.candidates.length) <= LIMITS.recordsPerService) continue;
        this.refusedSize = size;
        for (const { endpoint, candidates } of added)
          if (this.entries.delete(endpoint)) this.candidateCount -= candidates.length;
        return this.dropEndpoints();
      }
    }
    for (const entry of this.entries.values()) if (entry.round !== round) this.drop(entry.resolvedEndpoint);
    return added;
  }

  private dropEndpoints(): ResolvedEndpoint[] {
    for (const { resolvedEndpoint } of this.entries.values()) this.drop(resolvedEndpoint);
    return [];
  }

  private drop(resolvedEndpoint: ResolvedEndpoint): void {
    this.entries.delete(resolvedEndpoint.endpoint);
    this.candidateCount -= resolvedEndpoint.candidates.length;
    if (this.state === 'published') for (const candidate of resolvedEndpoint.candidates) this.sink.remove(candidate);
  }

  /** Members' candidates are out exactly while the state is `published`. */
  private enter(state: ServicePhase, added: readonly ResolvedEndpoint[]): void {
    const wasPublished = this.state === 'published';
    if (state === 'published') {
      for (const resolvedEndpoint of wasPublished ? added : this.resolvedEndpoints)
        for (const candidate of resolvedEndpoint.candidates) this.sink.add(candidate);
    } else if (wasPublished) {
      const notOut = new Set(added);
      for (const resolvedEndpoint of this.resolvedEndpoints.filter((it) => !notOut.has(it)))
        for (const candidate of resolvedEndpoint.candidates) this.sink.remove(candidate);
    }
    if (state === this.state) return;
    this.state = state;
    this.replaceOwnCandidates();
  }

  private replaceOwnCandidates(): void {
    for (const candidate of this.ownCandidates) this.sink.remove(candidate);
    const isFrozen = this.state === 'frozen' || this.reading.faults.length > 0;
    this.ownCandidates = this.specs.flatMap((spec): CandidateRecord[] => {
      const own = { spec, resolvedEndpoint: THE_SERVICE, name: spec.hostname, role: 'service' as const };
      const texts = isFrozen ? [] : this.config.txt.map((value) => ({ ...own, type: 'TXT' as const, value }));
      if (this.state === 'published') return texts;
      const type = isFrozen ? 'frozen' : 'unknown';
      return [
        ...texts,
        ...gatheringNames(spec, this.service.ports).map((place): CandidateRecord => ({
          ...own,
          ...place,
          type,
          value: '',
        })),
      ];
    });
    for (const candidate of this.ownCandidates) this.sink.add(candidate);
  }
}

function externalNameSlice({ externalName = '', ports }: Service): Endpoints {
  return {
    endpoints: [{ address: externalName, ready: true }],
    ports: ports.map(({ name, protocol, port, targetPort }) => ({
      name,
      protocol,
      port: typeof targetPort === 'number' ? targetPort : port,
    })),
  };
}

function recording(listers: Listers, reads: unknown[]): Listers {
  const note = <Result>(method: keyof Listers, argument: string, result: Result): Result => {
    reads.push(method, argument, result);
    return result;
  };
  return {
    pod: (name) => note('pod', name, listers.pod(name)),
    node: (name) => note('node', name, listers.node(name)),
    answer: (name) => note('answer', name, listers.answer(name)),
    externalEndpoint: (name) => note('externalEndpoint', name, listers.externalEndpoint(name)),
  };
}

function isCurrent(reads: readonly unknown[], listers: Listers): boolean {
  for (let index = 0; index < reads.length; index += 3) {
    if (listers[reads[index] as keyof Listers](reads[index + 1] as string) !== reads[index + 2]) return false;
  }
  return true;
}
