import { join } from 'node:path';
import { labDir, tempDir, waitFor } from '../lab/process.ts';
import { followWrites } from '../support/acknowledged-writes.ts';
import { useRunningPods, type RunningPod } from '../support/running-pods.ts';

// Real mongod processes under the names of docs/examples/mongodb.yaml, and the real driver.

const site = useRunningPods();
const SEED_LIST = 'mongodb+srv://mongo.example.com/?tls=false';
const clientArgs = (...args: string[]) => ['--import=tsx', 'test/support/mongodb-client.ts', ...args];
const runClient = (...args: string[]) => site.client.outputOf(process.execPath, clientArgs(...args));

const volumes: Record<string, string> = {};
function startMongod({ name, sandbox }: RunningPod): void {
  const volume = (volumes[name] ??= tempDir(name));
  sandbox.start(join(labDir, 'mongodb', 'bin', 'mongod'), [
    ...['--replSet=rs0', '--bind_ip_all', '--nounixsocket', `--dbpath=${volume}`, '--oplogSize=50'],
    ...['--wiredTigerCacheSizeGB=0.25', '--setParameter=diagnosticDataCollectionEnabled=false'],
  ]);
}

test('a replica set keeps every acknowledged write while each member moves, and still fails over', async () => {
  await site.cluster.kubectl(['apply', '-f', 'docs/examples/mongodb.yaml']);
  const members: RunningPod[] = [];
  for (const name of ['mongo-0', 'mongo-1', 'mongo-2']) members.push(await site.startPod(name, 'mongo.example.com'));
  members.forEach(startMongod);
  await waitFor('the replica set', () => runClient('initiate', ...members.map(({ host }) => host)).then(() => true));
  const primaryOfAllThree = () => waitFor('a write on every member', () => runClient('primary', SEED_LIST));
  await primaryOfAllThree();
  const writes = followWrites(site.client.start(process.execPath, clientArgs('write', SEED_LIST)));
  await writes.goOn();

  let primary = '';
  for (const member of members) {
    await member.kill();
    // The resolver that the other members use now holds the parked answer.
    await site.waitForLookUp(member.host, []);
    await writes.goOn();
    await member.start();
    startMongod(member);
    primary = await primaryOfAllThree();
  }

  await members.find(({ host }) => `${host}:27017` === primary)!.kill();
  await writes.goOn();
  expect(await writes.lost(() => runClient('read', SEED_LIST))).toEqual([]);
}, 300_000);
