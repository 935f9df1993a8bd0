import { startGoogle, type GoogleOptions } from '../fakes/google.ts';

/** The zone example.com on the Cloud DNS stand-in, for the tests of the whole product. */
export async function google(options?: GoogleOptions) {
  const api = await startGoogle(options);
  const { zone } = api.dns;
  return {
    api,
    flags: ['--provider=google'],
    env: api.env,
    seed(lines: string[]) {
      for (const line of lines) {
        const [, name, ttl, type, value] = /^(\S+)\s+(\d+)\s+IN\s+(\S+)\s+(.*)$/.exec(line)!;
        zone.put({ name, type, ttl: Number(ttl), rrdatas: [...(zone.get(name, type)?.rrdatas ?? []), value] });
      }
    },
    dump: () => zone.lines(),
    version: () => api.count('changes.create'),
    refuse: (name: string) => void zone.refusedNames.add(`${name}.`),
    stop: () => api.stop(),
  };
}
