// Splits a zone file into entries (RFC 1035, section 5.1). The npm parsers drop what they do not know, and none
// keeps the text, which an edit in place needs. Text is latin1 throughout, so that every byte survives.

/** A part of the file that cannot be read with certainty. */
export class ZoneSyntaxError extends Error {
  /** Where in the text, once known. */
  offset: number | undefined;
}

/** One line, or several that parentheses join. */
export interface Entry {
  /** With its line ending. */
  readonly text: string;
  readonly start: number;
  /** As written: a quoted string keeps its quotes and escapes. */
  readonly words: readonly string[];
  /** Where each word starts in `text`. */
  readonly offsets: readonly number[];
  readonly comments: readonly string[];
}

const MOST_ENTRY_BYTES = 2 ** 20;
const TOKEN = /[ \t\r]*(\n|[()]|;[^\r\n]*|"(?:[^"\\\n]|\\[^\n])*"|(?:[^ \t\r\n();"\\]|\\[^\r\n])+|$)/y;

function readEntry(text: string, start: number): Entry {
  const window = text.slice(start, start + MOST_ENTRY_BYTES);
  const words: string[] = [];
  const offsets: number[] = [];
  const comments: string[] = [];
  let depth = 0;
  TOKEN.lastIndex = 0;
  for (;;) {
    const token = TOKEN.exec(window)?.[1];
    if (token === undefined) throw new ZoneSyntaxError('a quote is not closed, or a backslash ends the line');
    if (token === '' && start + window.length < text.length) throw new ZoneSyntaxError('an entry is over 1 MiB long');
    if (token === '' && depth > 0) throw new ZoneSyntaxError('a parenthesis is not closed');
    if (token === '' || (token === '\n' && depth === 0)) break;
    if (token === '(') depth++;
    else if (token === ')') depth--;
    else if (token.startsWith(';')) comments.push(token);
    else if (token !== '\n') {
      words.push(token);
      offsets.push(TOKEN.lastIndex - token.length);
    }
    if (depth < 0) throw new ZoneSyntaxError('a parenthesis is closed but was never opened');
  }
  return { text: window.slice(0, TOKEN.lastIndex), start, words, offsets, comments };
}

/** A ZoneSyntaxError, from here or from `visit`, gets the offset of its entry. */
export function forEachEntry(text: string, visit: (entry: Entry) => void): void {
  let start = 0;
  try {
    while (start < text.length) {
      const entry = readEntry(text, start);
      visit(entry);
      start += entry.text.length;
    }
  } catch (error) {
    if (error instanceof ZoneSyntaxError) error.offset = start;
    throw error;
  }
}

/** An entry's last words on one line. Words that touch, as in `alpn="h2"`, still do. */
export function lastWords({ words, offsets }: Entry, count: number): string {
  let line = '';
  for (let index = words.length - count, end; index < words.length; index++) {
    const [word = '', offset = 0] = [words[index], offsets[index]];
    line += end === undefined || end === offset ? word : ` ${word}`;
    end = offset + word.length;
  }
  return line;
}
