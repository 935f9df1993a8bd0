import type { ProviderDefinition } from '../../src/provider/definition.ts';
import { flags } from './flags.ts';

export const definition: ProviderDefinition<typeof flags> = {
  names: ['cloudflare'],
  title: 'Cloudflare',
  flags,
  annotations: { 'cloudflare-proxied': 'proxy' },
  load: () => import('./index.ts'),
};
