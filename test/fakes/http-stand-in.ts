import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

export interface Request {
  operation: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface Reply {
  status: number;
  headers?: Record<string, string>;
  /** Anything but a string is sent as JSON. */
  body?: unknown;
}

export interface LoggedCall extends Request {
  at: number;
  /** 0 while in progress, and for a reply that was lost. */
  status: number;
  replyBytes: number;
}

/** A reply in place of the real work, a connection cut after the work was done, or silence. */
export type Fault = Reply | 'lost-reply' | 'hang';

export interface HttpStandIn {
  url: string;
  /** Every request, oldest first. Empty it with `calls.length = 0`. */
  calls: LoggedCall[];
  /** Runs `hook` once, before the next call of an operation (after `skip` of them). It may return a fault. */
  before(operation: string, hook: () => Fault | void | Promise<Fault | void>, skip?: number): void;
  fail(operation: string, fault: Fault, skip?: number): void;
  stop(): Promise<void>;
}

/** A loopback server with a call log and injected faults. */
export async function startHttpStandIn(
  operationOf: (method: string, path: string) => string,
  handle: (request: Request) => Reply,
): Promise<HttpStandIn> {
  const calls: LoggedCall[] = [];
  const hooks = new Set<{ operation: string; hook: Parameters<HttpStandIn['before']>[1]; callsToPass: number }>();

  const server = createServer(async (incoming, outgoing) => {
    const url = new URL(incoming.url!, 'http://127.0.0.1');
    const operation = operationOf(incoming.method!, url.pathname);
    const body = await text(incoming).catch(() => undefined);
    if (body === undefined) return;
    const call = { operation, url, headers: incoming.headers, body, at: Date.now(), status: 0, replyBytes: 0 };
    calls.push(call);

    const due = [...hooks].filter((it) => it.operation === operation && it.callsToPass-- === 0);
    let fault: Fault | undefined;
    for (const it of due) {
      hooks.delete(it);
      fault = (await it.hook()) ?? fault;
    }
    if (fault === 'hang') return;
    const reply = typeof fault === 'object' ? fault : handle(call);
    if (fault === 'lost-reply') return void incoming.socket.destroy();
    const payload = typeof reply.body === 'string' ? reply.body : (JSON.stringify(reply.body) ?? '');
    Object.assign(call, { status: reply.status, replyBytes: payload.length });
    outgoing.writeHead(reply.status, { 'content-type': 'application/json', ...reply.headers }).end(payload);
  });
  server.keepAliveTimeout = 120_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    calls,
    before: (operation, hook, skip = 0) => void hooks.add({ operation, hook, callsToPass: skip }),
    fail: (operation, fault, skip = 0) => void hooks.add({ operation, hook: () => fault, callsToPass: skip }),
    async stop() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}
