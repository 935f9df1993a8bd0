import { Groups } from '../base/groups.ts';

/** Which names must be planned again when a Service, a hostname's holder or another name's records change. */
export class Dependencies {
  private readonly namesBySubject = new Groups<string, string>();
  private readonly subjectsByName = new Map<string, readonly string[]>();

  /** Replaces all that the name depends on. */
  set(name: string, subjects: readonly string[]): void {
    for (const subject of this.subjectsByName.get(name) ?? []) this.namesBySubject.delete(subject, name);
    for (const subject of subjects) this.namesBySubject.add(subject, name);
    if (subjects.length > 0) this.subjectsByName.set(name, subjects);
    else this.subjectsByName.delete(name);
  }

  namesDependingOn(subject: string): Iterable<string> {
    return this.namesBySubject.get(subject);
  }
}
