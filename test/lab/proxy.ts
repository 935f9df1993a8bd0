import { once } from 'node:events';
import { createServer as createHttpServer, request } from 'node:http';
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

/**
 * Clients never send loopback addresses to a proxy. This address is not one, yet it reaches this machine's loopback
 * listeners, so a client that wrongly connects directly still contacts nobody else.
 */
export const PROXIED_HOST = '0.0.0.0';
export const proxied = (url: string): string => url.replace('127.0.0.1', PROXIED_HOST);

export interface HttpProxy {
  /** With its user and password. */
  url: string;
  password: string;
  /** The port of each request or tunnel that it carried. */
  ports: number[];
  stop(): void;
}

/** A forward proxy that asks for a password, and connects only to loopback. */
export async function startHttpProxy(): Promise<HttpProxy> {
  const password = 'proxy@secret';
  const ports: number[] = [];
  const isAllowed = (authorization?: string): boolean => authorization === `Basic ${btoa(`user:${password}`)}`;
  const server = createHttpServer((incoming, outgoing) => {
    const { 'proxy-authorization': authorization, ...headers } = incoming.headers;
    if (!isAllowed(authorization)) return void outgoing.writeHead(407).end();
    const { port, pathname, search } = new URL(incoming.url!);
    ports.push(Number(port));
    const target = { host: '127.0.0.1', port, path: pathname + search, method: incoming.method, headers };
    const upstream = request(target, (reply) => reply.pipe(outgoing.writeHead(reply.statusCode!, reply.headers)));
    incoming.pipe(upstream.on('error', () => outgoing.destroy()));
  });
  server.on('connect', (incoming, client) => {
    client.on('error', () => {});
    if (!isAllowed(incoming.headers['proxy-authorization'])) return void client.end('HTTP/1.1 407 No\r\n\r\n');
    const port = Number(incoming.url!.split(':').at(-1));
    ports.push(port);
    const upstream = connect(port, '127.0.0.1', () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(upstream).pipe(client);
    });
    upstream.on('error', () => client.destroy());
    client.on('close', () => upstream.destroy());
  });
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  const url = `http://user:${encodeURIComponent(password)}@127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, password, ports, stop: () => server.close().closeAllConnections() };
}
