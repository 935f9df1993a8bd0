import type { Handler } from '../command-table.ts';
export const check: Handler = () => Promise.resolve(2);
