import { randomBytes } from 'node:crypto';
import { Resolver } from 'node:dns/promises';
import type { Bind } from './bind.ts';
import { freePort, outputOf } from './process.ts';

/** What the lab's Knot and PowerDNS have in common with its BIND. */
export type Primary = Pick<Bind, 'host' | 'port' | 'key' | 'flags' | 'env' | 'query' | 'serial' | 'log' | 'stop'>;

const host = '127.0.0.1';

export const startingRecords = (zone: string): string => `$ORIGIN ${zone}.
@ 300 IN SOA ns.${zone}. hostmaster.${zone}. 1 3600 600 86400 30
@ 300 IN NS ns.${zone}.
ns 300 IN A ${host}
`;

/** Chooses a port and a key for a server that is about to start. */
export async function describePrimary(zone: string): Promise<Omit<Primary, 'log' | 'stop'>> {
  const port = await freePort();
  const key = { name: 'poddns', algorithm: 'hmac-sha256', secret: randomBytes(32).toString('base64') };
  const resolver = new Resolver({ timeout: 1000, tries: 3 });
  resolver.setServers([`${host}:${port}`]);
  return {
    host,
    port,
    key,
    flags: [
      '--provider=rfc2136',
      ...Object.entries({ host, port, zone, 'tsig-keyname': key.name }).map(
        ([flag, value]) => `--rfc2136-${flag}=${value}`,
      ),
    ],
    env: { PODDNS_RFC2136_TSIG_SECRET: key.secret },
    async query(name, type = 'A') {
      const answers = await outputOf('dig', ['-r', `@${host}`, '-p', String(port), '+tcp', '+short', name, type]);
      return answers.split('\n').filter(Boolean).sort();
    },
    serial: async () => (await resolver.resolveSoa(zone)).serial,
  };
}
