import type { Resolver } from '../cluster/resolver.ts';
import type { Source } from '../cluster/source.ts';
import type { WaysIn } from '../cluster/ways-in.ts';
import type { Evidence } from '../plan/fate.ts';
import type { Catalog } from '../records/catalog.ts';
import type { Member } from '../records/member.ts';
import type { Notice } from '../records/notice.ts';
import type { ServiceKey } from '../records/objects.ts';
import type { Publication } from '../records/publication.ts';
import type { NoticeBoard } from './notice-board.ts';

/** A change to more members than this is a rollout or a scale-up, and waits its turn with other bulk work. */
const MOST_PROMPT_MEMBERS = 4;

export interface PublisherParts {
  readonly source: Source;
  readonly catalog: Catalog;
  readonly resolver: Resolver;
  readonly board: NoticeBoard;
  readonly waysIn?: WaysIn | undefined;
}

export interface Published {
  /** Services whose standing changed, so that all they own needs another look. */
  readonly restated: ServiceKey[];
  /** Names of single pods that changed, which should not wait behind a first sync even if they are new. */
  readonly promptNames: Set<string>;
  /** Whether any Service that changed had been published before. */
  isLiveChange: boolean;
}

/** Keeps the catalog in step with the cluster, one changed Service at a time. */
export class Publisher implements Evidence {
  /** Services that have a pod at the readiness gate. */
  readonly gated = new Set<Publication>();
  private dirty = new Set<ServiceKey>();
  /** Pending Services whose inputs have changed. */
  private readonly starting = new Set<ServiceKey>();
  /** The uid of each Service that was published until its annotation was removed. */
  private readonly annotationWent = new Map<ServiceKey, string>();

  constructor(private readonly parts: PublisherParts) {}

  start(onWork: () => void, onApplied: Parameters<WaysIn['start']>[0]['onApplied']): void {
    const { source, resolver, waysIn, board } = this.parts;
    const onChange = (service?: ServiceKey): void => {
      if (service) this.dirty.add(service);
      onWork();
    };
    resolver.onChange = onChange;
    waysIn?.start({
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
    await this.parts.waysIn?.stop();
  }

  /** Every Service that is known has been worked out, and so has asked for the Pods and Nodes that it needs. */
  get isFlushed(): boolean {
    return this.dirty.size + this.starting.size === 0;
  }

  get isQuiet(): boolean {
    const { source, resolver, waysIn } = this.parts;
    return this.isFlushed && source.isQuiet && resolver.isQuiet && (waysIn?.isQuiet ?? true);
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
  flush(mostNewMembers = Infinity): Published {
    const { catalog, source } = this.parts;
    const keys = this.dirty;
    this.dirty = new Set();
    const published: Published = { restated: [], promptNames: new Set(), isLiveChange: false };
    for (const key of keys) {
      const before = catalog.publication(key);
      if (before?.state === 'pending' && before.service === source.service(key)) this.starting.add(key);
      else this.workOut(key, published);
    }
    let room = mostNewMembers;
    for (const key of this.starting) {
      if (room <= 0) break;
      room -= this.workOut(key, published);
    }
    return published;
  }

  /** Returns how many members are new or changed. */
  private workOut(key: ServiceKey, published: Published): number {
    const { catalog, source } = this.parts;
    this.starting.delete(key);
    const before = catalog.publication(key);
    const { state, hasUnknownNames } = before ?? {};
    const after = catalog.setService(key, source.service(key));
    this.noteAnnotation(key, before, after);
    const changed = this.update(key, after);
    if (before) this.gated.delete(before);
    if (after?.gated.length) this.gated.add(after);
    if (!after || after !== before || after.state !== state || after.hasUnknownNames !== hasUnknownNames)
      published.restated.push(key);
    published.isLiveChange ||= state === 'published';
    if (state === 'published' && changed.length <= MOST_PROMPT_MEMBERS) {
      for (const { offers } of changed)
        for (const { name, role } of offers) if (role !== 'srv') published.promptNames.add(name);
    }
    return changed.length;
  }

  private update(key: ServiceKey, publication: Publication | undefined): readonly Member[] {
    const { source, resolver, board, waysIn } = this.parts;
    const isReady = publication !== undefined && source.require(publication.service, publication.needsNodes);
    if (!publication) source.release(key);
    const slices = source.slices(key).filter((slice) => !waysIn?.isOwnSlice(slice));
    let changed: readonly Member[] = [];
    resolver.track(key, (answer) => {
      if (!publication) return;
      const { service } = publication;
      const surroundings = {
        pod: (name: string) => source.pod(service, name),
        node: (name: string) => source.node(service, name),
        wayIn: (podName: string) => waysIn?.wayIn(key, podName),
        answer,
      };
      changed = publication.update(isReady ? { slices, surroundings } : undefined);
    });
    waysIn?.update(key, publication, slices);
    const lookUps = resolver.problemsOf(key).map((text): Notice => ({ service: key, kind: 'failed', text }));
    board.post(`service ${key}`, [...(publication?.notices ?? []), ...lookUps]);
    return changed;
  }

  private noteAnnotation(key: ServiceKey, before: Publication | undefined, after: Publication | undefined): void {
    const { source, catalog } = this.parts;
    const uid = source.service(key)?.uid;
    const exclusion = catalog.exclusion(key);
    const isBare = !after && (exclusion === 'unannotated' || exclusion === 'not-headless');
    // A Service that was recreated without the annotation was found without it.
    const wasAnnotated = (before?.service.uid ?? this.annotationWent.get(key)) === uid;
    if (isBare && wasAnnotated && uid !== undefined) this.annotationWent.set(key, uid);
    else this.annotationWent.delete(key);
  }
}
