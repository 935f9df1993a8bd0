import { isIPv4 } from 'node:net';
import { startHttpStandIn, type Reply, type Request } from './http-stand-in.ts';

export interface FakeEndpoint {
  dnsName: string;
  recordType: string;
  targets: string[];
  recordTTL?: number;
  setIdentifier?: string;
  labels?: Record<string, string>;
  providerSpecific?: { name: string; value: string }[];
}

export interface WebhookOptions {
  /** What negotiation returns; by default the zones. */
  filter?: object;
  /** Writes to other names are dropped without a word. By default example.com. */
  zones?: string[];
  /** Raised to on writing, with no sign of it in adjustendpoints. */
  shortestTtl?: number;
  /** Written, but never returned. */
  hiddenTypes?: string[];
  /** Returns nothing for an endpoint that is to be dropped. */
  adjust?: (endpoint: FakeEndpoint) => FakeEndpoint | undefined;
  /** Returns one endpoint for each value. */
  splitsValues?: boolean;
  /** Applies deletions and the old halves of updates first, checks no old value, and stops at the first failure. */
  deletesFirst?: boolean;
  /** Deletes first too, but replaces a set in one step, and reports success whatever happened. */
  hidesFailures?: boolean;
  /** Fails a write that this returns true for. */
  refuses?: (endpoint: FakeEndpoint) => boolean;
  /** What is stored in place of an endpoint. Returns nothing for one that is skipped without a word. */
  stores?: (endpoint: FakeEndpoint) => FakeEndpoint | undefined;
  /** What an SRV or PTR target without a final dot means. By default it is an error. */
  dotlessTargets?: 'relative' | 'absolute';
}

const ttlBelow60 = ({ recordTTL = 0 }: FakeEndpoint) => recordTTL > 0 && recordTTL < 60;
const onlyTypes = (types: string[]) => (it: FakeEndpoint) => (types.includes(it.recordType) ? it : undefined);
const lastField = (target: string) => target.split(' ').at(-1)!;

/** Real sidecars, as their source code says that they and their services behave. */
export const SIDECARS = {
  azure: {
    hidesFailures: true,
    refuses: ({ recordType, targets }) => ['SRV', 'PTR'].includes(recordType) || targets.length > 20,
    stores: (it) => (it.recordType === 'TXT' ? { ...it, targets: it.targets.slice(0, 1) } : it),
  },
  stackit: { refuses: ttlBelow60, splitsValues: true },
  hetzner: {
    refuses: ttlBelow60,
    adjust: (it) => ({ ...it, targets: it.targets.map((target) => target.replace(/\.$/, '')) }),
    dotlessTargets: 'relative',
  },
  mikrotik: {
    deletesFirst: true,
    dotlessTargets: 'absolute',
    refuses: ({ recordType, targets }) =>
      ['SRV', 'CNAME'].includes(recordType) && targets.some((it) => /_|\.$/.test(lastField(it))),
  },
  unifi: {
    deletesFirst: true,
    stores: (it) => (it.recordType === 'SRV' ? { ...it, targets: it.targets.map(() => it.targets[0]) } : it),
  },
  pihole: { deletesFirst: true, stores: onlyTypes(['A', 'AAAA', 'CNAME']) },
} satisfies Record<string, WebhookOptions>;

type Changes = Partial<Record<'create' | 'updateOld' | 'updateNew' | 'delete', FakeEndpoint[]>>;
export type FakeWebhook = Awaited<ReturnType<typeof startWebhook>>;

export const MEDIA_TYPE = 'application/external.dns.webhook+json;version=1';
const OPERATIONS: Record<string, string> = {
  'GET /': 'Negotiate',
  'GET /records': 'Records',
  'POST /adjustendpoints': 'AdjustEndpoints',
  'POST /records': 'ApplyChanges',
};

const keyOf = ({ dnsName, recordType, setIdentifier = '' }: FakeEndpoint) =>
  `${dnsName} ${recordType} ${setIdentifier}`;
const json = (body: unknown): Reply => ({ status: 200, headers: { 'content-type': MEDIA_TYPE }, body });
const settingsOf = (it: FakeEndpoint) => JSON.stringify([it.recordTTL, it.labels, it.providerSpecific]);

/**
 * By default an unhelpful sidecar: it applies changes one by one, creations first, goes on after a failure, and then
 * says only 500. Operations: Negotiate, Records, AdjustEndpoints, ApplyChanges.
 */
