import type { Weight } from './provider.ts';

/** The weight of a request as it is being filled. */
export class Load {
  readonly total: Record<string, number> = {};

  add(weight: Weight): this {
    for (const dimension in weight) this.total[dimension] = (this.total[dimension] ?? 0) + (weight[dimension] ?? 0);
    return this;
  }

  hasRoomFor(weight: Weight, limits: Weight): boolean {
    for (const dimension in weight) {
      if ((this.total[dimension] ?? 0) + (weight[dimension] ?? 0) > (limits[dimension] ?? Infinity)) return false;
    }
    return true;
  }
}

/** For each dimension that any of them has, what `choose` makes of their amounts. */
export function combine(choose: (...amounts: number[]) => number, ...weights: Weight[]): Weight {
  const dimensions = new Set(weights.flatMap((weight) => Object.keys(weight)));
  return Object.fromEntries(
    [...dimensions].map((it) => [it, choose(...weights.flatMap((weight) => weight[it] ?? []))]),
  );
}
