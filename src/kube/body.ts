import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';

const SMALLEST_BUFFER = 16 * 1024;
const spares: WeakRef<Buffer>[] = [];

/**
 * Reads a whole stream and decodes it. `decode` must keep no view of the bytes, since the buffer is used again: pages
 * of megabytes would otherwise pile up outside the heap, where only a full collection frees them.
 */
export async function readBody<Result>(stream: Readable, decode: (bytes: Buffer) => Result): Promise<Result> {
  let buffer = spares.pop()?.deref() ?? Buffer.allocUnsafeSlow(SMALLEST_BUFFER);
  let length = 0;
  stream.on('data', (chunk: Buffer) => {
    if (length + chunk.length > buffer.length) {
      const larger = Buffer.allocUnsafeSlow(4 * (length + chunk.length));
      buffer.copy(larger, 0, 0, length);
      buffer = larger;
    }
    buffer.set(chunk, length);
    length += chunk.length;
  });
  await finished(stream);
  const result = decode(buffer.subarray(0, length));
  spares.push(new WeakRef(buffer));
  return result;
}
