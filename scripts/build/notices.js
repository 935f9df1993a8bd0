import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const LEGAL_FILE = /^(licen[cs]e|copying|copyright|notice|third-?party-?notice)/i;
const RULE = '='.repeat(80);

/** The text of THIRD-PARTY-NOTICES.txt: every licence and notice file of these libraries. */
export function noticesFor(libraries) {
  const sections = libraries.map(
    (library) =>
      `${RULE}\n${library.name} ${library.version} (${library.license})\n${RULE}\n\n${legalTextOf(library)}\n`,
  );
  return ['poddns includes code from the libraries below, each under its own licence.\n', ...sections].join('\n');
}

function legalTextOf({ folder, license, author }) {
  const texts = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && LEGAL_FILE.test(entry.name))
    .map(({ name }) => readFileSync(join(folder, name), 'utf8').trim());
  if (texts.length > 0) return texts.join('\n\n');
  return `${author ? `By ${author}. ` : ''}Its package has no licence file, and declares the licence ${license}.`;
}
