// The parts of the AWS SDK that poddns uses.

export {
  ChangeResourceRecordSetsCommand,
  GetChangeCommand,
  GetHostedZoneLimitCommand,
  ListHostedZonesCommand,
  ListResourceRecordSetsCommand,
  ListTagsForResourcesCommand,
  Route53Client,
} from '@aws-sdk/client-route-53';
export { defaultProvider } from '@aws-sdk/credential-provider-node';
export { Transport } from './transport.ts';

export const loadCredentials = (): Promise<typeof import('./credentials.ts')> => import('./credentials.ts');
