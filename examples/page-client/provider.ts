import type { OAuthClientMetadata, OAuthClientProvider, OAuthDiscoveryState, StoredOAuthClientInformation, StoredOAuthTokens } from "@modelcontextprotocol/client";

const PARTS = ["client", "tokens", "verifier", "discovery"] as const;

/** Keeps one server's login in localStorage, since the page is unloaded while the user consents. */
export class Provider implements OAuthClientProvider {
  readonly redirectUrl = `${location.origin}/callback`;
  readonly clientMetadata: OAuthClientMetadata = {
    client_name: "A client in a page",
    redirect_uris: [this.redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "none",
  };
  /** True once the page is on its way to the authorization server. */
  isLeaving = false;
  readonly #server: string;

  constructor(server: string) {
    this.#server = server;
  }

  #read<T>(part: (typeof PARTS)[number]): T | undefined {
    return JSON.parse(localStorage.getItem(`${part} ${this.#server}`) ?? "null") ?? undefined;
  }

  #write(part: (typeof PARTS)[number], value: unknown): void {
    localStorage.setItem(`${part} ${this.#server}`, JSON.stringify(value));
  }

  state(): string {
    sessionStorage.state = crypto.randomUUID();
    return sessionStorage.state;
  }

  clientInformation = (): StoredOAuthClientInformation | undefined => this.#read("client");
  saveClientInformation = (client: StoredOAuthClientInformation): void => this.#write("client", client);
  tokens = (): StoredOAuthTokens | undefined => this.#read("tokens");
  saveTokens = (tokens: StoredOAuthTokens): void => this.#write("tokens", tokens);
  codeVerifier = (): string => this.#read("verifier") ?? "";
  saveCodeVerifier = (verifier: string): void => this.#write("verifier", verifier);
  discoveryState = (): OAuthDiscoveryState | undefined => this.#read("discovery");
  saveDiscoveryState = (state: OAuthDiscoveryState): void => this.#write("discovery", state);

  invalidateCredentials(scope: "all" | (typeof PARTS)[number]): void {
    for (const part of scope === "all" ? PARTS : [scope]) localStorage.removeItem(`${part} ${this.#server}`);
  }

  redirectToAuthorization(url: URL): void {
    if (!["https:", "http:"].includes(url.protocol)) throw new Error("the authorization endpoint is no web page");
    this.isLeaving = true;
    location.assign(url);
  }
}
