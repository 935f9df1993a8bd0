import type { Change } from '../../src/dns/change.ts';
import { keyOf, type RecordSet } from '../../src/dns/record-set.ts';
import {
  afterLanding,
  onlyRefusal,
  type Found,
  type RetryResult,
  type StepwiseStore,
} from '../../src/provider/checked-writes.ts';
import { ProviderError } from '../../src/base/errors.ts';
import type { Caller } from '../../src/provider/provider.ts';
import {
  nameOf,
  needsFinalDot,
  setKeyOf,
  toEndpoint,
  toEndpointChanges,
  toSets,
  wantedEndpoint,
  withFinalDots,
  type Dialect,
} from './endpoints.ts';
import { describeDropped, describeNotShown, withLikelyCauses } from './messages.ts';
import { asSent, mayBeHidden, mayBeNote, noteChanges } from './notes.ts';
import type { Quirks } from './quirks.ts';
import type { SidecarReader } from './reader.ts';
import { requestsOf } from './requests.ts';
import { StepRetry } from './retry.ts';
import type { Endpoint, Records, Sidecar } from './sidecar.ts';
import type { UnfinishedWrites } from './unfinished-writes.ts';

/** The reads and writes of one `apply`. */
export class SidecarStore implements StepwiseStore {
  readonly swapsTypes = true;
  readingMs = 0;
  /** Every name that has been read or written. `returned` holds the sets at these names, and all notes. */
  private readonly names = new Set<string>();
  private returned = new Map<string, RecordSet>();
  private records: Records | undefined;
  /** A write ends by reading back, which also serves the read that follows it. */
  private hasReadBack = false;

  constructor(
    private readonly sidecar: Sidecar,
    private readonly reader: SidecarReader,
    private readonly quirks: Quirks,
    private readonly unfinished: UnfinishedWrites,
    private readonly caller: Caller,
  ) {}

  get returnedTypes(): ReadonlySet<string> {
    return this.records?.types ?? new Set();
  }

  isKnownToAccept(ttl: number): boolean {
    return this.records?.hasTtlUpTo(ttl) ?? false;
  }

  /** Throws if the sidecar may still be applying an earlier write to one of these names, which could overwrite this one. */
  async refuseIfUnfinished(changes: readonly Change[]): Promise<void> {
    // An open request releases its names when the reply comes. After a cut, only a read shows that the write landed.
    if (this.unfinished.find(changes)?.cutAt !== undefined) await this.refresh();
    const name = this.unfinished.find(changes)?.change.key.name;
    if (!name) return;
    const message = `The webhook's sidecar may still be applying an earlier write to ${name}, so this one waits for it; if this happens often, find out from the sidecar's log why its writes are slow.`;
    throw new ProviderError('refused', message);
  }

  async read(names: readonly string[]): Promise<RecordSet[]> {
    const isCovered = this.hasReadBack && names.every((name) => this.names.has(name));
    for (const name of names) this.names.add(name);
    if (!isCovered) await this.refresh();
    this.hasReadBack = false;
    const wanted = new Set(names);
    return asSent(this.returned, this.returnedTypes).filter(({ name }) => wanted.has(name));
  }

  async write(changes: readonly Change[], dialect = this.quirks.dialect): Promise<void> {
    for (const { key, markerOf = key } of changes) this.names.add(key.name).add(markerOf.name);
    const { accepted, refusal } = await this.post(changes, dialect, await this.adjust(changes));
    await afterLanding(this.readBack(accepted, dialect));
    if (refusal) throw refusal;
  }

  retry(step: readonly Change[], found: Found, refusal: ProviderError | undefined): Promise<RetryResult> {
    return new StepRetry(this, this.quirks, step, found, refusal).run();
  }

  explain(missed: Change): string {
    return describeNotShown(missed, this.returnedTypes);
  }

  private async refresh(): Promise<void> {
    const began = performance.now();
    const awaited = this.unfinished.all();
    const records = await this.reader.read(this.caller);
    const isWanted = (name: string): boolean => this.names.has(name) || mayBeNote(name);
    const selected = records.select((endpoint) => isWanted(nameOf(endpoint)));
    this.readingMs += performance.now() - began;
    this.returned = toSets(selected);
    this.records = records;
    this.unfinished.dropLanded(awaited, records);
  }

