import type { FlagSet } from '../../src/provider/flags.ts';

export const USUAL_CONFIG_FILE = '/etc/kubernetes/azure.json';

export const flags = {
  'azure-config-file': {
    kind: 'text',
    description: `external-dns's azure.json; by default ${USUAL_CONFIG_FILE}, if it exists`,
    placeholder: 'path',
  },
  'azure-subscription-id': {
    kind: 'text',
    description: 'Subscription that holds the zones, in place of the one in azure.json',
    placeholder: 'id',
  },
  'azure-resource-group': {
    kind: 'text',
    description: 'Resource group that holds the zones, in place of the one in azure.json',
    placeholder: 'name',
  },
  'azure-user-assigned-identity-client-id': {
    kind: 'text',
    description: 'Client id of the managed identity to sign in as, in place of the one in azure.json',
    placeholder: 'id',
  },
  'azure-rate-percent': {
    kind: 'integer',
    description: "Share of Azure's request rates to use; lower it when other programs write to the same zones",
    default: '100',
    min: 10,
  },
  'azure-sets-per-page': {
    kind: 'integer',
    description: 'Record sets to ask for in one page of a listing',
    default: '1000',
    min: 5,
    max: 1000,
  },
} as const satisfies FlagSet;
