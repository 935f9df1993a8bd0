import { isDeepStrictEqual } from 'node:util';
import { backoffMs, sleep, type Clock } from '../base/clock.ts';
import { messageOf } from '../base/errors.ts';
import { ClusterError, hasStatus, type KubeApi, type KubeObject, type WatchEvent } from './api.ts';
import { listAll, type Listing } from './list.ts';
import { keyOfObject } from './trim.ts';

/** We ask the server to end each watch after 25 to 40 s. A watch that outlasts its time has a dead connection. */
const SHORTEST_WATCH_S = 25;
const WATCH_SPREAD_S = 15;
const SILENCE_GRACE_MS = 5000;
/** A patient watch lasts ten times as long, and is reopened if it misses the bookmark that usually comes each minute. */
const PATIENCE = 10;
const LONGEST_PATIENT_SILENCE_MS = 75_000;
/** A load balancer can hold a request while the API server is down, so a watch that opens later may have met an outage. */
const SLOWEST_OPENING_MS = 5000;
/** No load balancer is expected to limit a connection to less than this. */
const SHORTEST_CONNECTION_LIMIT_MS = 10_000;
const CONNECTION_LIMIT_TOLERANCE_MS = 1000;
/** The last resort against a server that accepts watches and sends nothing on them. */
const RELIST_AFTER_SILENCE_MS = 10 * 60_000;
/** A new watch first replays the events that we missed. Nothing marks their end, but they come in one burst. */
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

export interface InformerOptions<Raw, Item> extends Listing<Raw> {
  /** Keeps each watch open for minutes, to save requests. It relies on the other informers to notice a dead connection. */
  readonly isPatient?: boolean;
  /** Undefined leaves the object out. */
  readonly trim: (raw: Raw, before: Item | undefined) => Item | undefined;
  readonly isSame?: (before: Item, after: Item) => boolean;
  /** Not called for an object whose trimmed form did not change. */
  readonly onChange: (before: Item | undefined, after: Item | undefined) => void;
  readonly onSynced: () => void;
  /**
   * Makes `items` fill during the first list, with no call of `onChange`. It is called when they hold all of one
   * namespace, so that work on it need not wait for the others.
   */
  readonly onNamespaceListed?: (namespace: string) => void;
}

interface RunningInformer {
  readonly isPatient: boolean;
  catchUp(): Promise<void>;
  relist(): void;
}

/** How long a watch had been open, and how long it had been silent, when its connection was cut. */
interface Cut {
  readonly ageMs: number;
  readonly silenceMs: number;
}

const runningInformers = new WeakMap<KubeApi, Set<RunningInformer>>();
const informersOf = (api: KubeApi): RunningInformer[] => [...(runningInformers.get(api) ?? [])];

/** Resolves once every informer of this server has seen all changes made before this call. */
export async function catchUpWith(api: KubeApi): Promise<void> {
  await Promise.all(informersOf(api).map((informer) => informer.catchUp()));
}

/** Has every informer of this server list again, after a sign that etcd was restored. */
export function relistAll(api: KubeApi): void {
  for (const informer of informersOf(api)) informer.relist();
}

/** A load balancer cuts a healthy connection at a fixed age, or after a fixed silence. An outage does not. */
function isConnectionLimit(cut: Cut, previous: Cut | undefined): boolean {
  return (['ageMs', 'silenceMs'] as const).some(
    (measure) =>
      previous !== undefined &&
      cut[measure] >= SHORTEST_CONNECTION_LIMIT_MS &&
      Math.abs(cut[measure] - previous[measure]) <= CONNECTION_LIMIT_TOLERANCE_MS,
  );
}

/**
 * A trimmed copy of one collection, kept current by list and watch.
 *
 * A watch resumes from the last resourceVersion only while contact with the API server is unbroken. During an outage,
 * etcd may be restored from a backup. It then uses the same versions again for other writes, and the server accepts
 * a watch from our version without any error. So after an outage the informer lists again.
 */
export class Informer<Raw extends KubeObject, Item extends { readonly key: string }> {
  items = new Map<string, Item>();
  hasSynced = false;
  private isStopped = false;
  /** Whether a list has begun, whatever became of it. */
  private hasListed = false;
  /** Ends the list, watch or wait that is under way. */
  private attempt = new AbortController();
  private readonly waitingToCatchUp: (() => void)[] = [];
  /** Where the next watch resumes. Undefined means that a list must come first. */
  private resourceVersion: string | undefined;
  private lastCut: Cut | undefined;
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

