import { readFlags } from '../../src/cli/flag-values.ts';
import { configOf, ownerOf } from '../../src/cli/settings.ts';
import { assembleEngine } from '../../src/controller/assembly.ts';
import type { Engine } from '../../src/controller/engine.ts';
import { Leadership } from '../../src/controller/leadership.ts';
import type { KubeApi } from '../../src/kube/api.ts';
import { LiveSource } from '../../src/kube/live-source.ts';
import type { LookUp } from '../../src/kube/resolver.ts';
import type { Source } from '../../src/kube/source.ts';
import type { Goal } from '../../src/plan/round.ts';
import type { Provider } from '../../src/provider/provider.ts';
import type { Host } from './time.ts';

/** Swaps parts of a replica for broken ones, to show that the checks notice. */
export interface Sabotage {
  readonly provider?: (provider: Provider) => Provider;
  readonly source?: (source: Source) => Source;
  /** As on the command line, without the dashes. The referee is not told of them. */
  readonly flags?: Readonly<Record<string, string | readonly string[]>>;
}

export interface ReplicaOptions extends Sabotage {
  /** Makes it a one-off command, where the default is `run`. */
  readonly goal?: Goal;
  /** A low one slices a small cluster's start as a large one's is. */
  readonly newEndpointsPerRound?: number;
}

/** One poddns process, put together by the same code as the command line's. */
export class Replica {
  /** Present once the clock has run. */
  engine!: Engine;
  private readonly leadership = new Leadership();
  private readonly stopping = new AbortController();

  constructor(
    readonly host: Host,
    api: KubeApi,
    provider: Provider,
    private readonly lookUp: LookUp,
    options: ReplicaOptions,
  ) {
    void this.start(api, provider, options);
  }

  private async start(api: KubeApi, provider: Provider, options: ReplicaOptions): Promise<void> {
    const typed = Object.entries({ 'txt-owner-id': 'main', 'cluster-id': 'c1', ...options.flags });
    const flags = readFlags(new Map(typed.map(([name, value]) => [name, [value].flat()])), {});
    const { goal } = options;
    const { host: clock, leadership, lookUp } = this;
    const config = configOf(flags, goal);
    const environment = { api, clock, follows: !goal, onError: () => {} };
    const source = options.source?.(new LiveSource(environment, { ...config, ...config.records }));
    const assembly = assembleEngine(
      config,
      { clock, lookUp, environment, source, expose: 'on' },
      {
        provider: options.provider?.(provider) ?? provider,
        client: { mayWrite: leadership.mayWriteDns, stopping: this.stopping.signal },
        owner: ownerOf(flags, flags['cluster-id']!, false),
        observer: {},
        newEndpointsPerRound: options.newEndpointsPerRound,
        intervalMs: goal ? undefined : flags.interval,
      },
    );
    const engine = (this.engine = await clock.timeline.standStillFor(assembly));
    engine.start();
    if (goal) await engine.settled();
    const lease = {
      ...environment,
      durationMs: flags['leader-elect-lease-duration'],
      namespace: 'poddns',
      name: 'poddns',
      identity: clock.name,
      onContact: () => {},
    };
    leadership.start(engine, flags['leader-elect'] && !goal ? lease : undefined);
    if (goal) await engine.settled().then(() => this.stop());
  }

  get isWriter(): boolean {
    return this.host.isAlive && this.leadership.mayWrite();
  }

  get notices(): string[] {
    return this.engine.parts.board.current.map(({ service, kind, text }) => `${kind} ${service}: ${text}`);
  }

  /** `kill -9`: nothing more runs, but requests already sent still land. */
  kill(): void {
    this.host.isAlive = false;
  }

  /** SIGTERM. */
  async stop(): Promise<void> {
    this.host.after(10_000, () => this.stopping.abort());
    await this.engine?.stop();
    await this.leadership.stop();
    this.kill();
  }
}
