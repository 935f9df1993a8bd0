import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import type { Json } from '../lab/api.ts';
import { tempDir } from '../lab/process.ts';
import { endpointOf, membersOf, serviceObject, sliceObjects, slimPod, type Identity, type Layout } from './objects.ts';
import { range } from './report.ts';

const OBJECTS_IN_FILE = 5000;

export function objectsOf(layout: Layout, change = (pod: Identity) => pod): Json[] {
  return membersOf(layout).flatMap(([group, members]) => {
    const pods = members.map(change);
    const front = group.annotations ? [serviceObject(group), ...sliceObjects(group, pods.map(endpointOf))] : [];
    return [...front, ...pods.map((pod) => slimPod(pod, group.variant))];
  });
}

/** Returns a new folder of JSON Lists, or of YAML files with a document for each object. */
export function writeManifests(objects: Json[], format: 'json' | 'yaml'): string {
  const dir = tempDir('manifests');
  for (const index of range(Math.ceil(objects.length / OBJECTS_IN_FILE))) {
    const items = objects.slice(index * OBJECTS_IN_FILE, (index + 1) * OBJECTS_IN_FILE);
    const text =
      format === 'json'
        ? JSON.stringify({ apiVersion: 'v1', kind: 'List', items })
        : items.map((it) => dump(it, { noRefs: true })).join('---\n');
    writeFileSync(join(dir, `${index}.${format}`), text);
  }
  return dir;
}
