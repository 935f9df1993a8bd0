// A MongoDB client for a sandbox, where it has the sandbox's resolver:
//   initiate HOST...   makes these members a replica set
//   write URL          writes until it is killed, and prints each id that a majority acknowledged
//   primary URL        waits until all three members have a new write, and prints the primary's name
//   read URL           prints every id
import { setTimeout as sleep } from 'node:timers/promises';
import { MongoClient } from 'mongodb';

const [command, ...args] = process.argv.slice(2);
const url = command === 'initiate' ? `mongodb://${args[0]}/?directConnection=true` : args[0];
const client = new MongoClient(url, {
  connectTimeoutMS: 2000,
  heartbeatFrequencyMS: 1000,
  serverSelectionTimeoutMS: 60_000,
});
const shop = client.db('shop');
const orders = shop.collection<{ _id: number }>('orders');

if (command === 'initiate') {
  const members = args.map((host, _id) => ({ _id, host }));
  const settings = { electionTimeoutMillis: 3000, heartbeatIntervalMillis: 500, heartbeatTimeoutSecs: 2 };
  await shop.admin().command({ replSetInitiate: { _id: 'rs0', members, settings } });
} else if (command === 'write') {
  for (let _id = 1; ; _id++) {
    await orders.insertOne({ _id }, { writeConcern: { w: 'majority' }, timeoutMS: 3000 }).then(
      () => console.log(_id),
      (error) => console.error(String(error)),
    );
    await sleep(50);
  }
} else if (command === 'primary') {
  await shop.collection('probes').insertOne({}, { writeConcern: { w: 3 }, timeoutMS: 10_000 });
  console.log((await shop.command({ hello: 1 })).primary);
} else {
  console.log((await orders.distinct('_id')).join('\n'));
}
await client.close();
