import pLimit from 'p-limit';
import { ProviderError } from '../base/errors.ts';
import { sameValues } from '../dns/record-set.ts';
import type { InformerEnvironment } from '../kube/informer.ts';
import { watchServiceAddresses, type ServiceAddresses } from '../kube/service-addresses.ts';
import type { ReplicaServer } from '../provider/provider.ts';
import type { Engine } from './engine.ts';

/** A replica that has had changes waiting for this long, and has written none, may be giving out dead addresses. */
const STALLED_MS = 10_000;

/**
 * Decides whether the name server of this replica may get queries. A zone that is half filled denies names that exist,
 * so it must be complete first, and again each time the server restarts. Losing the API server later changes nothing.
 */
export class ReplicaReadiness {
  private service: ServiceAddresses | undefined;
  private readonly oneAtATime = pLimit(1);
  private run: string | undefined;
  /** The Service's addresses as this run of the server holds them. */
  private announced: readonly string[] | undefined;
  private hasReadCluster = false;
  private isComplete = false;
  private waitingSince: number | undefined;
  private lacksInput = false;

  constructor(
    private readonly engine: Engine,
    private readonly server: ReplicaServer,
  ) {
    engine.listeners.progress.push(() => this.noteProgress());
    engine.listeners.written.push(() => (this.waitingSince = undefined));
  }

  /** Call this before the engine starts, so that its first listing is known to be of this run of the server. */
  async start(environment: InformerEnvironment): Promise<void> {
    const { providerClient } = this.engine.parts;
    this.run = await this.server.currentRun(providerClient.caller('urgent')).catch(() => undefined);
    const { service } = this.server;
    this.service = service && watchServiceAddresses(environment, service, () => void this.inspect());
  }

  /** An input that only some Services need, such as Nodes, is forbidden or not served, so it is not waited for. */
  noteMissingInput(): void {
    this.lacksInput = true;
    this.noteProgress();
  }

  stop(): void {
    this.service?.stop();
  }

  /** Asks the server each time, because it may have restarted since the last probe. */
  async isReady(): Promise<boolean> {
    const answers = await this.inspect();
    const now = this.engine.parts.clock.elapsed();
    if (!this.isIdle && now - (this.waitingSince ??= now) > STALLED_MS) this.isComplete = false;
    return answers && this.isComplete && this.announced !== undefined;
  }

  /** Returns whether the server answers. Each probe comes here, so what fails is tried again at the next. */
  private inspect(): Promise<boolean> {
    const { reader, parts } = this.engine;
    const caller = parts.providerClient.caller('urgent');
    return this.oneAtATime(async () => {
      try {
        const run = await this.server.currentRun(caller);
        if (run !== this.run) {
          this.run = run;
          this.isComplete = false;
          this.announced = undefined;
          reader.distrust();
        }
        const addresses = this.service ? this.service.current() : [];
        if (addresses && !(this.announced && sameValues(this.announced, addresses))) {
          await this.server.announce(addresses, caller);
          this.announced = addresses;
        }
        return true;
      } catch (error) {
        if (!(error instanceof ProviderError)) throw error;
        parts.observer.onFailure?.(undefined, error);
        return false;
      }
    });
  }

  /** A record that the server refuses does not count: it costs only itself. */
  private get isIdle(): boolean {
    const { reader, zones, isIdle } = this.engine;
    return (
      reader.hasZones && isIdle && zones.every(({ isTrusted, foundFullAt }) => isTrusted && foundFullAt === undefined)
    );
  }

  private get hasInputs(): boolean {
    const { publisher, parts } = this.engine;
    if (publisher.isQuiet) return true;
    if (!this.lacksInput || !parts.source.hasSynced || !publisher.isFlushed || !parts.resolver.isQuiet) return false;
    return [...parts.desired.allServiceStates()].every(({ isUnread, nodeUse }) => !isUnread || nodeUse === 'needed');
  }

  private noteProgress(): void {
    if (!this.isIdle) return;
    this.waitingSince = undefined;
    this.hasReadCluster ||= this.hasInputs;
    this.isComplete ||= this.hasReadCluster && this.engine.publisher.isFlushed;
  }
}
