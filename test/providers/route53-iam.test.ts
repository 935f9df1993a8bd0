import type { IamConditions } from '../fakes/route53.ts';
import { route53 } from './product-zones.ts';
import { on, service, type Product } from './product.ts';

// The bundle under IAM policies that allow only some record types or names.

const TUTORIAL_TYPES = ['A', 'AAAA', 'CNAME', 'MX', 'TXT'];

function under(
  conditions: IamConditions,
  title: string,
  body: (zone: Product<Awaited<ReturnType<typeof route53>>>) => Promise<void>,
) {
  test.concurrent(
    title,
    on(route53, (zone) => ((zone.aws.conditions = conditions), body(zone))),
  );
}

const services = (count: number, pods: number) =>
  Array.from({ length: count }, (_, index) =>
    service(
      Array.from({ length: pods }, (_, pod) => `10.0.${index}.${pod + 1}`),
      { name: `s${index}` },
    ),
  ).flat();

under({ types: TUTORIAL_TYPES }, "the policy of external-dns's tutorial costs only the SRV set", async (zone) => {
  const { code, stderr } = await zone.run('sync', service(['10.0.0.1']));
  expect(code).toBe(2);
  expect(zone.data()).toEqual(['kafka A 10.0.0.1', 'kafka-0.kafka A 10.0.0.1']);
  expect(stderr).toMatch(
    /_main\._tcp\.kafka\.example\.com SRV is skipped: Route 53 denied a change of SRV, TXT records.* conditions/,
  );
  expect(stderr).not.toMatch(/ A is skipped/);
  await zone.expectSilence(service(['10.0.0.1']), '--exclude-record-types=SRV');
});

under({ types: ['A', 'SRV', 'TXT'] }, "a policy with no CNAME still has a dead pod's address deleted", async (zone) => {
  await zone.sync(service(['10.0.0.1', '10.0.0.2', '10.0.0.3']));
  const { stderr } = await zone.sync(service(['10.0.0.1']), '--log-level=info');
  expect(zone.records().join('\n')).not.toMatch(/kafka-[12]|10\.0\.0\.[23]/);
  expect(zone.values('kafka-0.kafka', 'A')).toEqual(['10.0.0.1']);
  expect(stderr).toContain('denied a change of A, CNAME, TXT records');
});

under({ names: ['*.s7.example.com'] }, 'a policy for one domain costs only the names outside it', async (zone) => {
  const { code, stderr } = await zone.run('sync', services(8, 10));
  expect(code).toBe(2);
  expect(zone.data().map((line) => line.split(' ')[0])).toEqual([
    ...Array(10).fill('_main._tcp.s7'),
    ...Array.from({ length: 10 }, (_, pod) => `s7-${pod}.s7`),
  ]);
  expect(stderr).toContain('s7.example.com A is skipped');
});

under({ types: [] }, 'a policy that allows nothing ends the command after a bounded search', async (zone) => {
  const { code, stderr } = await zone.run('sync', services(10, 20));
  expect(code).toBe(2);
  expect(zone.version()).toBeLessThan(60);
  expect(stderr).toMatch(/requests in a row were refused.*route53:ChangeResourceRecordSets/);
});
