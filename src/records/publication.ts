import { gatheringNames, holdsFor, memberOf, type Member } from './member.ts';
import type { Notice } from './notice.ts';
import type { Endpoint, Port, Service, Slice, Surroundings } from './objects.ts';
import { requestsOf, THE_SERVICE, type Offer, type Request } from './request.ts';
import type { Reading, ServiceConfig } from './service-config.ts';
import { LIMITS, type RecordSettings } from './settings.ts';

const MOST_MEMBER_NOTICES = 10;
const TOO_MANY_RECORDS = `it asks for more than ${LIMITS.recordsPerService} records; use fewer hostnames, pod names, targets or ports, or split it`;

/** `pending` waits for its inputs, and `frozen` for a bad value to be mended. Both keep their records as they are. */
export type PublicationState = 'published' | 'pending' | 'frozen';

/** Undefined while some watch that the Service needs has not synced. */
export type Inputs = { readonly slices: readonly Slice[]; readonly surroundings: Surroundings } | undefined;

/** `unread` passes in a moment. `unnamed` may last: it has no slice, or is frozen before its pods' names are known. */
type PendingCause = 'unread' | 'unnamed' | undefined;

export interface OfferSink {
  add(offer: Offer): void;
  remove(offer: Offer): void;
  setPending(publication: Publication, cause: PendingCause): void;
}

type Endpoints = Pick<Slice, 'ports' | 'endpoints'>;

interface Entry {
  readonly member: Member;
  /** What it read from the surroundings: method, argument and result, in turn. */
  readonly reads: readonly unknown[];
  round: number;
}

/** One version of one Service, turned into offers. Only the members whose inputs changed are worked out again. */
export class Publication {
  readonly config: ServiceConfig;
  readonly requests: readonly Request[];
  state: PublicationState = 'pending';
  /** Some pod's names are unknown, so none of the Service's pod names can be called unwanted. */
  hasUnknownNames = false;
  /** Its pods come from a workload's manifest, and do not exist yet. */
  isForecast = false;
  notices: readonly Notice[] = [];
  /** Members whose pods wait at the readiness gate. */
  gated: readonly Member[] = [];

  private readonly entries = new Map<Endpoint, Entry>();
  /** By name and member, while it is frozen. */
  private holds = new Map<string, Offer>();
  private ownOffers: readonly Offer[] = [];
  private readonly externalName: Endpoints | undefined;
  private pendingCause: PendingCause;
  private round = 0;
  private offerCount = 0;
  /** The estimate at which it is too large. Pods' own targets can lower it, so that refusing again costs nothing. */
  private refusedSize = LIMITS.recordsPerService + 1;

  constructor(
    readonly service: Service,
    private readonly reading: Reading & { excluded?: undefined },
    private readonly settings: RecordSettings,
    private readonly sink: OfferSink,
  ) {
    this.config = reading.config;
    this.requests = requestsOf(service, reading.config, settings.clusterName);
    this.externalName = service.type === 'ExternalName' ? externalNameSlice(service) : undefined;
    this.replaceOwnOffers();
  }

  get needsNodes(): boolean {
    return this.requests.some(({ kinds }) => kinds.includes('NodeExternalIP') || kinds.includes('NodeInternalIP'));
  }

  get members(): Member[] {
    return [...this.entries.values()].map(({ member }) => member);
  }

  /** Returns the members that are new or changed. */
  update(inputs: Inputs): readonly Member[] {
    const { service } = this;
    const slices = this.externalName ? [this.externalName] : (inputs?.slices ?? []);
    const size = this.estimateRecords(slices);
    const mayBuild = inputs && this.reading.faults.length === 0 && size < this.refusedSize;
    const lacksSlices = inputs !== undefined && service.selector !== undefined && slices.length === 0;
    const added = mayBuild ? this.refreshMembers(slices, inputs.surroundings, size) : this.dropMembers();
    const faults = [...this.reading.faults, ...(size < this.refusedSize ? [] : [TOO_MANY_RECORDS])];

    const memberNotices = new Map<string, Omit<Notice, 'service'>>();
    const gated: Member[] = [];
    this.hasUnknownNames = false;
    this.isForecast = inputs?.slices.some(({ isForecast }) => isForecast) ?? false;
    for (const { member } of this.entries.values()) {
      if (member.faults.length > 0 && faults.length < MOST_MEMBER_NOTICES) faults.push(...member.faults);
      for (const { kind, text } of member.notices) {
        const isOneTooMany = memberNotices.size >= MOST_MEMBER_NOTICES && !memberNotices.has(text);
        const shown = isOneTooMany ? `more pods have notices than are shown; see poddns explain ${service.key}.` : text;
        memberNotices.set(shown, { kind, text: shown });
      }
      if (member.pod?.awaitsDns) gated.push(member);
      this.hasUnknownNames ||= member.hasUnknownNames;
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
      ...(this.state === 'frozen' ? [] : memberNotices.values()),
    ];
    this.notices = notices.map((notice) => ({ ...notice, service: service.key }));
    return added;
  }

