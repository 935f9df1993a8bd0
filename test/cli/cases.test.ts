import { readdirSync, readFileSync } from 'node:fs';
import { runPoddns } from '../lab/poddns.ts';

// A case's comments say what must come out: `expect` a record, `notice` a word on stderr (or none), `error` a
// word of the refusal. `flags` are added to the command.
const files = ['core', 'names', 'reports'].flatMap((folder) =>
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
  expect(code).toBe(said('error').length > 0 ? 2 : 0);
  for (const word of said('error')) expect(stderr).toContain(word);
  expect(stdout.split('\n').filter(Boolean).sort()).toEqual(said('expect').sort());
  for (const word of said('notice')) expect(stderr).toEqual(word === 'none' ? '' : expect.stringContaining(word));
});

test('one cause is one notice for a Service', async () => {
  const { stderr } = await runPoddns(['records', '-f', 'test/cases/reports/node-address-srv-noise.yaml']);
  expect(stderr.trim().split('\n')).toHaveLength(1);
});
