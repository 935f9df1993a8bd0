import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '../base/clock.ts';
import { Groups } from '../base/groups.ts';
import { compareText } from '../base/wording.ts';
import { mayAskToExpose, RESOLVE_IN_CLUSTER } from '../desired/annotations/expose-options.ts';
import type { DesiredState } from '../desired/desired-state.ts';
import type { Notice } from '../desired/notice.ts';
import { namespaceOf, type ExternalEndpoint, type Listers, type ServiceKey, type Slice } from '../desired/objects.ts';
import type { InformerEnvironment } from '../kube/informer.ts';
import type { Resolver } from '../kube/resolver.ts';
import type { Source } from '../kube/source.ts';
import { decideForService, STAY } from '../plan/deletion.ts';
import { balancerAddresses, proxyAddresses } from './addresses.ts';
import { wantNothing, type DesiredObjects, type ReconcileContext, type ZonePlanning } from './context.ts';
import type { Exposer, ExposerListener, ObjectAction } from './exposer.ts';
import { Exposure } from './exposure.ts';
import { Inventory } from './inventory.ts';
import { EVERY_WRITTEN_KIND, writtenKinds, type WrittenKind } from './kinds.ts';
import { NodePortIndex } from './node-ports.ts';
import { actionOf, detailsOf, planObjects, reportSkips, type ObjectPlan, type PlanInputs } from './object-plan.ts';
import { idOf, MANAGER, OwnerLabels, type Installation } from './objects.ts';
import { desiredInPurge, PURGE_SUBJECT, PurgeReport } from './purge.ts';
import { OnDemandInformers, trimGateway, trimStatefulSet } from './referenced-objects.ts';
import { desiredResolvedSlices, mentions, resolveSlices } from './resolved.ts';
import { Restrictions } from './restrictions.ts';
import { NAME_TAKEN, Writer, type Task } from './writer.ts';

/** For a Service that is published as if it had no `expose` annotation, although it has one. */
const PREFIX_NOT_READ = {
  kind: 'hold',
  reason: 'expose has a prefix that is not read; check --annotation-prefix, or remove the annotation',
} as const;

const NO_PLAN: ObjectPlan = { tasks: [], skips: [], needsInspection: false };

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
  dependencies: ReadonlySet<string>;
  plan: ObjectPlan;
  proxyAddresses: readonly string[] | undefined;
  cancelRequeue: (() => void) | undefined;
}

type Desired = Pick<PlanInputs, 'pods' | 'resolved' | 'restrictionOf'>;

/** Keeps the Kubernetes objects that Services ask for. Events only mark Services, and each is then reconciled whole. */
export class ExposeReconciler implements Exposer {
  private listener!: ExposerListener;
  private readonly ownerLabels: OwnerLabels;
  private readonly inventory: Inventory;
  private readonly nodePorts: NodePortIndex;
  private readonly gateways;
  private readonly statefulSets;
  private readonly writer: Writer | undefined;
  private readonly purgeReport: PurgeReport | undefined;
  private readonly states = new Map<ServiceKey, State>();
  private readonly dependents = new Groups<string, ServiceKey>();
  /** Services that asked for their external addresses while the objects were being listed. */
  private readonly awaitingInventory = new Set<ServiceKey>();
  private dirty = new Set<ServiceKey>();
  private cancelRound: (() => void) | undefined;
  /** Undefined until the zones have been tried. Until then it is not known who holds a name, and nothing is planned. */
  private planning: ZonePlanning | undefined;
  private isStopped = false;

  constructor(private readonly options: ExposeReconcilerOptions) {
    const { environment, desired, namespaces, installation, purges } = options;
    const { allowExpose, annotationPrefixes } = desired.settings;
    const ownerLabels = (this.ownerLabels = new OwnerLabels(installation, annotationPrefixes));
    const inventory = (this.inventory = new Inventory(environment, {
      kinds: purges ? EVERY_WRITTEN_KIND : writtenKinds(allowExpose),
      namespaces,
      ownerLabels,
      onChange: ({ id, service }) => {
        if (service) this.mark(service);
        this.markDependents(id);
      },
      onState: () => this.reviewAll(),
    }));
    this.nodePorts = new NodePortIndex(inventory);
    const onDemand = { isClusterWide: namespaces.length === 0, onChange: (it: string) => this.markDependents(it) };
    this.gateways = new OnDemandInformers(environment, { ...onDemand, kind: 'Gateway', trim: trimGateway });
    this.statefulSets = new OnDemandInformers(environment, { ...onDemand, kind: 'StatefulSet', trim: trimStatefulSet });
    this.purgeReport = purges ? new PurgeReport(environment && inventory, allowExpose) : undefined;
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
    for (const dependency of [`Service ${key}`, ...this.nodePorts.update(key, service)])
      this.markDependents(dependency);
  }