  /** Takes back all of its offers. */
  withdraw(): void {
    this.dropMembers();
    this.hold(undefined);
    this.notePending(undefined);
    for (const offer of this.ownOffers) this.sink.remove(offer);
  }

  private notePending(cause: PendingCause): void {
    if (cause !== this.pendingCause) this.sink.setPending(this, (this.pendingCause = cause));
  }

  private hold(inputs: { slices: readonly Endpoints[]; surroundings: Surroundings } | undefined): void {
    const before = this.holds;
    this.holds = new Map();
    const offers = inputs?.slices.flatMap(({ endpoints }) =>
      endpoints.flatMap((endpoint) => holdsFor(endpoint, this.requests, inputs.surroundings)),
    );
    for (const offer of offers ?? []) {
      const key = `${offer.name} ${offer.member.id} ${offer.member.ready}`;
      if (this.holds.has(key)) continue;
      this.holds.set(key, before.get(key) ?? offer);
      if (!before.delete(key)) this.sink.add(offer);
    }
    for (const offer of before.values()) this.sink.remove(offer);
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
    return perHostname * this.requests.length * (targets?.length ?? 1);
  }

  /** Returns the new members, whose offers are not out yet. */
  private refreshMembers(slices: readonly Endpoints[], surroundings: Surroundings, size: number): Member[] {
    const round = ++this.round;
    const added: Member[] = [];
    const reads: unknown[] = [];
    const { annotationPrefixes } = this.settings;
    const context = { requests: this.requests, annotationPrefixes, surroundings: recording(surroundings, reads) };
    for (const { endpoints, ports } of slices) {
      for (const endpoint of endpoints) {
        const entry = this.entries.get(endpoint);
        if (
          entry &&
          (entry.round === round || (entry.member.ports === ports && isCurrent(entry.reads, surroundings)))
        ) {
          entry.round = round;
          continue;
        }
        if (entry) this.drop(entry.member);
        const member = memberOf(endpoint, ports, context);
        this.entries.set(endpoint, { member, reads: reads.splice(0), round });
        added.push(member);
        if ((this.offerCount += member.offers.length) <= LIMITS.recordsPerService) continue;
        this.refusedSize = size;
        for (const { endpoint, offers } of added) if (this.entries.delete(endpoint)) this.offerCount -= offers.length;
        return this.dropMembers();
      }
    }
    for (const entry of this.entries.values()) if (entry.round !== round) this.drop(entry.member);
    return added;
  }

  private dropMembers(): Member[] {
    for (const { member } of this.entries.values()) this.drop(member);
    return [];
  }

  private drop(member: Member): void {
    this.entries.delete(member.endpoint);
    this.offerCount -= member.offers.length;
    if (this.state === 'published') for (const offer of member.offers) this.sink.remove(offer);
  }

  /** Members' offers are out exactly while the state is `published`. */
  private enter(state: PublicationState, added: readonly Member[]): void {
    const wasPublished = this.state === 'published';
    if (state === 'published') {
      for (const member of wasPublished ? added : this.members) for (const offer of member.offers) this.sink.add(offer);
    } else if (wasPublished) {
      const notOut = new Set(added);
      for (const member of this.members.filter((it) => !notOut.has(it)))
        for (const offer of member.offers) this.sink.remove(offer);
    }
    if (state === this.state) return;
    this.state = state;
    this.replaceOwnOffers();
  }

  private replaceOwnOffers(): void {
    for (const offer of this.ownOffers) this.sink.remove(offer);
    const isFrozen = this.state === 'frozen' || this.reading.faults.length > 0;
    this.ownOffers = this.requests.flatMap((request): Offer[] => {
      const own = { request, member: THE_SERVICE, name: request.hostname, role: 'service' as const };
      const texts = isFrozen ? [] : this.config.txt.map((value) => ({ ...own, type: 'TXT' as const, value }));
      if (this.state === 'published') return texts;
      const type = isFrozen ? 'frozen' : 'unknown';
      return [
        ...texts,
        ...gatheringNames(request, this.service.ports).map((place): Offer => ({ ...own, ...place, type, value: '' })),
      ];
    });
    for (const offer of this.ownOffers) this.sink.add(offer);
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

function recording(surroundings: Surroundings, reads: unknown[]): Surroundings {
  const note = <Result>(method: keyof Surroundings, argument: string, result: Result): Result => {
    reads.push(method, argument, result);
    return result;
  };
  return {
    pod: (name) => note('pod', name, surroundings.pod(name)),
    node: (name) => note('node', name, surroundings.node(name)),
    answer: (name) => note('answer', name, surroundings.answer(name)),
    wayIn: (name) => note('wayIn', name, surroundings.wayIn(name)),
  };
}

function isCurrent(reads: readonly unknown[], surroundings: Surroundings): boolean {
  for (let index = 0; index < reads.length; index += 3) {
    if (surroundings[reads[index] as keyof Surroundings](reads[index + 1] as string) !== reads[index + 2]) return false;
  }
  return true;
}
