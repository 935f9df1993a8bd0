import { tempDir } from '../lab/process.ts';
import { zonefileProvider } from '../support/zonefile.ts';
import { describeContract } from './suite.ts';

describeContract('zonefile', async () => {
  const folder = tempDir('zonefile');
  return {
    zoneName: 'example.com',
    createProvider: () => zonefileProvider(folder),
    refusedSet: (name) => ({ name, type: 'A', ttl: 120, values: ['not an address'] }),
    setsForSeveralPages: 2000,
    stop: async () => {},
  };
});
