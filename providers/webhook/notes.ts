import type { Change } from '../../src/dns/change.ts';
import { isLegalName } from '../../src/dns/names.ts';
import { keyOf, sameValues, sortedValues, type RecordSet, type SetKey } from '../../src/dns/record-set.ts';
import { toEndpoint, valueOf } from './endpoints.ts';

// A sidecar may store another TTL than it was sent, or write a type that it never returns. A later run could not tell
// that from drift, and would write again for ever. So a TXT note beside such a set records what was sent.

const NOTE_NAME = /^_poddns-sent-([a-z]+)\.(.+)$/;
/** `ttl=<sent>,<stored>` describes the set. `ttl=<sent>,<stored>,<name>` describes its marker, which is at that name. */
const TTL_ENTRY = /^ttl=(\d+),(\d+)(?:,(.+))?$/;
const VALUE_ENTRY = 'value=';
/** Every sidecar returns the other types, so one of those that is missing was not written. */
const TYPES_SOME_HIDE = ['SRV', 'AAAA', 'PTR'];

type Sets = ReadonlyMap<string, RecordSet>;

function noteKeyOf({ name, type }: SetKey): SetKey {
  return { name: `_poddns-sent-${type.toLowerCase()}.${name.replace(/^\*/, '_wildcard')}`, type: 'TXT' };
}

function subjectOf(note: SetKey): SetKey | undefined {
  const [, type, name] = (note.type === 'TXT' && NOTE_NAME.exec(note.name)) || [];
  return type && name ? { name: name.replace(/^_wildcard\./, '*.'), type: type.toUpperCase() } : undefined;
}

const markerNameIn = (entry: string): string | undefined => TTL_ENTRY.exec(entry)?.[3];

export const mayBeNote = (name: string): boolean => name.startsWith('_poddns-sent-');

/** Whether a write of this type might never show in what the sidecar returns. */
export function mayBeHidden(type: string, returnedTypes: ReadonlySet<string>): boolean {
  return TYPES_SOME_HIDE.includes(type) && !returnedTypes.has(type);
}

/** What one note says about its set. */
export interface Note {
  readonly subject: SetKey;
  readonly ttls: readonly { readonly sent: number; readonly stored: number }[];
}

export function notesIn(returned: Sets): Note[] {
  return [...returned.values()].flatMap((note) => {
    const subject = subjectOf(note);
    if (!subject) return [];
    const ttls = note.values.flatMap((entry) => {
      const [, sent, stored, markerName] = TTL_ENTRY.exec(entry) ?? [];
      return sent && !markerName ? { sent: Number(sent), stored: Number(stored) } : [];
    });
    return { subject, ttls };
  });
}

/** The sets as they were sent, without the notes themselves. */
export function asSent(returned: Sets, returnedTypes: ReadonlySet<string>): RecordSet[] {
  const sets = new Map(returned);
  for (const note of returned.values()) {
    const subject = subjectOf(note);
    if (!subject) continue;
    sets.delete(keyOf(note));
    const values = note.values
      .filter((entry) => entry.startsWith(VALUE_ENTRY))
      .map((entry) => valueOf(subject.type, entry.slice(VALUE_ENTRY.length).replaceAll(',', ' ')));
    for (const entry of note.values) {
      const [, sentTtl, storedTtl, markerName] = TTL_ENTRY.exec(entry) ?? [];
      if (!sentTtl) continue;
      const key = keyOf(markerName ? { name: markerName, type: 'TXT' } : subject);
      const shown = returned.get(key);
      if (shown?.ttl === Number(storedTtl)) sets.set(key, { ...shown, ttl: Number(sentTtl) });
      // Once the sidecar returns other sets of this type, a missing one is not hidden: its write was lost.
      if (!markerName && values.length > 0 && mayBeHidden(subject.type, returnedTypes)) {
        const hidden = { ...subject, ttl: Number(sentTtl), values: sortedValues(values) };
        sets.set(key, { ...hidden, stored: [toEndpoint(hidden)] });
      }
    }
  }
  return [...sets.values()];
}

/** The changes that bring the notes up to date, given what the sidecar returns after it accepted some writes. */
export function noteChanges(accepted: readonly Change[], returned: Sets, returnedTypes: ReadonlySet<string>): Change[] {
  const notes = new Map<string, RecordSet>();
  for (const change of accepted) {
    const { key, after: sent, markerOf } = change;
    const noteKey = noteKeyOf(markerOf ?? key);
    const note = notes.get(keyOf(noteKey)) ?? returned.get(keyOf(noteKey));
    const shown = returned.get(keyOf(key));
    // If someone else removed the set, its note is removed together with its marker.
    const isHidden =
      markerOf && mayBeHidden(markerOf.type, returnedTypes) && note?.values.some((it) => it.startsWith(VALUE_ENTRY));
    const isOrphan = markerOf && !sent && !returned.has(keyOf(markerOf)) && !isHidden;
    const values = (note?.values ?? []).filter(
      (entry) => markerNameIn(entry) !== (markerOf && key.name) && !(isOrphan && !markerNameIn(entry)),
    );
    if (sent && mayBeHidden(sent.type, returnedTypes)) {
      values.push(`ttl=${sent.ttl},${sent.ttl}`, ...sent.values.map((it) => VALUE_ENTRY + it.replaceAll(' ', ',')));
    } else if (sent && shown && shown.ttl !== sent.ttl && sameValues(shown.values, sent.values)) {
      values.push(`ttl=${sent.ttl},${shown.ttl}${markerOf ? `,${key.name}` : ''}`);
    }
    notes.set(keyOf(noteKey), { ...noteKey, ttl: sent?.ttl ?? note?.ttl ?? 0, values: sortedValues(values) });
  }
  return [...notes].flatMap(([key, note]) => {
    const before = returned.get(key);
    if (sameValues(note.values, before?.values ?? []) || !isLegalName(note.name)) return [];
    return [{ key: note, before, after: note.values.length > 0 ? note : undefined }];
  });
}
