import { cloudflareProvider } from '../fakes/cloudflare-provider.ts';
import { startCloudflare, type CloudflareOptions } from '../fakes/cloudflare.ts';
import { describeContract } from './suite.ts';

const servers: Record<string, CloudflareOptions> = {
  'the Free plan': { zones: [{ name: 'example.com', plan: 'free' }] },
  'a server that returns more than was asked for': { nameFilters: 'ignored' },
  'a server that joins name filters by "and"': { nameFilters: 'and' },
};

for (const [title, options] of Object.entries(servers)) {
  describeContract(`Cloudflare stand-in, ${title}`, async () => {
    const server = await startCloudflare({ requestLimit: Infinity, largestPage: 20, ...options });
    return {
      zoneName: 'example.com',
      createProvider: () => cloudflareProvider(server),
      refusedSet: (name) => ({ name, type: 'CNAME', ttl: 60, values: [`${name}.`] }),
      setsForSeveralPages: 90,
      stop: server.stop,
    };
  });
}
