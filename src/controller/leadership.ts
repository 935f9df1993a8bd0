import { catchUpWith } from '../kube/informer.ts';
import { Election, type ElectionOptions } from '../kube/lease.ts';
import type { Engine } from './engine.ts';

export interface LeadershipListener {
  /** This replica has won the Lease, and is catching up. */
  onElected?(): void;
  /** It has caught up and begins to write. This is called again for each new term. */
  onLead?(): void;
  onStepDown?(): void;
}

export type LeaseOptions = Omit<ElectionOptions, 'onChange'>;

/** Decides when this replica may write, and starts the engine's writers then. */
export class Leadership {
  private election: Election | undefined;
  private isAlone = false;
  private hasOwnZones = false;
  /** Rises with each term as leader. */
  private term = 0;
  private caughtUpInTerm: number | undefined;
  private cancelSecondRead: (() => void) | undefined;

  constructor(private readonly listener: LeadershipListener = {}) {}

  /** Whether this replica may write what all replicas share. */
  readonly mayWrite = (): boolean =>
    this.isAlone || (this.election?.isLeader === true && this.caughtUpInTerm === this.term);

  readonly mayWriteDns = (): boolean => this.hasOwnZones || this.mayWrite();

  /** False until it has led or stood by, which shows that it has the rights that it needs. */
  get hasContact(): boolean {
    return this.election?.hasContact ?? true;
  }

  /** With no `lease`, it leads at once. */
  start(engine: Engine, lease: LeaseOptions | undefined): void {
    this.isAlone = !lease;
    this.hasOwnZones = engine.parts.providerClient.provider.capabilities.isPerReplica ?? false;
    if (!lease) return this.lead(engine);
    if (this.hasOwnZones) engine.startWriting(this.mayWriteDns, this.mayWrite);
    const onChange = (isLeader: boolean): void => (isLeader ? void this.takeOver(engine, lease) : this.stepDown());
    this.election = new Election({ ...lease, onChange });
  }

  /** Gives the Lease up. Call it only once the engine has stopped. */
  async stop(): Promise<void> {
    this.term++;
    this.cancelSecondRead?.();
    await this.election?.stop();
  }

  /** A lease does not fence: the last leader's final request can land until about one lease from now. */
  private async takeOver(engine: Engine, { api, clock, durationMs }: LeaseOptions): Promise<void> {
    const term = ++this.term;
    this.listener.onElected?.();
    if (!this.hasOwnZones) {
      engine.reader.distrust();
      this.cancelSecondRead = clock.after(durationMs, () => engine.reader.resync());
    }
    // From an older view of the cluster than the last leader's, we would put dead addresses back.
    await catchUpWith(api);
    if (term !== this.term || !this.election?.isLeader) return;
    this.caughtUpInTerm = term;
    this.lead(engine);
  }

  private lead(engine: Engine): void {
    this.listener.onLead?.();
    engine.startWriting(this.mayWriteDns, this.mayWrite);
  }

  private stepDown(): void {
    this.cancelSecondRead?.();
    this.listener.onStepDown?.();
  }
}
