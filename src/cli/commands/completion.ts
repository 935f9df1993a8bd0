import { UsageError } from '../../base/errors.ts';
import type { Flag } from '../../provider/flags.ts';
import { quoted } from '../../base/wording.ts';
import { COMMANDS, type CommandSpec, type Handler } from '../command-table.ts';
import { FLAG_GROUPS } from '../flags.ts';
import { print } from '../output/terminal.ts';
import { presentFlag } from '../program.ts';

interface Completable {
  readonly spellings: readonly string[];
  readonly description: string;
  /** Undefined for a switch; empty where any value will do. */
  readonly values: readonly string[] | 'files' | undefined;
}

function flagsOf({ groups, formats }: CommandSpec): Completable[] {
  return groups.flatMap((group) =>
    Object.entries<Flag>(FLAG_GROUPS[group] ?? {}).map(([name, flag]) => {
      const takesFile = flag.kind === 'secret' || ['file', 'path', 'folder'].includes(flag.placeholder ?? '');
      return {
        spellings: [`--${presentFlag(name, flag).name}`, ...(flag.short ? [`-${flag.short}`] : [])],
        description: flag.description,
        values:
          flag.kind === 'switch'
            ? undefined
            : takesFile
              ? 'files'
              : ((name === 'output' ? formats : flag.choices) ?? []),
      };
    }),
  );
}

function wordsFor(name: string, spec: CommandSpec): string[] {
  return name === 'completion'
    ? Object.keys(SHELLS)
    : [...flagsOf(spec).map(({ spellings: [long = ''] }) => long), '--help'];
}

function bash(): string[] {
  const commands = Object.entries(COMMANDS);
  const valueCases = commands.flatMap(([name, spec]) =>
    flagsOf(spec).flatMap(({ spellings, values }) => {
      const pattern = spellings.map((spelling) => `${name},${spelling}`).join('|');
      return values === undefined
        ? []
        : `    ${pattern}) ${values === 'files' ? 'return' : `words='${values.join(' ')}'`} ;;`;
    }),
  );
  return [
    '_poddns() {',
    '  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]} words',
    '  [[ $current == = ]] && current=',
    '  [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD-2]}',
    '  case ${COMP_WORDS[1]},$previous in',
    ...valueCases,
    ...commands.map(([name, spec]) => `    ${name},*) words='${wordsFor(name, spec).join(' ')}' ;;`),
    '  esac',
    `  ((COMP_CWORD == 1)) && words='${Object.keys(COMMANDS).join(' ')} --help --version'`,
    '  COMPREPLY=($(compgen -W "$words" -- "$current"))',
    '}',
    'complete -o default -F _poddns poddns',
  ];
}

function zsh(): string[] {
  const literal = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
  const specsOf = ({ spellings, description, values }: Completable): string[] => {
    const action =
      values === undefined
        ? ''
        : values === 'files'
          ? ':file:_files'
          : `:value:${values.length > 0 ? `(${values.join(' ')})` : ' '}`;
    const takesEquals = (spelling: string): string => (values !== undefined && spelling.startsWith('--') ? '=' : '');
    return spellings.map((it) =>
      literal(`*${it}${takesEquals(it)}[${description.replace(/[[\]:]/g, '\\$&')}]${action}`),
    );
  };
  const argumentsOf = (name: string, spec: CommandSpec): string[] =>
    name === 'completion' ? [literal(`1:shell:(${wordsFor(name, spec).join(' ')})`)] : flagsOf(spec).flatMap(specsOf);
  return [
    '#compdef poddns',
    '_poddns() {',
    `  local -a commands=(${Object.entries(COMMANDS)
      .map(([name, { summary }]) => literal(`${name}:${summary}`))
      .join(' ')})`,
    '  ((CURRENT == 2)) && { _describe command commands; return }',
    '  shift words; ((CURRENT--))',
    '  case $words[1] in',
    ...Object.entries(COMMANDS).map(
      ([name, spec]) => `    ${name}) _arguments ${argumentsOf(name, spec).join(' ')} ;;`,
    ),
    '  esac',
    '}',
    'if [[ $funcstack[1] == _poddns ]]; then _poddns "$@"; else compdef _poddns poddns; fi',
  ];
}

function fish(): string[] {
  const literal = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;
  const flagLine = (name: string, { spellings, description, values }: Completable): string => {
    const names = spellings.map((it) => (it.startsWith('--') ? `-l ${it.slice(2)}` : `-s ${it.slice(1)}`)).join(' ');
    const value = values === undefined ? '' : values === 'files' ? ' -r -F' : ` -x -a '${values.join(' ')}'`;
    return `complete -c poddns -n '__fish_seen_subcommand_from ${name}' ${names}${value} -d ${literal(description)}`;
  };
  return [
    'complete -c poddns -f',
    `complete -c poddns -n '__fish_seen_subcommand_from completion' -a '${Object.keys(SHELLS).join(' ')}'`,
    ...Object.entries(COMMANDS).flatMap(([name, spec]) => [
      `complete -c poddns -n __fish_use_subcommand -a ${name} -d ${literal(spec.summary)}`,
      ...flagsOf(spec).map((flag) => flagLine(name, flag)),
    ]),
  ];
}

const SHELLS = { bash, zsh, fish };

export const completion: Handler = ({ argument }) => {
  if (!Object.hasOwn(SHELLS, argument))
    throw new UsageError(`There is no completion for ${quoted(argument)}; name bash, zsh or fish.`);
  print(SHELLS[argument as keyof typeof SHELLS]());
  return Promise.resolve(0);
};
