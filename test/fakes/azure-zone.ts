import { randomUUID } from 'node:crypto';
import { isIPv4, isIPv6 } from 'node:net';
import type { Reply } from './http-stand-in.ts';

// The record sets of one zone of Azure DNS or Azure Private DNS, as the REST API documents them.

export type Kind = 'public' | 'private';

export const SERVICES = {
  public: {
    path: 'dnsZones',
    apiVersion: '2018-05-01',
    mostSets: 10_000,
    perMinute: { create: 200, update: 200, delete: 200, get: 2000, list: 60 },
    ttl: 'TTL',
    minimumTtl: 'minimumTTL',
    fields: {
      ...{ A: 'ARecords', AAAA: 'AAAARecords', CAA: 'caaRecords', CNAME: 'CNAMERecord', MX: 'MXRecords' },
      ...{ NS: 'NSRecords', PTR: 'PTRRecords', SOA: 'SOARecord', SRV: 'SRVRecords', TXT: 'TXTRecords' },
    },
  },
  private: {
    path: 'privateDnsZones',
    apiVersion: '2020-06-01',
    mostSets: 25_000,
    perMinute: { create: 60, update: 60, delete: 60, get: 200, list: 100 },
    ttl: 'ttl',
    minimumTtl: 'minimumTtl',
    fields: {
      ...{ A: 'aRecords', AAAA: 'aaaaRecords', CNAME: 'cnameRecord', MX: 'mxRecords' },
      ...{ PTR: 'ptrRecords', SOA: 'soaRecord', SRV: 'srvRecords', TXT: 'txtRecords' },
    },
  },
};

const NAME = /^(@|\*|(\*\.)?[\w-]{1,63}(\.[\w-]{1,63})*)$/;
const isHost = (name: unknown) => typeof name === 'string' && /^([\w-]{1,63}\.)*[\w-]{1,63}\.?$/.test(name);
const isShort = (value: unknown) => Number.isInteger(value) && Number(value) >= 0 && Number(value) <= 65_535;
const absolute = (name: string) => name.replace(/\.?$/, '.');
const words = (value: string) => value.split(' ').map((word) => (/^\d+$/.test(word) ? Number(word) : word));

/** For each type: a record from a value, the way back, and whether Azure takes it. */
const FORMS = {
  A: [(ipv4Address) => ({ ipv4Address }), (it) => it.ipv4Address, (it) => isIPv4(it.ipv4Address)],
  AAAA: [(ipv6Address) => ({ ipv6Address }), (it) => it.ipv6Address, (it) => isIPv6(it.ipv6Address)],
  CNAME: [(cname) => ({ cname }), (it) => absolute(it.cname), (it) => isHost(it.cname)],
  PTR: [(ptrdname) => ({ ptrdname }), (it) => absolute(it.ptrdname), (it) => isHost(it.ptrdname)],
  NS: [(nsdname) => ({ nsdname }), (it) => absolute(it.nsdname), (it) => isHost(it.nsdname)],
  MX: [
    (value) => ({ preference: words(value)[0], exchange: words(value)[1] }),
    (it) => `${it.preference} ${absolute(it.exchange)}`,
    (it) => isShort(it.preference) && isHost(it.exchange),
  ],
  SRV: [
    (value) => Object.fromEntries(['priority', 'weight', 'port', 'target'].map((it, at) => [it, words(value)[at]])),
    (it) => `${it.priority} ${it.weight} ${it.port} ${absolute(it.target)}`,
    (it) => [it.priority, it.weight, it.port].every(isShort) && isHost(it.target),
  ],
  TXT: [
    (value) => ({ value: value.match(/.{1,255}/gs) }),
    (it) => it.value.join(''),
    (it) => Array.isArray(it.value) && it.value.every((text) => Buffer.byteLength(text) <= 255 && text.isWellFormed()),
  ],
};

export interface StoredSet {
  /** Relative, in the case in which it was created. */
  name: string;
  type: string;
  etag: string;
  properties: Record<string, unknown>;
}

/** A change that a request made, with full names and with values as a zone file has them. */
export interface Edit {
  name: string;
  type: string;
  before: string[] | undefined;
  after: string[] | undefined;
}

