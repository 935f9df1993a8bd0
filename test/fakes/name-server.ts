import { createHmac, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import packet from 'dns-packet';

// A primary for one zone that follows RFC 2136 and RFC 8945 as BIND does. It shares no code with the provider.

const [CNAME, SOA, TSIG, IXFR, AXFR, ANY, NONE, IN] = [5, 6, 250, 251, 252, 255, 254, 1];
const [NOERROR, FORMERR, SERVFAIL, REFUSED, YXDOMAIN, YXRRSET, NXRRSET, NOTAUTH, NOTZONE] = [
  0, 1, 2, 5, 6, 7, 8, 9, 10,
];
const MAX_RECORDS_PER_TYPE = 100;
const RECORDS_IN_A_MESSAGE = 20;

export interface FakeRecord {
  name: string;
  type: number;
  class: number;
  ttl: number;
  data: Buffer;
}

/** One message of a reply. Records are encoded only when it is sent. */
export interface FakeMessage {
  rcode: number;
  records: FakeRecord[];
  unsigned?: boolean;
  signedAt?: number;
}

const names = (
  packet as unknown as { name: { encode(name: string): Buffer; decode(bytes: Buffer, at: number): string } }
).name;
const uint = (size: number, value: number) => Buffer.from(value.toString(16).padStart(size * 2, '0'), 'hex');
const sized = (bytes: Buffer) => Buffer.concat([uint(2, bytes.length), bytes]);
const encode = (record: FakeRecord) =>
  Buffer.concat([
    names.encode(record.name),
    uint(2, record.type),
    uint(2, record.class),
    uint(4, record.ttl),
    sized(record.data),
  ]);

function decodeRequest(bytes: Buffer) {
  const name = names.decode(bytes, 12);
  let at = 12 + names.encode(name).length + 4;
  const question = bytes.subarray(12, at);
  const [prerequisites, updates, additionals] = [6, 8, 10].map((countAt) =>
    Array.from({ length: bytes.readUInt16BE(countAt) }, () => {
      const [start, owner] = [at, names.decode(bytes, at)];
      const fields = at + names.encode(owner).length;
      at = fields + 10 + bytes.readUInt16BE(fields + 8);
      const [type, recordClass, ttl] = [
        bytes.readUInt16BE(fields),
        bytes.readUInt16BE(fields + 2),
        bytes.readUInt32BE(fields + 4),
      ];
      return { start, name: owner, type, class: recordClass, ttl, data: bytes.subarray(fields + 10, at) };
    }),
  );
  if (at !== bytes.length) throw new Error('The request has the wrong length.');
  const type = question.readUInt16BE(question.length - 4);
  return { bytes, opcode: bytes[2] >> 3, name, type, question, prerequisites, updates, signature: additionals.at(-1) };
}
type FakeRequest = ReturnType<typeof decodeRequest>;

export class FakeNameServer {
  readonly host = '127.0.0.1';
  port = 0;
  readonly key = { name: 'poddns', algorithm: 'hmac-sha256', secret: randomBytes(32).toString('base64') };
  readonly requests: string[] = [];
  connections = 0;
  serial = 1;
  /** Changes a reply before it is signed. The request has been carried out. */
  rewrite: (reply: FakeMessage[], operation: string) => Iterable<FakeMessage> = (reply) => reply;
  /** Sends one signed message, with its length before it. */
  send: (socket: Socket, frame: Buffer, operation: string) => void = (socket, frame) => void socket.write(frame);
  /** Closes the connection on reading the next request, without carrying it out. */
  dropsNextRequest = false;
  /** Names at which every update is refused, as by an update policy. */
  readonly refusedNames = new Set<string>();
  private records = new Map<string, FakeRecord[]>();
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer({ noDelay: true }, (socket) => this.accept(socket));

  constructor(readonly zone: string) {}

  async start(): Promise<this> {
    await once(this.server.listen(0, this.host), 'listening');
    this.port = (this.server.address() as AddressInfo).port;
    return this;
  }

  async stop(): Promise<void> {
    for (const socket of this.sockets) socket.destroy();
    await new Promise((resolve) => this.server.close(resolve));
  }

  soa(serial = this.serial): FakeRecord {
    const numbers = [serial, 3600, 600, 86_400, 30].map((number) => uint(4, number));
    const data = Buffer.concat([names.encode('ns.example.net'), names.encode('hostmaster.example.net'), ...numbers]);
    return { name: this.zone, type: SOA, class: IN, ttl: 300, data };
  }

  /** Adds a record past every rule. */
  seed(record: FakeRecord): void {
    this.records.set(record.name, [...(this.records.get(record.name) ?? []), record]);
    this.serial++;
  }

  dump(): FakeRecord[] {
    return [...this.records.values()].flat();
  }

  private accept(socket: Socket): void {
    this.connections++;
    this.sockets.add(socket);
    let unread = Buffer.alloc(0);
    socket.on('error', () => {}).on('close', () => this.sockets.delete(socket));
    socket.on('data', (chunk) => {
      unread = Buffer.concat([unread, chunk]);
      if (unread.length < 2 || unread.length < 2 + unread.readUInt16BE(0)) return;
      const request = decodeRequest(unread.subarray(2));
      unread = Buffer.alloc(0);
      if (this.dropsNextRequest) socket.end();
      else void this.serve(socket, request);
      this.dropsNextRequest = false;
    });
  }

  private mac(...parts: Buffer[]): Buffer {
    return createHmac('sha256', Buffer.from(this.key.secret, 'base64')).update(Buffer.concat(parts)).digest();
  }

  private async serve(socket: Socket, request: FakeRequest): Promise<void> {
    const operation = request.opcode === 5 ? 'UPDATE' : ({ [AXFR]: 'AXFR', [IXFR]: 'IXFR' }[request.type] ?? 'SOA');
    this.requests.push(operation);
    const algorithm = names.encode(this.key.algorithm);
    const variables = (timers: Buffer) =>
      Buffer.concat([names.encode(this.key.name), uint(2, ANY), uint(4, 0), algorithm, timers, uint(4, 0)]);

    const { signature, bytes } = request;
    const fields = signature?.data.subarray(algorithm.length) ?? Buffer.alloc(0);
    let previousMac = fields.subarray(10, 42);
    const covered = Buffer.concat([bytes.subarray(0, 10), uint(2, 0), bytes.subarray(12, signature?.start)]);
    const isAuthentic = this.mac(covered, variables(fields.subarray(0, 8))).equals(previousMac);
    const reply = isAuthentic
      ? this.rewrite(this.answer(request), operation)
      : [{ rcode: REFUSED, records: [], unsigned: true }];

    let unsignedSoFar: Buffer[] = [];
    let isFirst = true;
    for (const { rcode, records, unsigned, signedAt = Date.now() } of reply) {
      const id = bytes.subarray(0, 2);
      const flags = uint(2, 0x8400 | (request.opcode << 11) | rcode);
      const counts = [1, records.length, 0, 0].map((count) => uint(2, count));
      let message = Buffer.concat([id, flags, ...counts, request.question, ...records.map(encode)]);
      unsignedSoFar.push(message);
      if (!unsigned) {
        const timers = Buffer.concat([uint(6, Math.floor(signedAt / 1000)), uint(2, 300)]);
        previousMac = this.mac(sized(previousMac), ...unsignedSoFar, isFirst ? variables(timers) : timers);
        const data = Buffer.concat([algorithm, timers, sized(previousMac), id, uint(4, 0)]);
        message = Buffer.concat([message, encode({ name: this.key.name, type: TSIG, class: ANY, ttl: 0, data })]);
        message.writeUInt16BE(1, 10);
        [unsignedSoFar, isFirst] = [[], false];
      }
      if (!socket.writable) return;
      this.send(socket, sized(message), operation);
      if (socket.writableNeedDrain) await new Promise((resolve) => socket.write('', resolve));
    }
  }

  private answer(request: FakeRequest): FakeMessage[] {
    if (request.name !== this.zone)
      return [{ rcode: request.opcode || request.type !== SOA ? NOTAUTH : REFUSED, records: [] }];
    if (request.opcode === 5) return [{ rcode: this.check(request) || this.update(request), records: [] }];
    if (request.type === SOA) return [{ rcode: NOERROR, records: [this.soa()] }];
    // A server with no journal answers IXFR with the SOA alone or with the whole zone.
    const isCurrent = request.type === IXFR && request.updates[0].data.readUInt32BE(2) === this.serial;
    const all = isCurrent ? [this.soa()] : [this.soa(), ...[...this.records.values()].flat(), this.soa()];
    return Array.from({ length: Math.ceil(all.length / RECORDS_IN_A_MESSAGE) }, (_, index) => ({
      rcode: NOERROR,
      records: all.slice(index * RECORDS_IN_A_MESSAGE, (index + 1) * RECORDS_IN_A_MESSAGE),
    }));
  }

  private check({ prerequisites, updates }: FakeRequest): number {
    if ([...prerequisites, ...updates].some(({ name }) => !`.${name}`.endsWith(`.${this.zone}`))) return NOTZONE;
    const dataOf = (records: FakeRecord[]) =>
      [...new Set(records.map(({ data }) => data.toString('hex')))].sort().join();
    for (const { name, type, class: kind, ttl, data } of prerequisites) {
      const held = (this.records.get(name) ?? []).filter((record) => type === ANY || record.type === type);
      if (ttl !== 0 || (kind !== IN && (kind !== NONE || data.length > 0))) return FORMERR;
      if (kind === NONE && held.length > 0) return type === ANY ? YXDOMAIN : YXRRSET;
      if (kind === NONE) continue;
      const asked = prerequisites.filter((other) => other.name === name && other.type === type && other.class === IN);
      if (dataOf(asked) !== dataOf(held)) return NXRRSET;
    }
    return NOERROR;
  }

  private update({ updates }: FakeRequest): number {
    if (updates.some(({ name }) => this.refusedNames.has(name))) return REFUSED;
    const next = new Map(this.records);
    for (const record of updates) {
      const atName = next.get(record.name) ?? [];
      const others = atName.filter(({ type }) => type !== record.type);
      if (record.class === ANY && record.ttl === 0 && record.data.length === 0) next.set(record.name, others);
      else if (record.class !== IN) return FORMERR;
      // A conflict with a CNAME is skipped without a word.
      else if (!others.some(({ type }) => type === CNAME || record.type === CNAME)) {
        const set = atName.filter(
          ({ type, data }) => type === record.type && type !== CNAME && !data.equals(record.data),
        );
        if (set.length >= MAX_RECORDS_PER_TYPE) return SERVFAIL;
        next.set(record.name, [...others, ...set.map((other) => ({ ...other, ttl: record.ttl })), record]);
      }
    }
    if (updates.length > 0) [this.records, this.serial] = [next, this.serial + 1];
    return NOERROR;
  }
}
