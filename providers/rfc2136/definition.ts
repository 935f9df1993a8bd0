import type { ProviderDefinition } from '../../src/provider/definition.ts';
import { flags } from './flags.ts';

export const definition: ProviderDefinition<typeof flags> = {
  names: ['rfc2136'],
  title: 'RFC 2136',
  flags,
  load: () => import('./index.ts'),
};
