// Writes every generated file. Arguments, if any, choose files; --out puts them under another folder.
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { parseArgs } from 'node:util';
import { format, resolveConfig } from 'prettier';
import { chartReadme, valuesSchema } from './generate/chart-values.ts';
import { dashboard } from './generate/dashboard.ts';
import { flagReference } from './generate/flags.ts';
import { manifests } from './generate/manifests.ts';
import { providerIndex } from './generate/providers.ts';

// The manifests come last, since Helm reads the schema.
const generators: Record<string, () => string | Promise<string>> = {
  'providers/index.ts': providerIndex,
  'charts/poddns/values.schema.json': valuesSchema,
  'charts/poddns/README.md': chartReadme,
  'charts/poddns/files/dashboard.json': dashboard,
  'docs/flags.md': flagReference,
  ...manifests,
};

const { values, positionals } = parseArgs({
  options: { out: { type: 'string', default: '.' } },
  allowPositionals: true,
});
for (const path of positionals.length > 0 ? positionals : Object.keys(generators)) {
  if (!Object.hasOwn(generators, path)) {
    throw new Error(`${path} is not generated: choose from ${Object.keys(generators).join(', ')}.`);
  }
  const text = await format(await generators[path](), { ...(await resolveConfig(path)), filepath: path });
  const target = join(values.out, path);
  await mkdir(dirname(target), { recursive: true });
  await writeFile(target, text);
}
