import { randomUUID } from "node:crypto";
import type {
  OAuthClientMetadata,
  OAuthClientProvider,
  OAuthDiscoveryState,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import { Callback } from "./callback.ts";
import { Stored } from "./store.ts";

type Credential = "all" | "client" | "tokens" | "verifier" | "discovery";

/** Keeps the registration and the tokens on disk, and a login under way in memory. */
export class Provider implements OAuthClientProvider {
  readonly clientMetadataUrl = process.env.MCP_CLIENT_METADATA_URL || undefined;
  readonly callback = new Callback();
  /** Where the SDK last asked to send the user. */
  authorizationUrl?: URL;
  /** Hides the stored tokens until there are new ones, which forces a login. */
  ignoreTokens = false;
  readonly #client: Stored<StoredOAuthClientInformation>;
  readonly #tokens: Stored<StoredOAuthTokens>;
  #verifier = "";
  #discovery?: OAuthDiscoveryState;

  constructor(server: URL) {
    this.#client = new Stored(server, "client");
    this.#tokens = new Stored(server, "tokens");
  }

  async listen(): Promise<void> {
    const client = this.#client.read();
    const registered = client && "redirect_uris" in client ? client.redirect_uris[0] : "";
    await this.callback.listen(Number(URL.parse(registered)?.port ?? 0));
  }

  get redirectUrl(): string {
    return this.callback.url;
  }

  get clientMetadata(): OAuthClientMetadata {
    return {
      client_name: "typescript-client",
      redirect_uris: [this.redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    };
  }

  state(): string {
    return randomUUID();
  }

  clientInformation(): StoredOAuthClientInformation | undefined {
    const { MCP_CLIENT_ID: id, MCP_CLIENT_SECRET: secret, MCP_ISSUER: issuer } = process.env;
    return id ? { client_id: id, client_secret: secret || undefined, issuer } : this.#client.read();
  }

  saveClientInformation(client: StoredOAuthClientInformation): void {
    this.#client.write(client);
  }

  tokens(): StoredOAuthTokens | undefined {
    return this.ignoreTokens ? undefined : this.#tokens.read();
  }

  saveTokens(tokens: StoredOAuthTokens): void {
    this.#tokens.write(tokens);
    this.ignoreTokens = false;
    // Discovery is kept only from the redirect to the code's exchange, so it cannot go stale.
    this.#discovery = undefined;
  }

  redirectToAuthorization(url: URL): void {
    this.authorizationUrl = url;
  }

  codeVerifier(): string {
    return this.#verifier;
  }

  saveCodeVerifier(verifier: string): void {
    this.#verifier = verifier;
  }

  discoveryState(): OAuthDiscoveryState | undefined {
    return this.#discovery;
  }

  saveDiscoveryState(state: OAuthDiscoveryState): void {
    this.#discovery = state;
  }

  invalidateCredentials(which: Credential): void {
    if (which === "all" || which === "client") this.#client.remove();
    if (which === "all" || which === "tokens") this.#tokens.remove();
    if (which === "all" || which === "verifier") this.#verifier = "";
    if (which === "all" || which === "discovery") this.#discovery = undefined;
  }
}
