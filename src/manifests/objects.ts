import { en } from 'zod/locales';
import * as z from 'zod/mini';
import { UsageError } from '../base/errors.ts';
import { printable, quoted } from '../base/wording.ts';
import { Unreadable } from './documents.ts';

z.config(en());

export interface FoundObject {
  /** Its apiVersion and kind, such as `v1 Service`. */
  readonly type: string;
  readonly kind: string;
  readonly content: object;
  readonly where: () => string;
}

interface TypeFields {
  apiVersion?: unknown;
  kind?: unknown;
  items?: unknown;
}

/** Finds the Kubernetes objects of some types in parsed documents, and passes over all else. */
export class ObjectFinder {
  /** The message for the first text that was passed over because it did not parse. */
  firstParseError: string | undefined;
  private readonly apiVersions: readonly string[];
  private readonly kinds: readonly string[];
  private readonly typesByLooseSpelling: ReadonlyMap<string, string>;

  constructor(
    private readonly types: readonly string[],
    private readonly onObject: (object: FoundObject) => void,
  ) {
    this.apiVersions = types.map((type) => type.slice(0, type.indexOf(' ')));
    this.kinds = types.map((type) => type.slice(type.indexOf(' ') + 1));
    this.typesByLooseSpelling = new Map([...types, 'v1 List'].map((type) => [looseSpelling(type), type]));
  }

  /**
   * Returns how many Kubernetes objects there were, of any type.
   * The items of a typed list, such as a PodList from an API server, inherit their apiVersion and kind.
   */
  search(content: unknown, where: () => string, inherited: TypeFields = {}): number {
    if (typeof content !== 'object' || content === null) return 0;
    if (content instanceof Unreadable) return this.passOver(content);
    if (Symbol.iterator in content) return this.searchItems(content as Iterable<unknown>, where, inherited);

    const { apiVersion = inherited.apiVersion, kind = inherited.kind, items } = content as TypeFields;
    if (typeof kind === 'string' && kind.endsWith('List') && 'items' in content)
      return 1 + this.search(items, where, { apiVersion, kind: kind.slice(0, -'List'.length) || undefined });
    if (typeof kind !== 'string' || typeof apiVersion !== 'string') {
      // Other files use these keys too: Chart.yaml has an apiVersion, and many a values.yaml has a kind.
      if (!('metadata' in content)) return 0;
      if (typeof kind === 'string' && this.kinds.includes(kind))
        throw new UsageError(`${where()}: the ${kind} has no apiVersion; add one.`);
      if (typeof apiVersion === 'string' && this.apiVersions.includes(apiVersion))
        throw new UsageError(`${where()}: the object has no kind; add one.`);
      return 0;
    }

    const type = `${apiVersion} ${kind}`;
    if (this.types.includes(type)) {
      this.onObject({ type, kind, content, where });
      return 1;
    }
    // A misspelled Service would otherwise pass for another kind, and lose its records silently.
    const meant = this.typesByLooseSpelling.get(looseSpelling(type));
    if (meant && meant !== type)
      throw new UsageError(`${where()}: the apiVersion and kind ${quoted(type)} are misspelled; write ${meant}.`);
    return 1;
  }

  private searchItems(items: Iterable<unknown>, where: () => string, inherited: TypeFields): number {
    let count = 0;
    let position = 0;
    for (const item of items) {
      const number = ++position;
      count += this.search(item, () => `${where()}: item ${number}`, inherited);
    }
    return count;
  }

  /** Throws if the text names a kind that is read, or has an apiVersion but has lost its kind. */
  private passOver({ text, message }: Unreadable): 0 {
    const hasKey = (key: string, value = ''): boolean => new RegExp(`\\b${key}["']?\\s*:\\s*${value}`, 'i').test(text);
    const namesOurKind = hasKey('kind', `["']?(?:(?:${this.kinds.join('|')})(?:List)?|List)\\b`);
    if (namesOurKind || (hasKey('apiVersion') && !hasKey('kind'))) throw new UsageError(message);
    this.firstParseError ??= message;
    return 0;
  }
}

export function validate<Raw>({ kind, content, where }: FoundObject, schema: z.ZodMiniType<Raw>): Raw {
  const { success, data, error } = schema.safeParse(content, { reportInput: true });
  if (success) return data;
  const [{ path, message, input }] = error.issues as [z.core.$ZodIssue];
  const field = printable(path.join('.')) + (typeof input === 'string' ? ` ${quoted(input)}` : '');
  throw new UsageError(`${where()}: in this ${kind}, ${field} is not valid (${message}); correct it.`);
}

function looseSpelling(type: string): string {
  return type
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '');
}
