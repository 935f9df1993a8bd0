import pLimit from 'p-limit';
import { hasStatus, PODS, type KubeApi } from '../cluster/api.ts';
import { passesFilter } from '../dns/names.ts';
import { answersWithAddresses } from '../plan/plan-name.ts';
import { backoffMs } from '../provider/clock.ts';
import { messageOf, type ProviderError } from '../provider/errors.ts';
import type { Member } from '../records/member.ts';
import { namespaceOf, READINESS_GATE, type Pod } from '../records/objects.ts';
import type { Publication } from '../records/publication.ts';
import type { Offer } from '../records/request.ts';
import { hasLabels } from '../records/selector.ts';
import { groupBy } from '../util/groups.ts';
import type { Engine } from './engine.ts';
import type { ManagedZone } from './managed-zone.ts';

const POLL_MS = 1000;
/** With no receipt to ask about, as after a restart, a write is taken to be live after this long. */
const USUAL_PROPAGATION_MS = 60_000;
const PATCHES_AT_ONCE = 8;

/** Sets the condition `poddns/published` on each pod that lists it as a gate, once its own names are live. */
export class ReadinessGates {
  /** By zone and name, the last write, while the provider has not said that it is live. */
  private readonly receipts = new Map<string, { receipt: string; writtenAt: number }>();
  private readonly provenLive = new Set<string>();
  private readonly polling = new Set<string>();
  private readonly attempts = new WeakMap<Pod, { failures: number; retryAt: number }>();
  private readonly inTurn = pLimit(PATCHES_AT_ONCE);
  private inOfficeSince: number;
  private cancelCheck: (() => void) | undefined;
  private isStopped = false;

  constructor(
    private readonly engine: Engine,
    private readonly api: KubeApi,
    private readonly mayWrite: () => boolean,
  ) {
    this.inOfficeSince = engine.parts.clock.elapsed();
    engine.listeners.progress.push(() => this.check());
    engine.listeners.written.push((zone, names, receipt) => this.remember(zone, names, receipt));
  }

  /** Another replica may have written until now. */
  noteTakeover(): void {
    this.inOfficeSince = this.engine.parts.clock.elapsed();
  }

  stop(): void {
    this.isStopped = true;
    this.cancelCheck?.();
  }

  private remember(zone: ManagedZone, names: readonly string[], receipt: string | undefined): void {
    if (!receipt || !this.engine.parts.account.provider.isLive) return;
    const now = this.engine.parts.clock.elapsed();
    for (const [key, { writtenAt, receipt: old }] of this.receipts) {
      if (now - writtenAt < 10 * USUAL_PROPAGATION_MS) break;
      this.receipts.delete(key);
      this.provenLive.delete(old);
    }
    for (const name of names) {
      const key = `${zone.id} ${name}`;
      this.provenLive.delete(this.receipts.get(key)?.receipt ?? '');
      this.receipts.delete(key);
      this.receipts.set(key, { receipt, writtenAt: now });
    }
  }

  private check(): void {
    const { gated } = this.engine.publisher;
    if (gated.size === 0 || this.isStopped || !this.mayWrite()) return;
    const waiting = [...gated].flatMap((publication) => publication.gated.map((member) => ({ publication, member })));
    for (const places of groupBy(waiting, ({ member }) => member.pod?.key).values()) {
      const [{ publication, member }] = places as [(typeof waiting)[number]];
      const { pod } = member;
      if (!pod || (this.attempts.get(pod)?.retryAt ?? 0) > this.engine.parts.clock.elapsed()) continue;
      const isLive = places.every((place) => this.hasLiveNames(place.publication, place.member));
      if (
        isLive &&
        this.isInEveryService(
          pod,
          places.map((place) => place.publication),
        )
      )
        void this.pass(pod, publication);
    }
  }

  private checkAfter(ms: number): void {
    if (this.isStopped) return;
    this.cancelCheck ??= this.engine.parts.clock.after(ms, () => {
      this.cancelCheck = undefined;
      this.check();
    });
  }

  /** One Service's slice can list a pod before another's does. */
  private isInEveryService(pod: Pod, listing: readonly Publication[]): boolean {
    const namespace = namespaceOf(pod.key);
    for (const publication of this.engine.parts.catalog.allPublications()) {
      const { selector } = publication.service;
      const selects = publication.service.namespace === namespace && selector && hasLabels(pod.labels, selector);
      if (selects && publication.config.publish.pods && !listing.includes(publication)) return false;
    }
    return true;
  }

