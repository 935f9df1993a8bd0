// The ranges and templates of BIND's $GENERATE, as in `$GENERATE 1-20/2 host-${0,3,d} A 192.0.2.$`.
import { ZoneSyntaxError } from './entries.ts';
import { shown } from './fields.ts';

const LARGEST_NUMBER = 2 ** 31 - 1;
const WIDEST_NUMBER = 127;

export interface Range {
  readonly first: number;
  readonly step: number;
  readonly count: number;
}

export function readRange(word = ''): Range {
  const [, first, last, step = 1] = /^(\d+)-(\d+)(?:\/(\d+))?$/.exec(word) ?? [];
  const count = Math.floor((Number(last) - Number(first)) / Number(step)) + 1;
  if (count >= 1 && Number(step) >= 1 && Number(last) <= LARGEST_NUMBER)
    return { first: Number(first), step: Number(step), count };
  throw new ZoneSyntaxError(`${shown(word)} is not a range such as 1-20 or 1-20/2`);
}

/** Puts the number in place of each `$` or `${offset,width,base}`. `$$` and `\$` are a dollar sign. */
export function fillTemplate(template: string, number: number): string {
  return template.replace(/\\.|\$\$|\$(\{[^}]*\}?)?/gs, (match, modifier: string | undefined) => {
    if (match.startsWith('\\')) return match;
    if (match === '$$') return '$';
    if (modifier === undefined) return String(number);
    const [, offset, width = 0, base = 'd'] = /^\{([+-]?\d+)(?:,(\d+)(?:,([doxXnN]))?)?\}$/.exec(modifier) ?? [];
    const value = number + Number(offset);
    if (Math.abs(value) <= LARGEST_NUMBER && Number(width) <= WIDEST_NUMBER) return format(value, Number(width), base);
    throw new ZoneSyntaxError(`${shown(match)} is not a modifier such as \${0,3,d}`);
  });
}

function format(value: number, width: number, base: string): string {
  if (base === 'd')
    return value < 0 ? `-${String(-value).padStart(width - 1, '0')}` : String(value).padStart(width, '0');
  const lowerCase = (value >>> 0).toString(base === 'o' ? 8 : 16);
  const digits = base === 'X' || base === 'N' ? lowerCase.toUpperCase() : lowerCase;
  // Nibbles are hexadecimal digits as labels, last digit first, as in ip6.arpa. Their width counts the dots.
  return base === 'n' || base === 'N'
    ? [...digits].reverse().join('.').padEnd(width, '.0')
    : digits.padStart(width, '0');
}
