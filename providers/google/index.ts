import { UsageError } from '../../src/base/errors.ts';
import type { FlagValues } from '../../src/provider/flags.ts';
import { fetchBounded, parseHttpUrl } from '../../src/provider/http.ts';
import type { Provider, ProviderContext } from '../../src/provider/provider.ts';
import { Api } from './api.ts';
import { check } from './check.ts';
import { Credentials, type Transport } from './credentials.ts';
import type { flags } from './flags.ts';
import { ProjectLimits, requestQuota } from './limits.ts';
import { RecordReader } from './read.ts';
import { storedForm } from './wire.ts';
import { apply, isDone, weigh } from './write.ts';
import { findZones } from './zones.ts';

/** A project's id or number. Old ids start with a domain, as in `example.com:dns`. */
const PROJECT = /^([a-z\d][a-z\d.-]*:)?[a-z\d][a-z\d-]*$/;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export function createProvider(
  values: FlagValues<typeof flags>,
  context: ProviderContext,
  transport: Transport = fetchBounded,
): Provider {
  const credentials = new Credentials(checkedProject(values['google-project']), transport);
  const api = new Api(checkedEndpoint(values['google-endpoint']), credentials, transport);
  const limits = new ProjectLimits(api, values['google-batch-change-size']);
  const reader = new RecordReader(api);

  return {
    name: 'google',
    capabilities: { sharedSets: true, setIdentifiers: false },
    quotas: { requests: requestQuota(values['google-requests-per-minute']) },
    async listZones(caller) {
      const zones = await findZones(api, context, values['google-zone-visibility'], caller);
      await limits.refresh(caller);
      return zones.map((zone) => ({ ...zone, ...limits.ofZone }));
    },
    listRecords: async (zone, caller) => ({ sets: await reader.readZone(zone, caller) }),
    readNames: (zone, names, caller) => reader.readNames(zone, names, caller),
    storedForm: (zone, set) => storedForm(zone, set, limits.ofSet),
    weigh,
    apply: (zone, changes, caller) => apply(api, reader, zone, changes, caller),
    isLive: (receipt, caller) => isDone(api, receipt, caller),
    check: (zones, caller) => check(api, limits, zones, caller),
  };
}

function checkedProject(project: string | undefined): string | undefined {
  if (project === undefined || PROJECT.test(project)) return project;
  throw new UsageError(
    "--google-project is not a project's id; give the id, such as my-project-123456, rather than the display name.",
  );
}

function checkedEndpoint(typed: string): string {
  const { protocol, hostname, origin, pathname } = parseHttpUrl('google-endpoint', typed);
  if (protocol === 'http:' && !LOOPBACK.test(hostname)) {
    throw new UsageError('--google-endpoint would send the access token unencrypted; give an https:// address.');
  }
  return origin + pathname.replace(/\/+$/, '');
}
