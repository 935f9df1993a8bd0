import { isIP } from 'node:net';
import { kindOf, type Change } from '../../src/dns/change.ts';
import { canonicalName, isWildcard, parseName } from '../../src/dns/names.ts';
import type { RecordSet } from '../../src/dns/record-set.ts';
import { messageOf, ProviderError, UsageError } from '../../src/base/errors.ts';
import type { FlagValues } from '../../src/provider/flags.ts';
import { firstStale, plainForm, zonesNamed, type SetLimits } from '../../src/provider/plain-dns.ts';
import type {
  Caller,
  Listing,
  Provider,
  ProviderContext,
  Weight,
  WriteResult,
  Zone,
} from '../../src/provider/provider.ts';
import type { flags } from './flags.ts';
import { NameServer, outcomeOf } from './name-server.ts';
import { staleError, updateFailure, zoneFailure } from './refusal.ts';
import { recordBytes } from './request.ts';
import { KeyNotAccepted, type TsigKey } from './tsig.ts';
import { bytesOf, encodeUpdate, replacedByCname } from './update.ts';
import { MAX_MESSAGE_BYTES } from './wire.ts';
import { ZoneReader } from './zone-reader.ts';

type Settings = FlagValues<typeof flags>;

/** The longest TSIG record: a key name of 255 bytes, and SHA-512. */
const SIGNATURE_BYTES = 358;
/** The header and the longest zone name, with its type and class. */
const PREAMBLE_BYTES = 271;
export const CHANGE_BYTES = MAX_MESSAGE_BYTES - SIGNATURE_BYTES - PREAMBLE_BYTES;
/** One message must hold the old set, the new set and the marker, which lists the values too if the set is shared. */
const SET_BYTES = Math.floor(CHANGE_BYTES / 3);

export class Rfc2136Provider implements Provider {
  readonly name: string = 'rfc2136';
  readonly capabilities = { sharedSets: true, setIdentifiers: false };
  readonly quotas = {};
  readonly nameServer: string;
  private readonly setLimits: SetLimits;
  private readonly readers = new Map<string, ZoneReader>();

  constructor(
    protected readonly server: NameServer,
    private readonly zones: readonly Zone[],
    minTtl: number,
  ) {
    this.nameServer = server.address;
    this.setLimits = { minTtl, bytes: SET_BYTES, bytesOf: ({ name, type }, value) => recordBytes(name, type, value) };
  }

  listZones(): Promise<Zone[]> {
    return Promise.resolve([...this.zones]);
  }

  listRecords(zone: Zone, caller: Caller, knownVersion?: string): Promise<Listing | 'unchanged'> {
    return this.readerOf(zone).list(caller, knownVersion);
  }

  readNames(zone: Zone, names: readonly string[], caller: Caller): Promise<RecordSet[]> {
    return this.readerOf(zone).readNames(names, caller);
  }

  storedForm(zone: Zone, set: RecordSet): RecordSet | string {
    return plainForm(zone, set, this.setLimits);
  }

  weigh(change: Change): Weight {
    return { bytes: bytesOf(change), changes: change.markerOf || kindOf(change) === 'guard' ? 0 : 1 };
  }

  async apply(zone: Zone, changes: readonly Change[], caller: Caller): Promise<WriteResult> {
    const request = encodeWithinLimit(zone, changes);
    try {
      await this.checkRoomForCnames(zone, replacedByCname(changes), caller);
      await this.update(zone, request, changes, caller);
    } catch (cause) {
      // If the key itself is at fault, the empty update below fails too, and its error is the one thrown.
      const error = cause instanceof KeyNotAccepted ? updateFailure(this.server, zone.name, 'BADKEY', changes) : cause;
      const { kind } = error as ProviderError;
      if (kind === 'stale') this.readerOf(zone).noteStale(changes);
      if (kind === 'refused' || kind === 'full') await this.checkZoneTakesUpdates(zone, caller);
      throw error;
    }
    // A set that was copied from a listed one still has the listed bytes in `stored`. They are out of date now.
    const rewritten = changes.filter(({ before, after }) => after?.stored && after !== before);
    return { stored: rewritten.map(({ after }) => ({ ...(after as RecordSet), stored: undefined })) };
  }

  close(): void {
    this.server.close();
  }

  private update(zone: Zone, request: Buffer, changes: readonly Change[], caller: Caller): Promise<void> {
    return this.server.ask<void>(
      request,
      (send) => caller.write('UPDATE', send),
      (reply, isResent) => {
        if (reply.rcode === 0) return;
        const failure = updateFailure(this.server, zone.name, outcomeOf(reply), changes);
        // Prerequisites make a second copy harmless, but it is stale if the first one landed after all.
        if (!isResent || failure.kind !== 'stale') throw failure;
        const lost = `The name server ${this.nameServer} closed the connection during an update; try again.`;
        throw new ProviderError('unavailable', lost);
      },
    );
  }

