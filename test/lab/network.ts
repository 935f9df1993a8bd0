import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { outputOf, startProcess, tempDir, toolPath, type LabProcess, type ProcessOptions } from './process.ts';

/** The edge's address, at which a proxy listens. */
export const EDGE_ADDRESS = '192.0.2.10';
export const POD_PORTS = { http: 8080, tls: 8443 };

export interface Visit {
  address: string;
  port: number;
  /** The Host header, and with `tls`, the server name. */
  host: string;
  path?: string;
  tls?: boolean;
}

export interface Network {
  /** One certificate for the pods and the proxy, in PEM. */
  identity: { key: string; cert: string };
  /** Starts a program at the edge, which ends with the network. */
  start(program: string, args: string[], options?: ProcessOptions): LabProcess;
  /** Makes a loopback port of the machine answer at the edge too. */
  relay(port: number): Promise<void>;
  /** Starts a pod's servers, and returns its address. */
  addPod(name: string): Promise<string>;
  /** Makes one request from the edge. Returns the body of a 200, and else the status. */
  visit(visit: Visit): Promise<string>;
  stop(): Promise<void>;
}

export function splice(left: Duplex, right: Duplex): void {
  left.pipe(right).pipe(left);
  left.on('error', () => right.destroy());
  right.on('error', () => left.destroy());
}

/**
 * Two network namespaces joined by a veth pair: the edge, for a proxy and its clients, and one for the pods' servers.
 * Neither has a link to the machine's network, so no address that a test uses can lead anywhere else.
 */
export async function startNetwork(certificateNames: string[]): Promise<Network> {
  const dir = tempDir('network');
  const [keyFile, certFile] = [join(dir, 'tls.key'), join(dir, 'tls.crt')];
  await outputOf('openssl', [
    ...'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=lab'.split(' '),
    ...['-addext', `subjectAltName=${certificateNames.map((name) => `DNS:${name}`).join()}`],
    ...['-keyout', keyFile, '-out', certFile],
  ]);
  const identity = { key: readFileSync(keyFile, 'utf8'), cert: readFileSync(certFile, 'utf8') };

  const inside = ({ pid }: LabProcess): string[] => [`--target=${pid}`, '--user', '--net', '--preserve-credentials'];
  const startAgent = async (name: string, program: string, args: string[]): Promise<LabProcess> => {
    const script = [process.execPath, '--import=tsx', 'test/lab/network-agent.ts', join(dir, name), dir];
    const agent = startProcess(program, [...args, ...script]);
    await agent.waitFor('its socket', () => agent.stdout().includes('listening'));
    return agent;
  };
  const edge = await startAgent('edge', 'unshare', ['--net', '--map-root-user']);
  const pods = await startAgent('pods', 'nsenter', [...inside(edge), 'unshare', '--net']);
  const configure = (agent: LabProcess, commands: string[]): Promise<string> =>
    outputOf('nsenter', [...inside(agent), toolPath('ip'), '-batch', '-'], {
      input: [...commands, 'link set lo up', ''].join('\n'),
    });
  await configure(edge, [
    `link add name wire type veth peer name wire netns ${pods.pid}`,
    `address add ${EDGE_ADDRESS}/24 dev wire`,
    'link set wire up',
    'route add 10.244.0.0/16 via 192.0.2.11',
  ]);
  await configure(pods, [
    'address add 192.0.2.11/24 dev wire',
    'link set wire up',
    'link set lo up',
    'route add local 10.244.0.0/16 dev lo',
  ]);

  const order = async (agent: string, path: string, query: Record<string, string>): Promise<void> => {
    const options = { socketPath: join(dir, agent), method: 'PUT', path: `${path}?${new URLSearchParams(query)}` };
    const [response] = await once(request({ ...options, agent: false }).end(), 'response');
    await text(response);
  };
  const relays: { close(): void }[] = [];
  const programs = [edge, pods];
  let podCount = 0;

  return {
    identity,
    start(program, args, options) {
      const started = startProcess('nsenter', [...inside(edge), toolPath(program), ...args], options);
      programs.push(started);
      return started;
    },
    async relay(port) {
      const socket = join(dir, `relay-${port}`);
      const server = createServer((client) => splice(client, connect(port, '127.0.0.1'))).listen(socket);
      relays.push(server);
      await once(server, 'listening');
      await order('edge', '/relay', { port: String(port), socket });
    },
    async addPod(name) {
      const serial = podCount++;
      const address = `10.244.${Math.floor(serial / 250)}.${(serial % 250) + 1}`;
      await order('pods', '/pod', { name, address });
      return address;
    },
    async visit({ address, port, host, path = '/', tls }) {
      const signal = AbortSignal.timeout(5000);
      const tunnel = { socketPath: join(dir, 'edge'), method: 'CONNECT', path: `${address}:${port}`, signal };
      const [, socket] = await once(request({ ...tunnel, agent: false }).end(), 'connect');
      try {
        const createConnection = () => (tls ? connectTls({ socket, servername: host, ca: identity.cert }) : socket);
        const [response] = await once(request({ createConnection, host, path, signal }).end(), 'response');
        const body = await text(response);
        return response.statusCode === 200 ? body : String(response.statusCode);
      } finally {
        socket.destroy();
      }
    },
    async stop() {
      await Promise.all(programs.map((program) => program.stop('SIGKILL')));
      for (const relay of relays) relay.close();
    },
  };
}
