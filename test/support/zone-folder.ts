import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runPoddns } from '../lab/poddns.ts';
import { tempDir } from '../lab/process.ts';
import { asYaml } from './manifests.ts';

/** Runs commands on manifests against a zone file of their own. */
export function zoneFolder() {
  const folder = tempDir('zones');
  const file = join(folder, 'example.com.zone');
  const flags = ['--zonefile-dir', folder, '--domain-filter', 'example.com', '--txt-owner-id', 'test'];
  return {
    folder,
    flags,
    run: (command: string, objects: object[], ...more: string[]) =>
      runPoddns([command, ...flags, '-f', '-', ...more], { input: asYaml(objects) }),
    text: () => readFileSync(file, 'utf8'),
    append: (line: string) => appendFileSync(file, `${line}\n`),
  };
}
