import {
  chmodSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { cleanEnvironment } from '../lab/poddns.ts';
import { node24Path, outputOf, runProcess, tempDir } from '../lab/process.ts';

const example = readFileSync('docs/examples/kafka.yaml', 'utf8');
const syncInto = (dir) => [
  'sync',
  '--filename=-',
  '--provider=zonefile',
  `--zonefile-dir=${dir}`,
  '--domain-filter=example.com',
  '--txt-owner-id=test',
];
const podRecord = /^kafka-0\.\S+\s+\d+\s+IN\s+A\s/m;

// npm keeps the user's registry and cache, but not the project that `npm run` points it at.
const npmEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_(local_)?prefix)/.test(name)),
);
const npm = (cwd, ...args) => outputOf('npm', [...args, '--prefer-offline', '--no-audit'], { cwd, env: npmEnv });

/** A new folder that finds the installed build tools in its parent, where npm cannot change them. */
function buildFolder() {
  const parent = tempDir('build');
  symlinkSync(realpathSync('node_modules'), join(parent, 'node_modules'));
  mkdirSync(join(parent, 'poddns'));
  return join(parent, 'poddns');
}

describe('the committed tree', () => {
  let clone;
  beforeAll(async () => {
    clone = buildFolder();
    await outputOf('git', ['clone', '--quiet', resolve('.'), clone], { env: process.env });
  });

  const tarball = async () => {
    await npm(clone, 'pack');
    return join(
      clone,
      readdirSync(clone).find((name) => name.endsWith('.tgz')),
    );
  };

  test.each([
    ['npm pack', tarball],
    ['a git URL', () => `git+${pathToFileURL(clone)}`],
  ])(
    'installs from %s as poddns and as a kubectl plugin',
    async (_, source) => {
      const cwd = tempDir('user');
      writeFileSync(join(cwd, 'package.json'), '{}');
      await npm(cwd, 'install', await source());
      expect(readdirSync(join(cwd, 'node_modules')).filter((name) => !name.startsWith('.'))).toEqual(['poddns']);

      const bin = join(cwd, 'node_modules/.bin');
      const env = { ...(await cleanEnvironment()), PATH: [bin, dirname(process.execPath)].join(delimiter) };
      await outputOf(join(bin, 'poddns'), syncInto(cwd), { cwd, env, input: example });
      expect(readFileSync(join(cwd, 'example.com.zone'), 'utf8')).toMatch(podRecord);
      const records = ['poddns', 'records', '--filename=-', '--output=zone'];
      expect(await outputOf('kubectl', records, { cwd, env, input: example })).toMatch(podRecord);
      expect(await outputOf('kubectl', ['poddns', '--help'], { cwd, env })).toContain('Usage: kubectl poddns');
    },
    600_000,
  );
});

// No container engine is needed: the Dockerfile's own instructions are played in temporary folders.
describe("the image's files", () => {
  const [buildStage, lastStage] = readFileSync('Dockerfile', 'utf8')
    .split(/^FROM .*/m)
    .slice(1);
  const instructions = (stage, name) => [...stage.matchAll(new RegExp(`^${name} (.*)`, 'gm'))].map((match) => match[1]);
  const nodeFlags = JSON.parse(instructions(lastStage, 'ENTRYPOINT')[0]).slice(1, -1);
  const [uid, gid] = instructions(lastStage, 'USER')[0].split(':').map(Number);
  const user = process.getuid() === 0 ? { uid, gid } : {};
  // conda-forge's Node would look for this file where it was installed.
  const base = { OPENSSL_CONF: '/dev/null' };
  const nodes = {};
  let root, entry;

  beforeAll(async () => {
    const cwd = buildFolder();
    const context = readFileSync('.dockerignore', 'utf8').split('\n');
    for (const copy of instructions(buildStage, 'COPY')) {
      for (const source of copy.split(' ').slice(0, -1)) {
        expect(context).toContain(`!${source}`);
        cpSync(source, join(cwd, source), { recursive: true });
      }
    }
    for (const command of instructions(buildStage, 'RUN').filter((it) => !it.startsWith('npm ci'))) {
      await outputOf('sh', ['-c', command], { cwd, env: npmEnv });
    }

    root = tempDir('image');
    const [workdir] = instructions(buildStage, 'WORKDIR');
    for (const [, from, to] of instructions(lastStage, 'COPY').map((copy) => copy.split(' '))) {
      cpSync(from.replace(workdir, cwd), join(root, to), { recursive: true, verbatimSymlinks: true });
    }
    entry = join(root, JSON.parse(instructions(lastStage, 'ENTRYPOINT')[0]).at(-1));
    // The originals may be in a home folder that the image's user cannot enter.
    for (const [name, node] of Object.entries({ current: process.execPath, image: node24Path() })) {
      mkdirSync(join(root, name));
      await outputOf('cp', ['--dereference', '--parents', ...(await runtimeFiles(node)), join(root, name)]);
      nodes[name] = join(root, name, realpathSync(node));
    }
    await outputOf('chmod', ['-R', 'a+rX,a-w', root]);
  });
  afterAll(() => outputOf('chmod', ['-R', 'u+w', root]));

  /** A program, and the libraries that it loads from beside itself. */
  async function runtimeFiles(node) {
    const libraries = (await outputOf('ldd', [realpathSync(node)])).match(/\S*\/\.\.\/lib\/\S+/g) ?? [];
    return [realpathSync(node), ...libraries.map((path) => resolve(path))];
  }

  test.each([
    ['this Node', 'current', []],
    ['Node 24', 'image', nodeFlags],
  ])('run on %s from a read-only folder, unprivileged', async (_, node, flags) => {
    const zones = tempDir('zones');
    chmodSync(zones, 0o777);
    const options = { cwd: root, env: { ...base, HOME: root }, ...user };
    await outputOf(nodes[node], [...flags, entry, ...syncInto(zones)], { ...options, input: example });
    expect(readFileSync(join(zones, 'example.com.zone'), 'utf8')).toMatch(podRecord);

    const write = await runProcess(nodes[node], ['-e', 'fs.writeFileSync("x", "")'], options);
    expect(write.stderr).toContain('EACCES');
  });

  test.each(['current', 'image'])('need no other module on the %s Node', async (node) => {
    const script = `for (const name of fs.readdirSync('.')) if (/^(?!poddns|main).*\\.js$/.test(name)) require('./' + name);`;
    const result = await runProcess(nodes[node], ['-e', script], {
      cwd: dirname(entry),
      env: { ...base, ...(await cleanEnvironment()) },
      ...user,
    });
    expect(result).toMatchObject({ code: 0, stderr: '' });
  });

  test('put poddns on PATH, for kubectl exec', async () => {
    const folder = /^PATH=([^:]+)/.exec(instructions(lastStage, 'ENV')[0])[1];
    const env = { ...base, PATH: [join(root, folder), dirname(nodes.image)].join(delimiter) };
    const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
    expect(await outputOf('/bin/sh', ['-c', 'poddns --version'], { cwd: root, env, ...user })).toContain(version);
  });

  test('size the heap from the memory that Node is allowed', async () => {
    const share =
      'v8.getHeapStatistics().heap_size_limit / Math.min(process.constrainedMemory() || Infinity, os.totalmem())';
    const printed = Number(await outputOf(nodes.image, [...nodeFlags, '-p', share]));
    expect(printed).toBeGreaterThan(0.65);
    expect(printed).toBeLessThan(0.85);
  });
});
