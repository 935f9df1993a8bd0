import type { ProviderDefinition } from '../../src/provider/definition.ts';
import { flags } from './flags.ts';

export const definition: ProviderDefinition<typeof flags> = {
  names: ['route53'],
  title: 'Route 53',
  flags,
  synonyms: { aws: 'route53' },
  annotations: {
    'aws-weight': 'routing',
    'aws-region': 'routing',
    'aws-failover': 'routing',
    'aws-geolocation-continent-code': 'routing',
    'aws-geolocation-country-code': 'routing',
    'aws-geolocation-subdivision-code': 'routing',
    'aws-health-check-id': 'routing',
    'aws-multi-value-answer': 'multi-value',
  },
  secretVariables: ['AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN'],
  load: () => import('./index.ts'),
};
