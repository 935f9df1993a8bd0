import { ClusterError, SERVICES, type KubeApi, type Query, type WatchHandlers } from '../../src/kube/api.ts';
import { Informer } from '../../src/kube/informer.ts';
import { Election } from '../../src/kube/lease.ts';
import { systemClock } from '../../src/base/clock.ts';

const object = (name: string, resourceVersion: string, value = 'a') => ({ metadata: { name, resourceVersion }, value });
type Raw = ReturnType<typeof object>;

interface Request extends Partial<WatchHandlers<Raw>> {
  verb: string;
  query: Query;
  signal: AbortSignal;
  resolve(reply?: unknown): void;
  reject(error: unknown): void;
}

const pass = (ms = 0) => jest.advanceTimersByTimeAsync(ms);

/** An informer of a server that the test plays, one request at a time. */
function setUp({ follows = true, heedsAborts = true, isPatient = false } = {}) {
  const requests: Request[] = [];
  const changes: string[] = [];
  const errors: string[] = [];
  const ask = (request: Omit<Request, 'resolve' | 'reject'>) =>
    new Promise<never>((resolve, reject) => {
      requests.push({ ...request, resolve, reject });
      if (heedsAborts) request.signal.addEventListener('abort', () => reject(new ClusterError('silent')));
    });
  const api: KubeApi = {
    call: ({ verb, query = {}, signal }) => ask({ verb, query, signal: signal! }),
    watch: (_collection, query, handlers, signal) => ask({ verb: 'watch', query, signal, ...(handlers as object) }),
  };
  const clock = { ...systemClock, random: () => 1 };
  const informer = new Informer<Raw, { key: string; value: string }>(
    { api, clock, follows, onError: ({ message }, _resource, failures) => errors.push(`${message} ${failures}`) },
    {
      collection: SERVICES,
      isPatient,
      trim: ({ metadata, value }) => ({ key: metadata.name, value }),
      onChange: (before, after) => changes.push(`${(after ?? before)?.key}: ${before?.value} -> ${after?.value}`),
      onSynced: () => changes.push('synced'),
    },
  );
  const last = () => requests.at(-1)!;
  return {
    ...{ api, informer, requests, changes, errors, last },
    async page(items: Raw[], metadata: object = { resourceVersion: '10' }) {
      await pass();
      expect(last().verb).toBe('list');
      last().resolve({ metadata, items });
      await pass();
    },
    async fail(status: number, retryAfterMs?: number) {
      await pass();
      last().reject(new ClusterError(String(status), status, retryAfterMs));
      await pass();
    },
    async event(type: string, object: object) {
      try {
        last().onEvent!({ type, object } as never);
      } catch (error) {
        last().reject(error);
      }
      await pass();
    },
    async endWatch() {
      await pass(30_000);
      last().resolve();
      await pass();
    },
  };
}

async function watching(options?: Parameters<typeof setUp>[0]) {
  const server = setUp(options);
  await server.page([object('one', '1'), object('two', '2')]);
  server.last().onOpen!();
  server.changes.length = 0;
  return server;
}

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

test('it has synced only after the last page, and once its watch is allowed', async () => {
  const { page, last, changes } = setUp();
  await page([object('one', '1')], { continue: 'next' });
  expect([last().query.continue, changes]).toEqual(['next', []]);
  await page([object('two', '2')]);
  expect(changes).toEqual(['one: undefined -> a', 'two: undefined -> a']);
  expect(last()).toMatchObject({ verb: 'watch', query: { resourceVersion: '10', allowWatchBookmarks: 'true' } });
  last().onOpen!();
  expect(changes.at(-1)).toBe('synced');
});

test('one that does not follow lists once', async () => {
  const { page, requests, informer } = setUp({ follows: false });
  await page([]);
  await pass(3_600_000);
  expect([requests.length, informer.hasSynced, informer.isStuck]).toEqual([1, true, false]);
});

test('a listing that breaks off is dropped and begun again', async () => {
  const { page, fail, last, informer } = setUp();
  await page([object('deleted-since', '1')], { continue: 'next' });
  await fail(410);
  await pass(100);
  expect(last().query.continue).toBeUndefined();
  await page([object('two', '2')]);
  expect([...informer.items.keys()]).toEqual(['two']);
});

