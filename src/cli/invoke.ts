import { PROVIDERS } from '../../providers/index.ts';
import { UsageError } from '../base/errors.ts';
import { parseKeyword } from '../base/typed.ts';
import { anyOf, quoted } from '../base/wording.ts';
import type { CommandName, Handler } from './command-table.ts';
import { isExpected } from './expected.ts';
import { readFlags, secretsIn } from './flag-values.ts';
import { createLogger } from './logger.ts';
import type { Parsed } from './program.ts';

/** Each command is imported on demand, so that it loads only the code that it uses. */
const HANDLERS: Readonly<Record<CommandName, () => Promise<Handler>>> = {
  run: async () => (await import('./commands/run.ts')).run,
  diff: async () => (await import('./commands/plan.ts')).diff,
  status: async () => (await import('./commands/status.ts')).status,
  sync: async () => (await import('./commands/plan.ts')).sync,
  records: async () => (await import('./commands/records.ts')).records,
  explain: async () => (await import('./commands/explain.ts')).explain,
  check: async () => (await import('./commands/check.ts')).check,
  adopt: async () => (await import('./commands/plan.ts')).adopt,
  release: async () => (await import('./commands/plan.ts')).release,
  purge: async () => (await import('./commands/plan.ts')).purge,
  completion: async () => (await import('./commands/completion.ts')).completion,
};

/** Runs a parsed command, and resolves with its exit code. */
export async function invoke({ name, spec, typed, argument }: Parsed): Promise<number> {
  let log = createLogger({ level: 'error', format: 'text', isDaemon: false, secrets: [] });
  try {
    const given = readFlags(typed, process.env);
    const secrets = [
      ...secretsIn(given),
      ...PROVIDERS.flatMap(({ secretVariables = [] }) => secretVariables.map((name) => process.env[name] ?? '')),
    ];
    const { formats = ['text'], groups } = spec;
    const output = given.output === undefined || !spec.formats ? formats[0] : parseKeyword(given.output, formats);
    if (!output)
      throw new UsageError(
        `--output has the bad value ${quoted(given.output ?? '')}; ${name} takes ${anyOf(formats)}.`,
      );
    if (given.filename.length > 0 && !groups.includes('Input'))
      throw new UsageError(`${name} does not read manifests; remove -f.`);
    if (given.live && !groups.includes('Previewing'))
      throw new UsageError(`--live is only for diff, records and explain; remove it from ${name}.`);
    if (given.live && given.filename.length === 0)
      throw new UsageError('--live lays manifests over the cluster; name them with -f, or remove --live.');
    log = createLogger({ level: given['log-level'], format: given['log-format'], isDaemon: name === 'run', secrets });
    const handler = await HANDLERS[name]();
    return await handler({ flags: { ...given, output }, argument, log });
  } catch (error) {
    if (!isExpected(error)) throw error;
    log.error(error.message);
    return 2;
  }
}
