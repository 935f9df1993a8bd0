import { backoffMs, sleep } from '../base/clock.ts';
import { withDeadline } from '../base/deadline.ts';
import {
  ClusterError,
  hasStatus,
  LEASES,
  type Call,
  type Collection,
  type ObjectMeta,
  type WatchEvent,
} from './api.ts';
import { relistAll, type InformerEnvironment } from './informer.ts';

/** Fractions of the lease's duration: how long a renewal lets us lead, and how often we renew. */
const LEADS_FOR = 2 / 3;
const RENEWS_EVERY = 2 / 15;
const RELEASE_DEADLINE_MS = 2000;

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
  /** True once this replica has renewed or watched the Lease, which shows that it has the permissions to. */
  hasContact = false;
  private readonly collection: Collection;
  private readonly stopping = new AbortController();
  private readonly finished: Promise<void>;
  private lease: Lease | undefined;
  /** Unlike `lease`, this is kept after an error. */
  private lastSeen: Lease | undefined;
  /** When we last saw the Lease change. */
  private seenAt = 0;
  private leadsUntil = { elapsed: 0, now: 0 };
  private wasLeader = false;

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
    await this.call({ verb: 'update', ...this.address, body }, RELEASE_DEADLINE_MS).catch(() => undefined);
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
        await this.renewOrWait();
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

  private async renewOrWait(): Promise<void> {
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
    const before = this.lastSeen;
    if (!isSameLease(lease, before)) this.seenAt = this.options.clock.elapsed();
    this.lease = this.lastSeen = lease;
  }

  private async read(): Promise<void> {
    const lease = await this.call({ verb: 'get', ...this.address }).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
      return undefined;
    });
    // A Lease that has gone, or gone back to an older version, is a sign that etcd was restored. The informers must
    // hear of it before a takeover, because a takeover replaces their dead watches before they notice the outage.
    const versionOf = (it: Lease | undefined): number => Number(it?.metadata.resourceVersion ?? 0);
    if (versionOf(lease) < versionOf(this.lastSeen)) relistAll(this.options.api);
    this.see(lease);
  }

  /** The Lease is created without a holder, so that a replica that may not update it never leads. */
  private async create(): Promise<void> {
    const body = { apiVersion: LEASES.apiVersion, kind: 'Lease', metadata: { name: this.options.name } };
    this.see(await this.call({ verb: 'create', collection: this.collection, body }));
  }

  private async claim(): Promise<void> {
    const { clock, durationMs, identity } = this.options;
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
    this.see(await this.call({ verb: 'update', ...this.address, body: { ...this.lease, spec } }));
    // If the last term ran out during the request, report its end before the new term.
    this.report();
    this.leadsUntil = { elapsed: began.elapsed + durationMs * LEADS_FOR, now: began.now + durationMs * LEADS_FOR };
    this.report();
  }

  /** Returns when the lease is released, or when it would expire if nothing more were heard. */
  private async watchUntilFree(untilExpiry: number): Promise<void> {
    const { api, clock, name } = this.options;
    const released = new AbortController();
    const onEvent = ({ type, object }: WatchEvent<Lease>): void => {
      if (type === 'ERROR')
        throw new ClusterError(`The watch of the Lease ${name} ended (${object.message}).`, object.code);
      if (isSameLease(object, this.lastSeen)) return;
      this.see(type === 'DELETED' ? undefined : object);
      if (!this.lease?.spec?.holderIdentity) released.abort();
    };
    await withDeadline(clock, untilExpiry, this.stopping.signal, async (expired) => {
      const signal = AbortSignal.any([expired, released.signal]);
      const handlers = { onOpen: () => this.noteContact(), onEvent };
      try {
        await api.watch<Lease>(this.collection, { fieldSelector: `metadata.name=${name}` }, handlers, signal);
        await sleep(clock, 100, signal);
      } catch (error) {
        if (!signal.aborted) throw error;
      }
    });
  }

  private noteContact(): void {
    if (this.hasContact) return;
    this.hasContact = true;
    this.options.onContact();
  }

  private report(): void {
    if (this.isLeader === this.wasLeader) return;
    this.wasLeader = !this.wasLeader;
    this.options.onChange(this.wasLeader);
  }

  private call(call: Call, deadlineMs = this.options.durationMs / 3): Promise<Lease> {
    const { api, clock } = this.options;
    return withDeadline(clock, deadlineMs, undefined, (signal) => api.call<Lease>({ ...call, signal }));
  }
}

/** A restored etcd uses versions again, so the version alone does not identify a renewal. */
function isSameLease(one: Lease | undefined, other: Lease | undefined): boolean {
  return (
    one?.metadata.resourceVersion === other?.metadata.resourceVersion && one?.spec?.renewTime === other?.spec?.renewTime
  );
}
