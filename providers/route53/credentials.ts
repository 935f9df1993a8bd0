import type { Route53ClientConfig } from '@aws-sdk/client-route-53';
import { fromIni, fromTemporaryCredentials } from '@aws-sdk/credential-providers';
import type { Identity } from './failures.ts';

type Credentials = NonNullable<Route53ClientConfig['credentials']>;

/** Credentials that flags ask for. This file is loaded only then, since it brings in STS and SSO. */
export function chosenCredentials({ profile, role, externalId }: Identity, defaultChain: Credentials): Credentials {
  // The default chain would pass over a mistyped profile and go on as whoever it found next.
  const masterCredentials = profile ? fromIni({ profile }) : defaultChain;
  if (!role) return masterCredentials;
  return fromTemporaryCredentials({
    masterCredentials,
    params: { RoleArn: role, RoleSessionName: 'poddns', ExternalId: externalId || undefined },
  });
}
