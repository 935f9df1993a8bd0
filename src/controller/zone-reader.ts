import pLimit from 'p-limit';
import type { Owner } from '../ownership/owner.ts';
import type { ProviderClient } from '../provider/client.ts';
import { backoffMs, type Clock } from '../base/clock.ts';
import { ProviderError } from '../base/errors.ts';
import { ManagedZone } from './managed-zone.ts';
import type { Observer } from './observer.ts';

const ZONES_AT_ONCE = 4;
/** For a command that must end. */
const MOST_TRIES = 3;

export interface ReaderHost {
  readonly providerClient: ProviderClient;
  readonly owner: Owner;
  readonly clock: Clock;
  readonly observer: Observer;
  /** How often zones are read again; undefined reads them once. */
  readonly intervalMs: number | undefined;
  onZones(zones: readonly ManagedZone[], removed: readonly ManagedZone[]): void;
  /** `formerlyMarked` is undefined if the zone had not changed. */
  onListed(zone: ManagedZone, formerlyMarked: readonly string[] | undefined): void;
  onRound(): void;
  onProgress(): void;
}

/** One read that is repeated: never twice at once, and again after a failure. */
interface Chore {
  isRunning: boolean;
  isDueAgain: boolean;
  failures: number;
  cancelRetry?: (() => void) | undefined;
}

/** Finds the zones and reads them whole: at the start, every interval, and on request. Writes go on meanwhile. */
export class ZoneReader {
  zones: readonly ManagedZone[] = [];
  /** Why the zones could not be listed, if they never have been. */
  error: ProviderError | undefined;
  hasZones = false;
  private readonly chores = new Map<ManagedZone | 'zones', Chore>();
  private readonly inTurn = pLimit(ZONES_AT_ONCE);
  /** Rises with each change of leader. Only a listing that began since then is trusted. */
  private epoch = 0;
  private cancelInterval: (() => void) | undefined;
  private isStopped = false;

  constructor(private readonly host: ReaderHost) {}

  /** Every zone has been read, or has failed for now. */
  get hasTriedAll(): boolean {
    return this.hasZones
      ? this.zones.every(({ contents, listingError }) => contents ?? listingError)
      : this.error !== undefined;
  }

  resync(): void {
    const { clock, intervalMs } = this.host;
    this.cancelInterval?.();
    if (intervalMs !== undefined) this.cancelInterval = clock.after(intervalMs, () => this.resync());
    this.host.onRound();
    this.attempt('zones');
  }

  distrust(): void {
    this.epoch++;
    for (const zone of this.zones) zone.isTrusted = false;
    this.resync();
  }

  stop(): void {
    this.isStopped = true;
    this.cancelInterval?.();
    for (const { cancelRetry } of this.chores.values()) cancelRetry?.();
  }

  private attempt(subject: ManagedZone | 'zones'): void {
    const chore = this.chores.get(subject) ?? { isRunning: false, isDueAgain: false, failures: 0 };
    this.chores.set(subject, chore);
    chore.cancelRetry?.();
    chore.isDueAgain = chore.isRunning;
    if (chore.isRunning || this.isStopped) return;
    chore.isRunning = true;
    void (subject === 'zones' ? this.listZones() : this.inTurn(() => this.list(subject)))
      .then(() => void (chore.failures = 0))
      .catch((error: unknown) => this.fail(subject, chore, error))
      .then(() => {
        chore.isRunning = false;
        if (chore.isDueAgain && this.chores.has(subject)) this.attempt(subject);
        this.host.onProgress();
      });
  }

  private fail(subject: ManagedZone | 'zones', chore: Chore, error: unknown): void {
    if (!(error instanceof ProviderError)) throw error;
    if (this.isStopped || !this.chores.has(subject)) return;
    const { clock, observer, intervalMs } = this.host;
    const isFinal = ++chore.failures >= MOST_TRIES || error.kind === 'denied';
    if (isFinal && subject === 'zones') this.error = error;
    if (isFinal && subject !== 'zones') subject.listingError = error;
    if (isFinal) observer.onFailure?.(subject === 'zones' ? undefined : subject.zone, error);
    // The zones that we know are still worth reading.
    if (subject === 'zones' && chore.failures === 1) for (const zone of this.zones) this.attempt(zone);
    if (isFinal && intervalMs === undefined) return;
    const waitMs = Math.max(error.retryAfterMs ?? 0, backoffMs(clock, chore.failures, 100));
    chore.cancelRetry = clock.after(waitMs, () => this.attempt(subject));
  }

  private async listZones(): Promise<void> {
    const { providerClient, owner } = this.host;
    const listed = await providerClient.provider.listZones(providerClient.caller());
    if (this.isStopped) return;
    const known = new Map(this.zones.map((zone) => [zone.id, zone]));
    const hasChanged = !this.hasZones || listed.length !== known.size || listed.some(({ id }) => !known.has(id));
    this.zones = listed.map((zone) =>
      Object.assign(known.get(zone.id) ?? new ManagedZone(zone, providerClient, owner), { zone }),
    );
    for (const { id } of listed) known.delete(id);
    for (const zone of known.values()) {
      this.chores.get(zone)?.cancelRetry?.();
      this.chores.delete(zone);
    }
    this.hasZones = true;
    this.error = undefined;
    if (hasChanged) this.host.onZones(this.zones, [...known.values()]);
    for (const zone of this.zones) this.attempt(zone);
  }

  private async list(zone: ManagedZone): Promise<void> {
    const { epoch } = this;
    if (this.isStopped) return;
    const formerlyMarked = await zone.list();
    if (this.isStopped || !this.chores.has(zone)) return;
    zone.listingError = undefined;
    zone.isTrusted ||= epoch === this.epoch;
    this.host.onListed(zone, formerlyMarked);
    this.host.observer.onResynced?.(zone.zone);
  }
}
