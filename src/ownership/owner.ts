import { formatClaim, OWNER_PREFIX, parseClaim, resourceFor, type Claim } from './marker.ts';
import { MarkerNames, type Affixes } from './marker-names.ts';

const REMEMBERED_CLAIMS = 4096;

export interface OwnerSettings extends Affixes {
  /** `--txt-owner-id` */
  readonly id: string;
  readonly cluster: string;
  /** Treats our owner id as ours in every cluster: for previews from files. */
  readonly anyCluster: boolean;
  readonly migrateFrom: readonly string[];
  readonly aesKey: Buffer | undefined;
}

/** Who we are in a zone, and whose records we may take over. */
export class Owner {
  readonly name: string;
  readonly markerNames: MarkerNames;
  /** All the markers of one Service have the same text. */
  private readonly claims = new Map<string, Claim>();
  private lastWritten:
    (Pick<Claim, 'cluster' | 'ephemeral' | 'addressSource'> & { service: string; text: string }) | undefined;

  constructor(readonly settings: OwnerSettings) {
    this.name = OWNER_PREFIX + settings.id;
    this.markerNames = new MarkerNames(settings);
  }

  read(markerValue: string): Claim | undefined {
    const known = this.claims.get(markerValue);
    if (known) return known;
    const claim = parseClaim(markerValue, this.settings.aesKey);
    if (this.claims.size >= REMEMBERED_CLAIMS) this.claims.clear();
    if (claim) this.claims.set(markerValue, claim);
    return claim;
  }

  /** The text of our claim for a Service, in place of `before`. */
  write(
    service: string,
    before: Claim | undefined,
    fields: Pick<Claim, 'addressSource' | 'ephemeral' | 'parkedUntil' | 'share'>,
  ): string {
    // A preview from files speaks for whichever cluster wrote the marker.
    const cluster = before && this.holds(before) ? before.cluster : this.settings.cluster;
    const { addressSource, ephemeral, parkedUntil, share } = fields;
    const format = (): string => formatClaim({ owner: this.name, cluster, resource: resourceFor(service), ...fields });
    if (share || parkedUntil !== undefined) return format();
    // A Service's markers all have one text and are planned together, so they can share one string.
    const last = this.lastWritten;
    const isAlike = last?.service === service && last.cluster === cluster && last.addressSource === addressSource;
    if (isAlike && last.ephemeral === ephemeral) return last.text;
    return (this.lastWritten = { service, cluster, addressSource, ephemeral, text: format() }).text;
  }

  /** Whether the claim's set is ours to change: the claim is ours, or that of a poddns that we replace. */
  controls(claim: Claim): boolean {
    return this.holds(claim) || (claim.cluster !== undefined && this.settings.migrateFrom.includes(claim.owner));
  }

  holds(claim: Claim): boolean {
    const { anyCluster, cluster } = this.settings;
    return claim.owner === this.name && claim.cluster !== undefined && (anyCluster || claim.cluster === cluster);
  }

  /** Whether the claim is of an external-dns that hands over to us, whichever resource it names. */
  succeeds(claim: Claim): boolean {
    const { id, migrateFrom } = this.settings;
    return claim.cluster === undefined && (claim.owner === id || migrateFrom.includes(claim.owner));
  }

  mayAdopt(claim: Claim, askingServices: readonly string[]): boolean {
    return this.succeeds(claim) && askingServices.includes(claim.service ?? '');
  }

  /** Of two markers on one set, the higher owner withdraws. external-dns never does. */
  yieldsTo(rival: Claim): boolean {
    if (rival.cluster === undefined) return true;
    return rival.owner === this.name ? rival.cluster < this.settings.cluster : rival.owner < this.name;
  }
}
