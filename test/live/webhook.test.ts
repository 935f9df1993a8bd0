import { describeContract } from '../contract/suite.ts';
import { webhookProvider } from '../fakes/webhook-provider.ts';

describeContract('webhook, your own sidecar', async () => {
  const { PODDNS_LIVE_ZONE: zoneName, PODDNS_WEBHOOK_PROVIDER_URL: url } = process.env;
  if (!zoneName || !url) throw new Error('Set PODDNS_LIVE_ZONE to a scratch zone, and PODDNS_WEBHOOK_PROVIDER_URL.');
  return {
    zoneName,
    createProvider: () => webhookProvider(url, [zoneName]),
    refusedSet: (name) => ({ name, type: 'A', ttl: 120, values: ['192.0.2.256'] }),
    setsForSeveralPages: 45,
    stop: async () => {},
  };
});
