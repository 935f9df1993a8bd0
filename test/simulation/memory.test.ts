import { Owner } from '../../src/ownership/owner.ts';
import { DB, HOSTNAME, Scene } from '../model/scene.ts';
import { Host } from '../model/time.ts';

/** How many objects, and entries of collections, can be reached from `root`. */
function sizeOf(root) {
  const seen = new Set([root]);
  let size = 0;
  for (const item of seen) {
    const children = item instanceof Map || item instanceof Set ? [...item.values()] : Object.values(item);
    size += children.length;
    // The clock leads to the simulation, and the owner's cache of parsed markers has a bound of its own.
    for (const child of children)
      if (typeof child === 'object' && child && !(child instanceof Host || child instanceof Owner)) seen.add(child);
  }
  return size;
}

test.each([
  ['pods with generated names come and go', (scene, id) => scene.move(`db-${id}x`, '10.2.0.0')],
  ['pods are parked', (scene, id) => scene.move(`db-${id + 2}`, '10.2.0.0')],
  ['Services come and go', (scene, id) => scene.cluster.deploy(`n${id}/s${id}`, 1, { hostname: `s${id}.example.com` })],
  [
    'records are refused',
    (scene, id) => {
      scene.dns.refuses = ({ name }) => name.startsWith(`db-${id}x`);
      scene.move(`db-${id}x`, '10.2.0.0');
    },
  ],
  [
    'a namespace is kept out of a hostname',
    (scene, id) => {
      scene.cluster.startPod('late/db', `db-${id}x`);
      if (id === 0) scene.cluster.annotate('late/db', { hostname: HOSTNAME });
    },
  ],
])('the controller does not grow while %s', async (_, add) => {
  const scene = await Scene.running({ linger: '5s', interval: '30s' });
  const sizes = [];
  for (let id = 0; id < 40; id++) {
    add(scene, id);
    await scene.pass(1000);
    for (const { service, name } of scene.cluster.allPods())
      if (service !== DB || !/^db-[01]$/.test(name)) scene.cluster.deletePod(service, name);
    scene.cluster.deleteService(`n${id}/s${id}`);
    await scene.pass(40_000);
    if (id === 9 || id === 39) sizes.push(sizeOf(scene.replica.engine));
  }
  expect(sizes[1] - sizes[0]).toBeLessThan(15);
});
