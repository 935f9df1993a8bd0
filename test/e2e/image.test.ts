import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { builtImage, IMAGE_BUILD_TIMEOUT_MS, startInImage, type Image } from '../lab/image.ts';
import { labDir, outputOf, tempDir } from '../lab/process.ts';

// install.test.ts runs this image as the chart's pods, against the lab's cluster and BIND.

let image: Image;
beforeAll(async () => {
  image = await builtImage();
}, IMAGE_BUILD_TIMEOUT_MS);

const run = (command, options?) => startInImage(image, command, options).exited;
const fileOf = (path) => readFileSync(join(image.root, path), 'utf8');
/** Evaluates an expression under the entry point's Node flags. */
const evaluate = async (expression) => (await run([...image.config.Entrypoint.slice(0, -1), '-p', expression])).stdout;

test('the entry point takes a command', async () => {
  const input = readFileSync('docs/examples/kafka.yaml', 'utf8');
  expect(await run([...image.config.Entrypoint, 'records', '--filename=-', '--output=zone'], { input })).toEqual({
    code: 0,
    stdout: expect.stringMatching(/^kafka-0\.\S+\s+\d+\s+IN\s+A\s/m),
    stderr: '',
  });
});

test('poddns is on PATH, for kubectl exec', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(await run(['poddns', '--version'])).toMatchObject({ code: 0, stdout: `${version}\n` });
});

test('it runs unprivileged', async () => {
  expect(await evaluate('[process.getuid(), process.getgid()].join()')).toBe('65532,65532\n');
});

test('every chunk loads, with no node_modules', async () => {
  const loadAll = `for (const name of fs.readdirSync('/app/chunks')) require('/app/chunks/' + name)`;
  expect(await run(['node', '-e', loadAll])).toMatchObject({ code: 0 });
});

test('the heap is sized from the memory that Node is allowed', async () => {
  const allowed = 'Math.min(process.constrainedMemory() || Infinity, os.totalmem())';
  const share = Number(await evaluate(`v8.getHeapStatistics().heap_size_limit / ${allowed}`));
  expect(share).toBeGreaterThan(0.65);
  expect(share).toBeLessThan(0.85);
});

test.each(['LICENSE', 'THIRD-PARTY-NOTICES.txt', 'sbom.cdx.json'])('it has the same %s as a local build', (name) => {
  expect(fileOf(`app/${name}`)).toBe(readFileSync(`dist/${name}`, 'utf8'));
});

test("Syft's default scan of an image finds every library of the SBOM", async () => {
  const scan = ['scan', `dir:${image.root}/app`, '--override-default-catalogers=image', '--output=purls', '--quiet'];
  const env = { PATH: process.env.PATH, HOME: tempDir('syft'), SYFT_CHECK_FOR_APP_UPDATE: 'false' };
  const found = await outputOf('unshare', ['--net', join(labDir, 'syft/bin/syft'), ...scan], { env });
  const { metadata, components } = JSON.parse(fileOf('app/sbom.cdx.json'));
  expect(found.trim().split('\n').sort()).toEqual([metadata.component, ...components].map(({ purl }) => purl).sort());
});
