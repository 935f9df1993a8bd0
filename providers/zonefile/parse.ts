// Gives each entry of a zone file the meaning that BIND gives it.
import { forEachEntry, lastWords, readEntry, ZoneSyntaxError, type Entry } from './entries.ts';
import { readName, readSeconds, readTtl, readType, readValue, shown, ttlOf } from './fields.ts';
import { fillTemplate, readRange } from './generate.ts';
import type { IncludedFiles } from './includes.ts';
import { MEBIBYTE, ZONE_FILE_LIMITS } from './limits.ts';

export interface FileRecord {
  readonly name: string;
  readonly type: string;
  readonly ttl: number;
  readonly value: string;
  /** The words after the type. */
  readonly data: readonly string[];
}

/** What an entry of the zone file itself means. */
export interface Meaning {
  /** Absent for a directive, a comment or a blank line. */
  readonly record?: FileRecord;
  /** Present if it takes its owner or TTL from the record before it: the same entry on one line, with both stated. */
  readonly standalone?: string | undefined;
  /** Whether it includes a file that takes its first owner or TTL from the record before it. */
  readonly includeInherits?: boolean;
}

export interface ZoneVisitor {
  entry(entry: Entry, meaning: Meaning): void;
  /** A record that comes from $INCLUDE or $GENERATE. */
  indirectRecord?(record: FileRecord): void;
}

export interface ZoneText {
  readonly text: string;
  /** For messages. */
  readonly path: string;
  readonly includes?: IncludedFiles;
}

/** Visits every entry in order. Throws a ZoneSyntaxError. */
export function parseZone(zone: string, file: ZoneText, visitor: ZoneVisitor): void {
  const parser = new ZoneParser(file.includes, (record) => visitor.indirectRecord?.(record));
  const scope: FileScope = { origin: zone, owner: undefined, hasBorrowedOwner: false, depth: 0 };
  forEachEntry(file, (entry) => visitor.entry(entry, parser.read(entry, scope)));
}

/** What an included file starts with, and cannot change for the file that includes it. */
interface FileScope {
  origin: string;
  /** The owner of the last record. */
  owner: string | undefined;
  /** In an included file: whether `owner` is still that of a record in the zone file itself. */
  hasBorrowedOwner: boolean;
  readonly depth: number;
}

class ZoneParser {
  // Unlike the origin and owner, TTLs carry on after the end of an included file.
  private defaultTtl: number | undefined;
  private lastTtl: number | undefined;
  /** The TTL of each type in the run of records that have the last owner. */
  private readonly ttlsOfOwner = new Map<string, number>();
  /** In an included file: whether `lastTtl` is still one from before the zone file's $INCLUDE. */
  private hasBorrowedTtl = false;
  private includeInherits = false;
  private generatedRecords = 0;
  private generatedBytes = 0;

  constructor(
    private readonly includes: IncludedFiles | undefined,
    private readonly onIndirectRecord: (record: FileRecord) => void,
  ) {}

  read(entry: Entry, scope: FileScope): Meaning {
    // Some servers end a line at a lone CR and others do not.
    if (/\0|\r(?!\n)/.test(entry.text)) throw new ZoneSyntaxError('the text is not UTF-8 with LF or CRLF line endings');
    if (entry.text.startsWith('$')) return this.readDirective(entry, scope);
    return entry.words.length === 0 ? {} : this.readRecord(entry, scope);
  }

  private readDirective(entry: Entry, scope: FileScope): Meaning {
    const [directive = '', argument = '', ...rest] = entry.words;
    const keyword = directive.toUpperCase();
    if (keyword === '$GENERATE') return this.generate(entry, scope);
    if (keyword === '$INCLUDE') return this.include(argument, rest, scope);
    if (!['$ORIGIN', '$TTL', '$DATE'].includes(keyword))
      throw new ZoneSyntaxError(`${shown(directive)} is not a directive`);
    if (entry.words.length !== 2) throw new ZoneSyntaxError(`${keyword} takes one value`);
    if (keyword === '$TTL') this.defaultTtl = readTtl(argument);
    if (keyword === '$ORIGIN') scope.origin = readName(argument, scope.origin);
    return {};
  }

  private readRecord(entry: Entry, scope: FileScope): Meaning {
    const { text, words } = entry;
    const hasOwner = !/^[ \t]/.test(text);
    const name = hasOwner ? readName(words[0] ?? '', scope.origin) : scope.owner;
    if (name === undefined) throw new ZoneSyntaxError('the first record starts with a space instead of a name');
    const { statedTtl, type, data } = readFields(words, hasOwner ? 1 : 0);
    const value = readValue(type, data, scope.origin);

    // In a zone with no TTL so far, the SOA's last field acts as $TTL.
    if (type === 'SOA' && (statedTtl ?? this.defaultTtl ?? this.lastTtl) === undefined)
      this.defaultTtl = ttlOf(readSeconds(data.at(-1)));
    const inheritsTtl = (statedTtl ?? this.defaultTtl) === undefined;
    let ttl = this.takeTtl(statedTtl);
    if (this.defaultTtl === undefined) {
      // A set has the TTL of its first record, and that is also the one which later records inherit.
      if (name !== scope.owner) this.ttlsOfOwner.clear();
      this.lastTtl = ttl = this.ttlsOfOwner.get(type) ?? ttl;
      this.ttlsOfOwner.set(type, ttl);
    }
    this.includeInherits ||= scope.hasBorrowedOwner && !hasOwner;
    scope.hasBorrowedOwner = false;
    scope.owner = name;

    const record = { name, type, ttl, value, data };
    if (hasOwner && !inheritsTtl) return { record };
    return { record, standalone: `${name}. ${ttl} IN ${type} ${lastWords(entry, data.length)}` };
  }

