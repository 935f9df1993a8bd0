import { randomInt } from 'node:crypto';
import { toString as rcodeName } from 'dns-packet/rcodes.js';
import pLimit from 'p-limit';
import { messageOf, ProviderError } from '../../src/base/errors.ts';
import type { Caller, Send } from '../../src/provider/provider.ts';
import { ClosedWhileIdle, Connection } from './connection.ts';
import { SignedExchange, type TsigKey } from './tsig.ts';
import { BadReply, decodeMessage, type Message } from './wire.ts';

const TRANSFER_DEADLINE_MS = 600_000;
// By default BIND serves 150 TCP clients and 10 transfers at once, and its secondaries need some of both.
const MOST_REQUESTS = 8;
const MOST_TRANSFERS_OF_A_KIND = 3;

export const outcomeOf = (message: Message): string => rcodeName(message.rcode);

type Take<Result> = (message: Message) => Result | undefined;
type Via<Result> = (send: Send<Result>) => Promise<Result>;

/** Signed exchanges with one server. Updates reuse connections. Each transfer has its own, so it delays no update. */
export class NameServer {
  readonly address: string;
  private readonly idle: Connection[] = [];
  private readonly busy = new Set<Connection>();
  private readonly requests = pLimit(MOST_REQUESTS);
  private readonly transfers = { AXFR: pLimit(MOST_TRANSFERS_OF_A_KIND), IXFR: pLimit(MOST_TRANSFERS_OF_A_KIND) };

  constructor(
    private readonly host: string,
    private readonly port: number,
    /** Asked for each request, so that a key can be replaced. */
    private readonly currentKey: () => TsigKey | undefined,
    private readonly remedyIfSilent = 'check --rfc2136-host and --rfc2136-port, and that it is running',
  ) {
    this.address = `${host.includes(':') ? `[${host}]` : host}:${port}`;
  }

  /** How messages name this client: by its key, or by its address. */
  get client(): string {
    const key = this.currentKey();
    return key ? `the key ${key.name}` : 'this address without a TSIG key';
  }

  /** Sends a request that has one reply. If an idle connection closes just then, it is sent again with `isResent`. */
  ask<Result>(
    request: Buffer,
    via: Via<Result>,
    take: (message: Message, isResent: boolean) => Result,
  ): Promise<Result> {
    const attempt = (isResent: boolean): Promise<Result> =>
      via(async (signal) => {
        const connection = (isResent ? undefined : this.takeIdle()) ?? new Connection(this.host, this.port);
        const reply = await this.exchange(connection, request, signal, (message) => message);
        if (this.idle.length < MOST_REQUESTS) this.idle.push(connection);
        else connection.close();
        return take(reply, isResent);
      });
    return this.requests(() =>
      attempt(false).catch((error: Error) => {
        if (error.cause instanceof ClosedWhileIdle) return attempt(true);
        throw error;
      }),
    );
  }

  transfer<Result>(kind: 'AXFR' | 'IXFR', request: Buffer, caller: Caller, take: Take<Result>): Promise<Result> {
    const send: Send<Result> = (signal) => {
      const connection = new Connection(this.host, this.port);
      return this.exchange(connection, request, signal, take).finally(() => connection.close());
    };
    return this.transfers[kind](() => caller.read(kind, send, TRANSFER_DEADLINE_MS));
  }

  close(): void {
    for (const connection of [...this.idle.splice(0), ...this.busy]) connection.close();
  }

  private takeIdle(): Connection | undefined {
    let connection = this.idle.pop();
    while (connection && !connection.isOpen) connection = this.idle.pop();
    return connection;
  }

  private async exchange<Result>(
    connection: Connection,
    unsigned: Buffer,
    signal: AbortSignal,
    take: Take<Result>,
  ): Promise<Result> {
    const id = randomInt(0x10000);
    unsigned.writeUInt16BE(id, 0);
    this.busy.add(connection);
    try {
      const key = this.currentKey();
      const signed = key && new SignedExchange(key, unsigned, this.address);
      return await connection.exchange(signed?.request ?? unsigned, signal, (bytes) => {
        const message = decodeMessage(bytes);
        if (!message.isReply || message.id !== id) throw new BadReply('a reply to another request');
        const isTrusted = signed?.verify(message) ?? true;
        if (message.truncated) throw new BadReply('a truncated reply');
        const result = take(message);
        if (result !== undefined && !isTrusted) throw new BadReply('a transfer whose last message is unsigned');
        return result;
      });
    } catch (cause) {
      connection.close();
      throw this.explain(cause);
    } finally {
      this.busy.delete(connection);
    }
  }

  private explain(cause: unknown): ProviderError {
    if (cause instanceof ProviderError) return cause;
    const problem =
      cause instanceof BadReply
        ? `sent ${cause.message}; check that it is the zone's primary and that nothing on the way alters DNS traffic`
        : `did not answer over TCP (${messageOf(cause)}); ${this.remedyIfSilent}`;
    return new ProviderError('unavailable', `The name server ${this.address} ${problem}.`, { cause });
  }
}
