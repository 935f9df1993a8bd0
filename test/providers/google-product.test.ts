import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  ACCOUNT,
  CLUSTER_PROJECT,
  KUBERNETES_TOKEN,
  newKey,
  PROJECT,
  REFRESH_TOKEN,
  WORKLOAD,
} from '../fakes/google-identity.ts';
import { googleProvider } from '../fakes/google-provider.ts';
import { writeKeyFile } from '../fakes/google.ts';
import { freePort } from '../lab/process.ts';
import { ZoneClient } from './client.ts';
import { google } from './google-zone.ts';
import { on, service, theirMarker } from './product.ts';

// The bundle with Google's library, from credentials to the stand-in.

const KAFKA = service(['10.0.0.1'], { annotations: { publish: 'service' } });
const PUBLISHED = ['kafka A 10.0.0.1'];

const it = (title, body, options?) =>
  test(
    title,
    on(() => google(options), body),
  );
const keyOf = (zone) => JSON.parse(readFileSync(zone.env.GOOGLE_APPLICATION_CREDENTIALS, 'utf8'));
const useKey = (zone, content) => (zone.env.GOOGLE_APPLICATION_CREDENTIALS = writeKeyFile(content));
const loginAt = (zone) => ({
  type: 'authorized_user',
  client_id: 'id',
  client_secret: 'dummy',
  refresh_token: REFRESH_TOKEN,
  token_uri: `${zone.api.url}/token`,
});
/** The metadata host stays the stand-in. */
const useMetadata = (zone) =>
  Object.assign(zone.env, { GOOGLE_APPLICATION_CREDENTIALS: '', METADATA_SERVER_DETECTION: '' });

async function expectPublished(zone, ...flags) {
  const { stdout, stderr } = await zone.sync(KAFKA, ...flags);
  expect(zone.data()).toEqual(PUBLISHED);
  expect(stdout + stderr).not.toContain('ya29.');
}

async function expectFailure(zone, message, ...flags) {
  const { code, stdout, stderr } = await zone.run('sync', KAFKA, ...flags);
  expect({ code, stderr }).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  // Keys start with MII, signed assertions with eyJ, and access tokens with ya29.
  expect(stdout + stderr).not.toMatch(/MII|eyJ|ya29\.|dummy-\w+-token|\n\s+at /);
}

describe('credentials', () => {
  it('come from a key file as Windows saves it, with no search elsewhere', async (zone) => {
    useKey(zone, `\ufeff${JSON.stringify(keyOf(zone), null, 2).replaceAll('\n', '\r\n')}\r\n`);
    zone.env.METADATA_SERVER_DETECTION = '';
    await expectPublished(zone);
    expect(['token', 'metadata'].map(zone.api.count)).toEqual([1, 0]);
  });

  it(
    "come from Workload Identity, with the cluster's project, and never through a proxy",
    async (zone) => {
      Object.assign(useMetadata(zone), {
        HTTPS_PROXY: `http://127.0.0.1:${await freePort()}`,
        GOOGLE_SDK_NODE_LOGGING: '*',
      });
      await expectPublished(zone);
    },
    { project: CLUSTER_PROJECT },
  );

  it("come from gcloud's login, which needs --google-project", async (zone) => {
    const file = join(zone.env.CLOUDSDK_CONFIG, 'application_default_credentials.json');
    writeFileSync(file, JSON.stringify({ ...loginAt(zone), quota_project_id: 'billed' }));
    zone.env.GOOGLE_APPLICATION_CREDENTIALS = '';
    await expectFailure(zone, /pass --google-project/);
    await expectPublished(zone, `--google-project=${PROJECT}`);
    expect(zone.api.calls.at(-1).headers['x-goog-user-project']).toBe('billed');
  });

  it('come from a login that impersonates a service account', async (zone) => {
    const impersonating = (account) => ({
      type: 'impersonated_service_account',
      service_account_impersonation_url: `${zone.api.url}/v1/projects/-/serviceAccounts/${account}:generateAccessToken`,
      source_credentials: loginAt(zone),
    });
    useKey(zone, impersonating('other@example.com'));
    await expectFailure(
      zone,
      /other@example.com.*roles\/iam.serviceAccountTokenCreator/,
      `--google-project=${PROJECT}`,
    );
    useKey(zone, impersonating(ACCOUNT));
    await expectPublished(zone, `--google-project=${PROJECT}`);
  });

  it('come from Workload Identity Federation, for a cluster outside Google Cloud', async (zone) => {
    const federated = (token) => ({
      type: 'external_account',
      audience: '//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/pool/providers/cluster',
      subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
      token_url: `${zone.api.url}/token`,
      credential_source: { file: writeKeyFile(token) },
    });
    useKey(zone, federated('dummy-wrong-token'));
    await expectFailure(zone, /rejected the credentials.*invalid_grant/, `--google-project=${PROJECT}`);
    useKey(zone, federated(KUBERNETES_TOKEN));
    await expectPublished(zone, `--google-project=${PROJECT}`);
  });

  it('are read again when the key is replaced', async ({ api, env }) => {
    const us = await ZoneClient.open(googleProvider(env), 'example.com');
    Object.assign(api.dns.identity, { key: newKey() }).tokens.clear();
    await expect(us.list()).rejects.toThrow('did not accept the credentials');
    await expect(us.list()).rejects.toThrow('invalid_grant');
    writeFileSync(env.GOOGLE_APPLICATION_CREDENTIALS, JSON.stringify(api.dns.identity.keyFile(`${api.url}/token`)));
    expect(await us.list()).toHaveLength(2);
  });
});

