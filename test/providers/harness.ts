import type { RecordSet } from '../../src/dns/record-set.ts';
import type { Provider } from '../../src/provider/provider.ts';

/** What the contract suite needs of one provider and the server behind it. */
export interface ContractTarget {
  /** A zone that exists. The suite writes only below a fresh random label in it, and cleans up. */
  zoneName: string;
  /** A new client with no memory of earlier calls, as after a restart. */
  createProvider(): Provider | Promise<Provider>;
  /** A set at `name` that passes `storedForm` but that the server refuses. It may prepare the server. */
  refusedSet(name: string): RecordSet | Promise<RecordSet>;
  /** How many one-value sets make a listing take several pages or messages. */
  setsForSeveralPages: number;
  stop(): Promise<void>;
}

/** `describeContract(title, start)` in suite.ts calls this once, before its tests. */
export type StartTarget = () => Promise<ContractTarget>;
