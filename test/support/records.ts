import { planForEmptyZones } from '../../src/plan/empty-zones.ts';
import { readFlags } from '../../src/cli/flag-values.ts';
import { recordSettingsOf } from '../../src/cli/settings.ts';
import { parseDocuments } from '../../src/manifests/files.ts';
import { ManifestSource } from '../../src/manifests/source.ts';
import { Resolver } from '../../src/kube/resolver.ts';
import { NoticeBoard } from '../../src/controller/notice-board.ts';
import { Publisher } from '../../src/controller/publisher.ts';
import { presentValue } from '../../src/dns/presentation.ts';
import { systemClock } from '../../src/base/clock.ts';
import { DesiredState } from '../../src/desired/desired-state.ts';
import { sentenceOf } from '../../src/desired/notice.ts';
import { asYaml } from './manifests.ts';

/** What `poddns records` would find, without starting a process. Lines leave out the TTL and `.example.com`. */
export function recordsOf(manifests: object[] | string, flags: Record<string, string> = {}) {
  const typed = new Map(Object.entries(flags).map(([name, value]) => [name, [value]]));
  const desired = new DesiredState(recordSettingsOf(readFlags(typed, {})));
  const source = new ManifestSource({ ...desired.settings, namespaces: [], predictions: false });
  source.addDocuments(parseDocuments(typeof manifests === 'string' ? manifests : asYaml(manifests), 'test.yaml'));
  const board = new NoticeBoard(systemClock);
  const resolver = new Resolver({ clock: systemClock, lookUp: () => Promise.resolve([]), allowedDomains: [] });
  const publisher = new Publisher({ source, desired, board, resolver, clock: systemClock });
  publisher.start(
    () => undefined,
    () => undefined,
  );
  publisher.flush();
  board.stop();

  const wanted = [...planForEmptyZones(desired, publisher).values()];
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
