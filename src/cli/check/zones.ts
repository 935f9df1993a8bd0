import { describeFullZone, groupsBeyondQuota } from '../../controller/batch.ts';
import type { Engine } from '../../controller/engine.ts';
import type { ManagedZone } from '../../controller/managed-zone.ts';
import { parseMilliseconds } from '../../base/typed.ts';
import { counted, quoted, someOf } from '../../base/wording.ts';
import { ProviderClient } from '../../provider/client.ts';
import { clientFor } from '../explain/live-answer.ts';
import type { Flags } from '../flags.ts';
import type { Checklist } from './result.ts';

/** Past this, a client that asked for a new pod's name a moment too early waits longer than most start-ups allow. */
const LONG_NEGATIVE_TTL = 300;
const NEARLY_FULL = 0.9;

export async function checkZones(list: Checklist, engine: Engine, flags: Flags, knowsCluster: boolean): Promise<void> {
  const { zones, errors, parts } = engine;
  const read = zones.filter(({ contents }) => contents);
  for (const { message } of errors) list.add('provider', 'failed', message);
  if (!engine.reader.hasZones) return;
  if (zones.length === 0)
    return list.add(
      'zones',
      'failed',
      'The provider has no zone that passes the filters; check --domain-filter and --zone-id-filter.',
    );
  for (const id of flags['zone-id-filter'].filter(
    (it) => !zones.some((zone) => it.toLowerCase().endsWith(zone.id.toLowerCase())),
  )) {
    list.add('zones', 'failed', `No zone has the id ${quoted(id)} and passes the filters; correct --zone-id-filter.`);
  }
  if (read.length === 0) return;
  list.add(
    'provider',
    'ok',
    `${parts.providerClient.provider.name} allows reading. Permission to write is not tested, since check writes nothing.`,
  );
  list.add(
    'zones',
    'ok',
    `Read ${counted(read.length, 'zone')}: ${someOf(
      read.map(({ name }) => name),
      10,
    )}.`,
  );

  const { providerClient } = parts;
  const own = await list.attempt('provider', () =>
    providerClient.provider.check?.(
      read.map(({ zone }) => zone),
      // The engine has stopped by now, and its client ends every read.
      new ProviderClient(providerClient.provider).caller(),
    ),
  );
  for (const { check, status, message } of own ?? []) list.add(check, status, message);
  for (const zone of read) checkQuota(list, zone);
  const client = flags.resolver.length > 0 ? await clientFor(flags, undefined) : undefined;
  for (const zone of read) {
    const asked = async (): Promise<number | undefined> =>
      (await client?.resolveSoa(zone.name).catch(() => undefined))?.minttl;
    checkNegativeTtl(list, zone, storedNegativeTtl(zone) ?? (await asked()));
  }
  if (knowsCluster) checkOwner(list, engine);
}

function checkQuota(list: Checklist, zone: ManagedZone): void {
  const limit = zone.zone.capacity?.limit;
  if (limit === undefined) return;
  const planned = [...zone.queue.tasks()].reduce((sum, { changeGroup }) => sum + zone.growthOf(changeGroup), zone.used);
  const usage = `${zone.name} holds ${zone.used} of ${limit} records, and ${planned} once the plan is applied`;
  if (groupsBeyondQuota(zone).length > 0) list.add('quota', 'failed', `${usage}: ${describeFullZone(zone)}.`);
  else if (planned > limit * NEARLY_FULL) list.add('quota', 'warning', `${usage}; raise the quota before it fills.`);
  else list.add('quota', 'ok', `${usage}.`);
}

/** RFC 2308: the lesser of the SOA's TTL and its last field. */
function storedNegativeTtl({ contents, name }: ManagedZone): number | undefined {
  const soa = contents?.get({ name, type: 'SOA' });
  const minimumMs = parseMilliseconds(soa?.values[0]?.trim().split(/\s+/).at(-1) ?? '');
  return soa && minimumMs !== undefined ? Math.min(soa.ttl, minimumMs / 1000) : undefined;
}

function checkNegativeTtl(list: Checklist, { name }: ManagedZone, seconds: number | undefined): void {
  if (seconds === undefined) {
    return list.add(
      'negative cache',
      'warning',
      `The provider does not show the SOA of ${name}; pass --resolver to check how long a missing name is cached.`,
    );
  }
  const fact = `Resolvers remember a missing name in ${name} for ${seconds} s`;
  if (seconds <= LONG_NEGATIVE_TTL) list.add('negative cache', 'ok', `${fact}.`);
  else
    list.add(
      'negative cache',
      'warning',
      `${fact}, which delays a new pod's name; lower the SOA's minimum field to 60 or less.`,
    );
}

function checkOwner(list: Checklist, { zones, parts: { owner } }: Engine): void {
  const clusters = new Set<string>();
  for (const set of zones.flatMap(({ contents }) => contents?.all() ?? [])) {
    for (const claim of set.type === 'TXT' ? set.values.flatMap((value) => owner.read(value) ?? []) : []) {
      if (claim.owner === owner.name && !owner.controls(claim)) clusters.add(quoted(claim.cluster ?? ''));
    }
  }
  const { id } = owner.settings;
  const problem = `The owner id ${id} is also used by another cluster (${someOf([...clusters])}); choose another --txt-owner-id or, if this cluster replaces that one, pass --migrate-from-txt-owner=${owner.name}.`;
  list.addAll('owner', 'failed', clusters.size > 0 ? [problem] : [], `No other cluster uses the owner id ${id}.`);
}
