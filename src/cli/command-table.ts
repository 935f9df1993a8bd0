import { PROVIDERS } from '../../providers/index.ts';
import type { FlagGroup, Flags } from './flags.ts';
import type { Logger } from './logger.ts';

export interface Invocation {
  readonly flags: Flags;
  readonly argument: string;
  readonly log: Logger;
}

/** Resolves with the exit code. */
export type Handler = (invocation: Invocation) => Promise<number>;

export interface CommandSpec {
  readonly summary: string;
  readonly argument?: string;
  /** The flags that bear on it. It accepts the others too, so that one list of flags serves every command. */
  readonly groups: readonly FlagGroup[];
  /** The values of `--output`; the first is the default. */
  readonly formats?: readonly string[];
  readonly examples: readonly string[];
  /** Loaded on demand, so that `--help` is quick. */
  readonly load: () => Promise<Handler>;
}

const ZONES: FlagGroup[] = ['Ownership', 'Provider', ...PROVIDERS.map(({ title }) => title)];
const PIPELINE: FlagGroup[] = ['Cluster', 'Records', ...ZONES];
const PLAN_FORMATS = ['text', 'json', 'markdown'];
const ON_ROUTE53 = '--provider route53 --txt-owner-id prod';

export const COMMANDS: Readonly<Record<string, CommandSpec>> = {
  run: {
    summary: 'Run the controller, which keeps DNS right as pods move',
    groups: [...PIPELINE, 'Controller', 'Writing', 'Logging'],
    examples: [`run ${ON_ROUTE53} --domain-filter example.com --leader-elect`],
    load: async () => (await import('./commands/run.ts')).run,
  },
  diff: {
    summary: 'Print the plan; exit 0 for no changes, 1 for changes, 2 for an error',
    groups: ['Input', ...PIPELINE, 'Output', 'Logging'],
    formats: PLAN_FORMATS,
    examples: [`diff ${ON_ROUTE53}`, `diff -f manifests/ -o markdown ${ON_ROUTE53}`],
    load: async () => (await import('./commands/plan.ts')).diff,
  },
  sync: {
    summary: 'Apply the plan once; exit 2 if a change failed',
    groups: ['Input', ...PIPELINE, 'Writing', 'Output', 'Logging'],
    formats: PLAN_FORMATS,
    examples: [
      `sync ${ON_ROUTE53}`,
      'sync -f kafka.yaml --zonefile-dir zones --domain-filter example.com --txt-owner-id demo',
    ],
    load: async () => (await import('./commands/plan.ts')).sync,
  },
  records: {
    summary: 'Print the wanted records; needs no provider',
    groups: ['Input', 'Cluster', 'Records', 'Output', 'Logging'],
    formats: ['table', 'json', 'zone'],
    examples: ['records -n data', 'records -f kafka.yaml -o zone'],
    load: async () => (await import('./commands/records.ts')).records,
  },
  explain: {
    summary: 'Follow a name from its Service to the live DNS answer, and say where they part',
    argument: '<name|namespace/service>',
    groups: ['Input', ...PIPELINE, 'Output', 'Logging'],
    formats: ['text', 'json'],
    examples: [`explain kafka-0.kafka.example.com ${ON_ROUTE53}`, 'explain data/kafka'],
    load: async () => (await import('./commands/explain.ts')).explain,
  },
  check: {
    summary: 'Test everything that a run needs, and write nothing; exit 2 on a failure',
    groups: [...PIPELINE, 'Controller', 'Output', 'Logging'],
    formats: ['text', 'json'],
    examples: [`check ${ON_ROUTE53} --leader-elect`],
    load: async () => (await import('./commands/check.ts')).check,
  },
  adopt: {
    summary: 'Take over wanted records that nobody owns, after showing the plan',
    groups: ['Input', ...PIPELINE, 'Writing', 'Confirming', 'Output', 'Logging'],
    formats: PLAN_FORMATS,
    examples: [`adopt -n data ${ON_ROUTE53}`],
    load: async () => (await import('./commands/plan.ts')).adopt,
  },
  release: {
    summary: 'Hand our records to an external-dns owner id, and keep their data',
    groups: ['Releasing', 'Cluster', 'Records', ...ZONES, 'Writing', 'Confirming', 'Output', 'Logging'],
    formats: PLAN_FORMATS,
    examples: [`release --to prod ${ON_ROUTE53}`],
    load: async () => (await import('./commands/plan.ts')).release,
  },
  purge: {
    summary: 'Delete everything that an owner id holds, after showing the plan',
    groups: [...PIPELINE, 'Writing', 'Confirming', 'Output', 'Logging'],
    formats: PLAN_FORMATS,
    examples: [`purge ${ON_ROUTE53}`],
    load: async () => (await import('./commands/plan.ts')).purge,
  },
  completion: {
    summary: 'Print a completion script for a shell',
    argument: '<bash|zsh|fish>',
    groups: [],
    examples: ['completion bash > /etc/bash_completion.d/poddns'],
    load: async () => (await import('./commands/completion.ts')).completion,
  },
};
