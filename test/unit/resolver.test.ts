import { setImmediate } from 'node:timers/promises';
import { Resolver, RESOLVER_LIMITS, type Family, type LookUp } from '../../src/kube/resolver.ts';

const NAME = 'db.vendor.example';
const namesOf = (user: string, count: number) =>
  Array.from({ length: count }, (_, it) => `${user}-${it}.vendor.example`);
const failure = (code: string) => Promise.reject(Object.assign(new Error(code), { code }));
const only4 =
  (addresses: string[], ttl = 30): LookUp =>
  async (_name, family) =>
    family === 4 ? addresses.map((address) => ({ address, ttl })) : [];

function start(firstLookUp: LookUp, allowedDomains = ['vendor.example']) {
  const timers = new Set<{ ms: number; task: () => void }>();
  const state = { lookUp: firstLookUp, asked: [] as [string, Family][], changed: new Set<string>() };
  const after = (ms: number, task: () => void) => {
    const timer = { ms, task };
    timers.add(timer);
    return () => void timers.delete(timer);
  };
  const resolver = new Resolver({
    allowedDomains,
    clock: { now: () => 0, elapsed: () => 0, random: () => 1, after },
    lookUp: (name, family) => (state.asked.push([name, family]), state.lookUp(name, family)),
  });
  resolver.onChange = (user) => state.changed.add(user);
  function ask(names = [NAME], user = 'a') {
    let answers: unknown[] = [];
    resolver.track(user, (answer) => (answers = names.map(answer)));
    return answers;
  }
  return {
    resolver,
    state,
    ask,
    waits: () => [...timers].map(({ ms }) => ms),
    async settled(names?: string[], user?: string) {
      ask(names, user);
      await setImmediate();
      return ask(names, user);
    },
    async refreshWith(lookUp: LookUp) {
      state.lookUp = lookUp;
      state.changed.clear();
      for (const timer of [...timers]) if (timers.delete(timer)) timer.task();
      await setImmediate();
    },
  };
}

test.each([
  [[], NAME],
  [['vendor.example'], 'evilvendor.example'],
  [['vendor.example'], 'vendor.example.net'],
  [['.vendor.example'], 'vendor.example'],
])('with the domains %j, %s is never looked up', async (domains, name) => {
  const { settled, state } = start(only4(['192.0.2.1']), domains);
  expect(await settled([name])).toEqual(['forbidden']);
  expect(state.asked).toEqual([]);
});

test.each([
  [0, 1000],
  [30, 30_000],
  [86_400, 3_600_000],
])('a TTL of %d is refreshed after %d ms', async (ttl, wait) => {
  const { settled, waits } = start(only4(['192.0.2.1'], ttl));
  await settled();
  expect(waits()).toEqual([wait]);
});

test('users share one look-up, hear only of changes, and end it when the last leaves', async () => {
  const { ask, settled, state, waits, refreshWith } = start(only4(['192.0.2.1', '192.0.2.2']));
  await settled([NAME], 'a');
  await settled([NAME], 'b');
  expect(state.asked).toHaveLength(2);
  await refreshWith(only4(['192.0.2.2', '192.0.2.1']));
  expect([...state.changed]).toEqual([]);
  await refreshWith(only4(['192.0.2.3']));
  expect([...state.changed]).toEqual(['a', 'b']);
  ask([], 'a');
  expect(waits()).toHaveLength(1);
  ask([], 'b');
  expect(waits()).toEqual([]);
});

test('failures keep the last answer, and back off to ten seconds', async () => {
  const { ask, resolver, settled, waits, refreshWith } = start(only4(['192.0.2.1']));
  await settled();
  const seen: number[] = [];
  for (const lookUp of [only4([]), ...Array(5).fill(() => failure('ESERVFAIL'))]) {
    await refreshWith(lookUp);
    expect(ask()).toEqual([['192.0.2.1']]);
    seen.push(...waits());
  }
  expect(seen).toEqual([1000, 2000, 4000, 8000, 10_000, 10_000]);
  expect(resolver.problemsOf('a')).toEqual([expect.stringContaining(`${NAME} failed (ESERVFAIL)`)]);
  await refreshWith(only4(['192.0.2.2']));
  expect([ask(), resolver.problemsOf('a')]).toEqual([[['192.0.2.2']], []]);
});

