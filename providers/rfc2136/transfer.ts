import { createHash } from 'node:crypto';
import { isWithin } from '../../src/dns/names.ts';
import { ProviderError } from '../../src/base/errors.ts';
import type { Caller } from '../../src/provider/provider.ts';
import { outcomeOf, type NameServer } from './name-server.ts';
import { decodeValue, typeName } from './rdata.ts';
import { encodeRequest, type RecordSink } from './request.ts';
import { Snapshot, type ZoneRecord } from './snapshot.ts';
import { BadReply, CLASS, dataOf, HEADER_BYTES, OPCODE, TYPE, uint16s, type Message } from './wire.ts';

const MOST_RECORDS = 1_000_000;
const MOST_MEBIBYTES = 256;
/** Signatures and proofs of absence: a signer's own records, which may stand beside a CNAME. */
const SIGNER_TYPES: ReadonlySet<string> = new Set(['RRSIG', 'NSEC', 'NSEC3']);

const serialOf = (soa: string): number => Number(soa.split(' ')[2]);

export function unknownZone(server: NameServer, zone: string, outcome: string): ProviderError {
  return new ProviderError(
    'denied',
    `The name server ${server.address} does not serve a zone ${zone} to ${server.client} (${outcome}); ` +
      'check that --rfc2136-zone is the name of a zone there, and that allow-query lets poddns in.',
  );
}

export function brokenZone(server: NameServer, zone: string, outcome: string): ProviderError {
  return new ProviderError(
    'unavailable',
    `The name server ${server.address} cannot serve ${zone} now (${outcome}); see its log for why.`,
  );
}

/** Reads the replies to AXFR (RFC 5936) and IXFR (RFC 1995): the whole zone, or its edits since the serial of `knownSoa`. */
class Transfer {
  whole: Snapshot | undefined;
  readonly edits: { readonly record: ZoneRecord; readonly isRemoval: boolean }[] = [];
  private soa: ZoneRecord | undefined;
  private isRemoving = false;
  private isComplete = false;
  private records = 0;
  private wireBytes = 0;
  private textBytes = 0;

  constructor(
    private readonly server: NameServer,
    readonly zone: string,
    private readonly knownSoa?: string,
  ) {}

  take(message: Message): this | undefined {
    if (message.rcode !== 0) throw this.failure(outcomeOf(message));
    if (message.answers.length === 0) throw new BadReply('a transfer message with no records');
    for (const record of message.answers) {
      const { name, ttl } = record;
      const type = typeName(record.type);
      if (this.isComplete) throw new BadReply('records after the end of a transfer');
      if (SIGNER_TYPES.has(type) || record.class !== CLASS.IN || !isWithin(name, this.zone)) continue;
      const { value, exact } = decodeValue(type, dataOf(message, record));
      this.records++;
      this.textBytes += name.length + value.length;
      this.takeRecord({ name, type, ttl, value, exact });
    }
    this.wireBytes += message.bytes.length;
    if (this.records > MOST_RECORDS || Math.max(this.wireBytes, this.textBytes) > MOST_MEBIBYTES * 2 ** 20) {
      throw new ProviderError(
        'denied',
        `The zone ${this.zone} holds more than the ${MOST_RECORDS} records or ${MOST_MEBIBYTES} MiB that poddns ` +
          'reads; delegate a smaller zone for its names.',
      );
    }
    return this.isComplete ? this : undefined;
  }

  private takeRecord(record: ZoneRecord): void {
    const isSoa = record.type === 'SOA' && record.name === this.zone;
    if (!this.soa) {
      if (!isSoa) throw new BadReply('a transfer that does not start with the SOA');
      this.soa = record;
      // If our serial is not behind the server's (RFC 1982), the reply is this SOA alone.
      this.isComplete = !!this.knownSoa && ((serialOf(record.value) - serialOf(this.knownSoa)) | 0) <= 0;
      return;
    }

    const isNewestSoa = isSoa && record.value === this.soa.value;
    if (!this.whole && this.edits.length === 0 && (!this.knownSoa || !isSoa || isNewestSoa)) {
      this.whole = new Snapshot(this.zone);
    }
    if (this.whole) {
      if (isSoa && !isNewestSoa) throw new BadReply('a transfer that ends with another SOA than it began with');
      this.whole.add(record);
      this.isComplete = isSoa;
      return;
    }

    // Each step is its old SOA, removals, its new SOA and additions.
    if (isSoa) this.isRemoving = !this.isRemoving;
    this.isComplete = isNewestSoa && this.isRemoving;
    if (!this.isComplete) this.edits.push({ record, isRemoval: this.isRemoving });
  }

  /** Brings `known` up to date. Returns false if the edits do not fit it; `known` is then half-edited and unusable. */
  applyTo(known: Snapshot): boolean {
    for (const { record, isRemoval } of this.edits) {
      if (!isRemoval) known.add(record);
      else if (!known.remove(record)) return false;
    }
    return known.seal().soa === this.soa?.value;
  }

  private failure(outcome: string): ProviderError {
    const { server, zone } = this;
    if (outcome === 'NOTAUTH') return unknownZone(server, zone, outcome);
    if (outcome === 'SERVFAIL') return brokenZone(server, zone, outcome);
    return new ProviderError(
      'denied',
      `The name server ${server.address} refused to transfer ${zone} (${outcome}); ` +
        `add ${server.client} to the zone's allow-transfer.`,
    );
  }
}

/** Reads the whole zone. Two transfers with the same `digest` held the same records. */
export async function transferZone(
  server: NameServer,
  zone: string,
  caller: Caller,
): Promise<{ snapshot: Snapshot; digest: string }> {
  const request = encodeRequest({ opcode: OPCODE.QUERY, name: zone, type: TYPE.AXFR });
  const transfer = new Transfer(server, zone);
  const hash = createHash('sha256');
  const whole = await server.transfer('AXFR', request, caller, (message) => {
    // The message's id and signature differ each time, so they are left out.
    hash.update(message.bytes.subarray(HEADER_BYTES, message.answers.at(-1)?.end));
    return transfer.take(message)?.whole;
  });
  return { snapshot: whole.seal(), digest: hash.digest('base64') };
}

/** Returns the current zone by IXFR, or undefined if an AXFR is needed. It edits `known`, so do not use that again. */
export async function catchUp(server: NameServer, known: Snapshot, caller: Caller): Promise<Snapshot | undefined> {
  const { zone, soa } = known;
  // Only the serial matters: two root names come before it, and four timers after.
  const data = uint16s(...Array<number>(11).fill(0));
  data.writeUInt32BE(serialOf(soa), 2);
  const authorities = (records: RecordSink): void => records.add(zone, 'SOA', CLASS.IN, 0, data);
  const request = encodeRequest({ opcode: OPCODE.QUERY, name: zone, type: TYPE.IXFR, authorities });
  const transfer = new Transfer(server, zone, soa);
  const answered = await server.transfer('IXFR', request, caller, (message) =>
    message.rcode === 0 ? transfer.take(message) : false,
  );
  if (!answered) return undefined;
  return transfer.whole?.seal() ?? (transfer.applyTo(known) ? known : undefined);
}
