import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { DOUBT_REASONS } from '../desired/doubt.ts';
import type { Zone } from '../provider/provider.ts';
import type { Engine } from './engine.ts';
import type { Written } from './observer.ts';

const LATENCY_BUCKETS = [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

/** A public and a private zone can share a name. */
export function zoneLabel({ name, id, visibility }: Pick<Zone, 'name' | 'id' | 'visibility'>): string {
  return visibility === 'private' ? `${name} (private ${id})` : name;
}

/** No label names a pod or a Service, so the number of series does not grow with the cluster. */
export class Metrics {
  readonly registry = new Registry();
  readonly notices = this.counter('poddns_notices_total', 'Notices given');
  readonly providerCalls = this.counter('poddns_provider_calls_total', 'Requests to the provider', [
    'operation',
    'outcome',
  ]);
  readonly throttledSeconds = this.counter(
    'poddns_throttled_seconds_total',
    "Time spent waiting for the provider's quota",
  );
  readonly watchErrors = this.counter('poddns_watch_errors_total', 'Failed requests to the API server', ['resource']);
  private readonly changes = this.counter('poddns_changes_total', 'Record sets changed', ['action']);
  private readonly resyncedAt = new Map<string, number>();
  private readonly latency = new Histogram({
    name: 'poddns_change_latency_seconds',
    help: "From seeing a change in the cluster to the provider's accepting it",
    buckets: LATENCY_BUCKETS,
    registers: [this.registry],
  });

  /** Adds the gauges, which are read from the engine at each scrape. */
  follow(engine: Engine, isLeader: () => boolean): void {
    const startedAt = engine.parts.clock.now();
    const total = (amountOf: (zone: Engine['zones'][number]) => number): number =>
      // A standby's plan is against a copy of the zone that the leader is changing.
      isLeader() ? engine.zones.reduce((sum, zone) => sum + amountOf(zone), 0) : 0;
    this.gauge('poddns_backlog', 'Changes planned but not yet written', () => total(({ queue }) => queue.size));
    this.gauge('poddns_conflicts', 'Wanted record sets that belong to someone else', () =>
      total(({ queue }) => queue.skipCounts.conflict),
    );
    this.gauge('poddns_held_deletions', 'Record sets kept for lack of evidence', () =>
      total(({ queue }) => queue.skipCounts.held),
    );
    const inDoubt: Gauge = new Gauge({
      name: 'poddns_services_in_doubt',
      help: 'Services with a bad value, a missing input or held records, by reason',
      labelNames: ['reason'],
      registers: [this.registry],
      collect: () => {
        const { desired } = engine.parts;
        const states = [...desired.allServiceStates(), ...desired.allHeldStates()];
        for (const reason of DOUBT_REASONS)
          inDoubt.set({ reason }, states.filter(({ doubts }) => doubts.some((it) => it.reason === reason)).length);
      },
    });
    this.gauge('poddns_notices', 'Notices that hold now', () => engine.parts.board.announced.length);
    this.gauge('poddns_leader', 'Whether this replica writes', () => Number(isLeader()));
    this.zoneGauge(
      'poddns_records_owned',
      'Record sets that carry our marker',
      engine,
      ({ contents }) => contents?.counts.owned ?? 0,
    );
    this.zoneGauge(
      'poddns_last_resync_timestamp_seconds',
      'When the zone was last read whole; 0 if it never was',
      engine,
      ({ id }) => (this.resyncedAt.get(id) ?? 0) / 1000,
    );
    this.gauge('process_start_time_seconds', 'When the process started', () => startedAt / 1000);
    this.gauge('process_resident_memory_bytes', 'Resident memory', () => process.memoryUsage.rss());
    // The library's default metrics would wake the process a hundred times a second.
    const cpu: Counter = new Counter({
      name: 'process_cpu_seconds_total',
      help: 'User and system CPU time',
      registers: [this.registry],
      collect: () => {
        const { user, system } = process.cpuUsage();
        cpu.reset();
        cpu.inc((user + system) / 1e6);
      },
    });
  }

  noteWritten(written: readonly Written[]): void {
    for (const { changeGroup, latencyMs } of written) {
      for (const { kind } of changeGroup.actions) this.changes.inc({ action: kind });
      if (latencyMs !== undefined) this.latency.observe(latencyMs / 1000);
    }
  }

  noteResynced(zone: Zone, now: number): void {
    this.resyncedAt.set(zone.id, now);
  }

  private counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  private gauge(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({ name, help, registers: [this.registry], collect: () => gauge.set(read()) });
  }

  private zoneGauge(name: string, help: string, engine: Engine, read: (zone: Engine['zones'][number]) => number): void {
    const collect = (): void => {
      gauge.reset();
      for (const zone of engine.zones) gauge.set({ zone: zoneLabel(zone) }, read(zone));
    };
    const gauge: Gauge = new Gauge({ name, help, labelNames: ['zone'], registers: [this.registry], collect });
  }
}
