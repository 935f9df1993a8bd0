import type { Resolver } from 'node:dns/promises';
import type { Engine } from '../../controller/engine.ts';
import type { PublisherParts } from '../../controller/publisher.ts';
import { parseName, passesFilter } from '../../dns/names.ts';
import { UsageError } from '../../base/errors.ts';
import type { ServiceKey } from '../../desired/objects.ts';
import { counted, printable, quoted } from '../../base/wording.ts';
import type { Handler } from '../command-table.ts';
import {
  endpointFacts,
  findService,
  NO_PODS,
  podFinding,
  serviceFinding,
  servicesBehind,
} from '../explain/cluster-findings.ts';
import type { Finding } from '../explain/finding.ts';
import { clientFor, liveFinding } from '../explain/live-answer.ts';
import { wantedFinding, zoneFindings } from '../explain/zone-findings.ts';
import type { Flags } from '../flags.ts';
import { suggestLive } from '../output/manifest-hints.ts';
import { nameOrderOf, sortedBy } from '../output/report.ts';
import { colorsFor, jsonLines, print } from '../output/terminal.ts';
import { Session } from '../session.ts';
import { planOnce } from './plan.ts';
import type { WantedWithoutZones } from '../../plan/empty-zones.ts';
import { noticesOfEndpoint } from '../../desired/endpoint-notices.ts';

/** Of a Service's names, this many are asked of DNS. The rest are followed as far as the provider. */
const MOST_LIVE_NAMES = 20;
const STAGE_WIDTH = 10;

interface World {
  readonly parts: PublisherParts;
  /** Undefined with no owner id, when only the cluster is read. */
  readonly engine: Engine | undefined;
  /** By name. Present only when there is no engine. */
  readonly wanted: ReadonlyMap<string, WantedWithoutZones> | undefined;
  readonly client: Resolver | undefined;
}

export const explain: Handler = async (invocation) => {
  const { flags, argument, log } = invocation;
  const asService = argument.trim().toLowerCase();
  const isService = /^([a-z0-9-]+\/)?[a-z0-9-]+$/.test(asService);
  const given = isService ? asService : parseName(argument.trim());
  if (!given)
    throw new UsageError(`${quoted(argument)} is neither a DNS name nor a Service; pass a name or namespace/service.`);

  const session = new Session(flags, { predictions: true, speaksForAnyCluster: true });
  try {
    const engine = flags['txt-owner-id'] ? await planOnce(session) : undefined;
    const read = engine ? undefined : await session.readDesiredState();
    const parts = (engine?.parts ?? read) as PublisherParts;
    const world = {
      parts,
      engine,
      wanted: read?.wanted,
      client: await clientFor(flags, engine?.parts.providerClient.provider),
    };
    const subject = isService && !given.includes('/') ? findService(given, parts) : given;
    print(render(subject, isService ? await followService(subject, world) : await followName(subject, world), flags));
    suggestLive(parts, invocation);
    for (const error of engine?.errors ?? []) log.error(error.message);
    return engine?.errors.length ? 2 : 0;
  } finally {
    await session.close();
  }
};

async function followName(name: string, world: World): Promise<Finding[]> {
  const { parts, engine } = world;
  const marked =
    engine?.zones.flatMap(({ contents }) => contents?.ownedAt(name).map(({ service }) => service) ?? []) ?? [];
  const asking = servicesBehind(name, parts);
  const services = [...new Set(asking.length > 0 ? asking : marked)];
  const serviceStates = services.flatMap((key) => parts.desired.serviceState(key) ?? []);
  const nobody: Finding = {
    stage: 'Service',
    facts: [],
    problem: `No Service asks for ${name}; add poddns/hostname to a headless Service, or check --namespace.`,
  };
  const pods = podFinding(name, serviceStates);
  return [
    ...(services.length > 0 ? services.map((key) => serviceFinding(key, parts, name)) : [nobody]),
    ...(pods ? [pods] : []),
    ...objectFindings(services, parts),
    ...(await followPastCluster(name, world, true)),
  ];
}

async function followPastCluster(
  name: string,
  { wanted: byName, engine, client, parts }: World,
  asksDns: boolean,
): Promise<Finding[]> {
  const wanted = engine ? undefined : (byName?.get(name) ?? { sets: [], notices: [] });
  const unread: Finding = { stage: 'Provider', facts: ["not read; pass --txt-owner-id and the provider's flags"] };
  const findings = engine ? zoneFindings(name, engine) : wanted ? [wantedFinding(wanted), unread] : [];
  const stored = engine?.view.router.routeOf(name).chosen.map(({ contents }) => contents?.at(name) ?? []);
  const types = [...new Set(parts.desired.candidatesAt(name).map(({ type }) => type))];
  return asksDns ? [...findings, await liveFinding(name, stored ?? [wanted?.sets ?? []], types, client)] : findings;
}

