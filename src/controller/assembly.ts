import type { Clock } from '../base/clock.ts';
import { DesiredState } from '../desired/desired-state.ts';
import type { RecordSettings } from '../desired/settings.ts';
import type { InformerEnvironment } from '../kube/informer.ts';
import { LiveSource } from '../kube/live-source.ts';
import { Resolver, type LookUp } from '../kube/resolver.ts';
import type { Source } from '../kube/source.ts';
import type { Owner } from '../ownership/owner.ts';
import type { PlanSettings } from '../plan/round.ts';
import { ProviderClient, type ProviderClientOptions } from '../provider/client.ts';
import type { Provider } from '../provider/provider.ts';
import { Engine, type EngineParts } from './engine.ts';
import { NoticeBoard } from './notice-board.ts';
import type { PublisherParts } from './publisher.ts';

// The one place where the pipeline's parts are put together, for every command and for the model.

/** What the administrator has chosen. */
export interface Config {
  readonly records: RecordSettings;
  readonly plan: PlanSettings;
  /** Empty for all. */
  readonly namespaces: readonly string[];
  readonly resolveDomains: readonly string[];
  readonly exposeMaxPods: number;
}

/** How the cluster is reached. */
export interface ClusterAccess {
  readonly clock: Clock;
  readonly lookUp: LookUp;
  /** Undefined where there is no cluster, as under `-f`. */
  readonly environment: InformerEnvironment | undefined;
  /** Where Services come from, if not from that cluster. */
  readonly source?: Source | undefined;
  /** Whether the objects of `poddns/expose` are read, and whether they may be predicted where there is no cluster. */
  readonly expose: 'off' | 'on' | 'predicted';
}

/** The part that needs no provider. `owner` is undefined for a command that only reads addresses. */
export async function assemblePublisher(config: Config, access: ClusterAccess, owner?: Owner): Promise<PublisherParts> {
  const { records, plan, namespaces } = config;
  const { clock, lookUp, environment } = access;
  const desired = new DesiredState(records);
  const scope = { namespaces, annotationPrefixes: records.annotationPrefixes };
  const source = access.source ?? new LiveSource(environment as InformerEnvironment, scope);
  const createResolver = (): Resolver => new Resolver({ clock, lookUp, allowedDomains: config.resolveDomains });
  const parts = { source, desired, clock, resolver: createResolver(), board: new NoticeBoard(clock) };
  if (access.expose === 'off' || (records.allowExpose.length === 0 && plan.goal.kind !== 'purge')) return parts;

  const { ExposeReconciler } = await import('../expose/reconciler.ts');
  const exposer = new ExposeReconciler({
    ...parts,
    environment,
    namespaces,
    resolver: createResolver(),
    installation: owner?.settings,
    maxPods: config.exposeMaxPods,
    prune: plan.prune,
    purges: plan.goal.kind === 'purge',
    isPreview: access.expose === 'predicted',
  });
  return { ...parts, exposer };
}

export interface ZoneAccess extends Pick<EngineParts, 'owner' | 'observer' | 'intervalMs' | 'newEndpointsPerRound'> {
  readonly provider: Provider;
  readonly client: Omit<ProviderClientOptions, 'clock'>;
}

/** The whole pipeline, not yet started. */
export async function assembleEngine(config: Config, cluster: ClusterAccess, zones: ZoneAccess): Promise<Engine> {
  const { provider, client, ...rest } = zones;
  // A replica that starts later would have no parked or held records. Exposing objects are shared, so they still
  // linger, and still need `--prune`.
  const { isPerReplica = false } = provider.capabilities;
  const records = { ...config.records, neverParks: isPerReplica };
  return new Engine({
    ...(await assemblePublisher({ ...config, records }, cluster, zones.owner)),
    ...rest,
    providerClient: new ProviderClient(provider, { ...client, clock: cluster.clock }),
    settings: isPerReplica ? { ...config.plan, prune: true } : config.plan,
  });
}