describe('a message names', () => {
  const cases = {
    'no credentials': [
      (zone) => (zone.env.GOOGLE_APPLICATION_CREDENTIALS = ''),
      /No Google credentials.*Workload Identity/,
    ],
    'a key in place of its path': [
      (zone) => (zone.env.GOOGLE_APPLICATION_CREDENTIALS = JSON.stringify(keyOf(zone))),
      /Cannot read the file that GOOGLE_APPLICATION_CREDENTIALS names/,
    ],
    'a file that is not JSON': [(zone) => useKey(zone, keyOf(zone).private_key.slice(28)), /not JSON/],
    'JSON that is no key': [(zone) => useKey(zone, 'null'), /replace it with a whole key file/],
    'a cut key': [
      (zone) => useKey(zone, { ...keyOf(zone), private_key: keyOf(zone).private_key.slice(0, 300) }),
      /replace it with a whole key file/,
    ],
    'a deleted key': [
      (zone) => (zone.api.dns.identity.key = newKey()),
      `credentials of ${ACCOUNT} \\(invalid_grant\\)`,
    ],
    'a missing role': [
      (zone) => zone.api.dns.withheld.add('dns.resourceRecordSets.list'),
      `grant dns.resourceRecordSets.list \\(all in roles/dns.reader\\) to ${ACCOUNT}`,
    ],
    'the wrong project': [useMetadata, `project ${CLUSTER_PROJECT}.*dns.managedZones.list.*${WORKLOAD}`],
    'a metadata server that does not answer': [
      async (zone) => (useMetadata(zone).GCE_METADATA_HOST = `127.0.0.1:${await freePort()}`),
      /no Google metadata server answers.*GOOGLE_APPLICATION_CREDENTIALS/,
    ],
    'a missing binding': [
      (zone) => (useMetadata(zone), zone.api.fail('metadata', { status: 403 }, 2)),
      /HTTP 403.*roles\/iam.workloadIdentityUser/,
    ],
    "a project's display name": [(zone) => zone.flags.push('--google-project=My Project'), /give the id/],
    'an endpoint without TLS': [(zone) => zone.flags.push('--google-endpoint=http://0.0.0.0:1'), /unencrypted/],
  };
  for (const [title, [prepare, message]] of Object.entries(cases)) {
    it(title, async (zone) => {
      await prepare(zone);
      await expectFailure(zone, new RegExp(message));
    });
  }
});

it('check says whether IAM allows writing, and writes nothing', async (zone) => {
  const check = async () => {
    const { checks } = JSON.parse((await zone.run('check', undefined, '-o', 'json')).stdout);
    return checks.map(({ status, message }) => `${status}: ${message}`).join('\n');
  };
  expect(await check()).toMatch(new RegExp(`ok: IAM lets ${ACCOUNT} change.*allows 100 values.*2 of 10000`, 's'));
  zone.api.dns.withheld.add('dns.changes.get').add('dns.projects.get');
  expect(await check()).toMatch(
    /warning: .* lacks dns.changes.get.*readiness gates.*\nwarning: .*grant dns.projects.get/,
  );
  zone.api.dns.withheld.add('dns.resourceRecordSets.update');
  expect(await check()).toContain(`failed: ${ACCOUNT} lacks dns.resourceRecordSets.update on the zone example.com`);
  expect(zone.version()).toBe(0);
});

it("takes over with external-dns's arguments, and gives markers back with the TTL that its deletions repeat", async (zone) => {
  const theirs = ['a-kafka.example.com. 300 IN TXT ' + theirMarker(), 'kafka.example.com. 300 IN A 10.0.0.9'];
  zone.seed(theirs);
  const args = `--source=service --registry=txt --google-project=${PROJECT} --google-zone-visibility=
      --google-batch-change-size=0 --google-batch-change-interval=1s --zone-id-filter=zone-0`.split(/\s+/);
  await zone.sync(service(['10.0.0.2'], { annotations: { publish: 'service' } }), ...args);
  await expectPublished(zone, ...args);
  expect(zone.dump()[0]).toMatch(/ 301 IN TXT .*owner=poddns-prod/);
  await zone.succeed('release', undefined, '--to=prod', '--yes');
  expect(zone.dump()[0]).toBe(theirs[0]);
});

it(
  'splits its changes when the limits are lower than it had to assume',
  async (zone) => {
    zone.api.dns.withheld.add('dns.projects.get');
    const pods = service(Array.from({ length: 12 }, (_, index) => `10.0.0.${index + 1}`));
    await zone.sync(pods);
    expect(zone.values('kafka-11.kafka', 'A')).toEqual(['10.0.0.12']);
    await zone.expectSilence(pods);
  },
  { quota: { rrsetAdditionsPerChange: 6 } },
);
