import { passesFilter } from '../dns/names.ts';
import { RECORD_TYPES } from '../dns/record-set.ts';
import { Groups } from '../util/groups.ts';
import { compareText } from '../util/wording.ts';
import { gatheringNames } from './member.ts';
import { distinctRequests, mergeOffers, type Admission, type WantedName } from './merge.ts';
import type { Notice } from './notice.ts';
import type { Service, ServiceKey } from './objects.ts';
import { PendingServices } from './pending.ts';
import { Publication, type OfferSink } from './publication.ts';
import type { Offer, Request } from './request.ts';
import { readService, type Exclusion } from './service-config.ts';
import type { RecordSettings } from './settings.ts';
import { mayCoexist, Tenancy } from './tenancy.ts';

/** The offers at one name. Removing and sorting wait until it is read, so that a burst of changes stays linear. */
interface Shelf {
  offers: Offer[];
  removed: Set<Offer> | undefined;
  sorted: boolean;
}

const NONE: readonly never[] = [];

/** Every name that the cluster asks for, kept up to date one Service at a time. */
export class Catalog {
  readonly tenancy = new Tenancy();
  readonly unread = new PendingServices();
  readonly unnamed = new PendingServices();
  private changed = new Set<string>();
  private readonly publications = new Map<ServiceKey, Publication>();
  private readonly exclusions = new Map<ServiceKey, Exclusion>();
  private readonly shelves = new Map<string, Shelf>();
  /** By hostname, the names that were kept from being published by its holder. */
  private readonly blocked = new Groups<string, string>();
  private readonly srvNames = new WeakMap<Request, Set<string>>();
  private readonly sink: OfferSink = {
    add: (offer) => this.add(offer),
    remove: (offer) => this.remove(offer),
    setPending: ({ service: { key }, requests }, cause) => {
      for (const name of [...this.unread.remove(key), ...this.unnamed.remove(key)]) this.changed.add(name);
      if (cause) this[cause].add(key, requests);
    },
  };

  constructor(readonly settings: RecordSettings) {}

  publication(key: ServiceKey): Publication | undefined {
    return this.publications.get(key);
  }

  allPublications(): Iterable<Publication> {
    return this.publications.values();
  }

  /** Why a Service that exists is not published. */
  exclusion(key: ServiceKey): Exclusion | undefined {
    return this.exclusions.get(key);
  }

  allExclusions(): Iterable<[ServiceKey, Exclusion]> {
    return this.exclusions;
  }

  names(): Iterable<string> {
    return this.shelves.keys();
  }

  /** Takes in a Service's current version, or its absence. The publication still needs its inputs. */
  setService(key: ServiceKey, service: Service | undefined): Publication | undefined {
    const before = this.publications.get(key);
    if (before && before.service === service) return before;
    before?.withdraw();
    for (const request of before?.requests ?? []) this.tenancy.remove(request);
    this.publications.delete(key);
    this.exclusions.delete(key);

    const reading = service && readService(service, this.settings);
    if (reading?.excluded) this.exclusions.set(key, reading.excluded);
    const after =
      service && reading && !reading.excluded ? new Publication(service, reading, this.settings, this.sink) : undefined;
    if (after) this.publications.set(key, after);
    for (const request of after?.requests ?? []) this.tenancy.add(request);
    for (const request of [...(before?.requests ?? []), ...(after?.requests ?? [])]) {
      this.changed.add(request.hostname);
      // Whether these are parked or deleted depends on who asks for them, even with nothing on offer.
      for (const { name } of gatheringNames(request, request.service.ports)) this.changed.add(name);
    }
    return after;
  }

  /** The names whose wanted records may have changed since the last call, and `others`, whose markers may have. */
  takeChanged(others: Iterable<string> = []): Set<string> {
    const names = this.changed;
    this.changed = new Set();
    for (const name of others) names.add(name);
    for (const hostname of [...names].filter((name) => this.tenancy.settle(name))) {
      for (const name of this.blocked.take(hostname)) names.add(name);
      for (const { service } of this.tenancy.requestsFor(hostname)) {
        for (const { offers } of this.publications.get(service.key)?.members ?? [])
          for (const { name } of offers) names.add(name);
      }
    }
    return names;
  }

