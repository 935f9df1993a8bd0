import { Resolver } from 'node:dns/promises';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EDGE_ADDRESS, type Network } from './network.ts';
import { freePort, startProcess, tempDir } from './process.ts';

interface Server {
  host: string;
  port: number;
}

export interface UnboundOptions {
  /** The lab server that answers for each zone, such as `{ 'example.com': bind }`. Other names are refused. */
  zones: Record<string, Server>;
  /**
   * Runs it at this network's edge, on port 53 of EDGE_ADDRESS. It then asks its servers over TCP, so that
   * `network.relay(port)` can lead it to one on the machine's loopback.
   */
  network?: Pick<Network, 'start'>;
  /** Further lines for the `server:` clause. */
  options?: string;
}

export interface Unbound extends Server {
  /** Asks only this Unbound. Inside a network it is out of this process's reach, and there is none. */
  resolver?: Resolver;
  /** Has a line for each query. */
  log(): string;
  stop(): Promise<void>;
}

const stubZone = (name: string, { host, port }: Server): string =>
  `stub-zone:\n  name: "${name}"\n  stub-addr: ${host}@${port}\n`;

function configuration({ zones, network, options = '' }: UnboundOptions, dir: string, { host, port }: Server): string {
  const stubs = Object.entries(zones);
  // A CNAME can lead out of the zones. A stub for the root keeps that look-up away from the built-in root hints.
  const root = stubZone('.', stubs[0][1]);
  return `server:
  directory: "${dir}"
  chroot: ""
  username: ""
  pidfile: ""
  use-syslog: no
  log-queries: yes
  interface: ${host}@${port}
  access-control: 0.0.0.0/0 allow
  do-ip6: no
  do-not-query-localhost: no
  ${network ? 'tcp-upstream: yes' : 'outgoing-interface: 127.0.0.1'}
  module-config: "iterator"
  local-zone: "." refuse
  ${stubs.map(([zone]) => `local-zone: "${zone}" transparent`).join('\n  ')}
  ${options}
${root}${stubs.map(([zone, server]) => stubZone(zone, server)).join('')}`;
}

/** A real caching Unbound, with its default cache settings, that contacts only the lab's servers. */
export async function startUnbound(settings: UnboundOptions & { network?: undefined }): Promise<Required<Unbound>>;
export async function startUnbound(settings: UnboundOptions): Promise<Unbound>;
export async function startUnbound(settings: UnboundOptions): Promise<Unbound> {
  const { network } = settings;
  const dir = tempDir('unbound');
  const address = network ? { host: EDGE_ADDRESS, port: 53 } : { host: '127.0.0.1', port: await freePort() };
  const file = join(dir, 'unbound.conf');
  writeFileSync(file, configuration(settings, dir, address));

  const unbound = (network?.start ?? startProcess)('unbound', ['-d', '-c', file]);
  await unbound.waitFor('its start', () => unbound.output().includes('start of service'));

  const resolver = network ? undefined : new Resolver({ timeout: 1000, tries: 3 });
  resolver?.setServers([`${address.host}:${address.port}`]);
  return { ...address, resolver, log: () => unbound.output(), stop: async () => void (await unbound.stop()) };
}
