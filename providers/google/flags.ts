import type { FlagSet } from '../../src/provider/flags.ts';

export const flags = {
  'google-project': {
    kind: 'text',
    placeholder: 'id',
    description: 'The project that holds the zones; by default, that of the key file or of the cluster',
  },
  'google-zone-visibility': {
    kind: 'text',
    choices: ['public', 'private'],
    description: 'Use only managed zones with this visibility',
  },
  'google-batch-change-size': {
    kind: 'integer',
    default: '1000',
    description: "The most additions and deletions in one Cloud DNS change; 0 leaves only the project's limits",
  },
  'google-batch-change-interval': {
    kind: 'duration',
    description: "Ignored, so that external-dns's arguments work; use --google-requests-per-minute",
  },
  'google-requests-per-minute': {
    kind: 'integer',
    default: '300',
    min: 60,
    description: "The most Cloud DNS requests in any minute; keep it within the project's read and write quotas",
  },
  'google-endpoint': {
    kind: 'text',
    default: 'https://dns.googleapis.com/dns/v1',
    placeholder: 'url',
    description: 'Address of the Cloud DNS API',
  },
} as const satisfies FlagSet;
