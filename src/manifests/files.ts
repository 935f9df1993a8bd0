import {
  constructFromEvents,
  EVENT_ID,
  FAILSAFE_SCHEMA,
  mergeTag,
  nullCoreTag,
  parseEvents,
  YAMLException,
} from 'js-yaml';
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, UsageError } from '../base/errors.ts';

export const MANIFEST_LIMITS = {
  bytes: 500 * 2 ** 20,
  /** Parsing YAML takes some forty times a document's size in memory. */
  yamlDocumentBytes: 8 * 2 ** 20,
  depth: 100,
  /** How many nodes the aliases of one document may stand for. */
  aliasedNodes: 1_000_000,
} as const;

/** What people type goes to the YAML parser, which notices a repeated key and keeps a number's spelling. */
const LONGEST_TYPED_JSON = 256 * 2 ** 10;

/** Every scalar but null stays text, so that an unquoted `060` or `1.10` is what was typed. */
const SCHEMA = FAILSAFE_SCHEMA.withTags(nullCoreTag, mergeTag);

export interface Document {
  readonly content: unknown;
  /** `file:line` of the document's start. */
  readonly where: () => string;
}

/** The documents of files, of folders at any depth, and of standard input for `-`. */
export async function* readDocuments(paths: readonly string[]): AsyncIterable<Iterable<Document>> {
  for (const path of new Set(paths)) {
    for (const file of path === '-' ? [path] : await filesAt(path)) {
      yield parseDocuments(await readText(file), file === '-' ? 'standard input' : file);
    }
  }
}

async function filesAt(path: string): Promise<string[]> {
  try {
    if (!(await stat(path)).isDirectory()) return [path];
    const entries = await readdir(path, { recursive: true });
    const files = entries.filter((entry) => /\.(ya?ml|json)$/i.test(entry) && !/(^|[\\/])\./.test(entry)).sort();
    if (files.length > 0) return files.map((file) => join(path, file));
  } catch (error) {
    throw new UsageError(`Cannot read ${path} (${messageOf(error)}); check the path given to -f.`);
  }
  throw new UsageError(`The folder ${path} has no .yaml, .yml or .json file; check the path given to -f.`);
}

async function readText(file: string): Promise<string> {
  const tooLarge = new UsageError(
    `${file} is larger than ${MANIFEST_LIMITS.bytes / 2 ** 20} MiB; split it into several files.`,
  );
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    if (file !== '-' && (await stat(file)).size > MANIFEST_LIMITS.bytes) throw tooLarge;
    for await (const chunk of (file === '-'
      ? process.stdin
      : createReadStream(file, { highWaterMark: 2 ** 22 })) as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > MANIFEST_LIMITS.bytes) throw tooLarge;
      chunks.push(chunk);
    }
    return new TextDecoder().decode(Buffer.concat(chunks));
  } catch (error) {
    throw error === tooLarge
      ? tooLarge
      : new UsageError(`Cannot read ${file} (${messageOf(error)}); check the path given to -f.`);
  }
}

/** One document at a time, so that memory follows the largest and not the whole file. */
export function* parseDocuments(text: string, file: string): Iterable<Document> {
  if (text.includes('\0')) throw new UsageError(`${file} is not UTF-8 text; save it as UTF-8.`);
  const lineAt = (offset: number): number => text.slice(0, offset).split('\n').length;
  const documentsAt = (start: number, source: string): Document[] => {
    const where = (): string => `${file}:${lineAt(start + Math.max(0, source.search(/^(?!---)[^\s#]/m)))}`;
    const contents = parse(source, where, (line) => `${file}:${lineAt(start) + line}`);
    return contents.map((content) => ({ content, where }));
  };
  // A marker at the start of a line ends a document wherever it stands, unless directives come before it.
  for (const [start, source] of /^%/m.test(text) ? [[0, text] as const] : splitBefore(text, /^\uFEFF?---(?=\s|$)/gm)) {
    const list = source.length > MANIFEST_LIMITS.yamlDocumentBytes ? /^items: *\r?\n(?=- )/m.exec(source) : null;
    if (!list) {
      yield* documentsAt(start, source);
      continue;
    }
    // A large List, as kubectl prints it, is read an item at a time.
    const first = list.index + list[0].length;
    const [[, items = ''] = []] = splitBefore(source.slice(first), /^[^\s#-]/gm);
    for (const [offset, item] of splitBefore(items, /^- /gm)) yield* documentsAt(start + first + offset, item);
  }
}

function* splitBefore(text: string, pattern: RegExp): Iterable<readonly [start: number, part: string]> {
  let start = 0;
  for (const { index } of text.matchAll(pattern)) {
    if (index > start) yield [start, text.slice(start, index)];
    start = index;
  }
  yield [start, text.slice(start)];
}

/** JSON is YAML, but its own parser needs a tenth of the time and memory. */
function parseJson(source: string): unknown {
  const withTextScalars = (node: unknown, depth: number): unknown => {
    if (depth > MANIFEST_LIMITS.depth) throw new Error(`it is nested more than ${MANIFEST_LIMITS.depth} deep`);
    if (typeof node !== 'object') return (node as string | number | boolean).toString();
    const fields = node as Record<string, unknown> | null;
    for (const key in fields) fields[key] = withTextScalars(fields[key], depth + 1);
    return node;
  };
  return withTextScalars(JSON.parse(source), 0);
}

function parse(source: string, where: () => string, lineOf: (line: number) => string): unknown[] {
  try {
    if (source.length > LONGEST_TYPED_JSON) return [parseJson(source)];
  } catch (error) {
    const limit = MANIFEST_LIMITS.yamlDocumentBytes;
    if (source.length > limit) {
      throw new UsageError(
        `${where()}: a document over ${limit / 2 ** 20} MiB must be valid JSON or a List as kubectl prints it (${messageOf(error)}); correct it, or split it with ---.`,
      );
    }
  }
  try {
    const events = parseEvents(source, { maxDepth: MANIFEST_LIMITS.depth });
    const documents = constructFromEvents(events, {
      source,
      schema: SCHEMA,
      maxTotalMergeKeys: MANIFEST_LIMITS.aliasedNodes,
    });
    const hasAliases = events.some(({ type }) => type === EVENT_ID.ALIAS);
    if (hasAliases && isLargerThan(documents, events.length + MANIFEST_LIMITS.aliasedNodes)) {
      throw new UsageError(
        `${where()}: its aliases stand for more than ${MANIFEST_LIMITS.aliasedNodes} nodes; use fewer.`,
      );
    }
    return documents;
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw new UsageError(`${lineOf(error.mark?.line ?? 0)}: ${error.reason}; correct the YAML there.`);
  }
}

function isLargerThan(root: unknown, nodes: number): boolean {
  const pending = [root];
  for (let count = 0; pending.length > 0;) {
    const node = pending.pop();
    if (typeof node !== 'object' || node === null) continue;
    for (const child of Object.values(node)) pending.push(child);
    if ((count += Object.keys(node).length) > nodes) return true;
  }
  return false;
}
