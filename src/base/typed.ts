import { closest, distance } from 'fastest-levenshtein';
import parseDuration from 'parse-duration';

// Reading what people type in annotations and flags.

export function splitList(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}

// parse-duration skips what it does not understand, so the whole text is checked first.
const DURATION = /^(?:\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w) ?){1,6}$/;

/** Milliseconds, from a number of seconds or a duration such as `1m30s`. */
export function parseMilliseconds(typed: string): number | undefined {
  const text = typed.trim().toLowerCase();
  if (/^\d+$/.test(text)) return Number(text) * 1000;
  return DURATION.test(text) ? (parseDuration(text) ?? undefined) : undefined;
}

export function parseWholeNumber(typed: string, min: number, max: number): number | undefined {
  const number = /^\d+$/.test(typed.trim()) ? Number(typed) : NaN;
  return number >= min && number <= max ? number : undefined;
}

export function parseKeyword<Keyword extends string>(typed: string, keywords: readonly Keyword[]): Keyword | undefined {
  const lowered = typed.trim().toLowerCase();
  return keywords.find((keyword) => keyword.toLowerCase() === lowered);
}

export function nearest(typed: string, known: readonly string[]): string {
  return closest(typed.slice(0, 100).toLowerCase(), known);
}

/** The known word that `typed` is probably meant to be: a slip of two letters at most, or with words left out or added. */
export function misspelling(typed: string, known: readonly string[]): string | undefined {
  const lowered = typed.slice(0, 100).toLowerCase();
  const best = nearest(lowered, known);
  if (distance(lowered, best) <= 2 && [...best].filter((it) => lowered.includes(it)).length * 2 > best.length)
    return best;
  const hasAll = (whole: string, part: string): boolean => part.split('-').every((it) => whole.split('-').includes(it));
  const related = known.filter((it) => hasAll(it, lowered) || hasAll(lowered, it));
  return related.length > 0 ? nearest(lowered, related) : undefined;
}
