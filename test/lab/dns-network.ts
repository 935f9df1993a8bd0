import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import type { Json } from './api.ts';
import { EDGE_ADDRESS, splice } from './network.ts';
import { outputOf, startProcess, tempDir, toolPath, type LabProcess, type ProcessOptions } from './process.ts';

export const PARENT_ADDRESS = '192.0.2.1';
export const BALANCER_ADDRESS = '192.0.2.53';
/** Where pods find the API server, whose certificate holds this address. */
export const API_ADDRESS = '10.96.0.1';

export interface DnsNetwork {
  /** Starts a program at the edge, which ends with the network. */
  start(program: string, args: string[], options?: ProcessOptions): LabProcess;
  /** Makes a network namespace for one pod. `enter` runs a command in it. */
  addPod(): Promise<{ address: string; enter: string[] }>;
  /** Gives an order to dns-network-agent.ts, and returns its reply. */
  order(name: string, body?: object): Promise<Json>;
  /** Serves example.com at PARENT_ADDRESS, with these further zone file lines in place of the last. */
  serveParent(records: string): Promise<void>;
  stop(): Promise<void>;
}

/**
 * A network namespace, the edge, for a parent zone, a resolver, a load balancer and their clients. Each pod has a
 * namespace of its own, linked only to the edge. None has a link to the machine's network. Needs root.
 */
export async function startDnsNetwork(apiPort: number): Promise<DnsNetwork> {
  const dir = tempDir('dns-network');
  const programs: LabProcess[] = [];
  const inside = ({ pid }: LabProcess): string[] => [`--target=${pid}`, '--net'];
  const configure = (holder: LabProcess, commands: string[]): Promise<string> =>
    outputOf('nsenter', [...inside(holder), toolPath('ip'), '-batch', '-'], { input: `${commands.join('\n')}\n` });
  const newNamespace = async (): Promise<LabProcess> => {
    const holder = startProcess('unshare', ['--net', 'sh', '-c', 'echo inside; exec sleep infinity']);
    programs.push(holder);
    await holder.waitFor('its namespace', () => holder.stdout());
    await configure(holder, ['link set lo up']);
    return holder;
  };

  const edge = await newNamespace();
  const addresses = [EDGE_ADDRESS, PARENT_ADDRESS, BALANCER_ADDRESS, API_ADDRESS];
  await configure(
    edge,
    addresses.map((address) => `address add ${address}/32 dev lo`),
  );
  const start: DnsNetwork['start'] = (program, args, options) => {
    const path = program.includes('/') ? program : toolPath(program);
    programs.push(startProcess('nsenter', [...inside(edge), path, ...args], options));
    return programs.at(-1)!;
  };

  const relay = createServer((client) => splice(client, connect(apiPort, '127.0.0.1'))).listen(join(dir, 'api'));
  const agent = start(process.execPath, ['--import=tsx', 'test/lab/dns-network-agent.ts', dir]);
  await agent.waitFor('its socket', () => agent.stdout().includes('listening'));

  let pods = 0;
  let parent: LabProcess | undefined;
  return {
    start,
    async addPod() {
      const link = `10.245.${++pods}`;
      const name = `pod${pods}`;
      const pod = await newNamespace();
      await configure(edge, [
        `link add name ${name} type veth peer name eth0 netns ${pod.pid}`,
        `address add ${link}.1/24 dev ${name}`,
        `link set ${name} up`,
      ]);
      await configure(pod, [
        `address add ${link}.2/24 dev eth0`,
        'link set eth0 up',
        `route add default via ${link}.1`,
      ]);
      return { address: `${link}.2`, enter: [toolPath('nsenter'), ...inside(pod)] };
    },
    async order(name, body = {}) {
      const sent = request({ socketPath: join(dir, 'agent'), method: 'POST', path: `/${name}`, agent: false });
      const [response] = await once(sent.end(JSON.stringify(body)), 'response');
      return json(response);
    },
    async serveParent(records) {
      await parent?.stop();
      const head = `$TTL 300\n@ SOA ns hostmaster 1 3600 600 86400 1\n@ NS ns\nns A ${PARENT_ADDRESS}\n`;
      writeFileSync(join(dir, 'parent.zone'), `${head}${records}\n`);
      writeFileSync(
        join(dir, 'named.conf'),
        `controls { };
        options {
          directory "${dir}"; pid-file none; session-keyfile none; listen-on { ${PARENT_ADDRESS}; };
          recursion no; notify no; dnssec-validation no;
        };
        zone "example.com" { type primary; file "parent.zone"; };`,
      );
      const named = (parent = start('named', ['-g', '-4', '-n', '1', '-c', join(dir, 'named.conf')]));
      await named.waitFor('its zone', () => named.output().includes('all zones loaded'));
    },
    async stop() {
      await Promise.all(programs.map((program) => program.stop('SIGKILL')));
      relay.close();
    },
  };
}
