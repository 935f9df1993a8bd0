import type { FlagSet } from '../../src/provider/flags.ts';

export const flags = {
  'aws-zone-type': {
    kind: 'text',
    choices: ['public', 'private'],
    description: 'Use only hosted zones of this type',
  },
  'aws-zone-tags': {
    kind: 'list',
    placeholder: 'key[=value]',
    description: 'Use only hosted zones that have all of these tags',
  },
  'aws-profile': {
    kind: 'text',
    placeholder: 'name',
    description: 'Take credentials from this profile of the shared AWS files',
  },
  'aws-assume-role': {
    kind: 'text',
    placeholder: 'arn',
    description: 'Assume this IAM role, for zones in another account',
  },
  'aws-assume-role-external-id': {
    kind: 'secret',
    description: 'The external id that the role of --aws-assume-role asks for',
  },
  'aws-batch-change-size': {
    kind: 'integer',
    default: '1000',
    min: 10,
    description: 'The most DELETEs and CREATEs in one Route 53 request',
  },
  'aws-requests-per-second': {
    kind: 'integer',
    min: 1,
    max: 10,
    description: "Use only this many of the account's 10 Route 53 requests a second",
  },
  'aws-changes-per-second': {
    kind: 'integer',
    min: 1,
    max: 100,
    description: "Use only this many of the account's 100 Route 53 changes a second",
  },
} as const satisfies FlagSet;
