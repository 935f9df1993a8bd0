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
}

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
 * A sidecar at its least helpful: it applies changes one by one, creations first, goes on after a failure, and then
 * says only 500. Operations: Negotiate, Records, AdjustEndpoints, ApplyChanges.
 */
export async function startWebhook(options: WebhookOptions = {}) {
  const { zones = ['example.com'], shortestTtl = 0, hiddenTypes = [], adjust = (it) => it } = options;
  const stored = new Map<string, FakeEndpoint>();
  const refusedNames = new Set<string>();
  const listeners = new Set<(changes: Changes) => void>();
  const isServed = ({ dnsName }: FakeEndpoint) => zones.some((zone) => `.${dnsName}`.endsWith(`.${zone}`));

  function put(endpoint: FakeEndpoint): boolean {
    const { dnsName, recordType, targets, recordTTL = 0 } = endpoint;
    const excluded = recordType === 'CNAME' ? ['A', 'AAAA', 'TXT', 'SRV'] : ['CNAME'];
    const isValid = { A: isIPv4, SRV: (it: string) => /^\d+ \d+ \d+ \S+\.$/.test(it) }[recordType] ?? Boolean;
    if (refusedNames.has(dnsName) || dnsName.endsWith('.') || targets.length === 0) return false;
    if (!targets.every((it) => isValid(it)) || excluded.some((type) => stored.has(`${dnsName} ${type} `))) return false;
    stored.set(keyOf(endpoint), { ...endpoint, recordTTL: Math.max(recordTTL, shortestTtl) });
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
    const { create = [], updateOld = [], updateNew = [] } = changes;
    const arePaired = updateNew.map(keyOf).join() === updateOld.map(keyOf).join();
    if (!arePaired) return { status: 400 };
    const results = [
      ...create.map((it) => !isServed(it) || (!stored.has(keyOf(it)) && put(it))),
      ...updateNew.map((it, index) => !isServed(it) || (remainder(updateOld[index])?.targets.length === 0 && put(it))),
      ...(changes.delete ?? []).map((it) => !isServed(it) || remove(it)),
    ];
    for (const listener of listeners) listener(changes);
    return { status: results.every(Boolean) ? 204 : 500 };
  }

  function route({ operation, headers, body }: Request): Reply {
    if (operation === 'Unknown') return { status: 404 };
    if (body && headers['content-type'] !== MEDIA_TYPE) return { status: 415 };
    if (operation === 'ApplyChanges') return apply(JSON.parse(body));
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
    endpoints: () => [...stored.values()],
    /** Stores endpoints as they are, over any with the same key. */
    seed: (endpoints: FakeEndpoint[]) => endpoints.forEach((it) => stored.set(keyOf(it), it)),
    remove: (dnsName: string, recordType: string) => stored.delete(keyOf({ dnsName, recordType, targets: [] })),
    /** Sorted `name. ttl IN TYPE value` lines, hidden types included. */
    dump: () =>
      [...stored.values()]
        .flatMap(({ dnsName, recordTTL = 0, recordType: type, targets }) =>
          targets.map((target) => `${dnsName}. ${recordTTL} IN ${type} ${target}${type === 'CNAME' ? '.' : ''}`),
        )
        .sort(),
    /** Called after each write. Returns a way to stop. */
    onChange(listener: (changes: Changes) => void) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}
