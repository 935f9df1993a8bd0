import type { AnnotationRole } from '../dns/record-set.ts';
import type { FlagSet, FlagValues } from './flags.ts';
import type { Provider, ProviderContext } from './provider.ts';

/** All that poddns knows of a provider before loading it. Each folder of `providers` exports one from `definition.ts`. */
export interface ProviderDefinition<Flags extends FlagSet = FlagSet> {
  /** The values of `--provider` that choose it. */
  readonly names: readonly string[];
  /** Other spellings of those values. */
  readonly synonyms?: Readonly<Record<string, string>>;
  /** The heading of its flags in help. */
  readonly title: string;
  readonly flags: Flags;
  /** Other defaults for common flags while this provider is chosen, as a user would type them. */
  readonly defaults?: Readonly<Record<string, string>>;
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
