import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { messageOf, UsageError } from '../base/errors.ts';
import { parseDocuments, type Document } from './documents.ts';
import { MANIFEST_LIMITS, MEBIBYTE, MORE_MEMORY } from './limits.ts';

export { parseDocuments };

/** The documents of files, of folders at any depth, and of standard input for `-`. */
export async function* readDocuments(paths: readonly string[]): AsyncIterable<Iterable<Document>> {
  let bytesRead = 0;
  const readText = async (file: string, name: string): Promise<string> => {
    const bytes = await readBytes(file, (size) => checkSize(name, size, bytesRead + size));
    bytesRead += bytes.length;
    // UTF-8, unless a byte order mark says UTF-16.
    return legacyHookDecode(bytes);
  };
  for (const path of new Set(paths)) {
    for (const file of path === '-' ? [path] : await filesAt(path)) {
      const name = file === '-' ? 'standard input' : file;
      yield parseDocuments(await readText(file, name), name);
    }
  }
}

function cannotRead(path: string, error: unknown): UsageError {
  return new UsageError(`Cannot read ${path} (${messageOf(error)}); check the path given to -f.`);
}

async function filesAt(path: string): Promise<string[]> {
  try {
    if (!(await stat(path)).isDirectory()) return [path];
    const files = (await readdir(path, { recursive: true, withFileTypes: true }))
      .filter((entry) => !entry.isDirectory() && /\.(ya?ml|json)$/i.test(entry.name))
      .map(({ parentPath, name }) => join(parentPath, name))
      .filter((file) => !/(^|[\\/])\./.test(relative(path, file)));
    if (files.length > 0) return files.sort();
  } catch (error) {
    throw cannotRead(path, error);
  }
  throw new UsageError(`The folder ${path} has no .yaml, .yml or .json file; check the path given to -f.`);
}

function checkSize(name: string, fileSize: number, inputSize: number): void {
  const { fileBytes, inputBytes } = MANIFEST_LIMITS;
  if (fileSize > fileBytes)
    throw new UsageError(`${name} is larger than ${fileBytes / MEBIBYTE} MiB; split it into several files.`);
  if (inputSize > inputBytes) {
    throw new UsageError(
      `With ${name}, the manifests pass ${inputBytes / MEBIBYTE} MiB, an eighth of Node's heap; ${MORE_MEMORY}.`,
    );
  }
}

async function readBytes(file: string, check: (size: number) => void): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    if (file !== '-') check((await stat(file)).size);
    const stream = file === '-' ? process.stdin : createReadStream(file, { highWaterMark: MEBIBYTE });
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      check((size += chunk.length));
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    throw error instanceof UsageError ? error : cannotRead(file, error);
  }
}
