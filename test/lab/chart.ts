import { loadAll } from 'js-yaml';
import type { Json } from './api.ts';
import { outputOf, tempDir } from './process.ts';

export const chartPath = 'charts/poddns';

/** The objects that `helm template` makes of these values. Needs no cluster. */
export async function renderChart(
  values: object,
  { release = 'poddns', namespace = 'poddns', chart = chartPath } = {},
): Promise<Json[]> {
  const args = ['template', release, chart, `--namespace=${namespace}`, '--values=-'];
  const text = await outputOf('helm', args, { input: JSON.stringify(values), env: { HOME: tempDir('helm') } });
  return loadAll(text).filter(Boolean);
}
