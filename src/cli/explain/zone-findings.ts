import { timeOf } from '../../base/wording.ts';
import type { Engine } from '../../controller/engine.ts';
import type { ManagedZone } from '../../controller/managed-zone.ts';
import { passesFilter } from '../../dns/names.ts';
import { isParkingCname } from '../../dns/parked-name.ts';
import type { DeletionDecision } from '../../plan/deletion.ts';
import type { RecordSet } from '../../dns/record-set.ts';
import type { Claim } from '../../ownership/marker.ts';
import { claimsOf, ownershipOf } from '../../ownership/ownership.ts';
import type { ZoneContents } from '../../ownership/zone-contents.ts';
import type { WantedWithoutZones } from '../../plan/empty-zones.ts';
import type { WantedName } from '../../plan/wanted-name.ts';
import { describeAction, showType, showValues } from '../output/describe.ts';
import type { Finding } from './finding.ts';

function describeSet(set: RecordSet): string {
  if (isParkingCname(set)) return `parked: a CNAME to ${set.values.join()}, which gives no address`;
  return `${showType(set)} ${set.unmodelled === 'alias' ? 'alias to ' : ''}${showValues(set.type, set.values.toSorted())}  ttl ${set.ttl}`;
}

export function wantedFinding(
  { sets, notices, isWaiting, decisions }: WantedWithoutZones & Partial<Pick<WantedName, 'isWaiting' | 'decisions'>>,
  where = '',
): Finding {
  const remarks = notices.map(({ service, text }) => `${service}: ${text}`);
  const isEmpty = sets.length === 0;
  const nothing = isWaiting ? 'not known yet, so its records stay as they are' : describeAbsence(decisions?.values());
  const facts = [
    ...(isEmpty ? [nothing] : sets.map(describeSet)).map((it) => it + where),
    ...remarks.slice(Number(isEmpty)),
  ];
  return { stage: 'Wanted', facts, problem: isEmpty ? remarks[0] : undefined };
}

function describeAbsence(decisions: Iterable<DeletionDecision> = []): string {
  const parking = [...decisions].find((it) => it.kind === 'park');
  if (!parking) return 'nothing';
  return `parked while its pod is away, and deleted if the pod is not back by ${timeOf(parking.until)}`;
}

/** For each zone that should hold the name or still does: what is wanted there, who owns it, and what is stored. */
export function zoneFindings(name: string, engine: Engine): Finding[] {
  const { enclosing, chosen } = engine.view.router.routeOf(name);
  if (!passesFilter(name, engine.parts.desired.settings.domainFilter)) {
    return [
      {
        stage: 'Wanted',
        facts: [],
        problem: `--domain-filter or --exclude-domains leaves ${name} out; use a name that they allow.`,
      },
    ];
  }
  if (chosen.length === 0) {
    const problem =
      engine.reader.error?.message ?? `No zone holds ${name}; create the zone, or check the zone and domain filters.`;
    return [{ stage: 'Provider', facts: [], problem }];
  }
  const zones = enclosing.filter((zone) => chosen.includes(zone) || zone.contents?.ownedAt(name).length);
  return zones.flatMap((zone): Finding[] => {
    const { contents, listingError } = zone;
    if (!contents) return [{ stage: 'Provider', facts: [], problem: listingError?.message }];
    const where = zones.length > 1 ? `  in ${zone.name} (${zone.visibility ?? 'public'} ${zone.id})` : '';
    const wanted = engine.view.wantedAt(zone, name, engine.parts.clock.now());
    const leftOut = engine.view.admission
      .admit(name, engine.parts.desired.settings.zoneVisibility ?? zone.visibility ?? 'public')
      .candidates.filter(({ type }) => !wanted.isWaiting && !wanted.sets.some((it) => it.type === type));
    const isKeptPrivate =
      leftOut.length > 0 && wanted.notices.length === 0 && zones.length > 1 && zone.visibility !== 'private';
    const finding = wantedFinding(wanted, where);
    const privacy = isKeptPrivate ? ['its values are not for a public zone, so only the private zone has them'] : [];
    const lacksTargets =
      leftOut.some(({ role }) => role === 'srv' || role === 'pod-srv') && !isKeptPrivate
        ? 'None of the pod names that it would point at can be published; run poddns explain on one of them.'
        : undefined;
    return [
      { ...finding, facts: [...finding.facts, ...privacy], problem: finding.problem ?? lacksTargets },
      ownerFinding(name, zone, contents, engine),
      providerFinding(name, zone, contents, engine),
    ];
  });
}

function ownerFinding(name: string, zone: ManagedZone, contents: ZoneContents, { parts: { owner } }: Engine): Finding {
  const describeClaim = (claim: Claim): string => {
    const cluster = claim.cluster ? ` in the cluster ${claim.cluster}` : '';
    const parked = claim.parkedUntil ? `, parked until ${timeOf(claim.parkedUntil)}` : '';
    return `${claim.owner}${owner.holds(claim) ? ' (us)' : cluster} for ${claim.resource}${claim.share ? ', shared' : ''}${parked}`;
  };
  const facts = contents.at(name).map((set) => {
    const { ours, rivals } = ownershipOf(set, [], {
      owner,
      contents,
      mayWriteAt: (markerName) => markerName.endsWith(`.${zone.name}`),
    });
    return `${showType(set)}: ${
      claimsOf([...ours, ...rivals])
        .map(describeClaim)
        .join('; ') || 'nobody'
    }`;
  });
  const skip = zone.queue.planAt(name)?.skips.find(({ kind }) => kind === 'conflict' || kind === 'held');
  const problem =
    skip &&
    `${showType(skip.key)} at ${name} is ${skip.kind === 'held' ? 'no longer wanted, but is kept' : 'skipped'}: ${skip.reason}.`;
  return { stage: 'Owner', facts: facts.length > 0 ? facts : ['nobody'], problem };
}

function providerFinding(name: string, zone: ManagedZone, contents: ZoneContents, engine: Engine): Finding {
  const stored = contents.at(name).map(describeSet);
  const facts = (stored.length > 0 ? stored : ['nothing']).map(
    (it) => `${it}  in ${zone.name} (${engine.parts.providerClient.provider.name})`,
  );
  const { changeGroups = [], skips = [] } = zone.queue.planAt(name) ?? {};
  const obstacles = changeGroups.length > 0 ? engine.obstacles(zone) : undefined;
  const skip = [...changeGroups.flatMap(({ id }) => obstacles?.get(id) ?? []), ...skips].find(
    ({ kind }) => kind === 'failed' || kind === 'policy',
  );
  if (skip)
    return { stage: 'Provider', facts, problem: `${showType(skip.key)} at ${name} is skipped: ${skip.reason}.` };
  const pending = changeGroups.flatMap(({ actions }) => actions).map(describeAction);
  const remedy = 'see the log of the controller, or run poddns sync if there is none';
  return {
    stage: 'Provider',
    facts,
    problem: pending.length > 0 ? `A change has not been applied (${pending.join('; ')}); ${remedy}.` : undefined,
  };
}
