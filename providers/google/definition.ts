import type { ProviderDefinition } from '../../src/provider/definition.ts';
import { flags } from './flags.ts';

export const definition: ProviderDefinition<typeof flags> = {
  names: ['google'],
  title: 'Google Cloud DNS',
  flags,
  load() {
    // Google's library reads this variable as it loads, and would then print access tokens.
    delete process.env.GOOGLE_SDK_NODE_LOGGING;
    return import('./index.ts');
  },
};
