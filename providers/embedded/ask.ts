import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import packet, { type DecodedPacket, type RecordType } from 'dns-packet';
import { Connection } from '../rfc2136/connection.ts';

const PORT = 53;
const TIMEOUT_MS = 3000;
const RESEND_MS = 1000;

export const TRANSPORTS = ['UDP', 'TCP'] as const;
export type Transport = (typeof TRANSPORTS)[number];

async function overUdp(address: string, request: Buffer, signal: AbortSignal): Promise<Buffer> {
  const socket = createSocket(isIPv6(address) ? 'udp6' : 'udp4');
  let resending: NodeJS.Timeout | undefined;
  try {
    socket.connect(PORT, address);
    await once(socket, 'connect', { signal });
    socket.send(request);
    resending = setInterval(() => socket.send(request), RESEND_MS);
    const [reply] = (await once(socket, 'message', { signal })) as [Buffer];
    return reply;
  } catch (cause) {
    throw signal.aborted ? new Error('no reply came in time', { cause }) : cause;
  } finally {
    clearInterval(resending);
    socket.close();
  }
}

function overTcp(address: string, request: Buffer, signal: AbortSignal): Promise<Buffer> {
  const connection = new Connection(address, PORT);
  return connection.exchange(request, signal, (reply) => reply).finally(() => connection.close());
}

/** Asks one server without recursion, as a resolver does. Node's resolver hides referrals, and picks the transport. */
export async function askDirectly(
  address: string,
  transport: Transport,
  name: string,
  type: RecordType,
): Promise<DecodedPacket> {
  const request = packet.encode({
    type: 'query',
    id: randomInt(0x10000),
    questions: [{ name, type }],
    additionals: [{ type: 'OPT', name: '.', udpPayloadSize: 1232 } as packet.OptAnswer],
  });
  return packet.decode(
    await (transport === 'UDP' ? overUdp : overTcp)(address, request, AbortSignal.timeout(TIMEOUT_MS)),
  );
}
