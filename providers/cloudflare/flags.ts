import type { FlagSet } from '../../src/provider/flags.ts';

export const flags = {
  'cloudflare-api-token': {
    kind: 'secret',
    description: 'API token with the permissions Zone Read and DNS Edit',
    env: ['CF_API_TOKEN', 'CLOUDFLARE_API_TOKEN'],
  },
  'cloudflare-proxied': {
    kind: 'switch',
    description: "Send traffic through Cloudflare's proxy unless a Service's cloudflare-proxied annotation is false",
  },
  'cloudflare-dns-records-per-page': {
    kind: 'integer',
    description: 'Records to ask for in one page of a listing',
    default: '5000',
    min: 20,
    max: 5000,
  },
  'cloudflare-request-limit': {
    kind: 'integer',
    description: 'Most requests in any five minutes; lower it when other programs use the same Cloudflare user',
    default: '1200',
    min: 30,
  },
  'cloudflare-base-url': {
    kind: 'text',
    description: "Address of Cloudflare's API",
    default: 'https://api.cloudflare.com/client/v4',
    placeholder: 'url',
    env: ['CLOUDFLARE_BASE_URL'],
  },
} as const satisfies FlagSet;
