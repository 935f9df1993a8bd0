import type { LookUp } from '../../src/kube/resolver.ts';
import { Cluster } from './cluster.ts';
import { DnsService, type DnsOptions, type Request, type StoredZone } from './dns-service.ts';
import { Replica, type ReplicaOptions } from './replica.ts';
import { Dice, Host, Timeline } from './time.ts';

/** A cluster, a DNS service and poddns processes, all on one simulated clock and one seed. */
export class World {
  readonly timeline = new Timeline();
  readonly dice: Dice;
  readonly dns: DnsService;
  readonly cluster: Cluster;
  /** What happened, for a failure's report. */
  readonly trace: string[] = [];
  private started = 0;

  constructor(dns: DnsOptions | ((dice: Dice) => DnsOptions) = {}, seed = 1) {
    this.dice = new Dice(seed);
    this.dns = new DnsService(this.timeline, this.dice, typeof dns === 'function' ? dns(this.dice) : dns);
    this.cluster = new Cluster(this.timeline, this.dice);
  }

  get zone(): StoredZone {
    return this.dns.zones[0];
  }

  start(options: ReplicaOptions = {}, cluster = this.cluster, dns = this.dns): Replica {
    const host = new Host(`${options.flags?.['txt-owner-id'] ?? 'main'}#${++this.started}`, this.timeline, this.dice);
    const lookUp: LookUp = (name, family) =>
      new Promise((resolve) => {
        const address = family === 4 ? cluster.answers.get(name) : undefined;
        host.after(this.dice.between(1, 40), () => resolve(address ? [{ address, ttl: 15 }] : []));
      });
    return new Replica(host, cluster.api.clientFor(host), dns.providerFor(host), lookUp, options);
  }

  /** Returns the requests that the DNS service got meanwhile. */
  async pass(ms: number, isDone?: () => boolean): Promise<Request[]> {
    const from = this.dns.requests.length;
    await this.timeline.pass(ms, isDone);
    return this.dns.requests.slice(from);
  }

  note(text: string): void {
    this.trace.push(`${(this.timeline.elapsed / 1000).toFixed(3).padStart(9)} ${text}`);
  }
}

export function writesIn(requests: readonly Request[]): Request[] {
  return requests.filter(({ operation }) => operation === 'write');
}

/** What one history came to. */
export interface Outcome {
  /** Broken promises; none if it passed. */
  readonly violations: readonly string[];
  readonly trace: readonly string[];
  /** What it exercised, so that a run can show that its faults really happened. */
  readonly seen: ReadonlySet<string>;
}
