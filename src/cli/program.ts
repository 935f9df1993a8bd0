import { Command, Option } from 'commander';
import { version } from '../../package.json';
import type { Flag } from '../provider/flags.ts';
import { nearest } from '../base/typed.ts';
import { COMMANDS, type CommandName, type CommandSpec } from './command-table.ts';
import { BY_WEBHOOK, FOREIGN_FLAGS, OTHER_PROVIDERS } from './external-dns-flags.ts';
import type { Typed } from './flag-values.ts';
import { ALL_FLAGS, FLAG_GROUPS, variableFor } from './flags.ts';

export interface Parsed {
  readonly name: CommandName;
  readonly spec: CommandSpec;
  readonly typed: Typed;
  readonly argument: string;
}

/** A flag's spelling and description, for help, completion and docs/flags.md. A secret shows as `--…-file`. */
export function presentFlag(
  name: string,
  flag: Flag,
  formats?: readonly string[],
): { name: string; usage: string; description: string } {
  if (flag.kind === 'secret') {
    const variables = [variableFor(name), ...(flag.env ?? [])].join(' or ');
    return {
      name: `${name}-file`,
      usage: `--${name}-file <file>`,
      description: `${flag.description}, from a file; or set ${variables}`,
    };
  }
  const choices = name === 'output' ? formats : flag.choices;
  const fallback = name === 'output' ? formats?.[0] : flag.default;
  const placeholder = flag.placeholder ?? { integer: 'number', duration: 'duration' }[flag.kind as string] ?? 'value';
  return {
    name,
    usage: `${flag.short ? `-${flag.short}, ` : ''}--${name}${flag.kind === 'switch' ? '' : ` <${placeholder}>`}`,
    description:
      flag.description + (choices ? `: ${choices.join(', ')}` : '') + (fallback ? ` (default: ${fallback})` : ''),
  };
}

/** Parses the arguments. For help, the version and usage errors it prints, and throws a CommanderError. */
export function parseArguments(programName: string, args: readonly string[]): Parsed | undefined {
  let parsed: Parsed | undefined;
  const program = new Command(programName)
    .description('Real DNS names for every pod behind a headless Service.')
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(explainUsageError(text)) })
    .addHelpText('after', `\nStart with:\n  ${programName} records\n  ${programName} diff --help`);

  for (const [name, spec] of Object.entries(COMMANDS)) {
    const typed = new Map<string, string[]>();
    const command = program.command(name).description(spec.summary);
    if (spec.argument) command.argument(spec.argument);
    // Adding the options is slow, so skip the commands that the arguments do not name.
    if (args.includes(name)) addOptions(command, spec, typed);
    const examples = spec.examples.map((example) => `  ${programName} ${example}`).join('\n');
    const variables =
      spec.groups.length > 0
        ? '\nEvery flag is also a variable, such as PODDNS_DOMAIN_FILTER. Lists are repeated or comma-separated.\n'
        : '';
    command.addHelpText('after', `${variables}\nExamples:\n${examples}`).action(() => {
      parsed = { name: name as CommandName, spec, typed, argument: command.args[0] ?? '' };
    });
  }
  program.parse(args.flatMap(spellSwitch), { from: 'user' });
  return parsed;
}

function addOptions(command: Command, spec: CommandSpec, typed: Map<string, string[]>): void {
  const add = (name: string, option: Option): void => {
    command
      .addOption(option)
      .on(`option:${option.name()}`, (value?: string) =>
        typed.set(name, [...(typed.get(name) ?? []), value ?? 'true']),
      );
  };
  const addHidden = (name: string, isSwitch: boolean): void =>
    add(name, new Option(`--${name}${isSwitch ? '' : ' <value>'}`).hideHelp());

  for (const [group, flags] of Object.entries(FLAG_GROUPS)) {
    const isHidden = !spec.groups.includes(group);
    for (const [flagName, flag] of Object.entries<Flag>(flags)) {
      const { name, usage, description } = presentFlag(flagName, flag, spec.formats);
      add(name, new Option(usage, description).helpGroup(`${group}:`).hideHelp(isHidden));
      // external-dns takes a secret as a flag's value. That works here too, but help does not suggest it.
      if (flag.kind === 'secret') addHidden(flagName, false);
    }
  }
  for (const [name, { isSwitch }] of FOREIGN_FLAGS) addHidden(name, isSwitch);
  command
    .addOption(new Option(`${SET_SWITCH} <setting>`).hideHelp())
    .on(`option:${SET_SWITCH.slice(2)}`, (setting: string) => {
      const [name = '', ...value] = setting.split('=');
      typed.set(name, [value.join('=')]);
    });
}

const SET_SWITCH = '--set-switch';

/** Commander's switches take no value, but Helm charts and external-dns write `--events=true` and `--no-events`. */
function spellSwitch(argument: string): string[] {
  const [, negation, name = '', value] = /^--(no-)?([a-z0-9-]+)(?:=(.*))?$/s.exec(argument) ?? [];
  const isSwitch = ALL_FLAGS[name]?.kind === 'switch' || FOREIGN_FLAGS.get(name)?.isSwitch;
  if (!isSwitch || Boolean(negation) === (value !== undefined)) return [argument];
  return [SET_SWITCH, `${name}=${value ?? 'false'}`];
}

/** A mistyped flag's value may be a secret, so it is never echoed. */
function explainUsageError(text: string): string {
  const name = /unknown option '--([\w-]*)/.exec(text)?.[1];
  if (name && OTHER_PROVIDERS.test(name)) return `error: --${name} is not supported: ${BY_WEBHOOK}.\n`;
  if (name)
    return `error: --${name} is not a flag; the nearest is --${nearest(name, Object.keys(ALL_FLAGS))}, and --help lists all.\n`;
  return `${text.trim().replaceAll('\n', ' ').replace(/\.$/, '')}; see --help.\n`;
}
