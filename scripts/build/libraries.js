import { readFileSync } from 'node:fs';

/** Matches the folder of the innermost installed package in a path. */
const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;

/** The libraries that have code in the bundle, from esbuild's metafiles. Each version of a library is listed once. */
export function bundledLibraries(metafiles) {
  const folders = metafiles
    .flatMap(({ outputs }) => Object.values(outputs))
    .flatMap(({ inputs }) => Object.entries(inputs))
    .filter(([, { bytesInOutput }]) => bytesInOutput > 0)
    .flatMap(([path]) => PACKAGE_FOLDER.exec(path)?.[0] ?? []);
  const libraries = new Map([...new Set(folders)].map(readLibrary).map((it) => [`${it.name}@${it.version}`, it]));
  return [...libraries.keys()].sort().map((key) => libraries.get(key));
}

function readLibrary(folder) {
  const { name, version, license, licenses, author } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
  // Old packages declare an object, or a list of objects.
  const declared = [license ?? licenses ?? []].flat().map((it) => it.type ?? it);
  if (declared.length === 0) throw new Error(`${name} declares no licence, so it cannot be shipped; use another.`);
  return { folder, name, version, license: declared.join(' OR '), author: author?.name ?? author };
}
