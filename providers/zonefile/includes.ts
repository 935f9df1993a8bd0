import { readFileSync, statSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { messageOf } from '../../src/base/errors.ts';
import { printable } from '../../src/base/wording.ts';
import { ZoneSyntaxError } from './entries.ts';
import { countLines, isWithinSizeLimit, SIZE_LIMIT_TEXT, ZONE_FILE_LIMITS } from './limits.ts';

/** The files that one parse of a zone has included. poddns never writes them. */
export class IncludedFiles {
  private readonly contents = new Map<string, Buffer>();
  private count = 0;
  private bytes = 0;
  private lines = 0;

  constructor(
    private readonly folder: string,
    private readonly zoneFile: Buffer,
  ) {}

  /** Throws a ZoneSyntaxError. */
  read(name: string): { path: string; text: string } {
    if (++this.count > ZONE_FILE_LIMITS.includes)
      throw new ZoneSyntaxError(`the zone includes files more than ${ZONE_FILE_LIMITS.includes} times`);
    const path = resolve(this.folder, name);
    const content = this.contents.get(path) ?? this.readFromDisk(path);
    this.contents.set(path, content);
    this.bytes += content.length;
    this.lines += countLines(content);
    if (!this.fitBeside(this.zoneFile)) throw tooLarge();
    return { path: printable(path), text: content.toString('latin1') };
  }

  /** Whether these files and that zone file together are within the size limit. */
  fitBeside(zoneFile: Buffer): boolean {
    return isWithinSizeLimit(this.bytes + zoneFile.length, this.lines + countLines(zoneFile));
  }

  allContents(): Iterable<Buffer> {
    return this.contents.values();
  }

  async areUnchanged(): Promise<boolean> {
    for (const [path, content] of this.contents) {
      const stats = await stat(path).catch(() => undefined);
      if (!stats?.isFile() || stats.size !== content.length || !content.equals(await readFile(path))) return false;
    }
    return true;
  }

  private readFromDisk(path: string): Buffer {
    try {
      const stats = statSync(path);
      // Reading a pipe or a device might never end.
      if (!stats.isFile()) throw new Error('it is not a regular file');
      if (stats.size + this.bytes <= ZONE_FILE_LIMITS.bytes) return readFileSync(path);
    } catch (error) {
      throw new ZoneSyntaxError(
        printable(`cannot include ${path} (${messageOf(error)}), and a relative path starts at --zonefile-dir`),
      );
    }
    throw tooLarge();
  }
}

function tooLarge(): ZoneSyntaxError {
  return new ZoneSyntaxError(`with this $INCLUDE, the zone is past the limit of ${SIZE_LIMIT_TEXT}`);
}
