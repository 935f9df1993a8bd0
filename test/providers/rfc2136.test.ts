import { FakeNameServer, type FakeMessage } from '../fakes/name-server.ts';
import { waitFor } from '../lab/process.ts';
import { oversizedSet, rfc2136Provider, ZONE } from '../support/rfc2136.ts';
import { create, guard, marking, remove, update, ZoneClient } from './client.ts';
import { describeContract } from './suite.ts';

describeContract('rfc2136 on a stand-in', async () => {
  const server = await new FakeNameServer(ZONE).start();
  return {
    zoneName: ZONE,
    createProvider: () => rfc2136Provider(server),
    refusedSet: oversizedSet,
    setsForSeveralPages: 500,
    stop: () => server.stop(),
  };
});

describe('rfc2136 with a faulty server', () => {
  let server: FakeNameServer;
  let client: ZoneClient;
  const pod = (index: number, last = 1) => client.set(`pod-${index}.${ZONE}`, 'A', [`192.0.2.${last}`]);
  const unavailable = (text: string) => ({ kind: 'unavailable', message: expect.stringContaining(text) });
  const unsign = (message: FakeMessage) => ({ ...message, unsigned: true });

  beforeEach(async () => {
    server = await new FakeNameServer(ZONE).start();
    client = await ZoneClient.open(rfc2136Provider(server), ZONE);
    await client.applyAll(Array.from({ length: 70 }, (_, index) => create(pod(index))));
    server.requests.length = 0;
  });
  afterEach(async () => {
    client.close();
    await server.stop();
  });

  test('a move is one update on the connection that is open', async () => {
    for (const last of [1, 2, 3]) await client.apply(update(pod(0, last), pod(0, last + 1)));
    expect(server.requests).toEqual(['UPDATE', 'UPDATE', 'UPDATE']);
    expect(server.connections).toBe(1);
  });

  test('a connection that closes just as an update is sent costs no failure', async () => {
    server.dropsNextRequest = true;
    await client.apply(update(pod(0), pod(0, 2)));
    expect((await client.get(pod(0))).values).toEqual(['192.0.2.2']);
  });

  test('an update that landed and lost its reply is not called stale', async () => {
    server.send = (socket, frame) => void (server.requests.length === 1 ? socket.destroy() : socket.write(frame));
    await expect(client.apply(update(pod(0), pod(0, 2)))).rejects.toMatchObject(unavailable('closed the connection'));
    expect(server.serial).toBe(3);
  });

  test('a transfer that hangs holds up no update, and ends with an error', async () => {
    server.rewrite = (reply, operation) => (operation === 'AXFR' ? reply.slice(0, 1) : reply);
    const listing = client.list().catch((error: unknown) => error);
    await waitFor('the transfer', () => server.requests.includes('AXFR'));
    await client.apply(update(pod(0), pod(0, 2)));
    client.close();
    expect(await listing).toMatchObject({ kind: 'unavailable' });
  });

  test('silence ends at the deadline, and the next update is not misled', async () => {
    server.rewrite = () => [];
    const hasty = {
      ...client.caller,
      write: (_: string, send: (signal: AbortSignal) => never) => send(AbortSignal.timeout(50)),
    };
    const write = client.provider.apply(client.zone, [remove(pod(0))], hasty);
    await expect(write).rejects.toMatchObject(unavailable('no reply came in time'));
    server.rewrite = (reply) => reply;
    await client.apply(remove(pod(1)));
    expect(server.connections).toBe(2);
  });

  test('replies may arrive a byte at a time', async () => {
    server.send = (socket, frame) => frame.forEach((byte) => socket.write(Buffer.of(byte)));
    expect(await client.list()).toHaveLength(71);
  });

  test('unsigned messages between signed ones are covered by the next signature', async () => {
    server.rewrite = (reply) => reply.map((message, index) => (index === 1 || index === 2 ? unsign(message) : message));
    expect(await client.list()).toHaveLength(71);
    let sent = 0;
    server.send = (socket, frame) => {
      if (sent++ === 1) frame[frame.length - 1] ^= 1;
      socket.write(frame);
    };
    await expect(client.list()).rejects.toMatchObject(unavailable('wrong signature'));
  });

  test.each<[string, (reply: FakeMessage[]) => FakeMessage[], string]>([
    ['no signature', (reply) => reply.map(unsign), 'an unsigned reply'],
    ['an unsigned end', (reply) => [...reply.slice(0, 3), unsign(reply[3])], 'last message is unsigned'],
    [
      '100 unsigned in a row',
      (reply) => [reply[0], ...Array(100).fill(unsign(reply[1])), reply[3]],
      'an unsigned reply',
    ],
    ['an old signature', (reply) => reply.map((it) => ({ ...it, signedAt: Date.now() - 400_000 })), 'too long ago'],
    ['no first SOA', (reply) => reply.slice(1), 'does not start with the SOA'],
    ['no records', () => [{ rcode: 0, records: [] }], 'no records'],
    ['another last SOA', (reply) => [reply[0], { rcode: 0, records: [server.soa(99)] }], 'another SOA'],
    ['records past its end', (reply) => [reply[0], { rcode: 0, records: reply[0].records }], 'after the end'],
    ['a failure half-way', (reply) => [reply[0], { rcode: 2, records: [] }], 'SERVFAIL'],
  ])('a transfer with %s is an error', async (_, rewrite, text) => {
    server.rewrite = rewrite;
    await expect(client.list()).rejects.toMatchObject(unavailable(text));
  });

  test.each([0, 1, 30, Infinity])('a transfer cut %d bytes into a message is an error', async (bytes) => {
    let sent = 0;
    server.send = (socket, frame) => void (sent++ === 0 ? socket.write(frame) : socket.end(frame.subarray(0, bytes)));
    await expect(client.list()).rejects.toMatchObject(unavailable('before its reply was complete'));
  });

  test('a transfer with a message taken out is an error', async () => {
    let sent = 0;
    server.send = (socket, frame) => void (sent++ === 1 || socket.write(frame));
    await expect(client.list()).rejects.toMatchObject(unavailable('wrong signature'));
  });

  test('an endless transfer is refused', async () => {
    const bulky = { name: ZONE, type: 65_280, class: 1, ttl: 0, data: Buffer.alloc(60_000) };
    server.rewrite = function* (reply) {
      yield reply[0];
      for (;;) yield { rcode: 0, records: [{ ...bulky, name: 'outside.example.net' }] };
    };
    await expect(client.list()).rejects.toMatchObject({ kind: 'denied', message: expect.stringContaining('256 MiB') });
  });

  test('neither an unsigned success nor a failure turned into one is believed', async () => {
    server.send = (socket, frame) => void socket.write(frame.fill(0, 5, 6));
    await expect(client.apply(create(pod(0)))).rejects.toMatchObject(unavailable('wrong signature'));
    server.rewrite = (reply) => reply.map(unsign);
    await expect(client.apply(create(pod(0)))).rejects.toMatchObject(unavailable('an unsigned reply'));
  });

  test.each<[string, FakeMessage['rcode'], () => FakeMessage['records']]>([
    ['is not implemented', 4, () => []],
    ['shows a serial that went back', 0, () => [server.soa(0)]],
    [
      'removes what was never there',
      0,
      () => {
        const stranger = { name: `stranger.${ZONE}`, type: 1, class: 1, ttl: 0, data: Buffer.alloc(4) };
        return [server.soa(3), server.soa(2), stranger, server.soa(3), server.soa(3)];
      },
    ],
  ])('an IXFR that %s is replaced by a whole transfer', async (_, rcode, records) => {
    await client.read(pod(0).name);
    await client.apply(update(pod(0), pod(0, 2)));
    server.rewrite = (reply, operation) => (operation === 'IXFR' ? [{ rcode, records: records() }] : reply);
    expect((await client.get(pod(0))).values).toEqual(['192.0.2.2']);
    expect(server.requests).toEqual(['AXFR', 'UPDATE', 'IXFR', 'AXFR']);
  });

  test('a stale write that IXFR cannot explain is followed by a whole transfer', async () => {
    await client.read(pod(0).name);
    await client.apply(update(pod(0), pod(0, 2)));
    server.serial--;
    await expect(client.apply(marking(pod(1), guard(pod(0))))).rejects.toMatchObject({ kind: 'stale' });
    expect((await client.get(pod(0))).values).toEqual(['192.0.2.2']);
  });
});