test('a failed AAAA query counts only when it would lose an address', async () => {
  const answering =
    (four: string, six?: string): LookUp =>
    async (_name, family) =>
      family === 4 ? [{ address: four, ttl: 30 }] : six ? [{ address: six, ttl: 30 }] : failure('ESERVFAIL');
  const { ask, settled, refreshWith } = start(answering('192.0.2.1'));
  expect(await settled()).toEqual([['192.0.2.1']]);
  await refreshWith(answering('192.0.2.1', '2001:DB8:0::1'));
  await refreshWith(answering('192.0.2.2'));
  expect(ask()).toEqual([['192.0.2.1', '2001:db8::1']]);
});

test('addresses that mean something only on one host are dropped', async () => {
  const { settled } = start(only4(['127.0.0.1', '169.254.0.1', '0.0.0.0', '10.0.0.1']));
  expect(await settled()).toEqual([['10.0.0.1']]);
});

test('a huge answer is cut to the same addresses, in whatever order it comes', async () => {
  const addresses = Array.from({ length: 250 }, (_, it) => `192.0.2.${it}`);
  const { settled, state, refreshWith } = start(only4(addresses));
  expect((await settled())[0]).toHaveLength(RESOLVER_LIMITS.addresses);
  await refreshWith(only4(addresses.toReversed()));
  expect([...state.changed]).toEqual([]);
});

test('few names are asked at once, and one that is dropped meanwhile is never asked', async () => {
  let answer = () => {};
  const held = new Promise<void>((resolve) => (answer = resolve));
  const { ask, resolver, settled, state } = start((name, family) =>
    held.then(() => only4(['192.0.2.1'])(name, family)),
  );
  await settled(namesOf('a', 100));
  expect(state.asked).toHaveLength(2 * RESOLVER_LIMITS.atOnce);
  expect(resolver.isQuiet).toBe(false);
  ask(namesOf('a', 20));
  answer();
  await setImmediate();
  expect(state.asked).toHaveLength(2 * 20);
  expect(resolver.isQuiet).toBe(true);
});

test("one user's limit costs only that user", async () => {
  const { resolver, settled } = start(only4(['192.0.2.1']));
  const answers = await settled(namesOf('a', RESOLVER_LIMITS.namesPerUser + 5));
  expect(answers.filter(Array.isArray)).toHaveLength(RESOLVER_LIMITS.namesPerUser);
  expect(resolver.problemsOf('a')).toEqual([expect.stringContaining('at most 1000 DNS names')]);
  expect([await settled([NAME], 'b'), resolver.problemsOf('b')]).toEqual([[['192.0.2.1']], []]);
});

test('a user past the limit of all names is told when there is room', async () => {
  const { ask, resolver, settled, state } = start(only4(['192.0.2.1']));
  const { names, namesPerUser } = RESOLVER_LIMITS;
  for (let it = 0; it < names / namesPerUser; it++) await settled(namesOf(`u${it}`, namesPerUser), `u${it}`);
  expect(await settled([NAME], 'late')).toEqual(['failed']);
  state.changed.clear();
  ask([], 'u0');
  expect([...state.changed]).toEqual(['late']);
  expect([await settled([NAME], 'late'), resolver.problemsOf('late')]).toEqual([[['192.0.2.1']], []]);
});

test('stopping cancels every refresh, that of a look-up in flight too', async () => {
  const { ask, resolver, settled, waits } = start(only4(['192.0.2.1']));
  await settled();
  ask(namesOf('b', 1), 'b');
  resolver.stop();
  await setImmediate();
  expect(waits()).toEqual([]);
});
