import type { HttpReply } from '../../src/provider/http.ts';

export function jsonOf({ body }: HttpReply): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}
