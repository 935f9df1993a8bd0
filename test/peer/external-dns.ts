import { Resolver } from 'node:dns/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Bind } from '../lab/bind.ts';
import { freePort, startProcess } from '../lab/process.ts';

export function externalDnsPath(): string {
  const program = process.env.EXTERNAL_DNS_BIN;
  if (!program) throw new Error('Set EXTERNAL_DNS_BIN to the path of an external-dns binary.');
  return program;
}

/** The real external-dns as a controller, with its metrics on loopback. */
export async function startExternalDns(flags: string[], env: Record<string, string> = {}) {
  const address = `127.0.0.1:${await freePort()}`;
  const daemon = startProcess(externalDnsPath(), [...flags, `--metrics-address=${address}`], { env });
  const idlePasses = () => daemon.output().split('All records are already up to date').length;
  return {
    ...daemon,
    /** Waits for passes that find nothing to do. The first may have begun before the call. */
    async idle(passes = 2) {
      const goal = idlePasses() + passes;
      await daemon.waitFor(`${passes} idle passes`, () => idlePasses() >= goal);
    },
  };
}

/** Asks for each name over and over, until `stop` returns the count of queries and all that went wrong. */
export function keepAsking({ host, port }: Bind, names: string[], isGood: (address: string) => boolean) {
  const tally = { queries: 0, unanswered: [] as string[] };
  let isStopped = false;
  const asking = (async () => {
    while (!isStopped) {
      // A resolver may cache answers, so each round has a new one.
      const resolver = new Resolver({ timeout: 2000, tries: 4 });
      resolver.setServers([`${host}:${port}`]);
      for (const name of names) {
        const answer = await resolver.resolve4(name).catch((error) => [error.code]);
        tally.queries++;
        if (answer.length === 0 || !answer.every(isGood)) tally.unanswered.push(`${name}: ${answer.join()}`);
      }
      await sleep(5);
    }
  })();
  return {
    async stop() {
      isStopped = true;
      await asking;
      return tally;
    },
  };
}
