import type { FlagSet, FlagValues } from './flags.ts';
import type { Provider, ProviderContext } from './provider.ts';

/**
 * What one of a provider's own annotations does. The provider gets its value in `RecordSet.properties`.
 *
 * | Role          | Value         | Means                                                                 |
 * | ------------- | ------------- | --------------------------------------------------------------------- |
 * | `routing`     | Any text      | Part of a routing policy. It is dropped from a set with no identifier |
 * | `multi-value` | true or false | Each address of a Service becomes a set of its own                    |
 * | `proxy`       | true or false | The name answers with a proxy's addresses, which SRV clients can't use |
 */
export type AnnotationRole = 'routing' | 'multi-value' | 'proxy';

/** All that poddns knows of a provider before loading it. Each folder of `providers` exports one from `definition.ts`. */
export interface ProviderDefinition<Flags extends FlagSet = FlagSet> {
  /** The values of `--provider` that choose it. */
  readonly names: readonly string[];
  /** Other spellings of those values. */
  readonly synonyms?: Readonly<Record<string, string>>;
  /** The heading of its flags in help. */
  readonly title: string;
  readonly flags: Flags;
  /** By key, without a prefix such as `poddns/`. */
  readonly annotations?: Readonly<Record<string, AnnotationRole>>;
  /** Environment variables that its libraries read secrets from. Their values are masked in all output. */
  readonly secretVariables?: readonly string[];
  /** Imports the provider's code, so that only the chosen provider's libraries are loaded. */
  load(): Promise<ProviderModule<Flags>>;
}

interface ProviderModule<Flags extends FlagSet> {
  createProvider(values: FlagValues<Flags>, context: ProviderContext): Provider | Promise<Provider>;
}
