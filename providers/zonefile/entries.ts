// Splits a zone file into entries (RFC 1035, section 5.1). The parsers on npm do not keep the text, which an edit in
// place needs. Text is latin1 throughout, so that every byte survives.
import { ZONE_FILE_LIMITS } from './limits.ts';

/** A part of the file that cannot be read with certainty. */
export class ZoneSyntaxError extends Error {
  /** `file:line` of the entry at fault. Absent if the fault is in the file as a whole. */
  place: string | undefined;
}

/** One line, or several that parentheses join. */
export interface Entry {
  /** With its line ending. */
  readonly text: string;
  /** As written: a quoted string keeps its quotes and escapes. */
  readonly words: readonly string[];
  /** Where each word starts in `text`. */
  readonly offsets: readonly number[];
  readonly comments: readonly string[];
}

const TOKEN = /[ \t\r]*(\n|[()]|;[^\r\n]*|"(?:[^"\\\n]|\\[^\n])*"|(?:[^ \t\r\n();"\\]|\\[^\r\n])+|$)/y;

export function readEntry(text: string, start = 0): Entry {
  const window = text.slice(start, start + ZONE_FILE_LIMITS.entryBytes);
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
  return { text: window.slice(0, TOKEN.lastIndex), words, offsets, comments };
}

/** A ZoneSyntaxError, from here or from `visit`, gets the place of its entry. */
export function forEachEntry({ text, path }: { text: string; path: string }, visit: (entry: Entry) => void): void {
  let start = 0;
  try {
    while (start < text.length) {
      const entry = readEntry(text, start);
      visit(entry);
      start += entry.text.length;
    }
  } catch (error) {
    if (error instanceof ZoneSyntaxError) error.place ??= `${path}:${text.slice(0, start).split('\n').length}`;
    throw error;
  }
}

/** An entry's last words on one line. No space is put between words that had none, as in `alpn="h2"`. */
export function lastWords({ words, offsets }: Entry, count: number): string {
  let line = '';
  for (let index = words.length - count, end; index < words.length; index++) {
    const [word = '', offset = 0] = [words[index], offsets[index]];
    line += end === undefined || end === offset ? word : ` ${word}`;
    end = offset + word.length;
  }
  return line;
}
