import type { StoredOAuthClientInformation, StoredOAuthTokens } from "@modelcontextprotocol/client";
import { Stored } from "./store.ts";

const MAX_REFUSALS = 3;

/** What one user holds for one server. */
export class Credentials {
  readonly client: Stored<StoredOAuthClientInformation>;
  readonly tokens: Stored<StoredOAuthTokens & { refusals?: number }>;

  constructor(key: string) {
    this.client = new Stored("credentials", `client ${key}`);
    this.tokens = new Stored("credentials", `tokens ${key}`);
  }

  /** The SDK gives up a refresh token at `invalid_grant`, but some servers use other words. */
  countRefusal(): void {
    const tokens = this.tokens.read();
    if (!tokens) return;
    const refusals = (tokens.refusals ?? 0) + 1;
    if (refusals < MAX_REFUSALS) this.tokens.write({ ...tokens, refusals });
    else this.tokens.remove();
  }
}
