import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describePrimary, startingRecords, type Primary } from './primary.ts';
import { outputOf, startProcess, tempDir } from './process.ts';

const SCHEMA = '/usr/share/pdns-backend-sqlite3/schema/schema.sqlite3.sql';

export interface PowerDns extends Primary {
  /** Edits the database as an administrator would. It does not raise the serial. */
  pdnsutil(...args: string[]): Promise<string>;
  sql(statements: string): Promise<string>;
}

/** A real PowerDNS on loopback, with SQLite, that is the primary for one zone and contacts nobody. */
export async function startPowerDns({ zone }: { zone: string }): Promise<PowerDns> {
  const dir = tempDir('powerdns');
  const primary = await describePrimary(zone);
  const { host, port, key } = primary;
  const database = join(dir, 'zones.sqlite');
  const settings = {
    launch: 'gsqlite3',
    'gsqlite3-database': database,
    'gsqlite3-dnssec': 'yes',
    'gsqlite3-pragma-synchronous': 0,
    'local-address': host,
    'local-port': port,
    'socket-dir': dir,
    dnsupdate: 'yes',
    // Only the key allows transfers.
    'allow-axfr-ips': '',
    // Otherwise it asks the internet for security notices.
    'security-poll-suffix': '',
    // Answers show an edit to the database at once.
    'cache-ttl': 0,
    'query-cache-ttl': 0,
    'negquery-cache-ttl': 0,
    'distributor-threads': 1,
    'disable-syslog': 'yes',
  };
  const lines = Object.entries(settings).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(join(dir, 'pdns.conf'), lines.join(''));
  writeFileSync(join(dir, 'start.zone'), startingRecords(zone));
  const sql = (input: string): Promise<string> => outputOf('sqlite3', [database], { input });
  await sql(`PRAGMA journal_mode=WAL;\n${readFileSync(SCHEMA, 'utf8')}`);

  const pdnsutil = (...args: string[]): Promise<string> => outputOf('pdnsutil', [`--config-dir=${dir}`, ...args]);
  await pdnsutil('load-zone', zone, join(dir, 'start.zone'));
  await pdnsutil('import-tsig-key', key.name, key.algorithm, key.secret);
  await pdnsutil('set-meta', zone, 'TSIG-ALLOW-AXFR', key.name);
  await pdnsutil('set-meta', zone, 'TSIG-ALLOW-DNSUPDATE', key.name);
  const server = startProcess('pdns_server', [`--config-dir=${dir}`]);
  await server.waitFor('answers', primary.serial);
  return { ...primary, pdnsutil, sql, log: server.output, stop: async () => void (await server.stop()) };
}