  review(names: ReadonlySet<string>, planning: ZonePlanning): void {
    const hasNewZones = this.planning?.view !== planning.view;
    this.planning = planning;
    if (hasNewZones) this.reviewAll();
    for (const name of names) this.markDependents(name);
  }

  reviewAll(): void {
    for (const key of [...this.states.keys(), ...this.inventory.services]) this.dirty.add(key);
    this.schedule();
  }

  hasObjects(key: ServiceKey): boolean {
    return this.inventory.objectsOf(key).length > 0;
  }

  externalEndpoint(key: ServiceKey, podName: string): ExternalEndpoint | undefined {
    return this.states.get(key)?.exposure.externalEndpoints.get(podName);
  }

  externalAddresses(key: ServiceKey): readonly string[] | undefined {
    if (!this.options.environment) return [];
    if (!this.inventory.isQuiet) return void this.awaitingInventory.add(key);
    const state = this.states.get(key);
    return state ? state.proxyAddresses : this.hasObjects(key) ? undefined : [];
  }

  isOwnSlice({ managedBy }: Slice): boolean {
    return managedBy === MANAGER;
  }

  plan(): ObjectAction[] {
    return [...this.states.keys()].flatMap((key) => this.planOf(key));
  }

  describe(key: ServiceKey): string[] {
    const lines = this.inventory.objectsOf(key).map((object) => {
      const addresses = balancerAddresses(object).join(', ');
      const details = (object.isTerminating ? ['being deleted'] : detailsOf(object.content)).join('; ');
      return `${object.id}${addresses && ` at ${addresses}`}${details && ` (${details})`}`;
    });
    return lines.sort(compareText);
  }

  startWriting(mayWrite: () => boolean): void {
    this.writer?.start(mayWrite);
  }

  get isQuiet(): boolean {
    const parts = [this.inventory, this.gateways, this.statefulSets, this.options.resolver, this.writer];
    return !this.cancelRound && parts.every((part) => part?.isQuiet ?? true);
  }

  get failures(): number {
    const unpurged = this.purgeReport?.notices().filter(({ kind }) => kind === 'failed') ?? [];
    return (this.writer?.failureCount ?? 0) + unpurged.length;
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    this.cancelRound?.();
    for (const { cancelRequeue } of this.states.values()) cancelRequeue?.();
    this.options.resolver.stop();
    for (const informers of [this.gateways, this.statefulSets]) informers.keepOnly(() => false);
    await this.writer?.stop();
    this.inventory.stop();
  }

  private planOf(service: ServiceKey): ObjectAction[] {
    const { environment, isPreview } = this.options;
    const { tasks, skips } = this.states.get(service)?.plan ?? NO_PLAN;
    const skipped = new Map(skips.map(({ id, reason }) => [id, reason.replace(/\.$/, '')]));
    if (!environment && !isPreview) for (const { id } of tasks) skipped.set(id, 'no object is written under -f');
    return [
      ...tasks.filter(({ id }) => !skipped.has(id)).map((task) => ({ ...actionOf(task), predicted: !environment })),
      ...[...skipped].map(([object, reason]): ObjectAction => ({ kind: 'skip', service, object, reason })),
    ];
  }

  private mark(key: ServiceKey): void {
    this.dirty.add(key);
    this.schedule();
  }

  private markDependents(dependency: string): void {
    for (const key of this.dependents.get(dependency)) this.mark(key);
  }

