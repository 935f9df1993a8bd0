import { createDecipheriv, createHash } from 'node:crypto';
import { gunzipSync } from 'node:zlib';

// The stored format is described in docs/ownership.md. Every later release must read what this one writes.

/** Starts every owner that poddns writes, so that an external-dns with the same id sees a stranger. */
export const OWNER_PREFIX = 'poddns-';
/** The TTL that external-dns assumes when it deletes a marker. Nobody resolves markers, so it has no other effect. */
export const MARKER_TTL = 300;

const KEY_PREFIX = 'external-dns/';
const LONGEST_DECRYPTED = 8192;

/** One owner's hold on a record set: one value of its TXT marker. */
export interface Claim {
  readonly owner: string;
  readonly cluster?: string | undefined;
  /** `service/NS/NAME`, or whatever else external-dns published. */
  readonly resource: string;
  /** `NS/NAME`, in a claim that was read, if the resource is a Service. */
  readonly service?: string | undefined;
  /** Where the set's addresses come from, unless they are the pods' own. `diff` compares it with a chart. */
  readonly addressSource?: string | undefined;
  /** The name cannot come back, so it is never parked. */
  readonly ephemeral?: boolean | undefined;
  /** When a parked set is deleted, in seconds since 1970. */
  readonly parkedUntil?: number | undefined;
  /** Present when other owners may add to the set: this owner's TTL, and a digest of each of its values. */
  readonly share?: { readonly ttl: number; readonly digests: readonly string[] } | undefined;
}

export function resourceFor(serviceKey: string): string {
  return `service/${serviceKey}`;
}

/** Short enough that a marker for the largest shared set still fits one TXT value. */
export function digestOf(value: string): string {
  return createHash('sha256').update(value).digest('base64url').slice(0, 8);
}

/** Keys are in the sorted order in which external-dns would write them. */
export function formatClaim(claim: Claim): string {
  const { owner, cluster, resource, addressSource, ephemeral, parkedUntil, share } = claim;
  const field = (key: string, value: string | number | undefined): string =>
    value === undefined ? '' : `,${KEY_PREFIX}${key}=${value}`;
  return [
    'heritage=external-dns',
    field('addresses', addressSource),
    field('cluster', cluster),
    field('linger', ephemeral ? 'none' : undefined),
    field('owner', owner),
    field('parked-until', parkedUntil),
    field('resource', resource),
    field('shared-ttl', share?.ttl),
    field('shared-values', share?.digests.join('.')),
  ].join('');
}

/** Reads a marker of ours or of external-dns. Any other text is no claim. */
export function parseClaim(value: string, aesKey?: Buffer): Claim | undefined {
  const text = value.includes('heritage=') ? value : aesKey && decrypt(value, aesKey);
  if (!text) return undefined;
  const fields = new Map<string, string>();
  for (const token of text.replace(/^"|"$/g, '').split(',')) {
    const equals = token.indexOf('=');
    if (equals > 0) fields.set(token.slice(0, equals), token.slice(equals + 1));
  }
  if (fields.get('heritage') !== 'external-dns') return undefined;
  const field = (key: string): string | undefined => fields.get(KEY_PREFIX + key);
  const number = (key: string): number | undefined =>
    /^\d{1,15}$/.test(field(key) ?? '') ? Number(field(key)) : undefined;
  const ttl = number('shared-ttl');
  return {
    owner: field('owner') ?? '',
    cluster: field('cluster'),
    resource: field('resource') ?? '',
    service: /^service\/([^/]+\/[^/]+)$/.exec(field('resource') ?? '')?.[1],
    addressSource: field('addresses'),
    ephemeral: field('linger') === 'none' || undefined,
    parkedUntil: number('parked-until'),
    share: ttl === undefined ? undefined : { ttl, digests: field('shared-values')?.split('.').filter(Boolean) ?? [] },
  };
}

/** external-dns stores base64 of a 12-byte nonce, the gzipped text under AES-256-GCM, and a 16-byte tag. */
function decrypt(value: string, key: Buffer): string | undefined {
  const bytes = Buffer.from(value, 'base64');
  try {
    const decipher = createDecipheriv('aes-256-gcm', key, bytes.subarray(0, 12), { authTagLength: 16 });
    decipher.setAuthTag(bytes.subarray(-16));
    const packed = Buffer.concat([decipher.update(bytes.subarray(12, -16)), decipher.final()]);
    return gunzipSync(packed, { maxOutputLength: LONGEST_DECRYPTED }).toString();
  } catch {
    return undefined;
  }
}