  /** In rank order. */
  offersAt(name: string): readonly Offer[] {
    const shelf = this.shelves.get(name);
    if (!shelf) return NONE;
    if (shelf.sorted && !shelf.removed) return shelf.offers;
    const { removed } = shelf;
    if (removed) shelf.offers = shelf.offers.filter((offer) => !removed.has(offer));
    if (!shelf.sorted) shelf.offers.sort((a, b) => a.member.rank - b.member.rank || compareText(a.value, b.value));
    shelf.removed = undefined;
    shelf.sorted = true;
    return shelf.offers;
  }

  /** Adds to `names` the SRV names that may point at a pod's name. */
  srvNamesFor(podName: string, names = new Set<string>()): Set<string> {
    for (const { request, role } of this.offersAt(podName))
      if (role === 'pod') for (const name of this.srvNames.get(request) ?? NONE) names.add(name);
    return names;
  }

  wanted(name: string, admission: Admission): WantedName {
    const notices: Notice[] = [];
    const wanted = mergeOffers(name, this.rightfulOffers(name, notices), admission);
    const { recordTypes } = this.settings;
    if (notices.length === 0 && recordTypes.length === RECORD_TYPES.length) return wanted;
    const sets = wanted.sets.filter(({ type }) => recordTypes.includes(type));
    return { sets, doubt: wanted.doubt, withheld: wanted.withheld, notices: notices.concat(wanted.notices) };
  }

  /** The offers at a name, less those of namespaces that may not publish it. */
  rightfulOffers(name: string, notices: Notice[]): readonly Offer[] {
    const offers = this.offersAt(name);
    const requests = distinctRequests(offers);
    if (!passesFilter(name, this.settings.domainFilter)) {
      for (const { service, hostname } of requests) {
        const what = passesFilter(hostname, this.settings.domainFilter) ? name : hostname;
        const text = `${what} is skipped, because --domain-filter or --exclude-domains leaves it out; use a name that they allow.`;
        notices.push({ service: service.key, kind: 'skipped', text });
      }
      return [];
    }

    if (requests.length === 1 && !this.tenancy.blockerOf(requests[0] as Request, name)) return offers;
    return this.settleDispute(name, offers, requests, notices);
  }

  private settleDispute(
    name: string,
    offers: readonly Offer[],
    requests: readonly Request[],
    notices: Notice[],
  ): readonly Offer[] {
    const refuse = (request: Request, held: string, holder: Request): false => {
      const text = `${held} belongs to the namespace ${holder.service.namespace} (Service ${holder.service.key}), so this Service publishes nothing at or under it; choose another name.`;
      notices.push({ service: request.service.key, kind: 'conflict', text });
      return false;
    };
    const unblocked = requests.filter((request) => {
      const blocker = this.tenancy.blockerOf(request, name);
      if (!blocker) return true;
      this.blocked.add(blocker.hostname, name);
      return refuse(request, blocker.hostname, blocker);
    });
    const holder = this.tenancy.strongest(unblocked, name);
    const isPodName = unblocked.length > 1 && offers.some(({ role }) => role === 'pod');
    const rightful = new Set(
      unblocked.filter((request) => {
        if (!holder || holder.service.namespace === request.service.namespace) return true;
        return (!isPodName && mayCoexist(holder, request)) || refuse(request, name, holder);
      }),
    );
    return rightful.size === requests.length ? offers : offers.filter(({ request }) => rightful.has(request));
  }

  private add(offer: Offer): void {
    const { name, request } = offer;
    const shelf = this.shelves.get(name);
    this.changed.add(name);
    if (offer.type === 'SRV' && !this.srvNames.get(request)?.add(name)) this.srvNames.set(request, new Set([name]));
    if (!shelf) {
      this.shelves.set(name, { offers: [offer], removed: undefined, sorted: true });
    } else if (!shelf.removed?.delete(offer)) {
      shelf.offers.push(offer);
      shelf.sorted = false;
    }
  }

  private remove(offer: Offer): void {
    const shelf = this.shelves.get(offer.name);
    if (!shelf) return;
    this.changed.add(offer.name);
    if (shelf.offers.length > (shelf.removed?.size ?? 0) + 1) return void (shelf.removed ??= new Set()).add(offer);
    this.shelves.delete(offer.name);
    for (const hostname of this.blocked.keys()) this.blocked.delete(hostname, offer.name);
  }
}
