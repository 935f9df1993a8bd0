import type { EventRecorder } from '../kube/events.ts';
import type { ObjectAction } from '../expose/exposer.ts';
import type { Metrics } from '../controller/metrics.ts';
import type { Observer, Written } from '../controller/observer.ts';
import type { Action } from '../plan/plan.ts';
import type { Zone } from '../provider/provider.ts';
import { sentenceOf, type Notice, type NoticeKind } from '../desired/notice.ts';
import { groupBy } from '../base/groups.ts';
import type { Line, Logger } from './logger.ts';
import { describeAction, setAsJson } from './output/describe.ts';

const REPEAT_AFTER_MS = 60_000;
const DRY_RUN = 'dry run: would ';
const MOST_REMEMBERED = 100_000;

const EVENT_REASONS: Readonly<Record<NoticeKind, string>> = {
  annotation: 'BadAnnotation',
  skipped: 'RecordSkipped',
  waiting: 'WaitingForInput',
  conflict: 'RecordConflict',
  held: 'DeletionHeld',
  failed: 'PublishFailed',
};

/** Turns what the controller does into log lines, metrics and Events. */
export class ControllerObserver implements Observer {
  /** Set while this replica is the one that writes. */
  events: EventRecorder | undefined;
  private readonly loggedAt = new Map<string, number>();

  constructor(
    private readonly log: Logger,
    private readonly metrics: Metrics,
    private readonly isDryRun: boolean,
  ) {}

  readonly onPlanned: Observer['onPlanned'] = (zone, { actions }) => {
    if (!this.isDryRun) return;
    // A parked set's deadline moves on each time that it is planned and not written.
    const isNew = (action: Action): boolean =>
      this.isNews(`${zone.id} ${describeAction({ ...action, reason: '' })}`, Infinity);
    this.log.lines(
      'info',
      actions.filter(isNew).map((action) => lineOf(zone, action, DRY_RUN)),
    );
  };

  readonly onWritten: Observer['onWritten'] = (zone, written) => {
    this.metrics.noteWritten(written);
    // The next request goes out first, and these lines are made while it is in flight.
    setImmediate(() => this.announce(zone, written));
  };

  private announce(zone: Zone, written: readonly Written[]): void {
    const actions: Action[] = [];
    for (const { changeGroup } of written) actions.push(...changeGroup.actions);
    this.log.lines(
      'info',
      actions.map((action) => lineOf(zone, action, '')),
    );
    if (!this.events?.hasRoomForNews) return;
    for (const [service, own] of groupBy(actions, (action) => action.service)) {
      const message = `${zone.name}: ${own.slice(0, 3).map(describeAction).join('; ')}${own.length > 3 ? `; and ${own.length - 3} more` : ''}`;
      this.events.record(service, { type: 'Normal', reason: 'Published', message });
    }
  }

  readonly onObjectApplied: Observer['onObjectApplied'] = (action) => this.logObjectAction(action, '');

  onObjectsPlanned(actions: readonly ObjectAction[]): void {
    const isNew = ({ kind, object }: ObjectAction): boolean =>
      kind !== 'skip' && this.isNews(`${kind} ${object}`, Infinity);
    for (const action of actions.filter(isNew)) this.logObjectAction(action, DRY_RUN);
  }

  readonly onFailure: Observer['onFailure'] = (zone, { message, kind }) =>
    this.logError(message, { zone: zone?.name, kind });

  readonly onResynced: Observer['onResynced'] = (zone) => {
    this.metrics.noteResynced(zone, Date.now());
    this.log.debug(`Read the zone ${zone.name}.`);
  };

  readonly onThrottled = (ms: number): void => this.metrics.throttledSeconds.inc(ms / 1000);

  onNotice(notice: Notice): void {
    this.metrics.notices.inc();
    this.log.warn(sentenceOf(notice), { notice: notice.kind, service: notice.service });
    this.postEvent(notice);
  }

  postEvent({ service, kind, text }: Notice): void {
    this.events?.record(service, {
      type: 'Warning',
      reason: EVENT_REASONS[kind],
      message: text,
    });
  }

  /** An outage is one line a minute, not one for each try. */
  logError(message: string, fields: object = {}): void {
    if (this.isNews(message, REPEAT_AFTER_MS)) this.log.error(message, fields);
  }

  private isNews(key: string, repeatAfterMs: number): boolean {
    const at = this.loggedAt.get(key);
    if (at !== undefined && performance.now() - at < repeatAfterMs) return false;
    if (this.loggedAt.size >= MOST_REMEMBERED) this.loggedAt.clear();
    this.loggedAt.set(key, performance.now());
    return true;
  }

  private logObjectAction({ kind, object, service }: ObjectAction, prefix: string): void {
    this.log.info(`${service}: ${prefix}${kind} ${object}`, { action: kind, object, service });
  }
}

function lineOf(zone: Zone, action: Action, prefix: string): Line {
  const { kind, service, key, before, after, reason } = action;
  return {
    message: `${service}: ${prefix}${describeAction(action)}`,
    fields: () => ({
      action: kind,
      zone: zone.name,
      service,
      ...key,
      before: setAsJson(before),
      after: setAsJson(after),
      reason,
    }),
  };
}
