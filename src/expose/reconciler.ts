import type { InformerEnvironment } from '../kube/informer.ts';
import type { Resolver } from '../kube/resolver.ts';
import type { Source } from '../kube/source.ts';
import type { ObjectAction, Exposer, ExposerListener } from './exposer.ts';
import type { Clock } from '../base/clock.ts';
import type { DesiredState } from '../desired/desired-state.ts';
import { RESOLVE_IN_CLUSTER } from '../desired/annotations/expose-options.ts';
import type { Notice } from '../desired/notice.ts';
import { namespaceOf, type ServiceKey, type Slice, type ExternalEndpoint } from '../desired/objects.ts';
import type { NameAdmission } from '../plan/name-admission.ts';
import { Groups } from '../base/groups.ts';
import { compareText } from '../base/wording.ts';
import { balancerAddresses } from './addresses.ts';
import { only, type Design, type Site } from './design.ts';
import { decideForService, STAY } from '../plan/deletion.ts';
import { Exposure } from './exposure.ts';
import { asClause } from './optional-informer.ts';
import { Inventory } from './inventory.ts';
import { writtenKinds } from './kinds.ts';
import { Neighbours, trimGateway, trimStatefulSet } from './neighbours.ts';
import { idOf, MANAGER, noteOn, OwnerLabels, type Installation } from './objects.ts';
import { designResolved, mentions } from './resolved.ts';
import { actionOf, refusalOf, reportSkips, stepsFor, type Steps } from './steps.ts';
import { Writer, type Task } from './writer.ts';

/** Stands for the Service in a notice that is about none. */
const THE_FLAG = '--allow-expose';
const NO_STEPS: Steps = { tasks: [], skips: [], needsConfirmation: false };

export interface ExposeReconcilerOptions {
  /** Undefined under `-f`. */
  readonly environment: InformerEnvironment | undefined;
  readonly clock: Clock;
  readonly source: Source;
  readonly desired: DesiredState;
  readonly resolver: Resolver;
  /** Undefined for a command that only reads addresses. */
  readonly installation: Installation | undefined;
  /** Empty for all. */
  readonly namespaces: readonly string[];
  readonly maxPods: number;
  readonly purges: boolean;
  readonly isPreview: boolean;
  readonly prune: boolean;
}

interface State {
  readonly exposure: Exposure;
  topics: ReadonlySet<string>;
  steps: Steps;
}

/** Keeps the Kubernetes objects that Services ask for. Events only mark Services; a pass works each out afresh. */
export class ExposeReconciler implements Exposer {
  private listener!: ExposerListener;
  private readonly ownerLabels: OwnerLabels;
  private readonly inventory: Inventory;
  private readonly gateways;
  private readonly statefulSets;
  private readonly writer: Writer | undefined;
  private readonly states = new Map<ServiceKey, State>();
  private readonly followers = new Groups<string, ServiceKey>();
  private dirty = new Set<ServiceKey>();
  private cancelPass: (() => void) | undefined;
  /** Until the zones have been tried, it is not known who holds which name, and nothing is planned. */
  private isReviewed = false;
  private admission: NameAdmission | undefined;
  private isStopped = false;

  constructor(private readonly options: ExposeReconcilerOptions) {
    const { environment, desired, namespaces, installation } = options;
    const ownerLabels = (this.ownerLabels = new OwnerLabels(installation, desired.settings.annotationPrefixes));
    const inventory = (this.inventory = new Inventory(environment, {
      kinds: writtenKinds(desired.settings.allowExpose),
      namespaces,
      ownerLabels,
      onChange: ({ id, service }) => {
        if (service) this.mark(service);
        this.markFollowers(id);
      },
      onState: () => this.markAll(),
    }));
    const lookUps = { isClusterWide: namespaces.length === 0, onTopic: (topic: string) => this.markFollowers(topic) };
    this.gateways = new Neighbours(environment, { ...lookUps, kind: 'Gateway', trim: trimGateway });
    this.statefulSets = new Neighbours(environment, { ...lookUps, kind: 'StatefulSet', trim: trimStatefulSet });
    this.writer =
      environment &&
      new Writer(environment, {
        inventory,
        ownerLabels,
        onOutcome: (service) => this.mark(service),
        onApplied: (task) => this.listener.onApplied(actionOf(task)),
      });
  }

  start(listener: ExposerListener): void {
    this.listener = listener;
    this.options.resolver.onChange = (service) => this.mark(service);
    this.inventory.start();
  }

  update(key: ServiceKey): void {
    const service = this.options.source.service(key);
    const asks = service && (mentions(service, 'expose') || mentions(service, RESOLVE_IN_CLUSTER));
    if (asks || this.states.has(key)) this.mark(key);
    this.markFollowers(`Service ${key}`);
  }