test('a reply that is not a list is an error, not an empty collection', async () => {
  const { last, errors, informer } = setUp({ follows: false });
  await pass();
  last().resolve({ status: 'ok' });
  await pass();
  expect([errors, informer.hasSynced]).toEqual([[expect.stringContaining('is not a list')], false]);
});

test('only a change to the trimmed form is told', async () => {
  const { event, changes } = await watching();
  await event('MODIFIED', object('one', '11'));
  await event('MODIFIED', object('one', '12', 'b'));
  await event('DELETED', object('two', '13'));
  expect(changes).toEqual(['one: a -> b', 'two: a -> undefined']);
});

test('the next watch starts at the last bookmark, with no list', async () => {
  const { event, endWatch, requests, changes } = await watching();
  await event('BOOKMARK', { metadata: { resourceVersion: '99' } });
  await endWatch();
  expect(requests.slice(2)).toMatchObject([{ verb: 'watch', query: { resourceVersion: '99' } }]);
  expect(changes).toEqual([]);
});

test.each(['event', 'status'])('410 (%s) is no error: it lists again and tells what differs', async (form) => {
  const { event, fail, page, changes, errors, informer } = await watching();
  await (form === 'event' ? event('ERROR', { code: 410 }) : fail(410));
  await pass(100);
  expect(informer.items.size).toBe(2);
  await page([object('two', '2'), object('three', '20')]);
  expect(changes).toEqual(['one: a -> undefined', 'three: undefined -> a']);
  expect(errors).toEqual([]);
});

test('a watch that outlasts its own timeout is hung up and replaced', async () => {
  const { last, errors } = await watching();
  const silent = last();
  await pass(Number(silent.query.timeoutSeconds) * 1000);
  expect(silent.signal.aborted).toBe(false);
  await pass(5100);
  expect([silent.signal.aborted, errors]).toEqual([true, ['silent 1']]);
  expect(last().verb).toBe('list');
});

test.each([
  [0, 'list'],
  [500, 'list'],
  [503, 'list'],
  [504, 'list'],
  [401, 'watch'],
  [429, 'watch'],
])('after a watch fails with status %d, the next request is a %s', async (status, verb) => {
  const { fail, last } = await watching();
  await fail(status);
  await pass(100);
  expect(last().verb).toBe(verb);
});

test('a resumed watch that is slow to open is not trusted', async () => {
  const { endWatch, last, errors } = await watching();
  await endWatch();
  await pass(6000);
  last().onOpen!();
  await pass();
  expect([last().verb, errors]).toEqual(['list', []]);
});

test("a load balancer's idle limit costs one list, and a cut at any other time costs another", async () => {
  const { fail, page, last, errors } = await watching();
  const cutAfter = async (ms: number) => {
    last().onOpen!();
    await pass(ms);
    await fail(0);
    await pass(100);
    return last().verb;
  };
  expect(await cutAfter(20_000)).toBe('list');
  await page([]);
  for (let cuts = 0; cuts < 5; cuts++) expect(await cutAfter(20_000)).toBe('watch');
  expect(errors).toHaveLength(1);
  expect(await cutAfter(13_000)).toBe('list');
});

test.each([
  ['an older', '5', 'list'],
  ['a newer', '30', 'watch'],
])('when a standby finds %s Lease (version %s), the informer goes on with a %s', async (_, version, verb) => {
  const { api, requests, last } = await watching();
  const lease = (resourceVersion: string) => ({ metadata: { resourceVersion }, spec: { holderIdentity: 'other' } });
  const nothing = () => undefined;
  const callbacks = { onChange: nothing, onContact: nothing, onError: nothing };
  new Election({
    api,
    clock: systemClock,
    namespace: 'a',
    name: 'a',
    identity: 'us',
    durationMs: 15_000,
    ...callbacks,
  });
  await pass();
  last().resolve(lease('20'));
  await pass(15_000);
  expect(last().verb).toBe('update');
  last().reject(new ClusterError('conflict', 409));
  await pass(100);
  last().resolve(lease(version));
  await pass();
  expect(requests.findLast(({ query }) => !query.fieldSelector && Object.keys(query).length > 0)?.verb).toBe(verb);
});

test('a patient watch lasts minutes while bookmarks come, and is quietly replaced when they stop', async () => {
  const { last, errors, event, informer } = await watching({ isPatient: true });
  const first = last();
  for (let minute = 1; minute <= 6; minute++) {
    await pass(60_000);
    await event('BOOKMARK', { metadata: { resourceVersion: `1${minute}` } });
  }
  expect([last(), first.signal.aborted, informer.isStuck]).toEqual([first, false, false]);
  await pass(75_100);
  expect([first.signal.aborted, errors]).toEqual([true, []]);
  expect(last()).toMatchObject({ verb: 'watch', query: { resourceVersion: '16' } });
});

