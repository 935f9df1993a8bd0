import { ClusterError, type Call, type Collection, type KubeApi, type Query } from '../../src/kube/api.ts';
import { roundTrip, type Dice, type Host, type Timeline } from './time.ts';

export interface Stored {
  metadata: {
    name: string;
    namespace?: string;
    uid?: string;
    resourceVersion?: string;
    labels?: Record<string, string>;
  };
  [field: string]: unknown;
}

interface Event {
  readonly version: number;
  readonly resource: string;
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED';
  readonly object: Stored;
}

interface Watcher {
  readonly resource: string;
  /** Sends nothing more, and never ends. */
  isSilent: boolean;
  send(event: Event): void;
  drop(): void;
}

const keyOf = (namespace: string | undefined, name: string | undefined) => `${namespace ?? ''}/${name}`;

const nameIn = (query: Query | undefined) => query?.fieldSelector?.match(/metadata\.name=([^,]+)/)?.[1];

function selector({ namespace }: Collection, query: Query = {}): (object: Stored) => boolean {
  const terms = [...(query.labelSelector ?? '').matchAll(/([\w./-]+)(?: in \(([^)]*)\)|=([\w.-]+))?/g)];
  return ({ metadata: { labels = {}, ...metadata } }) =>
    (nameIn(query) ?? metadata.name) === metadata.name &&
    (!namespace || metadata.namespace === namespace) &&
    terms.every(
      ([, key, list, values = list]) =>
        key in labels && (values === undefined || values.split(',').includes(labels[key])),
    );
}

/** A Kubernetes API server: paged lists from a snapshot, watches from a version, and conditional updates. */
export class ApiServer {
  /** The share of calls that fail. */
  failureRate = 0;
  pageSize = 500;
  /** By resource, how far behind its watches and lists may run. */
  readonly lagMs: Record<string, number> = {};
  /** The status with which a call is turned away, if it is. */
  rejects: (host: Host, verb: string, resource: string) => number | undefined = () => undefined;
  /** Told of each list that asks for one object by name. */
  onDirectRead: (host: Host, name: string) => void = () => {};
  /** Told of each object that a client has applied. */
  onApplied: (resource: string, object: Stored) => void = () => {};
  readonly watchers = new Set<Watcher>();
  private readonly objects = new Map<string, Map<string, Stored>>();
  private readonly snapshots = new Map<string, { items: Stored[]; version: number }>();
  private events: Event[] = [];
  private version = 1;
  private oldestVersion = 0;
  private tokens = 0;

  constructor(
    private readonly timeline: Timeline,
    private readonly dice: Dice,
  ) {}

  put(resource: string, given: Stored): Stored {
    const key = keyOf(given.metadata.namespace, given.metadata.name);
    const type = this.all(resource).has(key) ? 'MODIFIED' : 'ADDED';
    const object = this.announce(resource, type, given);
    this.all(resource).set(key, object);
    return object;
  }

  list<Item = Stored>(resource: string): Item[] {
    return [...this.all(resource).values()] as Item[];
  }

  delete(resource: string, namespace: string | undefined, name: string): void {
    const object = this.all(resource).get(keyOf(namespace, name));
    this.all(resource).delete(keyOf(namespace, name));
    if (object) this.announce(resource, 'DELETED', object);
  }

  /** Forgets the past, so that watches and continued lists from before now get 410. */
  compact(): void {
    this.events = [];
    this.oldestVersion = this.version;
    this.snapshots.clear();
  }

  clientFor(host: Host): KubeApi {
    return {
      call: <Reply>(call: Call) =>
        roundTrip(this.timeline, {
          host,
          signal: call.signal,
          outMs: this.dice.between(1, 3),
          backMs: this.delay(call.collection.resource),
          aborted: () => new ClusterError('The call was given up.'),
          serve: () => {
            this.admit(host, call.verb, call.collection.resource);
            const reply = this.serve(call);
            const name = nameIn(call.query);
            if (name) this.onDirectRead(host, name);
            if (this.dice.chance(this.failureRate / 2)) throw new ClusterError('The reply was lost.');
            return reply as Reply;
          },
        }),
      watch: (collection, query, handlers, signal) => this.watch(host, collection, query, handlers, signal),
    };
  }

  private all(resource: string): Map<string, Stored> {
    if (!this.objects.has(resource)) this.objects.set(resource, new Map());
    return this.objects.get(resource)!;
  }

  private delay(resource: string): number {
    return 1 + this.dice.between(0, this.lagMs[resource] ?? 2);
  }

  private announce(resource: string, type: Event['type'], given: Stored): Stored {
    const object = { ...given, metadata: { ...given.metadata, resourceVersion: String(++this.version) } };
    const event = { version: this.version, resource, type, object };
    if (resource !== 'leases') this.events.push(event);
    for (const watcher of this.watchers) if (watcher.resource === resource) watcher.send(event);
    return object;
  }

  private admit(host: Host, verb: string, resource: string): void {
    const status =
      this.rejects(host, verb, resource) ??
      (this.dice.chance(this.failureRate) ? this.dice.pick([0, 429, 500, 503]) : undefined);
    if (status !== undefined) throw new ClusterError(`Cannot ${verb} ${resource} (${status}).`, status);
  }

