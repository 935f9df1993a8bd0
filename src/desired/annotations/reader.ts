import { parseAddress } from '../../dns/addresses.ts';
import { parseName } from '../../dns/names.ts';
import { misspelling, parseKeyword, splitList } from '../../base/typed.ts';
import { anyOf, quoted } from '../../base/wording.ts';
import type { Labels } from '../objects.ts';
import { LIMITS, OWN_PREFIX } from '../settings.ts';

/** An address, or a DNS name of two labels or more, in canonical form. */
export function parseTarget(typed: string): string | undefined {
  const address = parseAddress(typed);
  if (address) return address;
  const name = parseName(typed);
  return name?.includes('.') && !name.startsWith('*') && !MISTYPED_ADDRESS.test(name) ? name : undefined;
}

/** No top-level domain starts with a digit, and no real name is three numbers and one more label. */
const MISTYPED_ADDRESS = /\.\d[^.]*$|^(?:\d+\.){3}[^.]+$/;

/** A bad value, under the key that it has or was probably meant to have. */
export interface Fault {
  readonly key: string;
  /** The cause and the remedy, with no full stop. */
  readonly text: string;
}

/** Text that external-dns or poddns could take for an ownership marker, plain or encrypted. */
const LOOKS_LIKE_MARKER = /heritage\s*=|^"*[A-Za-z0-9+/]{100,}=*"*$/i;

interface ListOptions {
  readonly most?: number;
  readonly split?: (text: string) => string[];
  /** Without it, one bad item makes the whole list absent. */
  readonly keepsGoodItems?: boolean;
}

/** Looks annotations up under each prefix, and collects what is wrong with them. */
export class AnnotationReader {
  readonly faults: Fault[] = [];
  /** Sentences about what is odd but changes no record. */
  readonly remarks: string[] = [];
  private readonly lastParts: ReadonlySet<string>;

  constructor(
    private readonly annotations: Labels,
    private readonly prefixes: readonly string[],
  ) {
    this.lastParts = new Set(Object.keys(annotations).map(lastPartOf));
  }

  /** An empty value counts as absent, since that is what a template with nothing to say leaves behind. */
  text(key: string, prefixes = this.prefixes): string | undefined {
    const found = this.occurrences(key, prefixes);
    const first = found[0];
    if (!first) return undefined;
    if (first.value.length > LIMITS.annotationLength) {
      this.fault(key, `${first.name} is longer than ${LIMITS.annotationLength} characters; shorten it`);
      return undefined;
    }
    for (const other of found.slice(1).filter(({ value }) => gistOf(value) !== gistOf(first.value))) {
      this.remarks.push(
        `${other.name} ${quoted(other.value)} is ignored, because ${first.name} says ${quoted(first.value)}; remove one of them.`,
      );
    }
    return first.value;
  }

  /** The annotation as the user spelled it. */
  fullName(key: string): string {
    return this.occurrences(key, this.prefixes)[0]?.name ?? OWN_PREFIX + key;
  }

  /** The keys in use that start with `start`, without their prefixes. */
  keysStartingWith(start: string, prefixes = this.prefixes): string[] {
    const keys = Object.keys(this.annotations).flatMap((name) =>
      prefixes.filter((prefix) => name.startsWith(prefix + start)).map((prefix) => name.slice(prefix.length)),
    );
    return [...new Set(keys)].sort();
  }

  reject(key: string, value: string, expected: string): undefined {
    return this.fault(key, `${this.fullName(key)} has the bad value ${quoted(value)}; use ${expected}`);
  }

  fault(key: string, text: string): undefined {
    this.faults.push({ key, text });
    return undefined;
  }

  hasFault(key: string): boolean {
    return this.faults.some((fault) => fault.key === key);
  }

  rejectUnknownKeys(known: readonly string[]): void {
    for (const key of this.keysStartingWith('', [OWN_PREFIX]).filter((key) => !known.includes(key))) {
      const unknown = `${quoted(OWN_PREFIX + key)} is not a known annotation`;
      const meant = misspelling(key, known);
      if (meant) this.fault(meant, `${unknown}; the nearest is ${OWN_PREFIX}${meant}`);
      else this.remarks.push(`${unknown}, so it is ignored; remove it.`);
    }
  }

  value<Value>(key: string, parse: (typed: string) => Value | undefined, expected: string): Value | undefined {
    const typed = this.text(key);
    return typed === undefined ? undefined : (parse(typed) ?? this.reject(key, typed, expected));
  }

  list<Item>(
    key: string,
    parse: (typed: string) => Item | undefined,
    expected: string,
    { most = LIMITS.targets, split = splitList, keepsGoodItems = false }: ListOptions = {},
  ): Item[] | undefined {
    const text = this.text(key);
    if (text === undefined) return undefined;
    const typed = [...new Set(split(text))];
    if (typed.length === 0) return this.reject(key, text, expected);
    if (typed.length > most) return this.reject(key, text, `at most ${most} entries`);
    const items = typed.map((item) => parse(item) ?? this.reject(key, item, expected));
    const good = items.filter((item) => item !== undefined);
    return keepsGoodItems || good.length === items.length ? good : undefined;
  }

  keyword<Keyword extends string>(key: string, keywords: readonly Keyword[]): Keyword | undefined {
    return this.value(key, (typed) => parseKeyword(typed, keywords), anyOf(keywords));
  }

  keywords<Keyword extends string>(key: string, keywords: readonly Keyword[]): Keyword[] | undefined {
    return this.list(key, (typed) => parseKeyword(typed, keywords), anyOf(keywords));
  }

  isTrue(key: string): boolean {
    return this.keyword(key, ['true', 'false']) === 'true';
  }

  targets(): string[] | undefined {
    return this.list('target', parseTarget, 'IP addresses or a full DNS name');
  }

  txtValues(): string[] {
    const split = (text: string): string[] =>
      text
        .split(/[\r\n]/)
        .map((line) => line.trim())
        .filter(Boolean);
    const parse = (line: string): string | undefined => (LOOKS_LIKE_MARKER.test(line) ? undefined : line);
    return (
      this.list('txt', parse, 'text that cannot be taken for an ownership marker', { split, keepsGoodItems: true }) ??
      []
    );
  }

  private occurrences(key: string, prefixes: readonly string[]): { name: string; value: string }[] {
    // Most keys are absent, and this shows it without building their full names.
    if (!this.lastParts.has(lastPartOf(key))) return [];
    return prefixes.flatMap((prefix) => {
      const value = this.annotations[prefix + key]?.trim();
      return value ? [{ name: prefix + key, value }] : [];
    });
  }
}

function lastPartOf(name: string): string {
  return name.slice(name.lastIndexOf('/') + 1);
}

/** Two values that differ only in case, separators or final dots do not disagree. */
function gistOf(value: string): string {
  return splitList(value.toLowerCase())
    .map((item) => item.replace(/\.$/, ''))
    .join();
}
