import { readFlags } from '../../src/cli/flag-values.ts';
import { openProvider } from '../../src/cli/session.ts';
import { describeContract } from '../providers/suite.ts';
import { oversizedSet } from '../support/rfc2136.ts';

/** Enough for a second page or message, and few enough for the smallest quota. */
const SETS_FOR_SEVERAL_PAGES = {
  azure: 12,
  'azure-private-dns': 12,
  route53: 320,
  cloudflare: 45,
  google: 1100,
  rfc2136: 2000,
  webhook: 45,
  zonefile: 45,
};

describeContract('your own zone', async () => {
  const { PODDNS_LIVE_ZONE: zoneName, PODDNS_PROVIDER: provider } = process.env;
  if (!zoneName || !provider)
    throw new Error("Set PODDNS_LIVE_ZONE to a scratch zone, PODDNS_PROVIDER, and that provider's variables.");
  const settings = {
    'domain-filter': [zoneName],
    'rfc2136-zone': [zoneName],
    'azure-sets-per-page': ['5'],
    'cloudflare-dns-records-per-page': ['20'],
  };
  const flags = readFlags(new Map(Object.entries(settings)), process.env);
  return {
    zoneName,
    createProvider: () => openProvider(flags),
    // The DNS wire format cannot carry a malformed address.
    refusedSet:
      flags.provider === 'rfc2136' ? oversizedSet : (name) => ({ name, type: 'A', ttl: 120, values: ['192.0.2.256'] }),
    setsForSeveralPages: SETS_FOR_SEVERAL_PAGES[flags.provider],
    stop: async () => {},
  };
});
