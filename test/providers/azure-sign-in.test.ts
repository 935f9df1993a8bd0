import { readFileSync, writeFileSync } from 'node:fs';
import { readConfig } from '../../providers/azure/config.ts';
import { ProviderClient } from '../../src/provider/client.ts';
import { configFor, startAzure, writeConfig, type AzureServer, type Values } from '../fakes/azure-server.ts';
import { ACCOUNT, armError } from '../fakes/azure.ts';
import { azureZone } from './azure-product-zone.ts';
import { on, service } from './product.ts';

const OTHER_ID = '99999999-9999-4999-8999-999999999999';
const NO_PRINCIPAL = { aadClientId: undefined, aadClientSecret: undefined };
const FEDERATED = { AZURE_TENANT_ID: OTHER_ID, AZURE_CLIENT_ID: OTHER_ID, AZURE_FEDERATED_TOKEN_FILE: '/token' };

describe('azure.json', () => {
  const usual = configFor('https://azure.invalid');
  const read = (content: object | string, env = {}, values: Partial<Values> = {}) =>
    readConfig({ 'azure-config-file': writeConfig(content), 'azure-rate-percent': 100, ...values } as Values, env);
  const identity = (changes: object, env = {}, values = {}) => read({ ...usual, ...changes }, env, values).identity;

  test.each([
    ['with a byte-order mark, tabs and CRLF', `\ufeff${JSON.stringify(usual, null, '\t').replaceAll('\n', '\r\n')}`],
    [
      'as YAML',
      Object.entries(usual)
        .map(([key, value]) => `${key}: ${value}\n`)
        .join(''),
    ],
    ['with keys in another case', JSON.stringify(usual).replace('tenantId', 'TenantID')],
    ['with spaces around values', { ...usual, aadClientSecret: `${ACCOUNT.secret}\n`, resourceGroup: ' dns' }],
    [
      "with a node's other keys",
      { ...usual, cloud: 'AZUREPUBLICCLOUD', vmType: 'vmss', userAssignedIdentityID: '', location: null },
    ],
  ])('is read %s', (_, content) => expect(read(content)).toEqual(read(usual)));

  test("chooses an identity in external-dns's order", () => {
    const all = { useWorkloadIdentityExtension: true, useManagedIdentityExtension: true };
    const placeholders = { aadClientId: 'msi', aadClientSecret: 'MSI', useManagedIdentityExtension: 'true' };
    expect(identity(all, FEDERATED).kind).toBe('service principal');
    expect(identity({ ...all, aadClientSecret: '' }, FEDERATED)).toMatchObject({
      kind: 'workload identity',
      clientId: ACCOUNT.clientId,
      tenantId: ACCOUNT.tenantId,
    });
    expect(identity(placeholders, FEDERATED)).toEqual({ kind: 'managed identity', clientId: undefined });
    const byFlag = { 'azure-user-assigned-identity-client-id': OTHER_ID };
    expect(identity({ ...placeholders, userAssignedIdentityID: ACCOUNT.clientId }, {}, byFlag).clientId).toBe(OTHER_ID);
  });

  test('can be left to flags and the environment, which also tells the cloud', () => {
    const values = { 'azure-subscription-id': OTHER_ID, 'azure-resource-group': 'other' };
    expect(read({}, { ...FEDERATED, AZURE_AUTHORITY_HOST: 'https://login.microsoftonline.us/' }, values)).toMatchObject(
      {
        identity: { kind: 'workload identity' },
        endpoint: 'https://management.usgovcloudapi.net',
        txtBytes: 1024,
      },
    );
    expect(identity(NO_PRINCIPAL, { AZURE_CLIENT_ID: OTHER_ID, AZURE_CLIENT_SECRET: 'dummy' }).kind).toBe(
      'service principal',
    );
    expect(read(usual, {}, values)).toMatchObject({ subscriptionId: OTHER_ID, resourceGroup: 'other' });
  });

  test.each([
    [JSON.stringify(usual).replace(`${ACCOUNT.secret}"`, ACCOUNT.secret), /is not JSON or YAML in UTF-8 \(line 1\)/],
    [ACCOUNT.secret, /does not hold a JSON object/],
    [{ ...usual, useManagedIdentityExtension: 7 }, /true or false for useManagedIdentityExtension/],
    [{ ...usual, aadClientId: ACCOUNT.secret }, /client id is not a GUID/],
    [{ ...usual, tenantId: '' }, /tenant id is missing/],
    [{ ...usual, subscriptionId: undefined }, /subscription id is missing; pass --azure-subscription-id/],
    [{ ...usual, resourceGroup: '../x' }, /not the name of a resource group/],
    [{ ...usual, cloud: 'Mars' }, /unknown cloud "Mars"; use AzurePublicCloud/],
    [{ ...usual, resourceManagerEndpoint: 'http://azure.invalid' }, /not an HTTPS address/],
    [{ ...usual, ...NO_PRINCIPAL }, /Azure needs credentials/],
    [{ ...usual, ...NO_PRINCIPAL, useWorkloadIdentityExtension: true }, /label the pod azure.workload.identity\/use/],
  ])('with a mistake gets a message, and no secret in it: %#', (content, message) => {
    expect(() => read(content)).toThrow(message);
    expect(() => read(content)).not.toThrow(ACCOUNT.secret);
  });
});

