import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from 'esbuild';
import { node24Path, startProcess, tempDir } from '../lab/process.ts';

const GIVE_UP_MS = 30_000;

/** Ends with a heap of the given size, while V8 is compiling on its other threads. */
const BUSY_TO_THE_END = `
  module.exports.tuneV8();
  require('node:v8').setFlagsFromString('--semi-space-growth-factor=1');
  const steps = Array.from({ length: 40 }, (_, step) => 'sum = (sum * ' + (step + 3) + ' + (it.a > sum ? 2 : 1)) | 0;');
  const functions = Array.from({ length: 30 }, (_, seed) => Function('it', 'let sum = ' + seed + ';' + steps.join('') + 'return sum'));
  const argument = { a: 1 };
  const callEach = (times) => { for (const call of functions) for (let time = 0; time < times; time++) call(argument); };
  callEach(350);
  globalThis.kept = Array.from({ length: Number(process.argv[2]) }, (_, index) => ({ index, pair: [index, index] }));
  callEach(250);
  process.exit(0);`;

test("with poddns's V8 settings, the image's Node exits however full its heap is", async () => {
  const script = join(tempDir(), 'busy.cjs');
  const settings = transformSync(readFileSync('src/cli/v8-settings.ts', 'utf8'), { loader: 'ts', format: 'cjs' });
  writeFileSync(script, settings.code + BUSY_TO_THE_END);
  for (let objects = 50_000; objects <= 350_000; objects += 7500) {
    const program = startProcess(node24Path(), [script, String(objects)]);
    const deadline = setTimeout(() => program.signal('SIGKILL'), GIVE_UP_MS);
    const { code } = await program.exited;
    clearTimeout(deadline);
    expect({ objects, code }).toEqual({ objects, code: 0 });
  }
});
