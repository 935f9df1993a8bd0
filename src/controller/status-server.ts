import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Registry } from 'prom-client';

export interface Status {
  readonly registry: Registry;
  isStuck(): boolean;
  isReady(): Promise<boolean>;
}

/** Serves `/healthz`, `/readyz` and `/metrics`. With no host it listens on every interface. */
export async function serveStatus(host: string | undefined, port: number, status: Status): Promise<Server> {
  const server = createServer((request, response) => {
    const reply = (code: number, body: string, type = 'text/plain'): unknown =>
      response.writeHead(code, { 'Content-Type': type }).end(body);
    switch (request.url?.split('?')[0]) {
      case '/healthz':
        return void (status.isStuck() ? reply(503, 'stuck\n') : reply(200, 'ok\n'));
      case '/readyz':
        return void status.isReady().then((isReady) => (isReady ? reply(200, 'ok\n') : reply(503, 'not synced\n')));
      case '/metrics':
        return void status.registry.metrics().then((text) => reply(200, text, status.registry.contentType));
      default:
        reply(404, 'not found\n');
    }
  });
  await once(server.listen(port, host), 'listening');
  return server;
}
