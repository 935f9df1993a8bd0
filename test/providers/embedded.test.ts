import { chooseNameServers } from '../../providers/embedded/apex.ts';
import { readSettings } from '../../providers/embedded/settings.ts';
import { readFlags } from '../../src/cli/flag-values.ts';
import { runPoddns } from '../lab/poddns.ts';
import { freePort, tempDir } from '../lab/process.ts';

const settingsOf = (given) =>
  readSettings(readFlags(new Map(Object.entries({ 'embedded-zone': ['Pods.Example.com.'], ...given })), {}));

test.each([
  [{}, [], {}],
  [{}, ['192.0.2.1', '2001:DB8:0::1'], { 'ns.pods.example.com': ['192.0.2.1', '2001:db8::1'] }],
  [{}, ['lb.example.net'], { 'lb.example.net': [] }],
  [{ 'embedded-address': ['192.0.2.9'] }, [], { 'ns.pods.example.com': ['192.0.2.9'] }],
  [{ 'embedded-name-server': ['dns.example.com'] }, ['lb.example.net'], { 'dns.example.com': [] }],
  [{ 'embedded-name-server': ['a.pods.example.com,b.example.com'] }, [], { 'b.example.com': [] }],
])('with %j and a Service at %j, the name servers are %j', (given, addresses, expected) => {
  expect(Object.fromEntries(chooseNameServers(settingsOf(given), addresses))).toEqual(expected);
});

test("given addresses replace the Service's", () => {
  const service = { 'embedded-service': ['dns/poddns-dns'] };
  expect(settingsOf(service).service).toEqual({ namespace: 'dns', name: 'poddns-dns' });
  expect(settingsOf({ ...service, 'embedded-address': ['192.0.2.9'] }).service).toBeUndefined();
});

test.each([
  ['embedded-zone', '*.example.com'],
  ['embedded-name-server', '192.0.2.1'],
  ['embedded-address', 'lb.example.net'],
  ['embedded-service', 'poddns-dns'],
  ['embedded-hostmaster', 'hostmaster.example.com'],
])('--%s=%s is refused by name', (flag, value) => {
  expect(() => settingsOf({ [flag]: [value] })).toThrow(`--${flag} has the bad value "${value}"; use `);
});

test('outside its pod, a command says where it must run', async () => {
  const flags = ['--provider=embedded', '--embedded-zone=example.com', `--embedded-session-key=${tempDir()}/none`];
  const { code, stderr } = await runPoddns([
    'diff',
    '-f',
    'docs/examples/kafka.yaml',
    '--txt-owner-id=a',
    ...flags,
    `--embedded-port=${await freePort()}`,
  ]);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('run poddns in a pod of the chart') });
});
