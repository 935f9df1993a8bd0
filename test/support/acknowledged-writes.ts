import type { LabProcess } from '../lab/process.ts';

/** Follows a client that prints one line for each write that the database acknowledged. */
export function followWrites(writer: LabProcess) {
  const acknowledged = (): string[] => writer.stdout().split('\n').slice(0, -1);
  return {
    /** Waits until the database has taken some more writes. */
    async goOn(): Promise<void> {
      const target = acknowledged().length + 10;
      await writer.waitFor('more acknowledged writes', () => acknowledged().length >= target);
    },
    /** The writes acknowledged so far that are not among the lines that `read` returns. */
    async lost(read: () => Promise<string>): Promise<string[]> {
      const expected = acknowledged();
      const stored = new Set((await read()).split('\n'));
      return expected.filter((id) => !stored.has(id));
    },
  };
}
