import { firstLabelOf, isLegalName, isWildcard, parentOf } from '../dns/names.ts';
import { RECORD_TYPES, type RecordType } from '../dns/record-set.ts';

export const TYPE_PLACEHOLDER = '%{record_type}';
const FALLBACK = new RegExp(`^_poddns-(${RECORD_TYPES.join('|').toLowerCase()})\\.(.+)$`);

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

  /** Where a set's marker may be written: at external-dns's name if that is legal and unambiguous, then at our own. */
  choicesFor(name: string, type: string, mayWriteAt: (markerName: string) => boolean): string[] {
    const reserved = `_poddns-${type.toLowerCase()}.${isWildcard(name) ? `_wildcard${name.slice(1)}` : name}`;
    const usual = this.externalDnsNameOf(name, type);
    return (usual && !isWildcard(usual) && mayWriteAt(usual) ? [usual, reserved] : [reserved]).filter((markerName) => {
      const marked = isLegalName(markerName) ? this.markedBy(markerName) : undefined;
      return marked?.name === name && marked.type === type;
    });
  }

  externalDnsNameOf(name: string, type: string): string | undefined {
    for (const form of this.forms) if (form.type === type) return this.wrap(name, form);
    return undefined;
  }

  /** Before v0.18, external-dns also wrote a marker with no type in its name. */
  legacyNameOf(name: string): string {
    return this.wrap(name, this.legacyForm);
  }

  /** The set that a marker at this name vouches for. */
  markedBy(markerName: string): Marked | undefined {
    const fallback = markerName[0] === '_' ? FALLBACK.exec(markerName) : null;
    if (fallback) {
      const [, word = '', rest = ''] = fallback;
      return { name: rest.replace(/^_wildcard\./, '*.'), type: word.toUpperCase() as RecordType };
    }
    for (const form of this.forms) {
      const name = this.unwrap(markerName, form);
      if (name) return { name, type: form.type };
    }
    return undefined;
  }

  /** The name that a legacy marker at this name would vouch for. */
  legacyMarkedBy(markerName: string): string | undefined {
    return this.unwrap(markerName, this.legacyForm);
  }

  private unwrap(markerName: string, { before, after }: Form): string | undefined {
    if (!markerName.startsWith(before)) return undefined;
    const { wildcardReplacement } = this.affixes;
    const tail = markerName.slice(before.length);
    const labelLength = tail.indexOf('.') - firstLabelOf(after).length;
    if (labelLength < 1) return undefined;
    if (!after && !wildcardReplacement) return tail;
    if (!tail.startsWith(`${after}.`, labelLength)) return undefined;
    const label = tail.slice(0, labelLength);
    return (label === wildcardReplacement ? '*' : label) + tail.slice(labelLength + after.length);
  }

  private wrap(name: string, { before, after }: Form): string {
    const replacement = this.affixes.wildcardReplacement && isWildcard(name) && this.affixes.wildcardReplacement;
    if (!after && !replacement) return before + name;
    return `${before}${replacement || firstLabelOf(name)}${after}.${parentOf(name)}`;
  }
}
