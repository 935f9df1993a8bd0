import type { Owner } from '../ownership/owner.ts';
import { hasRemarks, NO_PLAN, noticeOfSkip, type NamePlan, type Skip, type ChangeGroup } from '../plan/plan.ts';
import { Planner, type PlanSettings } from '../plan/planner.ts';
import type { ProviderClient } from '../provider/client.ts';
import type { Clock } from '../base/clock.ts';
import type { ProviderError } from '../base/errors.ts';
import type { Notice } from '../desired/notice.ts';
import type { Cause } from './work-queue.ts';
import { describeFullZone, groupsBeyondQuota } from './batch.ts';
import type { ManagedZone } from './managed-zone.ts';
import type { Observer } from './observer.ts';
import { Publisher, type PublisherParts } from './publisher.ts';
import { ZoneReader } from './zone-reader.ts';
import { ZoneWriter } from './zone-writer.ts';

/** A first sync is worked out in slices, so that the provider is busy meanwhile, and a move waits for one slice only. */
const NEW_ENDPOINTS_PER_ROUND = 120;
const STUCK_PLANNING_MS = 2 * 60_000;
/** Longer than any deadline, and than the five minutes for which a provider can lock us out. */
const STUCK_REQUEST_MS = 15 * 60_000;

export interface EngineParts extends PublisherParts {
  readonly providerClient: ProviderClient;
  readonly owner: Owner;
  readonly clock: Clock;
  readonly settings: PlanSettings;
  readonly observer: Observer;
  /** How often zones are read again. Undefined makes it a one-off, which gives up where a controller would retry. */
  readonly intervalMs: number | undefined;
  readonly newEndpointsPerRound?: number | undefined;
}

/** The pipeline from cluster to provider. Until `startWriting` it only plans, which is all that a diff is. */
export class Engine {
  readonly publisher: Publisher;
  readonly planner: Planner<ManagedZone>;
  readonly reader: ZoneReader;
  readonly listeners = {
    /** After each round of planning, and whenever a writer runs out of work. */
    progress: [] as (() => void)[],
    written: [] as ((zone: ManagedZone, names: readonly string[], receipt: string | undefined) => void)[],
  };
  private readonly writers = new Map<ManagedZone, ZoneWriter>();
  private mayWrite: (() => boolean) | undefined;
  private dirtyNames = new Set<string>();
  private readonly deadlines = new Map<string, () => void>();
  /** When the oldest work that has not been planned yet was noticed. */
  private noticedAt: number | undefined;
  private cancelRefresh: (() => void) | undefined;
  private waitingToSettle: (() => void)[] = [];
  private isStopped = false;

  constructor(readonly parts: EngineParts) {
    const { desired, owner, settings, source } = parts;
    this.publisher = new Publisher(parts);
    this.planner = new Planner(desired, owner, this.publisher, settings);
    this.reader = new ZoneReader({
      ...parts,
      onZones: (zones, removed) => this.changeZones(zones, removed),
      onListed: (zone, formerlyMarked) =>
        this.markDirty([...this.planner.namesIn(zone), ...(formerlyMarked ?? [])], zone),
      onRound: () => source.forgetAbsences(),
      onProgress: () => this.schedule(),
    });
  }