describe('signing in to Azure', () => {
  let server: AzureServer;
  const connect = (changes: object = {}, env = {}) => {
    const provider = server.provider({ 'azure-config-file': server.config(changes) }, { env });
    return () => provider.listZones(new ProviderClient(provider).caller());
  };
  beforeEach(async () => void (server = await startAzure({ kind: 'public' })));
  afterEach(() => server.stop());

  test('takes one request, however many are waiting, and another once Azure rejects the token', async () => {
    const listZones = connect();
    await Promise.all([listZones(), listZones(), listZones()]);
    expect(server.calls.map(({ operation }) => operation)).toEqual(['SignIn', 'ListZones', 'ListZones', 'ListZones']);
    server.azure.tokens.clear();
    await expect(listZones()).rejects.toThrow(`rejected the token of the service principal ${ACCOUNT.clientId}`);
    expect(await listZones()).toHaveLength(1);
  });

  test("with Workload Identity reads the ServiceAccount's token afresh each time", async () => {
    const file = writeConfig(`${server.azure.assertion}\n`);
    const listZones = connect(NO_PRINCIPAL, { AZURE_CLIENT_ID: ACCOUNT.clientId, AZURE_FEDERATED_TOKEN_FILE: file });
    await listZones();
    server.azure.assertion = 'dummy.rotated.token';
    server.azure.tokens.clear();
    await expect(listZones()).rejects.toThrow('rejected the token');
    await expect(listZones()).rejects.toThrow(/workload identity .*AADSTS700213.*federated credential/);
    writeFileSync(file, server.azure.assertion);
    expect(await listZones()).toHaveLength(1);
  });

  test.each([
    [{ aadClientSecret: 'expired' }, /service principal 3{8}.*AADSTS7000215.*secret, which may have expired/],
    [{ aadClientId: OTHER_ID }, /service principal 9{8}.*AADSTS700016/],
    [{ tenantId: 'other.example' }, /AADSTS90002.*check the tenant id/],
    [{ subscriptionId: OTHER_ID }, /subscription 9{8}.*correct the subscription id/],
    [{ resourceGroup: 'other' }, /cannot find the resource group other/],
    [{ aadClientSecret: '' }, /Cannot read the file that AZURE_FEDERATED_TOKEN_FILE names \(ENOENT\)/],
  ])('with %j is denied, with the cause', async (changes, message) => {
    const env = { AZURE_FEDERATED_TOKEN_FILE: `${server.config()}.absent` };
    await expect(connect(changes, env)()).rejects.toMatchObject({
      kind: 'denied',
      message: expect.stringMatching(message),
    });
  });

  test.each([{ status: 503, body: 'Busy' }, { status: 200, body: '<html>' }, 'lost-reply' as const])(
    'is tried again after %j',
    async (fault) => {
      const listZones = connect();
      server.fail('SignIn', fault);
      await expect(listZones()).rejects.toMatchObject({
        kind: 'unavailable',
        message: expect.stringContaining('Signing in'),
      });
      expect(await listZones()).toHaveLength(1);
    },
  );

  test('masks a secret or a token that a server repeats', async () => {
    const listZones = connect();
    const error_description = `Bad ${ACCOUNT.secret} in ${encodeURIComponent(ACCOUNT.secret)}`;
    server.fail('SignIn', { status: 400, body: { error: 'invalid_request', error_description } });
    await expect(listZones()).rejects.toThrow('(Bad *** in ***)');
    server.before('ListZones', () => armError(401, 'InvalidAuthenticationToken', [...server.azure.tokens.keys()][0]));
    await expect(listZones()).rejects.toThrow('(InvalidAuthenticationToken: ***)');
  });
});

