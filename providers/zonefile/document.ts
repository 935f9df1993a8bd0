import { ProviderError } from '../../src/base/errors.ts';
import type { Change } from '../../src/dns/change.ts';
import { isWithin } from '../../src/dns/names.ts';
import { zoneLines } from '../../src/dns/presentation.ts';
import { sortedValues, type RecordSet } from '../../src/dns/record-set.ts';
import { readEntry, ZoneSyntaxError, type Entry } from './entries.ts';
import { isGeneric } from './fields.ts';
import { parseZone, type FileRecord, type Meaning, type ZoneText } from './parse.ts';

/** The text of one entry, or of one set that poddns has written. */
interface Piece {
  text: string;
  /** The entry's comments, which stay when its record is removed. */
  comments?: string;
  /** Later entries that take their owner or TTL from this record. */
  dependents?: Piece[];
  /** The text that this entry gets when the record that it depends on changes. */
  standalone?: string | undefined;
  /** Whether an included file takes its first owner or TTL from this record. */
  isInheritedByInclude?: boolean;
}

interface StoredSet {
  set: RecordSet;
  /** Its records in the zone file itself. */
  pieces: Piece[];
  /** Whether any of its records comes from $INCLUDE or $GENERATE. */
  isIndirect?: boolean;
}

/** The start of a new file. Its serial is the time, so that it is higher than that of an earlier, deleted file. */
export function newZoneText(zone: string): string {
  return [
    '; poddns edits only the records that its TXT markers own, and keeps yours.',
    `$ORIGIN ${zone}.`,
    '$TTL 300',
    `@ IN SOA localhost. hostmaster.localhost. ${Math.floor(Date.now() / 1000)} 3600 600 1209600 30`,
    '@ IN NS localhost.',
    '',
  ].join('\n');
}

/** A zone file as its own text and the record sets in it. An edit leaves the text of every other set as it is. */
export class ZoneDocument {
  private readonly pieces = new Set<Piece>();
  private readonly byName = new Map<string, StoredSet[]>();
  private readonly newline: string;
  private readonly soa: StoredSet;

  /** Throws a ZoneSyntaxError. */
  constructor(
    private readonly zone: string,
    file: ZoneText,
  ) {
    const { text } = file;
    this.newline = text[text.indexOf('\n') - 1] === '\r' ? '\r\n' : '\n';
    let lastRecord: Piece | undefined;
    parseZone(
      zone,
      { ...file, text: text === '' || text.endsWith('\n') ? text : text + this.newline },
      {
        entry: (entry, meaning) => {
          const piece = this.addPiece(entry, meaning, lastRecord);
          if (!meaning.record) return;
          this.addRecord(meaning.record, piece);
          lastRecord = piece;
        },
        indirectRecord: (record) => this.addRecord(record, undefined),
      },
    );
    const soa = this.find(zone, 'SOA');
    if (!soa) throw new ZoneSyntaxError(`it has no SOA record for ${zone}`);
    this.soa = soa;
    for (const stored of [...this.byName.values()].flat()) {
      if (stored.set.values.length > 1) stored.set = { ...stored.set, values: sortedValues(stored.set.values) };
    }
  }

  setsAt(name: string): RecordSet[] {
    return this.byName.get(name)?.map(({ set }) => set) ?? [];
  }

  allSets(): RecordSet[] {
    return [...this.byName.values()].flat().map(({ set }) => set);
  }

  /** Refuses a change that would need an edit to, or alter the meaning of, text that poddns does not write. */
  checkEditable({ key: { name, type }, after }: Change): void {
    const stored = this.find(name, type);
    if (stored?.isIndirect) {
      throw new ProviderError(
        'refused',
        `${name} ${type} comes from $INCLUDE or $GENERATE, which poddns does not edit; remove it there, or choose another name.`,
      );
    }
    // A set's new text takes the place of its first piece, so there the same owner and TTL can be inherited.
    const staysFirst = after?.ttl === stored?.set.ttl;
    if (stored?.pieces.some((piece, index) => piece.isInheritedByInclude && !(staysFirst && index === 0))) {
      throw new ProviderError(
        'refused',
        `The file included after ${name} ${type} takes its first owner or TTL from that record; state both on the file's first record.`,
      );
    }
  }

