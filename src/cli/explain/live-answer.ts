import { lookup, type Resolver } from 'node:dns/promises';
import { dnsClient } from '../../kube/resolver.ts';
import { isParkingCname } from '../../dns/parked-name.ts';
import { canonicalValue } from '../../dns/presentation.ts';
import { formatSrv, sameValues, sortedValues, type RecordSet, type RecordType } from '../../dns/record-set.ts';
import { messageOf } from '../../base/errors.ts';
import type { Provider } from '../../provider/provider.ts';
import { groupBy } from '../../base/groups.ts';
import type { Flags } from '../flags.ts';
import { showValues } from '../output/describe.ts';
import { resolversOf } from '../settings.ts';
import type { Finding } from './finding.ts';

const QUERIES: Record<RecordType, (client: Resolver, name: string) => Promise<string[]>> = {
  A: (client, name) => client.resolve4(name),
  AAAA: async (client, name) => (await client.resolve6(name)).map((it) => canonicalValue('AAAA', it)),
  CNAME: async (client, name) => (await client.resolveCname(name)).map((it) => canonicalValue('CNAME', it)),
  PTR: async (client, name) => (await client.resolvePtr(name)).map((it) => canonicalValue('PTR', it)),
  SRV: async (client, name) =>
    (await client.resolveSrv(name)).map((it) => formatSrv({ ...it, target: it.name.toLowerCase() })),
  TXT: async (client, name) =>
    (await client.resolveTxt(name)).map((strings) => Buffer.from(strings.join(''), 'latin1').toString()),
};

/** `--resolver`, else the provider's own name server, else the system's. A zone file has no known server. */
export async function clientFor(flags: Flags, provider: Provider | undefined): Promise<Resolver | undefined> {
  const given = resolversOf(flags);
  if (given.length > 0) return dnsClient(given);
  const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(provider?.nameServer ?? '') ?? [];
  if (!host) return provider && flags.provider !== 'zonefile' ? dnsClient([]) : undefined;
  const found = await lookup(host).catch(() => undefined);
  return found && dnsClient([found.family === 6 ? `[${found.address}]:${port}` : `${found.address}:${port}`]);
}

/**
 * Asks DNS. `expected` has a list of sets for each zone, and the answer is right if it matches any one of them. If they
 * are all empty, DNS is asked for `wantedTypes`.
 */
export async function liveFinding(
  name: string,
  expected: readonly (readonly RecordSet[])[],
  wantedTypes: readonly RecordType[],
  client: Resolver | undefined,
): Promise<Finding> {
  const stage = 'DNS';
  if (!client) return { stage, facts: ['not asked; name a server with --resolver'] };
  const server = client.getServers()[0];
  const known = groupBy(
    expected.flat().filter(({ type, values }) => type in QUERIES && values.length > 0),
    ({ type }) => type as RecordType,
  );
  const usual: RecordType[] = name.startsWith('_') ? ['SRV'] : ['A', 'AAAA'];
  const types = [[...known.keys()], wantedTypes].find(({ length }) => length > 0) ?? usual;
  try {
    const answers = await Promise.all(
      types.map(async (type) => ({ type, values: sortedValues(await ask(client, name, type)) })),
    );
    const facts = answers.map(({ type, values }) => `${describeAnswer(name, type, values)}  from ${server}`);
    const wrong = answers.find(
      ({ type, values }) =>
        known.has(type) &&
        !expected.some((sets) =>
          agrees(
            values,
            sets.filter((it) => it.type === type),
          ),
        ),
    );
    if (!wrong) return { stage, facts };
    const cause =
      wrong.values.length > 0
        ? 'an old answer is cached until its TTL ends'
        : "a missing name is cached for the zone's negative TTL";
    return {
      stage,
      facts,
      problem: `${server} does not answer ${wrong.type} as it should: ${cause}, or that server does not see this zone.`,
    };
  } catch (error) {
    return {
      stage,
      facts: [],
      problem: `${server} gave no answer (${messageOf(error)}); check that server, or name another with --resolver.`,
    };
  }
}

function describeAnswer(name: string, type: RecordType, values: readonly string[]): string {
  if (isParkingCname({ name, type, values, ttl: 0 })) return 'no address, because the name is parked';
  return `${type} ${values.length > 0 ? showValues(type, values) : 'no answer'}`;
}

async function ask(client: Resolver, name: string, type: RecordType): Promise<string[]> {
  try {
    return await QUERIES[type](client, name);
  } catch (error) {
    if (['ENODATA', 'ENOTFOUND'].includes((error as NodeJS.ErrnoException).code ?? '')) return [];
    throw error;
  }
}

/** A routing policy answers with some of the values, and a proxy or an alias with values of its own. */
function agrees(answer: readonly string[], sets: readonly RecordSet[]): boolean {
  const values = sortedValues(sets.flatMap((set) => set.values));
  if (sets.some(({ setIdentifier }) => setIdentifier))
    return answer.length > 0 && answer.every((value) => values.includes(value));
  if (sets.some(({ unmodelled, properties }) => unmodelled ?? properties?.['cloudflare-proxied']))
    return answer.length > 0 || sets[0]?.type === 'CNAME';
  return sameValues(answer, values);
}
