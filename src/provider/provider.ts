import type { Change } from '../dns/change.ts';
import type { DomainFilter } from '../dns/names.ts';
import type { RecordSet } from '../dns/record-set.ts';

/** Amounts by dimension, such as `{ changes: 2, characters: 18 }`. A provider names its own dimensions. */
export type Weight = Readonly<Record<string, number>>;

/** A token bucket of the whole account. Bulk work leaves `reserve` tokens for moves and removals. */
export interface Quota {
  readonly burst: number;
  readonly perSecond: number;
  readonly reserve: number;
}

/** Moves and removals are urgent, and may spend the reserve that bulk work leaves. */
export type Urgency = 'urgent' | 'bulk';

/** Rates that one zone has to itself, by dimension of `weigh`. The provider counts what it sends against them. */
export interface ZoneRates {
  /** What can be spent at once. */
  available(urgency: Urgency): Weight;
  /** How long until `weight` can be spent. */
  waitMs(weight: Weight, urgency: Urgency): number;
}

export interface Zone {
  readonly id: string;
  readonly name: string;
  /** Absent where the provider has no such distinction. */
  readonly visibility?: 'public' | 'private' | undefined;
  /** The most that one write may weigh. */
  readonly requestLimits: Weight;
  /** How many records the zone may hold in all, where that is known. */
  readonly capacity?: { readonly limit: number; readonly counts: 'sets' | 'values' } | undefined;
}

export interface Listing {
  /** Everything in the zone, foreign types included. */
  readonly sets: readonly RecordSet[];
  /** Names this state of the zone, for `listRecords` to skip an unchanged one. */
  readonly version?: string | undefined;
}

export interface WriteResult {
  /** Sets as they are now stored, where that differs from the change's `after` (another TTL, a rival's marker). */
  readonly stored?: readonly RecordSet[] | undefined;
  /** For `isLive`. */
  readonly receipt?: string | undefined;
}

export type Send<Reply> = (signal: AbortSignal) => Promise<Reply>;

/**
 * Every request that a provider sends goes through here, one call for each: it waits for the `requests` quota, sets
 * a deadline and counts the outcome. `send` throws a ProviderError; anything else that it throws is `unavailable`.
 */
export interface Caller {
  /** Throttled reads are waited out and sent again. The default deadline is 30 s. */
  read<Reply>(operation: string, send: Send<Reply>, deadlineMs?: number): Promise<Reply>;
  /** Checks leadership just before sending, and never sends twice. */
  write<Reply>(operation: string, send: Send<Reply>): Promise<Reply>;
  /** Holds back all of the account's requests, when a reply says that the quota is used up. */
  pause(ms: number): void;
}

export interface Capabilities {
  /** Whether concurrent writers can edit one set without losing each other's values. */
  readonly sharedSets: boolean;
  /** Whether sets can have a set identifier. */
  readonly setIdentifiers: boolean;
  /**
   * Whether each replica has zones of its own, which start empty. Then every replica writes DNS, with no leader. For
   * the replicas to agree, what a zone held before settles no contest for a name, and nothing is held or parked.
   */
  readonly isPerReplica?: boolean;
}

/** The name server that answers for one replica's own zones. The replica is ready only while it is complete. */
export interface ReplicaServer {
  /** The Service through which clients reach the replicas, if its addresses are needed. */
  readonly service: { readonly namespace: string; readonly name: string } | undefined;
  /** An id that changes when the server restarts. Throws unless the server answers for every zone. */
  currentRun(caller: Caller): Promise<string>;
  /** Writes the zones' SOA, NS and glue, given that Service's addresses and host names. */
  announce(addresses: readonly string[], caller: Caller): Promise<void>;
}

/** One line of `poddns check`. A warning is something to mend that does not stop a run. */
export interface CheckResult {
  readonly check: string;
  readonly status: 'ok' | 'warning' | 'failed';
  readonly message: string;
}

export interface Provider {
  readonly name: string;
  readonly capabilities: Capabilities;
  /** By dimension of `weigh`, and `requests` for each request sent. */
  readonly quotas: Readonly<Record<string, Quota>>;

  /** The zones that pass the provider's flags and may hold a name that the domain filter allows. */
  listZones(caller: Caller): Promise<Zone[]>;
  /** The whole zone or an error, never a part. `unchanged` means that it is still at `knownVersion`. */
  listRecords(zone: Zone, caller: Caller, knownVersion?: string): Promise<Listing | 'unchanged'>;
  /** Every set of every type at exactly these names, as stored now. */
  readNames(zone: Zone, names: readonly string[], caller: Caller): Promise<RecordSet[]>;

  /**
   * A wanted set as this zone would store it, so that a second pass compares equal: the TTL raised to the floor,
   * properties that do not apply dropped, and cut to the values that fit (the first ones are kept; values arrive in
   * order of preference and are sorted afterwards). Returns a sentence with the remedy if it cannot be stored at all.
   */
  storedForm(zone: Zone, set: RecordSet): RecordSet | string;
  /** What one change adds to a request. */
  weigh(change: Change): Weight;
  /**
   * Applies changes that fit `requestLimits`, each set at most once, or throws a ProviderError. A failed
   * precondition is `stale`. After `unavailable`, any part may have landed; after other kinds, no data did.
   */
  apply(zone: Zone, changes: readonly Change[], caller: Caller): Promise<WriteResult>;

  /** Where each zone has rates of its own. A batch waits for them before `apply`, so a move can overtake it. */
  ratesOf?(zone: Zone): ZoneRates;
  /** Whether the name servers answer with a write yet. Absent where they do once it is accepted. */
  isLive?(receipt: string, caller: Caller): Promise<boolean>;
  /** Tests of its own for `poddns check`, given the zones that were read. It writes nothing. */
  check?(zones: readonly Zone[], caller: Caller): Promise<CheckResult[]>;
  /** The `host:port` that answers for the zones, where the provider is itself a name server. */
  readonly nameServer?: string | undefined;
  /** Goes with the capability `isPerReplica`. */
  readonly replicaServer?: ReplicaServer;
  /** Drops open connections. */
  close?(): void;
}

/** What a provider is told besides its own flags. */
export interface ProviderContext {
  /** The value of `--provider`, for a folder that serves several. */
  readonly name: string;
  readonly domainFilter: DomainFilter;
  /** `--zone-id-filter`; empty allows every zone. */
  readonly zoneIds: readonly string[];
  /** `--resolver`, for a `check` that looks names up. Without any, the system's are used. */
  readonly resolvers?: readonly string[];
}
