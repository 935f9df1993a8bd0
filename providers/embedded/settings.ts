import { UsageError } from '../../src/base/errors.ts';
import { quoted } from '../../src/base/wording.ts';
import { parseAddress } from '../../src/dns/addresses.ts';
import { isWildcard, parseName } from '../../src/dns/names.ts';
import type { FlagValues } from '../../src/provider/flags.ts';
import type { ReplicaServer } from '../../src/provider/provider.ts';
import type { flags } from './flags.ts';

export interface Settings {
  readonly zones: readonly string[];
  readonly nameServers: readonly string[];
  readonly addresses: readonly string[];
  readonly service: ReplicaServer['service'];
  /** The contact as an SOA record spells it: `jo\046smith.example.com` for jo.smith@example.com. */
  readonly mailbox: string | undefined;
  readonly negativeTtl: number;
}

function reject(flag: keyof typeof flags, value: string, expected: string): never {
  throw new UsageError(`--${flag} has the bad value ${quoted(value)}; use ${expected}.`);
}

function readName(flag: keyof typeof flags, typed: string): string {
  const name = parseName(typed);
  return name && !isWildcard(name) ? name : reject(flag, typed, 'a DNS name such as pods.example.com');
}

function readMailbox(typed: string): string {
  const [, user, domain = ''] = /^([\w.+-]{1,63})@(.+)$/.exec(typed) ?? [];
  const name = parseName(domain);
  if (!user || !name) reject('embedded-hostmaster', typed, 'an email address such as dns@example.com');
  return `${user.replaceAll('.', '\\046')}.${name}`;
}

function readService(typed: string): Settings['service'] {
  const [, namespace, name] = /^([a-z0-9-]+)\/([a-z0-9-]+)$/.exec(typed) ?? [];
  return namespace && name ? { namespace, name } : reject('embedded-service', typed, 'namespace/name');
}

export function readSettings(values: FlagValues<typeof flags>): Settings {
  const zones = values['embedded-zone'].map((typed) => readName('embedded-zone', typed));
  if (zones.length === 0)
    throw new UsageError('The embedded provider needs a zone; name each one with --embedded-zone.');
  const nameServers = values['embedded-name-server'].map((typed) => readName('embedded-name-server', typed));
  const addresses = values['embedded-address'].map(
    (typed) => parseAddress(typed) ?? reject('embedded-address', typed, 'an IP address'),
  );
  const { 'embedded-service': service, 'embedded-hostmaster': hostmaster } = values;
  return {
    zones,
    nameServers: nameServers.length > 0 ? nameServers : [`ns.${zones[0]}`],
    addresses,
    service: service && addresses.length === 0 ? readService(service) : undefined,
    mailbox: hostmaster && readMailbox(hostmaster),
    negativeTtl: Math.floor(values['embedded-negative-ttl'] / 1000),
  };
}
