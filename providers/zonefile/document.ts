import type { Change } from '../../src/dns/change.ts';
import { isWithin } from '../../src/dns/names.ts';
import { zoneLines } from '../../src/dns/presentation.ts';
import { sortedValues, type RecordSet } from '../../src/dns/record-set.ts';
import { lastWords, ZoneSyntaxError, type Entry } from './entries.ts';
import { isGeneric } from './fields.ts';
import { parseEntries, splitAtSerial, type FileRecord } from './parse.ts';

/** A stretch of the file. */
interface Piece {
  text: string;
  /** What stays when its record goes. */
  comments?: string;
  /** The next record, if it takes its owner or TTL from this one. */
  heir?: Piece;
  /** This record with its owner and TTL spelt out, while it still inherits them. */
  standalone?: string | undefined;
}

interface Held {
  set: RecordSet;
  pieces: Piece[];
}

/** The start of a new file. Its serial is the time, so that it is ahead of a file that was deleted. */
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
  private readonly byName = new Map<string, Held[]>();
  private readonly newline: string;
  private readonly serial: Piece = { text: '' };

  /** Throws a ZoneSyntaxError. */
  constructor(
    private readonly zone: string,
    text: string,
  ) {
    this.newline = text[text.indexOf('\n') - 1] === '\r' ? '\r\n' : '\n';
    let previous: Piece | undefined;
    parseEntries(text === '' || text.endsWith('\n') ? text : text + this.newline, zone, (entry, record) => {
      if (!record) return void this.pieces.add({ text: entry.text });
      if (record.type === 'RRSIG')
        throw new ZoneSyntaxError('the zone is signed, and an edit would break its signatures');
      if (previous ? record.type === 'SOA' : record.type !== 'SOA' || record.name !== zone) {
        throw new ZoneSyntaxError(`the first record, and no other, must be the SOA of ${zone}`);
      }
      previous = previous ? this.addRecord(entry, record, previous) : this.addSoa(entry, record);
      this.index(record, previous);
    });
    if (!previous) throw new ZoneSyntaxError('it has no SOA record');
    for (const held of [...this.byName.values()].flat()) {
      if (held.pieces.length > 1) held.set = { ...held.set, values: sortedValues(held.set.values) };
    }
  }

  setsAt(name: string): RecordSet[] {
    return this.byName.get(name)?.map(({ set }) => set) ?? [];
  }

  allSets(): RecordSet[] {
    return [...this.byName.values()].flat().map(({ set }) => set);
  }

  /** Makes changes whose preconditions hold, and raises the serial. */
  edit(changes: readonly Change[]): void {
    for (const { key, after } of changes) {
      const atName = this.byName.get(key.name) ?? [];
      const held = atName.find(({ set }) => set.type === key.type);
      const [place = { text: '' }, ...rest] = held?.pieces ?? [];
      for (const piece of [place, ...rest]) this.vacate(piece);
      const kept = atName.filter((other) => other !== held);
      if (after) {
        const { name, type, ttl, values } = after;
        place.text += zoneLines(after).join(this.newline) + this.newline;
        this.pieces.add(place);
        kept.push({ set: { name, type, ttl, values }, pieces: [place] });
      }
      for (const piece of [place, ...rest]) if (piece.text === '') this.pieces.delete(piece);
      if (kept.length > 0) this.byName.set(key.name, kept);
      else this.byName.delete(key.name);
    }
    this.raiseSerial();
  }

  toBytes(): Buffer {
    return Buffer.from(Array.from(this.pieces, ({ text }) => text).join(''), 'latin1');
  }

  private raiseSerial(): void {
    // Serials wrap around (RFC 1982), and some servers treat 0 specially.
    this.serial.text = String((Number(this.serial.text) + 1) % 2 ** 32 || 1);
    for (const held of this.byName.get(this.zone) ?? []) {
      if (held.set.type !== 'SOA') continue;
      const values = held.set.values.map((value) => value.replace(/\d+(?=( \S+){4}$)/, this.serial.text));
      held.set = { ...held.set, values };
    }
  }

  private vacate(piece: Piece): void {
    const { heir } = piece;
    if (heir?.standalone) [heir.text, heir.standalone] = [heir.standalone, undefined];
    piece.text = piece.comments ?? '';
    if (piece.standalone) piece.standalone = undefined;
  }

  private addSoa(entry: Entry, record: FileRecord): Piece {
    const [head, serial, tail] = splitAtSerial(entry, record);
    const last = { text: tail };
    this.serial.text = String(serial);
    this.pieces.add({ text: head }).add(this.serial).add(last);
    return last;
  }

  private addRecord(entry: Entry, record: FileRecord, previous: Piece): Piece {
    const { text, comments } = entry;
    const piece: Piece = { text };
    if (comments.length > 0) piece.comments = comments.join(this.newline) + this.newline;
    if (record.inherits) {
      const { name, ttl, type, data } = record;
      const dataText = lastWords(entry, data.length);
      piece.standalone = `${name}. ${ttl} IN ${type} ${dataText}${piece.comments ? ` ${piece.comments}` : this.newline}`;
      previous.heir = piece;
    }
    this.pieces.add(piece);
    return piece;
  }

  private index({ name, type, ttl, value, data }: FileRecord, piece: Piece): void {
    // Servers ignore a name outside the zone.
    if (!isWithin(name, this.zone)) return;
    const atName = this.byName.get(name);
    let held = atName?.find(({ set }) => set.type === type);
    if (held) {
      (held.set.values as string[]).push(value);
      held.pieces.push(piece);
    } else {
      held = { set: { name, type, ttl, values: [value] }, pieces: [piece] };
      this.byName.set(name, atName?.concat(held) ?? [held]);
    }
    if (isGeneric(data)) held.set = { ...held.set, unmodelled: 'other' };
  }
}
