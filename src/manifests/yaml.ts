// js-yaml stays at version 4. Like kubectl and Helm, it reads a closing bracket or quote that is level with its key.
// js-yaml 5 and the `yaml` package follow the YAML 1.2 standard there, and refuse real charts.
import { FAILSAFE_SCHEMA, loadAll, Type, YAMLException } from 'js-yaml';
import { MANIFEST_LIMITS, MEBIBYTE } from './limits.ts';

const { documentBytes, documentNodes, depth } = MANIFEST_LIMITS;

/** Why some text was not read. Its message ends with the remedy. */
export class YamlError extends Error {
  constructor(
    readonly kind: 'syntax' | 'limit',
    message: string,
    /** Counted from 0 at the start of the text. */
    readonly line = 0,
  ) {
    super(message);
  }
}

/** Every scalar but null stays text, so that an unquoted `060` or `1.10` is what was typed. */
const SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    new Type('tag:yaml.org,2002:null', {
      kind: 'scalar',
      resolve: (text: string | null) => text === null || (text.length <= 4 && /^(~|null|Null|NULL)$/.test(text)),
      construct: () => null,
    }),
    new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' || text === null }),
  ],
  // kubectl ignores a tag that it does not know, such as `!vault`. The empty prefix matches them all.
  explicit: (['scalar', 'sequence', 'mapping'] as const).map((kind) => new Type('', { kind, multi: true })),
});

/** `JSON.parse` cannot be stopped at a number of nodes, so it gets only text that is too short to fill the heap. */
const LONGEST_FAST_JSON = 2 * MEBIBYTE;
/** A number such as `1.10`, whose spelling `JSON.parse` would lose. A match inside a string only costs time. */
const INEXACT_NUMBER = /[:,[]\s*(?:-0|-?\d{16,}|-?\d+[.eE][\d.eE+-]*)\s*[,\]}]/;

const tooManyNodes = (): YamlError =>
  new YamlError(
    'limit',
    `this document has more than ${documentNodes} keys and values, counting what its aliases stand for; split it with ---`,
  );

/** The documents in YAML or JSON text. Of a repeated key the last counts, as in kubectl. Throws a YamlError. */
export function parseYaml(text: string): unknown[] {
  if (text.length > documentBytes) {
    throw new YamlError(
      'limit',
      `this document is over ${documentBytes / MEBIBYTE} MiB, and is not a well-formed List of smaller items; correct it, or split it with ---`,
    );
  }
  const json = parseJson(text);
  if (json) return [withTextScalars(json)];

  // Each node is opened and closed. Counting them here stops the parser before it fills the heap.
  let events = 0;
  const options = {
    schema: SCHEMA,
    json: true,
    maxDepth: depth,
    maxTotalMergeKeys: documentNodes,
    listener(): void {
      if (++events > 2 * documentNodes) throw tooManyNodes();
    },
  };
  try {
    const documents = loadAll(text, null, options);
    if (text.includes('*')) checkExpandedSize(documents);
    return documents;
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // The parser ends the text with a line break, so it can report a line after the last.
    const lastLine = countLineBreaks(text.trimEnd());
    throw new YamlError('syntax', `${error.reason}; correct the YAML there`, Math.min(error.mark.line, lastLine));
  }
}

export function countLineBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}

/** A quicker way to the YAML parser's result. Returns undefined where the two might differ. */
function parseJson(text: string): object | undefined {
  const opening = /^(?:---)?\s*(?=[{[])/.exec(text);
  if (!opening || text.length > LONGEST_FAST_JSON || INEXACT_NUMBER.test(text)) return undefined;
  try {
    return JSON.parse(text.slice(opening[0].length)) as object;
  } catch {
    return undefined;
  }
}

function withTextScalars(root: object): unknown {
  let nodes = 0;
  const convert = (node: unknown, level: number): unknown => {
    if (level > depth) throw new YamlError('limit', `this document is nested more than ${depth} deep; flatten it`);
    if (++nodes > documentNodes) throw tooManyNodes();
    if (typeof node !== 'object') return (node as string | number | boolean).toString();
    if (Array.isArray(node)) return node.map((item) => convert(item, level + 1));
    const fields = node as Record<string, unknown> | null;
    for (const key in fields) {
      nodes++;
      fields[key] = convert(fields[key], level + 1);
    }
    return node;
  };
  return convert(root, 1);
}

/** A few aliases can stand for a huge tree, or an endless one. */
function checkExpandedSize(root: unknown): void {
  const pending = [root];
  for (let nodes = 0; pending.length > 0;) {
    const node = pending.pop();
    if (typeof node !== 'object' || node === null) continue;
    const children = Object.values(node);
    nodes += children.length * (Array.isArray(node) ? 1 : 2);
    if (nodes > documentNodes) throw tooManyNodes();
    for (const child of children) pending.push(child);
  }
}
