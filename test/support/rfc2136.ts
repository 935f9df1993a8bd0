import type { flags } from '../../providers/rfc2136/flags.ts';
import { createProvider } from '../../providers/rfc2136/index.ts';
import type { FlagValues } from '../../src/provider/flags.ts';
import type { Bind } from '../lab/bind.ts';

export const ZONE = 'example.com';
export type Rfc2136Settings = Partial<FlagValues<typeof flags>>;

/** A provider for `ZONE` on the lab's BIND or on the stand-in. */
export function rfc2136Provider(
  { host, port, key }: Pick<Bind, 'host' | 'port' | 'key'>,
  settings: Rfc2136Settings = {},
) {
  return createProvider(
    {
      'rfc2136-host': host,
      'rfc2136-port': port,
      'rfc2136-zone': [ZONE],
      'rfc2136-tsig-keyname': key.name,
      'rfc2136-tsig-secret': key.secret,
      'rfc2136-tsig-secret-alg': key.algorithm as 'hmac-sha256',
      'rfc2136-insecure': false,
      'rfc2136-min-ttl': 0,
      'rfc2136-batch-change-size': undefined,
      ...settings,
    },
    { domainFilter: { include: [], exclude: [] }, zoneIds: [] },
  );
}

/** More values than BIND's default max-records-per-type. */
export const oversizedSet = (name: string) => ({
  name,
  type: 'A',
  ttl: 120,
  values: Array.from({ length: 101 }, (_, index) => `192.0.2.${index}`).sort(),
});
