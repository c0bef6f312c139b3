// A user who logs in and grants whatever is asked.
import type Provider from "oidc-provider";

const accountId = "user";

interface Missing {
  missingOIDCScope?: string[];
  missingResourceScopes?: Record<string, string[]>;
}

export function consentAtOnce(provider: Provider): void {
  provider.use(async (context, next) => {
    if (!context.path.startsWith("/interaction/")) return next();
    const { prompt, params } = await provider.interactionDetails(context.req, context.res);
    const result =
      prompt.name === "login"
        ? { login: { accountId } }
        : { consent: { grantId: await grant(provider, String(params.client_id), prompt.details) } };
    context.redirect(await provider.interactionResult(context.req, context.res, result));
  });
}

function grant(provider: Provider, clientId: string, missing: Missing): Promise<string> {
  const granted = new provider.Grant({ accountId, clientId });
  if (missing.missingOIDCScope) granted.addOIDCScope(missing.missingOIDCScope.join(" "));
  for (const [resource, scopes] of Object.entries(missing.missingResourceScopes ?? {})) {
    granted.addResourceScope(resource, scopes.join(" "));
  }
  return granted.save();
}
