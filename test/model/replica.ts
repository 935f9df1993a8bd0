import { readFlags } from '../../src/cli/flag-values.ts';
import { namespacesOf, ownerOf, recordSettingsOf } from '../../src/cli/settings.ts';
import type { KubeApi } from '../../src/kube/api.ts';
import { Election } from '../../src/kube/lease.ts';
import { LiveSource } from '../../src/kube/live-source.ts';
import { catchUpWith } from '../../src/kube/informer.ts';
import { Resolver } from '../../src/kube/resolver.ts';
import type { Source } from '../../src/kube/source.ts';
import { Engine } from '../../src/controller/engine.ts';
import { NoticeBoard } from '../../src/controller/notice-board.ts';
import type { Goal } from '../../src/plan/planner.ts';
import { ProviderClient } from '../../src/provider/client.ts';
import type { Provider } from '../../src/provider/provider.ts';
import { DesiredState } from '../../src/desired/desired-state.ts';
import type { Host } from './time.ts';

/** Swaps parts of a replica for broken ones, to show that the checks notice. */
export interface Sabotage {
  readonly provider?: (provider: Provider) => Provider;
  readonly source?: (source: Source) => Source;
}

export interface ReplicaOptions extends Sabotage {
  /** As on the command line, without the dashes. */
  readonly flags?: Readonly<Record<string, string>>;
  /** Makes it a one-off command, where the default is `run`. */
  readonly goal?: Goal;
  /** A low one slices a small cluster's start as a large one's is. */
  readonly newEndpointsPerRound?: number;
}

/** One poddns process, put together from the real parts as the command line does it. */
export class Replica {
  readonly engine: Engine;
  private readonly election: Election | undefined;
  private readonly stopping = new AbortController();

  constructor(
    readonly host: Host,
    api: KubeApi,
    provider: Provider,
    options: ReplicaOptions,
  ) {
    const typed = Object.entries({ 'txt-owner-id': 'main', 'cluster-id': 'c1', ...options.flags });
    const flags = readFlags(new Map(typed.map(([name, value]) => [name, [value]])), {});
    const { goal } = options;
    const clock = host;
    const desired = new DesiredState(recordSettingsOf(flags));
    const scope = { namespaces: namespacesOf(flags), annotationPrefixes: desired.settings.annotationPrefixes };
    const source = new LiveSource({ api, clock, follows: !goal, onError: () => {} }, scope);
    let term = 0;
    let caughtUpInTerm: number | undefined;
    const mayWrite = () => !flags['leader-elect'] || (this.election?.isLeader === true && caughtUpInTerm === term);
    const lookUp = () => Promise.reject(new Error('There is no resolver in a simulation.'));
    const engine = (this.engine = new Engine({
      desired,
      clock,
      source: options.source?.(source) ?? source,
      resolver: new Resolver({ clock, lookUp, allowedDomains: [] }),
      board: new NoticeBoard(clock),
      providerClient: new ProviderClient(options.provider?.(provider) ?? provider, {
        clock,
        mayWrite,
        stopping: this.stopping.signal,
      }),
      owner: ownerOf(flags, flags['cluster-id']!, false),
      observer: {},
      newEndpointsPerRound: options.newEndpointsPerRound,
      settings: { goal: goal ?? { kind: 'sync' }, policy: flags.policy, prune: flags.prune, lingerMs: flags.linger },
      intervalMs: goal ? undefined : flags.interval,
    }));
    engine.start();
    if (goal) {
      void engine
        .settled()
        .then(() => (engine.startWriting(), engine.settled()))
        .then(() => this.stop());
      return;
    }
    if (!flags['leader-elect']) {
      engine.startWriting(mayWrite);
      return;
    }

    const durationMs = flags['leader-elect-lease-duration'];
    let cancelSecondRead = () => {};
    this.election = new Election({
      api,
      clock,
      durationMs,
      namespace: 'poddns',
      name: 'poddns',
      identity: host.name,
      onError: () => {},
      onContact: () => {},
      onChange: async (isLeader) => {
        if (!isLeader) return cancelSecondRead();
        const thisTerm = ++term;
        engine.reader.distrust();
        cancelSecondRead = clock.after(durationMs, () => engine.reader.resync());
        await catchUpWith(api);
        if (thisTerm !== term || !this.election?.isLeader) return;
        caughtUpInTerm = term;
        engine.startWriting(mayWrite);
      },
    });
  }

  get isWriter(): boolean {
    return this.host.isAlive && (this.election?.isLeader ?? true);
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
    await this.engine.stop();
    await this.election?.stop();
    this.kill();
  }
}