  review(names: ReadonlySet<string>, admission: NameAdmission): void {
    this.admission = admission;
    if (!this.isReviewed) this.markAll();
    this.isReviewed = true;
    for (const name of names) this.markFollowers(name);
  }

  externalEndpoint(key: ServiceKey, podName: string): ExternalEndpoint | undefined {
    return this.states.get(key)?.exposure.externalEndpoints.get(podName);
  }

  externalAddresses(key: ServiceKey): readonly string[] | undefined {
    if (!this.inventory.isQuiet) return undefined;
    const known = [...(this.states.get(key)?.exposure.externalEndpoints.values() ?? [])];
    return [
      ...this.inventory.objectsOf(key).flatMap(balancerAddresses),
      ...known.flatMap(({ addresses }) => (addresses === 'node' ? [] : addresses)),
    ];
  }

  isOwnSlice({ managedBy }: Slice): boolean {
    return managedBy === MANAGER;
  }

  plan(): ObjectAction[] {
    return [...this.states.keys()].flatMap((key) => this.planOf(key));
  }

  describe(key: ServiceKey): string[] {
    const lines = new Map<string, string>();
    for (const object of this.inventory.objectsOf(key)) {
      const addresses = balancerAddresses(object).join(', ');
      lines.set(object.id, `${addresses && ` at ${addresses}`}${object.isTerminating ? ' (being deleted)' : ''}`);
    }
    for (const { object, kind, reason } of this.planOf(key))
      lines.set(object, `${lines.get(object) ?? ''} (${kind === 'skip' ? `skipped: ${reason}` : `to ${kind}`})`);
    return [...lines].map((parts) => parts.join('')).sort(compareText);
  }

  startWriting(mayWrite: () => boolean): void {
    this.writer?.start(mayWrite);
  }

  get isQuiet(): boolean {
    const parts = [this.inventory, this.gateways, this.statefulSets, this.options.resolver, this.writer];
    return !this.cancelPass && parts.every((part) => part?.isQuiet ?? true);
  }

  get failures(): number {
    return (this.writer?.failureCount ?? 0) + this.unpurged().length;
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    this.cancelPass?.();
    this.options.resolver.stop();
    for (const neighbours of [this.gateways, this.statefulSets]) neighbours.keepOnly(() => false);
    await this.writer?.stop();
    this.inventory.stop();
  }

  private planOf(service: ServiceKey): ObjectAction[] {
    const { environment, isPreview } = this.options;
    const { tasks, skips } = this.states.get(service)?.steps ?? NO_STEPS;
    const skipped = new Map(skips.map(({ id, reason }) => [id, reason.replace(/\.$/, '')]));
    if (!environment && !isPreview) for (const { id } of tasks) skipped.set(id, 'no object is written under -f');
    return [
      ...tasks.filter(({ id }) => !skipped.has(id)).map((task) => ({ ...actionOf(task), predicted: !environment })),
      ...[...skipped].map(([object, reason]): ObjectAction => ({ kind: 'skip', service, object, reason })),
    ];
  }

  /** A purge must not pass for complete when it could not look everywhere. */
  private unpurged(): Notice[] {
    return (this.options.purges ? this.inventory.blindSpots : []).map((problem) => ({
      service: THE_FLAG,
      kind: 'failed',
      text: `some objects may be left: ${asClause(problem)}`,
    }));
  }

  private mark(key: ServiceKey): void {
    this.dirty.add(key);
    this.schedule();
  }

  private markFollowers(topic: string): void {
    for (const key of this.followers.get(topic)) this.mark(key);
  }

  private markAll(): void {
    for (const key of [...this.states.keys(), ...this.inventory.services]) this.dirty.add(key);
    this.schedule();
  }

  private schedule(): void {
    if (this.isStopped) return;
    this.cancelPass ??= this.options.clock.after(0, () => {
      this.cancelPass = undefined;
      const keys = this.dirty;
      this.dirty = new Set();
      // The first review marks them all again.
      if (this.options.source.hasSynced) for (const key of keys) this.pass(key);
      for (const neighbours of [this.gateways, this.statefulSets])
        neighbours.keepOnly((topic) => this.followers.get(topic).size > 0);
      this.listener.onNotices(THE_FLAG, this.unpurged());
      this.listener.onChange();
    });
  }

