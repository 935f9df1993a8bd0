import { formatClaim, parseClaim } from '../../src/ownership/marker.ts';
import { DB, HOSTNAME, POD_0, POD_1, Scene } from '../model/scene.ts';

// These texts are in people's zones. A change that needs them edited would orphan those records.
const PLAIN =
  'heritage=external-dns,external-dns/cluster=c1,external-dns/owner=poddns-main,external-dns/resource=service/data/db';
const EPHEMERAL =
  'heritage=external-dns,external-dns/cluster=c1,external-dns/linger=none,external-dns/owner=poddns-main,external-dns/resource=service/data/db';
const PARKED =
  'heritage=external-dns,external-dns/cluster=c1,external-dns/owner=poddns-main,external-dns/parked-until=1893456603,external-dns/resource=service/data/db';
const SHARED =
  'heritage=external-dns,external-dns/cluster=c1,external-dns/owner=poddns-main,external-dns/resource=service/data/db,external-dns/shared-ttl=30,external-dns/shared-values=06mrHgxs.nBm8nUK8';

test.each([
  ['plain', PLAIN, {}],
  ['ephemeral', EPHEMERAL, { ephemeral: true }],
  ['parked', PARKED, { parkedUntil: 1893456603 }],
  ['shared', SHARED, { share: { ttl: 30, digests: ['06mrHgxs', 'nBm8nUK8'] } }],
])('a %s marker is read and written as ever', (_, text, fields) => {
  const claim = { owner: 'poddns-main', cluster: 'c1', resource: 'service/data/db', service: DB, ...fields };
  expect(parseClaim(text)).toEqual(claim);
  expect(parseClaim(`"${text},external-dns/from-a-later-release=1"`)).toEqual(claim);
  expect(formatClaim(claim)).toBe(text);
});

test('the controller stores exactly those texts', async () => {
  const scene = await Scene.running();
  scene.cluster.annotate(DB, { shared: 'true' });
  scene.cluster.deletePod(DB, 'db-1');
  scene.move('db-x2x4z', '10.1.0.2');
  await scene.writes();
  const markers = [`a-${POD_0}`, `a-db-x2x4z.${HOSTNAME}`, `cname-${POD_1}`, `a-${HOSTNAME}`].map((name) =>
    scene.zone.get(name, 'TXT'),
  );
  expect(markers.map(({ ttl, values }) => [ttl, ...values])).toEqual(
    [PLAIN, EPHEMERAL, PARKED, SHARED].map((text) => [300, text]),
  );
});
