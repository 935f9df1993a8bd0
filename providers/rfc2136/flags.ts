import type { FlagSet } from '../../src/provider/flags.ts';

export const flags = {
  'rfc2136-host': { kind: 'text', placeholder: 'host', description: 'Name or address of the primary name server' },
  'rfc2136-port': { kind: 'integer', default: '53', min: 1, max: 65_535, description: 'Its TCP port' },
  'rfc2136-zone': { kind: 'list', placeholder: 'zone', description: 'Zones to update on that server' },
  'rfc2136-tsig-keyname': { kind: 'text', placeholder: 'name', description: 'Name of the TSIG key' },
  'rfc2136-tsig-secret': { kind: 'secret', description: 'Secret of the TSIG key, in base64' },
  'rfc2136-tsig-secret-alg': {
    kind: 'text',
    default: 'hmac-sha256',
    choices: ['hmac-sha1', 'hmac-sha224', 'hmac-sha256', 'hmac-sha384', 'hmac-sha512'],
    description: 'Algorithm of the TSIG key',
  },
  'rfc2136-insecure': { kind: 'switch', description: 'Send unsigned requests and trust unsigned replies' },
  'rfc2136-min-ttl': { kind: 'duration', default: '0s', description: 'Raise shorter TTLs to this' },
  'rfc2136-batch-change-size': {
    kind: 'integer',
    min: 1,
    description: 'Most record sets in one update, not counting markers (default: as many as fit)',
  },
} as const satisfies FlagSet;
