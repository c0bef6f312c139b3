import type {
  OAuthClientMetadata,
  OAuthClientProvider,
  OAuthDiscoveryState,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from "@modelcontextprotocol/client";

const read = <T>(key: string): T | undefined => JSON.parse(sessionStorage.getItem(key) ?? "null") ?? undefined;
const write = (key: string, value: unknown): void => sessionStorage.setItem(key, JSON.stringify(value));
const redirectUrl = `${location.origin}/callback`;

/** Keeps everything in the tab's storage, since the page is unloaded during the login. */
export const provider = {
  redirectUrl,
  clientMetadata: {
    client_name: "SDK in a page",
    redirect_uris: [redirectUrl],
    token_endpoint_auth_method: "none",
  } satisfies OAuthClientMetadata,
  state(): string {
    if (!read("state")) write("state", crypto.randomUUID());
    return read<string>("state") ?? "";
  },
  clientInformation: () => read<StoredOAuthClientInformation>("client"),
  saveClientInformation: (client) => write("client", client),
  tokens: () => read<StoredOAuthTokens>("tokens"),
  saveTokens: (tokens) => write("tokens", tokens),
  codeVerifier: () => read<string>("verifier") ?? "",
  saveCodeVerifier: (verifier) => write("verifier", verifier),
  discoveryState: () => read<OAuthDiscoveryState>("discovery"),
  saveDiscoveryState: (state) => write("discovery", state),
  redirectToAuthorization: (url) => location.assign(url),
} satisfies OAuthClientProvider;