  private async readBack(accepted: readonly Change[], dialect: Dialect): Promise<void> {
    await this.refresh();
    // A sidecar that returns nothing may be unable to read. Our new markers could then claim other people's records.
    if (this.returnedTypes.size === 0) await this.post(accepted.flatMap(unseenMarkerRemoval), dialect);
    const notes = noteChanges(accepted, this.returned, this.returnedTypes);
    if (notes.length > 0) {
      // If a note is refused, only its own set looks unwritten.
      await this.post(notes, dialect);
      await this.refresh();
    }
    this.hasReadBack = true;
  }

  private async post(
    changes: readonly Change[],
    dialect: Dialect,
    adjusted?: Map<string, Endpoint>,
  ): Promise<{ accepted: Change[]; refusal: ProviderError | undefined }> {
    const accepted: Change[] = [];
    let refusal: ProviderError | undefined;
    // A set goes alone if it may need a second try, or if it may never show, so that the reply is about that set only.
    const goesAlone = (change: Change): boolean =>
      mayBeHidden(change.key.type, this.returnedTypes) || (!dialect.omitsFinalDot && !!withFinalDots(change));
    for (const [index, request] of requestsOf(changes, goesAlone, dialect.splitsSwaps).entries()) {
      const attempt = this.send(request, dialect, adjusted).then(() => void accepted.push(...request), onlyRefusal);
      refusal = (await (index === 0 ? attempt : afterLanding(attempt))) ?? refusal;
    }
    return { accepted, refusal };
  }

  /**
   * Sidecars built on external-dns 0.14 return targets without their final dots, but some compare an old endpoint
   * with the dotted targets that they stored. So a refused request is sent again with those dots put back.
   */
  private async send(request: readonly Change[], dialect: Dialect, adjusted?: Map<string, Endpoint>): Promise<void> {
    const sendOnce = (changes: readonly Change[]): Promise<void> =>
      this.sidecar.applyChanges(toEndpointChanges(changes, dialect, adjusted), this.caller, (end) =>
        this.unfinished.add(changes, end),
      );
    const refusal = await sendOnce(request).catch(onlyRefusal);
    if (!refusal) return;
    const dotted = dialect.omitsFinalDot ? [] : request.flatMap((change) => withFinalDots(change) ?? []);
    if (dotted.length === 0) throw withLikelyCauses(refusal, request, dialect, this);
    await sendOnce(dotted);
  }

  /** Sidecars add their defaults here, and drop what they cannot store. As in external-dns, markers skip this call. */
  private async adjust(changes: readonly Change[]): Promise<Map<string, Endpoint>> {
    const wanted = changes.flatMap((it) => (it.after && !it.markerOf ? [wantedEndpoint(it, it.after)] : []));
    if (wanted.length === 0) return new Map();
    const reply = await this.sidecar.adjust(wanted, this.caller);
    const adjusted = new Map(reply.map((endpoint) => [keyOf(setKeyOf(endpoint)), endpoint]));
    for (const endpoint of wanted.filter(({ recordType }) => needsFinalDot(recordType))) {
      // Hetzner's sidecar removes the final dot here, and then stores the target as relative to the zone.
      const answer = adjusted.get(keyOf(setKeyOf(endpoint)));
      if (answer) answer.targets = endpoint.targets;
    }
    const wantedKeys = new Set(wanted.map((endpoint) => keyOf(setKeyOf(endpoint))));
    // A set that comes back as another type, as a CNAME does as an alias, is sent as it was asked for.
    const retyped = new Set([...adjusted].filter(([key]) => !wantedKeys.has(key)).map(([, it]) => setKeyOf(it).name));
    const dropped = wanted.map(setKeyOf).find((key) => !adjusted.has(keyOf(key)) && !retyped.has(key.name));
    if (!dropped) return adjusted;
    throw new ProviderError('refused', describeDropped(dropped));
  }
}

function unseenMarkerRemoval({ key, before, after, markerOf }: Change): Change[] {
  return markerOf && after && !before ? [{ key, before: { ...after, stored: [toEndpoint(after)] } }] : [];
}
