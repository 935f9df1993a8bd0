import type { RecordSet } from '../../src/dns/record-set.ts';
import type { Caller } from '../../src/provider/provider.ts';
import { toSets } from './endpoints.ts';
import { asSent } from './notes.ts';
import type { Sidecar } from './sidecar.ts';

export interface Reading {
  /** By key, as the sidecar gave them. */
  readonly returned: Map<string, RecordSet>;
  /** As they were sent. */
  readonly sets: readonly RecordSet[];
}

/** One reply holds every zone, so those who ask while a read is in flight share the next one. */
export class SidecarReader {
  private inFlight: Promise<unknown> = Promise.resolve();
  private next: Promise<Reading> | undefined;

  constructor(private readonly sidecar: Sidecar) {}

  /** Always from a request that was sent after this call. */
  read(caller: Caller): Promise<Reading> {
    if (this.next) return this.next;
    this.next = this.inFlight.then(async () => {
      this.next = undefined;
      const returned = toSets(await this.sidecar.records(caller));
      return { returned, sets: asSent(returned) };
    });
    const forget = (): void => undefined;
    this.inFlight = this.next.then(forget, forget);
    return this.next;
  }
}
