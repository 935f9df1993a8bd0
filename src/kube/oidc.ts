import type { User } from '@kubernetes/client-node/dist/config_types.js';
import { OpenIDConnectAuth } from '@kubernetes/client-node/dist/oidc_auth.js';

/**
 * Throws if the user's OIDC token has expired, before the client library tries to renew it. The library would not save
 * the new refresh token, so with an issuer that accepts each one only once, kubectl would be logged out.
 */
export function refuseExpiredOidcToken(user: User | null): void {
  const provider = user?.authProvider as { name?: string; config?: { 'id-token'?: string } } | undefined;
  const token = provider?.name === 'oidc' ? provider.config?.['id-token'] : undefined;
  if (token && Date.now() / 1000 > OpenIDConnectAuth.expirationFromToken(token)) {
    throw new Error('its OIDC token has expired, and any kubectl command renews it');
  }
}
