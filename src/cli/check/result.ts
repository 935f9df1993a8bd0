import type { CheckResult } from '../../provider/provider.ts';
import { isExpected } from '../expected.ts';

/** Collects results, and turns an error into one so that the other checks go on. */
export class Checklist {
  readonly results: CheckResult[] = [];

  add(check: string, status: CheckResult['status'], message: string): void {
    if (!this.results.some((it) => it.message === message)) this.results.push({ check, status, message });
  }

  /** Says `whenClean` if there is no problem. */
  addAll(check: string, status: CheckResult['status'], problems: readonly string[], whenClean: string): void {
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
