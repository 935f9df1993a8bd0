import type { Clock } from '../base/clock.ts';
import { sentenceOf, type Notice } from '../desired/notice.ts';

const WAITING_GRACE_MS = 10_000;

interface Posted {
  readonly notice: Notice;
  sources: number;
  isAnnounced: boolean;
  cancelAnnouncement: () => void;
}

/** The notices that hold right now. Many names can give the same one, and it is announced once while it lasts. */
export class NoticeBoard {
  private readonly posted = new Map<string, Posted>();
  private readonly bySource = new Map<string, readonly Notice[]>();
  private readonly listeners: ((notice: Notice) => void)[] = [];

  constructor(private readonly clock: Clock) {}

  get current(): Notice[] {
    return [...this.posted.values()].map(({ notice }) => notice);
  }

  get announced(): Notice[] {
    return [...this.posted.values()].filter(({ isAnnounced }) => isAnnounced).map(({ notice }) => notice);
  }

  listen(listener: (notice: Notice) => void): void {
    this.listeners.push(listener);
  }

  /** Replaces all that one source has to say. */
  post(source: string, notices: readonly Notice[]): void {
    if (notices.length === 0 && !this.bySource.has(source)) return;
    const before = this.bySource.get(source) ?? [];
    if (notices.length > 0) this.bySource.set(source, notices);
    else this.bySource.delete(source);
    for (const notice of notices) this.add(notice);
    for (const notice of before) this.remove(notice);
  }

  stop(): void {
    for (const { cancelAnnouncement } of this.posted.values()) cancelAnnouncement();
  }

  private add(notice: Notice): void {
    const key = sentenceOf(notice);
    const posted = this.posted.get(key);
    if (posted) return void posted.sources++;
    // Waiting until the turn ends keeps quiet about what only held halfway through it.
    const cancelAnnouncement = this.clock.after(notice.kind === 'waiting' ? WAITING_GRACE_MS : 0, () => {
      entry.isAnnounced = true;
      for (const listener of this.listeners) listener(notice);
    });
    const entry = { notice, sources: 1, isAnnounced: false, cancelAnnouncement };
    this.posted.set(key, entry);
  }

  private remove(notice: Notice): void {
    const key = sentenceOf(notice);
    const posted = this.posted.get(key);
    if (!posted || --posted.sources > 0) return;
    posted.cancelAnnouncement();
    this.posted.delete(key);
  }
}
