import { randomUUID } from "node:crypto";
import type {
  OAuthClientMetadata,
  OAuthClientProvider,
  OAuthDiscoveryState,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import type { Credentials } from "./credentials.ts";

type Credential = "all" | "client" | "tokens" | "verifier" | "discovery";

/** Serves one refresh or one login, so that two logins never share a `state` or a verifier. */
export class Provider implements OAuthClientProvider {
  /** The SDK's warnings quote the server's reply, which may echo a token. */
  readonly sdkLogger = { warn() {} };
  readonly redirectUrl: string;
  /** Where the SDK asked to send the user. */
  authorizationUrl?: URL;
  readonly #credentials: Credentials;
  readonly #state = randomUUID();
  #verifier = "";
  #discovery?: OAuthDiscoveryState;

  constructor(credentials: Credentials, redirectUrl: string) {
    this.#credentials = credentials;
    this.redirectUrl = redirectUrl;
  }

  get clientMetadata(): OAuthClientMetadata {
    return {
      client_name: "web-app",
      redirect_uris: [this.redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    };
  }

  /** Whether the issuer that the SDK found has a refresh token here that it has not refused. */
  get canRefresh(): boolean {
    const tokens = this.tokens();
    const found = this.#discovery;
    const issuer = found?.authorizationServerMetadata?.issuer ?? found?.authorizationServerUrl;
    return Boolean(tokens?.refresh_token) && tokens?.issuer === issuer;
  }

  state(): string {
    return this.#state;
  }

  clientInformation(): StoredOAuthClientInformation | undefined {
    return this.#credentials.client.read();
  }

  saveClientInformation(client: StoredOAuthClientInformation): void {
    this.#credentials.client.write(client);
  }

  tokens(): StoredOAuthTokens | undefined {
    return this.#credentials.tokens.read();
  }

  saveTokens(tokens: StoredOAuthTokens): void {
    // A reply may leave out the scope if it is as asked, and a step-up needs to know it.
    const asked = this.authorizationUrl?.searchParams.get("scope") ?? this.tokens()?.scope;
    this.#credentials.tokens.write({ ...tokens, scope: tokens.scope ?? asked });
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
    if (which === "all" || which === "client") this.#credentials.client.remove();
    if (which === "all" || which === "tokens") this.#credentials.tokens.remove();
    if (which === "all" || which === "verifier") this.#verifier = "";
    if (which === "all" || which === "discovery") this.#discovery = undefined;
  }
}
