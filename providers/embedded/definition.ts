import type { ProviderDefinition } from '../../src/provider/definition.ts';
import { flags } from './flags.ts';

export const definition: ProviderDefinition<typeof flags> = {
  names: ['embedded'],
  title: 'Embedded name server',
  flags,
  // A missing name is cached no longer than a parked one, so parking would only make old and new replicas differ.
  defaults: { ttl: '5', linger: '0' },
  load: () => import('./index.ts'),
};