  private schedule(): void {
    if (this.isStopped) return;
    this.cancelRound ??= this.options.clock.after(0, () => {
      this.cancelRound = undefined;
      // What is marked waits for the source. The first `update` or `review` then starts another round.
      if (this.options.source.hasSynced) {
        const keys = this.dirty;
        this.dirty = new Set();
        for (const key of keys) this.reconcile(key);
      }
      for (const informers of [this.gateways, this.statefulSets])
        informers.keepOnly((dependency) => this.dependents.get(dependency).size > 0);
      if (this.inventory.isQuiet) {
        for (const key of this.awaitingInventory) this.listener.onChange(key);
        this.awaitingInventory.clear();
      }
      if (this.purgeReport) this.listener.onNotices(PURGE_SUBJECT, this.purgeReport.notices());
      this.listener.onChange();
    });
  }

  private reconcile(key: ServiceKey): void {
    const { source, desired, clock, environment, maxPods } = this.options;
    const state: State = this.states.get(key) ?? {
      exposure: new Exposure(maxPods),
      dependencies: new Set(),
      plan: NO_PLAN,
      proxyAddresses: undefined,
      cancelRequeue: undefined,
    };
    const before = { endpoints: state.exposure.externalEndpoints, addresses: state.proxyAddresses };
    const notices = new Map<string, Notice>();
    const context = this.contextOf(key, notices);
    const service = source.service(key);
    this.options.resolver.track(key, (answer) => {
      const wanted = this.purgeReport
        ? this.desiredInPurge(key, context)
        : this.desiredFor(key, state, context, answer);
      if (this.planning) state.plan = this.planAndAssign(key, wanted, context);
      else this.reportTakenPorts(key, wanted.pods, context);
    });
    for (const problem of this.options.resolver.problemsOf(key)) context.notice('failed', problem);
    const options = desired.serviceState(key)?.config.expose;
    state.proxyAddresses = service ? proxyAddresses(service.namespace, options, context) : [];

    const isKept = service !== undefined || context.objects.length > 0;
    if (!isKept) context.dependencies.clear();
    for (const it of state.dependencies) if (!context.dependencies.has(it)) this.dependents.delete(it, key);
    for (const it of context.dependencies) if (!state.dependencies.has(it)) this.dependents.add(it, key);
    state.dependencies = context.dependencies;
    state.cancelRequeue?.();
    if (environment?.follows && context.requeueAt < Infinity)
      state.cancelRequeue = clock.after(Math.max(1, context.requeueAt - clock.now()), () => this.mark(key));
    if (isKept) this.states.set(key, state);
    else this.states.delete(key);

    this.listener.onNotices(key, [...notices.values()]);
    const hasNewAddresses = service && !isDeepStrictEqual(state.proxyAddresses, before.addresses);
    if (hasNewAddresses || state.exposure.externalEndpoints !== before.endpoints) this.listener.onChange(key);
  }

  private contextOf(key: ServiceKey, notices: Map<string, Notice>): ReconcileContext {
    const { inventory, ownerLabels, planning } = this;
    const namespace = namespaceOf(key);
    const dependencies = new Set<string>();
    return {
      desired: this.options.desired,
      planning,
      inventory,
      ownerLabels,
      objects: inventory.objectsOf(key),
      now: this.options.clock.now(),
      dependencies,
      requeueAt: Infinity,
      gateway: (itsNamespace, name) => this.gateways.find(itsNamespace, name, dependencies),
      statefulSet: (name) => this.statefulSets.find(namespace, name, dependencies),
      canHaveBackend: (name) => {
        const id = idOf('Service', namespace, name);
        const object = inventory.get(id);
        if (object?.service === key) return !object.isTerminating;
        return !this.isTaken('Service', namespace, name, dependencies) && !this.writer?.refusalOf(id);
      },
      notice: (kind, text) => void notices.set(text, { service: key, kind, text }),
    };
  }

  /** For an object that is not the asking Service's own. */
  private isTaken(kind: WrittenKind, namespace: string, name: string, dependencies: Set<string>): boolean {
    const id = idOf(kind, namespace, name);
    const service = kind === 'Service' ? this.options.source.service(`${namespace}/${name}`) : undefined;
    const isTaken =
      this.inventory.get(id) !== undefined || (service !== undefined && !this.ownerLabels.isOn(service.labels));
    if (isTaken) dependencies.add(id);
    return isTaken;
  }

  private desiredInPurge(key: ServiceKey, context: ReconcileContext): Desired {
    this.purgeReport?.noteObjects(context);
    const purged = desiredInPurge(key, context, this.options.installation as Installation);
    return { pods: purged, resolved: purged, restrictionOf: () => undefined };
  }

