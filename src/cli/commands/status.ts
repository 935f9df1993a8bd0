import { once } from 'node:events';
import { backoffMs, systemClock } from '../../base/clock.ts';
import { UsageError } from '../../base/errors.ts';
import type { Engine } from '../../controller/engine.ts';
import { serviceStatuses, type ServiceStatus } from '../../controller/service-status.ts';
import type { ServiceKey } from '../../desired/objects.ts';
import type { Handler, Invocation } from '../command-table.ts';
import { manifestScopeOf } from '../manifest-scope.ts';
import { goneLine, statusAsJson, statusTable } from '../output/render-status.ts';
import { nameOrderOf, sortedBy } from '../output/report.ts';
import { jsonLines, JSON_VERSION, print } from '../output/terminal.ts';
import { isHopeless, Session } from '../session.ts';
import { planOnce } from './plan.ts';

/** Changes are gathered for this long before lines are printed. */
const GATHER_MS = 200;
const FIRST_REREAD_MS = 1000;
const LONGEST_REREAD_MS = 30_000;

export const status: Handler = async (invocation) => {
  const { flags, log } = invocation;
  if (flags.watch) return watch(invocation);
  const session = new Session(flags, { speaksForAnyCluster: true });
  try {
    const engine = await planOnce(session);
    const statuses = statusesOf(engine);
    if (flags.output === 'json') {
      const complete = engine.errors.length === 0;
      print(
        jsonLines({ inSync: complete && statuses.every(isInSync), complete, services: statuses.map(statusAsJson) }),
      );
    } else print(statuses.length > 0 ? statusTable(statuses, flags) : [NO_SERVICES]);
    for (const message of new Set(engine.errors.map((error) => error.message))) log.error(message);
    return exitCodeOf(engine);
  } finally {
    await session.close();
  }
};

const NO_SERVICES = 'No Service is published. Annotate a headless one with poddns/hostname, or check the filters.';

const isInSync = ({ problems }: ServiceStatus): boolean => problems.length === 0;

function statusesOf(engine: Engine): ServiceStatus[] {
  const scope = manifestScopeOf(engine.parts.source);
  const statuses = serviceStatuses(engine).filter(({ service }) => scope.has(service));
  return sortedBy(statuses, ({ service }) => nameOrderOf(service));
}

function exitCodeOf(engine: Engine): number {
  return engine.errors.length > 0 ? 2 : Number(!statusesOf(engine).every(isInSync));
}

async function watch(invocation: Invocation): Promise<number> {
  const { flags, log } = invocation;
  if (flags.filename.length > 0) throw new UsageError('--watch follows a cluster, not manifests; remove it or -f.');
  let printer: ChangePrinter | undefined;
  const session: Session = new Session(flags, {
    follows: true,
    observer: { onFailure: (_zone, { message }) => log.error(message) },
    onClusterError(error, _resource, failures) {
      if (!printer && isHopeless(error, failures)) session.fail(error);
      else if (printer && failures === 1) log.error(error.message);
    },
  });
  const stopped = Promise.race(['SIGTERM', 'SIGINT'].map((signal) => once(process, signal))).then(() => undefined);
  try {
    const engine = await Promise.race([planOnce(session), stopped]);
    if (!engine || !engine.reader.hasZones) return 2;
    printer = new ChangePrinter(engine, invocation);
    await stopped;
    return exitCodeOf(engine);
  } finally {
    printer?.stop();
    await session.close();
  }
}

/** Prints every Service, and then each one again whenever its line changes. */
class ChangePrinter {
  private printed = new Map<ServiceKey, string>();
  private cancelPrint: (() => void) | undefined;
  private cancelReread: (() => void) | undefined;
  private rereads = 0;
  private isStopped = false;

  constructor(
    private readonly engine: Engine,
    private readonly invocation: Invocation,
  ) {
    this.printChanges(true);
    engine.listeners.progress.push(() => {
      if (this.isStopped) return;
      this.cancelPrint ??= systemClock.after(GATHER_MS, () => {
        this.cancelPrint = undefined;
        if (engine.isPlanned) this.printChanges(false);
      });
    });
  }

  stop(): void {
    this.isStopped = true;
    this.cancelPrint?.();
    this.cancelReread?.();
  }

  private printChanges(isFirst: boolean): void {
    const { flags } = this.invocation;
    const statuses = statusesOf(this.engine);
    const before = this.printed;
    const asLine = (fields: object): string => JSON.stringify({ version: JSON_VERSION, ...fields });
    this.printed = new Map(statuses.map((it) => [it.service, asLine(statusAsJson(it))]));
    const isNews = ({ service }: ServiceStatus): boolean => this.printed.get(service) !== before.get(service);
    const gone = [...before.keys()].filter((service) => !this.printed.has(service));

    if (flags.output === 'json') {
      const changed = statuses.filter(isNews).map(statusAsJson);
      print([...changed, ...gone.map((service) => ({ service, gone: true }))].map(asLine));
    } else {
      // The whole table is laid out, so that a line keeps its columns.
      const [heading = '', ...lines] = statusTable(statuses, flags);
      const changed = statuses.flatMap((it, index) => (isNews(it) ? (lines[index] ?? '') : []));
      print([...(isFirst ? [heading] : []), ...changed, ...gone.map(goneLine)]);
    }
    this.rereadWhilePending(statuses.some(isNews));
  }

  /** The controller writes the changes, and this process learns of that only by reading the zones again. */
  private rereadWhilePending(hasNews: boolean): void {
    if (hasNews) {
      this.rereads = 0;
      this.cancelReread?.();
      this.cancelReread = undefined;
    }
    if (this.engine.zones.every(({ queue }) => queue.size === 0)) return;
    const waitMs = backoffMs(systemClock, this.rereads + 1, FIRST_REREAD_MS, LONGEST_REREAD_MS);
    this.cancelReread ??= systemClock.after(waitMs, () => {
      this.cancelReread = undefined;
      this.rereads++;
      this.engine.reader.resync();
    });
  }
}
