import {
  auth,
  type AuthOptions,
  computeScopeUnion,
  type FetchLike,
} from "@modelcontextprotocol/client";
import { Credentials } from "./credentials.ts";
import { Refusal } from "./http.ts";
import { addLogin, cancelLogins, LoginNeeded } from "./logins.ts";
import { Provider } from "./provider.ts";
import type { Session } from "./sessions.ts";
import { inTurn } from "./turns.ts";
import { checkAddress, limitedFetch, OAUTH_LIMITS } from "./upstream.ts";

/** What a 401 or a 403 asks for. */
type Challenge = Pick<AuthOptions, "resourceMetadataUrl" | "scope">;

/** One user's login at one server. Whatever changes its credentials waits for its turn. */
export class Connection {
  readonly server: URL;
  readonly #session: Session;
  readonly #callbackUrl: string;
  readonly #key: string;
  readonly #credentials: Credentials;

  constructor(session: Session, server: URL, callbackUrl: string) {
    this.server = server;
    this.#session = session;
    this.#callbackUrl = callbackUrl;
    this.#key = JSON.stringify([session.user, server.href]);
    this.#credentials = new Credentials(this.#key);
  }

  get accessToken(): string | undefined {
    return this.#credentials.tokens.read()?.access_token;
  }

  /** Replaces an access token that the server refused, or throws `LoginNeeded`. */
  refresh(refused: string | undefined, challenge: Challenge): Promise<void> {
    return inTurn(this.#key, async () => {
      const tokens = this.#credentials.tokens.read();
      // A call ahead of this one has refreshed already.
      if (tokens && tokens.access_token !== refused) return;
      // If the store cannot be written, fail now, before the refresh token is spent.
      if (tokens) this.#credentials.tokens.write(tokens);
      const provider = new Provider(this.#credentials, this.#callbackUrl);
      if ((await this.#auth(provider, challenge)) === "AUTHORIZED") return;
      // The SDK turns to a login after any outage, though the grant is still good.
      if (provider.canRefresh) throw new Refusal(502, "The refresh failed. Try again later.");
      throw this.#awaitCallback(provider);
    });
  }

  /** Begins a login. The tokens that there are stay in use until it is finished. */
  beginLogin(challenge: Challenge): Promise<LoginNeeded> {
    return inTurn(this.#key, async () => {
      const provider = new Provider(this.#credentials, this.#callbackUrl);
      await this.#auth(provider, { ...challenge, forceReauthorization: true });
      return this.#awaitCallback(provider);
    });
  }

  /** Begins a login for more scope, on top of what the user has granted. */
  stepUp(challenge: Challenge): Promise<LoginNeeded> {
    const scope = computeScopeUnion(this.#credentials.tokens.read()?.scope, challenge.scope);
    return this.beginLogin({ ...challenge, scope });
  }

  logOut(): Promise<void> {
    return inTurn(this.#key, () => {
      cancelLogins(this.#key);
      this.#credentials.tokens.remove();
      this.#credentials.client.remove();
    });
  }

  #auth(provider: Provider, options: Partial<AuthOptions>): ReturnType<typeof auth> {
    const fetchFn: FetchLike = async (url, init) => {
      const response = await limitedFetch(this.server, OAUTH_LIMITS)(url, init);
      const isRefresh = init?.body instanceof URLSearchParams && init.body.has("refresh_token");
      if (isRefresh && [400, 401].includes(response.status)) this.#credentials.countRefusal();
      return response;
    };
    return auth(provider, { ...options, serverUrl: this.server, fetchFn });
  }

  #awaitCallback(provider: Provider): LoginNeeded {
    const page = provider.authorizationUrl;
    if (!page) throw new Error("the SDK began no login");
    checkAddress(page, this.server);
    addLogin(provider.state(), {
      session: this.#session,
      connection: this.#key,
      finish: async (authorizationCode, iss) => {
        await inTurn(this.#key, () => this.#auth(provider, { authorizationCode, iss }));
      },
    });
    return new LoginNeeded(page);
  }
}
