import { keyOf } from '../../src/dns/record-set.ts';
import { playHistory } from '../model/history.ts';
import { playSharing } from '../model/sharing.ts';

const seeds = (count) => Array.from({ length: count }, (_, index) => index + 1);

async function playAll(play, count) {
  const failures = [];
  const seen = new Set();
  for (const seed of seeds(count)) {
    const outcome = await play(seed);
    for (const feature of outcome.seen) seen.add(feature);
    if (outcome.violations.length > 0) failures.push(`seed ${seed}: ${outcome.violations[0]}`);
  }
  return { failures, seen: [...seen] };
}

/** The first violation of the given kind that a broken part causes. */
async function caught(play, sabotage, promise) {
  for (const seed of seeds(100)) {
    const violation = (await play(seed, sabotage)).violations.find((it) => it.includes(promise));
    if (violation) return violation;
  }
  return undefined;
}

const rewriting = (rewrite) => ({
  provider: (provider) => ({
    ...provider,
    apply: async (zone, changes, caller) => {
      const read = () => provider.readNames(zone, [...new Set(changes.map(({ key }) => key.name))], caller);
      return provider.apply(zone, await rewrite(changes, read), caller);
    },
  }),
});

const overriding = (overrides) => ({
  source: (source) =>
    new Proxy(source, {
      get(target, member) {
        const value = overrides(source)[member] ?? target[member];
        return typeof value === 'function' ? value.bind(target) : value;
      },
    }),
});

const withoutPreconditions = rewriting(async (changes, read) => {
  const current = new Map((await read()).map((set) => [keyOf(set), set]));
  return changes.filter((it) => it.before !== it.after).map((it) => ({ ...it, before: current.get(keyOf(it.key)) }));
});

const isInDoubt = (source, key) =>
  ['ip-families', 'traget', 'controller'].some((it) => source.service(key)?.annotations[`poddns/${it}`]);

/** The rule of the first release: from the moment of a typo or a hold, what happens to the pods is not seen. */
const keepingInDoubt = {
  source: (source) => {
    const lastSeen = new Map();
    const frozen = (key, id, read) => {
      if (!isInDoubt(source, key) || !lastSeen.has(id)) lastSeen.set(id, read());
      return lastSeen.get(id);
    };
    return overriding(() => ({
      slices: (key) => frozen(key, key, () => source.slices(key)),
      pod: (service, name, uid) => frozen(service.key, uid, () => source.pod(service, name, uid)),
    })).source(source);
  },
};

const reversedAges = new WeakMap();
const newestFirst = overriding((source) => ({
  service(key) {
    const service = source.service(key);
    if (service && !reversedAges.has(service)) reversedAges.set(service, { ...service, createdAt: -service.createdAt });
    return service && reversedAges.get(service);
  },
}));

describe('random histories', () => {
  test('of the controller keep every promise', async () => {
    const { failures, seen } = await playAll(playHistory, 120);
    expect(failures).toEqual([]);
    const features = [
      ...['conditional', 'atomic', 'stepwise'].map((kind) => `${kind} provider`),
      ...['throttled', 'refused', 'lost', 'silent', 'partial'].map((fault) => `${fault} request`),
      ...['dropped', 'expired', 'silent', 'lagging'].map((fault) => `${fault} watch`),
      ...['conflict', 'held', 'failed'].map((kind) => `reported ${kind}`),
      ...['crash in mid-request', 'change of leader', 'parking', 'change of type'],
      ...['merged Services', 'contested hostname', 'adoption', 'upsert-only policy', 'create-only policy'],
      ...['records kept through a typo', 'records of a held Service', 'bad value on a pod'],
      ...['dangling endpoint', 'reused address', 'nested hostnames', 'hostname outside its domains'],
      ...['pod-name', 'txt', 'set-identifier', 'resolve', 'tll'].map((key) => `annotation ${key}`),
    ];
    expect(seen).toEqual(expect.arrayContaining(features));
  });

  test('of three owners that share a name lose no value, keep none of a departed owner, and come to rest', async () => {
    const { failures, seen } = await playAll(playSharing, 60);
    expect(failures).toEqual([]);
    const features = ['conditional provider', 'atomic provider', 'crash in mid-request', 'differing TTLs'];
    expect(seen).toEqual(
      expect.arrayContaining([
        ...features,
        'union over the cap',
        'equal values',
        'leaving',
        'purge',
        'room made for a newcomer',
        "another owner's parking replaced",
      ]),
    );
  });

  test('replay exactly from their seed', async () => {
    expect((await playHistory(7)).trace).toEqual((await playHistory(7)).trace);
  });
});

describe('the model catches', () => {
  const strayAddress = (it) =>
    it.key.type === 'A' && it.after && !it.before ? { ...it, after: { ...it.after, values: ['10.9.9.9'] } } : it;
  const forgetsDeletions = (it) => (it.after ? it : { ...it, after: it.before });

  test.each([
    ['a provider that drops preconditions', withoutPreconditions, 'a foreign record changed'],
    ['a provider that drops markers', rewriting((all) => all.filter((it) => !it.markerOf)), 'lacks its marker'],
    ['a provider that makes up an address', rewriting((all) => all.map(strayAddress)), 'never had that address'],
    ['a provider that never deletes', rewriting((all) => all.map(forgetsDeletions)), 'after quiet'],
    [
      'a source that takes an unread list of Services for an empty one',
      overriding(() => ({ hasSynced: true, absence: () => 'confirmed' })),
      'a wanted record was lost',
    ],
    [
      'a source that takes an unseen Pod for no pod',
      overriding((source) => ({
        slices: (key) =>
          source.slices(key).map((slice) => {
            const isSeen = ({ podName, podUid }) => source.pod(source.service(key) ?? {}, podName)?.uid === podUid;
            return { ...slice, endpoints: slice.endpoints.filter(isSeen) };
          }),
      })),
      'a wanted record was lost',
    ],
    ['a controller that leaves the records of a Service in doubt as they are', keepingInDoubt, 'a wrong address'],
    [
      'a controller that drops the records of a Service in doubt',
      overriding((source) => ({
        slices: (key) => source.slices(key).map((it) => (isInDoubt(source, key) ? { ...it, endpoints: [] } : it)),
      })),
      'doubt lost a true value',
    ],
    ['a controller that lets the newest Service have a hostname', newestFirst, 'passed to the wrong namespace'],
  ])('%s', async (_, sabotage, promise) => {
    expect(await caught(playHistory, sabotage, promise)).toContain(promise);
  });

  test('owners that overwrite a shared set', async () => {
    expect(await caught(playSharing, withoutPreconditions, 'was lost')).toMatch(/^a value of \w was lost/);
  });

  test('a provider whose TTLs never settle', async () => {
    let ttl = 100;
    const provider = (real) => ({ ...real, storedForm: (_zone, set) => ({ ...set, ttl: ttl++ }) });
    const { violations } = await playHistory(1, { provider });
    expect(violations.join('\n')).toContain('after quiet, writes go on');
  });
});
