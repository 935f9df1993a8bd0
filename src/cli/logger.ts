import { printable } from '../base/wording.ts';

/** The most severe comes first. */
const LEVELS = ['error', 'warn', 'info', 'debug'] as const;
type Level = (typeof LEVELS)[number];

export interface Line {
  readonly message: string;
  /** Further keys for the JSON format. The text format leaves them out. */
  readonly fields?: (() => object) | undefined;
  readonly isNotice?: boolean;
}

export interface Logger extends Record<Level, (message: string, fields?: object) => void> {
  /** Logs many lines in one write. A first sync has thousands, and a write for each would slow it down. */
  lines(level: Level, lines: readonly Line[]): void;
}

export interface LogOptions {
  /** The least severe level that is logged. */
  readonly level: Level;
  readonly format: 'text' | 'json';
  /** In the text format, only the controller's lines start with the time. */
  readonly isDaemon: boolean;
  readonly secrets: readonly string[];
}

/** Masking a shorter secret would also mask ordinary words. */
const SHORTEST_SECRET = 6;

/** Logs to stderr. Secrets are masked, and line breaks are escaped so that each message is one line. */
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
  const lines = (level: Level, all: readonly Line[]): void => {
    if (all.length === 0 || LEVELS.indexOf(level) > LEVELS.indexOf(least)) return;
    const time = new Date().toISOString();
    process.stderr.write(all.map((line) => `${render(time, level, line)}\n`).join(''));
  };
  const one =
    (level: Level): Logger[Level] =>
    (message, fields = {}) =>
      lines(level, [{ message, fields: () => fields, isNotice: 'notice' in fields }]);
  return { lines, error: one('error'), warn: one('warn'), info: one('info'), debug: one('debug') };
}
