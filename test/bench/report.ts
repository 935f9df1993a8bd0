/** Ten times the work may cost about ten times as much. */
export const MOST_GROWTH = 12;

export interface Options {
  /** Replaces the sizes of `peer`, `floor`, `features` and `providers`. */
  pods?: number;
  /** Replaces the namespace counts of `peer`. */
  namespaces?: number[];
  /** Replaces the number of timed starts and commands. */
  rounds?: number;
  /** Multiplies every other size. */
  scale: number;
  /** Replaces the number of timed moves. */
  moves?: number;
  /** Chooses among a scenario's programs, providers, features or shapes. */
  only: RegExp;
  /** Chooses among the ways in which `shapes` runs a shape. */
  via: RegExp;
  peerFlags?: string;
  timeoutMs: number;
}

export interface Table {
  title: string;
  columns: string[];
  rows: string[][];
  notes?: string[];
}

export interface Result {
  tables: Table[];
  /** The numbers behind the tables, for `--json`. */
  figures: unknown;
}

export function markdown({ title, columns, rows, notes = [] }: Table): string {
  const widths = columns.map((column, index) => Math.max(3, column.length, ...rows.map((row) => row[index].length)));
  const line = (cells: string[]) => `| ${cells.map((cell, index) => cell.padEnd(widths[index])).join(' | ')} |`;
  const table = [columns, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n');
  return `${[`### ${title}`, table, ...notes].join('\n\n')}\n`;
}

export function percentile(values: readonly number[], share: number): number {
  const sorted = values.toSorted((left, right) => left - right);
  const place = (sorted.length - 1) * share;
  const [below, above] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return below + (above - below) * (place % 1);
}

export const median = (values: readonly number[]): number => percentile(values, 0.5);
export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);
export const scaled = (size: number, scale: number): number => Math.max(1, Math.round(size * scale));

export const count = (value: number): string => value.toLocaleString('en-US', { maximumFractionDigits: 2 });
export const rounded = (value: number): string => count(value >= 100 ? Math.round(value) : +value.toPrecision(3));
export const duration = (ms: number): string => (ms < 1000 ? `${rounded(ms)} ms` : `${rounded(ms / 1000)} s`);
export const mebibytes = (value: number): string => `${count(Math.round(value))} MiB`;
export const times = (ratio: number): string => `${rounded(ratio)}×`;
export const met = (holds: boolean): string => (holds ? 'yes' : '**no**');

export const progress = (message: string): void => console.error(`[${process.uptime().toFixed(0)} s] ${message}`);
