import { groupBy } from '../base/groups.ts';
import { compareText } from '../base/wording.ts';
import type { DesiredState } from '../desired/desired-state.ts';
import { awaitsAnswer, noticeOfDoubt, type Doubt } from '../desired/doubt.ts';
import type { Notice } from '../desired/notice.ts';
import type { ServiceKey } from '../desired/objects.ts';
import type { ServiceState } from '../desired/service-state.ts';
import type { Engine } from './engine.ts';
import type { ManagedZone } from './managed-zone.ts';

/** The most telling come first. */
const REASONS = [
  'InvalidValue',
  'OverLimit',
  'Conflict',
  'Held',
  'ZoneUnreadable',
  'Failed',
  'Skipped',
  'ForbiddenByPolicy',
  'Waiting',
  'Pending',
] as const;

/** One way in which DNS is not what a Service asks for. `diff`, `status` and the Service's condition all read these. */
export interface Problem {
  readonly service: ServiceKey;
  readonly reason: (typeof REASONS)[number];
  /** A sentence with the cause and the remedy. */
  readonly message: string;
}

/** A bad value on every pod of a large Service must not give a line for each. */
const MOST_DOUBTS = 10;

/** An `annotation` notice is either a remark, or repeats a doubt. */
const NOTICE_REASONS: Readonly<Record<Notice['kind'], Problem['reason'] | undefined>> = {
  annotation: undefined,
  skipped: 'Skipped',
  waiting: 'Waiting',
  conflict: 'Conflict',
  held: 'Held',
  failed: 'Failed',
};

/** Whether it is normal for a moment, as while a pod moves. */
export function isPassing({ reason }: Problem): boolean {
  return reason === 'Waiting' || reason === 'Pending';
}

/** What the notices, and the doubts of their Services, say. The cost grows with the number of notices, not of Services. */
export function problemsOf(notices: readonly Notice[], desired: DesiredState): Problem[] {
  // Every doubt has a notice, so no other Service can have one.
  const states = [...new Set(notices.map(({ service }) => service))].flatMap((it) => desired.serviceState(it) ?? []);
  const problems = [...notices.flatMap(problemOfNotice), ...states.flatMap(problemsOfDoubts)];
  // Where a doubt and a notice say the same, the doubt has the more exact reason.
  return [...new Map(problems.map((it) => [`${it.service} ${it.message}`, it])).values()];
}

function problemOfNotice({ service, kind, text, isAdvice }: Notice): Problem[] {
  const reason = NOTICE_REASONS[kind];
  return reason && !isAdvice ? [{ service, reason, message: text }] : [];
}

function problemsOfDoubts({ service: { key }, doubts }: ServiceState): Problem[] {
  const reasonOf = ({ reason }: Doubt): Problem['reason'] => (reason === 'over-limit' ? 'OverLimit' : 'InvalidValue');
  return doubts
    .filter((doubt) => !awaitsAnswer(doubt))
    .slice(0, MOST_DOUBTS)
    .map((doubt) => ({ service: key, reason: reasonOf(doubt), message: noticeOfDoubt(key, doubt).text }));
}

/** The problems of all Services, with what is still to be written. Each Service's most telling one is first. */
export function problemsByService(engine: Engine): Map<ServiceKey, Problem[]> {
  const problems = [
    ...problemsOf(engine.parts.board.current, engine.parts.desired),
    ...unreadableZones(engine),
    ...engine.zones.flatMap((zone) => [...unwrittenIn(zone, engine)]),
  ];
  const rank = ({ reason }: Problem): number => REASONS.indexOf(reason);
  problems.sort((left, right) => rank(left) - rank(right) || compareText(left.message, right.message));
  return groupBy(problems, ({ service }) => service);
}

function unreadableZones({ errors, reader, view, parts: { desired } }: Engine): Problem[] {
  if (errors.length === 0) return [];
  return [...desired.allServiceStates()].flatMap(({ service, specs }) => {
    const zones = specs.flatMap(({ hostname }) => view.router.routeOf(hostname).chosen);
    // A zone that has been read once is still planned from that copy.
    const error = reader.hasZones ? zones.find(({ contents }) => !contents)?.listingError : reader.error;
    // The provider's own words can differ with each try, and can name its account. They are in the log.
    const message = 'its zone cannot be read from the provider; run poddns check.';
    return error ? { service: service.key, reason: 'ZoneUnreadable', message } : [];
  });
}

/** A change counts for each Service that has a part in its name, and not only for the one in the marker. */
function* unwrittenIn(zone: ManagedZone, { parts: { desired } }: Engine): Iterable<Problem> {
  const pending = new Set<ServiceKey>();
  for (const [name, { changeGroups, skips }] of zone.queue.entries()) {
    for (const { kind, service, key, reason } of skips)
      if (kind === 'policy')
        yield { service, reason: 'ForbiddenByPolicy', message: `${key.name} ${key.type} is out of date: ${reason}.` };
    for (const { actions } of changeGroups) for (const { service } of actions) pending.add(service);
    if (changeGroups.length > 0) for (const { spec } of desired.candidatesAt(name)) pending.add(spec.service.key);
  }
  const message = `changes to ${zone.name} have not been written yet; if that lasts, see the log of poddns run.`;
  for (const service of pending) yield { service, reason: 'Pending', message };
}
