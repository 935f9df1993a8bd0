import { startKnot } from '../lab/knot.ts';
import { startPowerDns } from '../lab/powerdns.ts';
import { create, ZoneClient } from '../providers/client.ts';
import { rfc2136Provider, ZONE } from '../support/rfc2136.ts';
import { eventually, useCluster } from '../support/scene.ts';
import { useTracking } from '../support/site.ts';

const { alone } = useCluster();
const track = useTracking();
const address = (host: string) => ({ name: `${host}.${ZONE}`, type: 'A', ttl: 30, values: ['192.0.2.1'] });

alone('a PowerDNS zone that is edited without raising its serial is repaired', async (scene) => {
  const server = track(await startPowerDns({ zone: ZONE }));
  await scene.writeByHand('db', { one: '10.9.0.1', two: '10.9.0.2' });
  const poddns = await scene.start([...server.flags, '--interval=500ms'], { env: server.env });
  const answers = () => Promise.all(['one', 'two'].map((pod) => server.query(`${pod}.db.${ZONE}`)));
  const expectRightAnswers = () =>
    eventually(async () => expect(await answers()).toEqual([['10.9.0.1'], ['10.9.0.2']]));
  const transfers = () => poddns.metric('poddns_provider_calls_total', { operation: 'AXFR' });

  for (const edit of [
    ['replace-rrset', ZONE, 'one.db', 'A', '30', '192.0.2.66'],
    ['delete-rrset', ZONE, 'two.db', 'A'],
  ]) {
    await expectRightAnswers();
    // poddns always reads the zone after its own write, so the edit must come later than that.
    const before = await transfers();
    await eventually(async () => expect(await transfers()).toBeGreaterThan(before + 2));
    const serial = await server.serial();
    poddns.signal('SIGSTOP');
    await server.pdnsutil(...edit);
    expect(await server.serial()).toBe(serial);
    expect(await answers()).not.toEqual([['10.9.0.1'], ['10.9.0.2']]);
    poddns.signal('SIGCONT');
  }
  await expectRightAnswers();
});

test('on Knot, a name outside the ACL is refused alone, and a wrong key denies the zone', async () => {
  const updateRule = ['update-owner: name', 'update-owner-match: sub', `update-owner-name: [pods.${ZONE}.]`];
  const server = track(await startKnot({ zone: ZONE, updateRule }));
  const client = await ZoneClient.open(rfc2136Provider(server), ZONE);
  const refused = { kind: 'refused', message: expect.stringMatching(/refused www\.example\.com A.*ACL/) };
  await expect(client.apply(create(address('www')))).rejects.toMatchObject(refused);
  await client.apply(create(address('a.pods')));
  expect(await server.query(`a.pods.${ZONE}`)).toEqual(['192.0.2.1']);

  const stranger = await ZoneClient.open(rfc2136Provider(server, { 'rfc2136-tsig-keyname': 'other' }), ZONE);
  const denied = { kind: 'denied', message: expect.stringContaining('--rfc2136-tsig-keyname') };
  await expect(stranger.apply(create(address('b.pods')))).rejects.toMatchObject(denied);
});
