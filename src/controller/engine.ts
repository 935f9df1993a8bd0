import type { Owner } from '../ownership/owner.ts';
import { hasRemarks, NO_PLAN, type NamePlan, type ChangeGroup } from '../plan/plan.ts';
import { noticeOfSkip, type Skip } from '../plan/skip.ts';
import { HostnameArbiter } from '../ownership/hostname-arbiter.ts';
import type { OwnedSet, ZoneContents } from '../ownership/zone-contents.ts';
import { diffContextOf, planRound, settleHostnames, type Planning, type PlanSettings } from '../plan/round.ts';
import { SrvIndex } from '../plan/srv-index.ts';
import { ZoneView } from '../plan/zone-view.ts';
import { ZoneRouter } from '../plan/zones.ts';
import { Dependencies } from './dependencies.ts';
import type { ProviderClient } from '../provider/client.ts';
import type { ProviderError } from '../base/errors.ts';
import { parentOf } from '../dns/names.ts';
import type { Notice } from '../desired/notice.ts';
import type { ServiceKey } from '../desired/objects.ts';
import type { Cause } from './work-queue.ts';
import { describeFullZone, groupsBeyondQuota } from './batch.ts';
import type { ManagedZone } from './managed-zone.ts';
import type { Observer } from './observer.ts';
import { Publisher, type PublisherParts } from './publisher.ts';
import { ZoneReader } from './zone-reader.ts';
import { ZoneWriter } from './zone-writer.ts';

/** A first sync is worked out in slices, so that the provider is busy meanwhile, and a move waits for one slice only. */
const NEW_ENDPOINTS_PER_ROUND = 120;
/**
 * A planned change takes more memory than its record. While a zone has this many to send, the rounds are spaced out.
 * They never stop, because a Service that has not been worked out may have a stale address.
 */
const LONG_BACKLOG = 5000;
const PAUSE_FOR_BACKLOG_MS = 100;
const STUCK_PLANNING_MS = 2 * 60_000;
/** Longer than any deadline, and than the five minutes for which a provider can lock us out. */
const STUCK_REQUEST_MS = 15 * 60_000;

export interface EngineParts extends PublisherParts {
  readonly providerClient: ProviderClient;
  readonly owner: Owner;
  readonly settings: PlanSettings;
  readonly observer: Observer;
  /** How often zones are read again. Undefined makes it a one-off, which gives up where a controller would retry. */
  readonly intervalMs: number | undefined;
  readonly newEndpointsPerRound?: number | undefined;
}

/** The pipeline from cluster to provider. Until `startWriting` it only plans, which is all that a diff is. */
export class Engine {
  readonly publisher: Publisher;
  /** It is replaced when the provider's list of zones changes. */
  view: ZoneView<ManagedZone>;
  readonly reader: ZoneReader;
  readonly listeners = {
    /** After each round of planning, and whenever a writer runs out of work. */
    progress: [] as (() => void)[],
    /** The Services whose inputs have changed, before their names are planned. */
    workedOut: [] as ((services: readonly ServiceKey[]) => void)[],
    written: [] as ((zone: ManagedZone, names: readonly string[], receipt: string | undefined) => void)[],
  };
  private readonly writers = new Map<ManagedZone, ZoneWriter>();
  private mayWrite: (() => boolean) | undefined;
  private readonly dependencies = new Dependencies();
  private dirtyNames = new Set<string>();
  private readonly deadlines = new Map<string, () => void>();
  /** When the oldest work that has not been planned yet was noticed. */
  private noticedAt: number | undefined;
  private cancelRefresh: (() => void) | undefined;
  private cancelPause: (() => void) | undefined;
  private waitingToSettle: (() => void)[] = [];
  private isStopped = false;

  constructor(readonly parts: EngineParts) {
    const { desired, settings, source } = parts;
    this.publisher = new Publisher(parts);
    const state = { arbiter: new HostnameArbiter(desired), srvIndex: new SrvIndex() };
    this.view = new ZoneView(
      { ...state, desired, evidence: this.publisher, prune: settings.prune },
      new ZoneRouter([]),
    );
    this.reader = new ZoneReader({
      ...parts,
      onZones: (zones, removed) => this.changeZones(zones, removed),
      onListed: (zone, formerlyMarked) => {
        const names = [...this.namesIn(zone), ...(formerlyMarked ?? [])];
        for (const name of [zone.name, ...names]) this.markDependents(name);
        this.markDirty(names, zone);
        this.wakeWaitingWriters();
        parts.exposer?.reviewAll();
      },
      onRound: () => {
        source.forgetAbsences();
        this.publisher.releaseHeld((service) => this.zones.some((it) => it.contents?.namesMarkedFor(service).size));
      },
      onProgress: () => this.schedule(),
    });
  }

