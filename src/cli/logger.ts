import { Writable } from 'node:stream';
import winston from 'winston';
import { printable } from '../util/wording.ts';

export type Logger = Pick<winston.Logger, 'error' | 'warn' | 'info' | 'debug' | 'isDebugEnabled'>;

export interface LogOptions {
  readonly level: string;
  readonly format: 'text' | 'json';
  /** A controller's lines carry the time; a command's do not. */
  readonly isDaemon: boolean;
  readonly secrets: readonly string[];
}

/** Shorter ones would mask ordinary words, and protect nothing. */
const SHORTEST_SECRET = 6;
const LINE = Symbol.for('message');

export function mask(text: string, secrets: readonly string[]): string {
  return secrets.reduce(
    (masked, secret) => (secret.length < SHORTEST_SECRET ? masked : masked.replaceAll(secret, '[secret]')),
    text,
  );
}

/** A first sync logs thousands of lines in one turn, and a system call for each would slow it down. */
function stderrByTheTurn(): Writable {
  let pending = '';
  const flush = (): void => {
    if (pending) process.stderr.write(pending);
    pending = '';
  };
  process.once('exit', flush);
  return new Writable({
    decodeStrings: false,
    write(line: string, _encoding, done) {
      if (!pending) queueMicrotask(flush);
      pending += line;
      done();
    },
  });
}

/** Everything goes to stderr, one line for each message, whatever the message holds. */
export function createLogger({ level, format, isDaemon, secrets }: LogOptions): Logger {
  const toLine = winston.format((info) => {
    const { level: severity, message, ...fields } = info;
    const time = new Date().toISOString();
    const text = mask(String(message), secrets);
    const label = 'notice' in fields ? 'notice' : severity;
    if (format === 'json') info[LINE] = JSON.stringify({ time, level: severity, message: text, ...fields });
    else if (isDaemon) info[LINE] = `${time} ${label} ${printable(text)}`;
    else info[LINE] = `${severity === 'info' ? '' : `${label}: `}${printable(text)}`;
    return info;
  });
  const transport = new winston.transports.Stream({ stream: stderrByTheTurn() });
  return winston.createLogger({ level, format: toLine(), transports: [transport] });
}
