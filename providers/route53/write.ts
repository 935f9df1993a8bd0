import type { ResourceRecordSet } from '@aws-sdk/client-route-53';
import { kindOf, type Change } from '../../src/dns/change.ts';
import { keyOf, sameContent, sortedValues } from '../../src/dns/record-set.ts';
import { ProviderError } from '../../src/base/errors.ts';
import type { Caller, Weight, WriteResult, Zone } from '../../src/provider/provider.ts';
import type { Api } from './api.ts';
import { readNames } from './read.ts';
import { ChangeResourceRecordSetsCommand } from './sdk.ts';
import { asRead, fromWire, toWire } from './wire.ts';

/** No client looks a marker up, so its TTL can serve as a counter within this range. */
const GUARD_TTLS = { first: 300, last: 3600 };

/** What a change sends. A guard that sends nothing is checked by reading. */
interface Steps {
  readonly remove?: ResourceRecordSet | undefined;
  readonly create?: ResourceRecordSet | undefined;
}

/**
 * A DELETE must match what is stored, which makes DELETE + CREATE a compare-and-swap. AWS does not promise to check
 * a pair that changes nothing, so a marker is guarded by counting its TTL up. That cannot be done to data, nor to a
 * marker with a set identifier: it must keep the TTL of its group, where other owners have theirs.
 */
function stepsOf(change: Change): Steps {
  const { before, after, markerOf } = change;
  if (kindOf(change) !== 'guard') return { remove: before && asRead(before), create: after && toWire(after) };
  if (!before || !markerOf || before.setIdentifier || before.unmodelled) return {};
  const remove = asRead(before);
  const { first, last } = GUARD_TTLS;
  return { remove, create: { ...remove, TTL: before.ttl >= first && before.ttl < last ? before.ttl + 1 : first } };
}

export function weigh(change: Change): Weight {
  const { remove, create } = stepsOf(change);
  const weight = { changes: 0, values: 0, characters: 0 };
  for (const set of [remove, create]) {
    if (!set) continue;
    const values = set.ResourceRecords?.map(({ Value }) => Value) ?? [set.AliasTarget?.DNSName];
    weight.changes++;
    weight.values += values.length;
    for (const value of values) weight.characters += value?.length ?? 0;
  }
  return weight;
}

export async function apply(api: Api, zone: Zone, changes: readonly Change[], caller: Caller): Promise<WriteResult> {
  const planned = changes.map((change) => ({ change, ...stepsOf(change) }));
  const unsent = planned.filter(({ remove, create }) => !remove && !create).map(({ change }) => change);
  await checkByReading(api, zone, unsent, caller);

  // Deletions go first, so that a name can change its type or routing policy within the batch.
  const Changes = [
    ...planned.flatMap(({ remove }) => (remove ? { Action: 'DELETE' as const, ResourceRecordSet: remove } : [])),
    ...planned.flatMap(({ create }) => (create ? { Action: 'CREATE' as const, ResourceRecordSet: create } : [])),
  ];
  if (Changes.length === 0) return {};
  const command = new ChangeResourceRecordSetsCommand({ HostedZoneId: zone.id, ChangeBatch: { Changes } });
  const types = sortedValues(changes.map(({ key }) => key.type));
  const receipt = await api.write(caller, 'ChangeResourceRecordSets', zone, types, async (client, options) => {
    const { ChangeInfo } = await client.send(command, options);
    if (!ChangeInfo?.Id) throw new Error('the reply does not confirm the change');
    return ChangeInfo.Id;
  });
  const stored = planned.flatMap(({ change, create }) =>
    create && kindOf(change) === 'guard' ? fromWire(create) : [],
  );
  return { receipt, stored };
}

async function checkByReading(api: Api, zone: Zone, guards: readonly Change[], caller: Caller): Promise<void> {
  const names = guards.map(({ key }) => key.name);
  const current = new Map((await readNames(api, zone, names, caller)).map((set) => [keyOf(set), set]));
  for (const { key, before } of guards) {
    const now = current.get(keyOf(key));
    if (before && now ? sameContent(before, now) : before === now) continue;
    throw new ProviderError('stale', `${key.name} ${key.type} changed since it was read, so read it again.`);
  }
}
