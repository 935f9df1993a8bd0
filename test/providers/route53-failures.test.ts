import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { ProviderClient } from '../../src/provider/client.ts';
import { systemClock } from '../../src/base/clock.ts';
import { UsageError, type ProviderError } from '../../src/base/errors.ts';
import { DUMMY_KEY_ID, DUMMY_SECRET } from '../fakes/route53-env.ts';
import { AwsError, wireSet, type FakeRoute53, type Fault } from '../fakes/route53.ts';
import { runProcess, tempDir, waitFor } from '../lab/process.ts';
import { create } from './client.ts';
import { address, useRoute53 } from './route53-support.ts';

const WRITE = 'ChangeResourceRecordSets';
const LIST = 'ListResourceRecordSets';
const ROLE = 'arn:aws:iam::210987654321:role/dns';
const NO_KEYS = { AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '' };

const lab = useRoute53();
let aws: FakeRoute53;
beforeEach(async () => {
  aws = await lab.start();
});

/** The failure must be one line of this kind, with no secret anywhere in it, its causes included. */
async function expectFailure(attempt: Promise<unknown>, kind: string, message: RegExp) {
  const error = (await attempt.catch((it) => it)) as ProviderError;
  expect(error).toMatchObject({ kind, message: expect.stringMatching(message) });
  expect(error.message).not.toContain('\n');
  expect(inspect(error, { depth: 10 })).not.toMatch(/hunter2|dummy-/);
}

function fileWith(text: string): string {
  const path = join(tempDir('aws'), 'file');
  writeFileSync(path, text);
  return path;
}

describe('writes', () => {
  test.each<[string, Fault, string, RegExp, number]>([
    ['a 500', new AwsError(500, 'InternalFailure', 'oops'), 'unavailable', /HTTP 500, InternalFailure/, 0],
    ['a 503', new AwsError(503, 'ServiceUnavailable', ''), 'unavailable', /HTTP 503/, 0],
    ['a 400 of an unknown kind', new AwsError(400, 'Novel', ''), 'unavailable', /HTTP 400, Novel/, 0],
    ['a lost reply', 'lost-reply', 'unavailable', /can be reached/, 1],
    ['half a reply', 'cut-reply', 'unavailable', /failed/, 1],
    ["a proxy's page", { body: '<html>Sign in</html>' }, 'unavailable', /does not confirm/, 0],
    ['throttling', new AwsError(400, 'Throttling', 'Rate exceeded'), 'throttled', /slow down/, 0],
    ['a prior request', new AwsError(400, 'PriorRequestNotComplete', ''), 'throttled', /PriorRequest/, 0],
    ['an unknown health check', new AwsError(404, 'NoSuchHealthCheck', 'No check\nabc'), 'refused', /No check abc/, 0],
  ])('sends once and reports %s', async (_, fault, kind, message, landed) => {
    const us = await lab.connect();
    aws.inject(WRITE, fault);
    await expectFailure(us.apply(create(address('pod', 1))), kind, message);
    expect(aws.count(WRITE)).toBe(1);
    expect(await us.read('pod.example.com')).toHaveLength(landed);
  });

  test('gives up on a silent server at the deadline', async () => {
    const { provider, zone } = await lab.connect();
    let deadline = () => {};
    const after = (_: number, task: () => void) => ((deadline = task), () => {});
    aws.inject(WRITE, 'silence');
    const caller = new ProviderClient(provider, { clock: { ...systemClock, after } }).caller();
    const attempt = provider.apply(zone, [create(address('pod', 1))], caller);
    await waitFor('the request', () => aws.count(WRITE));
    deadline();
    await expectFailure(attempt, 'unavailable', /no reply came in time/);
  });
});

