import type { IncomingMessage } from "node:http";
import { Connection } from "./connection.ts";
import { isObject, json, readFields, redirect, Refusal, type Reply } from "./http.ts";
import { LoginNeeded, takeLogin } from "./logins.ts";
import { callTool, connect } from "./mcp.ts";
import { homePage } from "./page.ts";
import { findSession, type Session, signIn } from "./sessions.ts";
import { isLoopback } from "./upstream.ts";

export async function route(request: IncomingMessage, origin: string): Promise<Reply> {
  const url = URL.parse(request.url ?? "", origin);
  if (!url) throw new Refusal(400, "The address is malformed.");
  const query = url.searchParams;
  const name = `${request.method} ${url.pathname}`;
  const session = findSession(request);
  // The user always comes from the session, never from a parameter.
  const connection = (server: unknown) =>
    new Connection(signedIn(session), serverUrl(server), `${origin}/callback`);

  // A login returns through these two from another site. No other site may use the rest.
  if (name === "GET /") return homePage(session);
  if (name === "GET /callback") return callback(signedIn(session), query);
  const site = request.headers["sec-fetch-site"];
  if (site && site !== "same-origin" && site !== "none") {
    throw new Refusal(403, "The request comes from another site.");
  }

  switch (name) {
    case "POST /sign-in":
      return redirect("/", { "set-cookie": signIn((await readFields(request)).user, origin) });
    case "GET /connect":
      return beginLogin(connection(query.get("url")));
    case "GET /status":
      return json(200, { connected: connection(query.get("url")).accessToken !== undefined });
    case "POST /call": {
      const { url: server, tool, args = {} } = await readFields(request);
      if (typeof tool !== "string" || !isObject(args)) {
        throw new Refusal(400, "`tool` must be a string, and `args` an object.");
      }
      return json(200, { text: await callTool(connection(server), tool, args) });
    }
    case "POST /logout":
      await connection((await readFields(request)).url).logOut();
      return json(200, { connected: false });
    default:
      throw new Refusal(404, "There is no such page.");
  }
}

function signedIn(session?: Session): Session {
  if (!session) throw new Refusal(401, "Sign in first.");
  return session;
}

/** Any user can have the application send requests here, so this is the place for an allow-list. */
function serverUrl(value: unknown): URL {
  const url = typeof value === "string" ? URL.parse(value) : null;
  if (url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url))) return url;
  throw new Refusal(400, "`url` must be the HTTPS address of an MCP server.");
}

async function beginLogin(connection: Connection): Promise<Reply> {
  try {
    await connect(connection);
    return redirect("/");
  } catch (error) {
    if (error instanceof LoginNeeded) return redirect(error.page);
    throw error;
  }
}

async function callback(session: Session, query: URLSearchParams): Promise<Reply> {
  const login = takeLogin(session, query.get("state") ?? "");
  if (!login) throw new Refusal(400, "This browser began no such login, or it has expired.");
  const code = query.get("code");
  if (!code || query.has("error")) throw new Refusal(403, "The login was not approved.");
  await login.finish(code, query.get("iss") ?? undefined);
  // This takes the code out of the address bar.
  return redirect("/");
}
