import type { FlagSet } from '../../src/provider/flags.ts';

export const flags = {
  'webhook-provider-url': {
    kind: 'text',
    description: "Address of a sidecar that speaks external-dns's webhook protocol",
    default: 'http://localhost:8888',
    placeholder: 'url',
  },
  'webhook-provider-read-timeout': {
    kind: 'duration',
    description: 'How long the sidecar may take to answer a read',
    default: '30s',
  },
  'webhook-provider-write-timeout': {
    kind: 'duration',
    description: 'How long the sidecar may take to apply changes, up to 30s',
    default: '30s',
  },
  'webhook-omit-final-dot': {
    kind: 'switch',
    description: "Send SRV and PTR targets without their final dot, for a sidecar that refuses it, such as MikroTik's",
  },
} as const satisfies FlagSet;
