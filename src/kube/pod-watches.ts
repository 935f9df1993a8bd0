import type { Labels, Pod, ServiceKey } from '../desired/objects.ts';
import { groupBy, Groups } from '../base/groups.ts';
import { PODS } from './api.ts';
import { Informer, type InformerEnvironment } from './informer.ts';
import { decodePodList } from './pod-protobuf.ts';
import type { RawPod } from './schemas.ts';
import { trimPod } from './trim.ts';

/** Each watch is a connection. Past this many, namespaces share one cluster-wide watch. */
export const MOST_WATCHES = 32;
/** Even then, this many new namespaces get their own, so that they need not wait for all the others to be listed. */
export const NEVER_SHARING = 12;
const MOST_WATCHES_IN_A_NAMESPACE = 4;
/** Proxies limit a URL's length. A longer list of a label's values gives way to any value. */
export const LONGEST_VALUE_LIST = 2000;
export const UNFINISHED = 'status.phase!=Succeeded,status.phase!=Failed';

/** The pods that one Service needs. An empty selector needs all of the namespace's. */
export interface Demand {
  readonly namespace: string;
  readonly selector: Labels;
  /** About how many pods that is. */
  readonly pods: number;
}

interface Watch {
  readonly namespaces: ReadonlySet<string>;
  /** Labels that a pod must have, with their allowed values unless any will do. */
  readonly requirements: ReadonlyMap<string, ReadonlySet<string> | 'any'>;
  readonly informer: Informer<RawPod, Pod>;
}

export interface PodWatchOptions {
  readonly annotationPrefixes: readonly string[];
  /** Whether one watch may span namespaces. */
  readonly isClusterWide: boolean;
  readonly onPodChange: (podKey: string) => void;
  readonly onProgress: () => void;
  readonly onServed: (service: ServiceKey) => void;
}

/** Reads only the pods that published Services select, over a bounded number of watches. */
export class PodWatches {
  private readonly demands = new Map<ServiceKey, Demand>();
  private readonly watches = new Set<Watch>();
  /** The watch that each Service reads from. It has listed the Service's namespace. */
  private readonly serving = new Map<ServiceKey, Watch>();
  private readonly served = new Groups<Watch, ServiceKey>();
  /** Services that a watch takes over once it has synced. */
  private readonly waiting = new Groups<Watch, ServiceKey>();
  private readonly uncovered = new Set<ServiceKey>();
  private cancelArranging: (() => void) | undefined;

  constructor(
    private readonly environment: InformerEnvironment,
    private readonly options: PodWatchOptions,
  ) {}

  get isQuiet(): boolean {
    return !this.cancelArranging && this.informers.every(({ hasSynced }) => hasSynced);
  }

  get informers(): Informer<RawPod, Pod>[] {
    return [...this.watches].map(({ informer }) => informer);
  }

  pod(service: ServiceKey, podKey: string): Pod | undefined {
    return this.serving.get(service)?.informer.items.get(podKey);
  }

  /** Identifies the watch that the Service's pods come from now. */
  originOf(service: ServiceKey): unknown {
    return this.serving.get(service);
  }

  /** Returns whether the Service's pods have synced. */
  require(service: ServiceKey, demand: Demand): boolean {
    const before = this.demands.get(service);
    this.demands.set(service, demand);
    const current = this.serving.get(service);
    if (current && (before?.selector === demand.selector || covers(current, demand))) return true;
    this.unserve(service);
    const watch = [...this.watches].findLast((it) => covers(it, demand));
    if (watch?.informer.hasSynced) return this.serve(service, watch);
    if (watch) this.waiting.add(watch, service);
    else this.uncovered.add(service);
    this.arrangeSoon();
    return false;
  }

  release(service: ServiceKey): void {
    if (!this.demands.delete(service)) return;
    this.uncovered.delete(service);
    this.unserve(service);
    this.arrangeSoon();
  }

  stop(): void {
    this.cancelArranging?.();
    for (const informer of this.informers) informer.stop();
  }

  /** Waiting for the turn to end lets one watch serve all the Services that arrive together. */
  private arrangeSoon(): void {
    this.cancelArranging ??= this.environment.clock.after(0, () => {
      this.cancelArranging = undefined;
      this.arrange();
      this.options.onProgress();
    });
  }

