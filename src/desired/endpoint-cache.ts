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

/** One call to a lister for anything but the endpoint's own Pod, with its result. */
interface Read {
  readonly method: 'node' | 'answer' | 'externalEndpoint';
  readonly name: string;
  readonly result: unknown;
}

interface Entry {
  readonly resolved: ResolvedEndpoint;
  /** What the listers gave for its Pod, if it has one. */
  readonly pod: ReturnType<Listers['pod']>;
  readonly reads: readonly Read[];
  /** The last refresh in which a slice listed it. */
  round: number;
}

const NO_READS: readonly Read[] = [];

/** A Service's resolved endpoints. An endpoint is resolved again only when something that it read has changed. */
export class EndpointCache {
  /** Of all their candidates, in the unit of `--max-records`. */
  cost = 0;
  private readonly entries = new Map<Endpoint, Entry>();
  private round = 0;
  /** The slices of the last refresh. One whose endpoints read nothing but their Pods has the version of those. */
  private slices = new Map<Endpoints, object | undefined>();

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
    const before = this.slices;
    this.slices = new Map(slices.map((it) => [it, isSlice(it) ? context.listers.podsVersion?.(it) : undefined]));
    const hasChanged = (slice: Endpoints): boolean =>
      !before.get(slice) || before.get(slice) !== this.slices.get(slice);
    const changedSlices = slices.filter(hasChanged);
    for (const { endpoints, ports } of changedSlices) {
      for (const endpoint of endpoints) {
        const entry = this.entries.get(endpoint);
        if (entry?.resolved.ports === ports && isCurrent(entry, context.listers)) entry.round = round;
        else stale.set(endpoint, ports);
      }
    }
    // Dropping comes first, so that a pod that moves can use the room that it had.
    const previous = new Map<string, ResolvedEndpoint>();
    for (const endpoint of [...before.keys()].filter(hasChanged).flatMap(({ endpoints }) => endpoints)) {
      const entry = this.entries.get(endpoint);
      if (!entry || entry.round === round) continue;
      if (entry.resolved.candidates.length > 0) previous.set(podOf(entry.resolved.endpoint), entry.resolved);
      this.drop(entry.resolved);
    }

    const reads: Read[] = [];
    const recorded = { ...context, listers: recording(context.listers, reads) };
    let isFull = false;
    const changed = [...inOrderOfClaim(stale, previous)].map(([endpoint, ports]) => {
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
      this.entries.set(endpoint, {
        resolved,
        pod: listedPod(endpoint, context.listers),
        reads: reads.length > 0 ? reads.splice(0) : NO_READS,
        round,
      });
      this.cost += costOf(resolved.candidates);
      for (const candidate of resolved.candidates) this.sink.add(candidate);
      return resolved;
    });
    for (const slice of changedSlices)
      if (!slice.endpoints.every((it) => readsOnlyItsPod(this.entries.get(it)))) this.slices.set(slice, undefined);
    return changed;
  }

  clear(): void {
    this.slices.clear();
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
    node: (name) => note('node', name, listers.node(name)),
    answer: (name) => note('answer', name, listers.answer(name)),
    externalEndpoint: (name) => note('externalEndpoint', name, listers.externalEndpoint(name)),
  };
}

function isSlice(endpoints: Endpoints): endpoints is Slice {
  return 'key' in endpoints;
}

function readsOnlyItsPod(entry: Entry | undefined): boolean {
  return entry?.reads.length === 0 && entry.resolved.doubt?.reason !== 'over-limit';
}

function listedPod({ podName, podUid }: Endpoint, listers: Listers): Entry['pod'] {
  return podName === undefined ? undefined : listers.pod(podName, podUid);
}

function isCurrent({ pod, reads, resolved }: Entry, listers: Listers): boolean {
  if (listedPod(resolved.endpoint, listers) !== pod) return false;
  for (const { method, name, result } of reads) if (listers[method](name) !== result) return false;
  // There may be room for it by now.
  return resolved.doubt?.reason !== 'over-limit';
}
