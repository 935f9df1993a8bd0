import type { Change } from '../../src/dns/change.ts';
import { keyOf, type RecordSet, type SetKey } from '../../src/dns/record-set.ts';
import { applyAtOnce, applyInSteps } from '../../src/provider/checked-writes.ts';
import { ProviderError, type FailureKind } from '../../src/base/errors.ts';
import type { Caller, Provider, Quota, Weight, Zone } from '../../src/provider/provider.ts';
import { roundTrip, type Dice, type Host, type Timeline } from './time.ts';

/**
 * - `conditional` checks every precondition and applies all or nothing, as Route 53 and RFC 2136 do.
 * - `atomic` adds and removes single values, all or nothing, with no preconditions, as Cloudflare does.
 * - `stepwise` replaces whole sets and may apply any part of a request, as a webhook may.
 */
export const PROVIDER_KINDS = ['conditional', 'atomic', 'stepwise'] as const;

export interface DnsOptions {
  readonly kind?: (typeof PROVIDER_KINDS)[number];
  readonly zones?: readonly (Pick<Zone, 'name'> & Partial<Zone>)[];
  readonly requestLimits?: Weight;
  /** What the provider declares, and what the service enforces. */
  readonly quotas?: Record<string, Quota>;
  readonly enforced?: Record<string, Omit<Quota, 'reserve'>>;
  readonly pageSize?: number;
  readonly latencyMs?: number;
  readonly minTtl?: number;
  readonly setIdentifiers?: boolean;
  readonly isPerReplica?: boolean;
  /** Whether a listing of an unchanged zone is skipped. */
  readonly hasVersions?: boolean;
}

export const FAULTS = ['throttled', 'denied', 'refused', 'unavailable', 'lost', 'silent', 'late', 'partial'] as const;
export type Fault = (typeof FAULTS)[number];

export interface Request {
  readonly at: number;
  readonly host: Host;
  readonly operation: 'zones' | 'list' | 'read' | 'write';
  readonly changes: readonly Change[];
  outcome: FailureKind | 'ok';
}

export interface Edit {
  readonly key: SetKey;
  readonly before: RecordSet | undefined;
  readonly after: RecordSet | undefined;
}

export class StoredZone {
  readonly sets = new Map<string, RecordSet>();
  version = 0;
  /** The most sets that it takes. */
  limit: number;

  constructor(readonly zone: Zone) {
    this.limit = zone.capacity?.limit ?? Infinity;
  }

  get(name: string, type: string, setIdentifier?: string): RecordSet | undefined {
    return this.sets.get(keyOf({ name, type, setIdentifier }));
  }

  at(name: string): RecordSet[] {
    return [...this.sets.values()].filter((set) => set.name === name);
  }

  put(name: string, type: string, values: readonly string[], ttl = 300): void {
    this.set({ name, type }, values.length > 0 ? { name, type, ttl, values: values.toSorted() } : undefined);
  }

  set(key: SetKey, set: RecordSet | undefined): void {
    this.version++;
    if (set) this.sets.set(keyOf(key), set);
    else this.sets.delete(keyOf(key));
  }

  /** Whether the set cannot stand beside what is at its name once `edits` are made. */
  clashes(key: SetKey, edits: readonly Edit[] = []): boolean {
    const here = new Map<string, SetKey>(this.at(key.name).map((set) => [keyOf(set), set]));
    for (const edit of edits.filter((it) => it.key.name === key.name)) {
      if (edit.after) here.set(keyOf(edit.key), edit.key);
      else here.delete(keyOf(edit.key));
    }
    return [...here.values()].some((other) => excludes(key, other));
  }
}

/** A CNAME excludes other types, and a plain set excludes those of its type that have a set identifier. */
export function excludes(left: SetKey, right: SetKey): boolean {
  return left.type === right.type
    ? !left.setIdentifier !== !right.setIdentifier
    : left.type === 'CNAME' || right.type === 'CNAME';
}

const failure = (kind: FailureKind) => new ProviderError(kind, `The simulated service answered "${kind}".`);
const weigh = ({ before, after }: Change): Weight => ({ changes: Number(Boolean(before)) + Number(Boolean(after)) });

