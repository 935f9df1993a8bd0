import { runPoddns } from '../lab/poddns.ts';
import { tempDir } from '../lab/process.ts';

const DIFF = ['diff', '--filename=docs/examples/kafka.yaml', '--domain-filter=example.com', '--txt-owner-id=test'];
const planned = { code: 1, stdout: expect.stringContaining('kafka-0.') };

test('two different providers are refused', async () => {
  expect(await runPoddns([...DIFF, '--provider=rfc2136', '--provider=cloudflare'])).toEqual({
    code: 2,
    stdout: '',
    stderr: 'error: --provider is given more than once; choose one, and run another poddns for each other provider.\n',
  });
});

test.each([
  ['the same provider twice', ['--provider=zonefile', '--provider=ZoneFile'], {}],
  ['a flag over the environment', ['--provider=zonefile'], { PODDNS_PROVIDER: 'cloudflare' }],
  ['--zonefile-dir alone', [], {}],
])('%s chooses zonefile', async (_, flags, env) => {
  expect(await runPoddns([...DIFF, `--zonefile-dir=${tempDir()}`, ...flags], { env })).toMatchObject(planned);
});

test('a chosen zonefile provider asks for its folder', async () => {
  const { code, stderr } = await runPoddns([...DIFF, '--provider=zonefile']);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('set --zonefile-dir') });
});

test.each([[[]], [['--provider=']], [['--rfc2136-host=127.0.0.1']]])(
  'with %j the provider is missing',
  async (flags) => {
    const { code, stderr } = await runPoddns([...DIFF, ...flags]);
    expect({ code, stderr }).toEqual({
      code: 2,
      stderr: expect.stringMatching(/^error: --provider is missing.*rfc2136/),
    });
  },
);

test('check reports a missing provider, and goes on to the other checks', async () => {
  const { code, stdout } = await runPoddns(['check']);
  expect(code).toBe(2);
  for (const part of ['--provider is missing', '--txt-owner-id', 'Cannot reach']) expect(stdout).toContain(part);
});
