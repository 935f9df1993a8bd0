import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Writes a new kubeconfig with one context, `lab`, into `dir` and returns its path. */
export function writeKubeconfig(dir: string, cluster: object, token: string, namespace?: string): string {
  const path = join(dir, `kubeconfig-${randomUUID().slice(0, 8)}`);
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'lab',
    clusters: [{ name: 'lab', cluster }],
    users: [{ name: 'lab', user: { token } }],
    contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab', namespace } }],
  };
  writeFileSync(path, JSON.stringify(config), { mode: 0o600 });
  return path;
}
