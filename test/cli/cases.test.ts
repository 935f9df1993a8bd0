import { readdirSync, readFileSync } from 'node:fs';
import { runPoddns } from '../lab/poddns.ts';

// A case's comments say what must come out: `expect` a record, `notice` a word on stderr (or none), `flags`.
const files = ['core', 'names'].flatMap((folder) =>
  readdirSync(`test/cases/${folder}`).map((file) => `test/cases/${folder}/${file}`),
);

test.each(files)('%s gives its records', async (file) => {
  const said = (key) =>
    [...readFileSync(file, 'utf8').matchAll(new RegExp(`^# ${key}: (.*)$`, 'gm'))].map((match) => match[1]);
  const { code, stdout, stderr } = await runPoddns([
    'records',
    '-f',
    file,
    '-o',
    'zone',
    ...said('flags').flatMap((it) => it.split(' ')),
  ]);
  expect(code).toBe(0);
  expect(stdout.trim().split('\n').sort()).toEqual(said('expect').sort());
  for (const word of said('notice')) expect(stderr).toEqual(word === 'none' ? '' : expect.stringContaining(word));
});