  get zones(): readonly ManagedZone[] {
    return this.reader.zones;
  }

  /** The zones' queues take in every change that has been seen. */
  get isPlanned(): boolean {
    return !this.cancelRefresh && this.parts.source.hasSynced && this.publisher.isFlushed && this.reader.hasTriedAll;
  }

  /** All that has been noticed is planned, and the writers have nothing that they could send. */
  get isIdle(): boolean {
    return !this.cancelRefresh && [...this.writers.values()].every(({ isIdle }) => isIdle);
  }

  get isStuck(): boolean {
    const now = this.parts.clock.elapsed();
    const isOverdue = (since: number | undefined, limit: number): boolean => since !== undefined && now - since > limit;
    return (
      this.parts.source.isStuck ||
      isOverdue(this.noticedAt, STUCK_PLANNING_MS) ||
      [...this.writers.values()].some(({ busySince }) => isOverdue(busySince, STUCK_REQUEST_MS))
    );
  }

  /** Why zones could not be read, or were given up. */
  get errors(): ProviderError[] {
    const errors = [
      this.reader.error,
      ...this.zones.flatMap((zone) => [zone.listingError, this.writers.get(zone)?.fatal]),
    ];
    return errors.filter((error) => error !== undefined);
  }

  start(): void {
    this.publisher.start(
      () => this.schedule(),
      (action) => this.parts.observer.onObjectApplied?.(action),
    );
    this.reader.resync();
  }

  /** Each function is asked before each request. Call this again when one turns true. */
  startWriting(mayWrite: () => boolean = () => true, mayWriteObjects = mayWrite): void {
    this.mayWrite = mayWrite;
    this.parts.exposer?.startWriting(mayWriteObjects);
    this.startWriters();
    for (const writer of this.writers.values()) writer.wake();
    this.schedule();
  }

  /** Resolves when all that can be read has been read and planned, and all that may be written has been tried. */
  settled(): Promise<void> {
    this.schedule();
    return new Promise((resolve) => this.waitingToSettle.push(resolve));
  }

  /** Lets requests in flight finish. */
  async stop(): Promise<void> {
    this.isStopped = true;
    this.cancelRefresh?.();
    this.cancelPause?.();
    this.reader.stop();
    for (const cancel of this.deadlines.values()) cancel();
    await Promise.all([this.publisher.stop(), ...[...this.writers.values()].map((writer) => writer.stop())]);
    this.parts.board.stop();
    for (const resolve of this.waitingToSettle) resolve();
  }

  /** The change groups of a zone that the provider has refused or has no room for, each with the reason. */
  obstacles(zone: ManagedZone): Map<string, Skip> {
    const failed = ({ id, actions }: ChangeGroup, reason: string): [string, Skip][] => {
      const main = actions.find(({ kind }) => kind === 'create') ?? actions[0];
      return main ? [[id, { kind: 'failed', service: main.service, key: main.key, reason }]] : [];
    };
    const refused = [...(this.writers.get(zone)?.bisector.all() ?? [])].filter(({ changeGroup }) =>
      zone.queue.task(changeGroup.id),
    );
    return new Map([
      ...refused.flatMap(({ changeGroup, reason }) => failed(changeGroup, reason)),
      // What has no room is not tried again, so an earlier refusal of it may no longer hold.
      ...groupsBeyondQuota(zone).flatMap((changeGroup) => failed(changeGroup, describeFullZone(zone))),
    ]);
  }

  private get planning(): Planning<ManagedZone> {
    return { view: this.view, owner: this.parts.owner, settings: this.parts.settings };
  }

  /** The names whose plans depend on a zone's contents. */
  private namesIn(zone: ManagedZone): string[] {
    const { contents } = zone;
    const marked = contents ? [...contents.markedNames(), ...contents.migratingNames()] : [];
    return [
      ...this.view.parts.srvIndex.namesIn(zone),
      ...marked,
      ...Array.from(zone.queue.entries(), ([name]) => name),
    ];
  }

