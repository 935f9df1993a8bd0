import { Spec, Validation } from '@cyclonedx/cyclonedx-library';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { runPoddns } from '../lab/poddns.ts';
import { tempDir } from '../lab/process.ts';

const read = (path) => readFileSync(path, 'utf8');
const sbom = JSON.parse(read('dist/sbom.cdx.json'));
const lock = JSON.parse(read('package-lock.json'));
const providers = readdirSync('providers', { withFileTypes: true }).flatMap((it) => (it.isDirectory() ? it.name : []));

describe('a command loads only what it uses', () => {
  /** Runs a command, and returns what names the chunks that it loaded: a source file, or a provider's folder. */
  async function loadedBy(args, code = 0) {
    const folder = tempDir();
    const [spy, list] = [join(folder, 'spy.cjs'), join(folder, 'loaded')];
    const save = `require('node:fs').writeFileSync(${JSON.stringify(list)}, Object.keys(require.cache).join('\\n'))`;
    writeFileSync(spy, `process.on('exit', () => ${save});`);
    expect(await runPoddns(args, { nodeArgs: ['--require', spy] })).toMatchObject({ code });
    const chunks = read(list).match(/^.*\/chunks\/.*/gm) ?? [];
    // The chunks that are named only "chunk" hold what several others share.
    return chunks.map((path) => basename(path).replace(/(-[A-Z\d]{8})?\.js$/, '')).filter((name) => name !== 'chunk');
  }
  const manifests = '--filename=docs/examples/kafka.yaml';

  test('help loads no command', async () => {
    expect(await loadedBy(['diff', '--help'])).toEqual([]);
  });

  test('records -f loads no provider and no API client', async () => {
    const loaded = await loadedBy(['records', manifests]);
    expect(loaded).toContain('records');
    expect(loaded.filter((name) => [...providers, 'http-api', 'run'].includes(name))).toEqual([]);
  });

  test('reaching a cluster loads no library for proxies or logins', async () => {
    const loaded = await loadedBy(['records'], 2);
    expect(loaded).toContain('http-api');
    expect(loaded.filter((name) => /jsonpath|fetch|openid|socks/.test(name))).toEqual([]);
  });

  test('diff loads only the chosen provider', async () => {
    const zone = [`--zonefile-dir=${tempDir()}`, '--domain-filter=example.com', '--txt-owner-id=test'];
    const loaded = await loadedBy(['diff', manifests, ...zone], 1);
    expect(loaded.filter((name) => providers.includes(name))).toEqual(['zonefile']);
  });
});

describe('at the end of a command', () => {
  const runAfter = (script) => {
    const preload = join(tempDir(), 'preload.cjs');
    writeFileSync(preload, script);
    return runPoddns(['records', '--filename=docs/examples/kafka.yaml'], { nodeArgs: ['--require', preload] });
  };

  test('Node ends by itself, because process.exit() can hang', async () => {
    const result = await runAfter(`process.on('beforeExit', () => console.error('ended by itself'))`);
    expect(result).toMatchObject({ code: 0, stderr: 'ended by itself\n' });
  });

  test('a handle that is left open does not keep the process alive', async () => {
    expect(await runAfter('setInterval(() => {}, 1000)')).toMatchObject({ code: 0, stderr: '' });
  });
});

describe('the libraries in the bundle', () => {
  const names = sbom.components.map(({ name }) => name);

  test('are listed in a valid CycloneDX SBOM', async () => {
    const validator = new Validation.JsonStrictValidator(Spec.Version.v1dot6);
    expect(await validator.validate(JSON.stringify(sbom))).toBeNull();
    expect(await validator.validate(JSON.stringify({ ...sbom, components: [{ name: 'no type' }] }))).not.toBeNull();
  });

  test('include every dependency, so that none is unused', () => {
    expect(Object.keys(JSON.parse(read('package.json')).dependencies).filter((it) => !names.includes(it))).toEqual([]);
  });

  test('are all seen by `npm audit --omit=dev`', () => {
    const audited = Object.entries<{ name?; version; dev? }>(lock.packages)
      .filter(([, { dev }]) => !dev)
      .map(([path, { name, version }]) => `${name ?? path.split('node_modules/').at(-1)}@${version}`);
    const bundled = sbom.components.map(({ name, version }) => `${name}@${version}`);
    expect(bundled.filter((library) => !audited.includes(library))).toEqual([]);
  });

  test('each have a notice', () => {
    const notices = read('dist/THIRD-PARTY-NOTICES.txt');
    for (const { name, version } of sbom.components) expect(notices).toContain(`\n${name} ${version} (`);
    expect(notices).toContain(read('node_modules/commander/LICENSE').trim());
  });

  test('have licences that ask only for a notice', () => {
    const permissive = /^(MIT|ISC|Apache-2\.0|0BSD|BSD-[23]-Clause|BlueOak-1\.0\.0)$/;
    const isPermissive = (expression) => expression.split(/ OR |[()]/).some((it) => permissive.test(it));
    expect(sbom.components.filter(({ licenses }) => !isPermissive(licenses[0].expression))).toEqual([]);
  });
});

test('the lock file names no registry, so that it installs from any', () => {
  expect(Object.keys(lock.packages).filter((path) => lock.packages[path].resolved)).toEqual([]);
});
