import { isExpected } from '../expected.ts';

/** A warning is something to mend that does not stop a run. */
export interface Result {
  readonly check: string;
  readonly status: 'ok' | 'warning' | 'failed';
  readonly message: string;
}

/** Collects results, and turns an error into one so that the other checks go on. */
export class Checklist {
  readonly results: Result[] = [];

  add(check: string, status: Result['status'], message: string): void {
    if (!this.results.some((it) => it.message === message)) this.results.push({ check, status, message });
  }

  /** Says `whenClean` if there is no problem. */
  addAll(check: string, status: Result['status'], problems: readonly string[], whenClean: string): void {
    for (const problem of problems) this.add(check, status, problem);
    if (problems.length === 0) this.add(check, 'ok', whenClean);
  }

  async attempt<Value>(check: string, work: () => Value | Promise<Value>): Promise<Value | undefined> {
    try {
      return await work();
    } catch (error) {
      if (!isExpected(error)) throw error;
      this.add(check, 'failed', error.message);
      return undefined;
    }
  }
}
