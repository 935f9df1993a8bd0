import { Readable } from 'node:stream';
import { PbfWriter } from 'pbf';
import { systemClock } from '../../src/base/clock.ts';
import { ClusterError, type Call, type KubeApi } from '../../src/kube/api.ts';
import { decodePodList } from '../../src/kube/pod-protobuf.ts';
import { PodWatches } from '../../src/kube/pod-watches.ts';

const range = (length: number) => Array.from({ length }, (_, index) => index);

describe('a list in protobuf', () => {
  type Fields = [number, string | Fields][];
  function encode(fields: Fields): Uint8Array {
    const writer = new PbfWriter();
    for (const [number, value] of fields)
      writer.writeBytesField(number, typeof value === 'string' ? Buffer.from(value) : encode(value));
    return writer.finish();
  }
  const field = (number: number, value: string | Fields): Fields[number] => [number, value];
  const pod = (name: string, note: string, ...spec: Fields) =>
    field(2, [
      field(1, [field(1, name), field(12, [field(1, 'note'), field(2, note)])]),
      field(2, spec),
      field(3, [field(2, [field(1, 'Ready'), field(2, 'True')]), field(5, '10.0.0.1')]),
    ]);
  const long = 'größe'.repeat(3000);
  const list = [field(1, [field(2, '7')]), pod('a', long), pod('b', '', field(28, [field(1, 'gate')]))];
  const bytes = Buffer.concat([
    Buffer.from('k8s\0'),
    encode([field(1, [field(1, 'v1')]), field(2, list), field(3, '')]),
  ]);

  async function decode(whole: Buffer, size: number) {
    const chunks = range(Math.ceil(whole.length / size)).map((it) => whole.subarray(it * size, (it + 1) * size));
    const pods: unknown[] = [];
    return { page: await decodePodList(Readable.from(chunks), (it) => pods.push(it)), pods };
  }

  test.each([1, 2, 3, 5, 7, 64, 4096, 100_000])('is the same in chunks of %i bytes', async (size) => {
    expect(await decode(bytes, size)).toEqual({
      page: { metadata: { resourceVersion: '7' } },
      pods: [
        { metadata: { name: 'a', annotations: { note: long } }, spec: {}, status: { hostIP: '10.0.0.1' } },
        {
          metadata: { name: 'b', annotations: { note: '' } },
          spec: { readinessGates: [{ conditionType: 'gate' }] },
          status: { hostIP: '10.0.0.1', conditions: [{ type: 'Ready', status: 'True' }] },
        },
      ],
    });
  });

  test('is an error if it ends early, even between two pods', async () => {
    const lastPod = encode(list.slice(-1)).length;
    for (const length of [0, 4, 12, 500, bytes.length - 2 - lastPod, bytes.length - 3])
      await expect(decode(bytes.subarray(0, length), 64)).rejects.toThrow('cut short');
  });
});

describe('the pods of many namespaces', () => {
  beforeEach(() => void jest.useFakeTimers());
  afterEach(() => void jest.useRealTimers());

  /** Each namespace `team-N` has one wanted pod, in a cluster of `allPods`. */
  function setUp(allPods: number) {
    const lists: Call[] = [];
    const watches = new Set<{ namespace?: string; from?: string }>();
    const server = { isDown: (() => false) as (call: Call) => boolean, version: 0, uid: 'first' };
    const changed: string[] = [];
    const api: KubeApi = {
      async call(call) {
        const { collection, query } = call;
        if (server.isDown(call)) throw new ClusterError('Unavailable.', 503);
        const resourceVersion = query?.resourceVersion ?? String(++server.version);
        if (query?.limit === '1') return { metadata: { resourceVersion, remainingItemCount: allPods - 1 } } as never;
        lists.push(call);
        const namespaces = collection.namespace ? [collection.namespace] : range(600).map((it) => `team-${it}`);
        const items = namespaces.map((namespace) => ({ metadata: { namespace, name: 'db-0', uid: server.uid } }));
        return { metadata: { resourceVersion }, items } as never;
      },
      watch({ namespace }, query, handlers, signal) {
        const watch = { namespace, from: query.resourceVersion };
        watches.add(watch);
        handlers.onOpen();
        return new Promise((resolve) => signal.addEventListener('abort', () => resolve(void watches.delete(watch))));
      },
    };
    const nothing = () => undefined;
    const podWatches = new PodWatches(
      { api, clock: systemClock, follows: true, onError: nothing },
      {
        annotationPrefixes: [],
        isClusterWide: true,
        onPodChange: (it) => changed.push(it),
        onProgress: nothing,
        onServed: nothing,
      },
    );
    return {
      ...{ server, lists, watches, changed },
      async require(teams: number[]) {
        for (const team of teams)
          podWatches.require(`team-${team}/db`, { namespace: `team-${team}`, selector: { app: 'db' }, pods: 1 });
        await jest.advanceTimersByTimeAsync(10);
      },
      hasPod: (team: number) => podWatches.pod(`team-${team}/db`, `team-${team}/db-0`) !== undefined,
    };
  }

  test.each([32, 33, 500])('%i namespaces are listed once each, over few watches', async (size) => {
    const { require, hasPod, lists, watches } = setUp(100_000);
    await require(range(size));
    expect(range(size).every(hasPod)).toBe(true);
    expect(lists.map((it) => it.collection.namespace).sort()).toEqual(
      range(size)
        .map((it) => `team-${it}`)
        .sort(),
    );
    expect(watches.size).toBeLessThanOrEqual(32);
  });

  test('those that share a watch are listed at the revision from which it starts', async () => {
    const { require, lists, watches } = setUp(100_000);
    await require(range(50));
    const alone = new Set([...watches].map((it) => it.namespace));
    const [shared] = [...watches].filter((it) => !it.namespace);
    const queries = lists.filter((it) => !alone.has(it.collection.namespace)).map((it) => it.query);
    expect(queries).toHaveLength(38);
    for (const query of queries)
      expect(query).toMatchObject({ resourceVersion: shared.from, resourceVersionMatch: 'Exact' });
  });

  test('one list reads them all if the cluster has few other pods', async () => {
    const { require, hasPod, lists } = setUp(1000);
    await require(range(500));
    expect(range(500).every(hasPod)).toBe(true);
    expect(lists).toHaveLength(13);
  });

  test('a namespace is used as soon as it is listed, and hears what has changed when the list is repeated', async () => {
    const { require, hasPod, server, changed } = setUp(100_000);
    server.isDown = (call) => call.collection.namespace === 'team-49';
    await require(range(50));
    expect([12, 48, 49].map(hasPod)).toEqual([true, true, false]);
    Object.assign(server, { isDown: () => false, uid: 'second' });
    await jest.advanceTimersByTimeAsync(10_000);
    expect(range(50).every(hasPod)).toBe(true);
    expect(changed).toContain('team-12/db-0');
  });

  test('a namespace that comes later does not wait for the others to be listed again', async () => {
    const { require, hasPod, server, watches } = setUp(100_000);
    await require(range(32));
    server.isDown = (call) => !call.collection.namespace;
    await require([32]);
    expect(range(33).every(hasPod)).toBe(true);
    await require([33]);
    server.isDown = () => false;
    await jest.advanceTimersByTimeAsync(10_000);
    expect(range(34).every(hasPod)).toBe(true);
    expect(watches.size).toBe(3);
  });
});