describe('the command line on Azure', () => {
  const it = (title: string, kind, body) =>
    test.concurrent(
      title,
      on(() => azureZone(kind), body),
    );
  const pods = service(['10.0.0.1']);

  it("takes external-dns's flags, and a managed identity", 'public', async ({ server, run, sync, values, flags }) => {
    const file = server.config({
      aadClientId: 'msi',
      aadClientSecret: 'msi',
      useManagedIdentityExtension: true,
      resourceGroup: 'nodes',
    });
    flags.splice(
      0,
      2,
      '--provider=azure-dns',
      `--azure-config-file=${file}`,
      '--azure-resource-group=dns',
      '--azure-maxretries-count=3',
      '--azure-zones-cache-duration=1m',
    );
    await sync(pods);
    expect([values('kafka', 'A'), server.count('ManagedSignIn'), server.count('SignIn')]).toEqual([['10.0.0.1'], 1, 0]);
    const { code, stderr } = await run('sync', pods, `--azure-user-assigned-identity-client-id=${OTHER_ID}`);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/managed identity 9{8}.*Identity not found.*scale set/)]);
    expect(stderr).not.toContain('dummy-access-token');
  });

  it('checks the role and the links without writing', 'private', async ({ server, run, version }) => {
    expect((await run('check')).stdout).toMatch(
      /Azure allows the service principal \S+ to change records in example.com/,
    );
    server.azure.role.notActions = ['Microsoft.Network/privateDnsZones/SRV/write'];
    server.zone.networkLinks = 0;
    const { stdout } = await run('check');
    expect(stdout).toContain(
      'privateDnsZones/SRV/write; give it the role Private DNS Zone Contributor on the zone example.com',
    );
    expect(stdout).toContain('No virtual network is linked to example.com');
    expect(version()).toBe(0);
  });

  it('names a missing role, and publishes the types that the role allows', 'public', async ({ server, run, data }) => {
    server.azure.role.actions = [];
    expect((await run('sync', pods)).stderr).toContain(
      'dnsZones/read; give it the role Reader on the resource group dns',
    );
    server.azure.role.actions = ['*/read'];
    expect((await run('sync', pods)).stderr).toContain('dnsZones/TXT/write; give it the role DNS Zone Contributor');
    server.azure.role.actions.push('Microsoft.Network/dnsZones/A/*', 'Microsoft.Network/dnsZones/TXT/*');
    expect((await run('sync', pods)).stderr).toContain('dnsZones/SRV/write');
    expect(data()).toEqual(['kafka A 10.0.0.1', 'kafka-0.kafka A 10.0.0.1']);
  });

  it("needs no more than the manual's custom role", 'private', async ({ server, run, sync, succeed, records }) => {
    server.azure.role.actions = JSON.parse(/```json([^`]+)/.exec(readFileSync('docs/providers/azure.md', 'utf8'))![1]);
    expect((await run('check')).stdout).toContain('Azure allows the service principal');
    await sync(pods);
    // With its record gone, every type at the name is read before the marker is removed.
    server.zone.seed('kafka-0.kafka.example.com', 'A', undefined);
    await succeed('purge', undefined, '--yes');
    expect(records()).toEqual([]);
  });

  it('says when the zones belong to the other service', 'private', async ({ run, flags }) => {
    flags[0] = '--provider=azure';
    expect((await run('diff', pods)).stderr).toMatch(/has no Azure DNS zone .*check --provider/);
  });
});
