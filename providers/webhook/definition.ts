import type { ProviderDefinition } from '../../src/provider/definition.ts';
import { flags } from './flags.ts';

export const definition: ProviderDefinition<typeof flags> = {
  names: ['webhook'],
  title: 'Webhook',
  flags,
  load: () => import('./index.ts'),
};
