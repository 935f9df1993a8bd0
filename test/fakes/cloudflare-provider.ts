import { createProvider } from '../../providers/cloudflare/index.ts';
import type { ProviderContext } from '../../src/provider/provider.ts';

type Values = Parameters<typeof createProvider>[0];

/** The real provider, pointed at a stand-in. Its pacing is lifted, so that tests do not wait for it. */
export function cloudflareProvider(
  server: { baseUrl: string; token: string },
  values: Partial<Values> = {},
  context: Partial<ProviderContext> = {},
) {
  return createProvider(
    {
      'cloudflare-api-token': server.token,
      'cloudflare-base-url': server.baseUrl,
      'cloudflare-proxied': false,
      'cloudflare-dns-records-per-page': 5000,
      'cloudflare-request-limit': 1_000_000,
      ...values,
    },
    { domainFilter: { include: [], exclude: [] }, zoneIds: [], ...context },
  );
}
