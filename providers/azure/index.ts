import { systemClock, type Clock } from '../../src/base/clock.ts';
import type { FlagValues } from '../../src/provider/flags.ts';
import { fetchBounded } from '../../src/provider/http.ts';
import type { Provider, ProviderContext } from '../../src/provider/provider.ts';
import { AzureApi } from './api.ts';
import { readConfig } from './config.ts';
import type { flags } from './flags.ts';
import { AzureProvider } from './provider.ts';
import { PRIVATE_DNS, PUBLIC_DNS } from './services.ts';
import { Tokens, type Transport } from './tokens.ts';

/** What the provider takes from its process. A simulation gives it others. */
export interface Runtime {
  readonly env: NodeJS.ProcessEnv;
  readonly clock: Clock;
  readonly transport: Transport;
}

export function createProvider(
  values: FlagValues<typeof flags>,
  context: ProviderContext,
  { env, clock, transport }: Runtime = { env: process.env, clock: systemClock, transport: fetchBounded },
): Provider {
  const config = readConfig(values, env);
  const service = context.name === PRIVATE_DNS.provider ? PRIVATE_DNS : PUBLIC_DNS;
  const api = new AzureApi(service, config, new Tokens(config, transport, clock), transport, clock);
  return new AzureProvider(api, context, clock);
}
