import { randomBytes } from 'node:crypto';
import { Resolver } from 'node:dns/promises';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, outputOf, startProcess, tempDir, type LabProcess } from './process.ts';

export interface TsigKey {
  name: string;
  algorithm: string;
  /** In base64. */
  secret: string;
}

export interface BindOptions {
  zones: readonly string[];
  /** Zone file lines to start with, by zone. Every zone also has an SOA, an NS and `ns`'s address. */
  records?: Record<string, string>;
  /** How long resolvers remember a missing name, in seconds. It is 30 by default. */
  negativeTtl?: number;
  algorithm?: string;
  port?: number;
  /** Rules in place of `grant poddns zonesub ANY;`. */
  updatePolicy?: string;
  /** An address match list for `allow-update`, in place of any update policy. */
  allowUpdate?: string;
  /** An address match list in place of `key poddns;`. */
  allowTransfer?: string;
  /** Takes unsigned updates and transfers from loopback. */
  insecure?: boolean;
  /** Further statements for the `options` block, such as `max-records-per-type 0;`. */
  options?: string;
}

export interface Bind {
  host: string;
  port: number;
  key: TsigKey;
  dir: string;
  /** `--provider=rfc2136` and its flags. */
  flags: string[];
  /** The secret, as poddns reads it. */
  env: Record<string, string>;
  /** Asks only this server, without starting a process: for tight polling. */
  resolver: Resolver;
  /** The sorted answers, as `dig +short` prints them; none for a missing name. */
  query(name: string, type?: string): Promise<string[]>;
  /** Sorted `name. ttl IN TYPE value` lines of a zone (by default the first), without its SOA. */
  dump(zone?: string): Promise<string[]>;
  serial(zone?: string): Promise<number>;
  /** Edits a zone as a person would, under another key: `nsupdate(['add www.example.com 60 A 192.0.2.1'])`. */
  nsupdate(commands: string | readonly string[], zone?: string): Promise<void>;
  log(): string;
  pid(): number;
  stop(signal?: NodeJS.Signals): Promise<void>;
  /** Starts it again on the same port with the same data, stopping it first if need be. */
  restart(): Promise<void>;
}

const host = '127.0.0.1';
const newKey = (name: string, algorithm: string): TsigKey => ({
  name,
  algorithm,
  secret: randomBytes(32).toString('base64'),
});
const keyStatement = ({ name, algorithm, secret }: TsigKey): string =>
  `key "${name}" { algorithm ${algorithm}; secret "${secret}"; };\n`;

function configuration(settings: BindOptions, dir: string, port: number, keys: TsigKey[]): string {
  const updaters = settings.allowUpdate ?? (settings.insecure && `${host};`);
  const updates = updaters
    ? `allow-update { ${updaters} };`
    : `update-policy { grant person zonesub ANY; ${settings.updatePolicy ?? 'grant poddns zonesub ANY;'} };`;
  const transfers = settings.allowTransfer ?? (settings.insecure ? `${host};` : 'key poddns;');
  const zones = settings.zones.map(
    (zone) =>
      `zone "${zone}" { type primary; file "${zone}.zone"; ${updates} allow-transfer { key person; ${transfers} }; };`,
  );
  return `${keys.map(keyStatement).join('')}
controls { };
options {
  directory "${dir}"; pid-file none; session-keyfile none;
  listen-on port ${port} { ${host}; }; listen-on-v6 { none; };
  recursion no; notify no; dnssec-validation no;
  ${settings.options ?? ''}
};
${zones.join('\n')}
`;
}

/** A real BIND on loopback that is the primary for `zones` and contacts nobody. */
export async function startBind(settings: BindOptions): Promise<Bind> {
  const dir = tempDir('bind');
  const port = settings.port ?? (await freePort());
  const key = newKey('poddns', settings.algorithm ?? 'hmac-sha256');
  const person = newKey('person', 'hmac-sha256');
  const personFile = join(dir, 'person.key');
  const [firstZone] = settings.zones;
  writeFileSync(personFile, keyStatement(person));
  writeFileSync(join(dir, 'named.conf'), configuration(settings, dir, port, [key, person]));
  for (const zone of settings.zones) {
    const { negativeTtl = 30 } = settings;
    const soa = `@ ${Math.max(300, negativeTtl)} SOA ns hostmaster 1 3600 600 86400 ${negativeTtl}`;
    const head = `$TTL 300\n${soa}\n@ NS ns\nns A ${host}\n`;
    writeFileSync(join(dir, `${zone}.zone`), `${head}${settings.records?.[zone] ?? ''}\n`);
  }

  const resolver = new Resolver({ timeout: 1000, tries: 3 });
  resolver.setServers([`${host}:${port}`]);
  const dig = async (...args: string[]): Promise<string[]> =>
    (await outputOf('dig', ['-r', `@${host}`, '-p', String(port), '+tcp', ...args])).split('\n').filter(Boolean);

  let named: LabProcess;
  async function launch(): Promise<void> {
    named = startProcess('named', ['-g', '-4', '-n', '1', '-c', join(dir, 'named.conf')]);
    await named.waitFor('its zones to load', () => named.output().includes('all zones loaded'));
    if (named.output().includes('not loaded due to errors')) throw new Error(named.output().slice(-1000));
    await named.waitFor('answers', () => Promise.all(settings.zones.map((zone) => resolver.resolveSoa(zone))));
  }
  await launch().catch(async (error: unknown) => {
    await named?.stop();
    throw error;
  });

  return {
    host,
    port,
    key,
    dir,
    resolver,
    flags: [
      '--provider=rfc2136',
      `--rfc2136-host=${host}`,
      `--rfc2136-port=${port}`,
      ...settings.zones.map((zone) => `--rfc2136-zone=${zone}`),
      ...(settings.insecure
        ? ['--rfc2136-insecure']
        : [`--rfc2136-tsig-keyname=${key.name}`, `--rfc2136-tsig-secret-alg=${key.algorithm}`]),
    ],
    env: settings.insecure ? {} : { PODDNS_RFC2136_TSIG_SECRET: key.secret },
    query: async (name, type = 'A') => (await dig('+short', '-q', name, '-t', type)).sort(),
    async dump(zone = firstZone) {
      const lines = await dig('-k', personFile, '+noall', '+answer', '-q', zone, '-t', 'AXFR');
      const records = lines.map((line) => line.replace(/^(\S+)\s+(\d+)\s+IN\s+(\S+)\s+/, '$1 $2 IN $3 '));
      if (!records.at(-1)?.includes(' IN SOA ')) throw new Error(`The transfer of ${zone} failed: ${lines.at(-1)}`);
      return records.slice(1, -1).sort();
    },
    serial: async (zone = firstZone) => Number((await dig('+short', '-q', zone, '-t', 'SOA'))[0].split(' ')[2]),
    async nsupdate(commands, zone = firstZone) {
      const input = [`server ${host} ${port}`, `zone ${zone}`, commands, 'send', ''].flat().join('\n');
      await outputOf('nsupdate', ['-v', '-k', personFile], { input });
    },
    log: () => named.output(),
    pid: () => named.pid,
    stop: async (signal) => void (await named.stop(signal)),
    async restart() {
      await named.stop();
      await launch();
    },
  };
}
