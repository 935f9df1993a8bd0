import { GONE } from '../../src/desired/objects.ts';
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

const hasAny = (names) => (source, key) => names.some((it) => source.service(key)?.annotations[`poddns/${it}`]);
const hasTypo = hasAny(['ip-families', 'traget']);
const isHeld = hasAny(['controller']);
const isInDoubt = (source, key) => hasTypo(source, key) || isHeld(source, key);
const hasDanglingEndpoint = (source, key) =>
  source.service(key) &&
  source
    .slices(key)
    .some(({ endpoints }) => endpoints.some((it) => source.pod(source.service(key), it.podName, it.podUid) === GONE));

/** The rule of the first release, "when in doubt, keep": while `hasDoubt` holds, no change to the pods is acted on. */
const keepingWhile = (hasDoubt) => ({
  source: (source) => {
    const lastSeen = new Map();
    const frozen = (key, id, read) => {
      if (!hasDoubt(source, key) || !lastSeen.has(id)) lastSeen.set(id, read());
      return lastSeen.get(id);
    };
    return overriding(() => ({
      slices: (key) => frozen(key, key, () => source.slices(key)),
      pod: (service, name, uid) => frozen(service.key, uid, () => source.pod(service, name, uid)),
    })).source(source);
  },
});

/** Reads a zone as if it had none of the sets that `isHidden` picks. */
const overlooking = (isHidden) => ({
  provider: (provider) => ({
    ...provider,
    readNames: async (...request) => (await provider.readNames(...request)).filter((set) => !isHidden(set)),
    listRecords: async (...request) => {
      const listing = await provider.listRecords(...request);
      return listing === 'unchanged' ? listing : { ...listing, sets: listing.sets.filter((set) => !isHidden(set)) };
    },
  }),
});

/** Stores other values than the wanted ones, the same each time, so that the controller is content. */
const storing = (type, rewrite) => ({
  provider: (provider) => ({
    ...provider,
    storedForm: (zone, set) =>
      provider.storedForm(zone, set.type === type ? { ...set, values: rewrite(set.values) } : set),
  }),
});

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
      ...['templated names', 'TXT records', 'set identifiers', 'resolved names', 'typo in a setting'],
      ...['reverse names', "a pod's own SRV", 'serving pod that is not ready', 'split horizon'],
      ...['name with a foreign record of another type', 'slices of a Service in doubt'],
      ...['LoadBalancer', 'NodePort', 'Ingress', 'HTTPRoute'].map((kind) => `exposed by ${kind}`),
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
  const wrongPorts = [{ name: 'pg', protocol: 'TCP', port: 1 }];
  const withWrongPort = (slice) => ({ ...slice, ports: wrongPorts });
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
    [
      'a controller that drops the records of a Service in doubt',
      overriding((source) => ({
        slices: (key) => source.slices(key).map((it) => (isInDoubt(source, key) ? { ...it, endpoints: [] } : it)),
      })),
      'doubt lost a true value',
    ],
    ['a controller that lets the newest Service have a hostname', newestFirst, 'passed to the wrong namespace'],
    [
      'a controller that ignores --namespace-domains',
      { flags: { 'namespace-domains': '*=example.com' } },
      '--namespace-domains was broken',
    ],
    [
      "a controller that overlooks other people's addresses",
      overlooking(({ values }) => values.includes('2001:db8::99') || values.includes('192.0.2.9')),
      "stands beside somebody else's record",
    ],
    ['SRV sets that lack a pod', storing('SRV', (values) => values.slice(0, 1)), 'SRV should be'],
    [
      'SRV values with the wrong port',
      overriding((source) => ({ slices: (key) => source.slices(key).map(withWrongPort) })),
      'SRV should be',
    ],
    ['reverse names that are never written', { flags: { 'create-ptr': 'false' } }, 'PTR should be'],
  ])('%s', async (_, sabotage, promise) => {
    expect(await caught(playHistory, sabotage, promise)).toContain(promise);
  });

  test.each([
    ['a name, through a typo', hasTypo, 'a wrong address: '],
    ['a name, for a held Service', isHeld, 'a wrong address: '],
    ['a name, beside a dangling endpoint', hasDanglingEndpoint, 'a wrong address: '],
    ['a slice', isInDoubt, 'a wrong address in a slice: '],
  ])('"when in doubt, keep" leaving a wrong address in %s', async (_, hasDoubt, promise) => {
    expect(await caught(playHistory, keepingWhile(hasDoubt), promise)).toContain(promise);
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
