// An MCP client on the official TypeScript SDK that keeps its login between runs.
import {
  Client,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { Provider } from "./provider.ts";

const USAGE = "usage: client.ts login|status|logout URL, or client.ts call URL TOOL JSON";

type Work = (client: Client) => Promise<void>;

async function session(transport: StreamableHTTPClientTransport, work: Work): Promise<void> {
  const client = new Client(
    { name: "typescript-client", version: "1.0.0" },
    { versionNegotiation: { mode: "auto" } },
  );
  try {
    await client.connect(transport);
    await client.listTools();
    await work(client);
    // The work is done even if the server will not end the session.
    await transport.terminateSession().catch(() => {});
  } finally {
    await client.close();
  }
}

/** Does the work; if the SDK asks for a login, has the user log in and starts over, once. */
async function withLogin(url: URL, provider: Provider, work: Work): Promise<void> {
  const connect = () => new StreamableHTTPClientTransport(url, { authProvider: provider });
  await provider.listen();
  const transport = connect();
  try {
    await session(transport, work);
  } catch (error) {
    if (!(error instanceof UnauthorizedError) || !provider.authorizationUrl) throw error;
    const query = await provider.callback.visit(provider.authorizationUrl);
    // The first transport remembers the server's challenge.
    await transport.finishAuth(query);
    await session(connect(), work);
  } finally {
    provider.callback.close();
  }
}

async function main([command, address, tool, json]: string[]): Promise<void> {
  if (!address) throw new Error(USAGE);
  const url = new URL(address);
  const provider = new Provider(url);
  if (command === "status") {
    console.log(provider.tokens() ? "logged in" : "logged out");
  } else if (command === "logout") {
    provider.invalidateCredentials("all");
  } else if (command === "login") {
    provider.ignoreTokens = true;
    await withLogin(url, provider, async () => {});
  } else if (command === "call" && json) {
    const request = { name: tool, arguments: JSON.parse(json) };
    await withLogin(url, provider, async (client) => {
      const result = await client.callTool(request);
      for (const block of result.content) {
        if (block.type === "text") console.log(block.text);
      }
      if (result.isError) process.exitCode = 1;
    });
  } else {
    throw new Error(USAGE);
  }
}

try {
  await main(process.argv.slice(2));
} catch (error) {
  console.error(`error: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}
