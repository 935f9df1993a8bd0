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

/** What goes before and after the first label of a name. */
interface Form {
  readonly before: string;
  readonly after: string;
}

/** Where the marker of each record set lives, and the way back. */
export class MarkerNames {
  /** Longest type first, so that `aaaa` is never read as `a`. */
  private readonly forms: readonly (Form & { readonly type: RecordType })[];
  private readonly legacyForm: Form;

  constructor(private readonly affixes: Affixes) {
    const { prefix, suffix } = affixes;
    const typeInAffix = (prefix + suffix).includes(TYPE_PLACEHOLDER);
    this.forms = RECORD_TYPES.toSorted((a, b) => b.length - a.length).map((type) => {
      const word = type.toLowerCase();
      const before = prefix.replaceAll(TYPE_PLACEHOLDER, word) + (typeInAffix ? '' : `${word}-`);
      return { type, before, after: suffix.replaceAll(TYPE_PLACEHOLDER, word) };
    });
    this.legacyForm = {
      before: prefix.replaceAll(TYPE_PLACEHOLDER, ''),
      after: suffix.replaceAll(TYPE_PLACEHOLDER, ''),
    };
  }

  /** Where we write: external-dns's place if that is legal and unambiguous, else our own. Undefined if too long. */
  markerNameOf(name: string, type: string, mayWriteAt: (markerName: string) => boolean): string | undefined {
    const usual = this.externalDnsNameOf(name, type);
    const marked = usual && isLegalName(usual) && !isWildcard(usual) && mayWriteAt(usual) && this.markedBy(usual);
    if (marked && marked.name === name && marked.type === type) return usual;
    const fallback = `_poddns-${type.toLowerCase()}.${isWildcard(name) ? `_wildcard${name.slice(1)}` : name}`;
    return isLegalName(fallback) && this.markedBy(fallback)?.name === name ? fallback : undefined;
  }

  externalDnsNameOf(name: string, type: string): string | undefined {
    for (const form of this.forms) if (form.type === type) return this.wrap(name, form);
    return undefined;
  }

  /** Before v0.18, external-dns also wrote a marker with no type in its name. */
  legacyNameOf(name: string): string {
    return this.wrap(name, this.legacyForm);
  }

  /** The set that a marker at this place vouches for. */
  markedBy(markerName: string): Marked | undefined {
    const fallback = markerName[0] === '_' ? FALLBACK.exec(markerName) : null;
    if (fallback) {
      const [, word = '', rest = ''] = fallback;
      return { name: rest.replace(/^_wildcard\./, '*.'), type: word.toUpperCase() as RecordType };
    }
    const { wildcardReplacement } = this.affixes;
    for (const { type, before, after } of this.forms) {
      if (!markerName.startsWith(before)) continue;
      const tail = markerName.slice(before.length);
      const labelLength = tail.indexOf('.') - firstLabelOf(after).length;
      if (labelLength < 1) continue;
      if (!after && !wildcardReplacement) return { name: tail, type };
      if (!tail.startsWith(`${after}.`, labelLength)) continue;
      const label = tail.slice(0, labelLength);
      return { name: (label === wildcardReplacement ? '*' : label) + tail.slice(labelLength + after.length), type };
    }
    return undefined;
  }

  private wrap(name: string, { before, after }: Form): string {
    const replacement = this.affixes.wildcardReplacement && isWildcard(name) && this.affixes.wildcardReplacement;
    if (!after && !replacement) return before + name;
    return `${before}${replacement || firstLabelOf(name)}${after}.${parentOf(name)}`;
  }
}
