import type { Resolver } from '../kube/resolver.ts';
import type { Source } from '../kube/source.ts';
import type { Exposer } from '../expose/exposer.ts';
import type { Evidence } from '../plan/deletion.ts';
import type { DesiredState } from '../desired/desired-state.ts';
import type { ResolvedEndpoint } from '../desired/resolved-endpoint.ts';
import type { Notice } from '../desired/notice.ts';
import type { ServiceKey } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import type { NoticeBoard } from './notice-board.ts';

/** A change to more members than this is a rollout or a scale-up, and waits its turn with other bulk work. */
const MOST_PROMPT_ENDPOINTS = 4;

export interface PublisherParts {
  readonly source: Source;
  readonly desired: DesiredState;
  readonly resolver: Resolver;
  readonly board: NoticeBoard;
  readonly exposer?: Exposer | undefined;
}

export interface Published {
  /** Services whose standing changed, so that all they own needs another look. */
  readonly restated: ServiceKey[];
  /** Names of single pods that changed, which should not wait behind a first sync even if they are new. */
  readonly promptNames: Set<string>;
  /** Whether any Service that changed had been published before. */
  isLiveChange: boolean;
}

/** Keeps the desired state in step with the cluster, one changed Service at a time. */
export class Publisher implements Evidence {
  /** Services that have a pod at the readiness gate. */
  readonly gated = new Set<ServiceState>();
  private dirty = new Set<ServiceKey>();
  /** Pending Services whose inputs have changed. */
  private readonly starting = new Set<ServiceKey>();
  /** The uid of each Service that was published until its annotation was removed. */
  private readonly annotationWent = new Map<ServiceKey, string>();

  constructor(private readonly parts: PublisherParts) {}

  start(onWork: () => void, onApplied: Parameters<Exposer['start']>[0]['onApplied']): void {
    const { source, resolver, exposer, board } = this.parts;
    const onChange = (service?: ServiceKey): void => {
      if (service) this.dirty.add(service);
      onWork();
    };
    resolver.onChange = onChange;
    exposer?.start({
      onChange,
      onApplied,
      sawAnnotationGo: (service) => this.sawAnnotationGo(service),
      onNotices: (service, notices) => board.post(`objects ${service}`, notices),
    });
    source.start(onChange);
  }

  async stop(): Promise<void> {
    this.parts.source.stop();
    this.parts.resolver.stop();
    await this.parts.exposer?.stop();
  }

  /** Every Service that is known has been worked out, and so has asked for the Pods and Nodes that it needs. */
  get isFlushed(): boolean {
    return this.dirty.size + this.starting.size === 0;
  }

  get isQuiet(): boolean {
    const { source, resolver, exposer } = this.parts;
    return this.isFlushed && source.isQuiet && resolver.isQuiet && (exposer?.isQuiet ?? true);
  }

  coversNamespace(namespace: string): boolean {
    return this.parts.source.coversNamespace(namespace);
  }

  absence(service: ServiceKey): ReturnType<Evidence['absence']> {
    return this.parts.source.absence(service);
  }

  sawAnnotationGo(service: ServiceKey): boolean {
    return this.annotationWent.has(service);
  }

  /**
   * Works out the Services that have changed. Those that were waiting for their inputs go on waiting once
   * `mostNewMembers` have been added. Call it only once the source has synced.
   */
  flush(mostNewEndpoints = Infinity): Published {
    const { desired, source } = this.parts;
    const keys = this.dirty;
    this.dirty = new Set();
    const published: Published = { restated: [], promptNames: new Set(), isLiveChange: false };
    for (const key of keys) {
      const before = desired.serviceState(key);
      if (before?.state === 'pending' && before.service === source.service(key)) this.starting.add(key);
      else this.workOut(key, published);
    }
    let room = mostNewEndpoints;
    for (const key of this.starting) {
      if (room <= 0) break;
      room -= this.workOut(key, published);
    }
    return published;
  }

  /** Returns how many members are new or changed. */
  private workOut(key: ServiceKey, published: Published): number {
    const { desired, source } = this.parts;
    this.starting.delete(key);
    const before = desired.serviceState(key);
    const { state, hasUnknownNames } = before ?? {};
    const after = desired.setService(key, source.service(key));
    this.noteAnnotation(key, before, after);
    const changed = this.update(key, after);
    if (before) this.gated.delete(before);
    if (after?.gated.length) this.gated.add(after);
    if (!after || after !== before || after.state !== state || after.hasUnknownNames !== hasUnknownNames)
      published.restated.push(key);
    published.isLiveChange ||= state === 'published';
    if (state === 'published' && changed.length <= MOST_PROMPT_ENDPOINTS) {
      for (const { candidates } of changed)
        for (const { name, role } of candidates) if (role !== 'srv') published.promptNames.add(name);
    }
    return changed.length;
  }

  private update(key: ServiceKey, serviceState: ServiceState | undefined): readonly ResolvedEndpoint[] {
    const { source, resolver, board, exposer } = this.parts;
    const isReady = serviceState !== undefined && source.require(serviceState.service, serviceState.needsNodes);
    if (!serviceState) source.release(key);
    const slices = source.slices(key).filter((slice) => !exposer?.isOwnSlice(slice));
    let changed: readonly ResolvedEndpoint[] = [];
    resolver.track(key, (answer) => {
      if (!serviceState) return;
      const { service } = serviceState;
      const listers = {
        pod: (name: string) => source.pod(service, name),
        node: (name: string) => source.node(service, name),
        externalEndpoint: (podName: string) => exposer?.externalEndpoint(key, podName),
        answer,
      };
      changed = serviceState.update(isReady ? { slices, listers } : undefined);
    });
    exposer?.update(key, serviceState, slices);
    const lookUps = resolver.problemsOf(key).map((text): Notice => ({ service: key, kind: 'failed', text }));
    board.post(`service ${key}`, [...(serviceState?.notices ?? []), ...lookUps]);
    return changed;
  }

  private noteAnnotation(key: ServiceKey, before: ServiceState | undefined, after: ServiceState | undefined): void {
    const { source, desired } = this.parts;
    const uid = source.service(key)?.uid;
    const exclusion = desired.exclusion(key);
    const isBare = !after && (exclusion === 'unannotated' || exclusion === 'not-headless');
    // A Service that was recreated without the annotation was found without it.
    const wasAnnotated = (before?.service.uid ?? this.annotationWent.get(key)) === uid;
    if (isBare && wasAnnotated && uid !== undefined) this.annotationWent.set(key, uid);
    else this.annotationWent.delete(key);
  }
}
