import fc from 'fast-check';
import { CandidateIndex } from '../../src/desired/candidate-index.ts';
import type { CandidateRecord } from '../../src/desired/candidate.ts';

test('after any additions and removals, few or many at a time, a name has its candidates in rank order', () => {
  const pool = Array.from({ length: 90 }, (_, index) => ({
    name: index < 3 ? 'small' : 'large',
    value: String(100 + index),
    origin: { rank: (index * 7) % 20 },
  })) as CandidateRecord[];
  const bursts = fc.array(fc.array(fc.constantFrom(...pool), { maxLength: 120, size: 'max' }));
  const holds = fc.property(bursts, (toggles) => {
    const index = new CandidateIndex();
    const present = new Set<CandidateRecord>();
    for (const burst of toggles) {
      for (const candidate of burst) {
        if (present.delete(candidate)) index.remove(candidate);
        else index.add((present.add(candidate), candidate));
      }
      const expected = pool.filter((it) => present.has(it)).sort((a, b) => a.origin.rank - b.origin.rank);
      expect(new Set(index.names())).toEqual(new Set(expected.map(({ name }) => name)));
      for (const name of ['small', 'large']) expect(index.at(name)).toEqual(expected.filter((it) => it.name === name));
    }
  });
  fc.assert(holds, { seed: 1, numRuns: 100 });
});
