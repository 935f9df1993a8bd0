import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { backoffMs, sleep } from '../base/clock.ts';
import {
  GONE,
  nameOf,
  namespaceOf,
  type Labels,
  type Listers,
  type Node,
  type Pod,
  type Service,
  type ServiceKey,
  type Slice,
} from '../desired/objects.ts';
import { Groups } from '../base/groups.ts';
import { hasStatus, NODES, PODS, SERVICES, SLICES, type ClusterError } from './api.ts';
import { Informer, type InformerEnvironment } from './informer.ts';
import { DirectReads } from './direct-reads.ts';
import type { NodeUse } from '../desired/service-state.ts';
import { PodUsers } from './pod-users.ts';
import { PodWatches, UNFINISHED } from './pod-watches.ts';
import type { RawNode, RawPod, RawSlice } from './schemas.ts';
import { storedConditionOf, type ServedService, type StoredCondition } from './service-condition.ts';
import type { Source } from './source.ts';
import { SLICE_CONTROLLER, trimNode, trimPod, trimService, trimSlice } from './trim.ts';

const CONCURRENT_CONFIRMATIONS = 8;
/** The slice controller gives a new Service a slice well within this time. */
const SLICE_PATIENCE_MS = 10_000;
const EVERY_POD: Labels = {};

type AnyInformer = Pick<Informer<never, never>, 'hasSynced' | 'isStuck' | 'stop'>;

interface ServiceItem {
  readonly key: ServiceKey;
  readonly service: Service;
  readonly stored: StoredCondition | undefined;
}

export interface LiveSourceOptions {
  /** Empty for all. */
  readonly namespaces: readonly string[];
  readonly annotationPrefixes: readonly string[];
}

/** A cluster, read by list and watch. */
export class LiveSource implements Source {
  private onChange: (service?: ServiceKey) => void = () => undefined;
  private readonly stopping = new AbortController();
  private baseInformers: AnyInformer[] = [];
  private readonly services = new Map<ServiceKey, ServiceItem>();
  private readonly slicesByService = new Groups<ServiceKey, Slice>();
  private readonly podWatches: PodWatches;
  private nodes: Informer<RawNode, Node> | undefined;
  private readonly required = new Set<ServiceKey>();
  /** For each Service that uses Nodes, those that it read when it was last worked out. */
  private readonly nodesRead = new Map<ServiceKey, { isNeeded: boolean; names: Set<string> }>();
  private areNodesForbidden = false;
  private readonly directReads: DirectReads;
  /** Services that have a selector but no slice, each with when its wait ends. */
  private readonly sliceWaits = new Map<ServiceKey, { endsAt: number; cancel: () => void }>();
  private readonly lostSlices = new WeakSet<Service>();
  /** Holds only the slices of published Services. */
  private readonly podUsers = new PodUsers();
  private readonly absent = new Set<ServiceKey>();
  private readonly confirming = new Set<ServiceKey>();
  private readonly inTurn = pLimit(CONCURRENT_CONFIRMATIONS);

  constructor(
    private readonly environment: InformerEnvironment,
    private readonly options: LiveSourceOptions,
  ) {
    this.directReads = new DirectReads(environment, this.stopping.signal, (service) => this.onChange(service));
    this.podWatches = new PodWatches(environment, {
      annotationPrefixes: options.annotationPrefixes,
      isClusterWide: options.namespaces.length === 0,
      onServed: (service) => this.onChange(service),
      onProgress: () => this.onChange(),
      onPodChange: (podKey) => this.podUsers.touch(podKey).forEach((service) => this.onChange(service)),
    });
  }

  start(onChange: (service?: ServiceKey) => void): void {
    this.onChange = onChange;
    const onSynced = (): void => onChange();
    const { namespaces } = this.options;
    this.baseInformers = (namespaces.length > 0 ? namespaces : [undefined]).flatMap((namespace) => [
      new Informer<ServedService, ServiceItem>(this.environment, {
        collection: { ...SERVICES, namespace },
        trim: trimServiceItem,
        onChange: (before, after) => this.putService((after ?? before)?.key ?? '', after),
        onSynced,
      }),
      new Informer<RawSlice, Slice>(this.environment, {
        collection: { ...SLICES, namespace },
        trim: trimSlice,
        isSame: isSameSlice,
        onChange: (before, after) => this.putSlice(before, after),
        onSynced,
      }),
    ]);
  }

  stop(): void {
    this.stopping.abort();
    this.podWatches.stop();
    this.directReads.stop();
    for (const { cancel } of this.sliceWaits.values()) cancel();
    for (const informer of [...this.baseInformers, this.nodes]) informer?.stop();
  }

