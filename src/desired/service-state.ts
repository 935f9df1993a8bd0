import { Groups } from '../base/groups.ts';
import type { RecordType, SetKey } from '../dns/record-set.ts';
import { recordFor, valuesOf } from './addressing.ts';
import type { Reading, ServiceConfig } from './annotations/service-config.ts';
import { candidate, THE_SERVICE, type CandidateRecord } from './candidate.ts';
import { awaitsAnswer, noticeOfDoubt, type Doubt } from './doubt.ts';
import { EndpointCache, type CandidateSink, type Endpoints } from './endpoint-cache.ts';
import { roleAskedFor, specsOf, type HostnameSpec } from './hostname-spec.ts';
import { serviceInputs, type Inputs } from './inputs.ts';
import { endpointNotices } from './endpoint-notices.ts';
import type { Notice } from './notice.ts';
import type { Listers, Service, Slice } from './objects.ts';
import { COST_OF_POOLED_VALUE, type RecordBudget } from './record-budget.ts';
import type { ResolvedEndpoint } from './resolved-endpoint.ts';
import type { RecordSettings } from './settings.ts';

/** What the cluster holds for one Service now. */
export interface ClusterView {
  readonly slices: readonly Slice[];
  readonly listers: Listers;
  /** What has not been read yet, if anything. */
  readonly unread: 'pods' | 'slices' | undefined;
}

/** `if-allowed` is for checking the addresses of a Service in doubt, which may or may not be those of Nodes. */
export type NodeUse = 'needed' | 'if-allowed' | 'none';

/** One version of one Service, turned into candidate records and doubts. */
export class ServiceState {
  readonly config: ServiceConfig;
  readonly specs: readonly HostnameSpec[];
  /** Those of the Service, and then those of its endpoints. */
  doubts: readonly Doubt[];
  /** Its inputs have not been read, so none of its records can be judged. */
  isUnread = true;
  /** Its pods come from a workload's manifest, and do not exist yet. */
  isPredicted = false;
  hasUnknownPodCount = false;
  notices: readonly Notice[] = [];
  /** Endpoints whose pods wait for their names to be live: at the readiness gate, or for their annotations. */
  gated: readonly ResolvedEndpoint[] = [];
  /** Endpoints that have a doubt of their own, or inputs that are not complete. */
  uncertain: readonly ResolvedEndpoint[] = [];
  /** The addresses and DNS names that the Service has apart from its pods. */
  inputs: Inputs = { values: [], isComplete: false };

  private readonly endpoints: EndpointCache;
  private readonly externalName: Endpoints | undefined;
  private ownDoubts: readonly Doubt[];
  private ownCandidates: readonly CandidateRecord[] = [];
  private byInput = new Groups<string, ResolvedEndpoint>();
  private isRefused = false;
  private siblings: readonly HostnameSpec[] | undefined;

  constructor(
    readonly service: Service,
    private readonly reading: Reading,
    private readonly settings: RecordSettings,
    private readonly sink: CandidateSink,
  ) {
    this.config = reading.config;
    this.specs = specsOf(service, reading.config, settings);
    this.doubts = this.ownDoubts = reading.doubts;
    this.endpoints = new EndpointCache(sink);
    this.externalName = service.type === 'ExternalName' ? externalNameSlice(service) : undefined;
  }

  /** The doubt that stops the whole Service, if there is one. */
  get doubt(): Doubt | undefined {
    return this.ownDoubts.find(({ scope }) => scope === 'service');
  }

  /** Whether some doubt may keep records that the Service has no candidates for. */
  get isInDoubt(): boolean {
    return this.isUnread || this.doubts.some(({ scope }) => scope !== 'setting');
  }

  get nodeUse(): NodeUse {
    const asks = [...this.specs, ...(this.siblings ?? [])].some(({ kinds }) =>
      kinds.some((kind) => kind.startsWith('Node')),
    );
    if (asks) return 'needed';
    return this.doubts.some((doubt) => doubt.scope !== 'setting' && !awaitsAnswer(doubt)) ? 'if-allowed' : 'none';
  }

  /** Its SRV values point at the names that other Services give its pods. */
  get borrowsNames(): boolean {
    return this.config.publish.srv && !this.config.publish.pods;
  }

  get resolvedEndpoints(): ResolvedEndpoint[] {
    return [...this.endpoints.values()];
  }

