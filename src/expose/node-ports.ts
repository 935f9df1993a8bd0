import { nameOf, namespaceOf, type Service, type ServiceKey } from '../desired/objects.ts';
import type { Inventory } from './inventory.ts';
import { idOf, nodePortsOf, type Wanted } from './objects.ts';
import type { Obstacle } from './writer.ts';

/**
 * Which Service has each node port, so that a plan can show a pinned port as taken before anything is written. It knows
 * only the namespaces that are read. The API server refuses a port that is taken elsewhere.
 */
export class NodePortIndex {
  private readonly holders = new Map<number, ServiceKey>();
  private readonly byService = new Map<ServiceKey, readonly number[]>();

  constructor(private readonly inventory: Inventory) {}

  /** Takes in any Service's current version, or its absence. Returns the dependencies that may have changed. */
  update(key: ServiceKey, service: Service | undefined): string[] {
    const before = this.byService.get(key) ?? [];
    const after = service?.ports.flatMap(({ nodePort }) => nodePort ?? []) ?? [];
    const released = before.filter((port) => !after.includes(port));
    const gained = after.filter((port) => !before.includes(port));
    for (const port of released) if (this.holders.get(port) === key) this.holders.delete(port);
    for (const port of gained) this.holders.set(port, key);
    if (after.length > 0) this.byService.set(key, after);
    else this.byService.delete(key);
    return [...released, ...gained].map(dependencyOn);
  }

  obstacleTo({ name, body }: Wanted, namespace: string, dependencies: Set<string>): Obstacle | undefined {
    for (const port of nodePortsOf(body)) {
      dependencies.add(dependencyOn(port));
      const holder = this.holderOf(port);
      if (!holder || holder === `${namespace}/${name}`) continue;
      const who = namespaceOf(holder) === namespace ? `the Service ${holder}` : 'a Service in another namespace';
      const remedy = 'free it, or choose another base in poddns/expose-node-ports';
      return { cause: 'conflict', reason: `the node port ${port} is taken by ${who}; ${remedy}.` };
    }
    return undefined;
  }

  private holderOf(port: number): ServiceKey | undefined {
    const holder = this.holders.get(port);
    // The inventory knows of our own writes before the source does.
    const own = holder && this.inventory.get(idOf('Service', namespaceOf(holder), nameOf(holder)));
    return own && own.service && !nodePortsOf(own.content).includes(port) ? undefined : holder;
  }
}

function dependencyOn(port: number): string {
  return `node port ${port}`;
}