  get zones(): readonly ManagedZone[] {
    return this.reader.zones;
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

  /** `mayWrite` is asked before each request. Call this again when it turns true. */
  startWriting(mayWrite: () => boolean = () => true): void {
    this.mayWrite = mayWrite;
    this.parts.exposer?.startWriting(mayWrite);
    this.hireWriters();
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
    this.reader.stop();
    for (const cancel of this.deadlines.values()) cancel();
    await Promise.all([this.publisher.stop(), ...[...this.writers.values()].map((writer) => writer.stop())]);
    this.parts.board.stop();
    for (const resolve of this.waitingToSettle) resolve();
  }

  /** The units of a zone that the provider has refused or has no room for, each with the reason. */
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

  private schedule(): void {
    if (this.isStopped) return;
    this.noticedAt ??= this.parts.clock.elapsed();
    this.cancelRefresh ??= this.parts.clock.after(0, () => {
      this.cancelRefresh = undefined;
      this.refresh(this.parts.newEndpointsPerRound ?? NEW_ENDPOINTS_PER_ROUND);
      this.noteProgress();
    });
  }

  private markDirty(names: Iterable<string>, zone?: ManagedZone): void {
    for (const name of names) this.dirtyNames.add(name);
    if (zone) this.writers.get(zone)?.wake();
    this.schedule();
  }

  private refresh(mostNewEndpoints: number): void {
    const { source, desired, clock, board } = this.parts;
    const { noticedAt } = this;
    this.noticedAt = undefined;
    if (!source.hasSynced || this.isStopped) return;
    const { restated, promptNames, isLiveChange } = this.publisher.flush(mostNewEndpoints);
    if (!this.publisher.isFlushed) this.schedule();
    if (!this.reader.hasZones) return;
    for (const service of restated) {
      for (const { contents } of this.zones)
        for (const name of contents?.namesMarkedFor(service) ?? []) this.dirtyNames.add(name);
    }
    const names = desired.takeChanged(this.dirtyNames);
    this.dirtyNames = new Set();

    if (this.reader.hasTriedAll) this.parts.exposer?.review(names);

    const busyZones = new Set<ManagedZone>();
    const since = isLiveChange ? noticedAt : undefined;
    for (const { name, plans, notices } of this.planner.plan(names, clock.now())) {
      board.post(name, notices);
      for (const { zone, plan } of plans) {
        this.adopt(zone, name, plan, { since, isPrompt: promptNames.has(name) });
        if (zone.queue.size > 0 || this.writers.get(zone)?.bisector.hasAny) busyZones.add(zone);
      }
    }
    for (const zone of busyZones) this.writers.get(zone)?.wake();
  }

  private adopt(zone: ManagedZone, name: string, plan: NamePlan, cause: Cause): void {
    const { board, clock, source, observer } = this.parts;
    const before = zone.queue.planAt(name);
    zone.queue.set(name, plan, cause);
    for (const service of plan.toConfirm) source.confirmAbsence(service);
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
        this.adopt(zone, name, NO_PLAN, { since: undefined, isPrompt: false });
      board.post(`obstacles ${zone.id}`, []);
      void this.writers.get(zone)?.stop();
      this.writers.delete(zone);
    }
    this.planner.setZones(zones);
    this.hireWriters();
    this.markDirty([...desired.names(), ...zones.flatMap((zone) => this.planner.namesIn(zone))]);
  }

  private hireWriters(): void {
    if (!this.mayWrite || this.isStopped) return;
    const { clock, intervalMs } = this.parts;
    for (const zone of this.zones.filter((it) => !this.writers.has(it))) {
      const writer = new ZoneWriter(zone, {
        ...this.parts,
        persists: intervalMs !== undefined,
        mayWrite: () => this.mayWrite?.() ?? false,
        refresh: (names = []) => {
          for (const name of names)
            if (this.planner.concerns(name, zone) || zone.queue.planAt(name)) this.dirtyNames.add(name);
          this.refresh(0);
        },
        isComing: (target, srvName) => this.planner.isComing(target, zone, srvName),
        replan: (name, constraints) => this.planner.planIn(zone, name, clock.now(), constraints).changeGroups,
        onWritten: (names, receipt) => {
          // A namespace's hold on a hostname ends with its last marker under it.
          for (const name of names.filter((it) => zone.contents?.at(it).length === 0))
            for (const hostname of this.planner.contestedOver(name)) this.dirtyNames.add(hostname);
          for (const listener of this.listeners.written) listener(zone, names, receipt);
          if (this.publisher.gated.size > 0) this.schedule();
          // An SRV set in another zone may have been waiting for these names.
          for (const [other, its] of this.writers) if (other.queue.size > 0) its.wake();
        },
        onIdle: () => {
          this.postObstacles(zone);
          this.noteProgress();
        },
      });
      this.writers.set(zone, writer);
    }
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
