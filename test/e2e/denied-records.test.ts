import { startRoute53 } from '../fakes/route53.ts';
import { startKnot } from '../lab/knot.ts';
import { addressesOf, eventually, HOSTNAME, useCluster, ZONE } from '../support/scene.ts';
import { useTracking } from '../support/site.ts';

const { alone } = useCluster();
const track = useTracking();

alone('on Knot, a Service outside the ACL costs only its own names', async (scene) => {
  const updateRule = ['update-owner: name', 'update-owner-match: sub', `update-owner-name: [pods.${ZONE}.]`];
  const knot = track(await startKnot({ zone: ZONE, updateRule }));
  const answers = (name: string, values: string[], type = 'A') =>
    eventually(async () => expect(await knot.query(`${name}.${ZONE}`, type)).toEqual(values.toSorted()));
  await scene.writeByHand('away', { one: '10.9.0.1' });
  const addresses = addressesOf(await scene.deploy('db', { annotations: { [HOSTNAME]: `db.pods.${ZONE}` } }));
  const poddns = await scene.start(knot.flags, { env: knot.env });
  await answers('db.pods', addresses);
  await answers(
    '_main._tcp.db.pods',
    [0, 1].map((pod) => `0 50 9092 db-${pod}.db.pods.${ZONE}.`),
    'SRV',
  );
  await poddns.logged(/notice .*one\.away\.example\.com A is skipped.*ACL/);
  await answers('db-0.db.pods', [await scene.move('db-0')]);
  await answers('one.away', []);
  expect(poddns.output()).not.toMatch(/ error |notice .*db\.pods/);
});

alone('on Knot, an ACL with no CNAME still has a dead address deleted', async (scene) => {
  const knot = track(await startKnot({ zone: ZONE, updateRule: ['update-type: [A, SRV, TXT]'] }));
  const [, second] = addressesOf(await scene.deploy('db'));
  await scene.start(knot.flags, { env: knot.env });
  await eventually(async () => expect(await knot.query(`db-1.db.${ZONE}`)).toEqual([second]));
  await scene.scale('db', 1);
  await eventually(async () => expect(await knot.query(`db-1.db.${ZONE}`)).toEqual([]));
});

alone("under the IAM policy of external-dns's tutorial, pods are followed and SRV is reported", async (scene) => {
  const aws = track(await startRoute53());
  aws.conditions = { types: ['A', 'AAAA', 'CNAME', 'MX', 'TXT'] };
  const [first] = addressesOf(await scene.deploy('db'));
  const poddns = await scene.start(['--provider=route53'], { env: aws.env });
  const holds = (name: string, values: string[], type = 'A') =>
    eventually(() => expect(aws.zone.values(`${name}.${ZONE}`, type)).toEqual(values));
  await holds('db-0.db', [first]);
  await poddns.logged(/notice .*_main\._tcp\.db\.example\.com SRV is skipped: Route 53 denied a change of SRV/);
  await holds('db-0.db', [await scene.move('db-0')]);
  await scene.scale('db', 1);
  await holds('db-1.db', [`_poddns-parked.db-1.db.${ZONE}.`], 'CNAME');

  aws.conditions = {};
  await holds('_main._tcp.db', [`0 50 9092 db-0.db.${ZONE}.`], 'SRV');
});
