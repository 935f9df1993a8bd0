import { devNull } from 'node:os';
import type { flags } from '../../providers/route53/flags.ts';
import type { FlagValues } from '../../src/provider/flags.ts';
import type { Provider, ProviderContext } from '../../src/provider/provider.ts';

export const DUMMY_KEY_ID = 'AKIADUMMYDUMMYDUMMY0';
export const DUMMY_SECRET = 'dummy-secret-access-key';

/** Points the AWS SDK at `url` with dummy keys, and blanks whatever could lead it to a real account. */
export function awsEnv(url: string): Record<string, string> {
  return {
    AWS_ENDPOINT_URL: url,
    AWS_ENDPOINT_URL_ROUTE_53: url,
    AWS_ENDPOINT_URL_STS: url,
    AWS_IGNORE_CONFIGURED_ENDPOINT_URLS: 'false',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: DUMMY_KEY_ID,
    AWS_SECRET_ACCESS_KEY: DUMMY_SECRET,
    AWS_SESSION_TOKEN: '',
    AWS_PROFILE: '',
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    AWS_WEB_IDENTITY_TOKEN_FILE: '',
    AWS_ROLE_ARN: '',
    AWS_CONTAINER_CREDENTIALS_FULL_URI: '',
    AWS_CONTAINER_CREDENTIALS_RELATIVE_URI: '',
  };
}

export interface ProviderOptions extends Partial<ProviderContext> {
  flags?: Partial<FlagValues<typeof flags>>;
  env?: Record<string, string>;
}

/** The real provider in this process. The SDK reads the environment, so only one `url` can be in use at a time. */
export async function route53Provider(url: string, options: ProviderOptions = {}): Promise<Provider> {
  const { flags, env, ...context } = options;
  Object.assign(process.env, awsEnv(url), env);
  const { createProvider } = await import('../../providers/route53/index.ts');
  const values = { 'aws-zone-tags': [], 'aws-batch-change-size': 1000, ...flags };
  return createProvider(values as Parameters<typeof createProvider>[0], {
    domainFilter: { include: [], exclude: [] },
    zoneIds: [],
    ...context,
  });
}
