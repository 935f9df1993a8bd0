import { presentValue, zoneLines } from '../../dns/presentation.ts';
import type { WantedSet } from '../../desired/merge.ts';
import type { Handler } from '../command-table.ts';
import { showType } from '../output/describe.ts';
import { nameOrderOf, sortedBy, sortedNotices } from '../output/report.ts';
import { aligned, jsonLines, print, reportNotices } from '../output/terminal.ts';
import { Session } from '../session.ts';

export const records: Handler = async (invocation) => {
  const session = new Session(invocation.flags);
  try {
    const { wanted: byName, board } = await session.readDesiredState();
    const notices = board.current;
    const sets: WantedSet[] = [];
    for (const [, wanted] of sortedBy(byName, ([name]) => nameOrderOf(name))) {
      notices.push(...wanted.notices);
      sets.push(
        ...sortedBy(wanted.sets, showType).map((set) => ({
          ...set,
          values: set.values.length > 1 ? sortedBy(set.values, valueOrderOf) : set.values,
        })),
      );
    }
    print(render(sets, invocation.flags.output));
    return reportNotices(sortedNotices(notices), invocation);
  } finally {
    await session.close();
  }
};

function valueOrderOf(value: string): string {
  return value.replace(/\d+/g, (digits) => digits.padStart(10, '0'));
}

function render(sets: readonly WantedSet[], format: string | undefined): string[] {
  // A zone file has no set identifiers, so two routed sets can give the same line.
  if (format === 'zone') return [...new Set(sets.flatMap(zoneLines))];
  if (format === 'json') {
    const asJson = ({ name, type, setIdentifier, ttl, values, properties, services }: WantedSet): object => ({
      name,
      type,
      setIdentifier,
      ttl,
      values,
      properties,
      services,
    });
    return jsonLines({ records: sets.map(asJson) });
  }
  if (sets.length === 0) return ['No records. Annotate a headless Service with poddns/hostname.'];
  const rows = sets.flatMap((set) =>
    set.values.map((value) => [
      set.name,
      showType(set),
      String(set.ttl),
      presentValue(set.type, value),
      set.services[0],
    ]),
  );
  return aligned([['NAME', 'TYPE', 'TTL', 'VALUE', 'SERVICE'], ...rows]);
}
