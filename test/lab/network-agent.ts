// Runs inside a network namespace of the lab, and takes orders from outside it over a socket file:
//   CONNECT address:port     a connection, made from inside
//   PUT /relay?port&socket   listens on a loopback port, and passes connections out to a socket file
//   PUT /pod?name&address    a pod's two servers, which answer with its name and the path that was asked for
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect, createServer as createTcpServer, type Server } from 'node:net';
import { join } from 'node:path';
import { POD_PORTS, splice } from './network.ts';

const [socketFile, certificateDir] = process.argv.slice(2);
const identity = {
  key: readFileSync(join(certificateDir, 'tls.key')),
  cert: readFileSync(join(certificateDir, 'tls.crt')),
};
const listening = (server: Server, port: number, address: string) => once(server.listen(port, address), 'listening');

function obey({ pathname, searchParams }: URL): Promise<unknown> {
  const { port, socket, name, address } = Object.fromEntries(searchParams);
  if (pathname === '/relay')
    return listening(
      createTcpServer((client) => splice(client, connect(socket))),
      Number(port),
      '127.0.0.1',
    );
  const answer: RequestListener = (request, response) => response.end(`${name} ${request.url}`);
  return Promise.all([
    listening(createServer(answer), POD_PORTS.http, address),
    listening(createTlsServer(identity, answer), POD_PORTS.tls, address),
  ]);
}

createServer((request, response) => void obey(new URL(request.url!, 'http://agent')).then(() => response.end()))
  .on('connect', (request, client) => {
    const [address, port] = request.url!.split(':');
    const server = connect(Number(port), address, () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      splice(client, server);
    }).on('error', () => client.destroy());
  })
  .listen(socketFile, () => console.log('listening'));