function objectFindings(services: readonly ServiceKey[], { exposer }: PublisherParts): Finding[] {
  const pending = (exposer?.plan() ?? []).filter(({ service }) => services.includes(service));
  const facts = [
    ...services.flatMap((key) => exposer?.describe(key) ?? []),
    ...pending.map(
      ({ kind, object, reason }) =>
        `${object}: ${kind === 'skip' ? 'skipped' : `to ${kind}`}${reason ? `, ${reason}` : ''}`,
    ),
  ];
  return facts.length > 0 ? [{ stage: 'Objects', facts }] : [];
}

/** False for a name that this installation leaves out on purpose, such as a reverse name that has no zone. */
function isExpected(name: string, { parts, engine }: World): boolean {
  if (!passesFilter(name, parts.desired.settings.domainFilter)) return false;
  if (!engine?.reader.hasZones || engine.view.router.routeOf(name).chosen.length > 0) return true;
  return engine.view.zonelessNotices(name).length > 0;
}

async function followService(key: ServiceKey, world: World): Promise<Finding[]> {
  const { parts, engine } = world;
  const { resolvedEndpoints = [], specs = [], isUnread = true, doubt } = parts.desired.serviceState(key) ?? {};
  const { recordTypes } = parts.desired.settings;
  const candidates = resolvedEndpoints.flatMap((it) => it.candidates).filter(({ type }) => recordTypes.includes(type));
  const asked = new Set([
    ...specs.filter(({ config }) => config.publish.service).map(({ hostname }) => hostname),
    ...candidates.map(({ name }) => name),
    ...(engine?.zones.flatMap(({ contents }) => [...(contents?.namesMarkedFor(key) ?? [])]) ?? []),
  ]);
  const expected = [...asked].filter((name) => isExpected(name, world));
  // If every name is left out, the reason is what the person is looking for.
  const names = new Set(expected.length > 0 ? expected : asked);
  const outcomes = await Promise.all(
    sortedBy(names, nameOrderOf).map(async (name, index) => {
      const findings = await followPastCluster(name, world, index < MOST_LIVE_NAMES);
      const wanted = findings.find(({ stage }) => stage === 'Wanted')?.facts[0];
      return { name, wanted, problem: findings.find(({ problem }) => problem)?.problem };
    }),
  );
  const problems = outcomes.filter(({ problem }) => problem);
  const skipped = resolvedEndpoints.flatMap((it) =>
    noticesOfEndpoint(it).filter(({ kind, isAboutSrv }) => it.doubt ?? (kind !== 'annotation' && !isAboutSrv)),
  )[0]?.text;
  const noPods = resolvedEndpoints.length === 0 && !specs.some(({ config }) => config.targets) ? NO_PODS : undefined;
  const findings: Finding[] = [serviceFinding(key, parts)];
  if (!isUnread && !doubt)
    findings.push({ stage: 'Pod', facts: endpointFacts(resolvedEndpoints), problem: noPods ?? skipped });
  findings.push(...objectFindings([key], parts));
  if (names.size === 0) return findings;
  const facts = outcomes.map(({ name, wanted, problem }) => `${name}  ${problem ?? wanted}`);
  const problem =
    problems[0] &&
    `${counted(problems.length, 'name')} of ${names.size} ${problems.length === 1 ? 'has' : 'have'} a problem; run poddns explain ${problems[0].name}.`;
  return [...findings, { stage: 'Names', facts, problem }];
}

function render(subject: string, findings: readonly Finding[], flags: Flags): string[] {
  const firstWrong = findings.find(({ problem }) => problem);
  const verdict = firstWrong?.problem ?? 'Every stage that was read agrees.';
  if (flags.output === 'json')
    return jsonLines({ subject, stages: findings, partsAt: firstWrong?.stage ?? null, verdict });
  const colors = colorsFor(flags);
  const linesOf = ({ stage, facts, problem }: Finding): string[] =>
    [
      ...facts.map(printable),
      ...(problem && !facts.includes(`  ${problem}`) ? [colors.red(`! ${printable(problem)}`)] : []),
    ].map((line, index) => `  ${(index === 0 ? stage : '').padEnd(STAGE_WIDTH)}${line}`);
  const conclusion = firstWrong
    ? colors.red(`First problem, at ${firstWrong.stage}: ${printable(verdict)}`)
    : colors.green(verdict);
  return [colors.bold(subject), ...findings.flatMap(linesOf), '', conclusion];
}
