import { update } from '../providers/client.ts';
import { openZoneFile } from './zonefile.ts';

// A process that adds `count` values of its own to the TXT set at shared.example.com, one write each.
const [folder, owner, count] = process.argv.slice(2);
const client = await openZoneFile(folder);
for (let added = 0; added < Number(count);) {
  const before = await client.get({ name: 'shared.example.com', type: 'TXT' });
  try {
    await client.apply(update(before, client.set(before.name, 'TXT', [...before.values, `${owner}-${added}`])));
    added++;
  } catch (error) {
    if ((error as { kind?: string }).kind !== 'stale') throw error;
  }
}
