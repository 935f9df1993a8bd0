import { UsageError } from '../../src/base/errors.ts';
import type { FlagValues } from '../../src/provider/flags.ts';
import { parseHttpUrl } from '../../src/provider/http.ts';
import type { Provider, ProviderContext } from '../../src/provider/provider.ts';
import { CloudflareApi } from './api.ts';
import type { flags } from './flags.ts';
import { CloudflareProvider } from './provider.ts';

export function createProvider(values: FlagValues<typeof flags>, context: ProviderContext): Provider {
  const token = values['cloudflare-api-token']?.trim().replace(/^Bearer\s+/i, '');
  if (!token) {
    throw new UsageError('Cloudflare needs an API token; set CF_API_TOKEN or pass --cloudflare-api-token-file.');
  }
  if (/[^\x21-\x7e]|["']/.test(token)) {
    throw new UsageError('The Cloudflare API token holds a space, a quote or a special character; copy it again.');
  }
  const { origin, pathname } = parseHttpUrl('cloudflare-base-url', values['cloudflare-base-url']);
  const api = new CloudflareApi(token, origin + pathname, values['cloudflare-dns-records-per-page']);
  return new CloudflareProvider(api, context, {
    proxiedByDefault: values['cloudflare-proxied'],
    requestLimit: values['cloudflare-request-limit'],
  });
}
