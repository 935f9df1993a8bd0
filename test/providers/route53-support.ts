import type { Properties, RecordSet } from '../../src/dns/record-set.ts';
import { ProviderClient } from '../../src/provider/client.ts';
import type { Provider } from '../../src/provider/provider.ts';
import type { ProviderOptions } from '../fakes/route53-env.ts';
import { route53Provider, startRoute53, type FakeRoute53, type Route53Options } from '../fakes/route53.ts';
import { ZoneClient } from './client.ts';

/** Gives each test of a file its own stand-in and clients, and closes them afterwards. */
export function useRoute53() {
  const providers: Provider[] = [];
  let aws: FakeRoute53 | undefined;
  afterEach(async () => {
    for (const provider of providers.splice(0)) provider.close?.();
    await aws?.stop();
  });

  async function provider(options?: ProviderOptions) {
    providers.push(await route53Provider(aws!.url, options));
    return providers.at(-1)!;
  }
  return {
    provider,
    start: async (options?: Route53Options) => (aws = await startRoute53({ throttle: false, ...options })),
    /** A client on example.com. The call log starts empty. */
    async connect(options?: ProviderOptions) {
      const client = await ZoneClient.open(await provider(options), 'example.com');
      aws!.calls.length = 0;
      return client;
    },
    async zones(options?: ProviderOptions) {
      const made = await provider(options);
      return made.listZones(new ProviderClient(made).caller());
    },
  };
}

export function address(host: string, ...last: number[]): RecordSet {
  return { name: `${host}.example.com`, type: 'A', ttl: 30, values: last.map((octet) => `192.0.2.${octet}`) };
}

export function markerFor(set: RecordSet, owner = 'us'): RecordSet {
  const values = [`heritage=external-dns,external-dns/owner=poddns-${owner}`];
  return { ...set, name: `${set.type.toLowerCase()}-${set.name}`, type: 'TXT', ttl: 300, values };
}

export function routed(set: RecordSet, setIdentifier: string | undefined, properties: Properties): RecordSet {
  return { ...set, setIdentifier, properties };
}
