import { readFileSync } from 'node:fs';
import { PROVIDERS } from '../../providers/index.ts';
import { messageOf, UsageError } from '../base/errors.ts';
import type { Flag } from '../provider/flags.ts';
import { parseKeyword, parseMilliseconds, parseWholeNumber } from '../base/typed.ts';
import { anyOf, quoted } from '../base/wording.ts';
import { BY_WEBHOOK, FOREIGN_FLAGS } from './external-dns-flags.ts';
import { ALL_FLAGS, variableFor, type Flags } from './flags.ts';

/** Each use of each flag on the command line, as typed. */
export type Typed = ReadonlyMap<string, readonly string[]>;

type Environment = Readonly<Record<string, string | undefined>>;

interface Given {
  /** The flag or variable, for messages. */
  readonly origin: string;
  readonly values: readonly string[];
}

/** Reads flags from the command line, then `PODDNS_*`, then external-dns's variables, then the defaults. */
export function readFlags(typed: Typed, environment: Environment): Flags {
  const find = (name: string, more: readonly string[] = []): Given | undefined => {
    const values = typed.get(name);
    if (values) return { origin: `--${name}`, values };
    const origin = [variableFor(name), ...more, variableFor(name, 'EXTERNAL_DNS_')].find((it) => environment[it]);
    return origin === undefined ? undefined : { origin, values: [environment[origin] ?? ''] };
  };
  refuseForeignFlags(find);
  const provider = parse('provider', ALL_FLAGS['provider'] as Flag, find('provider')) as string;
  const { defaults = {} } = PROVIDERS.find(({ names }) => names.includes(provider)) ?? {};
  const entries = Object.entries(ALL_FLAGS).map(([name, common]) => {
    const flag = defaults[name] ? { ...common, default: defaults[name] } : common;
    const given = find(name, flag.env);
    if (flag.kind === 'secret') return [name, readSecret(given, find(`${name}-file`))];
    const minTtl = name === 'ttl' ? find('min-ttl') : undefined;
    return [name, parse(name, flag, given ?? (/^0[a-z]*$/.test(minTtl?.values.at(-1) ?? '') ? undefined : minTtl))];
  });
  const values = Object.fromEntries(entries) as Record<string, unknown>;
  // A folder for zone files is enough to choose that provider.
  if (values['zonefile-dir']) values['provider'] ??= 'zonefile';
  return values as Flags;
}

export function secretsIn(flags: Flags): string[] {
  return Object.entries(flags).flatMap(([name, value]) =>
    ALL_FLAGS[name]?.kind === 'secret' && typeof value === 'string' ? value : [],
  );
}

function refuseForeignFlags(find: (name: string) => Given | undefined): void {
  for (const [name, { isSwitch, refusal, harmless = [] }] of FOREIGN_FLAGS) {
    const given = refusal === undefined ? undefined : find(name);
    if (!given) continue;
    const offending = isSwitch ? parseSwitch(given) : splitValues(given).find((value) => !harmless.includes(value));
    const shown = harmless.length > 0 ? `${given.origin}=${offending}` : given.origin;
    if (offending) throw new UsageError(`${shown} is not supported: ${refusal}.`);
  }
}

function readSecret(given: Given | undefined, file: Given | undefined): string | undefined {
  // external-dns reads CF_API_TOKEN=file:PATH from that file.
  if (!file && given?.origin === 'CF_API_TOKEN' && given.values[0]?.startsWith('file:'))
    return readSecret(undefined, { ...given, values: [given.values[0].slice('file:'.length)] });
  const path = file?.values.at(-1);
  if (!path || given?.origin.startsWith('--')) return given?.values.at(-1)?.trim() || undefined;
  try {
    return readFileSync(path, 'utf8').trim();
  } catch (error) {
    // The path is left out, in case the secret itself was put there by mistake.
    const reason = (error as NodeJS.ErrnoException).code ?? messageOf(error);
    throw new UsageError(
      `Cannot read the file that ${file?.origin} names (${reason}); give the path of a file that holds the secret.`,
    );
  }
}

function splitValues({ values }: Given): string[] {
  return values
    .flatMap((value) => value.split(/[,\n]/))
    .map((value) => value.trim())
    .filter(Boolean);
}

function parseSwitch({ origin, values }: Given): boolean {
  const value = values.at(-1)?.trim().toLowerCase() ?? '';
  if (['true', '1', 'yes', 'on'].includes(value)) return true;
  if (['false', '0', 'no', 'off', ''].includes(value)) return false;
  throw new UsageError(`${origin} has the bad value ${quoted(value)}; use true or false.`);
}

function parse(name: string, flag: Flag, given: Given | undefined): unknown {
  const origin = given?.origin ?? `--${name}`;
  if (flag.kind === 'switch') return given ? parseSwitch(given) : false;
  if (flag.kind === 'list') {
    // A path may hold a comma.
    const values = !given ? [] : flag.placeholder === 'path' ? given.values : splitValues(given);
    return [...new Set(values.map((value) => parseValue(flag, origin, value)))];
  }
  const parseText = (text: string): unknown => parseValue(flag, origin, text.trim());
  if (name in SINGLE_ONLY && new Set(given?.values.filter(Boolean).map(parseText)).size > 1)
    throw new UsageError(`${origin} is given more than once; ${SINGLE_ONLY[name]}.`);
  const value = given?.values.at(-1)?.trim() || flag.default;
  return value === undefined ? undefined : parseValue(flag, origin, value);
}

/** Most flags keep their last value. For these, that would silently drop zones or servers, so each has a remedy. */
const SINGLE_ONLY: Readonly<Record<string, string>> = {
  provider: 'choose one, and run another poddns for each other provider',
  'aws-profile': 'run one poddns for each profile',
  'rfc2136-host': 'name only the primary server',
};

function parseValue(
  { kind, choices, synonyms, min = 0, max = Number.MAX_SAFE_INTEGER }: Flag,
  origin: string,
  value: string,
): string | number {
  const reject = (expected: string): never => {
    throw new UsageError(`${origin} has the bad value ${quoted(value)}; use ${expected}.`);
  };
  const upTo = (unit: number): string => (max < Number.MAX_SAFE_INTEGER ? ` to ${max / unit}` : ' up');
  if (kind === 'integer') return parseWholeNumber(value, min, max) ?? reject(`a whole number from ${min}${upTo(1)}`);
  if (kind === 'duration') {
    const ms = parseMilliseconds(value) ?? NaN;
    return ms >= min && ms <= max
      ? ms
      : reject(`seconds from ${min / 1000}${upTo(1000)}, or a duration such as 30s or 5m`);
  }
  if (!choices) return value;
  const synonym = parseKeyword(value, Object.keys(synonyms ?? {}));
  const otherwise = choices.includes('webhook') ? `; for another of external-dns's providers, ${BY_WEBHOOK}` : '';
  return (
    (synonym && synonyms?.[synonym]) ??
    parseKeyword(value.replace(/\.$/, ''), choices) ??
    reject(anyOf(choices) + otherwise)
  );
}
