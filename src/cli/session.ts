import { setMaxListeners } from 'node:events';
import { readClusterId, type ClusterError } from '../kube/api.ts';
import type { HttpApi } from '../kube/http-api.ts';
import { assembleEngine, assemblePublisher, type ClusterAccess } from '../controller/assembly.ts';
import { planForEmptyZones, type WantedWithoutZones } from '../plan/empty-zones.ts';
import type { InformerEnvironment } from '../kube/informer.ts';
import { LiveSource } from '../kube/live-source.ts';
import type { Source } from '../kube/source.ts';
import { dnsClient, lookUpWith } from '../kube/resolver.ts';
import type { Engine } from '../controller/engine.ts';
import type { Observer } from '../controller/observer.ts';
import { Publisher, type PublisherParts } from '../controller/publisher.ts';
import type { Goal } from '../plan/round.ts';
import type { ProviderClientOptions } from '../provider/client.ts';
import { systemClock } from '../base/clock.ts';
import { UsageError } from '../base/errors.ts';
import type { Provider } from '../provider/provider.ts';
import { clusterIdIfKnown } from './commands/handover.ts';
import type { Flags } from './flags.ts';
import {
  configOf,
  domainFilterOf,
  namespacesOf,
  ownerOf,
  providerOf,
  recordSettingsOf,
  resolversOf,
} from './settings.ts';

const FILES_CLUSTER = 'files';
const STOP_GRACE_MS = 10_000;
const MOST_TRIES = 3;
const MOST_THROTTLED_TRIES = 10;

export async function openProvider(flags: Flags): Promise<Provider> {
  const chosen = providerOf(flags);
  const module = await chosen.load();
  return module.createProvider(flags, {
    name: chosen.name,
    domainFilter: domainFilterOf(flags),
    zoneIds: flags['zone-id-filter'],
    resolvers: resolversOf(flags),
  });
}

export async function openApi(flags: Flags): Promise<HttpApi> {
  return new (await import('../kube/http-api.ts')).HttpApi(flags);
}

/** Whether trying again at start-up, or in a command that must end, is pointless. */
export function isHopeless({ status }: ClusterError, failures: number): boolean {
  return status === 401 || status === 403 || failures >= (status === 429 ? MOST_THROTTLED_TRIES : MOST_TRIES);
}

export interface SessionOptions {
  readonly goal?: Goal;
  /** Under `-f`, workloads stand in for their pods. Only for a command that writes nothing. */
  readonly predictions?: boolean;
  /** Under `-f`, markers with our owner id count as ours whichever cluster wrote them. Only for a command that writes nothing. */
  readonly speaksForAnyCluster?: boolean;
  /** Only the zones are read. */
  readonly readsNoServices?: boolean;
  readonly follows?: boolean;
  readonly observer?: Observer;
  readonly providerClient?: ProviderClientOptions;
  /** Replaces the default, which ends the session on an error that will not pass. */
  readonly onClusterError?: InformerEnvironment['onError'];
}

/** Opens the cluster, the manifests and the provider that a command's flags name. */
export class Session {
  api: HttpApi | undefined;
  private readonly stopping = new AbortController();
  private readonly failed: Promise<never>;
  private onClose: () => Promise<void> = () => Promise.resolve();
  fail: (error: Error) => void = () => undefined;

  constructor(
    private readonly flags: Flags,
    private readonly options: SessionOptions = {},
  ) {
    this.failed = new Promise((_, reject) => (this.fail = reject));
    this.failed.catch(() => undefined);
    // Each busy zone listens to it.
    setMaxListeners(0, this.stopping.signal);
  }

  /** Waits for `work`, unless the session fails first. */
  guard<Result>(work: Promise<Result>): Promise<Result> {
    return Promise.race([work, this.failed]);
  }

  /** Reads the cluster or the manifests, with no provider. */
  async readDesiredState(): Promise<PublisherParts & { wanted: ReadonlyMap<string, WantedWithoutZones> }> {
    const parts = await assemblePublisher(configOf(this.flags), await this.clusterAccess());
    const publisher = new Publisher(parts);
    this.onClose = () => publisher.stop();
    const settled = new Promise<void>((resolve) => {
      const flush = (): void => {
        if (parts.source.hasSynced) publisher.flush();
        if (publisher.isQuiet) resolve();
      };
      let cancel: (() => void) | undefined;
      const onWork = (): void => {
        cancel ??= systemClock.after(0, () => ((cancel = undefined), flush()));
      };
      publisher.start(onWork, () => undefined);
    });
    await this.guard(settled);
    return { ...parts, wanted: planForEmptyZones(parts.desired, publisher) };
  }

