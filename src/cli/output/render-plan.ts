import type { ObjectAction } from '../../expose/exposer.ts';
import type { Problem } from '../../controller/problems.ts';
import { kindOf } from '../../dns/change.ts';
import { groupBy } from '../../base/groups.ts';
import { counted, printable } from '../../base/wording.ts';
import type { Flags } from '../flags.ts';
import { describeDetail, setAsJson, showType } from './describe.ts';
import { differs, totalsOf, type Entry, type Report } from './report.ts';
import { aligned, colorsFor, jsonLines } from './terminal.ts';

const STYLES = {
  create: ['+', 'green'],
  update: ['~', 'yellow'],
  park: ['~', 'yellow'],
  delete: ['-', 'red'],
  adopt: ['<', 'cyan'],
  release: ['>', 'cyan'],
  marker: ['.', 'dim'],
  skip: ['!', 'magenta'],
  problem: ['!', 'red'],
} as const;

interface Row {
  readonly kind: keyof typeof STYLES;
  readonly cells: readonly [name: string, type: string, detail: string];
}

interface Section {
  readonly heading: string;
  readonly rows: readonly Row[];
}

export function renderPlan(report: Report, flags: Flags, outcome?: object): string[] {
  if (flags.output === 'json') return jsonLines({ ...planAsJson(report, flags['show-markers']), ...outcome });
  const sections = sectionsOf(report, flags['show-markers']);
  if (flags.output === 'markdown') return [...sections.flatMap(markdownSection), `**${summaryOf(report)}**`];
  const colors = colorsFor(flags);
  const textSection = ({ heading, rows }: Section): string[] => [
    colors.bold(heading),
    ...aligned(rows.map(({ kind, cells }) => (kind === 'problem' ? [cells[0], cells[2]] : cells))).map(
      (line, index) => {
        const [symbol, color] = STYLES[rows[index]?.kind ?? 'skip'];
        return `  ${colors[color](`${symbol} ${line}`)}`;
      },
    ),
    '',
  ];
  return [...sections.flatMap(textSection), summaryOf(report)];
}

function sectionsOf({ entries, objects, problems, provider }: Report, showsMarkers: boolean): Section[] {
  const headingOf = ({ zone, service, kind }: Entry): string => {
    const where = zone.visibility === 'private' ? `${provider}, private ${zone.id}` : provider;
    return printable(`${zone.name} (${where}), Service ${service}${kind === 'adopt' ? ': adoptions' : ''}`);
  };
  const objectRow = ({ kind, object, reason, predicted }: ObjectAction): Row => ({
    kind,
    cells: [
      printable(object),
      '',
      printable([kind === 'skip' && 'skipped:', reason, predicted && '(predicted)'].filter(Boolean).join(' ')),
    ],
  });
  return [
    ...[...groupBy(entries, headingOf)].map(([heading, group]) => ({
      heading,
      rows: group.flatMap((it) => rowsOf(it, showsMarkers)),
    })),
    ...[...groupBy(objects, ({ service }) => service)].map(([service, group]) => ({
      heading: printable(`Kubernetes objects, Service ${service}`),
      rows: group.map(objectRow),
    })),
    ...[...groupBy(problems, ({ service }) => service)].map(([service, group]) => ({
      heading: printable(`Problems, Service ${service}`),
      rows: group.map(problemRow),
    })),
  ];
}

function problemRow({ reason, message }: Problem): Row {
  return { kind: 'problem', cells: [reason, '', printable(message)] };
}

function rowsOf(entry: Entry, showsMarkers: boolean): Row[] {
  const { kind, key, reason, cause, predicted } = entry;
  const verb =
    { adopt: 'adopt ', release: 'release ', skip: cause === 'held' ? 'held: ' : 'skipped: ' }[kind as string] ?? '';
  const detail = describeDetail({ ...entry, reason: reason && verb + reason }) + (predicted ? '  (predicted)' : '');
  const markerRows = (showsMarkers ? entry.markers : []).map((marker): Row => ({
    kind: 'marker',
    cells: [marker.key.name, showType(marker.key), `${kindOf(marker)} ${describeDetail(marker)}`],
  }));
  return [{ kind, cells: [printable(key.name), showType(key), detail] }, ...markerRows];
}

