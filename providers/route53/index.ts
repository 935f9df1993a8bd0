import { UsageError } from '../../src/base/errors.ts';
import type { FlagValues } from '../../src/provider/flags.ts';
import type { Provider, ProviderContext } from '../../src/provider/provider.ts';
import { Api } from './api.ts';
import type { Identity } from './failures.ts';
import type { flags } from './flags.ts';
import { quotas, requestLimits } from './limits.ts';
import { readNames, readZone } from './read.ts';
import { GetChangeCommand } from './sdk.ts';
import { storedForm } from './wire.ts';
import { apply, weigh } from './write.ts';
import { ZoneFinder } from './zones.ts';

type Values = FlagValues<typeof flags>;

export async function createProvider(values: Values, context: ProviderContext): Promise<Provider> {
  // Manifests written for external-dns often pass the flag with no value.
  const tags = values['aws-zone-tags'].filter((tag) => tag.trim() !== '');
  if (tags.some((tag) => tag.trim().startsWith('='))) {
    throw new UsageError('--aws-zone-tags has a tag with no key; write each as key or key=value.');
  }
  const api = await Api.connect(identityOf(values));
  const zones = new ZoneFinder(api, {
    ...context,
    tags,
    visibility: values['aws-zone-type'],
    requestLimits: requestLimits(values['aws-batch-change-size']),
  });

  return {
    name: 'route53',
    capabilities: { sharedSets: true, setIdentifiers: true },
    quotas: quotas(values['aws-requests-per-second'], values['aws-changes-per-second']),
    listZones: (caller) => zones.find(caller),
    listRecords: async (zone, caller) => ({ sets: await readZone(api, zone, caller) }),
    readNames: (zone, names, caller) => readNames(api, zone, names, caller),
    storedForm,
    weigh,
    apply: (zone, changes, caller) => apply(api, zone, changes, caller),
    isLive: (receipt, caller) =>
      api.read(caller, 'GetChange', undefined, async (client, options) => {
        const { ChangeInfo } = await client.send(new GetChangeCommand({ Id: receipt }), options);
        return ChangeInfo?.Status === 'INSYNC';
      }),
    close: () => api.close(),
  };
}

function identityOf(values: Values): Identity {
  const { 'aws-profile': profile, 'aws-assume-role': role, 'aws-assume-role-external-id': externalId } = values;
  if (role && !/^arn:[a-z-]+:iam::\d{12}:role\/[\x21-\x7e]+$/.test(role)) {
    throw new UsageError("--aws-assume-role is not a role's ARN; write it as arn:aws:iam::123456789012:role/NAME.");
  }
  if (externalId && !role) {
    throw new UsageError('An external id is set but no role; add --aws-assume-role, or remove the external id.');
  }
  return { profile, role, externalId };
}