  private async checkRoomForCnames(zone: Zone, changes: readonly Change[], caller: Caller): Promise<void> {
    if (changes.length === 0) return;
    const names = changes.map(({ key }) => key.name);
    const sets = await this.readNames(zone, names, caller);
    const stale = firstStale(changes, (name) => sets.filter((set) => set.name === name));
    if (stale) throw staleError([stale]);
  }

  /** An update of no records changes nothing, and fails only if the whole zone is closed to us. */
  private checkZoneTakesUpdates(zone: Zone, caller: Caller): Promise<void> {
    return this.server.ask<void>(
      encodeUpdate(zone.name, []),
      (send) => caller.read('empty UPDATE', send),
      (reply) => {
        if (reply.rcode !== 0) throw zoneFailure(this.server, zone.name, outcomeOf(reply));
      },
    );
  }

  private readerOf({ name }: Zone): ZoneReader {
    const reader = this.readers.get(name) ?? new ZoneReader(this.server, name);
    this.readers.set(name, reader);
    return reader;
  }
}

function encodeWithinLimit(zone: Zone, changes: readonly Change[]): Buffer {
  try {
    const request = encodeUpdate(zone.name, changes);
    if (request.length + SIGNATURE_BYTES > MAX_MESSAGE_BYTES) throw new RangeError(`it takes ${request.length} bytes`);
    return request;
  } catch (cause) {
    const problem = `The change to ${changes[0]?.key.name} cannot be put in a DNS message (${messageOf(cause)})`;
    throw new ProviderError('refused', `${problem}; shrink or remove that set by hand.`, { cause });
  }
}

function readHost(typed = ''): string {
  const host = typed.trim().replace(/^\[(.*)\]$/, '$1');
  if (isIP(host) || parseName(host)) return host;
  throw new UsageError(
    host
      ? `--rfc2136-host ${JSON.stringify(typed)} is not a host name or an address; give one, with any port in --rfc2136-port.`
      : "The rfc2136 provider needs a name server; set --rfc2136-host to the zone's primary.",
  );
}

function readZones(typed: readonly string[]): string[] {
  if (typed.length === 0) throw new UsageError('The rfc2136 provider needs a zone; name each one with --rfc2136-zone.');
  return typed.map((zone) => {
    const name = parseName(zone);
    if (name && !isWildcard(name)) return name;
    throw new UsageError(`--rfc2136-zone ${JSON.stringify(zone)} is not a zone's name; give one such as example.com.`);
  });
}

function readKey(settings: Settings): TsigKey | undefined {
  const name = canonicalName(settings['rfc2136-tsig-keyname']?.trim() ?? '');
  const secret = settings['rfc2136-tsig-secret']?.replace(/\s/g, '').replace(/^"(.*)"$/, '$1');
  if (settings['rfc2136-insecure']) {
    if (name && secret)
      throw new UsageError('--rfc2136-insecure would leave the TSIG key unused; remove one of the two.');
    return undefined;
  }
  if (!name || !secret) {
    const missing = [!name && '--rfc2136-tsig-keyname', !secret && 'PODDNS_RFC2136_TSIG_SECRET'].filter(Boolean);
    throw new UsageError(
      `The rfc2136 provider needs a TSIG key; set ${missing.join(' and ')}, or send unsigned updates with --rfc2136-insecure.`,
    );
  }
  // Neither value is shown, since people swap the two.
  if (name.length > 253 || !name.split('.').every((label) => /^[\x21-\x5b\x5d-\x7e]{1,63}$/.test(label))) {
    throw new UsageError('--rfc2136-tsig-keyname is not a DNS name; give the name that follows "key" in the key file.');
  }
  const bytes = Buffer.from(secret, 'base64');
  if (bytes.length === 0 || !/^[A-Za-z0-9+/]+={0,2}$/.test(secret)) {
    throw new UsageError(
      'The TSIG secret is not base64; give only the text between the quotes after "secret" in the key file.',
    );
  }
  return { name, algorithm: settings['rfc2136-tsig-secret-alg'], secret: bytes };
}

export function createProvider(settings: Settings, context: ProviderContext): Provider {
  const host = readHost(settings['rfc2136-host']);
  const zoneNames = readZones(settings['rfc2136-zone']);
  const key = readKey(settings);
  const server = new NameServer(host, settings['rfc2136-port'], () => key);
  const changes = settings['rfc2136-batch-change-size'];
  const zones = zonesNamed(zoneNames, context, { bytes: CHANGE_BYTES, ...(changes && { changes }) });
  return new Rfc2136Provider(server, zones, Math.ceil(settings['rfc2136-min-ttl'] / 1000));
}
