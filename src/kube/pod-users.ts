import { nameOf, namespaceOf, type ServiceKey, type Slice } from '../desired/objects.ts';

/** Which slices refer to each pod. */
export class PodUsers {
  /** By namespace and then by pod name, so that the slices' own strings serve as keys. */
  private readonly byNamespace = new Map<string, Map<string, readonly Slice[]>>();
  private readonly versions = new WeakMap<Slice, { readonly origin: unknown }>();

  /** The same value until one of the slice's pods is touched, or its pods come from another `origin`. */
  versionOf(slice: Slice, origin: unknown): object {
    let version = this.versions.get(slice);
    if (!version || version.origin !== origin) this.versions.set(slice, (version = { origin }));
    return version;
  }

  /** Gives the slices that refer to a pod a new version, and returns their Services. */
  touch(podKey: string): ServiceKey[] {
    const slices = this.byNamespace.get(namespaceOf(podKey))?.get(nameOf(podKey)) ?? [];
    for (const slice of slices) this.versions.delete(slice);
    return slices.map(({ serviceKey }) => serviceKey);
  }

  /** Takes in a slice's new version. Either version may be missing. */
  replace(before: Slice | undefined, after: Slice | undefined): void {
    const slice = before ?? after;
    if (!slice) return;
    const namespace = namespaceOf(slice.key);
    const users = this.byNamespace.get(namespace) ?? new Map<string, readonly Slice[]>();
    for (const { podName } of before?.endpoints ?? []) {
      if (!podName) continue;
      const others = users.get(podName)?.filter((it) => it !== before) ?? [];
      if (others.length > 0) users.set(podName, others);
      else users.delete(podName);
    }
    const alone = after ? [after] : [];
    for (const { podName } of after?.endpoints ?? [])
      if (podName) users.set(podName, users.get(podName)?.concat(alone) ?? alone);
    if (users.size > 0) this.byNamespace.set(namespace, users);
    else this.byNamespace.delete(namespace);
  }
}
