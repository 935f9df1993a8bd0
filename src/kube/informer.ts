import { backoffMs, sleep, type Clock } from '../base/clock.ts';
import { messageOf } from '../base/errors.ts';
import {
  ClusterError,
  hasStatus,
  type Collection,
  type KubeApi,
  type KubeObject,
  type Page,
  type Query,
  type WatchEvent,
} from './api.ts';
import { isSameData, keyOfObject } from './trim.ts';

const PAGE_SIZE = '500';
/** Bookmarks are not promised, but the end of a watch is: so silence past it means a dead connection. */
const SHORTEST_WATCH_S = 25;
const WATCH_SPREAD_S = 15;
const SILENCE_GRACE_MS = 5000;
/** A patient watch lasts ten times as long, and is reopened if it misses the bookmark that usually comes each minute. */
const PATIENCE = 10;
const LONGEST_PATIENT_SILENCE_MS = 75_000;
/** A server that was restored from a backup accepts a watch from its future, and says nothing on it. */
const RELIST_AFTER_SILENCE_MS = 10 * 60_000;
/** Nothing marks the end of the past events that a new watch begins with, but they come in one burst. */
const REPLAY_MS = 100;
const STUCK_AFTER_MS = 5 * 60_000;

/** What the informers of one process share. */
export interface InformerEnvironment {
  readonly api: KubeApi;
  readonly clock: Clock;
  /** False to list once, with no watch. */
  readonly follows: boolean;
  /** The informer tries again by itself. `failures` counts those in a row. */
  readonly onError: (error: ClusterError, resource: string, failures: number) => void;
}

export interface InformerOptions<Raw, Item> {
  readonly collection: Collection;
  readonly query?: Query | undefined;
  readonly decodeProtobuf?: ((bytes: Buffer, onItem: (raw: Raw) => void) => unknown) | undefined;
  /** For one of many watches, beside others that notice an outage. Reopening them all often would be most of the idle cost. */
  readonly isPatient?: boolean;
  /** Undefined leaves the object out. */
  readonly trim: (raw: Raw, before: Item | undefined) => Item | undefined;
  readonly isSame?: (before: Item, after: Item) => boolean;
  /** Not called for an object whose trimmed form did not change. */
  readonly onChange: (before: Item | undefined, after: Item | undefined) => void;
  readonly onSynced: () => void;
}

const runningInformers = new WeakMap<KubeApi, Set<Pick<Informer<never, never>, 'catchUp' | 'suspectOutage'>>>();

/** Resolves once no informer of this server, whoever keeps it, holds anything older than this call. */
export async function catchUpWith(api: KubeApi): Promise<void> {
  await Promise.all([...(runningInformers.get(api) ?? [])].map((informer) => informer.catchUp()));
}

/** A trimmed copy of one collection, kept current by list and watch. It changes only by whole listings and events. */
export class Informer<Raw extends KubeObject, Item extends { readonly key: string }> {
  items = new Map<string, Item>();
  hasSynced = false;
  private isStopped = false;
  private isWatching = false;
  /** Ends the list, watch or wait that is under way. */
  private attempt = new AbortController();
  private readonly waitingToCatchUp: (() => void)[] = [];
  private resourceVersion: string | undefined;
  private failures = 0;
  private activeAt: number;
  private heardAt = 0;

  constructor(
    private readonly environment: InformerEnvironment,
    private readonly options: InformerOptions<Raw, Item>,
  ) {
    this.activeAt = environment.clock.elapsed();
    runningInformers.set(environment.api, (runningInformers.get(environment.api) ?? new Set()).add(this));
    void this.run();
  }

  get isStuck(): boolean {
    return this.environment.follows && this.environment.clock.elapsed() - this.activeAt > STUCK_AFTER_MS;
  }

  stop(): void {
    this.isStopped = true;
    runningInformers.get(this.environment.api)?.delete(this);
    this.attempt.abort();
    this.markCaughtUp();
  }

  /** Reconnects now, since a dead watch looks like a quiet one, and resolves once it has heard what it missed. */
  catchUp(): Promise<void> {
    if (!this.hasSynced || this.isStopped) return Promise.resolve();
    this.attempt.abort();
    if (this.failures > 0) this.resourceVersion = undefined;
    return new Promise((resolve) => this.waitingToCatchUp.push(resolve));
  }

  /** What silenced another watch has probably silenced this one. */
  suspectOutage(): void {
    if (this.options.isPatient && this.isWatching) this.attempt.abort();
  }

  private async run(): Promise<void> {
    const { clock, follows, onError } = this.environment;
    // The owner stores this informer before it hears from it.
    await Promise.resolve();
    while (!this.isStopped) {
      const { signal } = (this.attempt = new AbortController());
      this.activeAt = clock.elapsed();
      try {
        if (this.resourceVersion === undefined || this.activeAt - this.heardAt > RELIST_AFTER_SILENCE_MS)
          await this.list(signal);
        if (signal.aborted) continue;
        if (!follows) return this.markSynced();
        const openedAt = clock.elapsed();
        await this.watch(signal);
        if (clock.elapsed() - openedAt > 1000) this.failures = 0;
        else await sleep(clock, backoffMs(clock, ++this.failures), signal);
      } catch (cause) {
        if (signal.aborted) continue;
        const error = cause instanceof ClusterError ? cause : new ClusterError(messageOf(cause));
        this.failures++;
        // Too old a version is routine; too new a one (504) means that the server was restored or lags.
        if (hasStatus(error, 410, 504)) this.resourceVersion = undefined;
        // A kind that was taken from us must not hold up all the others.
        if (hasStatus(error, 403, 404)) this.markCaughtUp();
        if (error.status !== 410 || this.failures > 3) onError(error, this.options.collection.resource, this.failures);
        await sleep(clock, Math.max(error.retryAfterMs ?? 0, backoffMs(clock, this.failures, 100)), signal);
      }
    }
  }

