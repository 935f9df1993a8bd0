import { firstLabelOf, isLegalName, isWildcard, parentOf } from '../dns/names.ts';
import { RECORD_TYPES, type RecordType } from '../dns/record-set.ts';

export const TYPE_PLACEHOLDER = '%{record_type}';
const FALLBACK = /^_poddns-(a|aaaa|cname|srv|txt)\.(.+)$/;

export interface Affixes {
  readonly prefix: string;
  readonly suffix: string;
  readonly wildcardReplacement: string;
}

export interface Marked {
  readonly name: string;
  readonly type: RecordType;
}

/** Where the marker of each record set lives, and the way back. */
export class MarkerPlaces {
  /** Longest type first, so that `aaaa` is never read as `a`. */
  private readonly forms: readonly { type: RecordType; before: string; after: string }[];

  constructor(private readonly affixes: Affixes) {
    const { prefix, suffix } = affixes;
    const typeInAffix = (prefix + suffix).includes(TYPE_PLACEHOLDER);
    this.forms = RECORD_TYPES.toSorted((a, b) => b.length - a.length).map((type) => {
      const word = type.toLowerCase();
      const before = prefix.replaceAll(TYPE_PLACEHOLDER, word) + (typeInAffix ? '' : `${word}-`);
      return { type, before, after: suffix.replaceAll(TYPE_PLACEHOLDER, word) };
    });
  }

  /** Where we write: external-dns's place if that is legal and unambiguous, else our own. Undefined if too long. */
  placeOf(name: string, type: string, mayWriteAt: (place: string) => boolean): string | undefined {
    const usual = this.externalDnsPlaceOf(name, type);
    const marked = usual && isLegalName(usual) && !isWildcard(usual) && mayWriteAt(usual) && this.markedBy(usual);
    if (marked && marked.name === name && marked.type === type) return usual;
    const fallback = `_poddns-${type.toLowerCase()}.${isWildcard(name) ? `_wildcard${name.slice(1)}` : name}`;
    return isLegalName(fallback) && this.markedBy(fallback)?.name === name ? fallback : undefined;
  }

  externalDnsPlaceOf(name: string, type: string): string | undefined {
    const form = this.forms.find((it) => it.type === type);
    return form && this.wrap(name, form.before, form.after);
  }

  /** Before v0.18, external-dns also wrote a marker with no type in its name. */
  legacyPlaceOf(name: string): string {
    const { prefix, suffix } = this.affixes;
    return this.wrap(name, prefix.replaceAll(TYPE_PLACEHOLDER, ''), suffix.replaceAll(TYPE_PLACEHOLDER, ''));
  }

  /** The set that a marker at this place vouches for. */
  markedBy(place: string): Marked | undefined {
    const [, word, rest] = FALLBACK.exec(place) ?? [];
    if (word && rest) return { name: rest.replace(/^_wildcard\./, '*.'), type: word.toUpperCase() as RecordType };
    for (const { type, before, after } of this.forms) {
      if (!place.startsWith(before)) continue;
      const tail = place.slice(before.length);
      const labelLength = firstLabelOf(tail).length - firstLabelOf(after).length;
      if (labelLength < 1 || !tail.startsWith(`${after}.`, labelLength)) continue;
      const label = tail.slice(0, labelLength);
      return {
        name: (label === this.affixes.wildcardReplacement ? '*' : label) + tail.slice(labelLength + after.length),
        type,
      };
    }
    return undefined;
  }

  private wrap(name: string, before: string, after: string): string {
    const label = (isWildcard(name) && this.affixes.wildcardReplacement) || firstLabelOf(name);
    return `${before}${label}${after}.${parentOf(name)}`;
  }
}