export async function startWebhook(options: WebhookOptions = {}) {
  const { zones = ['example.com'], shortestTtl = 0, hiddenTypes = [], adjust = (it) => it } = options;
  const { refuses = () => false, stores = (it) => it, dotlessTargets } = options;
  let deferWrite: ((changes: Changes) => void) | undefined;
  const stored = new Map<string, FakeEndpoint>();
  const refusedNames = new Set<string>();
  const listeners = new Set<(changes: Changes) => void>();
  const isServed = ({ dnsName }: FakeEndpoint) => zones.some((zone) => `.${dnsName}`.endsWith(`.${zone}`));

  function put(endpoint: FakeEndpoint): boolean {
    const { dnsName, recordType, targets, recordTTL = 0 } = endpoint;
    const excluded = recordType === 'CNAME' ? ['A', 'AAAA', 'TXT', 'SRV'] : ['CNAME'];
    const isName = (it: string) => !!dotlessTargets || it.endsWith('.');
    const isSrv = (it: string) => /^\d+ \d+ \d+ \S+$/.test(it) && isName(it);
    const isValid = { A: isIPv4, SRV: isSrv, PTR: isName }[recordType] ?? Boolean;
    if (refusedNames.has(dnsName) || refuses(endpoint) || dnsName.endsWith('.') || targets.length === 0) return false;
    if (!targets.every((it) => isValid(it)) || excluded.some((type) => stored.has(`${dnsName} ${type} `))) return false;
    const kept = stores({ ...endpoint, recordTTL: Math.max(recordTTL, shortestTtl) });
    if (kept) stored.set(keyOf(kept), kept);
    return true;
  }

  /** What is left of the stored endpoint without `old`'s targets, if `old` repeats it exactly. */
  function remainder(old: FakeEndpoint): FakeEndpoint | undefined {
    const current = stored.get(keyOf(old));
    if (!current || !old.targets.every((it) => current.targets.includes(it))) return undefined;
    if (!hiddenTypes.includes(old.recordType) && settingsOf(old) !== settingsOf(current)) return undefined;
    return { ...current, targets: current.targets.filter((it) => !old.targets.includes(it)) };
  }

  function remove(old: FakeEndpoint): boolean {
    const left = remainder(old);
    if (left?.targets.length === 0) return stored.delete(keyOf(old));
    return !!left && !!options.splitsValues && !!stored.set(keyOf(old), left);
  }

  function apply(changes: Changes): Reply {
    const { updateOld = [], updateNew = [] } = changes;
    const arePaired = updateNew.map(keyOf).join() === updateOld.map(keyOf).join();
    if (!arePaired) return { status: 400 };
    const isApplied = options.deletesFirst || options.hidesFailures ? deleteFirst(changes) : createFirst(changes);
    for (const listener of listeners) listener(changes);
    return { status: isApplied ? 204 : 500 };
  }

  function createFirst({ create = [], updateOld = [], updateNew = [], delete: deletions = [] }: Changes): boolean {
    return [
      ...create.map((it) => !isServed(it) || (!stored.has(keyOf(it)) && put(it))),
      ...updateNew.map((it, index) => !isServed(it) || (remainder(updateOld[index])?.targets.length === 0 && put(it))),
      ...deletions.map((it) => !isServed(it) || remove(it)),
    ].every(Boolean);
  }

  function deleteFirst({ create = [], updateOld = [], updateNew = [], delete: deletions = [] }: Changes): boolean {
    for (const it of options.hidesFailures ? deletions : [...deletions, ...updateOld]) stored.delete(keyOf(it));
    return [...create, ...updateNew].filter(isServed).every((it) => put(it) || options.hidesFailures);
  }

  /** A target as DNS answers with it. */
  function answerFor({ dnsName, recordType }: FakeEndpoint, target: string): string {
    if (recordType === 'CNAME') return `${target}.`;
    if (!['SRV', 'PTR'].includes(recordType) || target.endsWith('.') || !dotlessTargets) return target;
    return dotlessTargets === 'absolute' ? `${target}.` : `${target}.${zones.find((it) => dnsName.endsWith(it))}.`;
  }

  function route({ operation, headers, body }: Request): Reply {
    if (operation === 'Unknown') return { status: 404 };
    if (body && headers['content-type'] !== MEDIA_TYPE) return { status: 415 };
    if (operation === 'ApplyChanges' && !deferWrite) return apply(JSON.parse(body));
    if (operation === 'ApplyChanges') {
      deferWrite!(JSON.parse(body));
      deferWrite = undefined;
      return { status: 504 };
    }
    if (headers.accept !== MEDIA_TYPE) return { status: 406 };
    if (operation === 'Negotiate') return json(options.filter ?? { include: zones });
    if (operation === 'AdjustEndpoints') return json(JSON.parse(body).flatMap((it: FakeEndpoint) => adjust(it) ?? []));
    const shown = [...stored.values()]
      .filter(({ recordType }) => !hiddenTypes.includes(recordType))
      .flatMap((it) => (options.splitsValues ? it.targets.map((target) => ({ ...it, targets: [target] })) : [it]));
    // Go encodes an empty list as null.
    return json(shown.length > 0 ? shown : null);
  }

  const server = await startHttpStandIn((method, path) => OPERATIONS[`${method} ${path}`] ?? 'Unknown', route);
  return {
    ...server,
    /** For poddns. */
    flags: ['--provider=webhook', `--webhook-provider-url=${server.url}`],
    env: {},
    /** Names at which every write fails. */
    refusedNames,
    /** Times the next write out, as a proxy or a cut connection would. The result applies that write after all. */
    timeOutNextWrite(how: 'gateway' | 'cut') {
      let deferred: Changes;
      deferWrite = (changes) => (deferred = changes);
      if (how === 'cut') server.fail('ApplyChanges', 'lost-reply');
      return () => void apply(deferred);
    },
    endpoints: () => [...stored.values()],
    /** Stores endpoints as they are, over any with the same key. */
    seed: (endpoints: FakeEndpoint[]) => endpoints.forEach((it) => stored.set(keyOf(it), it)),
    remove: (dnsName: string, recordType: string) => stored.delete(keyOf({ dnsName, recordType, targets: [] })),
    /** Sorted `name. ttl IN TYPE value` lines, hidden types included. */
    dump: () =>
      [...stored.values()]
        .flatMap((it) =>
          [...new Set(it.targets)].map(
            (target) => `${it.dnsName}. ${it.recordTTL ?? 0} IN ${it.recordType} ${answerFor(it, target)}`,
          ),
        )
        .sort(),
    /** Called after each write. Returns a way to stop. */
    onChange(listener: (changes: Changes) => void) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}
