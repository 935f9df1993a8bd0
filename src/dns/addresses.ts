import ipaddr from 'ipaddr.js';
import { isIPv4 } from 'node:net';

export type AddressType = 'A' | 'AAAA';

const DOCUMENTATION_RANGES = ['192.0.2.0/24', '198.51.100.0/24', '203.0.113.0/24', '2001:db8::/32'].map((range) =>
  ipaddr.parseCIDR(range),
);

/** The one spelling of an IP address (RFC 5952 for IPv6), if the text is one. */
export function parseAddress(text: string): string | undefined {
  // ipaddr.js also reads octal, hexadecimal and short IPv4 forms, which DNS and Kubernetes do not.
  if (!text.includes(':')) return isIPv4(text) ? text : undefined;
  return !text.includes('%') && ipaddr.IPv6.isValid(text) ? ipaddr.IPv6.parse(text).toRFC5952String() : undefined;
}

export function addressType(address: string): AddressType {
  return address.includes(':') ? 'AAAA' : 'A';
}

/** The name at which an address's PTR record is. */
export function reverseNameOf(address: string): string {
  if (!address.includes(':')) return `${address.split('.').reverse().join('.')}.in-addr.arpa`;
  const nibbles = Buffer.from(ipaddr.parse(address).toByteArray()).toString('hex');
  return `${[...nibbles].reverse().join('.')}.ip6.arpa`;
}

export function isAddressType(type: string): type is AddressType {
  return type === 'A' || type === 'AAAA';
}

/** The documentation ranges count, since examples and rehearsals use them in place of public addresses. */
export function isGloballyRoutable(address: string): boolean {
  const parsed = ipaddr.parse(address);
  return (
    parsed.range() === 'unicast' ||
    DOCUMENTATION_RANGES.some((range) => range[0].kind() === parsed.kind() && parsed.match(range))
  );
}

/** Loopback, link-local, multicast and unspecified addresses name no other host. */
export function isHostLocal(address: string): boolean {
  return ['loopback', 'linkLocal', 'multicast', 'unspecified', 'broadcast'].includes(ipaddr.process(address).range());
}