  get hasSynced(): boolean {
    return this.baseInformers.length > 0 && this.baseInformers.every(({ hasSynced }) => hasSynced);
  }

  get isQuiet(): boolean {
    const hasNodes = this.nodes?.hasSynced !== false || (this.areNodesForbidden && !this.areNodesNeeded);
    return (
      this.hasSynced && this.podWatches.isQuiet && hasNodes && this.directReads.isQuiet && this.confirming.size === 0
    );
  }

  private get areNodesNeeded(): boolean {
    return [...this.nodesRead.values()].some(({ isNeeded }) => isNeeded);
  }

  get isStuck(): boolean {
    return this.informers.some(({ isStuck }) => isStuck);
  }

  private get informers(): AnyInformer[] {
    return [...this.baseInformers, ...this.podWatches.informers, ...(this.nodes ? [this.nodes] : [])];
  }

  service(key: ServiceKey): Service | undefined {
    return this.services.get(key)?.service;
  }

  storedCondition(key: ServiceKey): StoredCondition | undefined {
    return this.services.get(key)?.stored;
  }

  slices(key: ServiceKey): readonly Slice[] {
    return [...this.slicesByService.get(key)];
  }

  require(service: Service, nodeUse: NodeUse): boolean {
    const { key, namespace, selector } = service;
    const slices = this.slices(key);
    if (!this.required.has(key)) for (const slice of slices) this.podUsers.replace(undefined, slice);
    this.required.add(key);
    this.useNodes(key, nodeUse);
    this.directReads.beginPass(key);
    if (slices.length > 0) this.endSliceWait(key);

    // Only the slice controller is sure to list the pods that the selector matches, and no others.
    const hasStrays = slices.some(
      (it) => (!selector || it.managedBy !== SLICE_CONTROLLER) && it.endpoints.some(({ podName }) => podName),
    );
    const demand = hasStrays ? EVERY_POD : selector;
    if (!demand) this.podWatches.release(key);
    const pods = slices.reduce((sum, { endpoints }) => sum + endpoints.length, 0);
    const hasPods = !demand || this.podWatches.require(key, { namespace, selector: demand, pods });
    return hasPods && (nodeUse !== 'needed' || this.nodes?.hasSynced === true);
  }

  release(key: ServiceKey): void {
    if (!this.required.delete(key)) return;
    for (const slice of this.slicesByService.get(key)) this.podUsers.replace(slice, undefined);
    this.podWatches.release(key);
    this.useNodes(key, 'none');
    this.directReads.release(key);
    this.endSliceWait(key);
  }

  hasWaitedForSlice(service: Service): boolean {
    const { clock, follows } = this.environment;
    const { key, createdAt } = service;
    let wait = this.sliceWaits.get(key);
    if (!wait) {
      // A slice that somebody deletes is made again as quickly as a new Service's.
      const ageMs = this.lostSlices.has(service) ? 0 : Math.max(0, clock.now() - createdAt);
      const leftMs = SLICE_PATIENCE_MS - ageMs;
      const cancel = follows && leftMs > 0 ? clock.after(leftMs + 1, () => this.onChange(key)) : () => undefined;
      this.sliceWaits.set(key, (wait = { endsAt: clock.elapsed() + leftMs, cancel }));
    }
    return clock.elapsed() >= wait.endsAt;
  }

  private endSliceWait(key: ServiceKey): void {
    this.sliceWaits.get(key)?.cancel();
    this.sliceWaits.delete(key);
  }

  pod({ key, namespace }: Service, name: string, uid: string | undefined): ReturnType<Listers['pod']> {
    const watched = this.podWatches.pod(key, `${namespace}/${name}`);
    if (watched && (!uid || watched.uid === uid)) return watched;
    // A direct read lasts only while it is asked for, so the pod's slices must be gone through each time.
    this.podUsers.touch(`${namespace}/${name}`);
    return this.directReads.find<RawPod, Pod>(key, `Pod ${name} ${uid}`, {
      collection: { ...PODS, namespace },
      name,
      fieldSelector: UNFINISHED,
      trim: (raw) => (!uid || raw.metadata.uid === uid ? trimPod(raw, this.options.annotationPrefixes) : undefined),
    });
  }

  podsVersion(slice: Slice): object {
    return this.podUsers.versionOf(slice, this.podWatches.originOf(slice.serviceKey));
  }

  node({ key }: Service, name: string): ReturnType<Listers['node']> {
    this.nodesRead.get(key)?.names.add(name);
    // An installation that may not read Nodes has published none of their addresses.
    if (!this.nodes?.hasSynced) return this.areNodesForbidden ? GONE : undefined;
    const read = { collection: NODES, name, trim: trimNode };
    return this.nodes.items.get(name) ?? this.directReads.find<RawNode, Node>(key, `Node ${name}`, read);
  }

