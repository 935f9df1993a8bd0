import { webhookProvider } from '../fakes/webhook-provider.ts';
import { startWebhook, type WebhookOptions } from '../fakes/webhook.ts';
import { describeContract } from './suite.ts';

const sidecars: Record<string, WebhookOptions> = {
  plain: {},
  'raising TTLs, adding properties, hiding SRV and splitting sets': {
    shortestTtl: 900,
    hiddenTypes: ['SRV'],
    splitsValues: true,
    adjust: (endpoint) => ({ ...endpoint, providerSpecific: [{ name: 'webhook/region', value: 'global' }] }),
  },
};

for (const [title, options] of Object.entries(sidecars)) {
  describeContract(`webhook stand-in, ${title}`, async () => {
    const server = await startWebhook(options);
    return {
      zoneName: 'example.com',
      createProvider: () => webhookProvider(server.url),
      refusedSet(name) {
        server.refusedNames.add(name);
        return { name, type: 'A', ttl: 60, values: ['192.0.2.1'] };
      },
      setsForSeveralPages: 450,
      stop: server.stop,
    };
  });
}
