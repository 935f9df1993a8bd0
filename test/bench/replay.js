// The least that any Node program must do for a first sync: fetch the same lists and send the same updates. It reads
// nothing of the replies, and its updates were signed beforehand.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Agent, get } from 'node:https';
import { connect } from 'node:net';

const { server, ca, token, firstLists, podLists, listsAtOnce, dnsPort, updatesFile } = JSON.parse(process.argv[2]);
const updates = readFileSync(updatesFile);
const agent = new Agent({ keepAlive: true, maxSockets: listsAtOnce, ca: readFileSync(ca) });

async function list(path, accept) {
  const [reply] = await once(
    get(server + path, { agent, headers: { accept, authorization: `Bearer ${token}` } }),
    'response',
  );
  if (reply.statusCode !== 200) throw new Error(`${path}: ${reply.statusCode}`);
  await once(reply.resume(), 'end');
}

await Promise.all(firstLists.map((path) => list(path, 'application/json')));
const listed = podLists.map((path) => list(path, 'application/vnd.kubernetes.protobuf'));
const dns = connect({ host: '127.0.0.1', port: dnsPort, noDelay: true });
for (let offset = 0; offset < updates.length;) {
  // An update cannot go before its pods have been listed.
  await listed[Math.floor((offset / updates.length) * listed.length)];
  dns.write(updates.subarray(offset, (offset += 2 + updates.readUInt16BE(offset))));
  await once(dns, 'data');
}
// It stays, as a controller does, so that its CPU time can be read.
setInterval(() => {}, 1000);