describe('a listing is whole or an error', () => {
  const page = (rest: string) => ({ body: `<R><ResourceRecordSets></ResourceRecordSets>${rest}</R>` });
  const circular = page('<IsTruncated>true</IsTruncated><NextRecordName>a.example.com.</NextRecordName>');

  test.each<[string, Fault[]]>([
    ['a 500', [new AwsError(500, 'InternalFailure', '')]],
    ['half a page', ['cut-reply']],
    ['an empty body', [{ body: '' }]],
    ['a web page', [{ body: '<html><p>Sign in</html>' }]],
    ['XML that ends early', [{ body: '<R><ResourceRecordSets><ResourceRecordSet><Name>a.example.com.</Name>' }]],
    ['no word on truncation', [page('')]],
    ['no place to go on from', [page('<IsTruncated>true</IsTruncated>')]],
    ['pages in a circle', [circular, circular]],
    ['a reply over 32 MiB', [page(`<IsTruncated>false</IsTruncated>${' '.repeat(32 * 2 ** 20)}`)]],
  ])('after %s on its second page', async (_, faults) => {
    aws.zone.seed(Array.from({ length: 400 }, (_, index) => wireSet(`p${index}.example.com`, 'A', ['10.0.0.1'])));
    const us = await lab.connect();
    aws.inject(LIST, undefined, ...faults);
    await expectFailure(us.list(), 'unavailable', /ListResourceRecordSets failed/);
  });

  test('and so is the list of zones', async () => {
    aws.inject('ListHostedZones', { body: '<html>Sign in</html>' });
    await expectFailure(lab.zones(), 'unavailable', /incomplete/);
  });
});

describe('denial', () => {
  test('names the permission and the zone, and other zones go on', async () => {
    aws.addZone({ name: 'example.org' });
    const us = await lab.connect();
    aws.deny(WRITE, aws.zone);
    const sentence =
      /change of A records .* example\.com \(Z\d+\); check that arn:aws:iam::\d+:user\/poddns has route53:ChangeResourceRecordSets there, .* conditions/;
    await expectFailure(us.apply(create(address('pod', 1))), 'denied', sentence);
    const [, other] = await us.provider.listZones(us.caller);
    await us.provider.apply(other, [create({ ...address('pod', 1), name: 'pod.example.org' })], us.caller);
    expect(aws.zones[1].dump()).toHaveLength(1);
  });

  test.each(['ListHostedZones', 'ListTagsForResources'])('names route53:%s', async (operation) => {
    aws.deny(operation);
    await expectFailure(lab.zones({ flags: { 'aws-zone-tags': ['a'] } }), 'denied', new RegExp(`route53:${operation}`));
  });

  test('names a zone that was deleted', async () => {
    const us = await lab.connect();
    aws.deleteZone(aws.zone);
    await expectFailure(us.list(), 'denied', /example\.com .* no longer exists/);
    await expectFailure(us.apply(create(address('pod', 1))), 'denied', /no longer exists/);
  });
});