  /** Makes changes whose preconditions hold and that are editable, and raises the serial. */
  edit(changes: readonly Change[]): void {
    for (const { key, after } of changes) {
      const stored = this.find(key.name, key.type);
      const [first = { text: '' }, ...rest] = stored?.pieces ?? [];
      for (const piece of [first, ...rest]) this.removeRecords(piece);
      const kept = this.byName.get(key.name)?.filter((other) => other !== stored) ?? [];
      if (after) {
        const { name, type, ttl, values } = after;
        first.text += zoneLines(after).join(this.newline) + this.newline;
        this.pieces.add(first);
        kept.push({ set: { name, type, ttl, values }, pieces: [first] });
      }
      for (const piece of [first, ...rest]) if (piece.text === '') this.pieces.delete(piece);
      if (kept.length > 0) this.byName.set(key.name, kept);
      else this.byName.delete(key.name);
    }
    this.raiseSerial();
  }

  toBytes(): Buffer {
    return Buffer.from(Array.from(this.pieces, ({ text }) => text).join(''), 'latin1');
  }

  private find(name: string, type: string): StoredSet | undefined {
    return this.byName.get(name)?.find(({ set }) => set.type === type);
  }

  /** A saved zone transfer has the SOA twice, and BIND loads it only while both copies agree. */
  private raiseSerial(): void {
    const fields = (this.soa.set.values[0] ?? '').split(' ');
    // Serials wrap around (RFC 1982), and some servers treat 0 specially.
    const serial = String((Number(fields[2]) + 1) % 2 ** 32 || 1);
    this.soa.set = { ...this.soa.set, values: [fields.with(2, serial).join(' ')] };
    for (const piece of this.soa.pieces) {
      piece.text = withSerial(piece.text, serial);
      piece.standalone &&= withSerial(piece.standalone, serial);
    }
  }

  private removeRecords(piece: Piece): void {
    for (const dependent of piece.dependents ?? []) {
      dependent.text = dependent.standalone ?? dependent.text;
      dependent.standalone = undefined;
    }
    piece.text = piece.comments ?? '';
    piece.standalone &&= undefined;
  }

  private addPiece({ text, comments }: Entry, meaning: Meaning, lastRecord: Piece | undefined): Piece {
    const piece: Piece = { text };
    if (comments.length > 0) piece.comments = comments.join(this.newline) + this.newline;
    if (lastRecord && meaning.standalone) {
      piece.standalone = meaning.standalone + (piece.comments ? ` ${piece.comments}` : this.newline);
      if (lastRecord.dependents) lastRecord.dependents.push(piece);
      else lastRecord.dependents = [piece];
    }
    if (lastRecord && meaning.includeInherits) lastRecord.isInheritedByInclude = true;
    this.pieces.add(piece);
    return piece;
  }

  /** A record from $INCLUDE or $GENERATE has no piece. */
  private addRecord(record: FileRecord, piece: Piece | undefined): void {
    const { name, type, ttl, value, data } = record;
    // Servers ignore a name outside the zone.
    if (!isWithin(name, this.zone)) return;
    if (type === 'RRSIG') throw new ZoneSyntaxError('the zone is signed, and an edit would break its signatures');
    let stored = this.find(name, type);
    if (type === 'SOA') this.checkSoa(record, piece, stored);
    if (stored) {
      (stored.set.values as string[]).push(value);
      if (piece) stored.pieces.push(piece);
    } else {
      stored = { set: { name, type, ttl, values: [value] }, pieces: piece ? [piece] : [] };
      this.byName.set(name, this.byName.get(name)?.concat(stored) ?? [stored]);
    }
    if (!piece) stored.isIndirect = true;
    // The planner never changes or adopts an unmodelled set, and reports a conflict with it.
    if (!piece || isGeneric(data)) stored.set = { ...stored.set, unmodelled: 'other' };
  }

  private checkSoa({ name, value }: FileRecord, piece: Piece | undefined, earlier: StoredSet | undefined): void {
    if (name !== this.zone) throw new ZoneSyntaxError(`an SOA must be at ${this.zone} itself`);
    if (!piece)
      throw new ZoneSyntaxError('the SOA must be in the zone file itself, so that poddns can raise its serial');
    if (earlier && earlier.set.values[0] !== value) throw new ZoneSyntaxError('this SOA differs from the first');
  }
}

/** The serial is the fifth word from the end of an SOA. */
function withSerial(soaText: string, serial: string): string {
  const { words, offsets } = readEntry(soaText);
  const [old = '', offset = 0] = [words.at(-5), offsets.at(-5)];
  return soaText.slice(0, offset) + serial + soaText.slice(offset + old.length);
}
