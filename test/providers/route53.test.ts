import { route53Provider, startRoute53 } from '../fakes/route53.ts';
import { describeContract } from './suite.ts';

describeContract('Route 53 stand-in', async () => {
  // Each of the suite's clients paces itself as if it had the account alone. Pacing has its own tests.
  const aws = await startRoute53({ throttle: false });
  return {
    zoneName: 'example.com',
    createProvider: () => route53Provider(aws.url),
    refusedSet(name) {
      aws.zone.protect(name);
      return { name, type: 'A', ttl: 60, values: ['192.0.2.1'] };
    },
    setsForSeveralPages: 700,
    stop: () => aws.stop(),
  };
});
