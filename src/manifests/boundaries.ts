// Finds where text can be cut, so that it is parsed a part at a time. Nothing here decides what the text means:
// a cut in the wrong place leaves a quote or bracket open, which the parser then refuses.

/** Items are parsed in batches of about this many characters. */
const BATCH_LENGTH = 64 * 2 ** 10;
const DOCUMENT_MARKER = /^\uFEFF?(?:%(?:YAML|TAG) .*\r?\n){0,8}---(?=[\s#]|$)/gm;

/** Where the items of a List, or of a sequence at the top of a document, are in its text. */
export interface ItemsLayout {
  readonly style: 'block' | 'flow';
  /** The sequence, with its brackets if it has any. */
  readonly start: number;
  readonly end: number;
  /** Whole items, with no brackets around them. */
  readonly batches: readonly (readonly [start: number, end: number])[];
}

/** Cuts before each `---`, and between JSON objects that follow one another, as `jq` prints them. */
export function* splitDocuments(text: string): Iterable<string> {
  for (const part of cutAt(text, indexesOf(text, DOCUMENT_MARKER))) {
    const start = contentStart(part);
    if (part[start] === '{' && /\}\s*\{/.test(part)) yield* cutAt(part, laterObjects(part, start));
    else yield part;
  }
}

/** The offset after a document's marker, directives and opening comments. */
export function contentStart(document: string): number {
  const preamble = /\s+|[#%].*|---/y;
  let start = 0;
  while (preamble.test(document)) start = preamble.lastIndex;
  return start;
}

export function findItems(document: string): ItemsLayout | undefined {
  const root = contentStart(document);
  if (document[root] === '{') {
    for (const { index, depth, character } of flowPunctuation(document, root, 2)) {
      const opensField = depth === 2 && character === '[';
      if (opensField && /\bitems["']?\s*:\s*$/.test(document.slice(Math.max(0, index - 100), index)))
        return flowItems(document, index);
    }
    return undefined;
  }
  if (document[root] === '[' || document[root] === '-') return sequenceAt(document, root);
  const key = /^["']?items["']?[ \t]*:/m.exec(document);
  if (!key) return undefined;
  const afterKey = key.index + key[0].length;
  return sequenceAt(document, afterKey + contentStart(document.slice(afterKey)));
}

function sequenceAt(text: string, start: number): ItemsLayout | undefined {
  if (text[start] === '[') return flowItems(text, start);
  const lineStart = text.lastIndexOf('\n', start) + 1;
  const indent = /^( *)-\s$/.exec(text.slice(lineStart, start + 2))?.[1];
  return indent === undefined ? undefined : blockItems(text, lineStart, indent.length);
}

function blockItems(text: string, start: number, indent: number): ItemsLayout {
  const find = (pattern: RegExp, from: number): number => {
    pattern.lastIndex = from;
    return pattern.exec(text)?.index ?? text.length;
  };
  const nextItem = new RegExp(`^ {${indent}}-\\s`, 'gm');
  const end = find(new RegExp(`^(?! {${indent}}(?: |-\\s))[ \\t]*[^\\s#]`, 'gm'), start);
  const batches: [number, number][] = [];
  for (let from = start, to; from < end; from = to) {
    to = Math.min(end, find(nextItem, from + BATCH_LENGTH));
    batches.push([from, to]);
  }
  return { style: 'block', start, end, batches };
}

function flowItems(text: string, start: number): ItemsLayout | undefined {
  const batches: [number, number][] = [];
  let from = start + 1;
  for (const { index, character } of flowPunctuation(text, start, 1)) {
    if (character === '}') return undefined;
    if (character === ']') return { style: 'flow', start, end: index + 1, batches: [...batches, [from, index]] };
    if (index - from < BATCH_LENGTH) continue;
    batches.push([from, index]);
    from = index + 1;
  }
  return undefined;
}

function* laterObjects(text: string, start: number): Iterable<number> {
  for (const { index, character } of flowPunctuation(text, start, 1))
    if (character === '{' && index > start) yield index;
}

/** The brackets and commas outside strings and comments, down to `deepest`. The outermost brackets have depth 1. */
function* flowPunctuation(
  text: string,
  start: number,
  deepest: number,
): Iterable<{ index: number; depth: number; character: string }> {
  let depth = 0;
  for (let index = start; index < text.length; index++) {
    const character = text.charAt(index);
    switch (character) {
      case '"':
        while (++index < text.length && text[index] !== '"') if (text[index] === '\\') index++;
        break;
      case "'":
      case '#':
        // Inside a word, these are ordinary characters.
        if (!/[\s[{,:']/.test(text.charAt(index - 1))) break;
        index = text.indexOf(character === '#' ? '\n' : "'", index + 1);
        if (index < 0) return;
        break;
      case '[':
      case '{':
        if (++depth <= deepest) yield { index, depth, character };
        break;
      case ',':
      case ']':
      case '}':
        if (depth <= deepest) yield { index, depth, character };
        if (character !== ',') depth--;
    }
  }
}

function* indexesOf(text: string, pattern: RegExp): Iterable<number> {
  for (const { index } of text.matchAll(pattern)) yield index;
}

function* cutAt(text: string, indexes: Iterable<number>): Iterable<string> {
  let start = 0;
  for (const index of indexes) {
    if (index > start) yield text.slice(start, index);
    start = index;
  }
  yield text.slice(start);
}
