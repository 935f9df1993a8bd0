import type { Handler } from '../command-table.ts';
export const explain: Handler = () => Promise.resolve(2);
