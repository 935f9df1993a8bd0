// Writes dist/, which runs on its own: it is the content of both the npm package and the image.
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { bundle } from './build/bundle.js';
import { bundledLibraries } from './build/libraries.js';
import { noticesFor } from './build/notices.js';
import { sbomOf } from './build/sbom.js';

const { files, metafiles } = await bundle();
rmSync('dist', { recursive: true, force: true });
mkdirSync('dist/chunks', { recursive: true });
for (const { path, text } of files) writeFileSync(path, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });

const writeJson = (path, value) => writeFileSync(path, `${JSON.stringify(value, null, 2)}\n`);
const { name, version, description, license, engines, bin } = JSON.parse(readFileSync('package.json', 'utf8'));
const product = { name, version, description, license };
const commands = Object.fromEntries(Object.keys(bin).map((command) => [command, 'poddns.js']));
// It lists no dependencies, because they are in the bundle.
writeJson('dist/package.json', { ...product, type: 'commonjs', engines, bin: commands });
for (const file of ['LICENSE', 'README.md']) copyFileSync(file, `dist/${file}`);

const libraries = bundledLibraries(metafiles);
writeFileSync('dist/THIRD-PARTY-NOTICES.txt', noticesFor(libraries));
writeJson('dist/sbom.cdx.json', sbomOf(product, libraries));
// Some image scanners ignore an SBOM unless told to read it, but find libraries by their package.json.
for (const { name, version, license } of libraries) {
  mkdirSync(`dist/libraries/${name}@${version}`, { recursive: true });
  writeJson(`dist/libraries/${name}@${version}/package.json`, { name, version, license });
}
