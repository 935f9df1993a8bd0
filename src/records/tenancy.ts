import { isWithin, parentOf } from '../dns/names.ts';
import { Groups } from '../util/groups.ts';
import { olderFirst, type Request } from './request.ts';

/** What the zones say about who was there first. */
export interface Precedent {
  /** Whether a marker for this very name names a Service of the namespace. */
  marks(name: string, namespace: string): boolean;
  /** Whether the request's Service has a marker for any name under its hostname. */
  isEstablished(request: Request): boolean;
  isApex(name: string): boolean;
}

export const NO_PRECEDENT: Precedent = {
  marks: () => false,
  isEstablished: () => false,
  isApex: (name) => !parentOf(name).includes('.'),
};

/** Which namespace holds each hostname, and so may publish at and under it. */
export class Tenancy {
  precedent = NO_PRECEDENT;
  private readonly requests = new Groups<string, Request>();
  private readonly holders = new Map<string, Request>();

  add(request: Request): void {
    if (request.holdsHostname) this.requests.add(request.hostname, request);
  }

  remove(request: Request): void {
    this.requests.delete(request.hostname, request);
  }

  requestsFor(hostname: string): ReadonlySet<Request> {
    return this.requests.get(hostname);
  }

  /** Decides the holder afresh. Returns whether that changes who may publish. */
  settle(hostname: string): boolean {
    const before = this.holders.get(hostname);
    const requests = this.requests.get(hostname);
    if (!before && requests.size === 0) return false;
    const holder = this.strongest([...requests], hostname);
    if (holder) this.holders.set(hostname, holder);
    else this.holders.delete(hostname);
    return before?.service.namespace !== holder?.service.namespace || before?.config.shared !== holder?.config.shared;
  }

  /** Of requests for one name: the oldest of the namespace in the markers, or else the oldest. */
  strongest(requests: readonly Request[], name: string): Request | undefined {
    const contested = requests.some(({ service }) => service.namespace !== requests[0]?.service.namespace);
    const standing = (request: Request): number => {
      if (!contested) return 0;
      if (this.precedent.marks(name, request.service.namespace)) return 2;
      return Number(request.hostname === name && this.precedent.isEstablished(request));
    };
    let best: Request | undefined;
    for (const request of requests) {
      if (!best || (standing(best) - standing(request) || olderFirst(request, best)) < 0) best = request;
    }
    return best;
  }

  /** The request of another namespace whose hostname keeps this one from publishing `name`. */
  blockerOf(request: Request, name: string): Request | undefined {
    const blocker = this.blockerOfHostname(request);
    if (blocker || (request.holdsHostname && name === request.hostname)) return blocker;
    for (let above = name; above; above = parentOf(above)) {
      if (request.holdsHostname && above === request.hostname) break;
      const holder = this.holderAbove(above);
      if (!holder) continue;
      if (mayCoexist(holder, request)) break;
      const wasFirst = isWithin(request.hostname, above)
        ? this.precedent.isEstablished(request)
        : this.precedent.marks(name, request.service.namespace);
      if (!wasFirst && this.outranks(holder, request)) return holder;
    }
    return undefined;
  }

  private blockerOfHostname(request: Request): Request | undefined {
    if (!request.holdsHostname) return undefined;
    const rival = this.holders.get(request.hostname);
    if (rival && !mayCoexist(rival, request)) return rival;
    for (let above = parentOf(request.hostname); above; above = parentOf(above)) {
      const holder = this.holderAbove(above);
      if (!holder) continue;
      if (holder.service.namespace === request.service.namespace) break;
      if (!this.precedent.isEstablished(request) && this.outranks(holder, request)) return holder;
    }
    return undefined;
  }

  /** Holding a zone's apex does not hold the whole zone. */
  private holderAbove(hostname: string): Request | undefined {
    const holder = this.holders.get(hostname);
    return holder && !this.precedent.isApex(hostname) && !this.blockerOfHostname(holder) ? holder : undefined;
  }

  private outranks(holder: Request, request: Request): boolean {
    return olderFirst(holder, request) < 0 || this.precedent.isEstablished(holder);
  }
}

export function mayCoexist(holder: Request, other: Request): boolean {
  return (
    holder.service.namespace === other.service.namespace ||
    (holder.config.shared && other.config.shared && holder.hostname === other.hostname)
  );
}
