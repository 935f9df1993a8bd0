import { forEachEntry, ZoneSyntaxError, type Entry } from './entries.ts';
import { isGeneric, readName, readTtl, readType, readValue, shown } from './fields.ts';

export interface FileRecord {
  readonly name: string;
  readonly type: string;
  readonly ttl: number;
  readonly value: string;
  /** The words after the type. */
  readonly data: readonly string[];
  /** Whether its owner or TTL is that of the record before it. */
  readonly inherits: boolean;
}

/** What earlier entries have settled for later ones. */
class Scope {
  private defaultTtl: number | undefined;
  private previous: FileRecord | undefined;

  constructor(private origin: string) {}

  readDirective([directive = '', argument, ...rest]: readonly string[]): void {
    const keyword = directive.toUpperCase();
    if (keyword !== '$ORIGIN' && keyword !== '$TTL') {
      throw new ZoneSyntaxError(`only $ORIGIN and $TTL are supported, and not ${shown(directive)}`);
    }
    if (argument === undefined || rest.length > 0) throw new ZoneSyntaxError(`${keyword} takes one value`);
    if (keyword === '$TTL') this.defaultTtl = readTtl(argument);
    else this.origin = readName(argument, this.origin);
  }

  readRecord({ text, words }: Entry): FileRecord {
    const hasOwner = !/^[ \t]/.test(text);
    const name = hasOwner ? readName(words[0] ?? '', this.origin) : this.previous?.name;
    if (name === undefined) throw new ZoneSyntaxError('the first record starts with a space instead of a name');

    let next = hasOwner ? 1 : 0;
    const takeIf = (pattern: RegExp): string | undefined =>
      pattern.test(words[next] ?? '') ? words[next++] : undefined;
    const hasClassFirst = takeIf(/^(IN|CLASS1)$/i);
    const ttlWord = takeIf(/^\d/);
    if (!hasClassFirst) takeIf(/^(IN|CLASS1)$/i);
    const type = readType(words[next]);
    const data = words.slice(next + 1);
    const value = readValue(type, data, this.origin);

    const statedTtl = ttlWord === undefined ? this.defaultTtl : readTtl(ttlWord);
    const ttl = statedTtl ?? this.previous?.ttl;
    // BIND would use the SOA's last field and CoreDNS a default of its own.
    if (ttl === undefined) throw new ZoneSyntaxError('the first record has no TTL, and no $TTL comes before it');
    this.previous = { name, type, ttl, value, data, inherits: !hasOwner || statedTtl === undefined };
    return this.previous;
  }
}

/** Visits every entry in order, with its record unless it is a directive, a comment or blank. */
export function parseEntries(text: string, origin: string, visit: (entry: Entry, record?: FileRecord) => void): void {
  const scope = new Scope(origin);
  forEachEntry(text, (entry) => {
    // Some servers end a line at a lone CR and others do not.
    if (/\0|\r(?!\n)/.test(entry.text)) throw new ZoneSyntaxError('the text is not UTF-8 with LF or CRLF line endings');
    const isDirective = entry.text.startsWith('$');
    if (isDirective) scope.readDirective(entry.words);
    visit(entry, isDirective || entry.words.length === 0 ? undefined : scope.readRecord(entry));
  });
}

/** The serial of an SOA, and the entry's text on either side of it. */
export function splitAtSerial({ text, offsets }: Entry, { data }: FileRecord): [string, number, string] {
  const serial = data[2] ?? '';
  const offset = offsets.at(-5) ?? 0;
  if (data.length !== 7 || isGeneric(data) || !/^\d+$/.test(serial) || Number(serial) >= 2 ** 32) {
    throw new ZoneSyntaxError('the SOA does not have two names, a serial and four times');
  }
  for (const time of data.slice(3)) readTtl(time);
  return [text.slice(0, offset), Number(serial), text.slice(offset + serial.length)];
}
