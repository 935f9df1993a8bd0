import { createHmac, timingSafeEqual, type Hmac } from 'node:crypto';
import { ProviderError } from '../../src/base/errors.ts';
import {
  ADDITIONAL_COUNT_OFFSET,
  BadReply,
  CLASS,
  dataOf,
  encodeName,
  HEADER_BYTES,
  NO_DATA,
  TYPE,
  uint16s,
  type Message,
  type WireRecord,
} from './wire.ts';

// Transaction signatures (RFC 8945).

export interface TsigKey {
  readonly name: string;
  /** Such as `hmac-sha256`. */
  readonly algorithm: string;
  readonly secret: Buffer;
}

interface Signature {
  readonly algorithm: string;
  readonly time: number;
  readonly fudge: number;
  readonly mac: Buffer;
  readonly originalId: number;
  readonly error: number;
  readonly other: Buffer;
}

const FUDGE_SECONDS = 300;
const MOST_UNSIGNED_IN_A_ROW = 99;
const ERROR = { BADSIG: 16, BADKEY: 17, BADTIME: 18 } as const;

/** The server answered BADKEY. Knot does so for an update outside its ACL too, although it knows the key. */
export class KeyNotAccepted extends ProviderError {}

const withLength = (bytes: Buffer): Buffer => Buffer.concat([uint16s(bytes.length), bytes]);
const nowInSeconds = (): number => Math.floor(Date.now() / 1000);

function timers({ time, fudge }: Pick<Signature, 'time' | 'fudge'>): Buffer {
  const bytes = uint16s(0, 0, 0, fudge);
  bytes.writeUIntBE(time, 0, 6);
  return bytes;
}

function variables(key: TsigKey, signature: Pick<Signature, 'time' | 'fudge' | 'error' | 'other'>): Buffer {
  return Buffer.concat([
    encodeName(key.name),
    uint16s(CLASS.ANY, 0, 0),
    encodeName(key.algorithm),
    timers(signature),
    uint16s(signature.error),
    withLength(signature.other),
  ]);
}

function readSignature(message: Message, record: WireRecord): Signature {
  const reader = dataOf(message, record);
  const signature = {
    algorithm: reader.name().toLowerCase(),
    time: reader.uint(6),
    fudge: reader.uint(2),
    mac: reader.take(reader.uint(2)),
    originalId: reader.uint(2),
    error: reader.uint(2),
    other: reader.take(reader.uint(2)),
  };
  reader.finish();
  return signature;
}

/** One signed request and the checking of its replies. */
export class SignedExchange {
  readonly request: Buffer;
  private hmac: Hmac;
  private anyVerified = false;
  private unsignedInARow = 0;

  /** `unsigned` has no additional records. */
  constructor(
    private readonly key: TsigKey,
    unsigned: Buffer,
    private readonly server: string,
  ) {
    const signature = { time: nowInSeconds(), fudge: FUDGE_SECONDS, error: 0, other: NO_DATA };
    const mac = withLength(this.newHmac().update(unsigned).update(variables(key, signature)).digest());
    const ending = uint16s(unsigned.readUInt16BE(0), 0, 0);
    const data = Buffer.concat([encodeName(key.algorithm), timers(signature), mac, ending]);
    this.request = Buffer.concat([
      unsigned,
      encodeName(key.name),
      uint16s(TYPE.TSIG, CLASS.ANY, 0, 0),
      withLength(data),
    ]);
    this.request.writeUInt16BE(1, ADDITIONAL_COUNT_OFFSET);
    this.hmac = this.newHmac().update(mac);
  }

  /** Checks the next reply. False means that it is unsigned, and that only a later message can vouch for it. */
  verify(message: Message): boolean {
    const record = message.additionals.at(-1);
    if (record?.type !== TYPE.TSIG) {
      if (!this.anyVerified || ++this.unsignedInARow > MOST_UNSIGNED_IN_A_ROW) throw new BadReply('an unsigned reply');
      this.hmac.update(message.bytes);
      return false;
    }

    const signature = readSignature(message, record);
    if (signature.error !== 0) throw this.rejection(signature);
    const header = Buffer.from(message.bytes.subarray(0, HEADER_BYTES));
    header.writeUInt16BE(signature.originalId, 0);
    header.writeUInt16BE(message.additionals.length - 1, ADDITIONAL_COUNT_OFFSET);
    const expected = this.hmac
      .update(header)
      .update(message.bytes.subarray(HEADER_BYTES, record.start))
      .update(this.anyVerified ? timers(signature) : variables(this.key, signature))
      .digest();
    const isOurKey = record.name === this.key.name && signature.algorithm === this.key.algorithm;
    const isWellFormed = record.class === CLASS.ANY && record.ttl === 0 && signature.mac.length === expected.length;
    if (!isOurKey || !isWellFormed || !timingSafeEqual(signature.mac, expected)) {
      throw new BadReply('a reply with a wrong signature');
    }
    if (Math.abs(nowInSeconds() - signature.time) > signature.fudge) throw new BadReply('a reply signed too long ago');

    this.hmac = this.newHmac().update(withLength(expected));
    this.anyVerified = true;
    this.unsignedInARow = 0;
    return true;
  }

  private newHmac(): Hmac {
    return createHmac(this.key.algorithm.replace('hmac-', ''), this.key.secret);
  }

  /** A server that rejects a key cannot sign with it, so these errors cannot be verified. */
  private rejection({ error, other }: Signature): Error {
    const { name, algorithm } = this.key;
    const denied = (reason: string): Error => new ProviderError('denied', `The name server ${this.server} ${reason}.`);
    switch (error) {
      case ERROR.BADSIG:
        return denied(
          `has another secret for the TSIG key ${name}; set PODDNS_RFC2136_TSIG_SECRET to that key's secret`,
        );
      case ERROR.BADKEY:
        return new KeyNotAccepted(
          'denied',
          `The name server ${this.server} knows no ${algorithm} TSIG key named ${name}, or its ACL leaves that key out; ` +
            'check --rfc2136-tsig-keyname and --rfc2136-tsig-secret-alg, and the ACL.',
        );
      case ERROR.BADTIME: {
        const gap = other.length === 6 ? Math.abs(other.readUIntBE(0, 6) - nowInSeconds()) : `over ${FUDGE_SECONDS}`;
        return denied(
          `has a clock that is ${gap} seconds from this machine's, too far for TSIG; synchronise the clocks`,
        );
      }
      default:
        return new BadReply(`TSIG error ${error}`);
    }
  }
}
