import type { ObjectAction } from '../../expose/exposer.ts';
import type { Engine } from '../../controller/engine.ts';
import { problemsOf, type Problem } from '../../controller/problems.ts';
import type { ServiceKey } from '../../desired/objects.ts';
import { manifestScopeOf, type Scope } from '../manifest-scope.ts';
import { kindOf, type Change } from '../../dns/change.ts';
import type { Action, ActionKind } from '../../plan/plan.ts';
import { noticeOfSkip, type Skip } from '../../plan/skip.ts';
import type { Zone } from '../../provider/provider.ts';
import { sentenceOf, type Notice } from '../../desired/notice.ts';
import { compareText } from '../../base/wording.ts';

/** One line of a plan. */
export interface Entry extends Omit<Action, 'kind'> {
  readonly kind: ActionKind | 'skip';
  readonly zone: Zone;
  readonly cause?: Skip['kind'];
  /** The changes to markers that go with it. */
  readonly markers: readonly Change[];
}

/** A plan as plain data, sorted by zone, Service and name. */
export interface Report {
  readonly provider: string;
  readonly entries: readonly Entry[];
  readonly objects: readonly ObjectAction[];
  /** Differences that no entry shows, such as a Service that cannot be read. */
  readonly problems: readonly Problem[];
  readonly notices: readonly Notice[];
  /** Under `-f`, Services that have records but are not in the input. Those records stay, and are no difference. */
  readonly notInInput: readonly ServiceKey[];
  /** Whether `sync` would try anything. */
  readonly hasChanges: boolean;
  /** Some zone could not be read, so "no changes" would claim too much. */
  readonly isPartial: boolean;
}

/** Sorts kafka-2 before kafka-10, and a pod's names after its Service's. */
export function nameOrderOf(name: string): string {
  return name
    .split('.')
    .reverse()
    .join(' ')
    .replace(/\d+/g, (digits) => digits.padStart(10, '0'));
}

export function sortedBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => string): Item[] {
  return Array.from(items, (item) => ({ item, key: keyOf(item) }))
    .sort((left, right) => compareText(left.key, right.key))
    .map(({ item }) => item);
}

export function sortedNotices(notices: readonly Notice[]): Notice[] {
  return sortedBy(new Map(notices.map((notice) => [sentenceOf(notice), notice])).values(), sentenceOf);
}

function entriesOf(engine: Engine): Entry[] {
  const entries: Entry[] = [];
  for (const managed of engine.zones) {
    const { zone, queue } = managed;
    const obstacles = engine.obstacles(managed);
    const skipped = ({ kind, ...skip }: Skip): Entry => ({ ...skip, kind: 'skip', cause: kind, zone, markers: [] });
    for (const [, { changeGroups, skips }] of queue.entries()) {
      entries.push(...skips.map(skipped));
      for (const { id, actions, changes } of changeGroups) {
        const obstacle = obstacles.get(id);
        const markers = changes.filter((change) => change.markerOf && kindOf(change) !== 'guard');
        if (obstacle) entries.push(skipped(obstacle));
        else
          entries.push(...actions.map((action, index) => ({ ...action, zone, markers: index === 0 ? markers : [] })));
      }
    }
  }
  return entries;
}

export function reportOf(engine: Engine, { live } = { live: false }): Report {
  const { providerClient, board, exposer, source, desired } = engine.parts;
  const scope = manifestScopeOf(source);
  const isInScope = ({ service }: { service: ServiceKey }): boolean => !live || scope.has(service);
  // Without --live, anything else about a Service that is not in the input comes from --prune, and is meant.
  const isAbsent = (service: ServiceKey, kind: string | undefined): boolean => kind === 'held' && !scope.has(service);
  const all = entriesOf(engine);
  const isSharedWithScope = sharingTest(engine, scope);
  const counts = (it: Entry): boolean =>
    isInScope(it) ? !isAbsent(it.service, it.cause) : it.kind !== 'skip' && isSharedWithScope(it);
  const notices = board.current.filter((it) => isInScope(it) && !isAbsent(it.service, it.kind));
  const isPredicted = ({ service, kind }: Entry): boolean =>
    kind !== 'skip' && (desired.serviceState(service)?.isPredicted ?? (!live && source.isProposed?.(service) === true));
  const entries = sortedBy(
    all.filter(counts).map((it) => (isPredicted(it) ? { ...it, predicted: true } : it)),
    ({ zone, service, key }) => `${zone.name}\0${zone.id}\0${service}\0${nameOrderOf(key.name)}\0${key.type}`,
  );
  const objects = sortedBy(
    (exposer?.plan() ?? []).filter(isInScope),
    ({ service, object }) => `${service}\0${nameOrderOf(object)}`,
  );
  const shown = new Set(entries.flatMap(noticesOfEntry).map(sentenceOf));
  const problems = problemsOf(notices, desired).filter(
    (it) => !shown.has(sentenceOf({ service: it.service, kind: 'skipped', text: it.message })),
  );
  const absent = live ? [] : all.filter((it) => !counts(it)).map(({ service }) => service);
  return {
    provider: providerClient.provider.name,
    entries,
    objects,
    problems: sortedBy(problems, ({ service, message }) => `${service}\0${message}`),
    notices: sortedNotices(notices),
    notInInput: [...new Set(absent)].sort(),
    hasChanges: engine.zones.some(({ queue }) => queue.size > 0) || objects.some(({ kind }) => kind !== 'skip'),
    isPartial: engine.errors.length > 0,
  };
}

function noticesOfEntry({ cause, service, key, reason = '' }: Entry): Notice[] {
  return cause ? noticeOfSkip({ kind: cause, service, key, reason }) : [];
}

/** A set that several Services share is listed under one of them, which need not be the one that joins or leaves it. */
function sharingTest({ parts: { desired, source } }: Engine, scope: Scope): (entry: Entry) => boolean {
  let addresses: Set<string> | undefined;
  const addressesInScope = (): Set<string> => {
    const keys = [...desired.allServiceStates()].map(({ service }) => service.key);
    const excluded = [...desired.allExclusions()].map(([key]) => key);
    const slices = [...keys, ...excluded].filter((key) => scope.has(key)).flatMap((key) => source.slices(key));
    return new Set(slices.flatMap(({ endpoints }) => endpoints.map(({ address }) => address)));
  };
  return ({ key, before, after }) =>
    desired.candidatesAt(key.name).some(({ spec }) => scope.has(spec.service.key)) ||
    (before?.values ?? []).some((it) => !after?.values.includes(it) && (addresses ??= addressesInScope()).has(it));
}

/** Whether DNS is not what the Services ask for, whether or not `sync` could put it right. */
export function differs({ entries, objects, problems }: Report): boolean {
  return entries.length + objects.length + problems.length > 0;
}

export function totalsOf({ entries, objects }: Report): Record<Entry['kind'], number> {
  const totals = { create: 0, update: 0, delete: 0, park: 0, adopt: 0, release: 0, marker: 0, skip: 0 };
  for (const { kind } of [...entries, ...objects]) totals[kind]++;
  return totals;
}
