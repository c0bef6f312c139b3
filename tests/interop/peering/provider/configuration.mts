// Features are switched on here. How requests are checked is left to the provider.
import { type Configuration, errors } from "oidc-provider";

const SCOPES = ["read", "write"];

export function configuration(resources: string[]): Configuration {
  return {
    scopes: ["openid", "offline_access", ...SCOPES],
    responseTypes: ["code"],
    clientAuthMethods: ["none", "client_secret_basic", "client_secret_post", "private_key_jwt"],
    pkce: { required: () => true },
    rotateRefreshToken: true,
    // By default it takes `offline_access` too, which the fake server does not ask for.
    issueRefreshToken: (_context, client) => client.grantTypeAllowed("refresh_token"),
    findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true },
      introspection: { enabled: true },
      clientCredentials: { enabled: true },
      deviceFlow: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo(_context, resource) {
          if (!resources.includes(resource)) throw new errors.InvalidTarget();
          return { scope: SCOPES.join(" "), audience: resource, accessTokenFormat: "opaque" };
        },
      },
    },
  };
}
