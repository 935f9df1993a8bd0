import { keyOf, type SetKey } from '../../src/dns/record-set.ts';
import type { Dialect } from './endpoints.ts';

/** A passing fault can look like a limit, so each finding is tested again after this long. */
export const FINDING_LIFETIME_MS = 60 * 60_000;

/** A value that is forgotten `FINDING_LIFETIME_MS` after it was found. */
class Finding<Value> {
  private readonly foundAt = performance.now();

  constructor(private readonly found: Value) {}

  get ageMs(): number {
    return performance.now() - this.foundAt;
  }

  get value(): Value | undefined {
    return this.ageMs < FINDING_LIFETIME_MS ? this.found : undefined;
  }
}

/** What writing has shown about a sidecar. The protocol gives it no way to declare its limits. */
export class Quirks {
  private minTtl: Finding<number> | undefined;
  private splitsSwaps: Finding<true> | undefined;
  /** Kept for each set, so that a wrong finding cuts no other set. */
  private readonly mostValues = new Map<string, Finding<number>>();
  private readonly stuckAddresses = new Map<string, Finding<string>>();

  constructor(private readonly omitsFinalDot: boolean) {}

  get dialect(): Dialect {
    const { minTtl, omitsFinalDot, splitsSwaps } = this;
    return { minTtl: minTtl?.value ?? 0, omitsFinalDot, splitsSwaps: splitsSwaps?.value ?? false };
  }

  foundMinTtl(ttl: number): void {
    this.minTtl = new Finding(ttl);
  }

  foundSwapsMustBeSplit(): void {
    this.splitsSwaps = new Finding(true);
  }

  mostValuesOf(key: SetKey): number | undefined {
    return this.mostValues.get(keyOf(key))?.value;
  }

  foundMostValues(key: SetKey, count: number): void {
    remember(this.mostValues, key, count);
  }

  /** Records that a write failed to replace these addresses. Returns how long ago that first happened. */
  foundStuck(key: SetKey, addresses: readonly string[]): number {
    const earlier = this.stuckAddresses.get(keyOf(key));
    if (earlier?.value === addresses.join()) return earlier.ageMs;
    remember(this.stuckAddresses, key, addresses.join());
    return 0;
  }
}

function remember<Value>(findings: Map<string, Finding<Value>>, key: SetKey, value: Value): void {
  // The map is in order of age, so the expired findings are at its start.
  for (const [oldKey, finding] of findings) {
    if (finding.value !== undefined) break;
    findings.delete(oldKey);
  }
  findings.delete(keyOf(key));
  findings.set(keyOf(key), new Finding(value));
}
