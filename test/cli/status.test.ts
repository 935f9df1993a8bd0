import { app, node } from '../support/manifests.ts';
import { zoneFolder } from '../support/zone-folder.ts';

const zone = zoneFolder();
const statusOf = async (objects, ...flags) => {
  const { code, stdout } = await zone.run('status', objects, '-o', 'json', ...flags);
  return { code, ...JSON.parse(stdout) };
};

beforeAll(async () => {
  await zone.run('sync', app({ pods: 3 }));
  await zone.run('sync', app());
  zone.append('www A 192.0.2.1');
});

test('prints one line for each Service, and writes nothing', async () => {
  const before = zone.text();
  const taken = app({ name: 'web', annotations: { hostname: 'www.example.com', publish: 'service' } });
  expect(await zone.run('status', [...app(), ...taken])).toMatchObject({
    code: 1,
    stdout: `SERVICE     HOSTNAME           PODS  PARKED  STATUS
data/kafka  kafka.example.com  2/2   1       in sync
data/web    www.example.com    0/2   0       Conflict: www.example.com A is skipped: it exists with no owner; choose another name, or take it over with poddns adopt.
`,
  });
  expect(zone.text()).toBe(before);
});

test('exits 0 when every Service is in sync', async () => {
  expect(await statusOf(app())).toEqual({
    code: 0,
    version: 1,
    inSync: true,
    complete: true,
    services: [
      {
        service: 'data/kafka',
        hostnames: ['kafka.example.com'],
        podsPublished: 2,
        podsWanted: 2,
        parkedNames: ['kafka-2.kafka.example.com'],
        inSync: true,
        problems: [],
      },
    ],
  });
});

const moved = [
  { name: 'kafka-0', ip: '10.0.0.9' },
  { name: 'kafka-1', ip: '10.0.0.2' },
];
const onBareNode = [
  ...app({
    name: 'log',
    pods: [{ name: 'log-0', ip: '10.0.0.1', node: 'n0' }],
    annotations: { 'endpoints-type': 'NodeExternalIP' },
  }),
  node('n0', {}),
];

test.each([
  ['Pending', app({ pods: moved }), [], 1, 2],
  ['ForbiddenByPolicy', app({ pods: moved }), ['--policy=create-only'], 1, 2],
  ['InvalidValue', app({ annotations: { publish: 'all' } }), [], 2, 2],
  ['InvalidValue', app({ pods: moved, annotations: { publish: 'all' } }), [], 1, 2],
  ['OverLimit', app({ name: 'big', pods: 50 }), ['--max-records=40'], 0, 50],
  ['Held', app({ annotations: { hostname: null } }), [], 0, 0],
  ['Skipped', onBareNode, [], 0, 1],
  ['Waiting', app().slice(0, 1), [], 0, 0],
])('the first reason is %s', async (reason, objects, flags, podsPublished, podsWanted) => {
  const { code, inSync, services } = await statusOf(objects, ...flags);
  expect({ code, inSync }).toEqual({ code: 1, inSync: false });
  expect(services).toMatchObject([{ podsPublished, podsWanted, inSync: false }]);
  expect(services[0].problems[0].reason).toBe(reason);
});

test('says nothing of a Service whose domain is left to another installation', async () => {
  const elsewhere = app({ name: 'web', annotations: { hostname: 'web.example.org' } });
  expect(await statusOf([...app(), ...elsewhere])).toMatchObject({ code: 0, services: [{ service: 'data/kafka' }] });
});

test('a zone that cannot be read is an error, and no Service in it is in sync', async () => {
  const broken = zoneFolder();
  await broken.run('sync', app());
  broken.append('this is no record');
  const { code, stdout } = await broken.run('status', app());
  expect({ code, stdout }).toEqual({ code: 2, stdout: expect.stringContaining('ZoneUnreadable') });
});