describe('credentials', () => {
  const principal = () => aws.calls.at(-1)?.principal;

  test('unknown', () =>
    expectFailure(lab.zones({ env: { AWS_SESSION_TOKEN: 'hunter2' } }), 'denied', /does not know these credentials/));

  test('expired', async () => {
    aws.identities.keys.get(DUMMY_KEY_ID)!.expired = true;
    await expectFailure(lab.zones(), 'denied', /have expired/);
  });

  test('a wrong secret, where AWS quotes the signed headers', async () => {
    aws.inject('ListHostedZones', new AwsError(403, 'SignatureDoesNotMatch', 'x-amz-security-token:hunter2'));
    await expectFailure(lab.zones(), 'denied', /check the secret key/);
  });

  test('none', async () => {
    await expectFailure(lab.zones({ env: NO_KEYS }), 'denied', /^No usable AWS credentials were found; /);
    expect(aws.calls).toEqual([]);
  });

  test('a profile beats keys in the environment, and a mistyped one is not passed over', async () => {
    aws.identities.keys.set('AKIAPROFILE', { arn: 'arn:profile' });
    const file = fileWith('[dns]\r\naws_access_key_id = AKIAPROFILE\r\naws_secret_access_key = hunter2\r\n');
    const env = { AWS_SHARED_CREDENTIALS_FILE: file };
    await lab.zones({ env, flags: { 'aws-profile': 'dns' } });
    expect(principal()).toBe('arn:profile');
    await expectFailure(lab.zones({ env, flags: { 'aws-profile': 'dsn' } }), 'denied', /profile "dsn"/);
  });

  test('a role is assumed once, with its external id', async () => {
    aws.identities.roles.set(ROLE, { externalId: 'hunter2' });
    await lab.zones({ flags: { 'aws-assume-role': ROLE, 'aws-assume-role-external-id': 'hunter2' } });
    expect([principal(), aws.count('AssumeRole'), aws.calls.length]).toEqual([ROLE, 1, 3]);
  });

  test('a role is assumed again before its credentials run out', async () => {
    aws.identities.roles.set(ROLE, { lifetimeMs: 60_000 });
    const us = await lab.connect({ flags: { 'aws-assume-role': ROLE } });
    await us.list();
    expect(aws.count('AssumeRole')).toBeGreaterThan(0);
  });

  test.each(['hunter2-wrong', 'hunter2 malformed'])('the external id %j is never quoted', async (id) => {
    aws.identities.roles.set(ROLE, { externalId: 'right' });
    const attempt = lab.zones({ flags: { 'aws-assume-role': ROLE, 'aws-assume-role-external-id': id } });
    await expectFailure(attempt, 'denied', /assume arn:aws:iam::210987654321:role\/dns .* sts:AssumeRole/);
  });

  test('an outage of STS is not a denial, and passes', async () => {
    aws.identities.roles.set(ROLE, {});
    const provider = await lab.provider({ flags: { 'aws-assume-role': ROLE } });
    const caller = new ProviderClient(provider).caller();
    aws.inject('AssumeRole', ...Array(3).fill(new AwsError(503, 'ServiceUnavailable', '')));
    await expectFailure(provider.listZones(caller), 'unavailable', /STS/);
    expect(await provider.listZones(caller)).toHaveLength(1);
  });

  test('IRSA, with a token that the role trusts and one that it does not', async () => {
    aws.identities.roles.set(ROLE, { webIdentityToken: 'right' });
    const irsa = (token: string) => ({ ...NO_KEYS, AWS_ROLE_ARN: ROLE, AWS_WEB_IDENTITY_TOKEN_FILE: fileWith(token) });
    await lab.zones({ env: irsa('right') });
    expect(principal()).toBe(ROLE);
    await expectFailure(lab.zones({ env: irsa('hunter2') }), 'denied', /trust policy/);
  });

  test('Pod Identity', async () => {
    const { SessionToken: Token, ...rest } = aws.identities.issue(ROLE);
    aws.inject('GET /v1/credentials', { body: JSON.stringify({ ...rest, Token }) });
    await lab.zones({ env: { ...NO_KEYS, AWS_CONTAINER_CREDENTIALS_FULL_URI: `${aws.url}/v1/credentials` } });
    expect(principal()).toBe(ROLE);
  });

  test.each([{ 'aws-assume-role': 'dns' }, { 'aws-assume-role-external-id': 'x' }, { 'aws-zone-tags': ['=x'] }])(
    '%j is a usage error',
    (flags) => expect(lab.provider({ flags })).rejects.toBeInstanceOf(UsageError),
  );

  test('the SDK prints nothing, even with both a profile and keys', async () => {
    const script = `
      import { createProvider } from './providers/route53/index.ts';
      import { ProviderClient } from './src/provider/client.ts';
      const context = { domainFilter: { include: [], exclude: [] }, zoneIds: [] };
      const provider = await createProvider({ 'aws-zone-tags': [], 'aws-batch-change-size': 1000 }, context);
      console.log((await provider.listZones(new ProviderClient(provider).caller()))[0].name);`;
    const file = fileWith(`[dns]\naws_access_key_id=${DUMMY_KEY_ID}\naws_secret_access_key=${DUMMY_SECRET}\n`);
    const env = { ...aws.env, AWS_PROFILE: 'dns', AWS_SHARED_CREDENTIALS_FILE: file };
    const result = await runProcess(process.execPath, ['--import=tsx', '--input-type=module', '-e', script], { env });
    expect(result).toEqual({ code: 0, stdout: 'example.com\n', stderr: '' });
  });
});
