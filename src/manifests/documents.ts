import { randomUUID } from 'node:crypto';
import { UsageError } from '../base/errors.ts';
import { printable } from '../base/wording.ts';
import { contentStart, findItems, splitDocuments, type ItemsLayout } from './boundaries.ts';
import { MEBIBYTE } from './limits.ts';
import { countLineBreaks, parseYaml, YamlError } from './yaml.ts';

/** A longer List is parsed a few items at a time, which gives the same result in less memory. */
const LONGEST_WHOLE_LIST = MEBIBYTE;

/** `helm install --dry-run` and `helm get all` print a header before the manifests, and the chart's notes after. */
const HELM_PROSE = /^(?:NOTES:\r?$|NAME: .*\r?\nLAST DEPLOYED: )/m;
const HELM_MANIFEST_HEADING = /^MANIFEST:\r?$/m;
const HELM_SOURCE = /^---\s*# Source: (.*)/;

export interface Document {
  /** Parsed YAML, or an Unreadable. The items of a long List are an iterator, which may end with an Unreadable. */
  readonly content: unknown;
  /** `file:line` of the document's start. */
  readonly where: () => string;
}

/** Text that did not parse. It is an error only if it may hold an object that poddns reads. */
export class Unreadable {
  constructor(
    readonly text: string,
    readonly message: string,
  ) {}
}

/** One document at a time, so that only one is in memory in its parsed form. */
export function* parseDocuments(text: string, file: string): Iterable<Document> {
  if (text.includes('\0')) throw new UsageError(`${file} is not UTF-8 text; save it as UTF-8.`);
  for (const { source, line } of withoutHelmProse(text)) {
    const contentLine = countLineBreaks(source.slice(0, contentStart(source)));
    const where = (): string => `${file}:${line + contentLine}`;
    const unreadable = (error: YamlError): Unreadable =>
      new Unreadable(source, `${file}:${line + Math.max(error.line, contentLine)}: ${printable(error.message)}.`);
    const contents = (source.length > LONGEST_WHOLE_LIST && parseLongList(source, unreadable)) || tryParse(source);
    if (contents instanceof YamlError) yield { content: unreadable(contents), where };
    else for (const content of contents) yield { content, where };
  }
}

function* withoutHelmProse(text: string): Iterable<{ source: string; line: number }> {
  let nextLine = 1;
  let isHelmOutput = false;
  let isInProse = false;
  for (const part of splitDocuments(text)) {
    const line = nextLine;
    nextLine += countLineBreaks(part);
    // Notes can hold examples between `---` lines. Only Helm's own manifests name their template.
    const template = HELM_SOURCE.exec(part)?.[1];
    if ((isInProse && template === undefined) || template?.endsWith('/NOTES.txt')) continue;
    const proseStart = part.search(HELM_PROSE);
    isHelmOutput ||= part.includes('MANIFEST:') && HELM_MANIFEST_HEADING.test(part);
    isInProse = isHelmOutput && proseStart >= 0 && template !== undefined;
    yield { source: proseStart < 0 ? part : part.slice(0, proseStart), line };
  }
}

function tryParse(text: string): unknown[] | YamlError {
  try {
    return parseYaml(text);
  } catch (error) {
    if (error instanceof YamlError) return error;
    throw error;
  }
}

/** Returns undefined unless the document is a sequence, or has one as its `items`. */
function parseLongList(source: string, unreadable: (error: YamlError) => Unreadable): unknown[] | undefined {
  const layout = findItems(source);
  if (!layout) return undefined;
  // The parser reads the rest with a stand-in for the items. Where that turns up shows that they were found rightly.
  const standIn = randomUUID();
  const documents = tryParse(`${source.slice(0, layout.start)} "${standIn}"\n${source.slice(layout.end)}`);
  if (documents instanceof YamlError || itemsOf(documents[0]) !== standIn) return undefined;
  const [list, ...later] = documents;
  const items = parseItems(source, layout, unreadable);
  return [list === standIn ? items : { ...(list as object), items }, ...later];
}

function itemsOf(list: unknown): unknown {
  return typeof list === 'object' && list !== null && 'items' in list ? list.items : list;
}

function* parseItems(
  source: string,
  { style, batches }: ItemsLayout,
  unreadable: (error: YamlError) => Unreadable,
): Iterable<unknown> {
  let count = 0;
  for (const [start, end] of batches) {
    const batch = tryParse(style === 'flow' ? `[${source.slice(start, end)}]` : source.slice(start, end));
    if (!(batch instanceof YamlError)) {
      const items = batch[0] as unknown[];
      count += items.length;
      yield* items;
      continue;
    }
    // An item can need text outside its batch, such as the anchor of an alias.
    const whole = tryParse(source);
    if (!(whole instanceof YamlError)) {
      yield* (itemsOf(whole[0]) as unknown[]).slice(count);
      return;
    }
    const line = countLineBreaks(source.slice(0, start)) + batch.line;
    const hint =
      batch.kind === 'syntax' ? ' (in a List this long, an alias must be in the same item as its anchor)' : '';
    yield unreadable(whole.kind === 'syntax' ? whole : new YamlError(batch.kind, batch.message + hint, line));
    return;
  }
}
