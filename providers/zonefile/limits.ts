export const MEBIBYTE = 2 ** 20;

export const ZONE_FILE_LIMITS = {
  /** These two hold for the zone file and what it includes, together. */
  bytes: 128 * MEBIBYTE,
  lines: 1_000_000,
  entryBytes: MEBIBYTE,
  includes: 1000,
  includeDepth: 10,
  /** These two hold for all the $GENERATE lines of a zone, together. */
  generatedRecords: 100_000,
  generatedBytes: 16 * MEBIBYTE,
} as const;

export const SIZE_LIMIT_TEXT = `${ZONE_FILE_LIMITS.bytes / MEBIBYTE} MiB or ${ZONE_FILE_LIMITS.lines} lines`;

/** Stops counting just past the limit. */
export function countLines(bytes: Buffer): number {
  let lines = 0;
  for (let at = 0; lines <= ZONE_FILE_LIMITS.lines && (at = bytes.indexOf(0x0a, at) + 1) > 0;) lines++;
  return lines;
}

export function isWithinSizeLimit(bytes: number, lines: number): boolean {
  return bytes <= ZONE_FILE_LIMITS.bytes && lines <= ZONE_FILE_LIMITS.lines;
}
