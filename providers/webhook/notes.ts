import type { Change } from '../../src/dns/change.ts';
import { isLegalName } from '../../src/dns/names.ts';
import { canonicalValue } from '../../src/dns/presentation.ts';
import { keyOf, sameValues, sortedValues, type RecordSet, type SetKey } from '../../src/dns/record-set.ts';
import { toEndpoint } from './endpoints.ts';

// A sidecar may store another TTL than it was sent, or write a type that it never returns. A later run could not tell
// that from drift, and would write again for ever. So a TXT note beside such a set records what was sent.

const NOTE_NAME = /^_poddns-sent-([a-z]+)\.(.+)$/;
const TTL_ENTRY = /^ttl=(\d+),(\d+)$/;
const VALUE_ENTRY = 'value=';
/** Every sidecar returns the other types, so one of those that is missing was not written. */
const TYPES_SOME_HIDE = ['SRV', 'AAAA'];

type Sets = ReadonlyMap<string, RecordSet>;

function noteKeyOf({ name, type }: SetKey): SetKey {
  return { name: `_poddns-sent-${type.toLowerCase()}.${name.replace(/^\*/, '_wildcard')}`, type: 'TXT' };
}

function subjectOf(note: SetKey): SetKey | undefined {
  const [, type, name] = (note.type === 'TXT' && NOTE_NAME.exec(note.name)) || [];
  return type && name ? { name: name.replace(/^_wildcard\./, '*.'), type: type.toUpperCase() } : undefined;
}

/** The sets as they were sent, without the notes themselves. */
export function asSent(returned: Sets): RecordSet[] {
  const sets = new Map(returned);
  for (const note of returned.values()) {
    const subject = subjectOf(note);
    const [, sentTtl, storedTtl] = note.values.map((entry) => TTL_ENTRY.exec(entry)).find(Boolean) ?? [];
    if (!subject || !sentTtl) continue;
    sets.delete(keyOf(note));
    const shown = returned.get(keyOf(subject));
    const values = note.values
      .filter((entry) => entry.startsWith(VALUE_ENTRY))
      .map((entry) => canonicalValue(subject.type, entry.slice(VALUE_ENTRY.length).replaceAll(',', ' ')));
    if (shown?.ttl === Number(storedTtl)) sets.set(keyOf(subject), { ...shown, ttl: Number(sentTtl) });
    if (!shown && values.length > 0) {
      const hidden = { ...subject, ttl: Number(sentTtl), values: sortedValues(values) };
      sets.set(keyOf(subject), { ...hidden, stored: [toEndpoint(hidden)] });
    }
  }
  return [...sets.values()];
}

/** The changes to notes that writes call for, given what the sidecar returns after accepting them. */
export function noteChanges(accepted: readonly Change[], returned: Sets): Change[] {
  const returnedTypes = new Set([...returned.values()].map(({ type }) => type));
  return accepted.flatMap(({ key, after: sent, markerOf }): Change[] => {
    const subject = markerOf ?? key;
    const shown = returned.get(keyOf(subject));
    const noteKey = noteKeyOf(subject);
    const before = returned.get(keyOf(noteKey));
    if (markerOf || !sent) {
      // A note outlives a set that someone else removed, until its marker goes. One that holds values goes with them.
      const isOrphan = !sent && !shown && !(markerOf && before?.values.some((it) => it.startsWith(VALUE_ENTRY)));
      return before && isOrphan ? [{ key: noteKey, before }] : [];
    }
    const isHidden = TYPES_SOME_HIDE.includes(sent.type) && !returnedTypes.has(sent.type);
    const values = sortedValues([
      ...(isHidden || (shown && shown.ttl !== sent.ttl) ? [`ttl=${sent.ttl},${shown?.ttl ?? sent.ttl}`] : []),
      ...(isHidden ? sent.values.map((value) => VALUE_ENTRY + value.replaceAll(' ', ',')) : []),
    ]);
    if (sameValues(values, before?.values ?? []) || !isLegalName(noteKey.name)) return [];
    return [{ key: noteKey, before, after: values.length > 0 ? { ...noteKey, ttl: sent.ttl, values } : undefined }];
  });
}
