// The least that an application gives the TypeScript SDK: a login that lives in memory.
import {
  Client,
  type OAuthClientProvider,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import type { Stage } from "authstage";

export const ECHO = { name: "echo", arguments: { text: "hello" } };

type Servers = Pick<Stage, "mcpUrl" | "authorize">;

/** The client that the examples of docs/testing.md leave to the reader. */
export function connect(mcpUrl: string, { onLogin }: { onLogin: Stage["authorize"] }) {
  return new App({ mcpUrl, authorize: onLogin }).connect();
}

export class App {
  readonly #stage: Servers;
  readonly #provider: OAuthClientProvider;
  #callback?: URL;

  constructor(stage: Servers) {
    const kept: Record<string, any> = {};
    const redirectUrl = "http://localhost:9/callback";
    this.#stage = stage;
    this.#provider = {
      redirectUrl,
      clientMetadata: {
        redirect_uris: [redirectUrl],
        grant_types: ["authorization_code", "refresh_token"],
        token_endpoint_auth_method: "none",
      },
      state: () => crypto.randomUUID(),
      clientInformation: () => kept.client,
      saveClientInformation: (client) => void (kept.client = client),
      tokens: () => kept.tokens,
      saveTokens: (tokens) => void (kept.tokens = tokens),
      codeVerifier: () => kept.verifier,
      saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
      discoveryState: () => kept.discovery,
      saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
      invalidateCredentials: (which) => void delete kept[which],
      redirectToAuthorization: async (url) => {
        this.#callback = await stage.authorize(url);
      },
    };
  }

  /** Opens one more connection, with a login if there is none yet. */
  async connect(): Promise<Client> {
    const client = new Client({ name: "app", version: "1.0.0" });
    const transport = new StreamableHTTPClientTransport(new URL(this.#stage.mcpUrl), {
      authProvider: this.#provider,
    });
    try {
      await client.connect(transport);
      return client;
    } catch (error) {
      if (!(error instanceof UnauthorizedError) || !this.#callback) throw error;
      await transport.finishAuth(this.#callback.searchParams);
      this.#callback = undefined;
      return this.connect();
    }
  }
}
