import type { FlagSet } from '../../src/provider/flags.ts';

export const flags = {
  'zonefile-dir': {
    kind: 'text',
    placeholder: 'folder',
    description: 'Folder that holds one <zone>.zone for each --domain-filter',
  },
} as const satisfies FlagSet;
