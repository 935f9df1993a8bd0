import type { ProviderDefinition } from '../../src/provider/definition.ts';
import { flags } from './flags.ts';

export const definition: ProviderDefinition<typeof flags> = {
  names: ['embedded'],
  title: 'Embedded name server',
  flags,
  defaults: { ttl: '5' },
  load: () => import('./index.ts'),
};
