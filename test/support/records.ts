import { wantedWithoutZones } from '../../src/cli/commands/records.ts';
import { readFlags } from '../../src/cli/flag-values.ts';
import { recordSettingsOf } from '../../src/cli/settings.ts';
import { parseDocuments } from '../../src/cluster/manifest-files.ts';
import { ManifestSource } from '../../src/cluster/manifest-source.ts';
import { Resolver } from '../../src/cluster/resolver.ts';
import { NoticeBoard } from '../../src/controller/notice-board.ts';
import { Publisher } from '../../src/controller/publisher.ts';
import { presentValue } from '../../src/dns/presentation.ts';
import { systemClock } from '../../src/provider/clock.ts';
import { Catalog } from '../../src/records/catalog.ts';
import { sentenceOf } from '../../src/records/notice.ts';
import { asYaml } from './manifests.ts';

/** What `poddns records` would find, without starting a process. Lines leave out the TTL and `.example.com`. */
export function recordsOf(manifests: object[] | string, flags: Record<string, string> = {}) {
  const typed = new Map(Object.entries(flags).map(([name, value]) => [name, [value]]));
  const catalog = new Catalog(recordSettingsOf(readFlags(typed, {})));
  const source = new ManifestSource({ ...catalog.settings, namespaces: [], forecasts: false });
  source.addDocuments(parseDocuments(typeof manifests === 'string' ? manifests : asYaml(manifests), 'test.yaml'));
  const board = new NoticeBoard(systemClock);
  const resolver = new Resolver({ clock: systemClock, lookUp: () => Promise.resolve([]), allowedDomains: [] });
  const publisher = new Publisher({ source, catalog, board, resolver });
  publisher.start(
    () => undefined,
    () => undefined,
  );
  publisher.flush();
  catalog.takeChanged();
  board.stop();

  const wanted = [...catalog.names()].map((name) => wantedWithoutZones(catalog, name));
  const sets = wanted.flatMap((it) => it.sets);
  const lines = sets.flatMap(({ name, type, values }) =>
    values.map((value) => `${name} ${type} ${presentValue(type, value)}`),
  );
  return {
    sets,
    lines: lines.map((line) => line.replace(/\.example\.com\.?/g, '')).sort(),
    notices: [...new Set([...board.current, ...wanted.flatMap((it) => it.notices)].map(sentenceOf))].join('\n'),
  };
}
