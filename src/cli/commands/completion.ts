import type { Handler } from '../command-table.ts';
export const completion: Handler = () => Promise.resolve(2);