  private pass(key: ServiceKey): void {
    const { source, maxPods } = this.options;
    const state = this.states.get(key) ?? { exposure: new Exposure(maxPods), topics: new Set(), steps: NO_STEPS };
    const notices = new Map<string, Notice>();
    const site = this.siteOf(key, notices);
    const { externalEndpoints } = state.exposure;
    const designs = this.designsOf(key, state, site);
    if (this.isReviewed) state.steps = this.takeSteps(key, designs, site);

    for (const topic of state.topics) if (!site.topics.has(topic)) this.followers.delete(topic, key);
    for (const topic of site.topics) if (!state.topics.has(topic)) this.followers.add(topic, key);
    state.topics = site.topics;
    if (source.service(key) || site.objects.length > 0) this.states.set(key, state);
    else this.forget(key, state);
    this.listener.onNotices(key, [...notices.values()]);
    if (state.exposure.externalEndpoints !== externalEndpoints) this.listener.onChange(key);
  }

  private forget(key: ServiceKey, { topics }: State): void {
    for (const topic of topics) this.followers.delete(topic, key);
    this.states.delete(key);
  }

  private siteOf(key: ServiceKey, notices: Map<string, Notice>): Site {
    const { inventory, ownerLabels } = this;
    const topics = new Set<string>();
    return {
      desired: this.options.desired,
      admission: this.admission,
      inventory,
      ownerLabels,
      objects: inventory.objectsOf(key),
      topics,
      gateway: (namespace, name) => this.gateways.find(namespace, name, topics),
      statefulSet: (name) => this.statefulSets.find(namespaceOf(key), name, topics),
      isAttainable: (id) => {
        const object = inventory.get(id);
        if (object?.service === key) return !object.isTerminating;
        return !this.isTaken(id, topics) && this.writer?.failureOf(id) === undefined;
      },
      notice: (kind, text) => void notices.set(text, { service: key, kind, text }),
    };
  }

  /** For an object that is not the asking Service's own. */
  private isTaken(id: string, topics: Set<string>): boolean {
    const service = id.startsWith('Service ') ? this.options.source.service(id.slice('Service '.length)) : undefined;
    const isTaken =
      this.inventory.get(id) !== undefined || (service !== undefined && !this.ownerLabels.isOn(service.labels));
    if (isTaken) topics.add(id);
    return isTaken;
  }

  private designsOf(key: ServiceKey, { exposure }: State, site: Site): { pods: Design; resolved: Design } {
    const { source, desired, resolver, purges, installation } = this.options;
    if (purges) {
      // Purging a dead cluster's records must not cost its successor, which has the same owner id, its balancers.
      const purged: Design = {
        wanted: [],
        decideOn: (object) =>
          installation?.anyCluster || noteOn(object, 'cluster') === installation?.cluster
            ? { kind: 'delete', reason: 'purged' }
            : STAY,
      };
      return { pods: purged, resolved: purged };
    }
    const service = source.service(key);
    const serviceState = desired.serviceState(key);
    const slices = source.slices(key);
    // The desired state is a turn behind the source, and `update` follows.
    const isBehind = serviceState ? serviceState.service !== service : !service !== !desired.exclusion(key);
    const decision = isBehind ? STAY : decideForService(key, { ...this.options, evidence: this.listener.evidence });

    const options = serviceState?.config.expose;
    if (!options && exposure.externalEndpoints.size > 0) exposure.externalEndpoints = new Map();
    if (service && desired.exclusion(key) === 'unannotated' && service.annotations['poddns/expose']?.trim())
      site.notice('annotation', 'poddns/expose does nothing without a name; add poddns/hostname.');
    const isExposed = options && !serviceState.isUnread && !serviceState.doubt && !isBehind;
    const pods = isExposed ? exposure.design(serviceState, options, slices, site) : only(decision);

    let resolved = only(STAY);
    resolver.track(key, (answer) => {
      resolved = designResolved(service, slices, site, { answer, whenExcluded: decision });
    });
    for (const problem of resolver.problemsOf(key)) site.notice('failed', problem);
    return { pods, resolved };
  }

  private takeSteps(key: ServiceKey, designs: { pods: Design; resolved: Design }, site: Site): Steps {
    const { inventory, writer } = this;
    const steps = stepsFor(key, designs, site, {
      isTaken: (id) => this.isTaken(id, site.topics),
      isSettled: (existing, wanted) => writer?.isSettled(existing, wanted) ?? false,
    });
    if (steps.needsConfirmation) this.options.source.confirmAbsence(key);
    const hasBackends = ({ wanted }: Task): boolean =>
      wanted?.backends.every((name) => inventory.get(idOf('Service', namespaceOf(key), name))?.service === key) ?? true;
    writer?.assign(key, steps.tasks, hasBackends);
    const refusals = steps.tasks.flatMap((task) => {
      const message = writer?.failureOf(task.id);
      return message === undefined ? [] : refusalOf(task, message);
    });
    const skips = [...steps.skips, ...refusals];
    reportSkips(skips, site);
    return { ...steps, skips };
  }
}