  /** The Service's own doubt that covers one of its existing sets. */
  doubtOver({ name, type }: SetKey): Doubt | undefined {
    const isAsked = (): boolean => this.specs.some((spec) => roleAskedFor(spec, name, type));
    return this.doubt ?? this.ownDoubts.find(({ types }) => types?.includes(type as RecordType) && !isAsked());
  }

  /** The endpoints in doubt that have this address or DNS name among their inputs. */
  endpointsWith(value: string): ReadonlySet<ResolvedEndpoint> {
    return this.byInput.get(value);
  }

  /** Returns the endpoints that are new or changed. */
  update(
    { slices: given, listers, unread }: ClusterView,
    budget: RecordBudget,
    siblings: readonly HostnameSpec[],
  ): readonly ResolvedEndpoint[] {
    const { service, settings, reading } = this;
    const slices = this.externalName ? [this.externalName] : given;
    const isStopped = reading.doubts.some(({ scope }) => scope === 'service');
    const estimate = isStopped ? 0 : this.estimateCost(slices);
    const pooledNames = isStopped ? 0 : this.countPooledNames(slices);
    const room = budget.roomFor(service.key, pooledNames);
    const refusal = { reason: 'over-limit', text: describeLimit(room, budget) } as const;
    // A Service that is only a little too large keeps its pods, so that growing and restarting end alike.
    const isRefused = estimate > 2 * room && this.endpoints.cost < 0.5;
    if (unread || isRefused !== this.isRefused || siblings !== this.siblings) this.endpoints.clear();
    this.siblings = siblings;
    this.isRefused = isRefused;

    const doubts = [...reading.doubts];
    const doubt = (scope: Doubt['scope'], reason: Doubt['reason'], text: string): number =>
      doubts.push({ scope, reason, text, object: `Service ${service.key}` });
    if (isRefused) doubt('service', refusal.reason, refusal.text);
    const specs = isStopped || isRefused ? [] : this.specs;
    const needsInputs = doubts.some(({ scope }) => scope !== 'setting');
    const context = { service, specs, siblings, settings, listers, needsInputs };
    const changed = unread ? [] : this.endpoints.refresh(slices, context, room, refusal);
    const cost = isRefused ? 0 : Math.min(room, unread ? estimate : this.endpoints.cost);
    budget.take(service.key, cost > 0 ? cost + pooledNames : 0);
    this.inputs = serviceInputs(service, listers, needsInputs || this.config.resolve);
    const targetDoubt = this.replaceOwnCandidates(specs, listers);
    const withNotices = this.indexEndpoints();

    const endpointDoubts = this.uncertain.flatMap((it) => it.doubt ?? []);
    const awaitsRead = [...endpointDoubts, targetDoubt].some((it) => it?.reason === 'unread');
    // Publishing before the last look-up or exposing object has been read would shrink a set at every start.
    this.isUnread = unread !== undefined || (this.isUnread && awaitsRead);
    this.isPredicted = given.some(({ isPredicted }) => isPredicted);
    this.hasUnknownPodCount = given.some(({ hasUnknownPodCount }) => hasUnknownPodCount);
    if (unread && !isStopped) doubt('service', 'unread', this.describeUnread(unread));
    if (targetDoubt) doubt('endpoint', targetDoubt.reason, `its target cannot be published: ${targetDoubt.cause}`);
    this.ownDoubts = doubts;
    this.doubts = doubts.concat(endpointDoubts);
    this.notices = [
      // Held records are reported where they are found, in the zones.
      ...doubts.filter(({ reason }) => reason !== 'held').map((it) => noticeOfDoubt(service.key, it)),
      ...reading.remarks.map((text): Notice => ({ service: service.key, kind: 'annotation', text })),
      ...(specs.length > 0 && slices.length === 0 && !unread ? this.noticeOfNoSlice() : []),
      ...endpointNotices(service.key, withNotices),
    ];
    return changed;
  }

  /** Takes back all of its candidates. */
  withdraw(): void {
    this.endpoints.clear();
    for (const own of this.ownCandidates) this.sink.remove(own);
  }

  /** Returns the endpoints that have something to report. */
  private indexEndpoints(): ResolvedEndpoint[] {
    const gated: ResolvedEndpoint[] = [];
    const uncertain: ResolvedEndpoint[] = [];
    const withNotices: ResolvedEndpoint[] = [];
    this.byInput = new Groups();
    for (const resolved of this.endpoints.values()) {
      const { pod, doubt, inputs, notices, advertised } = resolved;
      if (pod?.awaitsDns || (pod && advertised && !advertised.isWritten)) gated.push(resolved);
      if (doubt || inputs?.isComplete === false) uncertain.push(resolved);
      if (doubt || notices.length > 0) withNotices.push(resolved);
      if (inputs) for (const value of inputs.values) this.byInput.add(value, resolved);
    }
    this.gated = gated;
    this.uncertain = uncertain;
    return withNotices;
  }