/** The DNS services answer with a bare error. Resource Manager wraps its own. */
export const dnsError = (status: number, code: string, message: string, detail?: string): Reply => ({
  status,
  body: { code, message, ...(detail && { details: [{ code: detail, message }] }) },
});

export class FakeAzureZone {
  readonly service: (typeof SERVICES)[Kind];
  readonly sets = new Map<string, StoredSet>();
  /** Full names at which a write is refused. */
  readonly refusedNames = new Set<string>();
  mostSets: number;
  networkLinks = 1;
  onEdit: (edit: Edit) => void = () => {};
  private sortedKeys: string[] | undefined;

  constructor(
    readonly kind: Kind,
    readonly name: string,
    private readonly groupId: string,
  ) {
    const { mostSets, ttl, minimumTtl, fields } = (this.service = SERVICES[kind]);
    this.mostSets = mostSets;
    const soa = { host: 'ns1-01.azure-dns.com.', email: 'azuredns-hostmaster.microsoft.com', serialNumber: 1 };
    const times = {
      refreshTime: 3600,
      retryTime: 300,
      expireTime: 2_419_200,
      [minimumTtl]: kind === 'public' ? 300 : 10,
    };
    this.store('@', 'SOA', { [ttl]: 3600, [fields.SOA]: { ...soa, ...times } });
    if (kind === 'public') this.seed(name, 'NS', ['ns1-01.azure-dns.com.'], 172_800);
  }

  get id(): string {
    return `${this.groupId}/providers/Microsoft.Network/${this.service.path.toLowerCase()}/${this.name}`;
  }

  describe(): object {
    const links = this.kind === 'private' && { numberOfVirtualNetworkLinks: this.networkLinks };
    const properties = { maxNumberOfRecordSets: this.mostSets, numberOfRecordSets: this.sets.size, ...links };
    return { id: this.id, name: this.name, location: 'global', properties };
  }

  /** An edit in the portal. No values deletes the set. */
  seed(fullName: string, type: string, values: readonly string[] | undefined, ttl = 300, more: object = {}): void {
    const name = this.relative(fullName);
    const records = values?.map(FORMS[type][0]);
    const field = this.service.fields[type];
    this.store(
      name,
      type,
      records && { [this.service.ttl]: ttl, [field]: type === 'CNAME' ? records[0] : records, ...more },
    );
  }

  find(fullName: string, type: string): StoredSet | undefined {
    return this.sets.get(keyOf(this.relative(fullName), type));
  }

  values(fullName: string, type: string): string[] | undefined {
    return this.valuesOf(this.find(fullName, type));
  }

  /** Every set but the apex's SOA and NS. */
  all(): { name: string; type: string; ttl: number; values: string[] }[] {
    return [...this.sets.values()]
      .filter(({ name, type }) => name !== '@' || (type !== 'SOA' && type !== 'NS'))
      .map((set) => ({
        name: this.full(set.name),
        type: set.type,
        ttl: set.properties[this.service.ttl] as number,
        values: this.valuesOf(set)!,
      }));
  }

  list(url: URL, top: number): Reply {
    const last = url.searchParams.get('$skipToken') ?? '';
    const keys = (this.sortedKeys ??= [...this.sets.keys()].sort()).filter((key) => key > last);
    const next = new URL(url);
    next.searchParams.set('$skipToken', keys[top - 1]);
    const value = keys.slice(0, top).map((key) => this.present(this.sets.get(key)!));
    return { status: 200, body: { value, ...(keys.length > top && { nextLink: next.href }) } };
  }

  get(name: string, type: string): Reply {
    const set = this.sets.get(keyOf(name, type));
    return set
      ? { status: 200, body: this.present(set) }
      : dnsError(404, 'NotFound', `The resource record '${name}' does not exist.`);
  }

