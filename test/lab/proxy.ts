import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

/** Sees each piece that a client sends, and may keep it (and all after it) from the server until it resolves. */
type Gate = (bytes: Buffer) => void | Promise<void>;

export interface Proxy {
  port: number;
  onRequest: Gate;
  /** Open connections carry nothing more and never close, as when a firewall forgets them. New ones work. */
  silence(): void;
  /** Closes open connections, and each new one until `mend`. */
  cut(): void;
  mend(): void;
  stop(): void;
}

/** A TCP proxy between two loopback ports, for faults of the network. What a client sent arrives even if it dies. */
export async function startProxy(targetPort: number): Promise<Proxy> {
  const links = new Set<{ sockets: Socket[]; isSilent: boolean }>();
  let isCut = false;
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    if (isCut) return void client.destroy();
    const upstream = connect({ host: '127.0.0.1', port: targetPort, noDelay: true });
    const link = { sockets: [client, upstream], isSilent: false };
    links.add(link);
    let sent = Promise.resolve();
    const inOrder = (step: () => unknown): void =>
      void (sent = sent.then(async () => void (link.isSilent || (await step()))));
    client.on('data', (bytes) => inOrder(async () => (await proxy.onRequest(bytes), upstream.write(bytes))));
    for (const event of ['end', 'error']) client.on(event, () => inOrder(() => upstream.end()));
    upstream.on('data', (bytes) => link.isSilent || client.write(bytes));
    upstream.on('error', () => {}).on('close', () => link.isSilent || client.end());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const proxy: Proxy = {
    port: (server.address() as AddressInfo).port,
    onRequest: () => {},
    silence: () => links.forEach((link) => (link.isSilent = true)),
    cut() {
      isCut = true;
      for (const { sockets } of links) sockets.forEach((socket) => socket.destroy());
      links.clear();
    },
    mend: () => void (isCut = false),
    stop() {
      proxy.cut();
      server.close();
    },
  };
  return proxy;
}

export interface DnsProxy extends Proxy {
  /** Every request so far. Transfers and queries are reads. */
  requests: ('update' | 'read')[];
  /** Keeps one UPDATE from the server, after letting `skip` through. Resolves once it is held, with its release. */
  holdUpdate(skip?: number): Promise<() => void>;
}

const UPDATE_OPCODE = 5;

export async function startDnsProxy(targetPort: number): Promise<DnsProxy> {
  const requests: DnsProxy['requests'] = [];
  let hold: { skip: number; onHeld: (release: () => void) => void } | undefined;
  let bytesToCome = 0;
  const proxy = await startProxy(targetPort);
  proxy.onRequest = async (bytes) => {
    // Only an UPDATE is large enough to come in pieces, and a zone has one in flight at most.
    if (bytesToCome > 0) return void (bytesToCome -= bytes.length);
    bytesToCome = bytes.readUInt16BE(0) + 2 - bytes.length;
    const isUpdate = bytes[4] >> 3 === UPDATE_OPCODE;
    requests.push(isUpdate ? 'update' : 'read');
    if (!isUpdate || !hold || hold.skip-- > 0) return;
    const { onHeld } = hold;
    hold = undefined;
    await new Promise<void>(onHeld);
  };
  const holdUpdate: DnsProxy['holdUpdate'] = (skip = 0) => new Promise((onHeld) => (hold = { skip, onHeld }));
  return Object.assign(proxy, { requests, holdUpdate });
}
