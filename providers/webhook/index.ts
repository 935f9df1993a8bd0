import type { FlagValues } from '../../src/provider/flags.ts';
import { parseHttpUrl } from '../../src/provider/http.ts';
import type { Provider, ProviderContext } from '../../src/provider/provider.ts';
import type { flags } from './flags.ts';
import { WebhookProvider } from './provider.ts';
import { Quirks } from './quirks.ts';
import { Sidecar } from './sidecar.ts';

export function createProvider(values: FlagValues<typeof flags>, context: ProviderContext): Provider {
  const sidecar = new Sidecar(parseHttpUrl('webhook-provider-url', values['webhook-provider-url']), {
    readMs: values['webhook-provider-read-timeout'],
    writeMs: Math.ceil(values['webhook-provider-write-timeout']),
  });
  return new WebhookProvider(sidecar, context, new Quirks(values['webhook-omit-final-dot']));
}
