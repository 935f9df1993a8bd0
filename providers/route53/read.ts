import type { ListResourceRecordSetsRequest } from '@aws-sdk/client-route-53';
import { isWithin } from '../../src/dns/names.ts';
import type { RecordSet } from '../../src/dns/record-set.ts';
import type { Caller, Zone } from '../../src/provider/provider.ts';
import type { Api } from './api.ts';
import { ListResourceRecordSetsCommand } from './sdk.ts';
import { fromWire, nameFromWire, nameToWire } from './wire.ts';

const FULL_PAGE = 300;
/** Enough for every type at one name. */
const SHORT_PAGE = 10;

type Cursor = Pick<ListResourceRecordSetsRequest, 'StartRecordName' | 'StartRecordType' | 'StartRecordIdentifier'>;

interface Page {
  readonly sets: RecordSet[];
  /** The name that the next page starts at. Absent at the end of the zone. */
  readonly nextName: string | undefined;
}

/** Pages from `startName` on, each fetched when it is asked for. Only the first may be short. */
async function* pages(
  api: Api,
  zone: Zone,
  caller: Caller,
  startName?: string,
  size = FULL_PAGE,
): AsyncGenerator<Page> {
  const visited = new Set<string>();
  let cursor: Cursor | undefined = { StartRecordName: startName && nameToWire(startName) };
  for (; cursor; size = FULL_PAGE) {
    const command = new ListResourceRecordSetsCommand({ HostedZoneId: zone.id, MaxItems: size, ...cursor });
    yield await api.read(caller, 'ListResourceRecordSets', zone, async (client, options) => {
      const reply = await client.send(command, options);
      if (!reply.ResourceRecordSets) throw new Error('the reply is not a list of records');
      const sets = reply.ResourceRecordSets.map(fromWire);
      if (reply.IsTruncated === false) {
        cursor = undefined;
        return { sets, nextName: undefined };
      }
      cursor = {
        StartRecordName: reply.NextRecordName,
        StartRecordType: reply.NextRecordType,
        StartRecordIdentifier: reply.NextRecordIdentifier,
      };
      const position = JSON.stringify(cursor);
      if (!reply.NextRecordName || visited.has(position)) throw new Error('the list of records is incomplete');
      visited.add(position);
      return { sets, nextName: nameFromWire(reply.NextRecordName) };
    });
  }
}

export async function readZone(api: Api, zone: Zone, caller: Caller): Promise<RecordSet[]> {
  const sets: RecordSet[] = [];
  for await (const page of pages(api, zone, caller)) sets.push(...page.sets);
  return sets;
}

/**
 * A name's place in a listing: its labels reversed, with a final dot. AWS does not say whether a character such as
 * `*` sorts as itself or as its escape, so a name counts as passed only when it is by both.
 */
interface Place {
  readonly name: string;
  readonly plain: string;
  readonly escaped: string;
}

function placeOf(name: string): Place {
  const escaped = nameToWire(name.split('.').reverse().join('.'));
  const plain = escaped.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));
  return { name, plain, escaped };
}

/** Walks the zone in listing order and jumps over the stretches that hold none of `names`. */
export async function readNames(api: Api, zone: Zone, names: readonly string[], caller: Caller): Promise<RecordSet[]> {
  const unread = new Set(names.filter((name) => isWithin(name, zone.name)));
  const places = [...unread].map(placeOf).sort((left, right) => (left.plain < right.plain ? -1 : 1));
  const found: RecordSet[] = [];

  for (const [index, start] of places.entries()) {
    if (!unread.has(start.name)) continue;
    const seen = new Set([start.name]);
    let end: Place | undefined;
    for await (const page of pages(api, zone, caller, start.name, unread.size === 1 ? SHORT_PAGE : FULL_PAGE)) {
      for (const set of page.sets.filter(({ name }) => unread.has(name))) {
        found.push(set);
        seen.add(set.name);
      }
      if (page.nextName !== undefined && !unread.has(page.nextName)) {
        end = placeOf(page.nextName);
        break;
      }
    }
    for (const name of seen) unread.delete(name);
    for (let at = index + 1, place; (place = places[at]) && (!end || place.plain < end.plain); at++) {
      if (place.escaped > start.escaped && (!end || place.escaped < end.escaped)) unread.delete(place.name);
    }
  }
  return found;
}