/** A DNS service with quotas and faults, and the provider through which a process reaches it. */
export class DnsService {
  readonly kind: (typeof PROVIDER_KINDS)[number];
  readonly zones: StoredZone[];
  readonly requests: Request[] = [];
  /** Decides the fate of each request as it is sent. */
  faultFor: (operation: Request['operation'], host: Host) => Fault | undefined = () => undefined;
  refuses: (set: RecordSet) => boolean = () => false;
  /** Told of each request's edits, once they are stored. */
  onEdits: (zone: StoredZone, edits: readonly Edit[], host: Host) => void = () => {};
  private readonly applying = new Set<{ host?: Host; changes: readonly Change[] }>();
  private readonly buckets = new Map<string, { tokens: number; at: number }>();

  constructor(
    private readonly timeline: Timeline,
    private readonly dice: Dice,
    readonly options: DnsOptions = {},
  ) {
    const { zones = [{ name: 'example.com' }], requestLimits = { changes: 1000 } } = options;
    this.kind = options.kind ?? 'conditional';
    this.zones = zones.map((zone) => new StoredZone({ id: zone.name, requestLimits, ...zone }));
  }

  /** Whether some process is between its check of a name and its last look at it. */
  isBeingWritten(name: string): boolean {
    return [...this.applying].some(
      ({ host, changes }) => host?.isAlive !== false && changes.some((it) => (it.markerOf ?? it.key).name === name),
    );
  }

  providerFor(host: Host): Provider {
    const { quotas = {}, minTtl = 0, pageSize = 300, setIdentifiers = false, hasVersions } = this.options;
    const stored = ({ id }: Zone) => this.zones.find(({ zone }) => zone.id === id) ?? this.refuse('denied');
    const read = <Reply>(caller: Caller, operation: Request['operation'], serve: () => Reply) =>
      caller.read(operation, (signal) => this.request(host, operation, [], signal, serve));
    const readNames: Provider['readNames'] = (zone, names, caller) =>
      read(caller, 'read', () => [...stored(zone).sets.values()].filter(({ name }) => names.includes(name)));

    return {
      name: 'simulated',
      capabilities: { sharedSets: this.kind !== 'stepwise', setIdentifiers, isPerReplica: this.options.isPerReplica },
      quotas,
      weigh,
      readNames,
      storedForm: (_zone, set) => ({ ...set, ttl: Math.max(minTtl, set.ttl) }),
      listZones: (caller) => read(caller, 'zones', () => this.zones.map(({ zone }) => zone)),
      // Pages are no snapshot: each starts after the last key of the one before.
      listRecords: async (zone, caller, knownVersion) => {
        const sets: RecordSet[] = [];
        let version: string | undefined;
        for (let last = ''; ; last = keyOf(sets.at(-1)!)) {
          const page = await read(caller, 'list', () => {
            version ??= String(stored(zone).version);
            if (version === knownVersion) return undefined;
            const keys = [...stored(zone).sets.keys()].filter((key) => key > last).sort();
            return keys.slice(0, pageSize).map((key) => stored(zone).sets.get(key)!);
          });
          if (!page) return 'unchanged';
          sets.push(...page);
          if (page.length < pageSize) return { sets, version: hasVersions ? version : undefined };
        }
      },
      apply: async (zone, changes, caller) => {
        const write = (writes: readonly Change[]) =>
          caller.write('write', (signal) =>
            this.request(host, 'write', writes, signal, (fault) => this.write(stored(zone), writes, host, fault)),
          );
        if (this.kind === 'conditional') return write(changes).then(() => ({}));
        const entry = { host, changes };
        this.applying.add(entry);
        const store = { write, read: (names: readonly string[]) => readNames(zone, names, caller) };
        return (this.kind === 'atomic' ? applyAtOnce : applyInSteps)(changes, store).finally(() =>
          this.applying.delete(entry),
        );
      },
    };
  }

  private refuse(kind: FailureKind): never {
    throw failure(kind);
  }

