import { ProxyAgent } from 'undici';

// The library is large, so this file is imported only when a request has a proxy.

const agents = new Map<string, ProxyAgent>();

/** The `fetch` options that send a request through `proxy`, over kept-alive connections. */
export function fetchOptionsFor({ href }: URL): RequestInit {
  // Many proxies allow a tunnel only to port 443, so plain HTTP is forwarded. HTTPS is always tunnelled.
  const dispatcher = agents.get(href) ?? new ProxyAgent({ uri: href, proxyTunnel: false });
  agents.set(href, dispatcher);
  // Node's types describe its own copy of undici.
  return { dispatcher } as unknown as RequestInit;
}
