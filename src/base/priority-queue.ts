/** Items by id, in order of priority and then of arrival. An id is in the queue at most once. */
export class PriorityQueue<Priority extends string, Item> {
  private readonly byPriority: ReadonlyMap<Priority, Map<string, Item>>;

  /** The most urgent priority comes first. */
  constructor(private readonly priorities: readonly Priority[]) {
    this.byPriority = new Map(priorities.map((priority) => [priority, new Map<string, Item>()]));
  }

  get size(): number {
    return this.priorities.reduce((sum, priority) => sum + this.sizeOf(priority), 0);
  }

  sizeOf(priority: Priority): number {
    return this.byPriority.get(priority)?.size ?? 0;
  }

  get(id: string): Item | undefined {
    for (const items of this.byPriority.values()) if (items.has(id)) return items.get(id);
    return undefined;
  }

  /** An id that keeps its priority keeps its place, so that an item that changes often is not starved. */
  set(id: string, priority: Priority, item: Item): void {
    for (const [other, items] of this.byPriority) {
      if (other === priority) items.set(id, item);
      else items.delete(id);
    }
  }

  delete(id: string): void {
    for (const items of this.byPriority.values()) items.delete(id);
  }

  *values(priorities: readonly Priority[] = this.priorities): Iterable<Item> {
    for (const priority of priorities) yield* this.byPriority.get(priority)?.values() ?? [];
  }
}
