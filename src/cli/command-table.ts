import { PROVIDERS } from '../../providers/index.ts';
import type { FlagGroup, Flags } from './flags.ts';
import type { Logger } from './logger.ts';

export interface Invocation {
  readonly flags: Flags;
  readonly argument: string;
  readonly log: Logger;
}

/** Runs a command, and resolves with its exit code. */
export type Handler = (invocation: Invocation) => Promise<number>;

export interface CommandSpec {
  readonly summary: string;
  readonly argument?: string;
  /** The flags that its help lists. It accepts all others too, so that one list of flags serves every command. */
  readonly groups: readonly FlagGroup[];
  /** The values of `--output`; the first is the default. */
  readonly formats?: readonly string[];
  readonly examples: readonly string[];
}

const ZONES: FlagGroup[] = ['Ownership', 'Provider', ...PROVIDERS.map(({ title }) => title)];
const PIPELINE: FlagGroup[] = ['Cluster', 'Records', ...ZONES];
const PLAN_FORMATS = ['text', 'json', 'markdown'];
const ON_ROUTE53 = '--provider route53 --txt-owner-id prod';

const commands = {
  run: {
    summary: 'Run the controller, which keeps DNS right as pods move',
    groups: [...PIPELINE, 'Controller', 'Writing', 'Logging'],
    examples: [`run ${ON_ROUTE53} --domain-filter example.com --leader-elect`],
  },
  diff: {
    summary: 'Print the plan; exit 0 if DNS is what the Services ask for, 1 if not, 2 for an error',
    groups: ['Input', 'Previewing', ...PIPELINE, 'Output', 'Logging'],
    formats: PLAN_FORMATS,
    examples: [`diff ${ON_ROUTE53}`, `diff -f manifests/ --live -o markdown ${ON_ROUTE53}`],
  },
  status: {
    summary: 'Print one line for each Service; exit 0 if all are in sync, 1 if not, 2 for an error',
    groups: ['Input', 'Watching', ...PIPELINE, 'Output', 'Logging'],
    formats: ['table', 'json'],
    examples: [`status ${ON_ROUTE53}`, `status -n data --watch ${ON_ROUTE53}`],
  },
  sync: {
    summary: 'Apply the plan once; exit 2 if a change failed',
    groups: ['Input', ...PIPELINE, 'Writing', 'Output', 'Logging'],
    formats: PLAN_FORMATS,
    examples: [
      `sync ${ON_ROUTE53}`,
      'sync -f kafka.yaml --zonefile-dir zones --domain-filter example.com --txt-owner-id demo',
    ],
  },
  records: {
    summary: 'Print the records that the Services ask for; needs no provider',
    groups: ['Input', 'Previewing', 'Cluster', 'Records', 'Output', 'Logging'],
    formats: ['table', 'json', 'zone'],
    examples: ['records -n data', 'records -f kafka.yaml -o zone'],
  },
  explain: {
    summary: 'Follow a name from its Service to the live DNS answer, and show the first step that is wrong',
    argument: '<name|service>',
    groups: ['Input', 'Previewing', ...PIPELINE, 'Output', 'Logging'],
    formats: ['text', 'json'],
    examples: [`explain kafka-0.kafka.example.com ${ON_ROUTE53}`, 'explain data/kafka'],
  },
  check: {
    summary: 'Test everything that a run needs, and write nothing; exit 2 on a failure',
    groups: [...PIPELINE, 'Controller', 'Output', 'Logging'],
    formats: ['text', 'json'],
    examples: [`check ${ON_ROUTE53} --leader-elect`],
  },
  adopt: {
    summary: 'Take over wanted records that nobody owns, after showing the plan',
    groups: ['Input', ...PIPELINE, 'Writing', 'Confirming', 'Output', 'Logging'],
    formats: PLAN_FORMATS,
    examples: [`adopt -n data ${ON_ROUTE53}`],
  },
  release: {
    summary: 'Hand our records to an external-dns owner id, and keep their data',
    groups: ['Releasing', 'Cluster', 'Records', ...ZONES, 'Writing', 'Confirming', 'Output', 'Logging'],
    formats: PLAN_FORMATS,
    examples: [`release --to prod ${ON_ROUTE53}`],
  },
  purge: {
    summary: 'Delete everything that an owner id holds, after showing the plan',
    groups: [...PIPELINE, 'Writing', 'Confirming', 'Output', 'Logging'],
    formats: PLAN_FORMATS,
    examples: [`purge ${ON_ROUTE53}`],
  },
  completion: {
    summary: 'Print a completion script for a shell',
    argument: '<bash|zsh|fish>',
    groups: [],
    examples: ['completion bash > /etc/bash_completion.d/poddns'],
  },
} satisfies Record<string, CommandSpec>;

export type CommandName = keyof typeof commands;

/** What help and completion show of each command. The commands' code is listed in `invoke.ts`. */
export const COMMANDS: Readonly<Record<CommandName, CommandSpec>> = commands;