  private request<Reply>(
    host: Host,
    operation: Request['operation'],
    changes: readonly Change[],
    signal: AbortSignal,
    serve: (fault: Fault | undefined) => Reply,
  ): Promise<Reply> {
    const fault = this.faultFor(operation, host);
    const latency = () => this.dice.between(1, this.options.latencyMs ?? 10);
    const inTransit = { changes };
    this.applying.add(inTransit);
    return roundTrip(this.timeline, {
      host,
      signal,
      outMs: fault === 'late' ? this.dice.between(1000, 45_000) : latency(),
      backMs: fault === 'silent' ? Infinity : latency(),
      aborted: () => new Error('aborted'),
      serve: () => {
        this.applying.delete(inTransit);
        const request: Request = { at: this.timeline.elapsed, host, operation, changes, outcome: 'ok' };
        this.requests.push(request);
        try {
          if (fault === 'throttled' || fault === 'denied' || fault === 'unavailable') this.refuse(fault);
          if (fault === 'refused' && operation === 'write') this.refuse(fault);
          this.spend({ requests: 1, changes: changes.reduce((sum, change) => sum + weigh(change).changes, 0) });
          const reply = serve(fault);
          return fault === 'lost' || fault === 'partial' ? this.refuse('unavailable') : reply;
        } catch (error) {
          if (error instanceof ProviderError) request.outcome = error.kind;
          throw error;
        }
      },
    });
  }

  private spend(weight: Weight): void {
    const now = this.timeline.elapsed;
    const left = Object.entries(this.options.enforced ?? {}).map(([name, { burst, perSecond }]) => {
      const { tokens, at } = this.buckets.get(name) ?? { tokens: burst, at: now };
      return { name, tokens: Math.min(burst, tokens + ((now - at) / 1000) * perSecond) - weight[name] };
    });
    if (left.some(({ tokens }) => tokens < 0)) this.refuse('throttled');
    for (const { name, tokens } of left) this.buckets.set(name, { tokens, at: now });
  }

  private write(zone: StoredZone, changes: readonly Change[], host: Host, fault: Fault | undefined): void {
    const weight = changes.reduce((sum, change) => sum + weigh(change).changes, 0);
    const hasRepeats = new Set(changes.map(({ key }) => keyOf(key))).size < changes.length;
    if (hasRepeats || weight > zone.zone.requestLimits.changes) this.refuse('refused');
    if (this.kind === 'stepwise') return this.writeSome(zone, changes, host, fault === 'partial');

    const edits = changes.flatMap((change): Edit[] => {
      const before = zone.sets.get(keyOf(change.key));
      if (this.kind === 'atomic') return [{ key: change.key, before, after: this.byValue(before, change) }];
      if (before?.values.join('\n') !== change.before?.values.join('\n')) this.refuse('stale');
      return change.before === change.after ? [] : [{ key: change.key, before, after: change.after }];
    });
    if (edits.some(({ key, after }) => after && zone.clashes(key, edits))) this.refuse('stale');
    if (edits.some(({ after }) => after && this.refuses(after))) this.refuse('refused');
    const growth = edits.reduce((sum, { before, after }) => sum + Number(!before) - Number(!after), 0);
    if (growth > 0 && zone.sets.size + growth > zone.limit) this.refuse('full');
    this.commit(zone, edits, host);
  }

  /**
   * Removing a value that is gone fails, and so does adding one that is there. A marker's records are all replaced
   * when it is edited, so they get new ids, and an edit that names the old ones fails.
   */
  private byValue(current: RecordSet | undefined, { before, after, markerOf }: Change): RecordSet | undefined {
    if (markerOf && before && before.stored !== current?.stored) this.refuse('stale');
    const stored = current && !before ? current.stored : this.requests.length;
    const values = new Set(current?.values);
    for (const value of before?.values ?? []) {
      if (!after?.values.includes(value) && !values.delete(value)) this.refuse('stale');
    }
    for (const value of after?.values ?? []) {
      if (before?.values.includes(value)) continue;
      if (values.has(value)) this.refuse('stale');
      values.add(value);
    }
    const model = after ?? current;
    if (model?.type === 'CNAME' && values.size > 1) this.refuse('stale');
    return model && values.size > 0 ? { ...model, values: [...values].sort(), stored } : undefined;
  }

  private writeSome(zone: StoredZone, changes: readonly Change[], host: Host, dropsSome: boolean): void {
    let isRefused = false;
    for (const { key, before, after } of changes) {
      const current = zone.sets.get(keyOf(key));
      if (dropsSome && this.dice.chance(0.5)) continue;
      if (after && (this.refuses(after) || zone.clashes(key) || (current && !before))) isRefused = true;
      else this.commit(zone, [{ key, before: current, after }], host);
    }
    if (isRefused && !dropsSome) this.refuse('refused');
  }

  private commit(zone: StoredZone, edits: readonly Edit[], host: Host): void {
    for (const { key, after } of edits) zone.set(key, after);
    this.onEdits(zone, edits, host);
  }
}
