// Builds, then writes the files of a release into release/.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';

const { name, version } = JSON.parse(readFileSync('package.json', 'utf8'));

function run(program, ...args) {
  try {
    execFileSync(program, args, { stdio: ['ignore', 'ignore', 'inherit'] });
  } catch (error) {
    console.error(error.code === 'ENOENT' ? `${program} is missing; install it and put it on PATH.` : error.message);
    rmSync('release', { recursive: true, force: true });
    process.exit(1);
  }
}

rmSync('release', { recursive: true, force: true });
mkdirSync('release/chart', { recursive: true });
// Helm and npm both name their archive poddns-VERSION.tgz, so the chart has a folder of its own.
run(
  'helm',
  'package',
  'charts/poddns',
  `--version=${version}`,
  `--app-version=${version}`,
  '--destination=release/chart',
);
run(process.execPath, 'scripts/build.js');
run('npm', 'pack', './dist', '--pack-destination=release', '--loglevel=warn');
copyFileSync('dist/sbom.cdx.json', `release/${name}-${version}.cdx.json`);

const files = readdirSync('release', { recursive: true }).filter((path) => path !== 'chart');
const checksumOf = (path) =>
  createHash('sha256')
    .update(readFileSync(`release/${path}`))
    .digest('hex');
writeFileSync(
  'release/SHA256SUMS',
  files
    .sort()
    .map((path) => `${checksumOf(path)}  ${path}\n`)
    .join(''),
);
for (const path of [...files, 'SHA256SUMS']) console.log(`release/${path}`);
