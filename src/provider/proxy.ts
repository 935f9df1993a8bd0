import ipaddr from 'ipaddr.js';
import { UsageError } from '../base/errors.ts';

// Chooses a proxy by kubectl's rules. Node's proxy libraries carry the traffic, but they do not choose: they ignore
// address ranges in NO_PROXY, which is how clusters exempt the API server, and they would proxy a sidecar on localhost.

/** A cloud's credential service has a link-local address, which a proxy cannot reach. */
const DIRECT_RANGES: readonly string[] = ['loopback', 'linkLocal'];

const variable = (name: string): string => (process.env[name] || process.env[name.toLowerCase()] || '').trim();
const withoutBrackets = (host: string): string => host.replace(/^\[(.*)\]$/, '$1');

/**
 * The proxy that HTTPS_PROXY or HTTP_PROXY names for `target`, or undefined to connect directly.
 * `schemes` are the kinds of proxy that the caller can use.
 */
export function proxyFor(target: URL, schemes: readonly string[] = ['http', 'https']): URL | undefined {
  const name = target.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const typed = variable(name);
  if (!typed || isExempt(target)) return undefined;
  const proxy = URL.parse(typed.includes('://') ? typed : `http://${typed}`);
  if (proxy?.hostname && schemes.includes(proxy.protocol.slice(0, -1))) return proxy;
  // The message leaves out the value, which may hold a password.
  throw new UsageError(`${name} is not the URL of an HTTP proxy; give one such as http://proxy.example.com:3128.`);
}

function isExempt(target: URL): boolean {
  const host = withoutBrackets(target.hostname);
  const port = target.port || (target.protocol === 'https:' ? '443' : '80');
  if (host === 'localhost' || (ipaddr.isValid(host) && DIRECT_RANGES.includes(ipaddr.process(host).range())))
    return true;
  return variable('NO_PROXY')
    .toLowerCase()
    .split(',')
    .some((entry) => matches(entry.trim(), host, port));
}

/** An entry is `*`, an address range, or an address or domain with an optional port. */
function matches(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, pattern = entry, wantedPort = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (wantedPort !== port || !pattern) return false;
  if (ipaddr.isValid(host)) return matchesAddress(withoutBrackets(pattern), ipaddr.process(host));
  // `example.com` covers itself and the names below it. `.example.com` and `*.example.com` cover only those below.
  const domain = pattern.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function matchesAddress(pattern: string, address: ipaddr.IPv4 | ipaddr.IPv6): boolean {
  if (!ipaddr.isValidCIDR(pattern)) {
    return ipaddr.isValid(pattern) && ipaddr.process(pattern).toString() === address.toString();
  }
  const range = ipaddr.parseCIDR(pattern);
  return range[0].kind() === address.kind() && address.match(range);
}
