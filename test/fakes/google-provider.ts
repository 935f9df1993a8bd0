import type { Transport } from '../../providers/google/credentials.ts';
import { createProvider } from '../../providers/google/index.ts';
import type { ProviderContext } from '../../src/provider/provider.ts';

export interface GoogleSettings {
  values?: Partial<Parameters<typeof createProvider>[0]>;
  context?: Partial<ProviderContext>;
  transport?: Transport;
}

/** The real provider in a stand-in's environment. Its pacing is lifted, so that tests do not wait for it. */
export function googleProvider(env: Record<string, string>, { values, context, transport }: GoogleSettings = {}) {
  Object.assign(process.env, env);
  return createProvider(
    {
      'google-project': undefined,
      'google-zone-visibility': undefined,
      'google-batch-change-size': 1000,
      'google-batch-change-interval': undefined,
      'google-requests-per-minute': 1_000_000,
      'google-endpoint': env.PODDNS_GOOGLE_ENDPOINT,
      ...values,
    },
    { name: 'google', domainFilter: { include: [], exclude: [] }, zoneIds: [], ...context },
    transport,
  );
}
