import { readFileSync } from 'node:fs';
import { messageOf, ProviderError } from '../../src/base/errors.ts';
import type { TsigKey } from '../rfc2136/tsig.ts';

const KEY_STATEMENT = /^key "([^"]+)" \{\s*algorithm (hmac-sha256);\s*secret "([^"]+)";/;

/** BIND makes a new key each time it starts, so read the file for each request. */
export function readSessionKey(path: string): TsigKey {
  try {
    const [, name, algorithm, secret] = KEY_STATEMENT.exec(readFileSync(path, 'utf8')) ?? [];
    if (!name || !algorithm || !secret) throw new Error('it holds no hmac-sha256 key');
    return { name, algorithm, secret: Buffer.from(secret, 'base64') };
  } catch (cause) {
    throw new ProviderError(
      'unavailable',
      `Cannot read BIND's session key from ${path} (${messageOf(cause)}); run poddns in a pod of the chart, and check that the container "bind" is running.`,
      { cause },
    );
  }
}
