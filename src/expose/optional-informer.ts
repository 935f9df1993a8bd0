import { hasStatus, type ClusterError, type KubeObject, type Query } from '../kube/api.ts';
import { Informer, type InformerEnvironment } from '../kube/informer.ts';
import { KINDS, type Kind } from './kinds.ts';

const RETRY_AFTER_MS = 5000;
const MOST_FIRST_TRIES = 3;

export interface OptionalInformerOptions<Raw, Item> {
  readonly kind: Kind;
  /** Undefined for all. */
  readonly namespace: string | undefined;
  readonly query?: Query | undefined;
  readonly trim: (raw: Raw) => Item;
  readonly onChange: (before: Item | undefined, after: Item | undefined) => void;
  /** It has become readable, or has a new problem. */
  readonly onState: () => void;
}

/** An informer of a kind that the cluster may not have, or may not let us read. It keeps trying, and says why it cannot. */
export class OptionalInformer<Raw extends KubeObject, Item extends { readonly key: string }> {
  /** A sentence with the cause and the remedy. */
  problem: string | undefined;
  /** The problem is that the cluster has no such kind. */
  isMissing = false;
  apiVersion = '';
  private informer: Informer<Raw, Item> | undefined;
  private cancelRetry: (() => void) | undefined;

  constructor(
    private readonly environment: InformerEnvironment,
    readonly options: OptionalInformerOptions<Raw, Item>,
  ) {
    this.open(0);
  }

  /** Undefined while they are not known. */
  get items(): ReadonlyMap<string, Item> | undefined {
    return this.informer?.hasSynced ? this.informer.items : undefined;
  }

  get isQuiet(): boolean {
    return this.items !== undefined || this.problem !== undefined;
  }

  stop(): void {
    this.cancelRetry?.();
    this.informer?.stop();
    this.informer = undefined;
  }

  private open(versionIndex: number): void {
    const { kind, namespace, query, trim, onChange, onState } = this.options;
    const { resource, apiVersions } = KINDS[kind];
    this.apiVersion = apiVersions[versionIndex] ?? '';
    const onError = (error: ClusterError, _resource: string, failures: number): void =>
      this.fail(error, failures, versionIndex);
    this.informer = new Informer<Raw, Item>(
      { ...this.environment, onError },
      {
        collection: { apiVersion: this.apiVersion, resource, namespace },
        query,
        trim,
        onChange,
        onSynced: () => {
          this.problem = undefined;
          onState();
        },
      },
    );
  }

  private fail(error: ClusterError, failures: number, versionIndex: number): void {
    const { clock, follows, onError } = this.environment;
    const { kind, onState } = this.options;
    const wasReadable = this.items !== undefined;
    if (!hasStatus(error, 403, 404) && (wasReadable || failures < MOST_FIRST_TRIES)) {
      if (wasReadable) onError(error, KINDS[kind].resource, failures);
      return;
    }
    this.stop();
    const before = this.problem;
    if (error.status === 404 && versionIndex + 1 < KINDS[kind].apiVersions.length) {
      this.open(versionIndex + 1);
    } else {
      const missing = `This cluster has no ${kind} API; install the Gateway API's CRD for it.`;
      this.isMissing = error.status === 404;
      this.problem = this.isMissing ? missing : error.message;
      if (follows) this.cancelRetry = clock.after(RETRY_AFTER_MS, () => this.open(0));
    }
    if (wasReadable || this.problem !== before) onState();
  }
}

/** Lowers a sentence's capital, so that it can stand after a colon. */
export function asClause(sentence: string): string {
  return sentence.charAt(0).toLowerCase() + sentence.slice(1);
}
