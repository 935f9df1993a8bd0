import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { outputOf, tempDir } from '../lab/process.ts';

/** Fails, with the difference, unless `npm run generate` would leave these files as they are. */
export async function expectCurrent(paths: string[]): Promise<void> {
  const out = tempDir('generated');
  await outputOf(process.execPath, ['--import=tsx', 'scripts/generate.ts', `--out=${out}`, ...paths], {
    env: process.env,
  });
  for (const path of paths) expect(readFileSync(path, 'utf8')).toBe(readFileSync(join(out, path), 'utf8'));
}
