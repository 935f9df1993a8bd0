import picocolors from 'picocolors';
import { sentenceOf, type Notice } from '../../desired/notice.ts';
import type { Invocation } from '../command-table.ts';
import type { Flags } from '../flags.ts';

export type Colors = ReturnType<typeof picocolors.createColors>;

export function colorsFor({ color }: Flags): Colors {
  const suitsColor = process.stdout.isTTY === true && !process.env['NO_COLOR'] && process.env['TERM'] !== 'dumb';
  return picocolors.createColors(color === 'always' || (color === 'auto' && suitsColor));
}

export function print(lines: readonly string[]): void {
  if (lines.length > 0) process.stdout.write(`${lines.join('\n')}\n`);
}

/** It rises only when a field is removed or changes its meaning. */
export const JSON_VERSION = 1;

export function jsonLines(result: object): string[] {
  return [JSON.stringify({ version: JSON_VERSION, ...result }, undefined, 2)];
}

/** Pads every column but the last. One very long cell does not push all the others out. */
export function aligned(rows: readonly (readonly string[])[], widest = 80): string[] {
  const widths: number[] = [];
  for (const row of rows)
    row.forEach(
      (cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length > widest ? 0 : cell.length)),
    );
  return rows.map((row) =>
    row
      .map((cell, column) => (column < row.length - 1 ? cell.padEnd(widths[column] ?? 0) : cell))
      .join('  ')
      .trimEnd(),
  );
}

/** Prints the notices, and returns the exit code that they call for. */
export function reportNotices(notices: readonly Notice[], { flags, log }: Invocation): number {
  for (const notice of notices) log.warn(sentenceOf(notice), { notice: notice.kind, service: notice.service });
  return flags.strict && notices.length > 0 ? 2 : 0;
}
