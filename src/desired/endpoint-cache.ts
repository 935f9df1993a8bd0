import type { CandidateRecord } from './candidate.ts';
import type { Doubt } from './doubt.ts';
import type { Endpoint, Listers, Port, Slice } from './objects.ts';
import { costOf } from './record-budget.ts';
import { resolveEndpoint, type EndpointContext, type ResolvedEndpoint } from './resolved-endpoint.ts';

export interface CandidateSink {
  add(candidate: CandidateRecord): void;
  remove(candidate: CandidateRecord): void;
}

export type Endpoints = Pick<Slice, 'ports' | 'endpoints'>;

/** One call to a lister, with its result. */
interface Read {
  readonly method: 'pod' | 'node' | 'answer' | 'externalEndpoint';
  readonly name: string;
  readonly result: unknown;
}

interface Entry {
  readonly resolved: ResolvedEndpoint;
  readonly reads: readonly Read[];
  /** The last refresh in which a slice listed it. */
  round: number;
}

/** A Service's resolved endpoints. An endpoint is resolved again only when something that it read has changed. */
export class EndpointCache {
  /** Of all their candidates, in the unit of `--max-records`. */
  cost = 0;
  private readonly entries = new Map<Endpoint, Entry>();
  private round = 0;

  constructor(private readonly sink: CandidateSink) {}

  *values(): Iterable<ResolvedEndpoint> {
    for (const { resolved } of this.entries.values()) yield resolved;
  }

  /** Returns the endpoints that are new or changed. Those that would take the cost past `room` get `refusal`. */
  refresh(
    slices: readonly Endpoints[],
    context: EndpointContext,
    room: number,
    refusal: Pick<Doubt, 'reason' | 'text'>,
  ): ResolvedEndpoint[] {
    const round = ++this.round;
    const stale = new Map<Endpoint, readonly Port[]>();
    for (const { endpoints, ports } of slices) {
      for (const endpoint of endpoints) {
        const entry = this.entries.get(endpoint);
        if (entry?.resolved.ports === ports && isCurrent(entry, context.listers)) entry.round = round;
        else stale.set(endpoint, ports);
      }
    }
    // Dropping comes first, so that a pod that moves can use the room that it had.
    const previous = new Map<string, ResolvedEndpoint>();
    for (const entry of this.entries.values()) {
      if (entry.round === round) continue;
      if (entry.resolved.candidates.length > 0) previous.set(podOf(entry.resolved.endpoint), entry.resolved);
      this.drop(entry.resolved);
    }

    const reads: Read[] = [];
    const recorded = { ...context, listers: recording(context.listers, reads) };
    let isFull = false;
    return [...inOrderOfClaim(stale, previous)].map(([endpoint, ports]) => {
      let resolved = resolveEndpoint(endpoint, ports, recorded, isFull ? refusal : undefined);
      const last = previous.get(podOf(endpoint));
      // The watches of Pods and slices lag one another. Until they agree, or a direct request settles it within
      // seconds, the pod's last known records stand. That keeps a move to one request.
      if (last && (resolved.doubt?.reason === 'unseen' || resolved.doubt?.reason === 'unread'))
        resolved = { ...resolved, candidates: last.candidates };
      if (!isFull && this.cost + costOf(resolved.candidates) > room + 0.5) {
        isFull = true;
        resolved = resolveEndpoint(endpoint, ports, recorded, refusal);
      }
      this.entries.set(endpoint, { resolved, reads: reads.splice(0), round });
      this.cost += costOf(resolved.candidates);
      for (const candidate of resolved.candidates) this.sink.add(candidate);
      return resolved;
    });
  }

  clear(): void {
    for (const { resolved } of this.entries.values()) this.drop(resolved);
  }

  private drop({ endpoint, candidates }: ResolvedEndpoint): void {
    this.entries.delete(endpoint);
    this.cost -= costOf(candidates);
    for (const candidate of candidates) this.sink.remove(candidate);
  }
}

/** Pods that had records come before those that had none, which are the ones to refuse. */
function inOrderOfClaim(
  stale: ReadonlyMap<Endpoint, readonly Port[]>,
  previous: ReadonlyMap<string, ResolvedEndpoint>,
): Iterable<[Endpoint, readonly Port[]]> {
  if (previous.size === 0 || stale.size < 2) return stale;
  return [...stale].sort(([left], [right]) => Number(previous.has(podOf(right))) - Number(previous.has(podOf(left))));
}

/** The same for a pod and its replacement, within one address family. */
function podOf({ podName, hostname, address }: Endpoint): string {
  return `${podName ?? hostname ?? address}${address.includes(':') ? ' IPv6' : ''}`;
}

function recording(listers: Listers, reads: Read[]): Listers {
  const note = <Result>(method: Read['method'], name: string, result: Result): Result => {
    reads.push({ method, name, result });
    return result;
  };
  return {
    ...listers,
    pod: (name, uid) => note('pod', name, listers.pod(name, uid)),
    node: (name) => note('node', name, listers.node(name)),
    answer: (name) => note('answer', name, listers.answer(name)),
    externalEndpoint: (name) => note('externalEndpoint', name, listers.externalEndpoint(name)),
  };
}

function isCurrent({ reads, resolved }: Entry, listers: Listers): boolean {
  for (const { method, name, result } of reads) {
    const now = method === 'pod' ? listers.pod(name, resolved.endpoint.podUid) : listers[method](name);
    if (now !== result) return false;
  }
  // There may be room for it by now.
  return resolved.doubt?.reason !== 'over-limit';
}
