// The least that any Node program must do: fetch the same lists as poddns, and send the same updates or transfer the
// zone. It decodes no reply, and its requests were signed beforehand.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Agent, get } from 'node:https';
import { connect } from 'node:net';

const { server, ca, token, firstLists, podLists, dnsPort, requestsFile, zoneRecords } = JSON.parse(process.argv[2]);
const requests = readFileSync(requestsFile);
const agent = new Agent({ keepAlive: true, maxSockets: 3, ca: readFileSync(ca) });
const dns = connect({ host: '127.0.0.1', port: dnsPort, noDelay: true });

async function list(path, accept) {
  const headers = { accept, authorization: `Bearer ${token}` };
  const [reply] = await once(get(server + path, { agent, headers }), 'response');
  if (reply.statusCode !== 200) throw new Error(`${path}: ${reply.statusCode}`);
  await once(reply.resume(), 'end');
}

async function transfer() {
  dns.write(requests);
  let [unread, records] = [Buffer.alloc(0), 0];
  for await (const chunk of dns) {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= 2 && unread.length >= 2 + unread.readUInt16BE(0)) {
      records += unread.readUInt16BE(8);
      unread = unread.subarray(2 + unread.readUInt16BE(0));
    }
    if (records >= zoneRecords) return;
  }
  throw new Error('The transfer ended early.');
}

async function update(listed) {
  for (let offset = 0; offset < requests.length;) {
    // An update cannot go before its pods have been listed.
    await listed[Math.floor((offset / requests.length) * listed.length)];
    dns.write(requests.subarray(offset, (offset += 2 + requests.readUInt16BE(offset))));
    await once(dns, 'data');
  }
}

const transferred = zoneRecords && transfer();
await Promise.all(firstLists.map((path) => list(path, 'application/json')));
const listed = podLists.map((path) => list(path, 'application/vnd.kubernetes.protobuf'));
await Promise.all([...listed, transferred || update(listed)]);
// After updates it stays, as a controller does.
if (transferred) process.exit();
else setInterval(() => {}, 1000);
