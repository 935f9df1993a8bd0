import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runPoddns } from '../lab/poddns.ts';
import { tempDir } from '../lab/process.ts';

test('V8 accepts the code that the build compiled', async () => {
  const spy = join(tempDir(), 'spy.cjs');
  writeFileSync(
    spy,
    `const { prototype } = require('node:vm').Script;
    const run = prototype.runInThisContext;
    prototype.runInThisContext = function () {
      console.error('rejected:', this.cachedDataRejected);
      return run.call(this);
    };`,
  );
  const { code, stderr } = await runPoddns(['--version'], { nodeArgs: ['--require', spy] });
  expect({ code, stderr }).toEqual({ code: 0, stderr: 'rejected: false\n' });
});

test('the bundle is ASCII, since it is read as Latin-1', () => {
  expect(readFileSync('dist/main.js').findIndex((byte) => byte > 0x7f)).toBe(-1);
});
