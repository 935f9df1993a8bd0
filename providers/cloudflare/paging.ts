import { ProviderError } from '../../src/base/errors.ts';

const MOST_ATTEMPTS = 5;
const MOST_ITEMS = 1_000_000;

interface PageRequest {
  readonly page: number;
  readonly per_page: number;
}

interface Page<Item> {
  readonly result: Item[];
  readonly result_info: { readonly per_page: number; readonly total_count: number };
}

type ReadPage<Item> = (request: PageRequest) => Promise<Page<Item>>;

/** Every item or an error. A list that shifts between two pages is read again from the start. */
export async function readAllPages<Item extends { id: string }>(
  subject: string,
  perPage: number,
  readPage: ReadPage<Item>,
): Promise<Item[]> {
  for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
    const first = await readPage({ page: 1, per_page: perPage });
    if (first.result_info.total_count > MOST_ITEMS) {
      const message = `Cloudflare reports more than ${MOST_ITEMS} entries in ${subject}; delegate a smaller zone to poddns.`;
      throw new ProviderError('unavailable', message);
    }
    const items = await readRest(first, Math.min(perPage, first.result_info.per_page), readPage);
    if (items) return items;
  }
  const message = `Cloudflare's pages of ${subject} kept shifting while they were read; try again when it is quieter.`;
  throw new ProviderError('unavailable', message);
}

async function readRest<Item extends { id: string }>(
  first: Page<Item>,
  largestPage: number,
  readPage: ReadPage<Item>,
): Promise<Item[] | undefined> {
  const total = first.result_info.total_count;
  const items = first.result;
  while (items.length < total) {
    const request = overlappingPage(items.length, largestPage);
    const { result, result_info } = await readPage(request);
    const overlap = items.length - (request.page - 1) * request.per_page;
    const continues = result[overlap - 1]?.id === items.at(-1)?.id && result.length > overlap;
    if (!continues || result_info.total_count !== total) return undefined;
    for (const item of result.slice(overlap)) items.push(item);
  }
  return items.length === total && new Set(items.map(({ id }) => id)).size === total ? items : undefined;
}

/**
 * The page that reaches furthest while it still holds the last item read. A deletion and an insertion leave the total
 * as it was and yet skip an item, so only an overlap shows that two pages join.
 */
function overlappingPage(itemsRead: number, largestPage: number): PageRequest {
  let best = { page: 0, per_page: 0 };
  for (let size = largestPage; size > largestPage / 2; size--) {
    const page = Math.ceil(itemsRead / size);
    if (page * size > best.page * best.per_page) best = { page, per_page: size };
  }
  return best;
}