  private desiredFor(
    key: ServiceKey,
    { exposure }: State,
    context: ReconcileContext,
    answer: Listers['answer'],
  ): Desired {
    const { source, desired } = this.options;
    const service = source.service(key);
    const state = desired.serviceState(key);
    const slices = source.slices(key).filter((slice) => !this.isOwnSlice(slice));
    // The desired state has not taken in the source's latest change yet. `update` is called when it has.
    const isBehind = state ? state.service !== service : !service !== !desired.exclusion(key);
    const decision = isBehind ? STAY : decideForService(key, { ...this.options, evidence: this.listener.evidence });
    if (service && desired.exclusion(key) === 'unannotated' && service.annotations['poddns/expose']?.trim())
      context.notice('annotation', 'poddns/expose does nothing without a name; add poddns/hostname.');

    const options = state?.config.expose;
    let pods: DesiredObjects = wantNothing(decision);
    // Which hosts may be routed, and so what each pod's names lead to, depends on the zones.
    const awaitsZones = this.options.installation !== undefined && !this.planning;
    if (options && !state.doubt && !isBehind && !awaitsZones) {
      pods = exposure.desiredObjects(state, options, slices, context);
    } else if (!isBehind) {
      exposure.setExternalEndpoints(new Map());
      // No wrong flag, and no bad value elsewhere, can make this annotation seem absent.
      if (service && !mayAskToExpose(service, desired.settings))
        pods = wantNothing({ kind: 'delete', reason: 'annotation removed' });
      else if (state && decision.kind === 'delete' && !this.options.prune) pods = wantNothing(PREFIX_NOT_READ);
    }
    const resolved = desiredResolvedSlices(service, slices, context, { answer, whenExcluded: decision });
    if (!service) return { pods, resolved, restrictionOf: () => undefined };

    const inputs = state ?? desired.heldState(key);
    // The slice controller replaces a deleted slice within moments, and the records wait for that too.
    const awaitsSlice = slices.length === 0 && inputs?.isUnread;
    // A manifest says nothing about the addresses that its pods have now.
    const known = awaitsSlice || slices.some(({ isPredicted }) => isPredicted) ? undefined : slices;
    const answers = (): ReturnType<typeof resolveSlices> => resolveSlices(service, slices, context, answer);
    const restrictions = new Restrictions(service, inputs, known, answers, context);
    return { pods, resolved, restrictionOf: (object) => restrictions.of(object) };
  }

  /** For a command that reads no zones, and so plans no object. */
  private reportTakenPorts(key: ServiceKey, { wanted }: DesiredObjects, context: ReconcileContext): void {
    const skips = wanted.flatMap((it) => {
      const obstacle = this.nodePorts.obstacleTo(it, namespaceOf(key), context.dependencies);
      return obstacle ? { id: it.id, ...obstacle } : [];
    });
    reportSkips(skips, context);
  }

  private planAndAssign(key: ServiceKey, desired: Desired, context: ReconcileContext): ObjectPlan {
    const { inventory, writer } = this;
    const namespace = namespaceOf(key);
    const plan = planObjects(key, context.objects, {
      ...desired,
      obstacleTo: (wanted, existing) =>
        !existing && this.isTaken(wanted.kind, namespace, wanted.name, context.dependencies)
          ? NAME_TAKEN
          : this.nodePorts.obstacleTo(wanted, namespace, context.dependencies),
      isSettled: (existing, wanted) => writer?.isSettled(existing, wanted) ?? false,
      wasRefused: (id) => writer?.refusalOf(id) !== undefined,
    });
    if (plan.needsInspection && !this.purgeReport && !context.desired.serviceState(key))
      this.listener.evidence.inspect(key);
    const hasBackends = ({ wanted }: Task): boolean =>
      wanted?.backends.every((name) => inventory.get(idOf('Service', namespace, name))?.service === key) ?? true;
    writer?.assign(key, plan.tasks, hasBackends);
    const refusals = plan.tasks.flatMap(({ id }) => {
      const refusal = writer?.refusalOf(id);
      return refusal ? { id, ...refusal } : [];
    });
    const skips = [...plan.skips, ...refusals];
    reportSkips(skips, context);
    return { ...plan, skips };
  }
}