  get isPatient(): boolean {
    return this.options.isPatient ?? false;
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

  /** Reconnects now, since a dead watch looks like a quiet one. Resolves once the missed events have arrived. */
  catchUp(): Promise<void> {
    if (!this.hasSynced || this.isStopped) return Promise.resolve();
    this.attempt.abort();
    if (this.failures > 0) this.resourceVersion = undefined;
    return new Promise((resolve) => this.waitingToCatchUp.push(resolve));
  }

  /** Lists again, unless a list is already due. The items stay as they are until the list is complete. */
  relist(): void {
    if (this.resourceVersion === undefined) return;
    this.resourceVersion = undefined;
    this.attempt.abort();
  }

  /** Patient informers would be slow to notice the outage themselves, so they are told. */
  private noteOutage(): void {
    this.resourceVersion = undefined;
    if (this.isPatient) return;
    for (const other of informersOf(this.environment.api)) if (other.isPatient) other.relist();
  }

  private async run(): Promise<void> {
    const { clock, follows, onError } = this.environment;
    // Let the constructor return before any callback runs.
    await Promise.resolve();
    while (!this.isStopped) {
      const { signal } = (this.attempt = new AbortController());
      this.activeAt = clock.elapsed();
      try {
        if (this.activeAt - this.heardAt > RELIST_AFTER_SILENCE_MS) this.resourceVersion = undefined;
        const isResuming = this.resourceVersion !== undefined;
        if (!isResuming) await this.list(signal);
        if (signal.aborted) continue;
        if (!follows) return this.markSynced();
        const openedAt = clock.elapsed();
        await this.watch(signal, isResuming);
        if (clock.elapsed() - openedAt > 1000) this.failures = 0;
        else await sleep(clock, backoffMs(clock, ++this.failures), signal);
      } catch (cause) {
        if (signal.aborted) continue;
        const error = cause instanceof ClusterError ? cause : new ClusterError(messageOf(cause));
        if (error.status === 0 && this.failures === 0 && this.resourceVersion !== undefined) this.noteOutage();
        this.failures++;
        // These refusals show that the server is up, and do not concern the version. A list would only add load.
        if (!hasStatus(error, 401, 403, 429)) this.resourceVersion = undefined;
        // A kind that we can no longer read must not make `catchUpWith` wait for ever.
        if (hasStatus(error, 403, 404)) this.markCaughtUp();
        // 410 says that our version is too old, which is routine.
        if (error.status !== 410 || this.failures > 3) onError(error, this.options.collection.resource, this.failures);
        await sleep(clock, Math.max(error.retryAfterMs ?? 0, backoffMs(clock, this.failures, 100)), signal);
      }
    }
  }

  private async list(signal: AbortSignal): Promise<void> {
    const { api, clock } = this.environment;
    const { onChange, onNamespaceListed } = this.options;
    const listed = new Map<string, Item>();
    const fillsAsItGoes = onNamespaceListed && !this.hasListed;
    this.hasListed = true;
    const before = this.items;
    if (fillsAsItGoes) this.items = listed;
    const resourceVersion = await listAll<Raw>(api, this.options, signal, {
      onPage: () => (this.activeAt = clock.elapsed()),
      onItem: (raw) => {
        const item = this.trim(raw, before.size > 0 ? before.get(keyOfObject(raw)) : undefined);
        if (item) listed.set(item.key, item);
      },
      onNamespace: (namespace) => {
        if (fillsAsItGoes && this.items === listed && !signal.aborted) onNamespaceListed(namespace);
      },
    });
    if (signal.aborted) return;

    this.items = listed;
    this.heardAt = this.activeAt;
    this.resourceVersion = resourceVersion;
    if (fillsAsItGoes) return;
    for (const [key, item] of before) if (!listed.has(key)) onChange(item, undefined);
    for (const item of listed.values()) if (before.get(item.key) !== item) onChange(before.get(item.key), item);
  }

  /** Returns if the watch ended in a routine way, and throws if contact with the server may have been lost. */
  private async watch(attempt: AbortSignal, isResuming: boolean): Promise<void> {
    const { api, clock } = this.environment;
    const { collection, query, isPatient } = this.options;
    const seconds = (SHORTEST_WATCH_S + Math.floor(clock.random() * WATCH_SPREAD_S)) * (isPatient ? PATIENCE : 1);
    const overdue = new AbortController();
    const askedAt = clock.elapsed();
    const silenceMs = (): number => clock.elapsed() - Math.max(askedAt, this.heardAt);
    const msLeft = (): number =>
      isPatient
        ? LONGEST_PATIENT_SILENCE_MS - silenceMs()
        : askedAt + seconds * 1000 + SILENCE_GRACE_MS - clock.elapsed();
    let isOpen = false;
    const watchdog = (): void => {
      if (msLeft() > 0) cancelWatchdog = clock.after(msLeft(), watchdog);
      // The server does not promise bookmarks, so a missing one is no error.
      else if (isPatient && isOpen) this.attempt.abort();
      else overdue.abort();
    };
    let cancelWatchdog = clock.after(msLeft(), watchdog);
    let cancelReplay: (() => void) | undefined;
    const onOpen = (): void => {
      if (attempt.aborted) return;
      if (isResuming && clock.elapsed() - askedAt > SLOWEST_OPENING_MS) {
        this.noteOutage();
        return this.attempt.abort();
      }
      isOpen = true;
      // A list alone does not count as synced: without the right to watch, it would go out of date.
      this.markSynced();
      if (this.waitingToCatchUp.length > 0) cancelReplay = clock.after(REPLAY_MS, () => this.markCaughtUp());
    };
    const onEvent = (event: WatchEvent<Raw>): void => {
      if (!attempt.aborted) this.apply(event);
    };
    const signal = AbortSignal.any([attempt, overdue.signal]);
    const position = { resourceVersion: this.resourceVersion, allowWatchBookmarks: 'true' };
    try {
      await api.watch<Raw>(
        collection,
        { ...query, ...position, timeoutSeconds: String(seconds) },
        { onOpen, onEvent },
        signal,
      );
      if (overdue.signal.aborted) this.noteOutage();
    } catch (error) {
      if (!isOpen || signal.aborted || !hasStatus(error, 0)) throw error;
      const previous = this.lastCut;
      this.lastCut = { ageMs: clock.elapsed() - askedAt, silenceMs: silenceMs() };
      if (!isConnectionLimit(this.lastCut, previous)) throw error;
    } finally {
      cancelWatchdog();
      cancelReplay?.();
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
    return before && item && (this.options.isSame ?? isDeepStrictEqual)(before, item) ? before : item;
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
