import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { Server } from 'node:http';
import { hostname } from 'node:os';
import { hasStatus, type ClusterError } from '../../kube/api.ts';
import { EventRecorder } from '../../kube/events.ts';
import type { HttpApi } from '../../kube/http-api.ts';
import { Leadership } from '../../controller/leadership.ts';
import type { Engine } from '../../controller/engine.ts';
import { Metrics } from '../../controller/metrics.ts';
import { PublishedConditions } from '../../controller/published-conditions.ts';
import { PodStatusWriter } from '../../controller/pod-status-writer.ts';
import { ReplicaReadiness } from '../../controller/replica-readiness.ts';
import { serveStatus, type Status } from '../../controller/status-server.ts';
import { systemClock } from '../../base/clock.ts';
import { messageOf, ProviderError, UsageError } from '../../base/errors.ts';
import { counted, quoted } from '../../base/wording.ts';
import type { Handler, Invocation } from '../command-table.ts';
import { ControllerObserver } from '../controller-observer.ts';
import { isHopeless, Session } from '../session.ts';
import { leaseOf } from '../settings.ts';

const DEFAULT_PORT = 7979;
/** The API server forgets an Event after an hour, and a notice can hold for longer. */
const REPOST_NOTICES_MS = 50 * 60_000;
/** Without these nothing can be published. A missing right to anything else costs only the Services that need it. */
const VITAL_RESOURCES = ['services', 'endpointslices', 'pods', 'leases'];

export const run: Handler = async (invocation) => {
  if (invocation.flags.once) return (await import('./plan.ts')).sync(invocation);
  const controller = new Controller(invocation);
  const stopped = Promise.race(['SIGTERM', 'SIGINT'].map((signal) => once(process, signal)));
  try {
    await controller.session.guard(Promise.race([controller.start().then(() => stopped), stopped]));
    invocation.log.info('Stopping.');
    return 0;
  } catch (error) {
    if (!(error instanceof ProviderError)) throw error;
    // It may have been logged already, when it was not yet known to be the end.
    controller.observer.logError(error.message);
    return 2;
  } finally {
    await controller.stop();
  }
};

/** The engine as a long-lived process. What is wrong at the start ends it; after that it outlives any outage. */
class Controller {
  readonly session: Session;
  private readonly metrics = new Metrics();
  readonly observer: ControllerObserver;
  private readonly instance = process.env['HOSTNAME'] || hostname();
  private readonly leadership = new Leadership({
    onElected: () => this.invocation.log.info('This replica is now the leader.'),
    onLead: () => this.lead(),
    onStepDown: () => this.stepDown(),
  });
  private engine: Engine | undefined;
  private recorder: EventRecorder | undefined;
  private podStatus: PodStatusWriter | undefined;
  private conditions: PublishedConditions | undefined;
  private replica: ReplicaReadiness | undefined;
  private server: Server | undefined;
  private cancelRepost: (() => void) | undefined;
  private hasStarted = false;
  private lacksOptionalInput = false;

  constructor(private readonly invocation: Invocation) {
    const { flags, log } = invocation;
    this.observer = new ControllerObserver(log, this.metrics, flags['dry-run']);
    this.session = new Session(flags, {
      follows: true,
      observer: this.observer,
      onClusterError: this.onClusterError,
      providerClient: {
        mayWrite: this.leadership.mayWriteDns,
        onCall: (operation, outcome) => this.metrics.providerCalls.inc({ operation, outcome }),
        onThrottled: this.observer.onThrottled,
      },
    });
  }

