import { startAzure } from '../fakes/azure-server.ts';
import type { Kind } from '../fakes/azure-zone.ts';
import { ACCOUNT } from '../fakes/azure.ts';
import { parseLine } from './product-zones.ts';

/** The `ProductZone` of each Azure service. */
export async function azureZone(kind: Kind) {
  const server = await startAzure({ kind });
  const { zone } = server;
  return {
    server,
    flags: server.flags,
    // poddns takes the secret from azure.json. Naming it here has every run's output searched for it.
    env: { ...server.env, SECRET_IN_AZURE_JSON: ACCOUNT.secret },
    seed(lines: string[]) {
      for (const { name, ttl, type, value } of lines.map(parseLine)) {
        // On Azure, external-dns stores a marker with its quotes. The portal stores text without them.
        const stored = type === 'TXT' && value.startsWith('"v=') ? value.slice(1, -1) : value;
        zone.seed(name, type, [...(zone.values(name, type) ?? []), stored], ttl);
      }
    },
    dump: () =>
      zone
        .all()
        .flatMap(({ name, ttl, type, values }) =>
          values.map((it) => `${name}. ${ttl} IN ${type} ${type === 'TXT' && !it.startsWith('"') ? `"${it}"` : it}`),
        ),
    version: () => server.count('Put', 'Delete'),
    refuse: (name: string) => void zone.refusedNames.add(name),
    stop: server.stop,
  };
}
