import type { Route53ClientConfig } from '@aws-sdk/client-route-53';
import { fromIni, fromTemporaryCredentials } from '@aws-sdk/credential-providers';
import type { Identity } from './failures.ts';
import type { Transport } from './transport.ts';

type Credentials = NonNullable<Route53ClientConfig['credentials']>;

/** Credentials that flags ask for. This file is loaded only then, since it brings in STS and SSO. */
export function chosenCredentials(
  { profile, role, externalId }: Identity,
  defaultChain: Credentials,
  clientConfig: { requestHandler: Transport },
): Credentials {
  // The default chain would skip a mistyped profile and use the next credentials that it finds.
  const masterCredentials = profile ? fromIni({ profile, clientConfig }) : defaultChain;
  if (!role) return masterCredentials;
  return fromTemporaryCredentials({
    masterCredentials,
    clientConfig,
    params: { RoleArn: role, RoleSessionName: 'poddns', ExternalId: externalId || undefined },
  });
}
