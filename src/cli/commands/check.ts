import { readClusterId } from '../../kube/api.ts';
import { PUBLISHED_CONDITION } from '../../kube/service-condition.ts';
import type { HttpApi } from '../../kube/http-api.ts';
import type { Engine } from '../../controller/engine.ts';
import type { PublisherParts } from '../../controller/publisher.ts';
import { passesFilter } from '../../dns/names.ts';
import { sentenceOf } from '../../desired/notice.ts';
import { counted, printable } from '../../base/wording.ts';
import { conditionPermissions, missingPermissions, permissionsFor } from '../check/permissions.ts';
import { Checklist } from '../check/result.ts';
import { checkZones } from '../check/zones.ts';
import type { Handler } from '../command-table.ts';
import type { Flags } from '../flags.ts';
import { sortedNotices } from '../output/report.ts';
import { aligned, colorsFor, jsonLines, print } from '../output/terminal.ts';
import type { CheckResult } from '../../provider/provider.ts';
import { openApi, Session, type SessionOptions } from '../session.ts';
import { ownerIdOf, recordSettingsOf } from '../settings.ts';
import { planOnce } from './plan.ts';

/** Stands in for what is missing, so that the checks that do not depend on it go on. */
const UNSET = 'unset';

export const check: Handler = async ({ flags }) => {
  recordSettingsOf(flags);
  const list = new Checklist();
  const ownerId = await list.attempt('owner', () => ownerIdOf(flags));
  const api = await list.attempt('cluster', () => reach(flags, list));
  const clusterId = flags['cluster-id'] ?? (api && (await list.attempt('permissions', () => readClusterId(api))));
  const complete = { ...flags, 'txt-owner-id': ownerId ?? UNSET, 'cluster-id': clusterId ?? UNSET };

  const read = async <Value>(
    check: string,
    options: SessionOptions,
    work: (session: Session) => Promise<Value>,
  ): Promise<Value | undefined> => {
    const session = new Session(complete, options);
    return list.attempt(check, () => work(session)).finally(() => session.close());
  };
  // If the cluster and the provider cannot be read together, each is tried alone.
  const engine = api && (await read('access', {}, planOnce));
  const parts = engine?.parts ?? (api && (await read('access', {}, (session) => session.readDesiredState())));
  const zones = engine ?? (await read('provider', { readsNoServices: true }, planOnce));

  if (api) await list.attempt('permissions', () => checkPermissions(list, api, flags, parts));
  if (zones) await checkZones(list, zones, flags, ownerId !== undefined && clusterId !== undefined);
  if (parts) checkServices(list, parts, engine);

  print(render(list.results, flags));
  return list.results.some(({ status }) => status === 'failed' || (flags.strict && status === 'warning')) ? 2 : 0;
};

async function reach(flags: Flags, list: Checklist): Promise<HttpApi> {
  const api = await openApi(flags);
  // Every account may ask what it is allowed, so this fails only on the network or the credentials.
  await missingPermissions(api, permissionsFor(flags, api.namespace, []).slice(0, 1));
  list.add('cluster', 'ok', `Reached the API server at ${api.server}.`);
  return api;
}

async function checkPermissions(
  list: Checklist,
  api: HttpApi,
  flags: Flags,
  parts: PublisherParts | undefined,
): Promise<void> {
  const needed = permissionsFor(flags, api.namespace, [...(parts?.desired.allServiceStates() ?? [])]);
  list.addAll(
    'permissions',
    'failed',
    await missingPermissions(api, needed),
    `All ${needed.length} that a run needs are granted.`,
  );
  // Not a warning, which --strict would turn into a failure.
  for (const sentence of await missingPermissions(api, conditionPermissions(flags)))
    list.add('permissions', 'ok', `Optional, for the Services' ${PUBLISHED_CONDITION} condition: ${sentence}`);
}

function checkServices(list: Checklist, { desired, board }: PublisherParts, engine: Engine | undefined): void {
  const serviceStates = [...desired.allServiceStates()];
  if (serviceStates.length === 0)
    return list.add(
      'services',
      'warning',
      'No Service is published; annotate a headless one with poddns/hostname, or check the filters.',
    );
  const specs = engine?.reader.hasZones ? serviceStates.flatMap((it) => it.specs) : [];
  const zoneless = specs.filter(
    ({ hostname }) =>
      passesFilter(hostname, desired.settings.domainFilter) &&
      engine?.view.router.routeOf(hostname).chosen.length === 0,
  );
  for (const { service, hostname } of zoneless) {
    list.add(
      'services',
      'failed',
      `${service.key}: no zone holds ${hostname}, so it is not published; create the zone, or check the zone and domain filters.`,
    );
  }
  const notices = sortedNotices(board.current).map(sentenceOf);
  list.addAll(
    'services',
    'warning',
    notices,
    `${counted(serviceStates.length, 'Service')} to publish, with no notice.`,
  );
}

function render(results: readonly CheckResult[], flags: Flags): string[] {
  const count = (wanted: CheckResult['status']): number => results.filter(({ status }) => status === wanted).length;
  if (flags.output === 'json')
    return jsonLines({ checks: results, failed: count('failed'), warnings: count('warning') });
  const { green, yellow, red } = colorsFor(flags);
  const paints = { ok: green, warning: yellow, failed: red };
  const lines = aligned(results.map(({ status, check, message }) => [status, check, printable(message)]));
  const painted = results.map(({ status }, index) => paints[status](lines[index] ?? ''));
  return [...painted, '', `${counted(count('failed'), 'failure')}, ${counted(count('warning'), 'warning')}.`];
}
