import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describePrimary, startingRecords, type Primary } from './primary.ts';
import { startProcess, tempDir } from './process.ts';

export interface KnotOptions {
  zone: string;
  /** Further settings of the ACL rule that lets poddns update, such as `update-type: [A, TXT]`. */
  updateRule?: string[];
}

/** A real Knot DNS on loopback that is the primary for one zone and contacts nobody. */
export async function startKnot({ zone, updateRule = [] }: KnotOptions): Promise<Primary> {
  const dir = tempDir('knot');
  const primary = await describePrimary(zone);
  const { host, port, key } = primary;
  writeFileSync(join(dir, `${zone}.zone`), startingRecords(zone));
  writeFileSync(
    join(dir, 'knot.conf'),
    `server:
  rundir: ${dir}
  listen: ${host}@${port}
  udp-workers: 1
  tcp-workers: 1
  background-workers: 1
  tcp-io-timeout: 10000
log:
  - target: stderr
    any: info
database:
  storage: ${dir}
key:
  - id: ${key.name}
    algorithm: ${key.algorithm}
    secret: ${key.secret}
acl:
  - id: transfers
    key: ${key.name}
    action: transfer
  - id: updates
    key: ${key.name}
    action: update
${updateRule.map((line) => `    ${line}\n`).join('')}zone:
  - domain: ${zone}
    storage: ${dir}
    acl: [transfers, updates]
`,
  );
  const knotd = startProcess('knotd', ['--config', join(dir, 'knot.conf')]);
  await knotd.waitFor('answers', primary.serial);
  return { ...primary, log: knotd.output, stop: async () => void (await knotd.stop()) };
}
