import type { Resolver } from 'node:dns/promises';
import type { Engine } from '../../controller/engine.ts';
import type { PublisherParts } from '../../controller/publisher.ts';
import { parseName } from '../../dns/names.ts';
import { UsageError } from '../../base/errors.ts';
import type { ServiceKey } from '../../desired/objects.ts';
import { counted, printable, quoted } from '../../base/wording.ts';
import type { Handler } from '../command-table.ts';
import { endpointFacts, podFinding, serviceFinding, servicesBehind } from '../explain/cluster-findings.ts';
import type { Finding } from '../explain/finding.ts';
import { clientFor, liveFinding } from '../explain/live-answer.ts';
import { wantedFinding, zoneFindings } from '../explain/zone-findings.ts';
import type { Flags } from '../flags.ts';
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
  /** Present in its place. */
  readonly wanted: ReadonlyMap<string, WantedWithoutZones> | undefined;
  readonly client: Resolver | undefined;
}

export const explain: Handler = async ({ flags, argument, log }) => {
  const isService = /^[a-z0-9-]+\/[a-z0-9-]+$/.test(argument);
  const subject = isService ? argument : parseName(argument.trim());
  if (!subject)
    throw new UsageError(`${quoted(argument)} is neither a DNS name nor a Service; pass a name or namespace/service.`);

  const session = new Session(flags, { speaksForAnyCluster: true });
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
    print(render(subject, isService ? await followService(subject, world) : await followName(subject, world), flags));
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
  { wanted: byName, engine, client }: World,
  asksDns: boolean,
): Promise<Finding[]> {
  const wanted = engine ? undefined : (byName?.get(name) ?? { sets: [], notices: [] });
  const unread: Finding = { stage: 'Provider', facts: ["not read; pass --txt-owner-id and the provider's flags"] };
  const findings = engine ? zoneFindings(name, engine) : wanted ? [wantedFinding(wanted), unread] : [];
  const stored = engine?.view.router.routeOf(name).chosen.map(({ contents }) => contents?.at(name) ?? []);
  return asksDns ? [...findings, await liveFinding(name, stored ?? [wanted?.sets ?? []], client)] : findings;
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

async function followService(key: ServiceKey, world: World): Promise<Finding[]> {
  const { parts, engine } = world;
  const { resolvedEndpoints = [], specs = [], isUnread = true, doubt } = parts.desired.serviceState(key) ?? {};
  const names = new Set([
    ...specs.filter(({ config }) => config.publish.service).map(({ hostname }) => hostname),
    ...resolvedEndpoints.flatMap(({ candidates }) => candidates.map(({ name }) => name)),
    ...(engine?.zones.flatMap(({ contents }) => [...(contents?.namesMarkedFor(key) ?? [])]) ?? []),
  ]);
  const outcomes = await Promise.all(
    sortedBy(names, nameOrderOf).map(async (name, index) => {
      const findings = await followPastCluster(name, world, index < MOST_LIVE_NAMES);
      const wanted = findings.find(({ stage }) => stage === 'Wanted')?.facts[0];
      return { name, wanted, problem: findings.find(({ problem }) => problem)?.problem };
    }),
  );
  const problems = outcomes.filter(({ problem }) => problem);
  const skipped = resolvedEndpoints.flatMap(noticesOfEndpoint).find(({ kind }) => kind !== 'annotation')?.text;
  const noPods =
    resolvedEndpoints.length === 0
      ? 'No pod of the Service has an address; check its selector, and that its pods are running.'
      : undefined;
  const findings: Finding[] = [serviceFinding(key, parts)];
  if (!isUnread && !doubt)
    findings.push({ stage: 'Pod', facts: endpointFacts(resolvedEndpoints), problem: noPods ?? skipped });
  findings.push(...objectFindings([key], parts));
  if (names.size === 0) return findings;
  const facts = outcomes.map(({ name, wanted, problem }) => `${name}  ${problem ?? wanted}`);
  const problem =
    problems[0] &&
    `${counted(problems.length, 'name')} of ${names.size} not as wanted; see poddns explain ${problems[0].name}.`;
  return [...findings, { stage: 'Names', facts, problem }];
}

function render(subject: string, findings: readonly Finding[], flags: Flags): string[] {
  const parting = findings.find(({ problem }) => problem);
  const verdict = parting?.problem ?? 'Every stage that was read agrees.';
  if (flags.output === 'json')
    return jsonLines({ subject, stages: findings, partsAt: parting?.stage ?? null, verdict });
  const colors = colorsFor(flags);
  const linesOf = ({ stage, facts, problem }: Finding): string[] =>
    [
      ...facts.map(printable),
      ...(problem && !facts.includes(`  ${problem}`) ? [colors.red(`! ${printable(problem)}`)] : []),
    ].map((line, index) => `  ${(index === 0 ? stage : '').padEnd(STAGE_WIDTH)}${line}`);
  const conclusion = parting
    ? colors.red(`They part at ${parting.stage}: ${printable(verdict)}`)
    : colors.green(verdict);
  return [colors.bold(subject), ...findings.flatMap(linesOf), '', conclusion];
}