  /** The whole pipeline, not yet started. */
  async createEngine(): Promise<Engine> {
    const { flags, options } = this;
    const { goal = { kind: 'sync' }, speaksForAnyCluster = false, observer = {} } = options;
    // Mistakes in flags are reported before anything is contacted.
    ownerOf(flags, flags['cluster-id'] ?? FILES_CLUSTER, false);
    recordSettingsOf(flags);
    const provider = await openProvider(flags);

    const fromFiles = flags.filename.length > 0 && !flags.live;
    const isHandover = goal.kind === 'purge' || goal.kind === 'release';
    const known =
      flags['cluster-id'] ??
      (fromFiles
        ? FILES_CLUSTER
        : await (isHandover ? clusterIdIfKnown(() => this.connect(), flags) : readClusterId(await this.connect())));
    const cluster = known ?? FILES_CLUSTER;
    const anyCluster = (fromFiles && speaksForAnyCluster) || known === undefined;
    // Leaving a zone must not take a predecessor's records along.
    const owner = ownerOf(isHandover ? { ...flags, 'migrate-from-txt-owner': [] } : flags, cluster, anyCluster);
    const engine = await assembleEngine(configOf(flags, goal), await this.clusterAccess(), {
      provider,
      client: { ...options.providerClient, stopping: this.stopping.signal },
      owner,
      observer,
      intervalMs: options.follows ? flags.interval : undefined,
    });
    this.onClose = async () => {
      const stopped = engine.stop();
      // A write that checks first must be allowed its reads, but not for ever.
      const cancelGrace = systemClock.after(STOP_GRACE_MS, () => this.stopping.abort());
      await stopped;
      cancelGrace();
      this.stopping.abort();
      provider.close?.();
    };
    return engine;
  }

  /** Lets a request in flight finish. */
  close(): Promise<void> {
    return this.onClose();
  }

  private async connect(): Promise<HttpApi> {
    return (this.api ??= await openApi(this.flags));
  }

  private async clusterAccess(): Promise<ClusterAccess> {
    const { flags, options } = this;
    const goal = options.goal?.kind;
    const readsServices = goal !== 'purge' && goal !== 'release' && !options.readsNoServices;
    const isExposeAllowed = flags['allow-expose'].length > 0;
    // A purge removes the objects of `poddns/expose` too, whatever is allowed. Manifests never had any.
    const exposes =
      goal === 'purge'
        ? flags.filename.length === 0 && flags['cluster-id'] !== FILES_CLUSTER
        : isExposeAllowed && readsServices && goal !== 'adopt';
    // With no kubeconfig it still removes the records, and says that objects may remain.
    const mayLackCluster = goal === 'purge' && !isExposeAllowed && !flags.kubeconfig && !flags.context;
    const goWithout = (error: unknown): undefined => {
      if (!mayLackCluster || !(error instanceof UsageError)) throw error;
    };
    const needsCluster = (flags.filename.length === 0 || flags.live) && (readsServices || exposes);
    const access = {
      clock: systemClock,
      lookUp: lookUpWith(dnsClient(resolversOf(flags))),
      environment: needsCluster ? await this.environment().catch(goWithout) : undefined,
      expose: !exposes ? 'off' : options.predictions ? 'predicted' : 'on',
    } as const;
    if (flags.live) return { ...access, source: await this.readOverlay(access.environment as InformerEnvironment) };
    if (needsCluster && readsServices) return access;
    const { ManifestSource } = await import('../manifests/source.ts');
    const { annotationPrefixes } = recordSettingsOf(flags);
    const settings = { namespaces: namespacesOf(flags), annotationPrefixes, predictions: options.predictions ?? false };
    const source = readsServices ? await ManifestSource.read(flags.filename, settings) : new ManifestSource(settings);
    return { ...access, source };
  }

  private async readOverlay(environment: InformerEnvironment): Promise<Source> {
    const { flags } = this;
    const [{ ManifestSource }, { readCurrentObjects }, { LiveOverlay }] = await Promise.all([
      import('../manifests/source.ts'),
      import('../manifests/live/current-objects.ts'),
      import('../manifests/live/overlay.ts'),
    ]);
    const settings = recordSettingsOf(flags);
    const scope = { namespaces: namespacesOf(flags), annotationPrefixes: settings.annotationPrefixes };
    const options = { ...scope, defaultNamespace: this.api?.namespace, predictions: true };
    const manifests = await ManifestSource.read(flags.filename, options);
    const current = await readCurrentObjects(environment.api, manifests, settings);
    return new LiveOverlay(new LiveSource(environment, scope), manifests, current, settings);
  }

  private async environment(): Promise<InformerEnvironment> {
    const { follows = false, onClusterError } = this.options;
    const giveUp: InformerEnvironment['onError'] = (error, _resource, failures) => {
      if (isHopeless(error, failures)) this.fail(error);
    };
    return { api: await this.connect(), clock: systemClock, follows, onError: onClusterError ?? giveUp };
  }
}
