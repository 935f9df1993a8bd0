import { randomBytes } from 'node:crypto';
import type { Stats } from 'node:fs';
import { open, readdir, rename, rm, stat, type FileHandle } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** A draft that is unchanged for this long is deleted as a dead process's. If that process lives, it only retries. */
const ABANDONED_AFTER_MS = 10_000;
const LONGEST_PAUSE_MS = 40;

export function ifMissing(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
  throw error;
}

/**
 * A lock between processes that replace one file. A process creates a draft beside the file, and holds the lock if it
 * then sees no other draft. The draft later becomes the new file. So a process whose lock was broken, by deleting its
 * draft, cannot write any more: its rename fails.
 *
 * Lock libraries do not stop such a process, and write-file-atomic does not notice a write that was cut short.
 */
export class FileLock {
  private constructor(
    private readonly path: string,
    private readonly draftPath: string,
    private readonly draft: FileHandle,
  ) {}

  static async acquire(path: string, signal: AbortSignal): Promise<FileLock> {
    // With no `.zone` in it, a draft matches no server's pattern for zone files.
    const prefix = `.poddns~${basename(path, '.zone')}~`;
    for (;;) {
      const draftPath = join(dirname(path), prefix + randomBytes(8).toString('hex'));
      const lock = new FileLock(path, draftPath, await open(draftPath, 'wx'));
      let isHeld = false;
      try {
        isHeld = await lock.isOnlyDraft(prefix);
      } finally {
        if (!isHeld) await lock.release();
      }
      if (isHeld) return lock;
      await sleep(Math.random() * LONGEST_PAUSE_MS, undefined, { signal });
    }
  }

  /** Returns false if the file has changed since `read` was taken, or another process has broken the lock. */
  async replace(bytes: Buffer, read: Stats | undefined): Promise<boolean> {
    if (read) {
      // Keep the file's owner and group. Only root may set the owner, so others try for the group alone.
      await this.draft
        .chown(read.uid, read.gid)
        .catch(() => this.draft.chown(-1, read.gid))
        .catch(() => undefined);
      await this.draft.chmod(read.mode);
    }
    await this.draft.writeFile(bytes);
    await this.draft.sync();
    // A text editor does not take the lock, so look for a save that came meanwhile.
    const now = await stat(this.path).catch(ifMissing);
    if (now?.ino !== read?.ino || now?.size !== read?.size || now?.ctimeMs !== read?.ctimeMs) return false;
    return rename(this.draftPath, this.path).then(
      () => true,
      (error) => ifMissing(error) ?? false,
    );
  }

  async release(): Promise<void> {
    await Promise.allSettled([this.draft.close(), rm(this.draftPath, { force: true })]);
  }

  private async isOnlyDraft(prefix: string): Promise<boolean> {
    const folder = dirname(this.path);
    for (const name of await readdir(folder)) {
      const path = join(folder, name);
      if (!name.startsWith(prefix) || path === this.draftPath) continue;
      const other = await stat(path).catch(ifMissing);
      if (other && Math.abs(Date.now() - other.mtimeMs) < ABANDONED_AFTER_MS) return false;
      await rm(path, { force: true });
    }
    return true;
  }
}
