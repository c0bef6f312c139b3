// Lets a check see a client from the provider's side, and end its access tokens.
import type Provider from "oidc-provider";
import type { KoaContextWithOIDC } from "oidc-provider";

export function addControls(provider: Provider): void {
  const issued: { request: unknown; reply: unknown }[] = [];
  const accessTokens: { destroy(): Promise<void> }[] = [];
  provider.on("grant.success", (context: KoaContextWithOIDC) => {
    issued.push({ request: context.oidc.body, reply: context.body });
  });
  provider.on("access_token.saved", (token) => accessTokens.push(token));
  provider.on("client_credentials.saved", (token) => accessTokens.push(token));

  provider.use(async (context, next) => {
    if (context.path === "/control/issued") {
      context.body = { issued: issued.splice(0) };
    } else if (context.path === "/control/expire") {
      await Promise.all(accessTokens.splice(0).map((token) => token.destroy()));
      context.body = {};
    } else {
      await next();
    }
  });
}