  async start(): Promise<void> {
    const { flags } = this.invocation;
    const engine = (this.engine = await this.session.createEngine());
    const api = this.session.api as HttpApi;
    const { board, source } = engine.parts;
    this.metrics.follow(engine, () => flags['dry-run'] || this.leadership.mayWrite());
    await this.listen({
      registry: this.metrics.registry,
      isStuck: () => engine.isStuck,
      isReady: async () => this.hasStarted && ((await this.replica?.isReady()) ?? true),
    });

    const { instance } = this;
    const serviceAt = source.service.bind(source);
    this.recorder = new EventRecorder({
      api,
      clock: systemClock,
      instance,
      serviceAt,
      onError: ({ message }) => this.observer.logError(message),
    });
    this.podStatus = new PodStatusWriter(engine, api, this.leadership.mayWrite);
    this.conditions = new PublishedConditions(engine, {
      api,
      mayWrite: this.leadership.mayWrite,
      onForbidden: (message) => this.invocation.log.info(message),
      onError: (message) => this.observer.logError(message),
    });
    board.listen((notice) => this.observer.onNotice(notice));
    engine.listeners.progress.push(() => this.noteProgress(engine));
    const { replicaServer } = engine.parts.providerClient.provider;
    if (replicaServer && !flags['dry-run']) {
      const environment = { api, clock: systemClock, follows: true, onError: this.onClusterError };
      this.replica = new ReplicaReadiness(engine, replicaServer);
      await this.replica.start(environment);
    }
    engine.start();

    // A dry run must not take the lease from a replica that writes.
    if (flags['dry-run']) return this.previewObjects(engine);
    if (!flags['leader-elect']) return this.leadership.start(engine, undefined);
    this.leadership.start(engine, {
      ...leaseOf(flags, api.namespace),
      api,
      clock: systemClock,
      identity: `${instance}_${randomBytes(4).toString('hex')}`,
      durationMs: flags['leader-elect-lease-duration'],
      onError: this.onClusterError,
      onContact: () => this.noteProgress(engine),
    });
  }

  async stop(): Promise<void> {
    this.cancelRepost?.();
    this.conditions?.stop();
    this.podStatus?.stop();
    this.replica?.stop();
    await this.session.close();
    this.recorder?.stop();
    await this.leadership.stop();
    this.server?.close();
  }

  private readonly onClusterError = (error: ClusterError, resource: string, failures: number): void => {
    this.metrics.watchErrors.inc({ resource });
    const isVital = VITAL_RESOURCES.includes(resource);
    this.lacksOptionalInput ||= !isVital;
    if (!isVital && hasStatus(error, 403, 404)) this.replica?.noteMissingInput();
    if (!this.hasStarted && isVital && isHopeless(error, failures)) this.session.fail(error);
    else if (this.hasStarted || !isVital) this.observer.logError(error.message, { resource });
  };

  private noteProgress(engine: Engine): void {
    if (this.hasStarted || !engine.reader.hasTriedAll) return;
    const { source, owner, desired } = engine.parts;
    const [error] = engine.errors;
    if (error && !engine.zones.some(({ contents }) => contents)) return this.session.fail(error);
    const hasInputs = source.hasSynced && engine.publisher.isFlushed && (source.isQuiet || this.lacksOptionalInput);
    if (!hasInputs || !this.leadership.hasContact) return;
    this.hasStarted = true;
    const what = `${counted([...desired.allServiceStates()].length, 'Service')} and ${counted(engine.zones.length, 'zone')}`;
    this.invocation.log.info(`Following ${what} as ${owner.name} in the cluster ${owner.settings.cluster}.`);
  }

  private previewObjects({ parts: { exposer }, listeners }: Engine): void {
    listeners.progress.push(() => {
      if (exposer?.isQuiet) this.observer.onObjectsPlanned(exposer.plan());
    });
  }

  private lead(): void {
    this.observer.events = this.recorder;
    this.podStatus?.noteTakeover();
    if (this.engine) this.postNotices(this.engine);
  }

  private stepDown(): void {
    this.invocation.log.warn('This replica is no longer the leader, and stands by.');
    this.observer.events = undefined;
  }

  private postNotices(engine: Engine): void {
    for (const notice of engine.parts.board.announced) this.observer.postEvent(notice);
    this.cancelRepost?.();
    this.cancelRepost = systemClock.after(REPOST_NOTICES_MS, () => this.postNotices(engine));
  }

  private async listen(status: Status): Promise<void> {
    const { flags, log } = this.invocation;
    const given = flags['metrics-address'];
    const address = given ?? `${process.env['KUBERNETES_SERVICE_HOST'] ? '' : '127.0.0.1'}:${DEFAULT_PORT}`;
    const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(address) ?? [];
    if (port === undefined)
      throw new UsageError(`--metrics-address has the bad value ${quoted(address)}; use host:port or :port.`);
    try {
      this.server = await serveStatus(bracketed ?? (plain || undefined), Number(port), status);
    } catch (error) {
      const message = `Cannot serve metrics on ${address} (${messageOf(error)}); choose another --metrics-address.`;
      if (given) throw new UsageError(message);
      log.warn(message);
    }
  }
}
