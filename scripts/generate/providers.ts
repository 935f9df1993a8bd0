import { readdirSync } from 'node:fs';

/** The list of providers, so that adding one is adding its folder. */
export function providerIndex(): string {
  const folders = readdirSync('providers', { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => name)
    .sort();
  return `// Generated from the folders beside this file by \`npm run generate\`.
import type { ProviderDefinition } from '../src/provider/definition.ts';
${folders.map((name) => `import { definition as ${name} } from './${name}/definition.ts';`).join('\n')}

export const PROVIDERS: readonly ProviderDefinition[] = [${folders.join(', ')}];
`;
}
