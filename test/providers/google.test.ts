import { googleProvider } from '../fakes/google-provider.ts';
import { READINGS } from '../fakes/google-zone.ts';
import { startGoogle } from '../fakes/google.ts';
import { describeContract } from './suite.ts';

for (const reading of READINGS.slice(0, 2)) {
  describeContract(`Cloud DNS stand-in ${JSON.stringify(reading)}`, async () => {
    const google = await startGoogle({ reading, pageSize: 50 });
    return {
      zoneName: 'example.com',
      createProvider: () => googleProvider(google.env),
      refusedSet(name) {
        google.dns.zone.refusedNames.add(`${name}.`);
        return { name, type: 'A', ttl: 60, values: ['192.0.2.1'] };
      },
      setsForSeveralPages: 120,
      stop: () => google.stop(),
    };
  });
}
