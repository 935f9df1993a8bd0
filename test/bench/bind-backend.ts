import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { appendFileSync, readFileSync, rmSync, watch } from 'node:fs';
import { join } from 'node:path';
import packet, { type Answer } from 'dns-packet';
import { startBind, type Bind } from '../lab/bind.ts';
import { startProcess, type LabProcess } from '../lab/process.ts';
import { foreignLines, Writes, type Backend, type Zones } from './backend.ts';
import { ZONE } from './objects.ts';

/** A client with no cache, and one socket for all its questions. */
async function connect({ host, port }: Bind) {
  const socket = createSocket('udp4');
  const open = new Map<number, (answers: Answer[]) => void>();
  let lastId = 0;
  socket.on('message', (bytes) => {
    const { id, answers = [] } = packet.decode(bytes);
    open.get(id!)?.(answers);
  });
  socket.connect(port, host);
  await once(socket, 'connect');
  const ask = (name: string, type: 'A' | 'SOA') =>
    new Promise<Answer[]>((resolve) => {
      const id = (lastId = (lastId + 1) % 65_536);
      const send = () => socket.send(packet.encode({ type: 'query', id, questions: [{ name, type }] }));
      const again = setInterval(send, 500);
      open.set(id, (answers) => {
        clearInterval(again);
        open.delete(id);
        resolve(answers);
      });
      send();
    });
  return { ask, close: () => socket.close() };
}

/** How many records of this type a zone holds. */
export const countRecords = async (bind: Bind, zone: string, type: string): Promise<number> =>
  (await bind.dump(zone)).filter((line) => line.includes(` IN ${type} `)).length;

const QUERY_LOG = 'queries.log';

/** The lab's BIND tells its parent of every record that it changes, which would take more CPU than a move does. */
async function restartQuietly({ dir, resolver }: Bind, zones: string[]): Promise<LabProcess> {
  const configuration = join(dir, 'named.conf');
  const rules = `channel asked { file "${QUERY_LOG}"; }; category queries { asked; }; category default { null; };`;
  appendFileSync(configuration, `logging { ${rules} };\n`);
  const named = startProcess('named', ['-f', '-4', '-n', '1', '-L', join(dir, 'start.log'), '-c', configuration]);
  for (const zone of zones) await named.waitFor(`the zone ${zone}`, () => resolver.resolveSoa(zone));
  return named;
}

export async function bindBackend(
  { names, foreign = 0 }: Zones = { names: [ZONE] },
): Promise<Backend & { bind: Bind }> {
  const bind = await startBind({ zones: names, options: 'querylog yes;' });
  await bind.stop('SIGKILL');
  appendFileSync(join(bind.dir, `${names[0]}.zone`), foreignLines(names[0], foreign));
  const named = await restartQuietly(bind, names);
  const client = await connect(bind);
  const writes = new Writes();
  const journals = watch(bind.dir, (_, file) => file?.endsWith('.jnl') && writes.note());
  const sumOverZones = async (amount: (zone: string) => Promise<number>) => {
    let sum = 0;
    for (const zone of names) sum += await amount(zone);
    return sum;
  };
  const namesIn = async (zone: string) =>
    new Set((await bind.dump(zone)).filter((line) => line.includes(' IN A ')).map((line) => line.split(' ')[0])).size;
  const serialOf = async (zone: string) => ((await client.ask(zone, 'SOA'))[0] as packet.SoaAnswer).data.serial!;
  return {
    bind,
    flags: bind.flags,
    env: bind.env,
    writes,
    addressesAt: async (name) => (await client.ask(name, 'A')).flatMap((it) => (it.type === 'A' ? it.data : [])),
    // Each zone also has its name server's address.
    countNames: async () => (await sumOverZones(namesIn)) - names.length - foreign,
    // Every update raises the serial, and only the program under test signs its queries and transfers with this key.
    calls: async () => ({
      writes: await sumOverZones(serialOf),
      reads: readFileSync(join(bind.dir, QUERY_LOG), 'utf8').match(/\/key poddns \S+ query: /g)?.length ?? 0,
    }),
    async stop() {
      journals.close();
      client.close();
      await named.stop('SIGKILL');
      rmSync(bind.dir, { recursive: true });
    },
  };
}
