import { messageOf, UsageError } from '../base/errors.ts';
import { proxyFor } from './proxy.ts';

const MIB = 1024 * 1024;
export const MAX_REPLY_BYTES = 32 * MIB;
const LONGEST_RETRY_AFTER_MS = 15 * 60_000;
const LONGEST_QUOTE = 300;

export interface HttpReply {
  readonly status: number;
  readonly headers: Headers;
  readonly body: Buffer;
}

/**
 * `fetch` for providers. It honours HTTPS_PROXY, HTTP_PROXY and NO_PROXY, and stops reading at `mostBytes`.
 * It follows no redirect, which could carry credentials elsewhere.
 */
export async function fetchBounded(
  url: string | URL | Request,
  init?: RequestInit,
  mostBytes = MAX_REPLY_BYTES,
): Promise<HttpReply> {
  const proxy = proxyFor(new URL(url instanceof Request ? url.url : url));
  const route = proxy && (await import('./proxy-dispatcher.ts')).fetchOptionsFor(proxy);
  const { status, headers, body } = await fetch(url, { ...init, ...route, redirect: 'manual' });
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    size += chunk.length;
    if (size > mostBytes) throw new Error(`its reply is larger than ${mostBytes / MIB} MiB`);
    chunks.push(chunk);
  }
  return { status, headers, body: Buffer.concat(chunks) };
}

/** `fetch` wraps the reason for a failed connection, and an SDK wraps it again. */
export function rootCauseOf(error: unknown): string {
  const { cause } = (error ?? {}) as Error;
  return cause ? rootCauseOf(cause) : messageOf(error);
}

/** The message does not repeat the text, which may hold a password. */
export function parseHttpUrl(flag: string, typed: string): URL {
  const url = URL.canParse(typed) ? new URL(typed) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw new UsageError(`--${flag} is not an HTTP address; give a URL that starts with http:// or https://.`);
}

export function retryAfterMs(headers: Headers | undefined): number | undefined {
  const seconds = Number(headers?.get('retry-after'));
  return seconds > 0 ? Math.min(seconds * 1000, LONGEST_RETRY_AFTER_MS) : undefined;
}

/** Makes a server's text safe for one line of a log: short, without control characters, and with secrets masked. */
export function quotable(text: string, secrets: readonly string[]): string {
  const masked = secrets.filter(Boolean).reduce((rest, secret) => rest.replaceAll(secret, '***'), text);
  return masked
    .slice(0, LONGEST_QUOTE)
    .replace(/[\p{C}\s]+/gu, ' ')
    .trim();
}
