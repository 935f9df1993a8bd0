import pLimit from 'p-limit';
import { backoffMs, sleep } from '../base/clock.ts';
import {
  nameOf,
  namespaceOf,
  type Labels,
  type Node,
  type Pod,
  type Service,
  type ServiceKey,
  type Slice,
} from '../desired/objects.ts';
import { Groups } from '../base/groups.ts';
import { hasStatus, NODES, SERVICES, SLICES, type ClusterError } from './api.ts';
import { Informer, type InformerEnvironment } from './informer.ts';
import { PodWatches } from './pod-watches.ts';
import type { RawNode, RawService, RawSlice } from './schemas.ts';
import type { Source } from './source.ts';
import { SLICE_CONTROLLER, trimNode, trimService, trimSlice } from './trim.ts';

const CONCURRENT_CONFIRMATIONS = 8;
const EVERY_POD: Labels = {};

type AnyInformer = Pick<Informer<never, never>, 'hasSynced' | 'isStuck' | 'stop'>;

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
  private readonly services = new Map<ServiceKey, Service>();
  private readonly slicesByService = new Groups<ServiceKey, Slice>();
  private readonly podWatches: PodWatches;
  private nodes: Informer<RawNode, Node> | undefined;
  private readonly required = new Set<ServiceKey>();
  /** For each Service that needs Nodes, those that it read when it was last worked out. */
  private readonly nodesRead = new Map<ServiceKey, Set<string>>();
  /** By pod key, the slices of published Services that refer to it. */
  private readonly podUsers = new Map<string, readonly Slice[]>();
  private readonly absent = new Set<ServiceKey>();
  private readonly confirming = new Set<ServiceKey>();
  private readonly inTurn = pLimit(CONCURRENT_CONFIRMATIONS);

  constructor(
    private readonly environment: InformerEnvironment,
    private readonly options: LiveSourceOptions,
  ) {
    this.podWatches = new PodWatches(environment, {
      annotationPrefixes: options.annotationPrefixes,
      isClusterWide: options.namespaces.length === 0,
      onServed: (service) => this.onChange(service),
      onProgress: () => this.onChange(),
      onPodChange: (podKey) => this.podUsers.get(podKey)?.forEach(({ serviceKey }) => this.onChange(serviceKey)),
    });
  }

  start(onChange: (service?: ServiceKey) => void): void {
    this.onChange = onChange;
    const onSynced = (): void => onChange();
    const { namespaces } = this.options;
    this.baseInformers = (namespaces.length > 0 ? namespaces : [undefined]).flatMap((namespace) => [
      new Informer<RawService, Service>(this.environment, {
        collection: { ...SERVICES, namespace },
        trim: trimService,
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
    for (const informer of [...this.baseInformers, this.nodes]) informer?.stop();
  }

  get hasSynced(): boolean {
    return this.baseInformers.length > 0 && this.baseInformers.every(({ hasSynced }) => hasSynced);
  }

  get isQuiet(): boolean {
    return this.hasSynced && this.podWatches.isQuiet && this.nodes?.hasSynced !== false && this.confirming.size === 0;
  }

  get isStuck(): boolean {
    return this.informers.some(({ isStuck }) => isStuck);
  }

  private get informers(): AnyInformer[] {
    return [...this.baseInformers, ...this.podWatches.informers, ...(this.nodes ? [this.nodes] : [])];
  }

  service(key: ServiceKey): Service | undefined {
    return this.services.get(key);
  }

  slices(key: ServiceKey): readonly Slice[] {
    return [...this.slicesByService.get(key)];
  }

  require(service: Service, needsNodes: boolean): boolean {
    const { key, namespace, selector } = service;
    const slices = this.slices(key);
    if (!this.required.has(key)) for (const slice of slices) this.indexPods(undefined, slice);
    this.required.add(key);
    this.useNodes(key, needsNodes);

    // Only the slice controller is sure to list the pods that the selector matches, and no others.
    const hasStrays = slices.some(
      (it) => (!selector || it.managedBy !== SLICE_CONTROLLER) && it.endpoints.some(({ podName }) => podName),
    );
    const demand = hasStrays ? EVERY_POD : selector;
    if (!demand) this.podWatches.release(key);
    const hasPods = !demand || this.podWatches.require(key, { namespace, selector: demand });
    return hasPods && (!needsNodes || this.nodes?.hasSynced === true);
  }

  release(key: ServiceKey): void {
    if (!this.required.delete(key)) return;
    for (const slice of this.slicesByService.get(key)) this.indexPods(slice, undefined);
    this.podWatches.release(key);
    this.useNodes(key, false);
  }

  pod({ key, namespace }: Service, name: string): Pod | undefined {
    return this.podWatches.pod(key, `${namespace}/${name}`);
  }

  node({ key }: Service, name: string): Node | undefined {
    this.nodesRead.get(key)?.add(name);
    return this.nodes?.items.get(name);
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

  private putService(key: ServiceKey, service: Service | undefined): void {
    // Even a deletion that we watched is confirmed before it counts: a late watch can tell of one long undone.
    this.absent.delete(key);
    if (service) this.services.set(key, service);
    else this.services.delete(key);
    this.onChange(key);
  }

  private putSlice(before: Slice | undefined, after: Slice | undefined): void {
    if (before) this.slicesByService.delete(before.serviceKey, before);
    if (after) this.slicesByService.add(after.serviceKey, after);
    const [left, joined] = [before, after].map((slice) =>
      slice && this.required.has(slice.serviceKey) ? slice : undefined,
    );
    this.indexPods(left, joined);
    // `resolve-in-cluster` reads DNS-name slices of Services that are not published.
    for (const slice of [before, after])
      if (slice && (this.required.has(slice.serviceKey) || slice.addressType === 'FQDN'))
        this.onChange(slice.serviceKey);
  }

  private indexPods(before: Slice | undefined, after: Slice | undefined): void {
    const keysOf = (slice: Slice | undefined): string[] => {
      const namespace = namespaceOf(slice?.key ?? '');
      return slice?.endpoints.flatMap(({ podName }) => (podName ? `${namespace}/${podName}` : [])) ?? [];
    };
    for (const key of keysOf(before)) {
      const others = this.podUsers.get(key)?.filter((slice) => slice !== before) ?? [];
      if (others.length > 0) this.podUsers.set(key, others);
      else this.podUsers.delete(key);
    }
    const alone = after ? [after] : [];
    for (const key of keysOf(after)) this.podUsers.set(key, this.podUsers.get(key)?.concat(alone) ?? alone);
  }

  private useNodes(key: ServiceKey, needsNodes: boolean): void {
    if (needsNodes) this.nodesRead.set(key, new Set());
    else this.nodesRead.delete(key);
    if (this.nodesRead.size === 0) {
      this.nodes?.stop();
      this.nodes = undefined;
      return;
    }
    const tellUsers = (nodeName?: string): void => {
      for (const [user, read] of this.nodesRead) if (!nodeName || read.has(nodeName)) this.onChange(user);
    };
    this.nodes ??= new Informer<RawNode, Node>(this.environment, {
      collection: NODES,
      trim: trimNode,
      onChange: (before, after) => {
        if (this.nodes?.hasSynced) tellUsers((after ?? before)?.key);
      },
      onSynced: tellUsers,
    });
  }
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
