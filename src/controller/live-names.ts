import type { ProviderError } from '../base/errors.ts';
import { namespaceOf } from '../desired/objects.ts';
import { answersWithAddresses } from '../dns/record-set.ts';
import type { Engine } from './engine.ts';
import type { ManagedZone } from './managed-zone.ts';

const POLL_MS = 1000;
/** With no receipt to ask about, as after a restart, a write is taken to be live after this long. */
const USUAL_PROPAGATION_MS = 60_000;

/** Tells whether the name servers answer with a pod's name yet, and asks the provider until they do. */
export class LiveNames {
  /** By zone and name, the last write, while the provider has not said that it is live. */
  private readonly receipts = new Map<string, { receipt: string; writtenAt: number }>();
  private readonly provenLive = new Set<string>();
  private readonly polling = new Set<string>();
  private inOfficeSince: number;
  private cancelCheck: (() => void) | undefined;
  private isStopped = false;

  /** `check` is called when an answer may have changed. */
  constructor(
    private readonly engine: Engine,
    private readonly check: () => void,
  ) {
    this.inOfficeSince = engine.parts.clock.elapsed();
    engine.listeners.progress.push(check);
    engine.listeners.written.push((zone, names, receipt) => this.remember(zone, names, receipt));
  }

  /** Another replica may have written until now. */
  noteTakeover(): void {
    this.inOfficeSince = this.engine.parts.clock.elapsed();
  }

  stop(): void {
    this.isStopped = true;
    this.cancelCheck?.();
  }

  private remember(zone: ManagedZone, names: readonly string[], receipt: string | undefined): void {
    if (!receipt || !this.engine.parts.providerClient.provider.isLive) return;
    const now = this.engine.parts.clock.elapsed();
    for (const [key, { writtenAt, receipt: old }] of this.receipts) {
      if (now - writtenAt < 10 * USUAL_PROPAGATION_MS) break;
      this.receipts.delete(key);
      this.provenLive.delete(old);
    }
    for (const name of names) {
      const key = `${zone.id} ${name}`;
      this.provenLive.delete(this.receipts.get(key)?.receipt ?? '');
      this.receipts.delete(key);
      this.receipts.set(key, { receipt, writtenAt: now });
    }
  }

  private checkAfter(ms: number): void {
    if (this.isStopped) return;
    this.cancelCheck ??= this.engine.parts.clock.after(ms, () => {
      this.cancelCheck = undefined;
      this.check();
    });
  }

  isLive(name: string, namespace: string): boolean {
    const { chosen } = this.engine.view.router.routeOf(name);
    const holds = ({ contents }: ManagedZone): boolean =>
      contents?.ownedAt(name).some(({ key, claim, service }) => {
        const isOurs = namespaceOf(service) === namespace && !claim.parkedUntil;
        return isOurs && answersWithAddresses(key.type) && contents.get(key);
      }) ?? false;
    const isSettled = (zone: ManagedZone): boolean => {
      const { changeGroups = [], skips = [] } = zone.queue.planAt(name) ?? {};
      return zone.isTrusted && changeGroups.length === 0 && !skips.some(({ key }) => answersWithAddresses(key.type));
    };
    return (
      chosen.every(isSettled) &&
      chosen.some(holds) &&
      chosen.filter(holds).every((zone) => this.hasPropagated(zone, name))
    );
  }

  private hasPropagated(zone: ManagedZone, name: string): boolean {
    const { providerClient, clock } = this.engine.parts;
    if (!providerClient.provider.isLive) return true;
    const receipt = this.receipts.get(`${zone.id} ${name}`)?.receipt;
    if (
      receipt === undefined ? clock.elapsed() - this.inOfficeSince > USUAL_PROPAGATION_MS : this.provenLive.has(receipt)
    )
      return true;
    if (receipt === undefined) this.checkAfter(POLL_MS);
    else if (!this.polling.has(receipt)) void this.poll(zone, receipt);
    return false;
  }

  private async poll(zone: ManagedZone, receipt: string): Promise<void> {
    const { providerClient, clock, observer } = this.engine.parts;
    this.polling.add(receipt);
    try {
      if (await providerClient.provider.isLive?.(receipt, providerClient.caller())) this.provenLive.add(receipt);
    } catch (error) {
      if (!this.isStopped) observer.onFailure?.(zone.zone, error as ProviderError);
    }
    // Many receipts at once must not use up the quota that writes need.
    const pause = this.provenLive.has(receipt) ? 0 : POLL_MS * Math.max(1, this.polling.size / 2);
    clock.after(pause, () => {
      this.polling.delete(receipt);
      this.check();
    });
  }
}
