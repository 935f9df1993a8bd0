import { sleep, type Clock } from '../base/clock.ts';
import { RateLimiter } from '../provider/rate-limiter.ts';
import type { Service, ServiceKey } from '../desired/objects.ts';
import { EVENTS, hasStatus, isNamespaceTerminating, type ClusterError, type KubeApi } from './api.ts';

const LONGEST_MESSAGE = 1024;
const MOST_WAITING = 10_000;
/** Past this rate, Warning events wait. Normal events are dropped, since the log has the same information. */
const OVERALL = {
  Warning: { burst: 25, perSecond: 5, reserve: 0 },
  Normal: { burst: 30, perSecond: 1 / 10, reserve: 0 },
};
/** Warnings have their own allowance, so that a busy Service cannot crowd out the reason for a missing name. */
const EACH_SERVICE = {
  Warning: { burst: 10, perSecond: 1 / 60, reserve: 0 },
  Normal: { burst: 5, perSecond: 1 / 60, reserve: 0 },
};

export interface ServiceEvent {
  readonly type: keyof typeof EACH_SERVICE;
  readonly reason: string;
  readonly message: string;
}

export interface EventOptions {
  readonly api: KubeApi;
  readonly clock: Clock;
  readonly instance: string;
  readonly serviceAt: (key: ServiceKey) => Service | undefined;
  readonly onError: (error: ClusterError) => void;
}

/** Posts Events on Services in the background, at a limited rate. Events past a Service's allowance are dropped. */
export class EventRecorder {
  private readonly waiting: Record<ServiceEvent['type'], [Service, ServiceEvent][]> = { Warning: [], Normal: [] };
  private readonly allowances = new WeakMap<Service, RateLimiter>();
  private readonly overall: RateLimiter;
  private readonly stopping = new AbortController();
  private isPosting = false;

  constructor(private readonly options: EventOptions) {
    this.overall = new RateLimiter(OVERALL, options.clock);
  }

  get hasRoomForNews(): boolean {
    return this.overall.waitMs({ Normal: 1 }, 'urgent') === 0;
  }

  record(key: ServiceKey, event: ServiceEvent): void {
    const service = this.options.serviceAt(key);
    if (!service || this.waiting[event.type].length >= MOST_WAITING) return;
    if (event.type === 'Normal' && !this.hasRoomForNews) return;
    const allowance = this.allowances.get(service) ?? new RateLimiter(EACH_SERVICE, this.options.clock);
    this.allowances.set(service, allowance);
    if (allowance.waitMs({ [event.type]: 1 }, 'urgent') > 0) return;
    allowance.spend({ [event.type]: 1 });
    if (event.type === 'Normal') this.overall.spend({ Normal: 1 });
    this.waiting[event.type].push([service, event]);
    if (!this.isPosting) void this.postAll();
  }

  stop(): void {
    this.stopping.abort();
  }

  private async postAll(): Promise<void> {
    const { signal } = this.stopping;
    this.isPosting = true;
    for (let next; !signal.aborted && (next = this.waiting.Warning.shift() ?? this.waiting.Normal.shift());) {
      const weight = { Warning: Number(next[1].type === 'Warning') };
      await sleep(this.options.clock, this.overall.waitMs(weight, 'urgent'), signal);
      this.overall.spend(weight);
      await this.post(...next).catch((error: ClusterError) => {
        // The Service's namespace may have been deleted since the Event was recorded.
        if (!signal.aborted && !hasStatus(error, 404) && !isNamespaceTerminating(error)) this.options.onError(error);
      });
    }
    this.isPosting = false;
  }

  private post({ namespace, name, uid }: Service, { type, reason, message }: ServiceEvent): Promise<unknown> {
    const { api, clock, instance } = this.options;
    const time = new Date(clock.now()).toISOString();
    const body = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { generateName: `${name}.` },
      involvedObject: { apiVersion: 'v1', kind: 'Service', namespace, name, uid },
      type,
      reason,
      message: message.slice(0, LONGEST_MESSAGE),
      source: { component: 'poddns' },
      reportingComponent: 'poddns',
      reportingInstance: instance,
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    return api.call({ verb: 'create', collection: { ...EVENTS, namespace }, body, signal: this.stopping.signal });
  }
}
