import { AzureHistory } from './azure-history.ts';

// AZURE_SEEDS=1000 plays more.
const seeds = Array.from({ length: Number(process.env.AZURE_SEEDS ?? 24) }, (_, index) => index + 1);

test('random histories on Azure keep every promise', async () => {
  const seen = new Set<string>();
  for (const seed of seeds) {
    const history = await new AzureHistory(seed).play();
    for (const feature of history.seen) seen.add(feature);
    if (history.violations.length > 0)
      throw new Error([...history.trace, `seed ${seed}`, ...history.violations].join('\n'));
  }
  expect([...seen]).toEqual(
    expect.arrayContaining([
      ...['throttled', 'unavailable', 'denied', 'pending', 'lost', 'silent', 'late'].map((fault) => `${fault} Put`),
      ...['stale ETag', 'crash between writes', 'foreign record', 'change of type', 'old claim beside the new'],
    ]),
  );
}, 3_600_000);

test('the histories notice a provider that writes data before its marker', async () => {
  const swapping = (provider) => {
    const apply = provider.apply.bind(provider);
    provider.apply = async (zone, changes, caller) => {
      await apply(
        zone,
        changes.filter(({ markerOf }) => !markerOf),
        caller,
      );
      return apply(
        zone,
        changes.filter(({ markerOf }) => markerOf),
        caller,
      );
    };
    return provider;
  };
  expect((await new AzureHistory(1, swapping).play()).violations[0]).toContain('lacks its marker');
});
