import { groupBy } from '../base/groups.ts';
import type { CandidateRecord } from '../desired/candidate.ts';
import type { ServiceKey } from '../desired/objects.ts';
import type { ResolvedEndpoint } from '../desired/resolved-endpoint.ts';
import type { ServiceState } from '../desired/service-state.ts';
import { passesFilter } from '../dns/names.ts';
import { answersWithAddresses } from '../dns/record-set.ts';
import type { Engine } from './engine.ts';
import { problemsByService, type Problem } from './problems.ts';

/** One line of `poddns status`. */
export interface ServiceStatus {
  readonly service: ServiceKey;
  readonly hostnames: readonly string[];
  readonly podsWanted: number;
  readonly podsPublished: number;
  readonly parkedNames: readonly string[];
  /** Empty if DNS is what the Service asks for. */
  readonly problems: readonly Problem[];
}

/** False if the domain filters leave all of the Service's names to another installation. */
export function hasNamesHere({ specs }: ServiceState): boolean {
  return specs.length === 0 || specs.some(({ isFilteredOut }) => !isFilteredOut);
}

export function hostnamesOf({ specs }: ServiceState): string[] {
  return [...new Set(specs.filter(({ isFilteredOut }) => !isFilteredOut).map(({ hostname }) => hostname))];
}

/** Every Service that this installation publishes, and every other that still has records to be dealt with. */
export function serviceStatuses(engine: Engine): ServiceStatus[] {
  const { desired, exposer } = engine.parts;
  const problems = problemsByService(engine);
  const objectActions = groupBy(exposer?.plan() ?? [], ({ service }) => service);
  const published = [...desired.allServiceStates()].filter(hasNamesHere).map(({ service }) => service.key);
  return [...new Set([...published, ...problems.keys(), ...objectActions.keys()])].map((service) => {
    const state = desired.serviceState(service);
    const stored = storedFor(service, engine);
    const pods = state ? wantedPods(state, engine) : [];
    const objectProblems = (objectActions.get(service) ?? []).map(({ kind, object, reason }): Problem =>
      kind === 'skip'
        ? { service, reason: 'Skipped', message: `${object} is skipped: ${reason}.` }
        : { service, reason: 'Pending', message: `${object} is yet to be ${kind}d.` },
    );
    return {
      service,
      hostnames: state ? hostnamesOf(state) : [],
      podsWanted: pods.length,
      podsPublished: pods.filter((endpoints) => isPublished(endpoints, stored.values, engine)).length,
      parkedNames: stored.parkedNames,
      problems: [...(problems.get(service) ?? []), ...objectProblems],
    };
  });
}

/** What the sets whose markers name the Service hold. */
function storedFor(service: ServiceKey, { zones }: Engine): { values: Set<string>; parkedNames: string[] } {
  const values = new Set<string>();
  const parked = new Set<string>();
  for (const contents of zones.flatMap((zone) => zone.contents ?? [])) {
    for (const name of contents.namesMarkedFor(service)) {
      for (const { key, claim } of contents.ownedAt(name).filter((it) => it.service === service)) {
        if (claim.parkedUntil !== undefined) parked.add(name);
        else for (const value of contents.get(key)?.values ?? []) values.add(value.replace(/\.$/, ''));
      }
    }
  }
  return { values, parkedNames: [...parked] };
}

/** Each pod's endpoints, one for each address family. A pod that is not ready and has no name of its own wants none. */
function wantedPods(state: ServiceState, engine: Engine): ResolvedEndpoint[][] {
  const isWanted = (it: ResolvedEndpoint): boolean =>
    state.doubt !== undefined ||
    it.doubt !== undefined ||
    addressCandidates(it, engine).length > 0 ||
    it.notices.some(({ kind, isAboutSrv }) => kind !== 'annotation' && !isAboutSrv);
  const podOf = ({ endpoint }: ResolvedEndpoint): string => endpoint.podName ?? endpoint.hostname ?? endpoint.address;
  return [...groupBy(state.resolvedEndpoints.filter(isWanted), podOf).values()];
}

function addressCandidates({ candidates }: ResolvedEndpoint, { parts: { desired } }: Engine): CandidateRecord[] {
  const { domainFilter, recordTypes } = desired.settings;
  return candidates.filter(
    ({ name, type }) => answersWithAddresses(type) && recordTypes.includes(type) && passesFilter(name, domainFilter),
  );
}

/**
 * A pod is published if all its own names hold its addresses or, if it has no name, the Service's hostname does. A pod
 * in doubt has no candidates, and is published if one of its addresses has been kept.
 */
function isPublished(endpoints: readonly ResolvedEndpoint[], stored: ReadonlySet<string>, engine: Engine): boolean {
  const candidates = endpoints.flatMap((it) => addressCandidates(it, engine));
  if (candidates.length === 0) return endpoints.some(({ inputs }) => inputs?.values.some((value) => stored.has(value)));
  const own = candidates.filter(({ role }) => role === 'pod');
  const isStored = ({ name, value = '' }: CandidateRecord): boolean =>
    engine.view.router
      .routeOf(name)
      .chosen.some(({ contents }) =>
        contents?.ownedAt(name).some(({ key }) => contents.get(key)?.values.includes(value)),
      );
  // Under split horizon a name has an inside and an outside address, of which this installation may write only one.
  const byName = groupBy(own.length > 0 ? own : candidates, ({ name, type }) => `${name} ${type}`);
  return [...byName.values()].every((alternatives) => alternatives.some(isStored));
}
