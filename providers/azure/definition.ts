import type { ProviderDefinition } from '../../src/provider/definition.ts';
import { flags } from './flags.ts';

export const definition: ProviderDefinition<typeof flags> = {
  names: ['azure', 'azure-private-dns'],
  synonyms: { 'azure-dns': 'azure' },
  title: 'Azure DNS and Azure Private DNS',
  flags,
  secretVariables: ['AZURE_CLIENT_SECRET'],
  load: () => import('./index.ts'),
};