  put(name: string, type: string, body: string, headers: Record<string, unknown>): Reply {
    const current = this.sets.get(keyOf(name, type));
    const { properties = {} } = JSON.parse(body);
    const invalid = this.whyInvalid(name, type, properties);
    if (invalid) return dnsError(400, 'BadRequest', invalid);
    const { 'if-match': ifMatch, 'if-none-match': ifNoneMatch } = headers;
    if ((ifMatch && ifMatch !== current?.etag) || (ifNoneMatch === '*' && current)) return preconditionFailed(name);
    if (current?.properties.isAutoRegistered) return dnsError(400, 'BadRequest', 'It is auto-registered.');
    const rivals = type === 'CNAME' ? Object.keys(this.service.fields).filter((it) => it !== type) : ['CNAME'];
    if (rivals.some((it) => this.sets.has(keyOf(name, it))))
      return dnsError(409, 'Conflict', 'A CNAME record cannot share its name with another record.');
    if (!current && this.sets.size >= this.mostSets)
      return dnsError(409, 'Conflict', 'The zone has its most record sets.', 'MaximumNumberOfRecordSetsReached');
    return { status: current ? 200 : 201, body: this.present(this.edit(current?.name ?? name, type, properties)!) };
  }

  /** Deleting a set that does not exist succeeds, whatever the ETag. */
  delete(name: string, type: string, { 'if-match': ifMatch }: Record<string, unknown>): Reply {
    const current = this.sets.get(keyOf(name, type));
    if (!current) return { status: 204 };
    if (ifMatch && ifMatch !== current.etag) return preconditionFailed(name);
    if (name === '@' && (type === 'SOA' || type === 'NS'))
      return dnsError(400, 'BadRequest', 'It is part of the zone.');
    this.edit(name, type, undefined);
    return { status: 200 };
  }

  private whyInvalid(name: string, type: string, properties: Record<string, unknown>): string | undefined {
    const { ttl, fields } = this.service;
    const unknown = Object.keys(properties).find((key) => ![ttl, fields[type], 'metadata'].includes(key));
    const records = [properties[fields[type]] ?? []].flat();
    const seconds = properties[ttl] as number;
    if (unknown) return `The property '${unknown}' does not belong in a ${type} record set.`;
    if (!NAME.test(name) || this.refusedNames.has(this.full(name))) return `The name '${name}' is invalid.`;
    if (!Number.isInteger(seconds) || seconds < 1 || seconds >= 2 ** 31) return 'The TTL is invalid.';
    if (records.length > 20) return 'A record set holds at most 20 records.';
    if (!records.every(FORMS[type][2])) return `A record of '${name}' is invalid.`;
    const values = records.map(FORMS[type][1]);
    if (new Set(values).size < values.length) return 'The records are not distinct.';
    if (type === 'TXT' && Buffer.byteLength(values.join('')) > 4096) return 'The text is longer than 4096 characters.';
    return undefined;
  }

  private edit(name: string, type: string, properties: StoredSet['properties'] | undefined): StoredSet | undefined {
    const before = this.valuesOf(this.sets.get(keyOf(name, type)));
    const set = this.store(name, type, properties);
    this.onEdit({ name: this.full(name), type, before, after: this.valuesOf(set) });
    return set;
  }

  private store(name: string, type: string, properties: StoredSet['properties'] | undefined): StoredSet | undefined {
    const set = properties && { name, type, etag: randomUUID(), properties };
    if (set) this.sets.set(keyOf(name, type), set);
    else this.sets.delete(keyOf(name, type));
    this.sortedKeys = undefined;
    return set;
  }

  private valuesOf(set: StoredSet | undefined): string[] | undefined {
    return (
      set && ([set.properties[this.service.fields[set.type]] ?? []].flat().map(FORMS[set.type][1]).sort() as string[])
    );
  }

  private present({ name, type, etag, properties }: StoredSet): object {
    const extras =
      this.kind === 'public' ? { provisioningState: 'Succeeded', targetResource: {} } : { isAutoRegistered: false };
    const path = this.kind === 'public' ? 'dnszones' : this.service.path;
    return {
      id: `${this.id}/${type}/${name}`,
      name,
      type: `Microsoft.Network/${path}/${type}`,
      etag,
      properties: { fqdn: `${this.full(name)}.`, ...extras, ...properties },
    };
  }

  private relative(fullName: string): string {
    return fullName === this.name ? '@' : fullName.slice(0, -this.name.length - 1);
  }

  private full(name: string): string {
    return name === '@' ? this.name : `${name.toLowerCase()}.${this.name}`;
  }
}

const keyOf = (name: string, type: string) => `${name.toLowerCase()} ${type}`;
const preconditionFailed = (name: string) =>
  dnsError(412, 'PreconditionFailed', `The precondition on the record set '${name}' does not hold.`);