  private serve({ verb, collection, name, query, body }: Call): unknown {
    const { resource, namespace } = collection;
    if (verb === 'list') return this.page(collection, query);
    const given = body as Stored | undefined;
    const current = this.all(resource).get(keyOf(namespace, name ?? given?.metadata.name));
    if (verb === 'patch') return this.apply(resource, JSON.parse(JSON.stringify(given)), current);
    if (!current && verb !== 'create') throw new ClusterError('Not found.', 404);
    if (!given) return current;
    if (verb === 'delete') {
      if ((given.preconditions as { uid: string }).uid !== current!.metadata.uid)
        throw new ClusterError('Conflict.', 409);
      return this.delete(resource, namespace, name!);
    }
    if (current?.metadata.resourceVersion !== given.metadata.resourceVersion) throw new ClusterError('Conflict.', 409);
    return this.put(resource, { ...given, metadata: { ...given.metadata, namespace } });
  }

  /** A server-side apply by the only manager of the object's fields. A new object ignores the version that is asked for. */
  private apply(resource: string, given: Stored, current: Stored | undefined): Stored {
    const { uid, resourceVersion } = given.metadata;
    const isOutdated = current && resourceVersion && resourceVersion !== current.metadata.resourceVersion;
    if (isOutdated || (uid && uid !== current?.metadata.uid)) throw new ClusterError('Conflict.', 409);
    // A Service that stops being a balancer loses its address.
    const typeOf = (object: Stored | undefined) => (object?.spec as { type?: string } | undefined)?.type;
    const status = typeOf(given) === typeOf(current) ? current?.status : undefined;
    const metadata = { ...given.metadata, uid: current?.metadata.uid ?? `applied-${this.version}` };
    const portsOf = (object: Stored | undefined) => (object?.spec as { ports: { nodePort?: number }[] }).ports;
    if (typeOf(given) === 'NodePort')
      portsOf(given)[0].nodePort ??=
        typeOf(current) === 'NodePort' ? portsOf(current)[0].nodePort : 30_000 + this.version;
    const stored = this.put(resource, { ...given, metadata, status });
    this.onApplied(resource, stored);
    return stored;
  }

  private page(collection: Collection, query: Query = {}): unknown {
    const snapshot = query.continue
      ? this.snapshots.get(query.continue)
      : {
          items: [...this.all(collection.resource).values()].filter(selector(collection, query)),
          version: this.version,
        };
    if (!snapshot) throw new ClusterError('The continue token has expired.', 410);
    const { items, version } = snapshot;
    const token = items.length > this.pageSize ? `page-${++this.tokens}` : undefined;
    if (token) this.snapshots.set(token, { items: items.slice(this.pageSize), version });
    return { metadata: { resourceVersion: String(version), continue: token }, items: items.slice(0, this.pageSize) };
  }

  private watch(host: Host, ...[collection, query, handlers, signal]: Parameters<KubeApi['watch']>): Promise<void> {
    const { resource } = collection;
    const matches = selector(collection, query);
    return new Promise((resolve, reject) => {
      const arrivals: (() => void)[] = [];
      let isOver = false;
      const end = (error?: unknown) => {
        isOver = true;
        this.watchers.delete(watcher);
        stopListening();
        if (error) reject(error);
        else resolve();
      };
      const abort = () => end(new ClusterError('The watch was given up.'));
      const deliver = (arrival: () => void) => {
        if (watcher.isSilent) return;
        if (!host.isAlive) return void this.watchers.delete(watcher);
        arrivals.push(arrival);
        host.after(this.delay(resource), () => {
          try {
            if (!isOver) arrivals.shift()?.();
          } catch (error) {
            end(error);
          }
        });
      };
      const watcher: Watcher = {
        resource,
        isSilent: false,
        send: ({ type, object }) => matches(object) && deliver(() => handlers.onEvent({ type, object })),
        drop: () => host.after(1, () => end(new ClusterError('The connection was reset.'))),
      };
      const stopListening = this.timeline.onAbort(signal, abort);
      if (signal.aborted) return abort();

      this.timeline.after(1, () => {
        if (isOver) return;
        try {
          this.admit(host, 'watch', resource);
        } catch (error) {
          return deliver(() => end(error));
        }
        deliver(() => handlers.onOpen());
        const from = Number(query.resourceVersion ?? NaN);
        if (from < this.oldestVersion)
          return deliver(() => handlers.onEvent({ type: 'ERROR', object: { code: 410, message: 'too old' } }));
        const missed: Event[] = Number.isNaN(from)
          ? [...this.all(resource).values()].map((object) => ({ version: 0, resource, type: 'ADDED', object }))
          : this.events.filter((event) => event.resource === resource && event.version > from);
        for (const event of missed) watcher.send(event);
        this.watchers.add(watcher);
        if (!query.timeoutSeconds) return;
        this.timeline.after(Number(query.timeoutSeconds) * 1000, () => {
          if (!this.watchers.delete(watcher)) return;
          const object = { metadata: { resourceVersion: String(this.version) } };
          deliver(() => {
            handlers.onEvent({ type: 'BOOKMARK', object });
            end();
          });
        });
      });
    });
  }
}