  private hasLiveNames({ state, config }: Publication, { offers, isUnaddressed }: Member): boolean {
    if (!config.publish.pods) return true;
    if (state !== 'published' || isUnaddressed) return false;
    const { catalog } = this.engine.parts;
    // A name that pods share holds only ready ones, so waiting for it would be waiting for ever.
    const isOwn = ({ name, member }: Offer): boolean =>
      catalog
        .offersAt(name)
        .every(
          (other) =>
            other.member.id === member.id || other.request.service.namespace !== offers[0]?.request.service.namespace,
        );
    const own = offers.filter((offer) => offer.role === 'pod' && answersWithAddresses(offer.type) && isOwn(offer));
    // Names outside the filter are another instance's to wait for.
    const ours = own.filter(({ name }) => passesFilter(name, catalog.settings.domainFilter));
    return (own.length === 0 || ours.length > 0) && ours.every((offer) => this.isLive(offer));
  }

  private isLive({ name, request }: Offer): boolean {
    const { chosen } = this.engine.planner.router.routeOf(name);
    const holds = ({ contents }: ManagedZone): boolean =>
      contents?.marksAt(name).some(({ key, claim, service }) => {
        const isOurs = namespaceOf(service) === request.service.namespace && !claim.parkedUntil;
        return isOurs && answersWithAddresses(key.type) && contents.get(key);
      }) ?? false;
    const isSettled = (zone: ManagedZone): boolean => {
      const { units = [], skips = [] } = zone.agenda.planAt(name) ?? {};
      return zone.isTrusted && units.length === 0 && !skips.some(({ key }) => answersWithAddresses(key.type));
    };
    return (
      chosen.every(isSettled) &&
      chosen.some(holds) &&
      chosen.filter(holds).every((zone) => this.hasPropagated(zone, name))
    );
  }

  private hasPropagated(zone: ManagedZone, name: string): boolean {
    const { account, clock } = this.engine.parts;
    if (!account.provider.isLive) return true;
    const receipt = this.receipts.get(`${zone.id} ${name}`)?.receipt;
    if (
      receipt === undefined ? clock.elapsed() - this.inOfficeSince > USUAL_PROPAGATION_MS : this.provenLive.has(receipt)
    )
      return true;
    if (receipt === undefined) this.checkAfter(POLL_MS);
    else if (!this.polling.has(receipt)) void this.poll(zone, receipt);
    return false;
  }

  private async poll(zone: ManagedZone, receipt: string): Promise<void> {
    const { account, clock, observer } = this.engine.parts;
    this.polling.add(receipt);
    try {
      if (await account.provider.isLive?.(receipt, account.caller())) this.provenLive.add(receipt);
    } catch (error) {
      if (!this.isStopped) observer.onFailure?.(zone.zone, error as ProviderError);
    }
    // Many receipts at once must not use up the quota that writes need.
    const pause = this.provenLive.has(receipt) ? 0 : POLL_MS * Math.max(1, this.polling.size / 2);
    clock.after(pause, () => {
      this.polling.delete(receipt);
      this.check();
    });
  }

  private async pass(pod: Pod, { service }: Publication): Promise<void> {
    const { clock, board } = this.engine.parts;
    const failures = (this.attempts.get(pod)?.failures ?? 0) + 1;
    this.attempts.set(pod, { failures, retryAt: Infinity });
    const condition = {
      type: READINESS_GATE,
      status: 'True',
      reason: 'Published',
      lastTransitionTime: new Date(clock.now()).toISOString(),
    };
    try {
      await this.inTurn(() =>
        this.api.call({
          verb: 'patch',
          collection: { ...PODS, namespace: service.namespace },
          name: pod.name,
          subresource: 'status',
          contentType: 'application/strategic-merge-patch+json',
          // The uid keeps the condition from a new pod of the same name.
          body: { metadata: { uid: pod.uid }, status: { conditions: [condition] } },
        }),
      );
      board.post(`gate ${service.key}`, []);
    } catch (error) {
      const waitMs = backoffMs(clock, failures, POLL_MS);
      this.attempts.set(pod, { failures, retryAt: clock.elapsed() + waitMs });
      clock.after(waitMs + 1, () => this.check());
      if (hasStatus(error, 404, 409, 422)) return;
      const text = `its pods wait at the readiness gate ${READINESS_GATE}, which cannot be set. ${messageOf(error)}`;
      board.post(`gate ${service.key}`, [{ service: service.key, kind: 'failed', text }]);
    }
  }
}