  /** A Service's `txt` and `target` stand at its hostname whatever its pods do. Returns why the target cannot. */
  private replaceOwnCandidates(
    specs: readonly HostnameSpec[],
    listers: Listers,
  ): { reason: Doubt['reason']; cause: string } | undefined {
    const { txt, targets, publish } = this.config;
    let doubt;
    const wanted = specs.flatMap((spec) => {
      const values = targets && spec.usesTargets && publish.service ? valuesOf(spec, targets, listers) : [];
      if ('kind' in values) doubt = values;
      const records = [
        ...txt.map((value) => ({ type: 'TXT' as const, value })),
        ...('kind' in values ? [] : values.map(recordFor)),
      ];
      return records.map(({ type, value }) => candidate(spec, THE_SERVICE, 'service', spec.hostname, type, value));
    });
    const before = this.ownCandidates;
    if (wanted.length === before.length && wanted.every((it, index) => it.value === before[index]?.value)) return doubt;
    for (const own of before) this.sink.remove(own);
    for (const own of wanted) this.sink.add(own);
    this.ownCandidates = wanted;
    return doubt;
  }

  private describeUnread(unread: 'pods' | 'slices'): string {
    if (unread === 'slices') return 'it has a selector but no EndpointSlice yet, so its records stay as they are';
    const kinds = this.nodeUse === 'needed' ? 'Pods and Nodes' : 'Pods';
    return `the ${kinds} that it needs have not been read yet, so its records stay as they are; run poddns check`;
  }

  private noticeOfNoSlice(): Notice[] {
    const { selector, name, key } = this.service;
    if (!selector && this.ownCandidates.length > 0) return [];
    const text = selector
      ? 'it has a selector but no EndpointSlice, so it has no addresses; check that kube-controller-manager is running.'
      : `it has no selector and no EndpointSlice, so it has no addresses; add a selector, or a slice labelled kubernetes.io/service-name=${name}.`;
    return [{ service: key, kind: 'waiting', text }];
  }

  /** Its hostnames and SRV names. Each takes as much memory as a pod's name, however few values it has. */
  private countPooledNames(slices: readonly Endpoints[]): number {
    const most = slices.reduce((count, { ports }) => Math.max(count, this.pooledSetsFor(ports)), 0);
    return this.specs.length * most;
  }

  /** For each hostname. */
  private pooledSetsFor(ports: Endpoints['ports']): number {
    const { srvPorts, publish } = this.config;
    return Number(publish.service) + (publish.srv ? (srvPorts ?? ports).length : 0);
  }

  /** From the slices alone, so that a Service can be refused before any of its records is built. */
  private estimateCost(slices: readonly Endpoints[]): number {
    const { srvPorts, targets, publish } = this.config;
    const podNames = this.specs.reduce((sum, spec) => sum + spec.podNames.length, 0) * (targets?.length ?? 1);
    return slices.reduce((sum, { endpoints, ports }) => {
      const pooled = this.pooledSetsFor(ports);
      const setsOfOneName = 1 + (publish['pod-srv'] ? (srvPorts ?? ports).length : 0);
      const reverseNames = this.settings.createPtr ? this.specs.length : 0;
      return (
        sum +
        endpoints.length * (podNames * setsOfOneName + reverseNames + this.specs.length * pooled * COST_OF_POOLED_VALUE)
      );
    }, 0);
  }
}

function describeLimit(room: number, { mostForOneService, total }: RecordBudget): string {
  const limit =
    room < mostForOneService ? `all Services together may have ${total}` : `one Service may have ${mostForOneService}`;
  return `it asks for too many records, since ${limit}; use fewer hostnames, pod names or targets, or have the administrator raise --max-records`;
}

/** As in external-dns, `externalIPs` take the place of the name. */
function externalNameSlice({ externalName = '', externalIPs, ports }: Service): Endpoints {
  return {
    endpoints: (externalIPs.length > 0 ? externalIPs : [externalName]).map((address) => ({ address, ready: true })),
    ports: ports.map(({ name, protocol, port, targetPort }) => ({
      name,
      protocol,
      port: typeof targetPort === 'number' ? targetPort : port,
    })),
  };
}
