// MCP sessions. Each request from a browser gets its own, so users never share one.
import {
  type AuthProvider,
  Client,
  extractWWWAuthenticateParams,
  type FetchLike,
  InsufficientScopeError,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import type { Connection } from "./connection.ts";
import { Refusal } from "./http.ts";
import { limitedFetch, MCP_LIMITS } from "./upstream.ts";

/** Goes to the server with no token, so that it asks for a login: that throws `LoginNeeded`. */
export async function connect(connection: Connection): Promise<void> {
  const authProvider: AuthProvider = {
    token: async () => undefined,
    async onUnauthorized({ response }) {
      throw await connection.beginLogin(extractWWWAuthenticateParams(response));
    },
  };
  const fetch = limitedFetch(connection.server, MCP_LIMITS);
  const transport = new StreamableHTTPClientTransport(connection.server, { authProvider, fetch });
  await session(connection, transport, async () => {});
}

/** Calls a tool as the connection's user, and returns its text. */
export async function callTool(
  connection: Connection,
  name: string,
  args: Record<string, unknown>,
): Promise<string> {
  // The SDK does not say which token a 401 refused, and the store may have a newer one by then.
  const sent = new Map<Response, string>();
  const fetch: FetchLike = async (url, init) => {
    const response = await limitedFetch(connection.server, MCP_LIMITS)(url, init);
    const token = new Headers(init?.headers).get("authorization")?.slice("Bearer ".length);
    if (token) sent.set(response, token);
    return response;
  };
  // Given a whole OAuth provider, the transport would refresh by itself, out of turn.
  const authProvider: AuthProvider = {
    token: async () => connection.accessToken,
    onUnauthorized: ({ response }) =>
      connection.refresh(sent.get(response), extractWWWAuthenticateParams(response)),
  };
  const transport = new StreamableHTTPClientTransport(connection.server, { authProvider, fetch });
  const result = await session(connection, transport, (client) =>
    client.callTool({ name, arguments: args }),
  );
  if (result.isError) throw new Refusal(502, "The tool failed.");
  const texts = result.content.flatMap((block) => (block.type === "text" ? block.text : []));
  let text = texts.join("\n");
  // A tool may echo the request that it got.
  for (const token of sent.values()) text = text.replaceAll(token, "[token]");
  return text;
}

async function session<T>(
  connection: Connection,
  transport: StreamableHTTPClientTransport,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  const client = new Client(
    { name: "web-app", version: "1.0.0" },
    { versionNegotiation: { mode: "auto" }, logger: {} },
  );
  try {
    await client.connect(transport);
    await client.listTools();
    return await work(client);
  } catch (error) {
    if (!(error instanceof InsufficientScopeError)) throw error;
    const { requiredScope: scope, resourceMetadataUrl } = error;
    throw await connection.stepUp({ scope, resourceMetadataUrl });
  } finally {
    // The outcome stands even if the server will not end the session.
    await transport.terminateSession().catch(() => {});
    await client.close();
  }
}
