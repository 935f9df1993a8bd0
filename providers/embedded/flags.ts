import type { FlagSet } from '../../src/provider/flags.ts';

export const flags = {
  'embedded-zone': { kind: 'list', placeholder: 'zone', description: "Zones of this replica's own name server" },
  'embedded-name-server': {
    kind: 'list',
    placeholder: 'name',
    description: 'Names for the NS records (default: ns in the first zone)',
  },
  'embedded-address': {
    kind: 'list',
    placeholder: 'address',
    description: 'Addresses at which resolvers reach the name servers (default: those of --embedded-service)',
  },
  'embedded-service': {
    kind: 'text',
    placeholder: 'namespace/name',
    description: 'The Service in front of the name servers',
  },
  'embedded-hostmaster': {
    kind: 'text',
    placeholder: 'email',
    description: 'Contact in the SOA record (default: hostmaster at the zone)',
  },
  'embedded-negative-ttl': {
    kind: 'duration',
    default: '5s',
    max: 86_400_000,
    description: 'How long resolvers remember that a name is missing',
  },
  'embedded-port': { kind: 'integer', default: '1053', min: 1, max: 65_535, description: "BIND's port on 127.0.0.1" },
  'embedded-session-key': {
    kind: 'text',
    default: '/var/cache/bind/session.key',
    placeholder: 'file',
    description: 'The key file that BIND writes when it starts',
  },
} as const satisfies FlagSet;
