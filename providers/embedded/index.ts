import { createHash } from 'node:crypto';
import type { RecordSet } from '../../src/dns/record-set.ts';
import type { FlagValues } from '../../src/provider/flags.ts';
import { zonesNamed } from '../../src/provider/plain-dns.ts';
import type {
  Caller,
  CheckResult,
  Provider,
  ProviderContext,
  ReplicaServer,
  Zone,
} from '../../src/provider/provider.ts';
import { CHANGE_BYTES, Rfc2136Provider } from '../rfc2136/index.ts';
import { NameServer } from '../rfc2136/name-server.ts';
import { chooseNameServers, query, readNameServers, writeApex } from './apex.ts';
import { checkDelegation } from './delegation.ts';
import type { flags } from './flags.ts';
import { readSessionKey } from './session-key.ts';
import { readSettings, type Settings } from './settings.ts';

/** The BIND in this replica's own pod. Records reach it by RFC 2136, over loopback. */
class EmbeddedProvider extends Rfc2136Provider {
  override readonly name = 'embedded';
  override readonly capabilities = { sharedSets: true, setIdentifiers: false, isPerReplica: true };
  readonly replicaServer: ReplicaServer;

  constructor(
    server: NameServer,
    keyFile: string,
    private readonly settings: Settings,
    private readonly context: ProviderContext,
  ) {
    super(server, zonesNamed(settings.zones, context, { bytes: CHANGE_BYTES }), 0);
    this.replicaServer = {
      service: settings.service,
      async currentRun(caller) {
        for (const zone of settings.zones) await query(server, zone, 'SOA', caller);
        // The key is read last, so that a restart during the queries counts as one.
        return createHash('sha256').update(readSessionKey(keyFile).secret).digest('hex');
      },
      async announce(addresses, caller) {
        const wanted = chooseNameServers(settings, addresses);
        for (const zone of settings.zones) await writeApex(server, zone, wanted, settings, caller);
      },
    };
  }

  override storedForm(zone: Zone, set: RecordSet): RecordSet | string {
    // Whoever sets the name server's address answers for the whole zone.
    if (this.settings.nameServers.includes(set.name))
      return `${set.name} is the name server's own name; choose another.`;
    return super.storedForm(zone, set);
  }

  async check(zones: readonly Zone[], caller: Caller): Promise<CheckResult[]> {
    const results = zones.map(async ({ name }) => {
      const nameServers = await readNameServers(this.server, name, this.settings, caller);
      return checkDelegation({ name, nameServers }, this.context.resolvers ?? []);
    });
    return (await Promise.all(results)).flat();
  }
}

export function createProvider(values: FlagValues<typeof flags>, context: ProviderContext): Provider {
  const keyFile = values['embedded-session-key'];
  const key = (): ReturnType<typeof readSessionKey> => readSessionKey(keyFile);
  const server = new NameServer('127.0.0.1', values['embedded-port'], key, 'see the log of the container "bind"');
  return new EmbeddedProvider(server, keyFile, readSettings(values), context);
}
