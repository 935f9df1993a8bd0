import { formatClaim, OWNER_PREFIX, parseClaim, resourceFor, serviceOf, type Claim } from './marker.ts';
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
  private readonly services = new WeakMap<Claim, string | undefined>();
  private lastWritten: { service: string; cluster: string; ephemeral: boolean; text: string } | undefined;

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

  /** The Service for which we hold a claim, if we do. */
  serviceHeld(claim: Claim): string | undefined {
    if (!this.services.has(claim)) this.services.set(claim, this.holds(claim) ? serviceOf(claim) : undefined);
    return this.services.get(claim);
  }

  /** Our claim for a Service. Its markers have one text and are planned together, so they can share one string. */
  write(service: string, cluster: string, ephemeral: boolean, share: Claim['share']): string {
    const last = this.lastWritten;
    if (!share && last?.service === service && last.cluster === cluster && last.ephemeral === ephemeral)
      return last.text;
    const text = formatClaim({ owner: this.name, cluster, resource: resourceFor(service), ephemeral, share });
    if (!share) this.lastWritten = { service, cluster, ephemeral, text };
    return text;
  }

  holds(claim: Claim): boolean {
    const { anyCluster, cluster } = this.settings;
    return claim.owner === this.name && claim.cluster !== undefined && (anyCluster || claim.cluster === cluster);
  }

  /** Whether the claim is of an owner that hands over to us, whichever resource it names. */
  succeeds(claim: Claim): boolean {
    const { id, migrateFrom } = this.settings;
    const isExternalDnsWithOurId = claim.owner === id && claim.cluster === undefined;
    return !this.holds(claim) && (isExternalDnsWithOurId || migrateFrom.includes(claim.owner));
  }

  mayAdopt(claim: Claim, askingServices: readonly string[]): boolean {
    return this.succeeds(claim) && askingServices.includes(serviceOf(claim) ?? '');
  }

  /** Of two markers on one set, the higher owner withdraws. external-dns never does. */
  yieldsTo(rival: Claim): boolean {
    if (rival.cluster === undefined) return true;
    return rival.owner === this.name ? rival.cluster < this.settings.cluster : rival.owner < this.name;
  }
}