  private schedule(): void {
    if (this.isStopped) return;
    this.noticedAt ??= this.parts.clock.elapsed();
    this.cancelRefresh ??= this.parts.clock.after(0, () => {
      this.cancelRefresh = undefined;
      this.refresh(this.parts.newEndpointsPerRound ?? NEW_ENDPOINTS_PER_ROUND);
      this.noteProgress();
    });
  }

  private scheduleNextRound(): void {
    const isBacklogged = [...this.writers].some(([{ queue }, { isIdle }]) => !isIdle && queue.size > LONG_BACKLOG);
    if (!isBacklogged) return this.schedule();
    this.cancelPause ??= this.parts.clock.after(PAUSE_FOR_BACKLOG_MS, () => {
      this.cancelPause = undefined;
      this.schedule();
    });
  }

  private markDirty(names: Iterable<string>, zone?: ManagedZone): void {
    for (const name of names) this.dirtyNames.add(name);
    if (zone) this.writers.get(zone)?.wake();
    this.schedule();
  }

  private markDependents(name: string): void {
    for (const dependent of this.dependencies.namesDependingOn(name)) this.dirtyNames.add(dependent);
  }

  private refresh(mostNewEndpoints: number): void {
    const { source, desired, clock, board } = this.parts;
    const { noticedAt } = this;
    this.noticedAt = undefined;
    if (!source.hasSynced || this.isStopped) return;
    const { services, restated, promptNames, isLiveChange } = this.publisher.flush(mostNewEndpoints);
    for (const listener of this.listeners.workedOut) listener(services);
    if (!this.publisher.isFlushed) this.scheduleNextRound();
    if (!this.reader.hasZones) return;
    const names = desired.takeChanged();
    const markAll = (more: Iterable<string>): void => {
      for (const name of more) names.add(name);
    };
    const markUnlessWaiting = (more: Iterable<string>): void => {
      for (const name of more) if (!names.has(name) && !this.waitsForItsService(name)) names.add(name);
    };
    markUnlessWaiting(this.dirtyNames);
    this.dirtyNames = new Set();
    for (const { contents } of restated.length > 0 ? this.zones : [])
      for (const service of restated)
        markUnlessWaiting(contents ? [...contents.namesMarkedFor(service), ...contents.migratingNames(service)] : []);
    for (const service of services) markAll(this.dependencies.namesDependingOn(service));
    for (const hostname of settleHostnames(this.view, names)) markAll(this.dependencies.namesDependingOn(hostname));
    if (this.reader.hasTriedAll) this.parts.exposer?.review(names, this.planning);

    const busyZones = new Set<ManagedZone>();
    const since = isLiveChange ? noticedAt : undefined;
    for (const { name, plans, notices } of planRound(this.planning, names, clock.now())) {
      board.post(name, notices);
      this.dependencies.set(
        name,
        plans.length === 1 ? (plans[0]?.wanted.dependsOn ?? []) : plans.flatMap(({ wanted }) => wanted.dependsOn),
      );
      for (const { zone, plan } of plans) {
        this.enqueue(zone, name, plan, { since, isPrompt: promptNames.has(name) });
        if (zone.queue.size > 0 || this.writers.get(zone)?.bisector.hasAny) busyZones.add(zone);
      }
    }
    for (const zone of busyZones) this.writers.get(zone)?.wake();
  }

  /**
   * Whether only a marker mentions the name, and the marker's Service has not been read. Such a name can only stay as
   * it is, and is planned once that Service has been read. At a restart, this is nearly every name.
   */
  private waitsForItsService(name: string): boolean {
    const isUnread = ({ service }: OwnedSet): boolean => this.parts.desired.serviceState(service)?.isUnread ?? false;
    const waitsIn = ({ contents, queue }: ManagedZone): boolean =>
      !queue.planAt(name) && (contents?.ownedAt(name).some(isUnread) ?? false);
    const { enclosing } = this.view.router.routeOf(name);
    return enclosing.length > 0 && enclosing.every(waitsIn) && !this.view.isAsked(name);
  }