/** Every character that Markdown or HTML could act on is escaped, and `@` cannot call anyone. */
function markdownText(text: string): string {
  return text
    .replace(/[\\`*_[\]|~$]/g, '\\$&')
    .replace(/[<&@]|(?<!-)>/g, (it) => ({ '<': '&lt;', '>': '&gt;', '&': '&amp;' })[it] ?? '&#64;');
}

function markdownSection({ heading, rows }: Section): string[] {
  if (rows[0]?.kind === 'problem') {
    const items = rows.map(({ cells: [reason, , message] }) => `- **${reason}**: ${markdownText(message)}`);
    return [`### ${markdownText(heading)}`, '', ...items, ''];
  }
  const line = ({ kind, cells }: Row): string => `| ${[kind, ...cells.map(markdownText)].join(' | ')} |`;
  return [
    `### ${markdownText(heading)}`,
    '',
    '| Action | Name | Type | Detail |',
    '| --- | --- | --- | --- |',
    ...rows.map(line),
    '',
  ];
}

function summaryOf(report: Report): string {
  const totals = totalsOf(report);
  const unresolved = [
    ...(totals.skip > 0 ? [`${totals.skip} skipped`] : []),
    ...(report.problems.length > 0 ? [counted(report.problems.length, 'problem')] : []),
  ];
  const scope = report.isPartial ? ' in the zones that could be read' : '';
  if (!differs(report)) return `No changes${scope}.`;
  if ([...report.entries, ...report.objects].every(({ kind }) => kind === 'skip'))
    return `DNS is not what the Services ask for${scope}: ${unresolved.join(', ')}.`;
  const parts = [
    ...(['create', 'update', 'delete'] as const).map((kind) => `${totals[kind]} to ${kind}`),
    ...(['park', 'adopt', 'release'] as const).flatMap((kind) =>
      totals[kind] > 0 ? `${totals[kind]} to ${kind}` : [],
    ),
    ...(totals.marker > 0 ? [`${counted(totals.marker, 'marker')} to tidy`] : []),
  ];
  return `${[...parts, ...unresolved].join(', ')}${scope}.`;
}

export function entryAsJson({ kind, zone, service, key, before, after, reason, cause, predicted }: Entry): object {
  const outcome = kind === 'skip' ? { cause } : { action: kind, before: setAsJson(before), after: setAsJson(after) };
  return {
    zone: zone.name,
    zoneId: zone.id,
    service,
    name: key.name,
    type: key.type,
    setIdentifier: key.setIdentifier,
    ...outcome,
    reason,
    predicted: predicted || undefined,
  };
}

function planAsJson(report: Report, showsMarkers: boolean): object {
  const { provider, entries, objects, problems, notices, notInInput, isPartial } = report;
  const markersOf = ({ markers }: Entry): object[] =>
    markers.map((marker) => ({
      action: kindOf(marker),
      name: marker.key.name,
      before: setAsJson(marker.before),
      after: setAsJson(marker.after),
    }));
  return {
    provider,
    complete: !isPartial,
    inSync: !isPartial && !differs(report),
    changes: entries
      .filter(({ kind }) => kind !== 'skip')
      .map((it) => ({ ...entryAsJson(it), markers: showsMarkers ? markersOf(it) : undefined })),
    skipped: entries.filter(({ kind }) => kind === 'skip').map(entryAsJson),
    objects: objects.map(({ kind, predicted, ...rest }) => ({
      action: kind,
      ...rest,
      predicted: predicted || undefined,
    })),
    problems,
    notInInput,
    notices: notices.map(({ service, kind, text }) => ({ service, kind, text })),
    totals: { ...totalsOf(report), problem: problems.length },
  };
}
