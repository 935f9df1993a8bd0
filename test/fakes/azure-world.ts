import { setMaxListeners } from 'node:events';
import type { HttpReply } from '../../src/provider/http.ts';
import { Cluster } from '../model/cluster.ts';
import { Replica } from '../model/replica.ts';
import { Dice, Host, roundTrip, Timeline } from '../model/time.ts';
import { azureProvider, configFor, writeConfig } from './azure-server.ts';
import { armError, FakeAzure, operationOf, THROTTLED, type AzureOptions } from './azure.ts';
import type { Reply, Request } from './http-stand-in.ts';

/** `lost` is done and then cut off, `silent` is done and never answered, and `late` is done up to 90 s later. */
export const FAULTS = ['throttled', 'unavailable', 'denied', 'pending', 'lost', 'silent', 'late'] as const;
export type Fault = (typeof FAULTS)[number];

const REPLIES: Partial<Record<Fault, Reply>> = {
  throttled: THROTTLED,
  unavailable: armError(503, 'ServiceUnavailable'),
  denied: armError(403, 'AuthorizationFailed'),
  pending: armError(409, 'Conflict', 'Another operation is pending for requested object.'),
};

export interface Served {
  at: number;
  operation: string;
  /** Such as `A/db-0.db`. */
  set: string;
  status: number;
}

// Each read in flight listens for its replica's stop, and Node would warn of a leak at the eleventh.
setMaxListeners(0);

let configFile: string | undefined;

/** A cluster, the Azure stand-in and poddns processes on one simulated clock. No socket is opened. */
export class AzureWorld {
  readonly timeline = new Timeline();
  readonly dice: Dice;
  readonly cluster: Cluster;
  readonly azure: FakeAzure;
  readonly served: Served[] = [];
  /** Half of a request's round trip. */
  legMs = () => 50;
  /** Asked as each request is sent. */
  faultFor: (request: Request, host: Host) => Fault | undefined = () => undefined;
  /** Told just before each request is served. */
  onArrival: (request: Request) => void = () => {};
  private started = 0;

  constructor(options: AzureOptions, seed = 1) {
    this.dice = new Dice(seed);
    this.cluster = new Cluster(this.timeline, this.dice);
    this.azure = new FakeAzure({ throttle: true, ...options, now: () => this.timeline.elapsed });
  }

  get zone() {
    return this.azure.zone;
  }

  /** Starts `poddns run`, with flags as on the command line but without the dashes. */
  start(flags: Record<string, string> = {}, cluster = this.cluster, wrap = (provider) => provider): Replica {
    const host = new Host(`replica-${++this.started}`, this.timeline, this.dice);
    const values = {
      'azure-config-file': (configFile ??= writeConfig(configFor('https://azure.invalid'))),
      'azure-rate-percent': Number(flags['azure-rate-percent'] ?? 100),
      'azure-sets-per-page': Number(flags['azure-sets-per-page'] ?? 1000),
    };
    const transport = (url: string, init: RequestInit) => this.send(host, new URL(url), init);
    const provider = azureProvider(this.azure.options.kind, values, { clock: host, transport });
    const lookUp = () => Promise.reject(new Error('There is no resolver in this simulation.'));
    return new Replica(host, cluster.api.clientFor(host), wrap(provider), lookUp, { flags });
  }

  /** Returns the requests that were served meanwhile. */
  async pass(ms: number, isDone?: () => boolean): Promise<Served[]> {
    const from = this.served.length;
    await this.timeline.pass(ms, isDone);
    return this.served.slice(from);
  }

  private send(host: Host, url: URL, { method = 'GET', headers, body, signal }: RequestInit): Promise<HttpReply> {
    const lowered = Object.fromEntries(Object.entries(headers ?? {}).map(([key, value]) => [key.toLowerCase(), value]));
    const request = { operation: operationOf(method, url.pathname), url, headers: lowered, body: String(body ?? '') };
    const fault = this.faultFor(request, host);
    return roundTrip(this.timeline, {
      host,
      signal: signal ?? undefined,
      outMs: fault === 'late' ? this.dice.between(1000, 90_000) : this.legMs(),
      backMs: fault === 'silent' ? Infinity : this.legMs(),
      aborted: () => new Error('aborted'),
      serve: () => {
        // A process forgets its lost writes when it dies, which docs/providers/azure.md gives as a limit.
        if (fault === 'late' && !host.isAlive) throw new Error('dropped');
        this.onArrival(request);
        const { status, headers, body } = (fault && REPLIES[fault]) ?? this.azure.handle(request);
        const set = url.pathname.split('/').slice(-2).join('/');
        this.served.push({ at: this.timeline.elapsed, operation: request.operation, set, status });
        if (fault === 'lost') throw new Error('socket hang up');
        return { status, headers: new Headers(headers), body: Buffer.from(JSON.stringify(body) ?? '') };
      },
    });
  }
}

export const writesIn = (served: readonly Served[]): Served[] =>
  served.filter(({ operation }) => operation === 'Put' || operation === 'Delete');
