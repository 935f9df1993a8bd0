import type { ObjectAction } from '../../expose/exposer.ts';
import type { Engine } from '../../controller/engine.ts';
import { kindOf, type Change } from '../../dns/change.ts';
import type { Action, ActionKind, Skip } from '../../plan/plan.ts';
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
  readonly notices: readonly Notice[];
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

export function reportOf(engine: Engine): Report {
  const { providerClient, board, exposer } = engine.parts;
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
  const objects = sortedBy(exposer?.plan() ?? [], ({ service, object }) => `${service}\0${nameOrderOf(object)}`);
  return {
    provider: providerClient.provider.name,
    entries: sortedBy(
      entries,
      ({ zone, service, key }) => `${zone.name}\0${zone.id}\0${service}\0${nameOrderOf(key.name)}\0${key.type}`,
    ),
    objects,
    notices: sortedNotices(board.current),
    hasChanges: engine.zones.some(({ queue }) => queue.size > 0) || objects.some(({ kind }) => kind !== 'skip'),
    isPartial: engine.errors.length > 0,
  };
}

export function totalsOf({ entries, objects }: Report): Record<Entry['kind'], number> {
  const totals = { create: 0, update: 0, delete: 0, park: 0, adopt: 0, release: 0, marker: 0, skip: 0 };
  for (const { kind } of [...entries, ...objects]) totals[kind]++;
  return totals;
}
