import type { Transport } from '../../providers/google/credentials.ts';
import { flags } from '../../providers/google/flags.ts';
import { roundTrip, type Host } from '../model/time.ts';
import { World } from '../model/world.ts';
import { googleProvider, type GoogleSettings } from './google-provider.ts';
import { FakeCloudDns, googleEnv, googleError, operationOf, type GoogleOptions } from './google.ts';
import type { Reply } from './http-stand-in.ts';

/** Nothing is sent there: requests are handed to the stand-in in memory. */
const NOWHERE = 'http://127.0.0.1:1';

/** `lost`, `silent` and `late` are applied all the same. `revoked` ends every access token. */
export const FAULTS = ['throttled', 'denied', 'unavailable', 'lost', 'silent', 'late', 'revoked'] as const;
export type Fault = (typeof FAULTS)[number];

const REFUSALS: Partial<Record<Fault, Reply>> = {
  throttled: googleError(429, 'rateLimitExceeded'),
  denied: googleError(403, 'forbidden'),
  unavailable: googleError(503, 'backendError'),
};

/** The simulated cluster and clock, with the real provider and Google's library talking to the stand-in. */
export class GoogleWorld {
  readonly model: World;
  readonly dns: FakeCloudDns;
  /** What reached the stand-in, tokens apart. */
  readonly calls: { operation: string; status: number; at: number }[] = [];
  faultFor: (host: Host) => Fault | undefined = () => undefined;
  /** Each way. */
  latencyMs = () => 5;
  private readonly env: Record<string, string>;

  constructor(options: GoogleOptions = {}, seed = 1) {
    this.model = new World({}, seed);
    this.dns = new FakeCloudDns({ ...options, now: () => this.model.timeline.elapsed });
    this.env = googleEnv(this.dns, NOWHERE);
  }

  /** Starts a poddns process, which paces itself as it does by default. */
  start(options: Parameters<World['start']>[0] = {}, values: GoogleSettings['values'] = {}) {
    const provider = googleProvider(this.env, {
      values: { 'google-requests-per-minute': Number(flags['google-requests-per-minute'].default), ...values },
      // The first request waits for a token, so the replica exists by then.
      transport: async (url, init) => this.send(await started, url, init),
    });
    const replica = this.model.start({ ...options, provider: () => provider });
    const started = Promise.resolve(replica.host);
    return replica;
  }

  addressesAt(name: string): string[] {
    return this.dns.zone.get(`${name}.`, 'A')?.rrdatas?.toSorted() ?? [];
  }

  private async send(host: Host, ...[address, init]: Parameters<Transport>): ReturnType<Transport> {
    const { timeline, dice } = this.model;
    const url = new URL(address);
    const operation = operationOf(init.method!, url.pathname);
    const request = {
      operation,
      url,
      headers: Object.fromEntries(new Headers(init.headers)),
      body: `${init.body ?? ''}`,
    };
    // The library times out and retries on the real clock, so its own requests are answered at once.
    if (operation === 'token') return encoded(this.dns.handle(request));

    const fault = this.faultFor(host);
    return roundTrip(timeline, {
      host,
      signal: init.signal!,
      outMs: fault === 'late' ? dice.between(1000, 45_000) : this.latencyMs(),
      backMs: fault === 'silent' ? Infinity : this.latencyMs(),
      aborted: () => new Error('aborted'),
      serve: () => {
        if (fault === 'revoked') this.dns.identity.tokens.clear();
        const reply = (fault && REFUSALS[fault]) ?? this.dns.handle(request);
        this.calls.push({ operation, status: reply.status, at: timeline.elapsed });
        if (fault === 'lost') throw new Error('other side closed');
        return encoded(reply);
      },
    });
  }
}

function encoded({ status, body }: Reply) {
  return {
    status,
    headers: new Headers({ 'content-type': 'application/json' }),
    body: Buffer.from(JSON.stringify(body)),
  };
}
