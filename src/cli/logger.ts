import createWinstonLogger from 'winston/lib/winston/create-logger.js';
import StreamTransport from 'winston/lib/winston/transports/stream.js';
import { printable } from '../base/wording.ts';

type Level = 'error' | 'warn' | 'info' | 'debug';

export interface Line {
  readonly message: string;
  /** Only JSON shows them. */
  readonly fields?: (() => object) | undefined;
  readonly isNotice?: boolean;
}

export interface Logger extends Record<Level, (message: string, fields?: object) => void> {
  /** A first sync logs thousands of lines, and a write for each would slow it down. */
  lines(level: Level, lines: readonly Line[]): void;
}

export interface LogOptions {
  readonly level: string;
  readonly format: 'text' | 'json';
  /** A controller's lines carry the time; a command's do not. */
  readonly isDaemon: boolean;
  readonly secrets: readonly string[];
}

/** Shorter ones would mask ordinary words, and protect nothing. */
const SHORTEST_SECRET = 6;
const OUTPUT = Symbol.for('message');

/** Everything goes to stderr, one line for each message, whatever the message holds. */
export function createLogger({ level: least, format, isDaemon, secrets }: LogOptions): Logger {
  const masked = secrets.filter(({ length }) => length >= SHORTEST_SECRET);
  const render = (time: string, level: string, { message, fields, isNotice }: Line): string => {
    let text = message;
    for (const secret of masked) text = text.replaceAll(secret, '[secret]');
    if (format === 'json') return JSON.stringify({ time, level, message: text, ...fields?.() });
    const label = isNotice ? 'notice' : level;
    return isDaemon
      ? `${time} ${label} ${printable(text)}`
      : `${level === 'info' ? '' : `${label}: `}${printable(text)}`;
  };
  const logger = createWinstonLogger({
    level: least,
    transports: [new StreamTransport({ stream: process.stderr, eol: '\n' })],
    format: {
      transform(info) {
        const time = new Date().toISOString();
        info[OUTPUT] = (info.message as Line[]).map((line) => render(time, info.level, line)).join('\n');
        return info;
      },
    },
  });
  const lines = (level: Level, message: readonly Line[]): void => {
    if (message.length > 0 && logger.isLevelEnabled(level)) logger.log({ level, message: message as never });
  };
  const one =
    (level: Level): Logger[Level] =>
    (message, fields = {}) =>
      lines(level, [{ message, fields: () => fields, isNotice: 'notice' in fields }]);
  return { lines, error: one('error'), warn: one('warn'), info: one('info'), debug: one('debug') };
}
