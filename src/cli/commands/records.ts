import { presentValue, zoneLines } from '../../dns/presentation.ts';
import type { WantedSet } from '../../desired/merge.ts';
import type { Handler } from '../command-table.ts';
import { manifestScopeOf } from '../manifest-scope.ts';
import { showType, showValues } from '../output/describe.ts';
import { suggestLive } from '../output/manifest-hints.ts';
import { nameOrderOf, sortedBy, sortedNotices } from '../output/report.ts';
import { aligned, jsonLines, print, reportNotices } from '../output/terminal.ts';
import { Session } from '../session.ts';

export const records: Handler = async (invocation) => {
  const session = new Session(invocation.flags, { predictions: true });
  try {
    const parts = await session.readDesiredState();
    const scope = manifestScopeOf(parts.source);
    const notices = parts.board.current;
    const sets: WantedSet[] = [];
    for (const [, wanted] of sortedBy(parts.wanted, ([name]) => nameOrderOf(name))) {
      notices.push(...wanted.notices);
      const inScope = wanted.sets.filter(({ services }) => services.some((it) => scope.has(it)));
      sets.push(
        ...sortedBy(inScope, showType).map((set) => ({
          ...set,
          values: set.values.length > 1 ? sortedBy(set.values, valueOrderOf) : set.values,
        })),
      );
    }
    const hasServices = [...parts.desired.allServiceStates()].some(({ service }) => scope.has(service.key));
    print(render(sets, invocation.flags.output, hasServices));
    const code = reportNotices(sortedNotices(notices.filter(({ service }) => scope.has(service))), invocation);
    suggestLive(parts, invocation);
    return code;
  } finally {
    await session.close();
  }
};

function valueOrderOf(value: string): string {
  return value.replace(/\d+/g, (digits) => digits.padStart(10, '0'));
}

/** A set whose values are not yet known becomes a comment, so that the output still loads as a zone file. */
function zoneLinesOf(set: WantedSet): string[] {
  return set.values.length > 0
    ? zoneLines(set)
    : [`; ${set.name}. ${set.ttl} IN ${set.type} ${showValues(set.type, [])}`];
}

function render(sets: readonly WantedSet[], format: string | undefined, hasServices: boolean): string[] {
  // A zone file has no set identifiers, so two routed sets can give the same line.
  if (format === 'zone') return [...new Set(sets.flatMap(zoneLinesOf))];
  if (format === 'json') {
    const asJson = ({
      name,
      type,
      setIdentifier,
      ttl,
      values,
      properties,
      services,
      predicted,
    }: WantedSet): object => ({
      name,
      type,
      setIdentifier,
      ttl,
      values,
      properties,
      services,
      predicted: predicted || undefined,
    });
    return jsonLines({ records: sets.map(asJson) });
  }
  if (sets.length === 0 && !hasServices) return ['No records. Annotate a headless Service with poddns/hostname.'];
  if (sets.length === 0)
    return ['No records. The annotated Services have nothing to publish; poddns explain SERVICE says why.'];
  const rows = sets.flatMap((set) =>
    (set.values.length > 0 ? set.values.map((it) => presentValue(set.type, it)) : [showValues(set.type, [])]).map(
      (value) => [set.name, showType(set), String(set.ttl), value, set.services[0]],
    ),
  );
  return aligned([['NAME', 'TYPE', 'TTL', 'VALUE', 'SERVICE'], ...rows]);
}
