import { webhookProvider } from '../fakes/webhook-provider.ts';
import { SIDECARS, startWebhook, type WebhookOptions } from '../fakes/webhook.ts';
import { describeContract } from './suite.ts';

const sidecars: Record<string, WebhookOptions> = {
  plain: {},
  'deleting first and stopping at a failure': { deletesFirst: true },
  // Its only way to refuse a set is to drop it in adjustendpoints.
  'hiding failures': { hidesFailures: true, adjust: (it) => (it.dnsName.startsWith('refused.') ? undefined : it) },
  'like STACKIT': SIDECARS.stackit,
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
