import { runPoddns } from '../lab/poddns.ts';

/** Expects exit code 2 and a one-line error that contains `part`. Returns the error. */
export async function expectRefusal(args, part, options = {}) {
  const { code, stdout, stderr } = await runPoddns(args, options);
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
  expect(stderr).toMatch(/^error: [^\n]+\n$/);
  expect(stderr).toContain(part);
  return stderr;
}
