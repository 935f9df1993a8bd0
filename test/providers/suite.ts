import { randomBytes } from 'node:crypto';
import type { Change } from '../../src/dns/change.ts';
import type { RecordSet, SetKey } from '../../src/dns/record-set.ts';
import { contentOf, create, guard, guardAbsent, marking, remove, update, ZoneClient } from './client.ts';
import type { ContractTarget, StartTarget } from './harness.ts';

const STALE = { kind: 'stale' };
const ownerText = (owner: string) =>
  `heritage=external-dns,external-dns/owner=poddns-${owner},external-dns/resource=service/data/kafka`;

/** What every provider must do. It writes only below a fresh random label, and removes what it wrote. */
export function describeContract(title: string, start: StartTarget): void {
  describe(`provider contract: ${title}`, () => {
    const label = `poddns-test-${randomBytes(4).toString('hex')}`;
    let target: ContractTarget;
    let us: ZoneClient;
    let rival: ZoneClient;
    let scope: string;
    let scopes = 0;

    const connect = async () =>
      Object.assign(await ZoneClient.open(await target.createProvider(), target.zoneName), { throttledRetries: 12 });
    const address = (host: string, ...last: number[]) =>
      us.set(
        `${host}.${scope}`,
        'A',
        last.map((octet) => `192.0.2.${octet}`),
      );
    const markerFor = ({ name, type }: SetKey, owners = ['us']) =>
      us.set(`${type.toLowerCase()}-${name.replace('*', 'any')}`, 'TXT', owners.map(ownerText));
    const claim = (set: RecordSet, owner = 'us') => [create(set), marking(set, create(markerFor(set, [owner])))];
    const withMarkers = (...sets: RecordSet[]) => sets.flatMap((set) => [set, markerFor(set)]);

    /** Lists with a new client, so that nothing a provider remembers can stand in for the zone. */
    async function expectZone(sets: readonly RecordSet[]) {
      const fresh = await connect();
      try {
        expect(contentOf(await fresh.list(scope))).toEqual(contentOf(sets));
      } finally {
        fresh.close();
      }
    }

    /** The write must fail, and a sound change in the same request must not land. */
    async function expectStale(...changes: Change[]) {
      const before = await rival.list(scope);
      await expect(us.apply(...claim(address('bystander', 99)), ...changes)).rejects.toMatchObject(STALE);
      await expectZone(before);
    }

    beforeAll(async () => {
      target = await start();
    });
    afterAll(() => target?.stop());

    beforeEach(async () => {
      scope = `t${++scopes}.${label}.${target.zoneName}`;
      us = await connect();
      rival = await connect();
    });
    afterEach(async () => {
      try {
        await rival.applyAll((await rival.list(scope)).map(remove));
      } finally {
        us.close();
        rival.close();
      }
    });

    const versions: [string, string, string, string[], string[]][] = [
      ['A', 'pod', 'A', ['192.0.2.1', '192.0.2.10', '192.0.2.2'], ['192.0.2.2', '192.0.2.3']],
      ['AAAA', 'pod', 'AAAA', ['2001:db8::1', '2001:db8:0:1:1:1:1:1'], ['100::', '2001:db8::1:0:0:1']],
      ['CNAME', 'pod', 'CNAME', ['one.example.net.'], ['two.example.net.']],
      [
        'SRV',
        '_kafka._tcp',
        'SRV',
        ['0 50 9092 a.example.net.', '0 50 9092 b.example.net.'],
        ['0 50 65535 b.example.net.'],
      ],
      ['TXT', 'pod', 'TXT', ['one', 'two words'], ['one', 'Mixed Case; (not) a $comment']],
      ['TXT with quotes and backslashes', 'pod', 'TXT', ['say "hi"', 'C:\\dir\\065\\'], ['"quoted"', '"a" "b"']],
      ['TXT in UTF-8', 'pod', 'TXT', ['żółć 日本 🙂'], ['naïve']],
      ['TXT over 255 bytes', 'pod', 'TXT', ['x'.repeat(255), 'y'.repeat(600)], ['é'.repeat(200)]],
      ['a wildcard', '*', 'A', ['192.0.2.1'], ['192.0.2.2']],
    ];

    test.each(versions)('creates, updates and deletes %s, each time as predicted', async (_, host, type, one, two) => {
      const first = us.set(`${host}.${scope}`, type, one);
      const second = us.set(first.name, type, two);
      expect(first.values).toEqual([...one].sort());

      await us.apply(...claim(first));
      await expectZone(withMarkers(first));
      await us.apply(update(await us.get(first), second));
      await expectZone(withMarkers(second));
      await us.apply(remove(await us.get(second)), marking(second, remove(await us.get(markerFor(second)))));
      await expectZone([]);
    });

    test.each(versions)('rewrites %s from what its own writes returned', async (_, host, type, one, two) => {
      const [first, marker] = await us.apply(...claim(us.set(`${host}.${scope}`, type, one)));
      const [second] = await us.apply(update(first, us.set(first.name, type, two)));
      await us.apply(remove(second), marking(second, remove(marker)));
      await expectZone([]);
    });

    test('has a stored form that is final, so that a second pass is silent', async () => {
      const set = us.set(`pod.${scope}`, 'A', ['192.0.2.9', '192.0.2.1'], 5);
      expect(set.ttl).toBeGreaterThanOrEqual(5);
      expect(us.set(set.name, 'A', set.values, set.ttl)).toEqual(set);
      await us.apply(...claim(set));
      await expectZone(withMarkers(set));
    });

    test('changes only the TTL', async () => {
      const [before] = await us.apply(...claim(address('pod', 1, 2)));
      const after = us.set(before.name, 'A', before.values, 600);
      await us.apply(update(before, after));
      await expectZone(withMarkers(after));
    });

    test('lists a zone of several pages whole', async () => {
      const sets = Array.from({ length: target.setsForSeveralPages }, (_, index) => address(`pod-${index}`, 1));
      await us.applyAll(sets.map(create));
      await expectZone(sets);
    });

    test('never calls a changed zone unchanged', async () => {
      const listing = await us.provider.listRecords(us.zone, us.caller);
      if (listing === 'unchanged') throw new Error('A first listing cannot be unchanged.');
      await rival.apply(...claim(address('pod', 1)));
      expect(await us.provider.listRecords(us.zone, us.caller, listing.version)).toMatchObject({
        sets: expect.arrayContaining([expect.objectContaining({ name: `pod.${scope}` })]),
      });
    });

    test('reads every type at exactly the names asked for, as they are now', async () => {
      const atName = [address('pod', 1), us.set(`pod.${scope}`, 'TXT', ['note'])];
      const alias = us.set(`alias.${scope}`, 'CNAME', [`pod.${scope}.`]);
      const wildcard = address('*', 2);
      const others = [address('below.pod', 3), address('pod-1', 4), address('deep.empty', 5)];
      await us.list();
      await rival.apply(...[...atName, alias, wildcard, ...others].map(create));

      expect(contentOf(await us.read(`pod.${scope}`))).toEqual(contentOf(atName));
      expect(contentOf(await us.read(alias.name))).toEqual(contentOf([alias]));
      expect(contentOf(await us.read(wildcard.name, alias.name))).toEqual(contentOf([wildcard, alias]));
      expect(await us.read(`missing.${scope}`, `empty.${scope}`)).toEqual([]);
    });

    describe('is stale, and writes nothing, on', () => {
      let data: RecordSet;
      let marker: RecordSet;
      const rivalMoves = async () => rival.apply(update(await rival.get(data), address('pod', 7)));
      const rivalDeletes = async () => rival.apply(remove(await rival.get(data)));
      const rivalTakesMarker = async () =>
        rival.apply(marking(data, update(await rival.get(marker), markerFor(data, ['rival']))));

      beforeEach(async () => {
        [data, marker] = await us.apply(...claim(address('pod', 1)));
      });

      test('a create of a set that has appeared', async () => {
        await rival.apply(create(address('new', 7)));
        await expectStale(...claim(address('new', 2)));
      });

      test('a create of a marker that has appeared', async () => {
        const wanted = address('new', 2);
        await rival.apply(marking(wanted, create(markerFor(wanted, ['rival']))));
        await expectStale(...claim(wanted));
      });

      test('a create of an address where a CNAME has appeared', async () => {
        await rival.apply(create(us.set(`new.${scope}`, 'CNAME', ['one.example.net.'])));
        await expectStale(...claim(address('new', 2)));
      });

      test('a create of a CNAME where an address has appeared', async () => {
        await rival.apply(create(address('new', 7)));
        await expectStale(...claim(us.set(`new.${scope}`, 'CNAME', ['one.example.net.'])));
      });

      test('an update of a set that has changed', async () => {
        await rivalMoves();
        await expectStale(update(data, address('pod', 2)));
      });

      test('an update of a set that has gone', async () => {
        await rivalDeletes();
        await expectStale(update(data, address('pod', 2)));
      });

      test('a delete of a set that has changed', async () => {
        await rivalMoves();
        await expectStale(remove(data), marking(data, remove(marker)));
      });

      test('a delete of a set that has gone', async () => {
        await rivalDeletes();
        await expectStale(remove(data), marking(data, remove(marker)));
      });

      test('a guard on a marker that has changed', async () => {
        await rivalTakesMarker();
        await expectStale(update(data, address('pod', 2)), marking(data, guard(marker)));
      });

      test('a guard on a marker that has gone', async () => {
        await rival.apply(marking(data, remove(await rival.get(marker))));
        await expectStale(update(data, address('pod', 2)), marking(data, guard(marker)));
      });

      test('a guard on the absence of a set that has appeared', async () => {
        await expectStale(guardAbsent({ name: data.name, type: 'A' }), marking(data, remove(marker)));
      });
    });

    test('passes guards that hold, and leaves their sets as they were', async () => {
      const [data, marker] = await us.apply(...claim(address('pod', 1)));
      const absent = guardAbsent({ name: data.name, type: 'AAAA' });
      const [moved, guarded] = await us.apply(update(data, address('pod', 2)), marking(data, guard(marker)), absent);
      const [, { ttl }] = await us.apply(update(moved, address('pod', 3)), marking(data, guard(guarded)));
      // A provider may guard a marker by changing its TTL, if it reports the new one.
      await expectZone([address('pod', 3), { ...marker, ttl }]);
    });

    test('changes a type in one write, whatever the order of the changes', async () => {
      const alias = us.set(`pod.${scope}`, 'CNAME', ['one.example.net.']);
      const [data, marker] = await us.apply(...claim(address('pod', 1)));
      const [cname, cnameMarker] = await us.apply(...claim(alias), remove(data), marking(data, remove(marker)));
      await expectZone(withMarkers(alias));
      await us.apply(...claim(address('pod', 2)), remove(cname), marking(cname, remove(cnameMarker)));
      await expectZone(withMarkers(address('pod', 2)));
    });

    test('keeps several values in one marker set', async () => {
      const [data, marker] = await us.apply(...claim(address('seed', 1)));
      const [shared, both] = [address('seed', 1, 2), markerFor(data, ['us', 'rival'])];
      await us.apply(update(data, shared), marking(data, update(marker, both)));
      await expectZone([shared, both]);

      const [left, theirs] = [address('seed', 2), markerFor(data, ['rival'])];
      await us.apply(update(await us.get(shared), left), marking(data, update(await us.get(both), theirs)));
      await expectZone([left, theirs]);
    });

    test('leaves no marker behind when a record is refused', async () => {
      const refused = await target.refusedSet(`refused.${scope}`);
      await expect(us.apply(...claim(refused))).rejects.toMatchObject({ kind: 'refused' });
      await expectZone([]);
      await us.apply(...claim(address('pod', 1)));
      await expectZone(withMarkers(address('pod', 1)));
    });

    test('leaves foreign neighbours alone', async () => {
      const neighbours = [
        us.set(`pod.${scope}`, 'TXT', ['v=spf1 -all']),
        us.set(`pod.${scope}`, 'AAAA', ['2001:db8::7']),
        address('below.pod', 7),
        address('pod-0', 7),
        address('*', 7),
      ];
      await rival.apply(...neighbours.map(create));
      const [data, marker] = await us.apply(...claim(address('pod', 1)));
      const [moved] = await us.apply(update(data, address('pod', 2)));
      await expectZone([...neighbours, ...withMarkers(moved)]);
      await us.apply(remove(moved), marking(moved, remove(marker)));
      await expectZone(neighbours);
    });
  });
}
