import { describeContract } from '../providers/suite.ts';
import { startBind } from '../lab/bind.ts';
import { oversizedSet, rfc2136Provider, ZONE } from '../support/rfc2136.ts';

describeContract('rfc2136 on BIND', async () => {
  const bind = await startBind({ zones: [ZONE] });
  return {
    zoneName: ZONE,
    createProvider: () => rfc2136Provider(bind),
    refusedSet: oversizedSet,
    setsForSeveralPages: 4000,
    stop: () => bind.stop(),
  };
});