  private takeTtl(statedTtl: number | undefined): number {
    const ownTtl = statedTtl ?? this.defaultTtl;
    this.includeInherits ||= this.hasBorrowedTtl && ownTtl === undefined;
    this.hasBorrowedTtl = false;
    this.lastTtl = ownTtl ?? this.lastTtl;
    if (this.lastTtl !== undefined) return this.lastTtl;
    throw new ZoneSyntaxError('the record has no TTL, and no $TTL or SOA comes before it');
  }

  private include(fileName: string, [origin, ...extra]: readonly string[], outer: FileScope): Meaning {
    if (!this.includes || !fileName || extra.length > 0)
      throw new ZoneSyntaxError('$INCLUDE takes a file name, and may take an origin');
    if (outer.depth >= ZONE_FILE_LIMITS.includeDepth)
      throw new ZoneSyntaxError(
        `a file includes itself, or $INCLUDE is nested over ${ZONE_FILE_LIMITS.includeDepth} deep`,
      );
    const scope: FileScope = {
      origin: origin === undefined ? outer.origin : readName(origin, outer.origin),
      owner: outer.owner,
      hasBorrowedOwner: outer.depth === 0 || outer.hasBorrowedOwner,
      depth: outer.depth + 1,
    };
    if (outer.depth === 0) {
      this.hasBorrowedTtl = true;
      this.includeInherits = false;
    }

    const file = this.includes.read(Buffer.from(unquoted(fileName), 'latin1').toString());
    let isZoneText = false;
    try {
      forEachEntry(file, (entry) => {
        isZoneText ||= /^\$(INCLUDE|GENERATE)\s/i.test(entry.text);
        const { record } = this.read(entry, scope);
        isZoneText ||= entry.words.length > 0;
        if (record) this.onIndirectRecord(record);
      });
    } catch (error) {
      // Messages quote the text at fault. A file that is included by mistake may be a secret.
      if (error instanceof ZoneSyntaxError && !isZoneText) error.message = 'this is not a valid record or directive';
      throw error;
    }
    this.ttlsOfOwner.clear();
    return { includeInherits: this.includeInherits };
  }

  private generate({ words }: Entry, { origin }: FileScope): Meaning {
    const [, range, owner = ''] = words;
    const { first, step, count } = readRange(range);
    const { statedTtl, type, data: templates } = readFields(words, 3);
    const [template] = templates;
    if (template === undefined || templates.length > 1)
      throw new ZoneSyntaxError('$GENERATE takes one value after its type, in quotes if it has spaces');
    const inheritsTtl = (statedTtl ?? this.defaultTtl) === undefined;
    const ttl = this.takeTtl(statedTtl);

    const { generatedRecords, generatedBytes } = ZONE_FILE_LIMITS;
    this.generatedRecords += count;
    for (let index = 0; index < count; index++) {
      const ownerText = fillTemplate(owner, first + index * step);
      const dataText = fillTemplate(unquoted(template), first + index * step);
      this.generatedBytes += Math.max(ownerText.length + dataText.length, owner.length + template.length);
      if (this.generatedRecords > generatedRecords || this.generatedBytes > generatedBytes) {
        throw new ZoneSyntaxError(
          `$GENERATE is past the zone's limit of ${generatedRecords} records or ${generatedBytes / MEBIBYTE} MiB`,
        );
      }
      const data = readEntry(dataText).words;
      this.onIndirectRecord({
        name: readName(ownerText, origin),
        type,
        ttl,
        value: readValue(type, data, origin),
        data,
      });
    }
    return inheritsTtl ? { standalone: `$GENERATE ${range} ${owner} ${ttl} IN ${type} ${template}` } : {};
  }
}

/** Reads the optional class and TTL, in either order, then the type and data. */
function readFields(
  words: readonly string[],
  start: number,
): { statedTtl: number | undefined; type: string; data: string[] } {
  let next = start;
  const takeIf = (pattern: RegExp): string | undefined => (pattern.test(words[next] ?? '') ? words[next++] : undefined);
  const hasClassFirst = takeIf(/^(IN|CLASS1)$/i);
  const ttlWord = takeIf(/^\d/);
  if (!hasClassFirst) takeIf(/^(IN|CLASS1)$/i);
  const type = readType(words[next]);
  return { statedTtl: ttlWord === undefined ? undefined : readTtl(ttlWord), type, data: words.slice(next + 1) };
}

function unquoted(word: string): string {
  return word.startsWith('"') ? word.slice(1, -1).replaceAll('\\"', '"') : word;
}