  private async list(signal: AbortSignal): Promise<void> {
    const { collection, query, decodeProtobuf, onChange } = this.options;
    const listed = new Map<string, Item>();
    const take = (raw: Raw): void => {
      const item = this.trim(raw, this.items.size > 0 ? this.items.get(keyOfObject(raw)) : undefined);
      if (item) listed.set(item.key, item);
    };
    const fetch = (token?: string): Promise<Page<Raw>> =>
      this.environment.api.call({
        verb: 'list',
        collection,
        query: { ...query, limit: PAGE_SIZE, continue: token },
        decodeProtobuf: decodeProtobuf && ((bytes) => decodeProtobuf(bytes, take)),
        signal,
      });
    let page: Page<Raw> | undefined;
    do {
      page = await fetch(page?.metadata?.continue);
      this.activeAt = this.environment.clock.elapsed();
      if (!page.metadata)
        throw new ClusterError(
          `The reply to a list of ${collection.resource} is not a list; check that the kubeconfig names an API server.`,
        );
      for (const raw of page.items ?? []) take(raw);
    } while (page.metadata.continue);
    if (signal.aborted) return;

    const before = this.items;
    this.items = listed;
    this.heardAt = this.activeAt;
    this.resourceVersion = page.metadata.resourceVersion ?? '';
    for (const [key, item] of before) if (!listed.has(key)) onChange(item, undefined);
    for (const item of listed.values()) if (before.get(item.key) !== item) onChange(before.get(item.key), item);
  }

  private async watch(signal: AbortSignal): Promise<void> {
    const { api, clock } = this.environment;
    const { collection, query, isPatient } = this.options;
    const seconds = (SHORTEST_WATCH_S + Math.floor(clock.random() * WATCH_SPREAD_S)) * (isPatient ? PATIENCE : 1);
    const connection = new AbortController();
    const hangUp = (): void => connection.abort();
    const openedAt = clock.elapsed();
    const msLeft = (): number =>
      (isPatient
        ? Math.max(openedAt, this.heardAt) + LONGEST_PATIENT_SILENCE_MS
        : openedAt + seconds * 1000 + SILENCE_GRACE_MS) - clock.elapsed();
    const watchdog = (): void => {
      if (msLeft() > 0) return void (cancelWatchdog = clock.after(msLeft(), watchdog));
      // Its silence proves nothing, so it is no error.
      if (isPatient && this.isWatching) return this.attempt.abort();
      hangUp();
      for (const other of runningInformers.get(api) ?? []) other.suspectOutage();
    };
    let cancelWatchdog = clock.after(msLeft(), watchdog);
    signal.addEventListener('abort', hangUp);
    let cancelReplay: (() => void) | undefined;
    const onOpen = (): void => {
      this.isWatching = true;
      // Only a watch that is allowed keeps the list current.
      this.markSynced();
      if (this.waitingToCatchUp.length > 0) cancelReplay = clock.after(REPLAY_MS, () => this.markCaughtUp());
    };
    const onEvent = (event: WatchEvent<Raw>): void => {
      if (!signal.aborted) this.apply(event);
    };
    try {
      await api.watch<Raw>(
        collection,
        {
          ...query,
          resourceVersion: this.resourceVersion,
          allowWatchBookmarks: 'true',
          timeoutSeconds: String(seconds),
        },
        { onOpen, onEvent },
        connection.signal,
      );
    } finally {
      this.isWatching = false;
      cancelWatchdog();
      cancelReplay?.();
      signal.removeEventListener('abort', hangUp);
    }
  }

  private apply({ type, object }: WatchEvent<Raw>): void {
    const { collection, onChange } = this.options;
    if (type === 'ERROR')
      throw new ClusterError(`The watch of ${collection.resource} ended (${object.message}).`, object.code);
    this.failures = 0;
    this.activeAt = this.heardAt = this.environment.clock.elapsed();
    if (type !== 'BOOKMARK') {
      const key = keyOfObject(object);
      const before = this.items.get(key);
      const after = type === 'DELETED' ? undefined : this.trim(object, before);
      if (after) this.items.set(key, after);
      else this.items.delete(key);
      if (before !== after) onChange(before, after);
    }
    this.resourceVersion = object.metadata?.resourceVersion ?? this.resourceVersion;
  }

  private trim(raw: Raw, before: Item | undefined): Item | undefined {
    const item = this.options.trim(raw, before);
    return before && item && (this.options.isSame ?? isSameData)(before, item) ? before : item;
  }

  private markCaughtUp(): void {
    for (const resolve of this.waitingToCatchUp.splice(0)) resolve();
  }

  private markSynced(): void {
    if (this.hasSynced) return;
    this.hasSynced = true;
    this.options.onSynced();
  }
}
