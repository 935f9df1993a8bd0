import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { renderChart } from '../lab/chart.ts';
import { cleanEnvironment } from '../lab/poddns.ts';
import { outputOf, runProcess, tempDir, toolPath } from '../lab/process.ts';

const INSTALL_TIMEOUT_MS = 600_000;
const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
const example = readFileSync('docs/examples/kafka.yaml', 'utf8');
const podRecord = /^kafka-0\.\S+\s+\d+\s+IN\s+A\s/m;

// npm keeps the user's registry and cache, but not the project that `npm run` points it at.
const npmEnv = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_(local_)?prefix)/.test(name)),
  ),
  PATH: [dirname(toolPath('helm')), process.env.PATH].join(delimiter),
};
const npm = (cwd, ...args) => outputOf('npm', [...args, '--prefer-offline', '--no-audit'], { cwd, env: npmEnv });

let clone, release;
beforeAll(async () => {
  // The clone finds the installed packages in its parent, where npm cannot change them.
  const parent = tempDir('build');
  symlinkSync(realpathSync('node_modules'), join(parent, 'node_modules'));
  mkdirSync((clone = join(parent, 'poddns')));
  await outputOf('git', ['clone', '--quiet', resolve('.'), clone], { env: process.env });
  await npm(clone, 'run', 'release');
  release = join(clone, 'release');
});

/** Installs poddns in a new project, tries both of its commands, and returns the project's node_modules. */
async function installAndUse(source) {
  const cwd = tempDir('user');
  writeFileSync(join(cwd, 'package.json'), '{}');
  await npm(cwd, 'install', source);

  const bin = join(cwd, 'node_modules/.bin');
  const env = { ...(await cleanEnvironment()), PATH: [bin, dirname(process.execPath)].join(delimiter) };
  const sync = ['sync', '--filename=-', `--zonefile-dir=${cwd}`, '--domain-filter=example.com', '--txt-owner-id=test'];
  await outputOf(join(bin, 'poddns'), sync, { cwd, env, input: example });
  expect(readFileSync(join(cwd, 'example.com.zone'), 'utf8')).toMatch(podRecord);
  const records = ['poddns', 'records', '--filename=-', '--output=zone'];
  expect(await outputOf('kubectl', records, { cwd, env, input: example })).toMatch(podRecord);
  expect(await outputOf('kubectl', ['poddns', '--help'], { cwd, env })).toContain('Usage: kubectl poddns');
  return join(cwd, 'node_modules');
}

describe('a release of the committed tree', () => {
  test('has a package, a chart and an SBOM, with their checksums', async () => {
    const files = [`chart/poddns-${version}.tgz`, `poddns-${version}.cdx.json`, `poddns-${version}.tgz`];
    const checked = await outputOf('sha256sum', ['--check', 'SHA256SUMS'], { cwd: release });
    expect(checked).toBe(files.map((file) => `${file}: OK\n`).join(''));
  });

  test('has a package that installs nothing else, and holds the notices and the SBOM', async () => {
    const modules = await installAndUse(join(release, `poddns-${version}.tgz`));
    expect(readdirSync(modules).filter((name) => !name.startsWith('.'))).toEqual(['poddns']);
    const shipped = (name) => readFileSync(join(modules, 'poddns', name), 'utf8');
    expect(shipped('sbom.cdx.json')).toBe(readFileSync(join(release, `poddns-${version}.cdx.json`), 'utf8'));
    expect(shipped('THIRD-PARTY-NOTICES.txt')).toContain(readFileSync('node_modules/commander/LICENSE', 'utf8'));
    expect(shipped('LICENSE')).toBe(readFileSync('LICENSE', 'utf8'));
  });

  test("has a chart that runs this version's image", async () => {
    const values = { txtOwnerId: 'test', image: { repository: 'example.com/poddns' }, provider: { name: 'route53' } };
    const objects = await renderChart(values, { chart: join(release, `chart/poddns-${version}.tgz`) });
    const { spec } = objects.find(({ kind }) => kind === 'Deployment');
    expect(spec.template.spec.containers[0].image).toBe(`example.com/poddns:${version}`);
  });
});

test('a release without Helm says so, and leaves no files', async () => {
  const cwd = tempDir('release');
  writeFileSync(join(cwd, 'package.json'), readFileSync('package.json'));
  const result = await runProcess(process.execPath, [resolve('scripts/release.js')], { cwd, env: { PATH: cwd } });
  expect(result).toMatchObject({ code: 1, stderr: 'helm is missing; install it and put it on PATH.\n' });
  expect(existsSync(join(cwd, 'release'))).toBe(false);
});

test(
  'the committed tree installs from a git URL',
  async () => {
    const modules = await installAndUse(`git+${pathToFileURL(clone)}`);
    expect(readdirSync(join(modules, 'poddns/dist'))).toEqual(
      expect.arrayContaining(['THIRD-PARTY-NOTICES.txt', 'sbom.cdx.json']),
    );
  },
  INSTALL_TIMEOUT_MS,
);
