import { flags } from '../../providers/cloudflare/flags.ts';
import { describeContract } from '../contract/suite.ts';
import { cloudflareProvider } from '../fakes/cloudflare-provider.ts';

describeContract('Cloudflare, your own zone', async () => {
  const { PODDNS_LIVE_ZONE: zoneName, CF_API_TOKEN: token } = process.env;
  if (!zoneName || !token) throw new Error('Set PODDNS_LIVE_ZONE to a scratch zone, and CF_API_TOKEN.');
  const baseUrl = process.env.CLOUDFLARE_BASE_URL ?? flags['cloudflare-base-url'].default;
  const values = { 'cloudflare-dns-records-per-page': 20, 'cloudflare-request-limit': 1200 };
  const context = { domainFilter: { include: [zoneName], exclude: [] } };
  return {
    zoneName,
    createProvider: () => cloudflareProvider({ baseUrl, token }, values, context),
    refusedSet: (name) => ({ name, type: 'A', ttl: 120, values: ['192.0.2.256'] }),
    setsForSeveralPages: 45,
    stop: async () => {},
  };
});
