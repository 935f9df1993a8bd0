import { backoffMs, sleep } from '../base/clock.ts';
import { ClusterError, hasStatus, LEASES, type Collection, type ObjectMeta, type WatchEvent } from './api.ts';
import type { InformerEnvironment } from './informer.ts';

/** Of the lease's duration: how long a renewal lets us lead, and how often we renew. */
const LEADS_FOR = 2 / 3;
const RENEWS_EVERY = 2 / 15;

interface Lease {
  metadata: ObjectMeta;
  spec?: {
    holderIdentity?: string | undefined;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export interface ElectionOptions extends Omit<InformerEnvironment, 'follows'> {
  readonly namespace: string;
  readonly name: string;
  /** Unique to this process. */
  readonly identity: string;
  readonly durationMs: number;
  /** Called with true for each new term, even if the last one ran out unnoticed. */
  readonly onChange: (isLeader: boolean) => void;
  readonly onContact: () => void;
}

/** Leader election on a Lease, with client-go's rules: a lease expires by our own clock, from when we saw it change. */
export class Election {
  /** It has led or stood by, so it has the rights that it needs. */
  hasContact = false;
  private readonly collection: Collection;
  private readonly stopping = new AbortController();
  private readonly finished: Promise<void>;
  private lease: Lease | undefined;
  private lastVersion: string | undefined;
  private seenAt = 0;
  private leadsUntil = { elapsed: 0, now: 0 };
  private isInOffice = false;

  constructor(private readonly options: ElectionOptions) {
    this.collection = { ...LEASES, namespace: options.namespace };
    this.finished = this.run();
  }

  /** Both clocks must agree, since one stands still while the machine sleeps and the other can be set back. */
  get isLeader(): boolean {
    const { clock } = this.options;
    return clock.elapsed() < this.leadsUntil.elapsed && clock.now() < this.leadsUntil.now;
  }

  /** Gives the lease up, so that a standby need not wait. Call it only when no write is in flight. */
  async stop(): Promise<void> {
    this.stopping.abort();
    await this.finished;
    this.leadsUntil = { elapsed: 0, now: 0 };
    if (this.lease?.spec?.holderIdentity !== this.options.identity) return;
    const body = { ...this.lease, spec: { ...this.lease.spec, holderIdentity: '' } };
    // If this fails, the lease expires by itself.
    await this.within(2000, (signal) => this.options.api.call({ verb: 'update', ...this.address, body, signal })).catch(
      () => undefined,
    );
  }

  private get address(): { collection: Collection; name: string } {
    return { collection: this.collection, name: this.options.name };
  }

  private async run(): Promise<void> {
    const { clock, durationMs, onError } = this.options;
    const { signal } = this.stopping;
    await Promise.resolve();
    for (let failures = 0; !signal.aborted;) {
      try {
        await this.turn();
        failures = 0;
      } catch (error) {
        this.lease = undefined;
        // Another replica got there first.
        const isRace = hasStatus(error, 409, 410);
        if (!isRace && !signal.aborted) onError(error as ClusterError, LEASES.resource, ++failures);
        await sleep(clock, backoffMs(clock, failures || 1, 50, durationMs * RENEWS_EVERY), signal);
      }
      this.report();
    }
  }

  private async turn(): Promise<void> {
    const { clock, durationMs, identity } = this.options;
    if (!this.lease) await this.read();
    if (!this.lease) await this.create();
    const { holderIdentity, leaseDurationSeconds = durationMs / 1000 } = this.lease?.spec ?? {};
    const untilExpiry = this.seenAt + leaseDurationSeconds * 1000 - clock.elapsed();
    if (holderIdentity && holderIdentity !== identity && untilExpiry > 0) {
      this.leadsUntil = { elapsed: 0, now: 0 };
      this.report();
      return this.watchUntilFree(untilExpiry);
    }
    await this.claim();
    this.noteContact();
    await sleep(clock, durationMs * RENEWS_EVERY, this.stopping.signal);
  }

  private see(lease: Lease | undefined): void {
    const version = lease?.metadata.resourceVersion;
    if (version !== this.lastVersion) this.seenAt = this.options.clock.elapsed();
    this.lastVersion = version;
    this.lease = lease;
  }

  private async read(): Promise<void> {
    const get = (signal: AbortSignal): Promise<Lease> =>
      this.options.api.call({ verb: 'get', ...this.address, signal });
    try {
      this.see(await this.within(this.options.durationMs / 3, get));
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      this.see(undefined);
    }
  }

  /** It starts vacant, so that a replica that could not renew it never leads. */
  private async create(): Promise<void> {
    const { api, durationMs, name } = this.options;
    const body = { apiVersion: LEASES.apiVersion, kind: 'Lease', metadata: { name } };
    const { collection } = this;
    this.see(
      await this.within(durationMs / 3, (signal) => api.call<Lease>({ verb: 'create', collection, body, signal })),
    );
  }

  private async claim(): Promise<void> {
    const { api, clock, durationMs, identity } = this.options;
    const began = { elapsed: clock.elapsed(), now: clock.now() };
    const microTime = new Date(began.now).toISOString().replace('Z', '000Z');
    const before = this.lease?.spec;
    const takeover = before?.holderIdentity !== identity && {
      acquireTime: microTime,
      leaseTransitions: before?.acquireTime ? (before.leaseTransitions ?? 0) + 1 : 0,
    };
    const spec = {
      ...before,
      ...takeover,
      holderIdentity: identity,
      leaseDurationSeconds: Math.ceil(durationMs / 1000),
      renewTime: microTime,
    };
    const update = { verb: 'update', ...this.address, body: { ...this.lease, spec } } as const;
    this.see(await this.within(durationMs / 3, (signal) => api.call<Lease>({ ...update, signal })));
    // A term that ran out meanwhile ends before the next begins.
    this.report();
    this.leadsUntil = { elapsed: began.elapsed + durationMs * LEADS_FOR, now: began.now + durationMs * LEADS_FOR };
    this.report();
  }

  /** Returns when the lease is released, or when it would expire if nothing more were heard. */
  private async watchUntilFree(untilExpiry: number): Promise<void> {
    const { api, clock, name } = this.options;
    const watching = new AbortController();
    const end = (): void => watching.abort();
    const cancelExpiry = clock.after(untilExpiry, end);
    this.stopping.signal.addEventListener('abort', end);
    const onEvent = ({ type, object }: WatchEvent<Lease>): void => {
      if (type === 'ERROR')
        throw new ClusterError(`The watch of the Lease ${name} ended (${object.message}).`, object.code);
      if (object.metadata.resourceVersion === this.lastVersion) return;
      this.see(type === 'DELETED' ? undefined : object);
      if (!this.lease?.spec?.holderIdentity) end();
    };
    try {
      await api.watch<Lease>(
        this.collection,
        { fieldSelector: `metadata.name=${name}` },
        { onOpen: () => this.noteContact(), onEvent },
        watching.signal,
      );
      await sleep(clock, 100, watching.signal);
    } catch (error) {
      if (!watching.signal.aborted) throw error;
    } finally {
      cancelExpiry();
      this.stopping.signal.removeEventListener('abort', end);
    }
  }

  private noteContact(): void {
    if (this.hasContact) return;
    this.hasContact = true;
    this.options.onContact();
  }

  private report(): void {
    if (this.isLeader === this.isInOffice) return;
    this.isInOffice = !this.isInOffice;
    this.options.onChange(this.isInOffice);
  }

  private async within<Reply>(ms: number, send: (signal: AbortSignal) => Promise<Reply>): Promise<Reply> {
    const deadline = new AbortController();
    const cancel = this.options.clock.after(ms, () => deadline.abort());
    try {
      return await send(deadline.signal);
    } finally {
      cancel();
    }
  }
}