  private arrange(): void {
    const namespaceOf = (service: ServiceKey): string => this.demands.get(service)?.namespace ?? '';
    const byNamespace = [...groupBy(this.uncovered, namespaceOf)];
    this.closeUnused();
    const isCrowded =
      this.options.isClusterWide && byNamespace.length > 0 && this.watches.size + byNamespace.length > MOST_WATCHES;
    // A shared watch that is still listing is about to replace others, which makes room.
    if (isCrowded && [...this.watches].some((it) => it.namespaces.size > 1 && !it.informer.hasSynced)) return;
    this.uncovered.clear();
    const alone = new Map(isCrowded ? byNamespace.slice(0, NEVER_SHARING) : byNamespace);
    for (const [namespace, services] of alone) {
      const own = [...this.watches].filter(({ namespaces }) => namespaces.size === 1 && namespaces.has(namespace));
      if (own.length < MOST_WATCHES_IN_A_NAMESPACE) this.open(services, false);
      else
        this.open(
          [...this.demands.keys()].filter((it) => namespaceOf(it) === namespace),
          true,
        );
    }
    const sharing = isCrowded ? [...this.demands.keys()].filter((it) => !alone.has(namespaceOf(it))) : [];
    if (sharing.length > 0) this.open(sharing, this.served.size > 0);
  }

  /** Where Services keep arriving, `isRoomy` accepts any value of their labels, so that the next needs no new list. */
  private open(services: readonly ServiceKey[], isRoomy: boolean): void {
    const demands = services.flatMap((service) => this.demands.get(service) ?? []);
    const namespaces = new Set(demands.map(({ namespace }) => namespace));
    const requirements = sharedRequirements(demands, isRoomy);
    const terms = [...requirements].map(([key, values]) =>
      values === 'any' ? key : `${key} in (${[...values].join()})`,
    );
    const expected = demands.reduce((sum, { pods }) => sum + pods, 0);
    const byNamespace = groupBy(services, (service) => this.demands.get(service)?.namespace);
    const informer = new Informer<RawPod, Pod>(this.environment, {
      collection: { ...PODS, namespace: namespaces.size === 1 ? demands[0]?.namespace : undefined },
      query: { labelSelector: terms.join(), fieldSelector: UNFINISHED },
      within: namespaces.size > 1 ? { namespaces: [...namespaces], expected } : undefined,
      decodeProtobuf: decodePodList,
      isPatient: true,
      trim: (raw) =>
        namespaces.has(raw.metadata.namespace ?? '') ? trimPod(raw, this.options.annotationPrefixes) : undefined,
      onChange: (before, after) => {
        if (informer.hasSynced || this.served.get(watch).size > 0)
          this.options.onPodChange((after ?? before)?.key ?? '');
      },
      onSynced: () => {
        for (const service of this.waiting.take(watch)) this.takeOver(service, watch);
        this.arrangeSoon();
      },
      onNamespaceListed: (namespace) => {
        // A Service that another watch serves stays there until this one follows changes too.
        for (const service of byNamespace.get(namespace) ?? [])
          if (!this.serving.has(service)) this.takeOver(service, watch);
      },
    });
    const watch = { namespaces, requirements, informer };
    this.watches.add(watch);
    for (const service of services) this.waiting.add(watch, service);
  }

  private takeOver(service: ServiceKey, watch: Watch): void {
    const demand = this.demands.get(service);
    if (!demand || !covers(watch, demand) || this.serving.get(service) === watch) return;
    this.serve(service, watch);
    this.options.onServed(service);
  }

  private serve(service: ServiceKey, watch: Watch): true {
    this.unserve(service);
    this.serving.set(service, watch);
    this.served.add(watch, service);
    return true;
  }

  private unserve(service: ServiceKey): void {
    const watch = this.serving.get(service);
    if (watch) this.served.delete(watch, service);
    this.serving.delete(service);
  }

  private closeUnused(): void {
    for (const watch of this.watches) {
      if (this.served.get(watch).size > 0 || [...this.waiting.get(watch)].some((it) => this.demands.has(it))) continue;
      watch.informer.stop();
      this.waiting.take(watch);
      this.watches.delete(watch);
    }
  }
}

function covers({ namespaces, requirements }: Watch, { namespace, selector }: Demand): boolean {
  if (!namespaces.has(namespace)) return false;
  return [...requirements].every(
    ([key, values]) => Object.hasOwn(selector, key) && (values === 'any' || values.has(selector[key] ?? '')),
  );
}

/** The narrowest single selector that matches all that the demands do. */
function sharedRequirements(demands: readonly Demand[], isRoomy: boolean): Watch['requirements'] {
  const keys = Object.keys(demands[0]?.selector ?? {}).filter((key) =>
    demands.every(({ selector }) => Object.hasOwn(selector, key)),
  );
  return new Map(
    keys.map((key) => {
      const values = new Set(demands.map(({ selector }) => selector[key] ?? ''));
      const isOpen = (isRoomy && values.size > 1) || values.has('') || [...values].join().length > LONGEST_VALUE_LIST;
      return [key, isOpen ? 'any' : values];
    }),
  );
}
