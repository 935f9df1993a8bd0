import { connect, type Socket } from 'node:net';
import { uint16s } from './wire.ts';

const CONNECT_TIMEOUT_MS = 10_000;
const SILENCE_TIMEOUT_MS = 30_000;
const KEEPALIVE_MS = 15_000;

/** The server closed a kept connection without a byte of reply, as when its idle timer ends just as we send. */
export class ClosedWhileIdle extends Error {}

interface Waiter {
  onMessage(message: Buffer): void;
  onError(error: Error): void;
}

/** A TCP connection that carries one exchange at a time (RFC 7766). */
export class Connection {
  private readonly socket: Socket;
  private unread: Buffer = Buffer.alloc(0);
  private waiter: Waiter | undefined;
  private heardSinceIdle = true;

  constructor(host: string, port: number) {
    this.socket = connect({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEPALIVE_MS })
      .on('connect', () => this.socket.setTimeout(SILENCE_TIMEOUT_MS))
      .on('data', (chunk: Buffer) => this.receive(chunk))
      .on('timeout', () => this.close(new Error('no reply came in time')))
      .on('error', (error) => this.lost(error))
      .on('end', () => this.lost(new Error('it closed the connection before its reply was complete')));
  }

  get isOpen(): boolean {
    return !this.socket.destroyed;
  }

  /** Sends a request and hands each message to `onMessage`, until that returns a result. Any failure closes it. */
  exchange<Result>(
    request: Buffer,
    signal: AbortSignal,
    onMessage: (message: Buffer) => Result | undefined,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      const abort = (): void => this.close(new Error('no reply came in time'));
      const settle = (): void => {
        this.waiter = undefined;
        signal.removeEventListener('abort', abort);
      };
      this.waiter = {
        onMessage: (message) => {
          const result = onMessage(message);
          if (result === undefined) return;
          settle();
          this.heardSinceIdle = false;
          this.socket.setTimeout(0).unref();
          resolve(result);
        },
        onError: (error) => {
          settle();
          reject(error);
        },
      };
      if (signal.aborted) return abort();
      signal.addEventListener('abort', abort);
      this.socket.ref().setTimeout(this.socket.connecting ? CONNECT_TIMEOUT_MS : SILENCE_TIMEOUT_MS);
      this.socket.write(Buffer.concat([uint16s(request.length), request]));
    });
  }

  close(reason = new Error('poddns closed the connection')): void {
    this.socket.destroy();
    this.waiter?.onError(reason);
  }

  private lost(error: Error): void {
    this.close(this.heardSinceIdle ? error : new ClosedWhileIdle(error.message));
  }

  private receive(chunk: Buffer): void {
    this.heardSinceIdle = true;
    this.unread = this.unread.length === 0 ? chunk : Buffer.concat([this.unread, chunk]);
    try {
      while (this.waiter && this.unread.length >= 2) {
        const end = 2 + this.unread.readUInt16BE(0);
        if (this.unread.length < end) return;
        const message = this.unread.subarray(2, end);
        this.unread = this.unread.subarray(end);
        this.waiter.onMessage(message);
      }
      // Bytes that nobody asked for would be taken for the next reply.
      if (!this.waiter && this.unread.length > 0) this.close();
    } catch (error) {
      this.close(error as Error);
    }
  }
}