  private enqueue(zone: ManagedZone, name: string, plan: NamePlan, cause: Cause): void {
    const { board, clock, observer } = this.parts;
    const before = zone.queue.planAt(name);
    zone.queue.set(name, plan, cause);
    for (const service of plan.toInspect) this.publisher.inspect(service);
    for (const changeGroup of plan.changeGroups) observer.onPlanned?.(zone.zone, changeGroup);
    if (!hasRemarks(before ?? NO_PLAN) && !hasRemarks(plan)) return;

    const key = `${zone.id} ${name}`;
    board.post(key, [...plan.notices, ...plan.skips.flatMap(noticeOfSkip)]);
    this.deadlines.get(key)?.();
    this.deadlines.delete(key);
    if (plan.wakeAt === undefined) return;
    this.deadlines.set(
      key,
      clock.after(Math.max(1, plan.wakeAt - clock.now()), () => this.markDirty([name])),
    );
  }

  private changeZones(zones: readonly ManagedZone[], removed: readonly ManagedZone[]): void {
    const { desired, board } = this.parts;
    for (const zone of removed) {
      for (const [name] of [...zone.queue.entries()])
        this.enqueue(zone, name, NO_PLAN, { since: undefined, isPrompt: false });
      board.post(`obstacles ${zone.id}`, []);
      void this.writers.get(zone)?.stop();
      this.writers.delete(zone);
    }
    this.view = new ZoneView(this.view.parts, new ZoneRouter(zones));
    this.startWriters();
    this.markDirty([...desired.names(), ...zones.flatMap((zone) => this.namesIn(zone))]);
  }

  private startWriters(): void {
    if (!this.mayWrite || this.isStopped) return;
    const { intervalMs } = this.parts;
    for (const zone of this.zones.filter((it) => !this.writers.has(it))) {
      const writer = new ZoneWriter(zone, {
        ...this.parts,
        persists: intervalMs !== undefined,
        mayWrite: () => this.mayWrite?.() ?? false,
        refresh: (names = []) => {
          for (const name of names) {
            if (this.view.isAsked(name) || zone.contents?.ownedAt(name).length || zone.queue.planAt(name))
              this.dirtyNames.add(name);
            this.markDependents(name);
          }
          this.refresh(0);
        },
        isMissing: (target, namespace, srvName) => this.view.isMissing(target, namespace, zone, srvName),
        diffContext: () => diffContextOf(this.planning, zone, zone.contents as ZoneContents),
        onChanged: (names) => {
          // A namespace's hold on a hostname begins with its first marker under it, and ends with its last.
          const { admission } = this.view;
          for (const name of names) {
            for (const hostname of admission.contestedOver(name)) this.dirtyNames.add(hostname);
            if (zone.contents?.at(name).length !== 0) continue;
            for (const unheld of admission.namesWithNoHoldOver(name)) this.dirtyNames.add(unheld);
            for (let above = name; above; above = parentOf(above)) this.markDependents(above);
          }
          if (this.publisher.gated.size > 0) this.schedule();
          this.wakeWaitingWriters();
        },
        onWritten: (names, receipt) => {
          for (const listener of this.listeners.written) listener(zone, names, receipt);
        },
        onIdle: () => {
          this.postObstacles(zone);
          this.noteProgress();
        },
      });
      this.writers.set(zone, writer);
    }
  }

  /** An SRV or PTR value waits for its target, which may be in another zone. */
  private wakeWaitingWriters(): void {
    for (const [{ queue }, writer] of this.writers) if (queue.size > 0) writer.wake();
  }

  private postObstacles(zone: ManagedZone): void {
    const full = describeFullZone(zone);
    const notices = [...this.obstacles(zone).values()].flatMap((skip): Notice[] =>
      skip.reason === full
        ? [{ service: skip.service, kind: 'failed', text: `not all of it is published: ${full}.` }]
        : noticeOfSkip(skip),
    );
    this.parts.board.post(`obstacles ${zone.id}`, notices);
  }

  private noteProgress(): void {
    for (const listener of this.listeners.progress) listener();
    if (this.waitingToSettle.length === 0 || this.cancelRefresh || !this.reader.hasTriedAll) return;
    const isDone = this.publisher.isQuiet && [...this.writers.values()].every(({ isIdle }) => isIdle);
    // With no zones to be had, there is nothing to wait for.
    if (!isDone && this.reader.hasZones) return;
    for (const zone of this.zones) this.postObstacles(zone);
    for (const resolve of this.waitingToSettle.splice(0)) resolve();
  }
}
