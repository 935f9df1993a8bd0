import { kindOf, type Change } from '../../src/dns/change.ts';
import { keyOf, type RecordSet } from '../../src/dns/record-set.ts';
import { afterLanding, onlyRefusal, type UncheckedStore } from '../../src/provider/checked-writes.ts';
import { ProviderError } from '../../src/base/errors.ts';
import type { Caller } from '../../src/provider/provider.ts';
import { nameOf, setKeyOf, toEndpoint, toEndpointChanges, toSets, wantedEndpoint, withFinalDots } from './endpoints.ts';
import { asSent, mayBeHidden, mayBeNote, noteChanges } from './notes.ts';
import type { SidecarReader } from './reader.ts';
import type { Endpoint, Sidecar } from './sidecar.ts';

/** Many sidecars make one call of their own for each set, and must finish within their server's write timeout. */
const MOST_SETS = 200;
/** Past its own batch size, external-dns 0.14's RFC 2136 provider pairs new endpoints with the wrong old ones. */
const MOST_UPDATES = 50;

/** The reads and writes of one `apply`. */
export class SidecarStore implements UncheckedStore {
  readingMs = 0;
  /** All that have been asked about. `returned` holds the sets at them, and the notes. */
  private readonly names = new Set<string>();
  private returned = new Map<string, RecordSet>();
  private returnedTypes: ReadonlySet<string> = new Set();
  /** A write ends by reading back, which also serves the read that follows it. */
  private hasReadBack = false;

  constructor(
    private readonly sidecar: Sidecar,
    private readonly reader: SidecarReader,
    private readonly caller: Caller,
  ) {}

  async read(names: readonly string[]): Promise<RecordSet[]> {
    const isCovered = this.hasReadBack && names.every((name) => this.names.has(name));
    for (const name of names) this.names.add(name);
    if (!isCovered) await this.refresh();
    this.hasReadBack = false;
    const wanted = new Set(names);
    return asSent(this.returned).filter(({ name }) => wanted.has(name));
  }

  async write(changes: readonly Change[]): Promise<void> {
    for (const { key, markerOf = key } of changes) this.names.add(key.name).add(markerOf.name);
    const { accepted, refusal } = await this.post(changes, await this.adjust(changes));
    await afterLanding(this.readBack(accepted));
    if (refusal) throw refusal;
  }

  private async refresh(): Promise<void> {
    const began = performance.now();
    const records = await this.reader.read(this.caller);
    const isWanted = (name: string): boolean => this.names.has(name) || mayBeNote(name);
    const selected = records.select((endpoint) => isWanted(nameOf(endpoint)));
    this.readingMs += performance.now() - began;
    this.returned = toSets(selected);
    this.returnedTypes = records.types;
  }

  private async readBack(accepted: readonly Change[]): Promise<void> {
    await this.refresh();
    // A sidecar that cannot read may have put our markers beside other people's records, which would then pass for ours.
    if (this.returnedTypes.size === 0) await this.post(accepted.flatMap(unseenMarkerRemoval));
    const notes = noteChanges(accepted, this.returned, this.returnedTypes);
    if (notes.length > 0) {
      // If a note is refused, only its own set looks unwritten.
      await this.post(notes);
      await this.refresh();
    }
    this.hasReadBack = true;
  }

  private async post(
    changes: readonly Change[],
    adjusted?: Map<string, Endpoint>,
  ): Promise<{ accepted: Change[]; refusal: ProviderError | undefined }> {
    const accepted: Change[] = [];
    let refusal: ProviderError | undefined;
    for (const [index, request] of this.requestsOf(changes).entries()) {
      const attempt = this.send(request, adjusted).then(() => void accepted.push(...request), onlyRefusal);
      refusal = (await (index === 0 ? attempt : afterLanding(attempt))) ?? refusal;
    }
    return { accepted, refusal };
  }

  /** Sidecars built on external-dns 0.14 cut the dots on reading, and some compare with what they stored. */
  private async send(request: readonly Change[], adjusted?: Map<string, Endpoint>): Promise<void> {
    const refusal = await this.sidecar
      .applyChanges(toEndpointChanges(request, adjusted), this.caller)
      .catch(onlyRefusal);
    if (!refusal) return;
    const dotted = request.flatMap((change) => withFinalDots(change) ?? []);
    if (dotted.length === 0) throw refusal;
    await this.sidecar.applyChanges(toEndpointChanges(dotted, adjusted), this.caller);
  }

  /** A set goes alone if it may need a second try, or may never show, so that only the reply says how it went. */
  private requestsOf(changes: readonly Change[]): Change[][] {
    const goesAlone = (change: Change): boolean =>
      mayBeHidden(change.key.type, this.returnedTypes) || !!withFinalDots(change);
    const requests: Change[][] = [];
    let open: Change[] = [];
    let updates = 0;
    for (const change of changes) {
      if (goesAlone(change)) continue;
      if (open.length === MOST_SETS || updates === MOST_UPDATES) [open, updates] = [[], 0];
      if (open.push(change) === 1) requests.push(open);
      if (kindOf(change) === 'update') updates++;
    }
    return [...requests, ...changes.filter(goesAlone).map((change) => [change])];
  }

  /** Sidecars add their defaults here, and drop what they cannot store. As in external-dns, markers do not pass by. */
  private async adjust(changes: readonly Change[]): Promise<Map<string, Endpoint>> {
    const wanted = changes.flatMap((it) => (it.after && !it.markerOf ? [wantedEndpoint(it, it.after)] : []));
    if (wanted.length === 0) return new Map();
    const reply = await this.sidecar.adjust(wanted, this.caller);
    const adjusted = new Map(reply.map((endpoint) => [keyOf(setKeyOf(endpoint)), endpoint]));
    const wantedKeys = new Set(wanted.map((endpoint) => keyOf(setKeyOf(endpoint))));
    // A set that comes back as another type, as a CNAME does as an alias, is sent as it was asked for.
    const retyped = new Set([...adjusted].filter(([key]) => !wantedKeys.has(key)).map(([, it]) => setKeyOf(it).name));
    const dropped = wanted.map(setKeyOf).find((key) => !adjusted.has(keyOf(key)) && !retyped.has(key.name));
    if (!dropped) return adjusted;
    const message = `The webhook's sidecar does not store ${dropped.name} ${dropped.type}; leave that record out with the publish or ip-families annotation.`;
    throw new ProviderError('refused', message);
  }
}

function unseenMarkerRemoval({ key, before, after, markerOf }: Change): Change[] {
  return markerOf && after && !before ? [{ key, before: { ...after, stored: [toEndpoint(after)] } }] : [];
}
