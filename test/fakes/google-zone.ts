import { isIPv4, isIPv6 } from 'node:net';

export interface Rrset {
  name: string;
  type: string;
  ttl?: number;
  rrdatas?: string[];
  routingPolicy?: object;
}

export const USUAL_QUOTA = {
  rrsetsPerManagedZone: 10_000,
  resourceRecordsPerRrset: 100,
  rrsetAdditionsPerChange: 1000,
  rrsetDeletionsPerChange: 1000,
  totalRrdataSizePerChange: 100_000,
};

/** What Google's documentation leaves open. poddns must be right under each reading. */
export interface Reading {
  /** What becomes of a deletion and an addition that are the same. */
  identicalPair: 'checked' | 'skipped' | 'refused';
  /** The statuses that bug reports show, or the documented reasons alone, under status 400. */
  failures: 'statuses' | 'reasons';
  /** Whether values are stored in another order than they were sent, which a deletion must then repeat. */
  reorders: boolean;
}

export const READINGS: Reading[] = [
  { identicalPair: 'skipped', failures: 'statuses', reorders: false },
  { identicalPair: 'refused', failures: 'reasons', reorders: true },
  { identicalPair: 'checked', failures: 'statuses', reorders: true },
];

export class GoogleError extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

const NAME = /^(\*\.)?([a-z0-9_-]{1,63}\.)+$/;
const TXT_STRING = /"((?:[^"\\]|\\.)*)"/g;
const isText = (value: string) =>
  value.replace(TXT_STRING, '').trim() === '' &&
  [...value.matchAll(TXT_STRING)].every(([, text]) => Buffer.byteLength(text.replace(/\\(\d{3}|.)/g, 'x')) <= 255);
const IS_VALID: Record<string, (value: string) => boolean> = {
  A: isIPv4,
  AAAA: isIPv6,
  CNAME: (value) => NAME.test(value),
  PTR: (value) => NAME.test(value),
  SRV: (value) => /^(\d{1,5} ){3}\S+$/.test(value) && NAME.test(value.split(' ')[3]),
  TXT: isText,
};

const keyOf = ({ name, type }: Rrset) => `${name} ${type}`;
const contentOf = (set?: Rrset) => set && JSON.stringify([set.ttl ?? 0, set.rrdatas ?? [], set.routingPolicy]);
const invalid = (what: string) => new GoogleError(400, 'invalid', `Invalid value for 'entity.change.${what}'`);

export const bytesIn = (sets: Rrset[]) => sets.flatMap((set) => set.rrdatas ?? []).join('').length;

/** A managed zone, which applies a change whole or not at all. */
export class FakeManagedZone {
  readonly refusedNames = new Set<string>();
  /** When each change was made; its id is its index. */
  readonly changeTimes: number[] = [];
  private readonly byName = new Map<string, Map<string, Rrset>>();
  private sorted: Rrset[] | undefined;
  size = 0;

  constructor(
    readonly resource: { id: string; name: string; dnsName: string; visibility: string },
    private readonly quota: typeof USUAL_QUOTA,
    private readonly reading: Reading,
  ) {
    const name = resource.dnsName;
    const soa = 'ns-cloud-a1.googledomains.com. cloud-dns-hostmaster.google.com. 1 21600 3600 259200 300';
    this.put({ name, type: 'SOA', ttl: 21_600, rrdatas: [soa] });
    this.put({ name, type: 'NS', ttl: 21_600, rrdatas: ['ns-cloud-a1.googledomains.com.'] });
  }

  at(name: string): Rrset[] {
    return [...(this.byName.get(name)?.values() ?? [])];
  }

  get(name: string, type: string): Rrset | undefined {
    return this.byName.get(name)?.get(type);
  }

  put(set: Rrset): void {
    this.delete(set);
    this.byName.set(set.name, (this.byName.get(set.name) ?? new Map()).set(set.type, set));
    this.size++;
  }

  delete({ name, type }: Rrset): void {
    if (this.byName.get(name)?.delete(type)) this.size--;
    this.sorted = undefined;
  }

  all(): Rrset[] {
    this.sorted ??= [...this.byName.keys()]
      .flatMap((name) => this.at(name))
      .sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
    return this.sorted;
  }

  /** `name. ttl IN TYPE value` lines, without the apex's SOA and NS. */
  lines(): string[] {
    return this.all()
      .filter(({ type }) => type !== 'SOA' && type !== 'NS')
      .flatMap(({ name, ttl, type, rrdatas = [] }) => rrdatas.map((value) => `${name} ${ttl} IN ${type} ${value}`));
  }

