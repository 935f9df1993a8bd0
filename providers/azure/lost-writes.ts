import type { Clock } from '../../src/base/clock.ts';
import { keyOf, type SetKey } from '../../src/dns/record-set.ts';

/** How long a request that got no reply is taken to be still on its way. */
const LATEST_LANDING_MS = 120_000;

/**
 * Writes that got no reply, and may yet land. Until they cannot, data keeps its marker, and a marker is written again
 * before anything relies on it.
 */
export class LostWrites {
  private readonly writes = new Map<string, { readonly until: number; readonly isCreate: boolean }>();

  constructor(private readonly clock: Clock) {}

  mayLand(key: SetKey): boolean {
    return (this.writes.get(keyOf(key))?.until ?? -Infinity) > this.clock.elapsed();
  }

  add(key: SetKey, isCreate: boolean): void {
    const hasLostCreate = this.mayLand(key) && this.writes.get(keyOf(key))?.isCreate === true;
    this.writes.set(keyOf(key), {
      until: this.clock.elapsed() + LATEST_LANDING_MS,
      isCreate: isCreate || hasLostCreate,
    });
  }

  /** A new ETag stops a lost update or delete for good. A lost create could still land once the set has been deleted. */
  noteWritten(key: SetKey): void {
    if (!this.writes.get(keyOf(key))?.isCreate) this.writes.delete(keyOf(key));
  }

  prune(): void {
    for (const [id, { until }] of this.writes) if (until <= this.clock.elapsed()) this.writes.delete(id);
  }
}
