/** A command-line flag as plain data, so that `--help` loads no SDK. Each is also `PODDNS_<FLAG>`. */
export interface Flag {
  /**
   * A `list` is repeated or comma-separated, and a `duration` is read as milliseconds. A `secret` comes from the
   * environment or from `--<flag>-file`, and is masked in all output.
   */
  readonly kind: 'switch' | 'text' | 'list' | 'integer' | 'duration' | 'secret';
  readonly description: string;
  /** As a user would type it. */
  readonly default?: string;
  readonly choices?: readonly string[];
  /** Other accepted spellings of a choice. */
  readonly synonyms?: Readonly<Record<string, string>>;
  readonly min?: number;
  readonly max?: number;
  /** Names the value in help. */
  readonly placeholder?: string;
  readonly short?: string;
  /** Further environment variables to read, after `PODDNS_<FLAG>`. */
  readonly env?: readonly string[];
}

export type FlagSet = Readonly<Record<string, Flag>>;

type Scalar<F extends Flag> = F extends { kind: 'integer' | 'duration' }
  ? number
  : F extends { choices: readonly (infer Choice)[] }
    ? Choice
    : string;

type ValueOf<F extends Flag> = F extends { kind: 'switch' }
  ? boolean
  : F extends { kind: 'list' }
    ? readonly Scalar<F>[]
    : F extends { default: string }
      ? Scalar<F>
      : Scalar<F> | undefined;

/** The parsed values of a set of flags, under the flags' own names. */
export type FlagValues<Flags extends FlagSet> = { readonly [Name in keyof Flags]: ValueOf<Flags[Name]> };
