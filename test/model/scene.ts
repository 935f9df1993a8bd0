import type { DnsOptions, Request } from './dns-service.ts';
import { isParking } from './markers.ts';
import { givesAddress } from './oracle.ts';
import type { Replica, ReplicaOptions } from './replica.ts';
import { World, writesIn } from './world.ts';

export const DB = 'data/db';
export const HOSTNAME = 'db.example.com';
export const POD_0 = `db-0.${HOSTNAME}`;
export const POD_1 = `db-1.${HOSTNAME}`;
export const SRV = `_pg._tcp.${HOSTNAME}`;
export const PARKED = ['parked'];
export const MINUTE = 60_000;

export function claim(service = DB, owner = 'poddns-main', cluster = 'c1'): string {
  const where = cluster ? `external-dns/cluster=${cluster},` : '';
  return `heritage=external-dns,${where}external-dns/owner=${owner},external-dns/resource=service/${service}`;
}

/** A world for directed tests: one controller, and a Service whose two pods are at 10.1.0.0 and 10.1.0.1. */
export class Scene extends World {
  replica!: Replica;

  constructor(dns: DnsOptions = {}) {
    super(dns);
    for (const ordinal of [0, 1]) this.cluster.startPod(DB, `db-${ordinal}`, { ip: `10.1.0.${ordinal}` });
    this.cluster.annotate(DB, { hostname: HOSTNAME });
  }

  static async running(flags: ReplicaOptions['flags'] = {}, dns: DnsOptions = {}): Promise<Scene> {
    const scene = new Scene(dns);
    await scene.run(flags);
    return scene;
  }

  get notices(): string {
    return this.replica.notices.join('\n');
  }

  /** Kills the controller if there is one, starts another, and returns its first writes. */
  run(flags: ReplicaOptions['flags'] = {}, ms = 2000): Promise<Request[]> {
    this.replica?.kill();
    this.replica = this.start({ flags });
    return this.writes(ms);
  }

  async writes(ms = 2000): Promise<Request[]> {
    return writesIn(await this.pass(ms));
  }

  values(name: string, type = 'A', zone = this.zone): readonly string[] | undefined {
    return zone.get(name, type)?.values;
  }

  /** What a client gets at a name: its addresses and aliases, `PARKED`, or nothing. */
  answer(name: string, zone = this.zone): readonly string[] {
    return zone
      .at(name)
      .flatMap((set) => (isParking(set) ? PARKED : givesAddress(set) ? set.values : []))
      .sort();
  }

  /** Each set in a zone as `name type`, markers left out. */
  records(zone = this.zone): string[] {
    return [...zone.sets].flatMap(([key, { type }]) => (type === 'TXT' ? [] : [key])).sort();
  }

  move(pod: string, ip: string): void {
    this.cluster.startPod(DB, pod, { ip });
  }
}
