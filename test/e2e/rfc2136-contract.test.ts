import { describeContract } from '../providers/suite.ts';
import { startBind } from '../lab/bind.ts';
import { startKnot } from '../lab/knot.ts';
import { startPowerDns } from '../lab/powerdns.ts';
import type { Primary } from '../lab/primary.ts';
import type { ContractTarget } from '../providers/harness.ts';
import { oversizedSet, rfc2136Provider, ZONE } from '../support/rfc2136.ts';

const target = (
  server: Primary,
  refusedSet: ContractTarget['refusedSet'],
  setsForSeveralPages = 4000,
): ContractTarget => ({
  zoneName: ZONE,
  createProvider: () => rfc2136Provider(server),
  refusedSet,
  setsForSeveralPages,
  stop: () => server.stop(),
});

const mailSet = (name: string) => ({ name, type: 'MX', ttl: 120, values: ['\\# 3 000a00'] });

describeContract('rfc2136 on BIND', async () => target(await startBind({ zones: [ZONE] }), oversizedSet));

describeContract('rfc2136 on Knot', async () =>
  target(await startKnot({ zone: ZONE, updateRule: ['update-type: [A, AAAA, CNAME, SRV, TXT]'] }), mailSet),
);

describeContract('rfc2136 on PowerDNS', async () => {
  const server = await startPowerDns({ zone: ZONE });
  // PowerDNS has no setting that refuses one record, so its database does.
  await server.sql(`CREATE TRIGGER refuse BEFORE INSERT ON records WHEN NEW.name LIKE 'refused.%'
    BEGIN SELECT RAISE(ABORT, 'refused'); END;`);
  // It sends 100 records in each message of a transfer.
  return target(server, oversizedSet, 500);
});