test('a patient watch that never opens is an error', async () => {
  const { page, errors } = setUp({ isPatient: true });
  await page([]);
  await pass(75_100);
  expect(errors).toEqual(['silent 1']);
});

test('a patient informer lists again as soon as another one finds its watch dead', async () => {
  const { api, last, page, requests } = await watching({ isPatient: true });
  const patient = last();
  const nothing = () => undefined;
  new Informer(
    { api, clock: { ...systemClock, random: () => 0 }, follows: true, onError: nothing },
    { collection: SERVICES, trim: nothing, onChange: nothing, onSynced: nothing },
  );
  await page([]);
  await pass(29_000);
  expect(patient.signal.aborted).toBe(false);
  await pass(1100);
  expect(patient.signal.aborted).toBe(true);
  expect(requests.slice(4).map(({ verb }) => verb)).toEqual(['list', 'list']);
});

test.each([
  ['bookmarks', 1],
  ['nothing', 2],
])('watches that bring %s for eleven minutes leave the count of lists at %d', async (brought, lists) => {
  const { event, endWatch, requests, last } = await watching();
  for (let round = 0; round < 22 && last().verb === 'watch'; round++) {
    if (brought === 'bookmarks') await event('BOOKMARK', { metadata: { resourceVersion: '11' } });
    await endWatch();
  }
  expect(requests.filter(({ verb }) => verb === 'list')).toHaveLength(lists);
});

test('waits double up to ten seconds, honour Retry-After, and start again after success', async () => {
  const { fail, event, page, requests, informer } = await watching();
  const expectWait = async (ms: number, status = 0, retryAfterMs?: number) => {
    const { length } = requests;
    await fail(status, retryAfterMs);
    await pass(ms - 1);
    expect(requests).toHaveLength(length);
    await pass(1);
    expect(requests).toHaveLength(length + 1);
  };
  for (const ms of [100, 200, 400, 800, 1600, 3200, 6400, ...Array(40).fill(10_000)]) await expectWait(ms);
  await expectWait(60_000, 429, 60_000);
  expect([informer.items.size, informer.isStuck]).toEqual([2, false]);
  await page([]);
  await event('BOOKMARK', { metadata: { resourceVersion: '11' } });
  await expectWait(100);
});

test('a watch that ends at once is not reopened at once', async () => {
  const { last, requests } = await watching();
  last().resolve();
  await pass(199);
  expect(requests).toHaveLength(2);
  await pass(1);
  expect(requests).toHaveLength(3);
});

test('to catch up it reopens its watch, and waits for what that replays', async () => {
  const { informer, last, errors } = await watching();
  const [old, caughtUp] = [last(), jest.fn()];
  void informer.catchUp().then(caughtUp);
  await pass(1000);
  expect([old.signal.aborted, last().verb, last().signal.aborted, errors]).toEqual([true, 'watch', false, []]);
  last().onOpen!();
  await pass(99);
  expect(caughtUp).not.toHaveBeenCalled();
  await pass(1);
  expect(caughtUp).toHaveBeenCalled();
});

test('a failing one catches up by listing at once, and waits out an outage but not a refusal', async () => {
  const { informer, last, fail } = await watching();
  const caughtUp = jest.fn();
  await fail(429, 60_000);
  void informer.catchUp().then(caughtUp);
  await pass();
  expect(last().verb).toBe('list');
  await fail(500);
  await pass(1000);
  expect(caughtUp).not.toHaveBeenCalled();
  await fail(403);
  expect(caughtUp).toHaveBeenCalled();
});

test('it is stuck when a request never ends', async () => {
  const { informer } = await watching({ heedsAborts: false });
  await pass(4 * 60_000);
  expect(informer.isStuck).toBe(false);
  await pass(2 * 60_000);
  expect(informer.isStuck).toBe(true);
});

test('stopping hangs up, and leaves no timer and no error', async () => {
  const { informer, last, errors } = await watching();
  informer.stop();
  await pass();
  expect([last().signal.aborted, jest.getTimerCount(), errors]).toEqual([true, 0, []]);
});
