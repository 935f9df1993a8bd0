/** Sets of values by key. A key goes with its last value. */
export class Groups<Key, Value> {
  private static readonly none: ReadonlySet<never> = new Set();
  private readonly groups = new Map<Key, Set<Value>>();

  get(key: Key): ReadonlySet<Value> {
    return this.groups.get(key) ?? Groups.none;
  }

  /** How many keys have values. */
  get size(): number {
    return this.groups.size;
  }

  keys(): Iterable<Key> {
    return this.groups.keys();
  }

  add(key: Key, value: Value): void {
    const group = this.groups.get(key);
    if (group) group.add(value);
    else this.groups.set(key, new Set([value]));
  }

  delete(key: Key, value: Value): void {
    const group = this.groups.get(key);
    if (group?.delete(value) && group.size === 0) this.groups.delete(key);
  }

  take(key: Key): ReadonlySet<Value> {
    const group = this.get(key);
    this.groups.delete(key);
    return group;
  }
}

export function groupBy<Key, Value>(values: Iterable<Value>, keyOf: (value: Value) => Key): Map<Key, Value[]> {
  const groups = new Map<Key, Value[]>();
  for (const value of values) {
    const key = keyOf(value);
    const group = groups.get(key);
    if (group) group.push(value);
    else groups.set(key, [value]);
  }
  return groups;
}