  /** Returns the additions as they are stored. */
  change(deletions: Rrset[], additions: Rrset[]): Rrset[] {
    this.checkSize(deletions, additions);
    for (const [index, set] of additions.entries()) this.checkSet(set, `additions[${index}]`);
    const added = new Map(additions.map((set) => [keyOf(set), set]));
    const deleted = new Map(deletions.map((set) => [keyOf(set), set]));
    if (added.size < additions.length || deleted.size < deletions.length) throw invalid('additions');

    for (const [key, set] of deleted) {
      if (contentOf(set) !== contentOf(added.get(key)) || this.reading.identicalPair === 'checked') continue;
      if (this.reading.identicalPair === 'refused') throw invalid('deletions');
      added.delete(key);
      deleted.delete(key);
    }
    this.checkPreconditions(deleted, added);
    const growth = added.size - deleted.size;
    if (growth > 0 && this.size + growth > this.quota.rrsetsPerManagedZone)
      throw overQuota('resource record sets per zone');

    const stored = [...added.values()].map((set) =>
      this.reading.reorders ? { ...set, rrdatas: set.rrdatas!.toSorted().reverse() } : set,
    );
    for (const set of deleted.values()) this.delete(set);
    for (const set of stored) this.put(set);
    return stored;
  }

  private checkSize(deletions: Rrset[], additions: Rrset[]): void {
    if (deletions.length + additions.length === 0)
      throw new GoogleError(400, 'required', "The 'entity.change' parameter is required but was missing.");
    if (additions.length > this.quota.rrsetAdditionsPerChange) throw overQuota('additions per change');
    if (deletions.length > this.quota.rrsetDeletionsPerChange) throw overQuota('deletions per change');
    if (bytesIn([...deletions, ...additions]) > this.quota.totalRrdataSizePerChange)
      throw overQuota('total rrdata size per change');
  }

  private checkSet({ name, type, ttl = 0, rrdatas = [], ...rest }: Rrset, path: string): void {
    const { dnsName } = this.resource;
    if (Object.keys(rest).some((field) => field !== 'kind' && field !== 'signatureRrdatas')) throw invalid(path);
    if (!NAME.test(name) || !`.${name}`.endsWith(`.${dnsName}`) || this.refusedNames.has(name))
      throw invalid(`${path}.name`);
    if (!Number.isInteger(ttl) || ttl < 0 || ttl >= 2 ** 31) throw invalid(`${path}.ttl`);
    if (rrdatas.length === 0 || new Set(rrdatas).size < rrdatas.length || !rrdatas.every((it) => IS_VALID[type]?.(it)))
      throw invalid(`${path}.rrdata`);
    if (rrdatas.length > this.quota.resourceRecordsPerRrset) throw overQuota('resource records per set');
    if (type === 'CNAME' && (rrdatas.length > 1 || name === dnsName)) throw invalid(`${path}.type`);
  }

  private checkPreconditions(deleted: Map<string, Rrset>, added: Map<string, Rrset>): void {
    const fail = (status: number, reason: string, message: string) => {
      if (this.reading.failures === 'statuses') throw new GoogleError(status, reason, message);
      throw new GoogleError(400, reason === 'conditionNotMet' ? 'preconditionFailed' : reason, message);
    };
    for (const [key, set] of deleted) {
      const current = this.get(set.name, set.type);
      if (!current) fail(404, 'notFound', `The set ${key} does not exist.`);
      if (contentOf(current) !== contentOf(set)) fail(412, 'conditionNotMet', `Precondition not met for ${key}.`);
    }
    for (const [key, { name, type }] of added) {
      const staying = this.at(name).filter((set) => !deleted.has(keyOf(set)));
      if (staying.some((set) => set.type === type)) fail(409, 'alreadyExists', `The set ${key} already exists.`);
      const hasAlias = added.has(`${name} CNAME`) || staying.some((set) => set.type === 'CNAME');
      if (type === 'CNAME' ? staying.length > 0 : hasAlias)
        fail(400, 'cnameResourceRecordSetConflict', `${name} may have a CNAME or other types, but not both.`);
    }
  }
}

function overQuota(what: string): GoogleError {
  return new GoogleError(403, 'quotaExceeded', `The change would exceed quota for ${what}.`);
}
