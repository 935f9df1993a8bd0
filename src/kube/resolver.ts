import { Resolver as DnsResolver } from 'node:dns/promises';
import pLimit from 'p-limit';
import { isHostLocal, parseAddress } from '../dns/addresses.ts';
import { passesFilter } from '../dns/names.ts';
import { sameValues, sortedValues } from '../dns/record-set.ts';
import { backoffMs, type Clock } from '../base/clock.ts';
import { messageOf } from '../base/errors.ts';
import type { Answer } from '../desired/objects.ts';
import { Groups } from '../base/groups.ts';

export const RESOLVER_LIMITS = {
  names: 5000,
  namesPerUser: 1000,
  atOnce: 16,
  addresses: 100,
  shortestTtl: 1,
  longestTtl: 3600,
} as const;

export type Family = 4 | 6;
/** Resolves with no records when the name exists but has none of that family. */
export type LookUp = (name: string, family: Family) => Promise<readonly { address: string; ttl: number }[]>;

/** Asks the given servers, or else the system's. Search domains are never tried. */
export function dnsClient(servers: readonly string[]): DnsResolver {
  const client = new DnsResolver({ timeout: 2000, tries: 2 });
  if (servers.length > 0) client.setServers([...servers]);
  return client;
}

export function lookUpWith(client: DnsResolver): LookUp {
  return (name, family) =>
    (family === 4 ? client.resolve4(name, { ttl: true }) : client.resolve6(name, { ttl: true })).catch(
      (error: NodeJS.ErrnoException) => {
        if (error.code === 'ENODATA') return [];
        throw error;
      },
    );
}

export interface ResolverOptions {
  readonly clock: Clock;
  readonly lookUp: LookUp;
  readonly allowedDomains: readonly string[];
}

interface Followed {
  addresses: readonly string[] | undefined;
  problem: string | undefined;
  failures: number;
  cancelRefresh: (() => void) | undefined;
}

/** Follows the addresses of DNS names by their TTL, for as long as some user asks for them. */
export class Resolver {
  /** Told of each user whose answers or problems have changed. */
  onChange: (user: string) => void = () => undefined;
  private readonly followed = new Map<string, Followed>();
  private readonly users = new Groups<string, string>();
  private readonly namesByUser = new Groups<string, string>();
  private readonly overLimit = new Set<string>();
  private readonly inTurn = pLimit(RESOLVER_LIMITS.atOnce);
  private unanswered = 0;

  constructor(private readonly options: ResolverOptions) {}

  /** Every name has had its first try. */
  get isQuiet(): boolean {
    return this.unanswered === 0;
  }

  /** Runs `work`, and follows for `user` exactly the names that it asks about. */
  track(user: string, work: (answer: (name: string) => Answer | undefined) => void): void {
    const before = this.namesByUser.take(user);
    this.overLimit.delete(user);
    work((name) => this.answer(user, name));
    const wasFull = this.followed.size >= RESOLVER_LIMITS.names;
    for (const name of before) {
      if (this.namesByUser.get(user).has(name)) continue;
      this.users.delete(name, user);
      if (this.users.get(name).size > 0) continue;
      this.followed.get(name)?.cancelRefresh?.();
      this.followed.delete(name);
    }
    // Nothing else would tell those who were turned away that there is room.
    if (wasFull && this.followed.size < RESOLVER_LIMITS.names) for (const it of this.overLimit) this.onChange(it);
  }

  problemsOf(user: string): string[] {
    const problems = [...this.namesByUser.get(user)].flatMap((name) => this.followed.get(name)?.problem ?? []);
    const { names, namesPerUser } = RESOLVER_LIMITS;
    const limit = `poddns follows at most ${namesPerUser} DNS names for a Service and ${names} in all, so the rest stay as they are; use fewer.`;
    return this.overLimit.has(user) ? [...problems, limit] : problems;
  }

  stop(): void {
    for (const { cancelRefresh } of this.followed.values()) cancelRefresh?.();
    this.followed.clear();
  }

  private answer(user: string, name: string): Answer | undefined {
    const { allowedDomains } = this.options;
    if (allowedDomains.length === 0 || !passesFilter(name, { include: allowedDomains, exclude: [] }))
      return 'forbidden';
    let followed = this.followed.get(name);
    const isFull =
      (!followed && this.followed.size >= RESOLVER_LIMITS.names) ||
      this.namesByUser.get(user).size >= RESOLVER_LIMITS.namesPerUser;
    if (isFull && !this.namesByUser.get(user).has(name)) return (this.overLimit.add(user), 'failed');
    this.users.add(name, user);
    this.namesByUser.add(user, name);
    if (!followed) {
      followed = { addresses: undefined, problem: undefined, failures: 0, cancelRefresh: undefined };
      this.followed.set(name, followed);
      this.unanswered++;
      void this.refresh(name, followed).then(() => {
        this.unanswered--;
        this.onChange(user);
      });
    }
    return followed.addresses ?? (followed.problem === undefined ? undefined : 'failed');
  }

  private async refresh(name: string, followed: Followed): Promise<void> {
    const { clock } = this.options;
    const { addresses, problem } = followed;
    let waitMs: number;
    try {
      const records = await this.inTurn(() =>
        this.followed.get(name) === followed ? this.lookUpBoth(name, addresses) : [],
      );
      const found = sortedValues(records.map(({ address }) => address)).slice(0, RESOLVER_LIMITS.addresses);
      if (found.length === 0) throw new Error('it has no address that other hosts can reach');
      if (!addresses || !sameValues(addresses, found)) followed.addresses = found;
      followed.problem = undefined;
      followed.failures = 0;
      waitMs =
        1000 *
        Math.max(RESOLVER_LIMITS.shortestTtl, Math.min(RESOLVER_LIMITS.longestTtl, ...records.map(({ ttl }) => ttl)));
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      const reason = code ?? messageOf(error);
      // The server has answered that there is no address, so whatever an earlier run published is not this name's.
      if (code === undefined || code === 'ENOTFOUND') followed.addresses ??= [];
      followed.problem = `the look-up of ${name} failed (${reason}), so its last good answer is kept; check the name and --resolver.`;
      waitMs = backoffMs(clock, ++followed.failures, 1000);
    }
    if (this.followed.get(name) !== followed) return;
    followed.cancelRefresh = clock.after(waitMs, () => void this.refresh(name, followed));
    if (followed.addresses !== addresses || followed.problem !== problem)
      for (const user of this.users.get(name)) this.onChange(user);
  }

  /** Some servers fail every AAAA query. That counts only if the last good answer had such an address to lose. */
  private async lookUpBoth(name: string, last: readonly string[] | undefined): ReturnType<LookUp> {
    const { lookUp } = this.options;
    const mayFail = !last?.some((address) => address.includes(':'));
    const [four, six] = await Promise.all([
      lookUp(name, 4),
      mayFail ? lookUp(name, 6).catch(() => []) : lookUp(name, 6),
    ]);
    return [...four, ...six].flatMap(({ address, ttl }) => {
      const parsed = parseAddress(address);
      return parsed && !isHostLocal(parsed) ? { address: parsed, ttl } : [];
    });
  }
}
