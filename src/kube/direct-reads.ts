import pLimit from 'p-limit';
import { backoffMs } from '../base/clock.ts';
import { GONE, type ServiceKey } from '../desired/objects.ts';
import type { ClusterError, Collection, Page } from './api.ts';
import type { InformerEnvironment } from './informer.ts';

/** Watches of different kinds lag one another for a moment. Waiting this long saves a request for each pod that goes. */
const PATIENCE_MS = 1000;
/** An object that no watch brings is read again this often, for as long as it is needed. */
const REREAD_MS = 5000;
const REQUESTS_AT_ONCE = 8;

export interface DirectRead<Raw, Item> {
  readonly collection: Collection;
  readonly name: string;
  readonly fieldSelector?: string;
  /** Returns undefined for another object of the same name. */
  readonly trim: (raw: Raw) => Item | undefined;
}

interface Entry {
  result: unknown;
  /** When it was last asked for, counted in its Service's passes. */
  pass: number;
  cancel: () => void;
}

/** Asks the API server for single objects that an endpoint refers to, but that the watches have not brought. */
export class DirectReads {
  private readonly byService = new Map<ServiceKey, { pass: number; entries: Map<string, Entry> }>();
  private readonly unanswered = new Set<Entry>();
  private readonly inTurn = pLimit(REQUESTS_AT_ONCE);

  constructor(
    private readonly environment: InformerEnvironment,
    private readonly signal: AbortSignal,
    private readonly onChange: (service: ServiceKey) => void,
  ) {}

  get isQuiet(): boolean {
    return this.unanswered.size === 0;
  }

  /** Call before a Service is worked out. What it does not ask for again is forgotten. */
  beginPass(service: ServiceKey): void {
    const reads = this.byService.get(service);
    if (!reads) return;
    for (const [id, entry] of reads.entries) if (entry.pass < reads.pass) this.forget(service, id);
    reads.pass++;
  }

  release(service: ServiceKey): void {
    for (const id of this.byService.get(service)?.entries.keys() ?? []) this.forget(service, id);
  }

  stop(): void {
    for (const service of this.byService.keys()) this.release(service);
  }

  /** Undefined until the server has answered. */
  find<Raw, Item>(service: ServiceKey, id: string, read: DirectRead<Raw, Item>): Item | typeof GONE | undefined {
    const reads = this.byService.get(service) ?? { pass: 0, entries: new Map<string, Entry>() };
    this.byService.set(service, reads);
    const known = reads.entries.get(id);
    if (known) return ((known.pass = reads.pass), known.result as Item);

    const { api, clock, follows, onError } = this.environment;
    const { collection, name, fieldSelector, trim } = read;
    const isNeeded = (): boolean => reads.entries.get(id) === entry && entry.pass === reads.pass;
    const later = (ms: number, failures = 0): (() => void) =>
      clock.after(ms, () => void this.inTurn(() => ask(failures)));
    const ask = async (failures: number): Promise<void> => {
      if (!isNeeded()) return void (reads.entries.get(id) === entry && this.forget(service, id));
      try {
        // A list by name needs no permission that the watch does not have.
        const query = { fieldSelector: [`metadata.name=${name}`, fieldSelector].filter(Boolean).join() };
        const { items } = await api.call<Page<Raw>>({ verb: 'list', collection, query, signal: this.signal });
        entry.result = (items?.[0] && trim(items[0])) ?? GONE;
        this.unanswered.delete(entry);
        if (follows && entry.result !== GONE && isNeeded()) entry.cancel = later(REREAD_MS);
        this.onChange(service);
      } catch (error) {
        if (this.signal.aborted) return;
        onError(error as ClusterError, collection.resource, failures + 1);
        entry.cancel = later(backoffMs(clock, failures + 1), failures + 1);
      }
    };
    const entry: Entry = { result: undefined, pass: reads.pass, cancel: later(follows ? PATIENCE_MS : 0) };
    reads.entries.set(id, entry);
    this.unanswered.add(entry);
    return undefined;
  }

  private forget(service: ServiceKey, id: string): void {
    const entries = this.byService.get(service)?.entries;
    const entry = entries?.get(id);
    if (!entries || !entry) return;
    entry.cancel();
    entries.delete(id);
    if (entries.size === 0) this.byService.delete(service);
    if (this.unanswered.delete(entry) && this.isQuiet && !this.signal.aborted) this.onChange(service);
  }
}
