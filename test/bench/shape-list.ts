import type { Zones } from './backend.ts';
import { published, servicesOf20, ZONE, type Group } from './objects.ts';
import { range } from './report.ts';

export interface Shape {
  /** With N for its size. */
  name: string;
  size: number;
  groups(size: number): Group[];
  zones?(size: number): Zones;
  /** How its slices come to be on the real cluster, or that it is not run there. */
  cluster: 'controller' | 'direct' | 'none';
  /** Every pod then gets a new address. */
  movesAll?: boolean;
}

export const SHAPES: Shape[] = [
  { name: 'N pods', size: 10, groups: servicesOf20, cluster: 'controller' },
  {
    name: 'One Service of N pods',
    size: 5000,
    groups: (size) => [published('data', 'pool', size)],
    cluster: 'controller',
  },
  {
    name: 'N Services of one pod',
    size: 5000,
    groups: (size) => range(size).map((index) => published('data', `app-${index}`, 1)),
    cluster: 'direct',
  },
  {
    name: 'N namespaces, each with a Service of 3 pods',
    size: 1000,
    groups: (size) => range(size).map((index) => published(`team-${index}`, `app-${index}`, 3)),
    cluster: 'controller',
  },
  {
    name: 'N zones, each with a Service of 5 pods',
    size: 200,
    groups: (size) => range(size).map((index) => published('data', `app-${index}`, 5, `zone-${index}.test`)),
    zones: (size) => ({ names: range(size).map((index) => `zone-${index}.test`) }),
    cluster: 'controller',
  },
  {
    name: '100 pods in a zone with N foreign records',
    size: 100_000,
    groups: () => servicesOf20(100),
    zones: (size) => ({ names: [ZONE], foreign: size }),
    cluster: 'controller',
  },
  {
    name: 'A Service of 3 pods beside N finished Job pods',
    size: 20_000,
    groups: (size) => [
      published('data', 'store', 3),
      { namespace: 'data', name: 'job', pods: size, variant: 'finished' },
    ],
    cluster: 'controller',
  },
  {
    name: 'A node pool replacement that moves N pods at once',
    size: 2000,
    groups: servicesOf20,
    cluster: 'controller',
    movesAll: true,
  },
  { name: 'N pods from manifests', size: 100_000, groups: servicesOf20, cluster: 'none' },
];
