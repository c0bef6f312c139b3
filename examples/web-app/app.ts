// A web application whose users each connect their own MCP servers.
import { createServer, type IncomingMessage } from "node:http";
import { parseArgs } from "node:util";
import { json, Refusal, type Reply, send } from "./http.ts";
import { LoginNeeded } from "./logins.ts";
import { route } from "./routes.ts";

const { values: options } = parseArgs({
  options: { port: { type: "string", default: "3000" }, origin: { type: "string" } },
});
const origin = new URL(options.origin ?? `http://localhost:${options.port}`).origin;

/** Leaves out the message: the SDK's quote the server's reply, which may echo a token. */
function log(error: unknown): void {
  console.error(`error: ${error instanceof Error ? error.name : "unknown"}`);
}

function explain(error: unknown): Reply {
  if (error instanceof Refusal) return json(error.status, { error: error.message });
  if (error instanceof LoginNeeded) return json(401, { error: error.message, login: error.page });
  log(error);
  return json(502, { error: "The request could not be completed." });
}

async function answer(request: IncomingMessage): Promise<Reply> {
  try {
    return await route(request, origin);
  } catch (error) {
    return explain(error);
  }
}

// The SDK reads streams in the background, and one user's server must not stop everyone's service.
process.on("unhandledRejection", log);

createServer(async (request, response) => send(response, await answer(request))).listen(
  Number(options.port),
  "127.0.0.1",
  () => console.log(`listening on ${origin}`),
);
