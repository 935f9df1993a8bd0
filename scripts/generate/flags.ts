import { COMMANDS } from '../../src/cli/command-table.ts';
import { FLAG_GROUPS, type FlagGroup } from '../../src/cli/flags.ts';
import { presentFlag } from '../../src/cli/program.ts';
import type { FlagSet } from '../../src/provider/flags.ts';
import { code, generatedNote, plain, table } from './markdown.ts';

const commands = Object.entries(COMMANDS);

function section([group, flags]: [string, FlagSet]): string {
  const users = commands.filter(([, { groups }]) => groups.includes(group as FlagGroup)).map(([name]) => code(name));
  const rows = Object.entries(flags).map(([name, flag]) => {
    const { usage, description } = presentFlag(name, flag);
    return [code(usage), plain(description) + (flag.kind === 'list' ? '. A list' : '')];
  });
  return `## ${group}\n\nFor ${users.join(', ')}.\n\n${table(['Flag', 'Meaning'], rows)}`;
}

export function flagReference(): string {
  const rows = commands.map(([name, { argument, summary, formats = [] }]) => [
    code(['poddns', name, argument].filter(Boolean).join(' ')),
    plain(summary),
    formats.map(code).join(', '),
  ]);
  return `# Commands and flags

${generatedNote('src/cli')}

${table(['Command', 'Does', 'Formats of `--output`, default first'], rows)}

- Every flag is also a variable: \`--domain-filter\` is \`PODDNS_DOMAIN_FILTER\`. The flag wins.
- A list is repeated or comma-separated. A duration is seconds, or has a unit: \`30\`, \`500ms\`, \`5m\`.
- A command accepts the flags of the others, so one set of flags or variables serves them all.

${Object.entries(FLAG_GROUPS).map(section).join('\n\n')}
`;
}
