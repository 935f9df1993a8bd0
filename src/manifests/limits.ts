import { getHeapStatistics } from 'node:v8';

export const MEBIBYTE = 2 ** 20;
const heapBytes = getHeapStatistics().heap_size_limit;

/** A "document" here is one YAML document or JSON value, or one item of a List. */
export const MANIFEST_LIMITS = {
  /** Just under the longest string that Node can hold. */
  fileBytes: 500 * MEBIBYTE,
  /** All files together. The rest of the heap is for the objects in them, and for their records. */
  inputBytes: Math.floor(heapBytes / 8 / MEBIBYTE) * MEBIBYTE,
  /** What is kept of all objects together. Short text can hold very many objects, so its size alone is no bound. */
  keptFields: Math.floor(heapBytes / 128),
  documentBytes: 8 * MEBIBYTE,
  /** Keys and values, with each alias counted as all that it stands for. */
  documentNodes: 400_000,
  depth: 100,
} as const;

export const MORE_MEMORY =
  "give poddns fewer, or more memory (the container's limit, or --max-old-space-size in NODE_OPTIONS)";

/** An object's name and place, and the indexes that hold it, take about as much memory as this many fields. */
const FIELDS_OF_OVERHEAD = 20;

/** What one object counts towards `keptFields`. */
export function keptFieldsOf(object: unknown): number {
  return FIELDS_OF_OVERHEAD + countFields(object);
}

function countFields(value: unknown): number {
  let count = 1;
  if (typeof value === 'object' && value !== null)
    for (const field of Object.values(value)) count += countFields(field);
  return count;
}
