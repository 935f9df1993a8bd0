import type { Caller } from '../../src/provider/provider.ts';
import type { Records, Sidecar } from './sidecar.ts';

/** One reply holds every zone, so callers that ask while a read is in flight share the next read. */
export class SidecarReader {
  private inFlight: Promise<unknown> = Promise.resolve();
  private next: Promise<Records> | undefined;

  constructor(private readonly sidecar: Sidecar) {}

  /** The reply is never older than this call. */
  read(caller: Caller): Promise<Records> {
    if (this.next) return this.next;
    this.next = this.inFlight.then(() => {
      this.next = undefined;
      return this.sidecar.records(caller);
    });
    const forget = (): void => undefined;
    this.inFlight = this.next.then(forget, forget);
    return this.next;
  }
}
