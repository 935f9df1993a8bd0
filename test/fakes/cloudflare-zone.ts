import { randomUUID } from 'node:crypto';
import { isIPv4, isIPv6 } from 'node:net';

export const PLANS = {
  free: { quota: 200, batch: 200, shortestTtl: 60 },
  pro: { quota: 3500, batch: 3500, shortestTtl: 60 },
  business: { quota: 3500, batch: 3500, shortestTtl: 60 },
  enterprise: { quota: null, batch: 3500, shortestTtl: 30 },
};
export type Plan = keyof typeof PLANS;

export interface RecordInput {
  name: string;
  type: string;
  content?: string;
  data?: { priority: number; weight: number; port: number; target: string };
  ttl?: number;
  proxied?: boolean;
  comment?: string | null;
  tags?: string[];
}

export interface StoredRecord extends RecordInput {
  id: string;
  content: string;
  ttl: number;
}

export interface BatchInput {
  deletes?: { id: string }[];
  patches?: (Partial<RecordInput> & { id: string })[];
  puts?: (RecordInput & { id: string })[];
  posts?: RecordInput[];
}

export class Refusal extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly status = 400,
  ) {
    super(message);
  }
}

const newId = () => randomUUID().replaceAll('-', '');
const isHost = (type: string) => ['A', 'AAAA', 'CNAME'].includes(type);
const UNPROXIABLE = /^(10\.|127\.|192\.168\.|172\.(1[6-9]|2\d|3[01])\.|f[cd]..:)/;
const QUOTED_STRINGS = /^"(?:[^"\\]|\\.)*"(?: "(?:[^"\\]|\\.)*")*$/;

function demand(condition: unknown, code: number, message: string): asserts condition {
  if (!condition) throw new Refusal(code, message);
}

/** One zone's records, under the rules that Cloudflare documents. */
export class FakeZone {
  readonly id = newId();
  readonly byId = new Map<string, StoredRecord>();
  /** Names at which every new record fails validation. */
  readonly refusedNames = new Set<string>();
  permission: 'edit' | 'read' | 'none' = 'edit';
  status = 'active';
  type: 'full' | 'internal' = 'full';
  revision = 0;
  private readonly branches = new Map<string, Set<string>>();
  private readonly byName = new Map<string, Set<StoredRecord>>();

  constructor(
    readonly name: string,
    readonly plan: Plan,
    public quota: number | null = PLANS[plan].quota,
  ) {}

  at(name: string): StoredRecord[] {
    return [...(this.byName.get(name) ?? [])];
  }

  /** Tests each name once. Given texts of which every match contains one, it passes over branches that cannot. */
  where(test: (name: string) => boolean, texts: string[] = []): StoredRecord[] {
    const areEndings = texts.length > 0 && texts.every((text) => text.endsWith(`.${this.name}`));
    const found: StoredRecord[] = [];
    for (const [branch, names] of this.branches) {
      if (areEndings && branch && !texts.some((text) => branch.endsWith(text) || text.endsWith(branch))) continue;
      for (const name of names) if (test(name)) found.push(...this.at(name));
    }
    return found;
  }

  /** The name just below the apex, or nothing where the zone's name could match in the middle. */
  private branchOf(name: string): string {
    const at = name.indexOf(`.${this.name}`);
    return at + 1 + this.name.length === name.length ? name.slice(name.lastIndexOf('.', at - 1) + 1) : '';
  }

  /** Stores a record as it is, as an old import may have. */
  seed(input: RecordInput): StoredRecord {
    const { data } = input;
    const content = data ? `${data.weight} ${data.port} ${data.target}` : input.content!;
    return this.insert({ id: newId(), ttl: 300, proxied: false, comment: null, tags: [], ...input, content });
  }

  remove(id: string): StoredRecord {
    const record = this.byId.get(id);
    if (!record) throw new Refusal(81044, 'Record does not exist.', 404);
    this.revision++;
    this.byId.delete(id);
    const siblings = this.byName.get(record.name)!;
    siblings.delete(record);
    if (siblings.size === 0) this.byName.delete(record.name);
    return record;
  }

  /** One transaction, in the documented order. */
  batch({ deletes = [], patches = [], puts = [], posts = [] }: BatchInput) {
    const size = deletes.length + patches.length + puts.length + posts.length;
    demand(size <= PLANS[this.plan].batch, 1004, 'The batch has too many operations.');
    const undo: (() => unknown)[] = [];
    const take = (id: string) => {
      const record = this.remove(id);
      undo.push(() => this.insert(record));
      return record;
    };
    const put = (input: RecordInput & { id: string }) => {
      const record = this.seed(this.validated(input));
      undo.push(() => this.remove(record.id));
      return record;
    };
    try {
      return {
        deletes: deletes.map(({ id }) => take(id)),
        patches: patches.map((patch) => put({ ...take(patch.id), ...patch })),
        puts: puts.map((record) => put({ ...record, id: take(record.id).id })),
        posts: posts.map((record) => {
          demand(this.byId.size < (this.quota ?? Infinity), 81045, 'Record quota exceeded.');
          return put({ ...record, id: newId() });
        }),
      };
    } catch (error) {
      undo.reverse().forEach((step) => step());
      throw error;
    }
  }

  private insert(record: StoredRecord): StoredRecord {
    const branch = this.branchOf(record.name);
    this.branches.set(branch, (this.branches.get(branch) ?? new Set()).add(record.name));
    this.revision++;
    this.byId.set(record.id, record);
    this.byName.set(record.name, (this.byName.get(record.name) ?? new Set()).add(record));
    return record;
  }

  private validated(input: RecordInput): RecordInput {
    const { type, data, proxied, ttl = 1 } = input;
    const typed = input.name.toLowerCase();
    const name = `.${typed}`.endsWith(`.${this.name}`) ? typed : `${typed}.${this.name}`;
    let content = data ? `${data.weight} ${data.port} ${data.target}` : (input.content ?? '');
    if (type === 'TXT' && !content.includes('"')) content = `"${content}"`;
    const isValid = {
      A: () => isIPv4(content),
      AAAA: () => isIPv6(content),
      CNAME: () => /^[\w.-]+$/.test(content) && content !== name,
      PTR: () => /^[\w.-]*\w$/.test(content),
      TXT: () => QUOTED_STRINGS.test(content),
      SRV: () => data?.target && [data.priority, data.weight, data.port].every((it) => it >= 0 && it <= 65_535),
    }[type];
    demand(isValid?.() && !this.refusedNames.has(name), 1004, 'DNS Validation Error');
    demand(ttl === 1 || (ttl >= PLANS[this.plan].shortestTtl && ttl <= 86_400), 9021, 'Invalid TTL.');
    demand(
      !proxied || (isHost(type) && this.type !== 'internal' && !UNPROXIABLE.test(content)),
      9003,
      'This record cannot be proxied.',
    );

    const siblings = this.at(name);
    const sameType = siblings.filter((it) => it.type === type);
    const has = (test: (type: string) => boolean) => siblings.some((it) => test(it.type));
    demand(!sameType.some((it) => it.content === content), 81058, 'An identical record already exists.');
    demand(type !== 'CNAME' || !has(isHost), 81053, 'An A, AAAA, or CNAME record with that host already exists.');
    demand(!isHost(type) || !has((it) => it === 'CNAME'), 81054, 'A CNAME record with that host already exists.');
    demand(name === this.name || !has((it) => it === 'NS'), 81056, 'NS records with that host already exist.');
    const characters = sameType.reduce((sum, it) => sum + it.content.length, content.length);
    demand(characters <= 8192, 1004, 'The records of this name and type are too long together.');
    return { ...input, name, content, ttl: proxied ? 1 : ttl };
  }
}