  coversNamespace(namespace: string): boolean {
    return this.options.namespaces.length === 0 || this.options.namespaces.includes(namespace);
  }

  absence(key: ServiceKey): 'confirmed' | 'unconfirmed' {
    return this.absent.has(key) ? 'confirmed' : 'unconfirmed';
  }

  forgetAbsences(): void {
    this.absent.clear();
  }

  confirmAbsence(key: ServiceKey): void {
    if (this.confirming.has(key)) return;
    this.confirming.add(key);
    void this.inTurn(async () => {
      const isGone = await this.isGone(key);
      this.confirming.delete(key);
      // If it exists, the watch is behind and will bring it.
      if (isGone && !this.services.has(key)) this.absent.add(key);
      this.onChange(isGone ? key : undefined);
    });
  }

  private async isGone(key: ServiceKey): Promise<boolean> {
    const { api, clock, onError } = this.environment;
    const { signal } = this.stopping;
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        await api.call({
          verb: 'get',
          collection: { ...SERVICES, namespace: namespaceOf(key) },
          name: nameOf(key),
          signal,
        });
        return false;
      } catch (error) {
        if (hasStatus(error, 404)) return true;
        if (hasStatus(error, 400)) return false;
        if (!signal.aborted) onError(error as ClusterError, SERVICES.resource, failures);
        await sleep(clock, backoffMs(clock, failures), signal);
      }
    }
    return false;
  }

  private putService(key: ServiceKey, item: ServiceItem | undefined): void {
    // Even a deletion that we watched is confirmed before it counts: a late watch can tell of one long undone.
    this.absent.delete(key);
    if (item) this.services.set(key, item);
    else this.services.delete(key);
    this.onChange(key);
  }

  private putSlice(before: Slice | undefined, after: Slice | undefined): void {
    if (before) this.slicesByService.delete(before.serviceKey, before);
    if (after) this.slicesByService.add(after.serviceKey, after);
    const loser = before && !after && this.service(before.serviceKey);
    if (loser) this.lostSlices.add(loser);
    const [left, joined] = [before, after].map((slice) =>
      slice && this.required.has(slice.serviceKey) ? slice : undefined,
    );
    this.podUsers.replace(left, joined);
    // `resolve-in-cluster` reads DNS-name slices of Services that are not published.
    for (const slice of [before, after])
      if (slice && (this.required.has(slice.serviceKey) || slice.addressType === 'FQDN'))
        this.onChange(slice.serviceKey);
  }

  private useNodes(key: ServiceKey, nodeUse: NodeUse): void {
    if (nodeUse === 'none') this.nodesRead.delete(key);
    else this.nodesRead.set(key, { isNeeded: nodeUse === 'needed', names: new Set() });
    if (this.nodesRead.size === 0) {
      this.nodes?.stop();
      this.nodes = undefined;
      return;
    }
    const tellUsers = (nodeName?: string): void => {
      for (const [user, { names }] of this.nodesRead) if (!nodeName || names.has(nodeName)) this.onChange(user);
    };
    const onError: InformerEnvironment['onError'] = (error, resource, failures) => {
      const isForbidden = hasStatus(error, 403);
      if (!isForbidden || this.areNodesNeeded) this.environment.onError(error, resource, failures);
      if (!isForbidden || this.areNodesForbidden) return;
      this.areNodesForbidden = true;
      tellUsers();
    };
    this.nodes ??= new Informer<RawNode, Node>(
      { ...this.environment, onError },
      {
        collection: NODES,
        trim: trimNode,
        onChange: (before, after) => {
          if (this.nodes?.hasSynced) tellUsers((after ?? before)?.key);
        },
        onSynced: tellUsers,
      },
    );
  }
}

/** A Service keeps its identity when only its condition changes, so that its records are not worked out afresh. */
function trimServiceItem(raw: ServedService, before: ServiceItem | undefined): ServiceItem {
  const fresh = trimService(raw);
  const service = before && isDeepStrictEqual(before.service, fresh) ? before.service : fresh;
  return { key: service.key, service, stored: storedConditionOf(raw) };
}

function isSameSlice(before: Slice, after: Slice): boolean {
  return (
    before.serviceKey === after.serviceKey &&
    before.managedBy === after.managedBy &&
    before.ports === after.ports &&
    before.endpoints.length === after.endpoints.length &&
    before.endpoints.every((endpoint, index) => endpoint === after.endpoints[index])
  );
}
